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

  /// Where `phi` has entries for `block`. The answer lasts until the next call.
  ArrayRef<unsigned> entries(PHINode &phi, BasicBlock *block);

  /// Returns whether `phi` had any entry for `block`. The last entries fill the gaps.
  bool remove(PHINode &phi, BasicBlock *block);
  /// For when one of the edges from `block` has gone. `phi` must have an entry for it.
  void remove_one(PHINode &phi, BasicBlock *block);
  void remove_everywhere(LiveModule &owner, BasicBlock *block);

private:
  using Places = DenseMap<BasicBlock *, SmallVector<unsigned, 1>>;
  Places &places_in(PHINode &phi);

  // The handles tell a value from a later one at its address.
  DenseMap<Function *, WeakVH> searched;
  DenseMap<BasicBlock *, SmallVector<WeakVH, 1>> phis;
  DenseMap<PHINode *, std::pair<WeakVH, Places>> places;
  SmallVector<unsigned> last_found;
};

/// Where each case is, in large switches that gain or lose their cases one by one.
class CaseIndex {
public:
  /// Adds the case, unless `inst` has one for `value`.
  static bool add_case(LiveModule &owner, SwitchInst &inst, ConstantInt *value, BasicBlock *target);

  /// Removes the case for `value`, if there is one, with its branch weight and its entry in each
  /// phi of its target. The last case fills the gap.
  static bool remove_case(LiveModule &owner, SwitchInst &inst, ConstantInt *value);

private:
  using Places = DenseMap<ConstantInt *, unsigned>;

  /// Null where a search costs less. The caller keeps the result up to date.
  static Places *places_in(LiveModule &owner, SwitchInst &inst);

  uint64_t sweeping_edits = 0;
  DenseMap<SwitchInst *, std::pair<WeakVH, Places>> places;
};

} // namespace llforge
