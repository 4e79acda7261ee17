// Splitting edges, and merging, removing and copying blocks.
#include "ir/cloning.h"
#include "transform/rewriting.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/CFG.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace llforge {

BasicBlock *split_plain_edges(BasicBlock &source, BasicBlock &target) {
  auto options = CriticalEdgeSplittingOptions().setMergeIdenticalEdges().setKeepOneInputPHIs();
  // It takes other edges too. SplitEdge would move instructions into the new block.
  return SplitKnownCriticalEdge(source.getTerminator(), GetSuccessorNumber(&source, &target),
                                options);
}

/// Each way in gets a pad of its own, and the old pad's block merges their results.
static BasicBlock *split_unwind_edge(BasicBlock &source, BasicBlock &target) {
  SmallVector<BasicBlock *, 2> made;
  SplitLandingPadPredecessors(&target, &source, ".edge", ".others", made);
  return made.front();
}

static bool unwinds_to(BasicBlock *source, BasicBlock *pad) {
  auto *invoke = source ? dyn_cast_or_null<InvokeInst>(source->getTerminator()) : nullptr;
  return invoke && invoke->getUnwindDest() == pad && invoke->getNormalDest() != pad;
}

/// Whether as much is valid as splitting looks at. Passes that count edges edit between splits, and
/// would take quadratic time if each split verified the function.
static bool is_sound_edge(BasicBlock &source, BasicBlock &target) {
  if (!target.getTerminator())
    return false;
  auto has_entries = [&](BasicBlock *from) {
    auto edges = count(successors(from), &target);
    return all_of(target.phis(), [&](PHINode &phi) { return count(phi.blocks(), from) == edges; });
  };
  if (!target.isLandingPad())
    return has_entries(&source);
  auto is_unwind_edge = [&](User *user) {
    auto *inst = dyn_cast<Instruction>(user);
    return inst && unwinds_to(inst->getParent(), &target) && inst == &inst->getParent()->back();
  };
  return all_of(target.users(), is_unwind_edge) && all_of(predecessors(&target), has_entries);
}

static nb::object split_edge(Live<BasicBlock> source, Live<BasicBlock> target) {
  auto because = declining("cannot split the edge from ", source.value, " to ", target.value);
  Function &function = *source->getParent();
  Instruction *jump = source->getTerminator();
  if (!jump || !is_contained(successors(jump), target.value))
    because("there is no such edge");
  auto *asm_goto = dyn_cast<CallBrInst>(jump);
  if (isa<IndirectBrInst>(jump))
    because("an indirectbr goes to an address, which cannot be changed for one edge");
  if (asm_goto && (!asm_goto->isInlineAsm() || any_of(jump->users(), [](User *user) {
        auto *call = dyn_cast<CallBase>(user);
        return call && call->getIntrinsicID() == Intrinsic::callbr_landingpad;
      })))
    because("this callbr must lead straight to its blocks");
  if (!is_sound_edge(*source, *target)) {
    require_valid(source.owner, function);
    because("the address of the landing pad is taken");
  }
  Instruction &first = *target->getFirstNonPHIIt();
  if (first.isEHPad() && !isa<LandingPadInst>(first))
    because("nothing can come between an exception and its ", first.getOpcodeName());
  if (first.isEHPad() && first.getType()->isTokenTy())
    because("the landing pad gives a token, and no phi can merge tokens");
  BasicBlock *made;
  rewrite(source.owner, function, [&] {
    made = (first.isEHPad() ? split_unwind_edge : split_plain_edges)(*source, *target);
    if (!source->hasName() || !target->hasName())
      made->setName("");
    else
      made->setName(source->getName() + ".to." + target->getName());
  });
  return handle_to(source.owner, made);
}

static nb::object merge_into_predecessor(Live<BasicBlock> block) {
  auto because = declining("cannot merge ", block.value, " into its predecessor");
  LiveModule &owner = block.owner;
  Function &function = *block->getParent();
  require_valid(owner, function);
  BasicBlock *previous = block->getUniquePredecessor();
  if (!previous)
    because(pred_empty(block.value) ? "it has none" : "it has several");
  if (previous == block.value)
    because("only the block itself leads to it");
  if (block->hasAddressTaken())
    because("its address is taken");
  Instruction *jump = previous->getTerminator();
  if (jump->isSpecialTerminator() || jump->mayHaveSideEffects())
    because(previous, " ends with ", jump->getOpcodeName(), ", which must end a block");
  if (!previous->getUniqueSuccessor())
    because(previous, " has other successors");
  for (PHINode &phi : block->phis())
    if (is_contained(phi.incoming_values(), &phi))
      because("its phi ", &phi, " has no value but itself");
  if (HasLoopOrEntryConvergenceToken(block) && HasLoopOrEntryConvergenceToken(previous))
    because("each of them begins a scope of convergence");
  bool merged;
  rewrite(owner, function, [&] { merged = MergeBlockIntoPredecessor(block); });
  if (!merged)
    because("LLVM keeps these blocks apart");
  return handle_to(owner, previous);
}

static size_t remove_unreachable_blocks(Live<Function> function) {
  require_valid(function.owner, *function);
  df_iterator_default_set<BasicBlock *> reached;
  for ([[maybe_unused]] BasicBlock *block : depth_first_ext(function.value, reached))
    ;
  auto dead = filter_to_vector(make_pointer_range(*function),
                               [&](BasicBlock *block) { return !reached.contains(block); });
  if (dead.empty())
    return 0;
  // Whatever holds such an address changes too.
  if (any_of(dead, [](BasicBlock *block) { return block->hasAddressTaken(); }))
    function.owner.enter(/*editing=*/true);
  rewrite(function.owner, *function,
          [&] { DeleteDeadBlocks(dead, nullptr, /*KeepOneInputPHIs=*/true); });
  return dead.size();
}

static void copy_blocks(const Blocks &blocks, ValueToValueMapTy &copies) {
  Function &function = *blocks.front()->getParent();
  SmallVector<BasicBlock *> made;
  for (BasicBlock *block : blocks) {
    poison_lost_addresses(*block);
    made.push_back(CloneBasicBlock(block, copies, ".copy", &function));
    copies[block] = made.back();
    for (PHINode &phi : made.back()->phis())
      phi.removeIncomingValueIf(
          [&](unsigned index) { return !blocks.contains(phi.getIncomingBlock(index)); },
          /*DeletePHIIfEmpty=*/false);
  }
  remapInstructionsInBlocks(made, copies);

  // What a scope promises holds for one run of its declaration, not across copies.
  SmallVector<MDNode *> scopes;
  identifyNoAliasScopesToClone(blocks.getArrayRef(), scopes);
  cloneAndAdaptNoAliasScopes(scopes, made, function.getContext(), "copy");

  for (auto [block, copy] : zip(blocks, made))
    for (BasicBlock *next : successors(block))
      if (!blocks.contains(next))
        for (PHINode &phi : next->phis()) {
          Value *value = phi.getIncomingValueForBlock(block), *copied = copies.lookup(value);
          phi.addIncoming(copied ? copied : value, copy);
        }
}

static nb::dict clone_blocks(Region region) {
  auto because = declining("cannot clone the blocks");
  auto &[owner, function, blocks] = region;
  if (auto reason = why_not_duplicable(blocks))
    because(*reason);
  auto makes_token = [](BasicBlock *block) {
    return any_of(*block, [](Instruction &inst) { return inst.getType()->isTokenTy(); });
  };
  if (has_funclets(*function) || any_of(blocks, makes_token))
    if (auto fault = rehearse(*owner, *function, [&](const Counterparts &counterpart) {
          ValueToValueMapTy copies;
          copy_blocks(Blocks(from_range, map_range(region.blocks, std::cref(counterpart))), copies);
        }))
      because(*fault);
  ValueToValueMapTy copies;
  rewrite(*owner, *function, [&] { copy_blocks(region.blocks, copies); });
  nb::dict mapping;
  for (BasicBlock *block : blocks) {
    mapping[handle_to(*owner, block)] = handle_to(*owner, copies[block]);
    for (Instruction &inst : *block)
      mapping[handle_to(*owner, &inst)] = handle_to(*owner, copies[&inst]);
  }
  return mapping;
}

void bind_control_flow(nb::module_ &m) {
  def(m, "split_edge", split_edge);
  def(m, "merge_into_predecessor", merge_into_predecessor);
  def(m, "remove_unreachable_blocks", remove_unreachable_blocks);
  def(m, "clone_blocks", clone_blocks);
}

} // namespace llforge
