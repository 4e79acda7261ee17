// Dominators and post-dominators.
#include "analysis/facts.h"

namespace llforge::analysis {
namespace {

bool dominates(Live<Function> function, bool post, nb::handle first, nb::handle second) {
  Facts &facts = facts_of(function);
  // Each is a block, and a place in it: null for the block as a whole.
  auto place = [&](nb::handle object) -> std::pair<BasicBlock *, Instruction *> {
    Value *value = member<Value>(function, object);
    if (auto *inst = dyn_cast<Instruction>(value))
      return {inst->getParent(), inst};
    auto *block = dyn_cast<BasicBlock>(value);
    return {block ? block : &function->getEntryBlock(), nullptr};
  };
  auto [first_block, first_inst] = place(first);
  auto [second_block, second_inst] = place(second);
  if (!post && !facts.dominators.isReachableFromEntry(second_block))
    return true;
  // An invoke has run to its end, and has a result, only along its normal edge.
  if (!post && first_block != second_block && isa_and_nonnull<InvokeInst>(first_inst))
    return facts.dominators.dominates(first_inst, second_block);
  if (first_block != second_block)
    return post ? facts.post_dominators().dominates(first_block, second_block)
                : facts.dominators.dominates(first_block, second_block);
  // A block stands for its start.
  if (first_inst == second_inst)
    return true;
  bool earlier = !first_inst || (second_inst && first_inst->comesBefore(second_inst));
  return earlier != post;
}

/// Pairs of a block and its immediate dominator, for the blocks that are in the tree.
nb::tuple dominator_tree(Live<Function> function, bool post) {
  Facts &facts = facts_of(function);
  nb::list rows;
  for (BasicBlock &block : *function)
    if (DomTreeNode *node =
            post ? facts.post_dominators().getNode(&block) : facts.dominators.getNode(&block)) {
      BasicBlock *parent = node->getIDom() ? node->getIDom()->getBlock() : nullptr;
      rows.append(
          nb::make_tuple(handle_to(function.owner, &block), handle_to(function.owner, parent)));
    }
  return nb::tuple(rows);
}

} // namespace

void bind_dominators(nb::module_ &m) {
  def(m, "dominates", dominates);
  def(m, "dominator_tree", dominator_tree);
}

} // namespace llforge::analysis
