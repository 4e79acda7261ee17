#include "passes/python_passes.h"
#include "ir/ir.h"
#include "ir/validity.h"
#include "passes/engine.h"
#include "passes/guards.h"
#include "passes/observers.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/IR/InstIterator.h>

namespace llforge {

static constexpr const char *outside_the_walk =
    ", which a pass cannot do while the inliner walks the call graph; "
    "run it at an extension point such as pipeline_start or optimizer_last";

PythonPasses::PythonPasses(LiveModule &owner, Setup &setup, Observer &observer, nb::handle passes)
    : owner(owner), setup(setup), observer(observer), passes(to_tuple(passes)) {
  setup.python = this;
  setup.callbacks.registerBeforeNonSkippedPassCallback([this](StringRef name, llvm::Any unit) {
    llvm_has_run |= name != "python" && !name.starts_with("PassManager<") &&
                    name != "ModuleToFunctionPassAdaptor";
    before_pass(unit);
  });
  setup.callbacks.registerAfterPassCallback([this](StringRef, llvm::Any unit, const auto &) {
    if (any_cast<const Module *>(&unit)) {
      graph = nullptr;
      updates = nullptr;
      emptied.clear();
      types_may_have_changed = true;
    }
  });
}

PythonPasses::~PythonPasses() {
  for (Value *value : emptied)
    if (auto *function = cast_or_null<Function>(value); function && live_uses(function).empty()) {
      function->removeDeadConstantUsers();
      function->eraseFromParent();
    }
}

void PythonPasses::enter_walk(LazyCallGraph::SCC &component, LazyCallGraph &call_graph,
                              CGSCCUpdateResult &update_result) {
  if (!graph) {
    walked.clear();
    for (Function &function : *owner.module)
      if (call_graph.lookup(function))
        walked[&function] = true;
  }
  graph = &call_graph;
  updates = &update_result;
  for (LazyCallGraph::Node &node : component)
    walked[&node.getFunction()] = true;
}

/// Takes over what the walk would have done on its way out.
void PythonPasses::stop() {
  if (CGSCCUpdateResult *walk = std::exchange(updates, nullptr))
    walk->IndirectVHs.clear();
}

/// Stops the run if `work` raises.
void PythonPasses::guarded(function_ref<void()> work) {
  if (updates)
    for (Function *function : drop_begin(updates->DeadFunctions, emptied.size()))
      emptied.emplace_back(function);
  try {
    work();
  } catch (...) {
    stop();
    throw;
  }
}

template <class Verify> static void blame(const std::string &pass, Verify verify) {
  auto raise = [&](StringRef findings) {
    fail(ErrorKind::Verify, "the pass '", pass, "' left ", findings);
  };
  try {
    verify();
  } catch (const Failure &failure) {
    if (failure.kind != ErrorKind::Verify)
      throw;
    raise(failure.message);
  } catch (nb::python_error &error) {
    if (!error.matches(exported(Export::VerifyError)))
      throw;
    raise(to_text(nb::str(error.value())));
  }
}

void PythonPasses::check_module() {
  if (!suspect)
    return;
  blame(*suspect, [&] { verify(owner); });
  for (Function &function : *owner.module)
    require_optimizable(function, *setup.machine);
  suspect.reset();
  edits_are_local = true;
}

void PythonPasses::check_outcome() {
  // Only through these does the verifier relate one body to the rest of the module.
  Module &module = *owner.module;
  bool bodies_are_independent =
      !module.getNamedMetadata("llvm.dbg.cu") &&
      !Intrinsic::getDeclarationIfExists(&module, Intrinsic::localrecover);
  if (!edits_are_local || !bodies_are_independent)
    check_module();
}

void PythonPasses::check_function(Function &function) {
  if (!suspect || !checked.insert({&function, true}).second)
    return;
  if (function.isDeclaration() && (graph || &function == setup.only))
    fail(ErrorKind::Other, "the pass '", *suspect, "' deleted the body of ", &function,
         ", which passes are running on; use a module pass for that");
  ++owner.context->edits; // LLVM's passes do not count theirs.
  blame(*suspect, [&] { verify_alone(owner, function); });
  require_optimizable(function, *setup.machine);
  if (graph)
    check_call_graph(function);
}

/// LLVM updates its call graph on the understanding that function passes add no edge to it.
void PythonPasses::check_call_graph(Function &function) {
  LazyCallGraph::Node *node = graph->lookup(function);
  if (!node || !node->isPopulated())
    return;
  SmallVector<Constant *> pending;
  SmallPtrSet<Constant *, 16> seen;
  for (Instruction &inst : instructions(function))
    for (Value *operand : inst.operand_values())
      if (auto *constant = dyn_cast<Constant>(operand); constant && seen.insert(constant).second)
        pending.push_back(constant);
  Function *stranger = nullptr;
  LazyCallGraph::visitReferences(pending, seen, [&](Function &target) {
    if (LazyCallGraph::Node *known = graph->lookup(target); !known || !(*node)->lookup(*known))
      stranger = &target;
  });
  if (stranger)
    fail(ErrorKind::Other, "the pass '", *suspect, "' made ", &function, " refer to ", stranger,
         outside_the_walk);
}

void PythonPasses::before_pass(const llvm::Any &unit) {
  if (!suspect || any_cast<const Loop *>(&unit))
    return;
  guarded([&] {
    if (any_cast<const Module *>(&unit))
      return check_module();
    if (edits_are_local)
      return;
    bool may_inline = any_cast<const LazyCallGraph::SCC *>(&unit);
    for (Function *function : functions_of(unit)) {
      check_function(*function);
      if (may_inline)
        for (Instruction &inst : instructions(*function))
          if (auto *call = dyn_cast<CallBase>(&inst))
            if (Function *callee = call->getCalledFunction(); callee && !callee->isDeclaration())
              check_function(*callee);
    }
  });
}

bool PythonPasses::call(unsigned index, nb::handle argument, const Function *function) {
  nb::tuple pass = to_tuple(passes[index], 2);
  std::string name = to_text(pass[0]);
  observer.rename_pass(name);
  if (std::exchange(types_may_have_changed, false))
    owner.context->forget_types();
  auto edits_of_body = [&] { return owner.bodies.lookup(function).counts[int(Change::InPlace)]; };
  uint64_t edits = ++owner.context->edits;
  if (function) // No pass is given an invalid one, so what this pass asks need not verify it.
    note_valid(owner, *function);
  uint64_t local_edits = edits_of_body();
  uint64_t other_edits = owner.context->edits_outside_bodies();
  {
    CatchFatalErrors not_ours(false);
    Call::Pause pause;
    scope_exit leave([&] { owner.phis_by_block.reset(); }); // LLVM's passes would not.
    pass[1](argument);
  }
  if (!owner.module)
    fail(ErrorKind::StaleHandle, "the module was lost during the pass '", name, "'");
  if (owner.context->edits == edits)
    return false;
  has_edited = true;
  edits_are_local &= owner.context->edits_outside_bodies() == other_edits &&
                     owner.context->edits - edits == edits_of_body() - local_edits;
  suspect = name;
  checked.clear();
  return true;
}

bool PythonPasses::run_on_module(unsigned index) {
  bool changed = false;
  guarded([&] {
    changed = call(index, owner.self);
    check_module();
  });
  return changed;
}

bool PythonPasses::run_on_function(unsigned index, Function &function) {
  if (auto maker = makers.find(&function); maker != makers.end() && maker->second == index)
    return false;
  bool changed = false;
  guarded([&] {
    WeakVH alive(&function), last(&owner.module->getFunctionList().back());
    std::string name = function.getName().str();
    size_t nodes = walked.size();
    changed = call(index, handle_to(owner, &function), &function);
    if (!changed)
      return;
    if (!alive || function.isDeclaration())
      fail(ErrorKind::Other, "the pass '", *suspect, "' erased @", name, alive ? "'s body" : "",
           " while running on it; use a module pass for that");
    if (graph && walked.size() < nodes)
      fail(ErrorKind::Other, "the pass '", *suspect, "' erased a function", outside_the_walk);
    if (last)
      for (Function &added :
           make_range(std::next(cast<Function>(last)->getIterator()), owner.module->end()))
        makers[&added] = index;
    check_function(function);
  });
  return changed;
}

} // namespace llforge
