// Ending a call of JIT code early: for a fault, a time limit, Ctrl-C or an exception of Python's.
//
// The code is jumped over, since it may hold nothing that could be unwound. That is done only where
// the thread is in JIT code or in a library's function that holds no lock, and only if no Python
// frame has begun since the call did. At such a place a signal's handler may do whatever the code
// itself could, such as take the GIL.
#pragma once

#include "binding/python.h"
#include "jit/interrupts.h"

namespace llforge {

/// In seconds; 0 for none.
using Timeout = double;

class GuardedCall final : public platform::Guard {
public:
  /// The thread's innermost call, unless Python has been called from there.
  static GuardedCall *innermost();

  explicit GuardedCall(StringRef name) : name(name) {}

  /// With the GIL, before the call: lets it tell later whether Python frames lie in between.
  void note_caller() { caller = PyEval_GetFrame(); }

  /// Lets Ctrl-C and time limits end the call, those of the calls around it too.
  void watch(Timeout seconds = 0) {
    is_watched = true;
    timeout = seconds;
  }

  /// Calls `code(first, second)`. If this returns false, the thread may or may not have the GIL.
  [[nodiscard]] bool run(Code code, void *first, void *second) {
    keep_handlers_first();
    if (is_watched && (timeout || timed_calls || sigint_has_come)) [[unlikely]]
      return run_with_checks(code, first, second);
    return run_plainly(code, first, second);
  }

  /// Sets Python's error for a call that has failed. It needs the GIL, and the code still loaded.
  void set_error() const;

  /// Whether the call can be left from here. It needs the GIL.
  bool is_in_reach() const { return !caller || *caller == PyEval_GetFrame(); }

  /// Runs `work`, which calls Python, from the code. Returns false if the call must then be left.
  bool call_python(function_ref<bool()> work);

  bool takes_exceptions = true; // A destructor's caller does not.

private:
  enum class Cause {
    Raised,
    Threw,
    NoTimer,
    Division,
    FloatingPoint,
    Memory,
    Trap,
    Stack,
    Instruction,
    Timeout
  };

  static constexpr size_t most_frames = 256;

  bool claims(const platform::Signal &signal) override;
  bool claims_fault(const platform::Signal &signal);
  bool claims_interruption(const platform::Signal &signal);
  Cause cause_of(const platform::Signal &signal) const;
  bool trace_fault(const platform::Signal &signal);
  bool trace(const platform::Signal *signal);
  bool stop_beneath_python(Cause why);
  bool run_with_checks(Code code, void *first, void *second);

  bool run_plainly(Code code, void *first, void *second) {
    Ending ending = Guard::run(code, first, second);
    if (ending == Ending::Threw)
      cause = Cause::Threw;
    return ending == Ending::Returned;
  }

  StringRef name;
  std::optional<PyFrameObject *> caller;
  bool is_watched = false;
  Timeout timeout = 0;

  // What went wrong.
  Cause cause = Cause::Raised;
  int signal_number = 0;
  std::optional<uintptr_t> bad_address;
  SmallVector<uintptr_t, most_frames> frames; // Innermost first. It never outgrows its own room.
};

inline bool with_gil(function_ref<bool()> work) {
  PyGILState_STATE state = PyGILState_Ensure();
  bool result = work();
  PyGILState_Release(state);
  return result;
}

/// Takes the GIL, unless the thread has it. Abandoned code may have taken it or let it go.
inline void regain_gil() {
  PyGILState_Ensure();
  PyGILState_Release(PyGILState_LOCKED);
}

} // namespace llforge
