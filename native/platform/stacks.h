// Room for LLVM's recursion, whatever the size of the calling thread's stack.
#pragma once

#include "binding/prelude.h"

namespace llforge::platform {

/// Runs `work`, which must not call Python, on a stack that holds the deepest IR within the
/// limits of ir/hazards.h. The stack is lent for the call.
void on_large_stack(function_ref<void()> work);

/// Runs `callback` on the thread's own stack, because CPython checks the stack's bounds.
void on_own_stack(function_ref<void()> callback);

/// Whether the thread has so little of its own stack left that recursion must stop.
bool stack_is_low(size_t reserve = 16 << 10);

/// How much of the thread's own stack lies beneath `address`.
size_t stack_beneath(uintptr_t address);

} // namespace llforge::platform

namespace llforge {
using platform::on_large_stack;
}
