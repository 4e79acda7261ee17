// What LLVM does not check, and would hang on or overflow the stack with.
#pragma once

#include "binding/errors.h"

namespace llforge {

/// How deep types, and constants, may lie inside one another in a module.
constexpr size_t max_nesting = 4096;

/// How long a chain of metadata nodes may be.
constexpr size_t max_metadata_depth = 250'000;

/// How deep text may write debug nodes inside one another, without numbering them.
constexpr size_t max_inline_debug_nodes = 32'768;

/// Raises VerifyError for debug info that leads in a circle, or metadata past the limit of depth.
/// With `only`, what that function reaches is checked, and also that its scopes lead to a
/// subprogram, which the verifier checks by itself but the cloner does not.
void check_metadata(const Module &module, const Function *only = nullptr);

/// Whether a debug node holds strings where it should. In damaged bitcode it may not, and neither
/// the reader nor the verifier looks.
bool has_sound_strings(const MDNode *node);

/// Raises ParseError for types or constants past the limit of depth.
void check_nesting(const Module &module);

/// Raises ParseError for text that nests too deep for the parser to get as far as a module.
void check_nesting(StringRef text);

/// Raises OperandError for a constant that has reached the limit.
void check_nesting(const Constant *constant);

} // namespace llforge
