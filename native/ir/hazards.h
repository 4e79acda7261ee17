// What LLVM does not check, and would hang on or overflow the stack with.
#pragma once

#include "binding/errors.h"

namespace llforge {

/// Raises VerifyError for debug info that leads in a circle, or metadata past the limit of depth.
void check_metadata(const Module &module);

/// Raises ParseError for types or constants past the limit of depth. Only input can hold them:
/// data has a lower limit.
void check_nesting(const Module &module);

} // namespace llforge
