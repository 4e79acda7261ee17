// Where a call of each of a module's functions can lead, which decides who holds the GIL meanwhile.
#include "binding/handles.h"
#include "jit/prepare.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace llforge {
namespace {

using Functions = SmallPtrSet<const Function *, 8>;

bool ends_at_once(const Instruction &inst, const Functions &arithmetic) {
  auto *call = dyn_cast<CallBase>(&inst);
  auto *intrinsic = dyn_cast<IntrinsicInst>(&inst);
  if (!intrinsic)
    return !call || arithmetic.contains(call->getCalledFunction());
  return intrinsic->isAssumeLikeIntrinsic() ||
         intrinsic->getCalledFunction()->hasFnAttribute(Attribute::Speculatable);
}

bool is_brief(const Function &function, const Functions &arithmetic) {
  if (function.isDeclaration() || function.hasPrologueData() ||
      !all_of(instructions(function),
              [&](const Instruction &inst) { return ends_at_once(inst, arithmetic); }))
    return false;
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> loops;
  FindFunctionBackedges(function, loops);
  return loops.empty();
}

bool calls_a_pointer(const Function &function) {
  return any_of(instructions(function), [](const Instruction &inst) {
    auto *call = dyn_cast<CallBase>(&inst);
    return call && !call->isInlineAsm() && !isa<GlobalValue>(call->getCalledOperand());
  });
}

/// Adds each global whose code or value refers to one of `found`, however indirectly.
void add_referrers(SetVector<const Constant *> &found) {
  for (size_t next = 0; next < found.size(); ++next)
    for (const User *user : found[next]->users())
      if (auto *constant = dyn_cast<Constant>(user))
        found.insert(constant);
      else if (auto *inst = dyn_cast<Instruction>(user); inst && inst->getParent())
        if (const Function *function = inst->getFunction())
          found.insert(function);
}

template <class Range> nb::tuple symbols_among(const Range &constants) {
  nb::list names;
  for (const Constant *constant : constants)
    if (auto *global = dyn_cast<GlobalValue>(constant);
        global && global->getValueType()->isFunctionTy() && !global->hasLocalLinkage() &&
        !global->isDeclaration())
      names.append(from_text(symbol_name(*global)));
  return nb::tuple(names);
}

/// The functions that have no loop and call only arithmetic; those that lead to a name of CPython's
/// API; and whether there is any call through a pointer.
nb::tuple function_reach(Reading module, nb::handle arithmetic_names) {
  Functions arithmetic;
  for (const Function &function : *module)
    if (function.isDeclaration() &&
        PySet_Contains(arithmetic_names.ptr(), from_text(function.getName()).ptr()) == 1)
      arithmetic.insert(&function);
  SmallVector<const Function *> brief;
  SetVector<const Constant *> to_python;
  for (const GlobalValue &global : module->global_values())
    if (global.isDeclarationForLinker() && is_python_symbol(symbol_name(global)))
      to_python.insert(&global);
  for (const Function &function : *module)
    if (is_brief(function, arithmetic))
      brief.push_back(&function);
  add_referrers(to_python);
  return nb::make_tuple(symbols_among(brief), symbols_among(to_python),
                        any_of(*module, calls_a_pointer));
}

} // namespace

void bind_reach(nb::module_ &m) { def(m, "function_reach", function_reach); }

} // namespace llforge
