// Time limits and Ctrl-C, with no checks in the code that they stop.
//
// A thread that is due gets a signal, which is offered to its guard, again and again until it comes
// at a place where the code can be left. Such a signal can cut a system call short, so no thread
// gets one but for a limit that has passed or after a real SIGINT. Nothing here starts a thread,
// which would make each of the C library's locks slower for good.
#pragma once

#include "platform/guard.h"

#include <atomic>

namespace llforge {

using platform::Clock;

int interruption_signal();

/// Whether any thread may have something due. If not, a call need look no further.
inline std::atomic<unsigned> timed_calls = 0;
inline std::atomic<bool> sigint_has_come = false;

/// Whether Python may have a handler of SIGINT to run on this thread.
bool has_sigint();

/// Runs Python's signal handlers, with the GIL. Returns false if one has raised.
bool run_signal_handlers();

/// Whether the limit of any call on this thread has passed.
bool is_overdue();

/// Limits the thread's time while it lives, within the limits around it.
class TimeLimit {
public:
  /// With no `seconds`, only those hold.
  explicit TimeLimit(double seconds);
  TimeLimit(const TimeLimit &) = delete;
  ~TimeLimit();

  bool is_set = true;  // The system may refuse a timer.
  bool is_own = false; // It ends before those around it.

private:
  Clock::time_point outer_deadline;
};

/// Puts our handlers of faults and of SIGINT before any that others have installed since.
void handle_signals_first();

/// The same before a call, except in a tight loop of calls, which would pay too much for it.
inline void keep_handlers_first() {
  constexpr unsigned checks_per_tick = 32;
  static std::atomic<uint64_t> checks; // The clock's tick, and beneath it how many that has had.
  uint64_t first = platform::coarse_time() * (checks_per_tick + 1);
  uint64_t done = checks.load(std::memory_order_relaxed);
  if (done != first + checks_per_tick) [[unlikely]] {
    checks.store(done - first < checks_per_tick ? done + 1 : first, std::memory_order_relaxed);
    handle_signals_first();
  }
}

} // namespace llforge
