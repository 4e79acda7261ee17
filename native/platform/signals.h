// Signal handlers that share their signals with those of the rest of the process.
#pragma once

#include "platform/platform.h"

namespace llforge::platform {

/// A signal, while its handler runs.
struct Signal {
  /// Does what would have happened without our handler.
  void pass_on() const;

  int number;
  siginfo_t *info;
  void *context;
  const struct sigaction &earlier;
};

/// Makes `handler`, which must always be the same for one signal, the first unless it is.
void handle_first(int number, void (*handler)(const Signal &), int flags);

bool is_ours(const struct sigaction &action);
bool is_handled_first(int number);

/// Stops passing a signal on to handlers whose code lies in `range`.
void forget_earlier_handlers(int number, AddressRange range);

/// Whether the signal came while a handler was running on the alternate stack.
bool interrupted_a_handler(const Signal &signal);

/// Whether the signal came while the thread was waiting in a system call.
bool interrupted_a_system_call(const Signal &signal);

/// Whether the instruction at fault is one that is meant to trap, as `llvm.trap` is.
bool is_deliberate_trap(const Signal &signal);

struct StackFrame {
  uintptr_t pc;       // Within the instruction that is running, which may be a call.
  uintptr_t function; // Where the code starts that its call frame information covers.
  uintptr_t stack;    // Its stack pointer.
};

/// Calls `visit` for each frame, outwards, until it returns false. The first is the one that
/// `signal` interrupted, if there is one. A damaged stack can make this fault.
void walk_stack(const Signal *signal, function_ref<bool(const StackFrame &)> visit);

/// What `StackFrame::function` is for the code at `address`.
uintptr_t function_around(uintptr_t address);

} // namespace llforge::platform
