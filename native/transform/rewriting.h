// What the transformations share.
//
// LLVM's utilities assert what they need, which its release builds do not check, and they cannot be
// undone. So a transformation first reads and checks, and may `decline`. Where no list of checks
// can be complete, it then has `rehearse` try the change on a copy. Only the work that it gives to
// `rewrite` changes the function, and that work does not fail.
#pragma once

#include "binding/handles.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/TargetLibraryInfo.h>

namespace llforge {

template <class... Parts> [[noreturn]] void decline(const Parts &...parts) {
  fail(ErrorKind::Transform, parts...);
}

/// Declines with a reason, after words such as "cannot inline @f" that are put together only then.
template <class... Subject> auto declining(Subject... subject) {
  return [=](const auto &...reason) { decline(subject..., ": ", reason...); };
}

/// Raises unless `function` has a body, and is valid.
void require_valid(LiveModule &owner, Function &function);

/// Asks for less: that each block is finished, and each phi has as many entries as edges.
void require_whole_flow(LiveModule &owner, Function &function);

/// Raises if `inst` is detached.
Function &home_of(Live<Instruction> inst);

/// Runs `work`, which edits this one body, may add functions, and keeps valid IR valid.
void rewrite(LiveModule &owner, Function &function, function_ref<void()> work);

/// Finds a value's counterpart in a copy of its function.
struct Counterparts {
  template <class T> T *operator()(T *original) const { return cast<T>(copies.lookup(original)); }
  DenseMap<const Value *, Value *> copies;
};

/// Runs `work` on a copy of a valid function that lacks its debug info, and leaves no trace.
/// Returns what the verifier finds wrong with the result, if anything.
std::optional<std::string> rehearse(LiveModule &owner, Function &function,
                                    function_ref<void(const Counterparts &)> work);

/// Whether its exceptions are Windows' or WebAssembly's, whose pads have rules of nesting.
bool has_funclets(const Function &function);

using Blocks = SmallSetVector<BasicBlock *, 8>;

/// At least one block, and all of one valid function.
struct Region {
  explicit Region(nb::handle objects);
  LiveModule *owner = nullptr;
  Function *function = nullptr;
  Blocks blocks;
};

/// Why the blocks cannot have copies beside them, or nothing.
std::optional<std::string> why_not_duplicable(const Blocks &blocks);

/// Puts a block on all edges from `source` to `target`, which is not an exception pad.
BasicBlock *split_plain_edges(BasicBlock &source, BasicBlock &target);

inline bool fits_on_stack(Type *type) {
  return type->isSized() && !type->isX86_AMXTy() && !type->containsNonLocalTargetExtType();
}

TargetLibraryInfo library_of(const Function &function);

} // namespace llforge
