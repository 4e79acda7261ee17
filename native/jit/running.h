// Going from Python into JIT code, and from there back into Python.
#pragma once

#include "jit/traps.h"

namespace llforge {

enum class CallKind {
  FromPython,
  Initializer,
  Reentry,      // JIT code calls Python, beneath a call that llforge made.
  UnseenReentry // The same, from code that was entered in another way.
};

/// Shared by a unit's functions, or a stub's: says whether they may be called, and is named in the
/// list of running calls. Code is freed only when its tracker is closed, and a tracker is closed
/// only when no call of it runs. The GIL guards all this.
class CallTracker {
public:
  /// Lists a call, and returns its serial number. Waits while the tracker is paused.
  uint64_t begin_call(StringRef function, CallKind kind = CallKind::FromPython);

  enum class State { Open, Paused, Closed } state = State::Open;
  std::string why_closed;
  bool may_print = false;
  bool calls_pointers = false;
  bool needs_gil = false; // Any of its functions may reach CPython's API.
  const uint64_t id = ++made;

private:
  static inline uint64_t made = 0;
};

void end_call(uint64_t serial);

/// The serial number of the outermost call on this thread, if that is a call from Python.
std::optional<uint64_t> outermost_call();

struct CallOptions {
  CallKind kind = CallKind::FromPython;
  bool is_brief = false; // It ends at once, so nothing need watch it.
  Timeout timeout = 0;
};

/// Calls `code(first, second)`, and raises whatever ends that early or is left set as an error.
void run_code(CallTracker &tracker, StringRef name, GuardedCall::Code code, void *first,
              void *second, const CallOptions &options, bool keeps_gil);

/// While it lives, this thread runs destructors for Python, and so their faults are caught.
class Finalizing {
public:
  explicit Finalizing(bool needs_gil);
  Finalizing(const Finalizing &) = delete;
  ~Finalizing();

  const bool needs_gil;

private:
  const Finalizing *const outer;
};

/// Calls a destructor, which has no caller to take an exception: one that escapes is reported.
void run_finalizer(void (*function)(void *), void *argument);

enum class Outcome {
  Done,
  TooLate,  // Python has ended.
  Reported, // Python raised, and there was no one to hand that to but sys.unraisablehook.
  Raised    // The caller must `abandon_call`.
};

/// Runs `work` with the GIL, from JIT code on any thread. `culprit` is named in a report.
Outcome reenter(uint64_t tracker_id, PyObject *culprit, function_ref<void()> work);

/// For `work` that learns whose code has called it only once it has the GIL.
void attribute_reentry(uint64_t tracker_id);

/// Leaves the JIT code that is running, as longjmp does, for the `run_code` that started it.
[[noreturn]] void abandon_call();

} // namespace llforge
