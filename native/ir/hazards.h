// What LLVM does not check, and would hang on or overflow the stack with.
#pragma once

#include "binding/errors.h"

namespace llforge {

/// Raises VerifyError for debug info that leads in a circle, or metadata past the limit of depth.
/// With `only`, what that function reaches is checked, and also that its scopes lead to a
/// subprogram, which the verifier checks by itself but the cloner does not.
void check_metadata(const Module &module, const Function *only = nullptr);

/// Whether a debug node holds strings where it should. In damaged bitcode it may not, and neither
/// the reader nor the verifier looks.
bool has_sound_strings(const MDNode *node);

/// Raises ParseError for types or constants past the limit of depth. Only input can hold them:
/// data has a lower limit.
void check_nesting(const Module &module);

} // namespace llforge
