// Going from Python into JIT code, and from there back into Python.
#pragma once

#include "binding/call.h"

namespace llforge {

/// Shared by a unit's functions: says whether they may be called, and how many calls are running.
struct Gate {
  void require_open(StringRef function) const {
    if (!why_closed.empty())
      fail(ErrorKind::StaleHandle, "cannot call @", function, ": ", why_closed);
  }

  std::string why_closed;
  unsigned running = 0;
  unsigned entered_unseen = 0; // Calls back to Python, from code that llforge did not call.
  bool may_print = false;
};

/// Calls `code(first, second)` without the GIL, and raises what Python raised beneath it.
void run_code(Gate &gate, StringRef name, void (*code)(void *, void *), void *first, void *second);

/// Says that JIT code may come back into Python from now on, which makes `run_code` prepare for it.
void expect_reentry();

enum class Outcome {
  Done,
  TooLate,  // Python has ended.
  Reported, // Python raised, and there was no one to hand that to but sys.unraisablehook.
  Raised    // The caller must `abandon_call`.
};

/// Runs `work` with the GIL, from JIT code on any thread. `culprit` is named in a report.
Outcome reenter(Gate &gate, PyObject *culprit, function_ref<void()> work);

/// Leaves the JIT code that is running, as longjmp does, for the `run_code` that started it.
[[noreturn]] void abandon_call();

/// Runs `work`, and returns false with Python's error set if it throws.
bool succeeds(function_ref<void()> work);

} // namespace llforge
