// LLVM's verifier and printer follow null pointers in some malformed IR.
#pragma once

#include "binding/errors.h"
#include "platform/stacks.h"

namespace llforge {

/// As `on_large_stack`, for work that changes nothing and so can be given up: returns false if it
/// crashed. Needs the GIL.
bool read_without_crashing(function_ref<void()> work);

/// Returns what `print` writes. Raises VerifyError if the IR is too malformed to be printed.
std::string print_safely(function_ref<void(raw_ostream &)> print);

} // namespace llforge
