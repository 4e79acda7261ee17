// Going from Python into JIT code, and from there back into Python.
#pragma once

#include "binding/python.h"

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
  const uint64_t id = ++made;

private:
  static inline uint64_t made = 0;
};

void end_call(uint64_t serial);

/// The serial number of the outermost call on this thread, if that is a call from Python.
std::optional<uint64_t> outermost_call();

/// Calls `code(first, second)` without the GIL, and raises what Python raised beneath it.
void run_code(CallTracker &tracker, StringRef name, void (*code)(void *, void *), void *first,
              void *second, CallKind kind = CallKind::FromPython);

/// Calls a destructor, which has no caller to take an exception: one that escapes is reported.
void run_finalizer(void (*function)(void *), void *argument);

/// Says that JIT code may come back into Python from now on, which makes `run_code` prepare for it.
void expect_reentry();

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

/// Runs `work`, and returns false with Python's error set if it throws.
bool succeeds(function_ref<void()> work);

} // namespace llforge
