// LLVM's SSAUpdater, for functions that are in the middle of an edit.
//
// It holds bare pointers, so each query has a new one. What they know is kept in Python, as two
// dictionaries from a block to the value at its end: `defined` by the user, and `derived` here.
#include "instructions/indexes.h"
#include "ir/ir.h"
#include "platform/stacks.h"
#include "transform/rewriting.h"

#include <llvm/IR/CFG.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

namespace llforge {
namespace {

/// LLVM takes a block's predecessors from its phis, and its successors from its terminator. So
/// while this lives, the unfinished phis are out of their blocks, and no block is open.
class Finished {
public:
  explicit Finished(const Blocks &blocks) {
    for (BasicBlock *block : blocks) {
      if (!block->getTerminator()) {
        stoppers.push_back(new UnreachableInst(block->getContext()));
        auto end = block->end();
        end.setHeadBit(true); // Debug records that wait at the end stay there.
        stoppers.back()->insertInto(block, end);
      }
      auto edges = to_vector(predecessors(block));
      sort(edges);
      for (PHINode &phi : make_early_inc_range(block->phis())) {
        auto entries = to_vector(phi.blocks());
        sort(entries);
        if (entries != edges) {
          unfinished.emplace_back(&phi, phi.getNextNode());
          phi.removeFromParent();
        }
      }
    }
  }

  ~Finished() {
    for (auto [phi, next] : reverse(unfinished)) {
      auto place = next->getIterator();
      place.setHeadBit(true);
      phi->insertBefore(place);
    }
    for (Instruction *stopper : stoppers)
      stopper->eraseFromParent();
  }

private:
  SmallVector<Instruction *> stoppers;
  SmallVector<std::pair<PHINode *, Instruction *>> unfinished; // Each with what followed it.
};

Value *to_definition(Live<BasicBlock> block, Type *type, nb::handle object) {
  Value *value = to_value(block.owner, block->getParent(), object, type);
  if (value->getType() != type)
    refuse("the variable is ", type, ", but ", with_type(value));
  return value;
}

Type *to_variable_type(LiveModule &owner, nb::handle data) {
  Type *type = to_type(owner, data);
  if (!type->isFirstClassType() || type->isLabelTy() || type->isMetadataTy() ||
      type->isTokenLikeTy())
    decline("no phi can merge values of type ", type);
  return type;
}

nb::object ssa_definition(Live<BasicBlock> block, nb::handle type, nb::handle value) {
  return from_value(block.owner, to_definition(block, to_variable_type(block.owner, type), value));
}

nb::object ssa_value_on_entry(Live<BasicBlock> block, nb::handle type_data, nb::handle defined,
                              nb::handle derived) {
  LiveModule &owner = block.owner;
  Type *type = to_variable_type(owner, type_data);
  settle_detached(owner);
  SmallVector<PHINode *> made;
  SSAUpdater updater(&made);
  updater.Initialize(type, "");

  auto is_known = [&](BasicBlock *each) {
    nb::object key = handle_to(owner, each), value = defined.attr("get")(key);
    if (value.is_none()) {
      value = derived.attr("get")(key);
      if (Handle *handle = as_handle(value); value.is_none() || (handle && !handle->value))
        return false;
    }
    updater.AddAvailableValue(each, to_definition(block, type, value));
    return true;
  };
  if (is_known(block) && !PyDict_Contains(defined.ptr(), handle_to(owner, block).ptr()))
    return from_value(owner, updater.FindValueForBlock(block));
  Blocks unknown;
  unknown.insert(block);
  for (size_t index = 0; index != unknown.size(); ++index)
    for (BasicBlock *previous : predecessors(unknown[index])) {
      if (!is_contained(successors(previous), unknown[index]))
        require_valid(owner, *block->getParent()); // A terminator stands in the middle of a block.
      if (!unknown.contains(previous) && !updater.HasValueForBlock(previous) && !is_known(previous))
        unknown.insert(previous);
    }

  owner.enter_part(/*editing=*/true);
  Value *value;
  on_large_stack([&] {
    Finished finished(unknown);
    value = updater.GetValueInMiddleOfBlock(block);
  });
  if (!made.empty())
    owner.count_body_edit(block->getParent(), Change::Instructions);
  for (PHINode *phi : made)
    PhiIndex::note_phi(owner, *phi);
  for (BasicBlock *each : unknown)
    if (Value *at_end = updater.FindValueForBlock(each))
      derived[handle_to(owner, each)] = from_value(owner, at_end);
  return from_value(owner, value);
}

} // namespace

void bind_ssa_updater(nb::module_ &m) {
  def(m, "ssa_definition", ssa_definition);
  def(m, "ssa_value_on_entry", ssa_value_on_entry);
  def(m, "flow_version",
      [](Live<Function> function) { return function.owner.flow_version_of(function); });
  def(m, "incoming_block", [](Live<PHINode> phi, nb::handle index) {
    return handle_to(phi.owner, phi->getIncomingBlock(to_index(index, phi->getNumOperands())));
  });
  def(m, "comes_before", [](Live<Instruction> first, Live<Instruction> second) {
    return first->getParent() && first->getParent() == second->getParent() &&
           first->comesBefore(second);
  });
}

} // namespace llforge
