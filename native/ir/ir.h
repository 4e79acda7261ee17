// Work on whole modules that several parts of the core share.
#pragma once

#include "data/data.h"

namespace llforge {

/// Raises VerifyError with the verifier's findings. If `broken_debug_info` is given, faults in
/// debug info alone are reported there instead.
void verify(Module &module, bool *broken_debug_info = nullptr);

/// Verifies a live module, unless nothing has changed since it last did.
void verify(Owner &owner);

/// Frees the detached instructions that nothing can reach any more.
void drop_forgotten(Owner &owner);

/// The module must be valid.
std::string write_bitcode(const Module &module, bool preserve_use_order = false);

/// Reads bitcode that is known to be sound.
std::unique_ptr<Module> read_bitcode(StringRef bitcode, StringRef name, LLVMContext &context);

/// Raises unless `name` is free for `global`, which is null for one that is yet to be made.
void require_free_name(Module &module, StringRef name, const GlobalValue *global = nullptr);

/// The uses of `value`, but for those by constants that nothing uses in turn.
SmallVector<Use *> live_uses(Value *value);

extern const Spellings<CodeModel::Model> code_models;

} // namespace llforge
