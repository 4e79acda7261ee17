// Who owns what: a handle keeps its module alive, and a module its context.
#pragma once

#include "binding/call.h"

namespace llforge {

struct LiveModule;
class CaseIndex;
class Numbering;
class PhiIndex;

/// Makes `context` append its diagnostics to `sink`; without a handler, LLVM exits on an error.
void collect_diagnostics(LLVMContext &context, std::vector<Diagnostic> &sink);

/// Raises `kind` if `diagnostics` hold an error, and empties them.
void raise_reported_errors(std::vector<Diagnostic> &diagnostics, ErrorKind kind);

/// LLVM's own context frees `token none` twice, if metadata holds it.
struct SoundContext : LLVMContext {
  ~SoundContext() { ValueAsMetadata::handleDeletion(ConstantTokenNone::get(*this)); }
};

/// How much of a function an edit may disturb. Each includes those before it.
enum class Change {
  InPlace,      // What there is keeps its place and number; more may follow at the very end.
  Instructions, // Instructions come, go or move.
  Blocks,       // So do blocks.
};

/// The base of llforge.Context.
struct Context {
  Context();
  void close();

  /// Drops what is cached about types, after a struct has gained a body or changed its name.
  void forget_types();

  std::vector<Diagnostic> diagnostics;
  std::unique_ptr<SoundContext> llvm;
  SmallPtrSet<LiveModule *, 1> modules;

  /// Counts calls that may have changed IR. It is per context as modules can share metadata.
  uint64_t edits = 1;
  /// Those among them that stayed within one body, and those that only made or changed something
  /// that nothing uses. Any other is taken to have changed everything, so raising `edits` is safe.
  uint64_t body_edits = 0, additions = 0;
  /// The edits of metadata nodes, through which alone one module can change another.
  uint64_t node_edits = 0;
  uint64_t edits_outside_bodies() const { return edits - body_edits; }
  uint64_t sweeping_edits() const { return edits - body_edits - additions; }

  /// Until the user has made or read any metadata, there is none whose hazards need a search.
  bool may_hold_metadata = false;

  nb::dict types_by_data;
  DenseMap<Type *, nb::object> type_data;
  DenseMap<Constant *, nb::object> scalar_data;
  DenseMap<void *, nb::object> attribute_data;
  DenseMap<Type *, unsigned> type_depths;
  std::map<unsigned, StructType *> struct_by_number;
  DenseMap<StructType *, unsigned> number_of_struct;
};

/// Where a walk along a list ended, so that the next need not begin at the start.
struct Bookmark {
  const void *parent = nullptr;
  uint64_t version = 0;
  int64_t index = 0;
  std::any iterator;
};

struct BodyEdits {
  uint64_t counts[3] = {}; // By `Change`.
  bool is_listed = false;  // In `LiveModule::edited_bodies`.
  uint64_t flow_edits = 0; // Those that may have changed a block, an edge or the entries of a phi.

  /// What the transformations have checked, so that a run of them checks once.
  std::optional<uint64_t> valid_version, whole_flow_version;
};

/// The base of llforge.Module.
struct LiveModule {
  LiveModule(nb::handle context, StringRef name);
  ~LiveModule() { close(); }
  void close();

  /// Gives up the module and its context without freeing them, when LLVM has left them broken.
  void abandon();

  LLVMContext &llvm() const { return *context->llvm; }

  /// Begins a call that may read, or change, anything. Raises if the module is closed.
  void enter(bool editing) {
    enter_part(editing);
    if (deferred_edit)
      std::exchange(deferred_edit, nullptr)();
    context->edits += editing;
    outline_edits += editing;
  }

  /// Begins a call that stays within a body or only adds, and counts its own edit.
  void enter_part(bool editing) {
    if (!module)
      fail(ErrorKind::StaleHandle, "the module is closed");
    Call::enter(context, editing);
  }

  void count_addition() {
    ++context->edits;
    ++context->additions;
    ++outline_edits;
  }
  void count_body_edit(Function *function, Change change);

  /// Counts an edit of `value`, or of the body that it is part of, as narrowly as is safe.
  void count_edit(Value *value, Change change);

  /// A number that grows whenever `function` may have had `change`, or a greater one. For `InPlace`
  /// that includes changes to whatever it uses.
  uint64_t version_of(const Function *function, Change change = Change::InPlace) const {
    return context->sweeping_edits() + bodies.lookup(function).counts[int(change)];
  }

  /// The same for its blocks, its edges and the entries of its phis.
  uint64_t flow_version_of(const Function *function) const {
    return context->sweeping_edits() + bodies.lookup(function).flow_edits;
  }

  /// Says that the edit of `value` just counted leaves that flow as it is.
  void keep_flow(const Value *value);

  /// Raises if passes are running on the module, which forbids `action`.
  void require_idle(const char *action) const;

  PyObject *self = nullptr;
  nb::object context_object;
  Context *context;
  std::unique_ptr<Module> module;

  /// Instructions that are in no block, each with the function that it belongs to.
  DenseMap<Instruction *, Function *> detached;

  /// Whatever may make a phi name another block resets this.
  std::shared_ptr<PhiIndex> phis_by_block;
  std::shared_ptr<CaseIndex> switch_cases;
  std::shared_ptr<Numbering> numbering;
  DenseMap<const void *, Bookmark> bookmarks; // One for each kind of walk.

  DenseMap<const Function *, BodyEdits> bodies;
  /// The bodies edited since `numbering` last looked. After a sweeping edit they may be gone.
  std::vector<const Function *> edited_bodies;

  /// Finishes an edit that costs less when done for many calls at once, before anything can see it.
  std::function<void()> deferred_edit;

  bool running_passes = false;
  bool has_numbered_structs = false;

  /// What `context->edits` was when the module last verified.
  uint64_t verified_at = 0;
  /// How many functions with debug info the transformations have had to verify one by one.
  uint64_t lone_verifications = 0;
  /// A module's outline is all but the bodies of its functions.
  uint64_t outline_version() const { return outline_edits + context->node_edits; }
  uint64_t outline_edits = 1;
  uint64_t outline_verified_at = 0;
};

inline bool shapes_flow(const Instruction &inst) {
  return inst.isTerminator() || isa<PHINode>(inst);
}

/// Frees debug records that wait at the end of an open block, which LLVM would leave dangling.
void drop_trailing_records(BasicBlock &block);

LiveModule &to_live_module(nb::handle object);

/// A module as a parameter: an `LiveModule &` to change it, a `Reading` to look at it.
struct Reading {
  explicit Reading(nb::handle object) : owner(to_live_module(object)) { owner.enter(false); }
  Module *operator->() const { return owner.module.get(); }
  Module &operator*() const { return *owner.module; }
  LiveModule &owner;
};

/// A module as the parameter of a call that adds to it, and leaves alone what it has.
struct Adding {
  explicit Adding(nb::handle object) : owner(to_live_module(object)) {
    owner.enter_part(true);
    owner.count_addition();
  }
  LiveModule &owner;
};

template <> struct Argument<LiveModule &> {
  static LiveModule &from(nb::handle object) {
    LiveModule &owner = to_live_module(object);
    owner.enter(true);
    return owner;
  }
};

} // namespace llforge
