// Who owns what: a handle keeps its module alive, and a module its context.
#pragma once

#include "binding/call.h"

namespace llforge {

struct LiveModule;

/// Makes `context` append its diagnostics to `sink`; without a handler, LLVM exits on an error.
void collect_diagnostics(LLVMContext &context, std::vector<Diagnostic> &sink);

/// Raises `kind` if `diagnostics` hold an error, and empties them.
void raise_reported_errors(std::vector<Diagnostic> &diagnostics, ErrorKind kind);

/// LLVM's own context frees `token none` twice, if metadata holds it.
struct SoundContext : LLVMContext {
  ~SoundContext() { ValueAsMetadata::handleDeletion(ConstantTokenNone::get(*this)); }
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
  /// Until the user has made or read any metadata, there is none whose hazards need a search.
  bool may_hold_metadata = false;

  /// Where the last look-up by position ended, so that the next need not walk from the start.
  struct {
    const void *parent = nullptr;
    uint64_t edits = 0;
    int64_t index = 0;
    std::any iterator;
  } bookmark;

  nb::dict types_by_data;
  DenseMap<Type *, nb::object> type_data;
  DenseMap<Constant *, nb::object> scalar_data;
  DenseMap<void *, nb::object> attribute_data;
  DenseMap<Type *, unsigned> type_depths;
  std::map<unsigned, StructType *> struct_by_number;
  DenseMap<StructType *, unsigned> number_of_struct;
};

/// The phis of one function that may name each block. LLVM does not count that as a use.
struct PhiIndex {
  WeakVH function;
  DenseMap<BasicBlock *, SmallVector<WeakVH, 1>> phis;
};

/// The base of llforge.Module.
struct LiveModule {
  LiveModule(nb::handle context, StringRef name);
  ~LiveModule() { close(); }
  void close();

  /// Gives up the module and its context without freeing them, when LLVM has left them broken.
  void abandon();

  LLVMContext &llvm() const { return *context->llvm; }

  /// Raises if the module is closed.
  void enter(bool editing) {
    if (!module)
      fail(ErrorKind::StaleHandle, "the module is closed");
    Call::enter(context, editing);
    context->edits += editing;
  }

  /// Raises if passes are running on the module, which forbids `action`.
  void require_idle(const char *action) const;

  /// The numbers of unnamed values and of metadata, as the module prints now.
  ModuleSlotTracker &numbered();

  PyObject *self = nullptr;
  nb::object context_object;
  Context *context;
  std::unique_ptr<Module> module;

  /// Instructions that are in no block, each with the function that it belongs to.
  DenseMap<Instruction *, Function *> detached;

  /// Whatever may make a phi name another block resets this.
  std::unique_ptr<PhiIndex> phis_by_block;
  bool running_passes = false;
  bool has_numbered_structs = false;

  // What `context->edits` was when the module last verified, and when its values were numbered.
  uint64_t verified_at = 0;
  uint64_t numbered_at = 0;
  std::unique_ptr<ModuleSlotTracker> numbering;
};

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

template <> struct Argument<LiveModule &> {
  static LiveModule &from(nb::handle object) {
    LiveModule &owner = to_live_module(object);
    owner.enter(true);
    return owner;
  }
};

} // namespace llforge
