// The numbers that IR's text gives to unnamed values, metadata and attribute groups.
#pragma once

#include "binding/handles.h"

namespace llforge {

/// Keeps each kind of number for as long as no edit can have changed it.
class Numbering {
public:
  explicit Numbering(LiveModule &owner);
  static Numbering &of(LiveModule &owner);

  /// The number of an unnamed argument, block or instruction that is part of `function`.
  unsigned local(const Function &function, const Value &value);

  /// Says that the edit just counted, which is yet to be made, changes nothing ahead of `first`.
  static void keep_locals_before(LiveModule &owner, const Value &first);

  /// The numbers of metadata and unnamed globals. Its attribute groups depend on what it has seen.
  ModuleSlotTracker &slots();

  /// Makes `slots` number the locals of a function again when it next needs them.
  void forget_locals();

  /// The groups of globals come first, and then those of calls, in the order in which they are met.
  using Groups = DenseMap<AttributeSet, unsigned>;
  void add_call_groups(const Function &function, Groups &call_groups) const;
  unsigned group(AttributeSet attributes, const Groups &call_groups) const;

  /// The groups of calls in `function`, and in the others asked about since the last edit.
  const Groups &call_groups_through(const Function &function);

  /// A module with this one's layout and next to nothing in it.
  Module &blank_module();

private:
  bool bodies_kept_their_metadata();
  void renumber_module();

  LiveModule &owner;
  Module blank;
  Function *blank_function;

  struct {
    const Function *function = nullptr;
    uint64_t version = 0;
    /// The start of the function's text: each local, and how many unnamed ones precede it.
    std::vector<std::pair<const Value *, unsigned>> walked;
    DenseMap<const Value *, size_t> places;
  } locals;

  uint64_t edits = 0, edits_outside_bodies = 0;
  std::optional<ModuleSlotTracker> tracker;
  DenseMap<const Function *, std::vector<const Metadata *>> metadata_by_body;
  Groups global_groups, met_groups;
  DenseSet<const Function *> met_functions;
};

inline ModuleSlotTracker &module_slots(LiveModule &owner) { return Numbering::of(owner).slots(); }

} // namespace llforge
