// Room for LLVM's recursion, whatever the size of the calling thread's stack.
#pragma once

#include "binding/errors.h"

namespace llforge {

/// Runs `work`, which must not call Python, on a stack that holds the deepest IR within the
/// limits of ir/hazards.cpp.
void on_large_stack(function_ref<void()> work);

/// Steps back from there for an errand that calls Python, which checks that it is on the thread's
/// own stack. The errand must not throw.
void on_own_stack(function_ref<void()> errand);

/// As `on_large_stack`, for work that changes nothing and so can be given up: returns false if it
/// crashed. LLVM's verifier and printer follow null pointers in some malformed IR. Needs the GIL.
bool read_without_crashing(function_ref<void()> work);

/// Returns what `print` writes. Raises VerifyError if the IR is too malformed to be printed.
std::string print_safely(function_ref<void(raw_ostream &)> print);

/// Whether the thread has so little stack left that recursion must stop.
bool stack_is_low();

} // namespace llforge
