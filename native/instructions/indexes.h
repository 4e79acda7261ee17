// Finding an entry of a phi or a switch without a search.
#pragma once

#include "binding/live_module.h"

namespace llforge {

/// The phis that may name each block, which LLVM does not count as a use, and where they do.
/// It begins with the first removal, and must from then on hear of each block that a phi gains.
class PhiIndex {
public:
  static PhiIndex &of(LiveModule &owner);

  /// To be called for a new phi, and after an entry was appended to one.
  static void note_phi(LiveModule &owner, PHINode &phi);
  static void note_last_entry(LiveModule &owner, PHINode &phi);

  /// To be called after LLVM has made the phis that follow `source` name `named` in its place.
  static void note_redirection(LiveModule &owner, BasicBlock &source, BasicBlock &named);

  /// Returns whether `phi` had any entry for `block`. The last entries fill the gaps.
  bool remove(PHINode &phi, BasicBlock *block);
  void remove_everywhere(LiveModule &owner, BasicBlock *block);

private:
  using Places = DenseMap<BasicBlock *, SmallVector<unsigned, 1>>;
  Places &places_in(PHINode &phi);

  // The handles tell a value from a later one at its address.
  DenseMap<Function *, WeakVH> searched;
  DenseMap<BasicBlock *, SmallVector<WeakVH, 1>> phis;
  DenseMap<PHINode *, std::pair<WeakVH, Places>> places;
};

/// The values of switches that are given their cases one by one.
class CaseIndex {
public:
  /// Adds the case, unless `inst` has one for `value`.
  static bool add_case(LiveModule &owner, SwitchInst &inst, ConstantInt *value, BasicBlock *target);

private:
  uint64_t sweeping_edits = 0;
  DenseMap<SwitchInst *, std::pair<WeakVH, DenseSet<ConstantInt *>>> values;
};

} // namespace llforge
