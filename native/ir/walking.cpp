// The lists that IR is made of, and the ways around them.
#include "ir/ir.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ValueSymbolTable.h>

namespace llforge {

/// Binds list_<name>, count_<name> and pick_<name> for the members that `Members` gives.
template <class Parent, auto Members> static void def_list(nb::module_ &m, StringRef name) {
  def(m, ("list_" + name).str().c_str(), [](Parent parent) {
    nb::list handles;
    for (Value &member : Members(*parent))
      handles.append(handle_to(parent.owner, &member));
    return handles;
  });
  def(m, ("count_" + name).str().c_str(),
      [](Parent parent) { return size_t(range_size(Members(*parent))); });
  def(m, ("pick_" + name).str().c_str(), [](Parent parent, nb::handle index) {
    // These are linked lists, so the walk starts from the nearest place that is known.
    auto members = Members(*parent);
    int64_t wanted = to_integer<int64_t>(index), at = 0;
    auto member = wanted < 0 ? members.end() : members.begin();
    Context &context = *parent.owner.context;
    auto &mark = context.bookmark;
    if (auto *marked = std::any_cast<decltype(member)>(&mark.iterator))
      if (mark.parent == &*parent && mark.edits == context.edits &&
          (wanted < 0 ? mark.index < 0 && wanted <= mark.index / 2
                      : mark.index >= 0 && wanted >= mark.index / 2)) {
        member = *marked;
        at = mark.index;
      }
    for (; at > wanted && member != members.begin(); --at)
      --member;
    for (; at < wanted && member != members.end(); ++at)
      ++member;
    if (at != wanted || member == members.end())
      to_index(index, range_size(members));
    mark = {&*parent, context.edits, at, member};
    return handle_to(parent.owner, &*member);
  });
}

static Value *beside(auto *member, auto list, bool next) {
  auto place = member->getIterator();
  if (next)
    return ++place == list.end() ? nullptr : &*place;
  return place == list.begin() ? nullptr : &*--place;
}

static nb::object neighbour(Live<Value> value, bool next) {
  Value *found = nullptr;
  if (auto *inst = dyn_cast<Instruction>(value.value); inst && inst->getParent())
    found = next ? inst->getNextNode() : inst->getPrevNode();
  else if (auto *block = dyn_cast<BasicBlock>(value.value))
    found = next ? block->getNextNode() : block->getPrevNode();
  else if (auto *function = dyn_cast<Function>(value.value))
    found = beside(function, function->getParent()->functions(), next);
  else if (auto *variable = dyn_cast<GlobalVariable>(value.value))
    found = beside(variable, variable->getParent()->globals(), next);
  else if (auto *alias = dyn_cast<GlobalAlias>(value.value))
    found = beside(alias, alias->getParent()->aliases(), next);
  else if (auto *ifunc = dyn_cast<GlobalIFunc>(value.value))
    found = beside(ifunc, ifunc->getParent()->ifuncs(), next);
  return handle_to(value.owner, found);
}

void bind_walking(nb::module_ &m) {
  def_list<Reading, [](Module &module) { return module.functions(); }>(m, "functions");
  def_list<Reading, [](Module &module) { return module.globals(); }>(m, "globals");
  def_list<Reading, [](Module &module) { return module.aliases(); }>(m, "aliases");
  def_list<Reading, [](Module &module) { return module.ifuncs(); }>(m, "ifuncs");
  def_list<Live<Function>, [](Function &f) { return make_range(f.begin(), f.end()); }>(m, "blocks");
  def_list<Live<Function>, [](Function &f) { return instructions(f); }>(m, "function_instructions");
  def_list<Live<BasicBlock>, [](BasicBlock &b) { return make_range(b.begin(), b.end()); }>(
      m, "block_instructions");

  def(m, "find_global", [](Reading module, std::string name) {
    return handle_to(module.owner, module->getNamedValue(name));
  });
  def(m, "find_local", [](Live<Function> function, std::string name) {
    return handle_to(function.owner, function->getValueSymbolTable()->lookup(name));
  });
  def(m, "find_instructions", [](Live<Function> function, nb::handle opcodes) {
    auto wanted = map_items(opcodes, to_text);
    nb::list found;
    for (Instruction &inst : instructions(*function))
      if (is_contained(wanted, inst.getOpcodeName()))
        found.append(handle_to(function.owner, &inst));
    return found;
  });

  def(m, "parameters", [](Live<Function> function) {
    return tuple_of(function->args(),
                    [&](Value &argument) { return handle_to(function.owner, &argument); });
  });
  def(m, "argument_index", [](Live<llvm::Argument> argument) { return argument->getArgNo(); });
  def(m, "block_of",
      [](Live<Instruction> inst) { return handle_to(inst.owner, inst->getParent()); });
  def(m, "neighbour", neighbour);
  def(m, "terminator",
      [](Live<BasicBlock> block) { return handle_to(block.owner, block->getTerminator()); });
  def(m, "is_terminator", [](Live<Instruction> inst) { return inst->isTerminator(); });
  def(m, "has_side_effects", [](Live<Instruction> inst) {
    // LLVM reads an intrinsic's arguments, taking for granted that they are there.
    if (Function *callee =
            isa<CallBase>(*inst) ? cast<CallBase>(*inst).getCalledFunction() : nullptr)
      require_fitting_name(callee->getName(), callee->getFunctionType());
    return inst->mayHaveSideEffects();
  });
  def(m, "successors", [](Live<BasicBlock> block) {
    if (!block->getTerminator())
      return nb::tuple();
    return tuple_of(successors(block.value),
                    [&](BasicBlock *next) { return handle_to(block.owner, next); });
  });
  def(m, "predecessors", [](Live<BasicBlock> block) {
    nb::list found;
    for (Use *use : live_uses(block))
      if (auto *inst = dyn_cast<Instruction>(use->getUser());
          inst && inst->isTerminator() && inst->getParent())
        found.append(handle_to(block.owner, inst->getParent()));
    return nb::tuple(found);
  });
}

} // namespace llforge
