// Work on whole modules that several parts of the core share.
#pragma once

#include "data/data.h"

namespace llforge {

/// Raises VerifyError with the verifier's findings. If `broken_debug_info` is given, faults in
/// debug info alone are reported there instead.
void verify(Module &module, bool *broken_debug_info = nullptr);

/// Verifies a live module, unless nothing has changed since it last did.
void verify(LiveModule &owner);

/// Verifies one of its functions, whatever state the others are in.
void verify(LiveModule &owner, Function &function);

/// Frees the detached instructions that nothing can reach any more.
void drop_forgotten(LiveModule &owner);

/// Raises VerifyError if any other is left. Passes would crash on a user that is in no block.
void settle_detached(LiveModule &owner);

/// The module must be valid.
std::string write_bitcode(const Module &module, bool preserve_use_order = false);

/// Reads bitcode that is known to be sound.
std::unique_ptr<Module> read_bitcode(StringRef bitcode, StringRef name, LLVMContext &context);

/// Raises unless `name` is free for `global`, which is null for one that is yet to be made.
void require_free_name(Module &module, StringRef name, const GlobalValue *global = nullptr);

/// Zero for a name that is not an intrinsic's.
inline Intrinsic::ID intrinsic_named(StringRef name) {
  return name.starts_with("llvm.") ? Intrinsic::lookupIntrinsicID(name) : 0;
}

/// Raises if `name` would make a function an intrinsic, whose type LLVM takes on trust.
void require_fitting_name(StringRef name, FunctionType *type);

/// A function's personality and the like do not count.
inline unsigned operand_count(Value *value) {
  return isa<User>(value) && !isa<Function>(value) ? cast<User>(value)->getNumOperands() : 0;
}

/// The uses of `value`, but for those by constants that nothing uses in turn.
SmallVector<Use *> live_uses(Value *value);

extern const Spellings<CodeModel::Model> code_models;

} // namespace llforge
