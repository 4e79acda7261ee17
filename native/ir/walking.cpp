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
    // These are linked lists, so the ends are reached without counting the rest.
    auto members = Members(*parent);
    int64_t steps = to_integer<int64_t>(index);
    auto member = steps < 0 ? members.end() : members.begin();
    for (; steps < 0 && member != members.begin(); ++steps)
      --member;
    for (; steps > 0 && member != members.end(); --steps)
      ++member;
    if (steps != 0 || member == members.end())
      to_index(index, range_size(members));
    return handle_to(parent.owner, &*member);
  });
}

static nb::object neighbour(Live<Value> value, bool next) {
  Value *found = nullptr;
  if (auto *inst = dyn_cast<Instruction>(value.value); inst && inst->getParent())
    found = next ? inst->getNextNode() : inst->getPrevNode();
  else if (auto *block = dyn_cast<BasicBlock>(value.value))
    found = next ? block->getNextNode() : block->getPrevNode();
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
  def(m, "has_side_effects", [](Live<Instruction> inst) { return inst->mayHaveSideEffects(); });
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
