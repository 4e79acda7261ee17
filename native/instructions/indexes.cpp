#include "instructions/indexes.h"

#include <llvm/IR/CFG.h>

namespace llforge {

/// Up to this many entries, a search costs less than an index.
static constexpr unsigned few = 16;

PhiIndex &PhiIndex::of(LiveModule &owner) {
  if (!owner.phis_by_block)
    owner.phis_by_block = std::make_shared<PhiIndex>();
  return *owner.phis_by_block;
}

void PhiIndex::note_phi(LiveModule &owner, PHINode &phi) {
  if (PhiIndex *index = owner.phis_by_block.get())
    for (BasicBlock *block : phi.blocks())
      if (index->searched.contains(block->getParent()))
        index->phis[block].emplace_back(&phi);
}

void PhiIndex::note_last_entry(LiveModule &owner, PHINode &phi) {
  PhiIndex *index = owner.phis_by_block.get();
  if (!index)
    return;
  unsigned last = phi.getNumIncomingValues() - 1;
  BasicBlock *block = phi.getIncomingBlock(last);
  if (index->searched.contains(block->getParent()))
    index->phis[block].emplace_back(&phi);
  if (auto known = index->places.find(&phi); known != index->places.end())
    known->second.second[block].push_back(last);
}

void PhiIndex::note_redirection(LiveModule &owner, BasicBlock &source, BasicBlock &named) {
  PhiIndex *index = owner.phis_by_block.get();
  if (!index || !source.getTerminator())
    return;
  for (BasicBlock *successor : successors(&source))
    for (Instruction &inst : *successor) {
      auto *phi = dyn_cast<PHINode>(&inst);
      if (!phi)
        break;
      index->phis[&named].emplace_back(phi);
      index->places.erase(phi);
    }
}

PhiIndex::Places &PhiIndex::places_in(PHINode &phi) {
  auto &[handle, found] = places[&phi];
  if (!handle) {
    handle = &phi;
    found.clear();
    for (auto [place, block] : enumerate(phi.blocks()))
      found[block].push_back(place);
  }
  return found;
}

static void remove_entry(PHINode &phi, unsigned place) {
  unsigned last = phi.getNumIncomingValues() - 1;
  if (place != last) {
    phi.setIncomingValue(place, phi.getIncomingValue(last));
    phi.setIncomingBlock(place, phi.getIncomingBlock(last));
  }
  phi.removeIncomingValue(last, /*DeletePHIIfEmpty=*/false);
}

ArrayRef<unsigned> PhiIndex::entries(PHINode &phi, BasicBlock *block) {
  if (phi.getNumIncomingValues() > few)
    return places_in(phi)[block];
  last_found.clear();
  for (auto [place, named] : enumerate(phi.blocks()))
    if (named == block)
      last_found.push_back(place);
  return last_found;
}

void PhiIndex::remove_one(PHINode &phi, BasicBlock *block) {
  if (phi.getNumIncomingValues() <= few) {
    places.erase(&phi);
    return remove_entry(phi, phi.getBasicBlockIndex(block));
  }
  Places &known = places_in(phi);
  unsigned place = known[block].pop_back_val();
  if (unsigned last = phi.getNumIncomingValues() - 1; place != last)
    *find(reverse(known[phi.getIncomingBlock(last)]), last) = place;
  remove_entry(phi, place);
}

bool PhiIndex::remove(PHINode &phi, BasicBlock *block) {
  unsigned count = phi.getNumIncomingValues();
  if (count <= few) {
    places.erase(&phi);
    for (unsigned place : reverse(seq(count)))
      if (phi.getIncomingBlock(place) == block)
        remove_entry(phi, place);
    return phi.getNumIncomingValues() != count;
  }
  Places &known = places_in(phi);
  auto gaps = std::exchange(known[block], {});
  sort(gaps, std::greater());
  for (unsigned place : gaps) {
    if (unsigned last = phi.getNumIncomingValues() - 1; place != last)
      *find(reverse(known[phi.getIncomingBlock(last)]), last) = place;
    remove_entry(phi, place);
  }
  return !gaps.empty();
}

void PhiIndex::remove_everywhere(LiveModule &owner, BasicBlock *block) {
  Function *function = block->getParent();
  if (WeakVH &handle = searched[function]; !handle) {
    handle = function;
    auto enter = [&](Instruction &inst) {
      if (auto *phi = dyn_cast<PHINode>(&inst))
        for (BasicBlock *named : phi->blocks())
          phis[named].emplace_back(phi);
      return isa<PHINode>(inst);
    };
    for (BasicBlock &other : *function)
      (void)all_of(other, enter);
    for (auto [inst, home] : owner.detached)
      if (home == function)
        enter(*inst);
  }
  for (Value *phi : phis[block])
    if (phi)
      remove(*cast<PHINode>(phi), block);
  phis.erase(block);
}

CaseIndex::Places *CaseIndex::places_in(LiveModule &owner, SwitchInst &inst) {
  // Only a pass changes a case. While such edits come between the calls, an index would not last.
  uint64_t sweeping_edits = owner.context->sweeping_edits();
  auto &index = owner.switch_cases;
  if (!index || index->sweeping_edits != sweeping_edits) {
    index = std::make_shared<CaseIndex>();
    index->sweeping_edits = sweeping_edits;
    return nullptr;
  }
  if (inst.getNumCases() <= few) {
    index->places.erase(&inst);
    return nullptr;
  }
  auto &[handle, known] = index->places[&inst];
  if (!handle || known.size() != inst.getNumCases()) {
    handle = &inst;
    known.clear();
    for (auto &entry : inst.cases())
      known[entry.getCaseValue()] = entry.getCaseIndex();
  }
  return &known;
}

/// The operands of the switch's `!prof`, which end in a weight for each successor, or else none.
/// LLVM's own wrapper crashes on weights that do not fit the switch; here they stay as they are,
/// for the verifier to report.
static SmallVector<Metadata *> branch_weights(SwitchInst &inst) {
  MDNode *node = inst.getMetadata(LLVMContext::MD_prof);
  if (!node)
    return {};
  SmallVector<Metadata *> parts(node->operands());
  size_t labels = find_if_not(parts, IsaAndPresentPred<MDString>) - parts.begin();
  if (!labels || !node->getOperand(0).equalsStr("branch_weights") ||
      parts.size() != labels + inst.getNumSuccessors())
    return {};
  return parts;
}

/// Gives the case that is about to be added a weight of zero, since no profile has seen it.
static void add_weight(SwitchInst &inst) {
  SmallVector<Metadata *> parts = branch_weights(inst);
  if (parts.empty())
    return;
  LLVMContext &context = inst.getContext();
  parts.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), 0)));
  inst.setMetadata(LLVMContext::MD_prof, MDTuple::get(context, parts));
}

/// Does to the branch weights what `removeCase` is about to do to the cases.
static void remove_weight(SwitchInst &inst, unsigned successor) {
  SmallVector<Metadata *> parts = branch_weights(inst);
  if (parts.empty())
    return;
  parts[parts.size() - inst.getNumSuccessors() + successor] = parts.back();
  parts.pop_back();
  inst.setMetadata(LLVMContext::MD_prof, MDTuple::get(inst.getContext(), parts));
}

bool CaseIndex::add_case(LiveModule &owner, SwitchInst &inst, ConstantInt *value,
                         BasicBlock *target) {
  Places *known = places_in(owner, inst);
  bool is_new = known ? known->try_emplace(value, inst.getNumCases()).second
                      : inst.findCaseValue(value) == inst.case_default();
  if (!is_new)
    return false;
  add_weight(inst);
  inst.addCase(value, target);
  return true;
}

/// Walks the list that is likely to be shorter.
static size_t count_edges(SwitchInst &inst, BasicBlock *target) {
  if (target->hasNUsesOrMore(inst.getNumSuccessors()))
    return count(successors(&inst), target);
  return count(target->users(), &inst);
}

/// A phi has an entry for each edge. It keeps those that the other edges need, in case it was never
/// given one for this edge; where it has many, they are taken to be complete.
static void remove_edge_from_phis(LiveModule &owner, SwitchInst &inst, BasicBlock *target) {
  for (Instruction &member : *target) {
    auto *phi = dyn_cast<PHINode>(&member);
    if (!phi)
      break;
    PhiIndex &index = PhiIndex::of(owner);
    size_t entries = index.entries(*phi, inst.getParent()).size();
    if (entries > few || (entries && entries > count_edges(inst, target)))
      index.remove_one(*phi, inst.getParent());
  }
}

bool CaseIndex::remove_case(LiveModule &owner, SwitchInst &inst, ConstantInt *value) {
  Places *known = places_in(owner, inst);
  auto found = known && known->contains(value) ? inst.case_begin() + known->lookup(value)
                                               : inst.findCaseValue(value);
  if (found == inst.case_default())
    return false;
  if (known) {
    (*known)[std::prev(inst.case_end())->getCaseValue()] = found->getCaseIndex();
    known->erase(value);
  }
  BasicBlock *target = found->getCaseSuccessor();
  remove_weight(inst, found->getSuccessorIndex());
  inst.removeCase(found);
  if (inst.getParent())
    remove_edge_from_phis(owner, inst, target);
  return true;
}

} // namespace llforge
