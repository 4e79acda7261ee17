// The one way out of work that cannot finish: the verifier's, the printer's or JIT code's.
//
// A thread's guards nest, and a fault is offered to the innermost alone. One that it does not claim
// goes to the handler that was there before ours, as if llforge were not loaded. Abandoned work
// runs no destructors, so it must hold no lock, and no Python frame may lie between it and its
// guard.
#pragma once

#include "platform/signals.h"

#include <csetjmp>

namespace llforge::platform {

inline constexpr int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

/// Has guards see these faults before any handler that is installed so far.
void handle_faults_first(ArrayRef<int> signals);

class Guard {
public:
  using Code = void (*)(void *, void *);
  enum class Ending { Returned, Threw, Abandoned };

  /// Calls `code(first, second)`, which may be foreign.
  [[nodiscard]] Ending run(Code code, void *first, void *second) {
    Guard *volatile &innermost = innermost_slot();
    Guard *outer = innermost;
    Ending ending = run_as(innermost, code, first, second);
    innermost = outer;
    return ending;
  }

  /// Leaves the work, from any depth.
  [[noreturn]] void abandon() { _longjmp(place, 1); }

  /// Offers a signal to the thread's innermost guard. If that claims it, this returns true, and
  /// the work is abandoned when the signal's handler returns.
  static bool offer(const Signal &signal);

  /// While it lives, the thread has no guard but those that begin meanwhile.
  class Suspension {
  public:
    Suspension();
    Suspension(const Suspension &) = delete;
    ~Suspension();

    Guard *const suspended;
  };

  static Guard *innermost();

  /// Where the calling thread keeps that.
  static Guard *volatile &innermost_slot();

protected:
  ~Guard() = default;

  /// Runs in the signal's handler.
  virtual bool claims(const Signal &signal) = 0;

  uintptr_t frame; // That of `run`. The stack beneath it is free once the work is abandoned.

private:
  Ending run_as(Guard *volatile &innermost, Code code, void *first, void *second);

  jmp_buf place;
};

/// Claims each use of a bad address, wherever the code lies.
class AddressGuard final : public Guard {
public:
  /// Returns false if `work` was abandoned.
  [[nodiscard]] bool run(function_ref<void()> work);

private:
  bool claims(const Signal &signal) override {
    return signal.number == SIGSEGV || signal.number == SIGBUS;
  }
};

} // namespace llforge::platform
