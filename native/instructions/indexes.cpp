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

bool CaseIndex::add_case(LiveModule &owner, SwitchInst &inst, ConstantInt *value,
                         BasicBlock *target) {
  // Only a pass changes a case. While such edits come between the calls, an index would not last.
  uint64_t sweeping_edits = owner.context->sweeping_edits();
  auto &index = owner.switch_cases;
  bool lasts = index && index->sweeping_edits == sweeping_edits;
  if (!lasts) {
    index = std::make_shared<CaseIndex>();
    index->sweeping_edits = sweeping_edits;
  }
  bool is_new;
  if (lasts && inst.getNumCases() > few) {
    auto &[handle, known] = index->values[&inst];
    if (!handle || known.size() != inst.getNumCases()) {
      handle = &inst;
      known.clear();
      for (auto &entry : inst.cases())
        known.insert(entry.getCaseValue());
    }
    is_new = known.insert(value).second;
  } else {
    is_new = inst.findCaseValue(value) == inst.case_default();
  }
  if (is_new)
    inst.addCase(value, target);
  return is_new;
}

} // namespace llforge
