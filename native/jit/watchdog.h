// Time limits and Ctrl-C, with no checks in the code that they stop.
//
// A thread of ours looks at the threads that are in JIT code every few milliseconds, and ends when
// there are none. One that is due gets a signal, which is offered to its guard, again and again
// until it comes at a place where the code can be left. Such a signal can cut a system call short,
// so no thread gets one but for a limit that has passed or after a real SIGINT.
#pragma once

#include "platform/guard.h"

#include <atomic>
#include <chrono>

namespace llforge {

using Clock = std::chrono::steady_clock;

/// The signal that the watchdog sends.
int interruption_signal();

class WatchedThread {
public:
  static WatchedThread &current();
  static WatchedThread *find(); // Null if `current` has never been called on this thread.

  WatchedThread();
  ~WatchedThread();

  /// The thread goes into JIT code, or back there from Python.
  void enter() {
    visit.store(++visits, std::memory_order_relaxed);
    if (is_main || has_deadline())
      wake_watchdog();
  }

  void leave() { visit.store(0, std::memory_order_relaxed); }

  bool is_in_code() const { return visit.load(std::memory_order_relaxed); }

  /// While it lives, the thread is in Python and gets no signals.
  class Absence {
  public:
    explicit Absence(WatchedThread *thread)
        : thread(thread && thread->is_in_code() ? thread : nullptr) {
      if (this->thread)
        thread->leave();
    }
    Absence(const Absence &) = delete;
    ~Absence() {
      if (thread)
        thread->enter();
    }

  private:
    WatchedThread *const thread;
  };

  bool has_deadline() const { return deadline.load(std::memory_order_relaxed) != never; }
  bool is_overdue() const { return has_deadline() && Clock::now() >= deadline.load(); }

  /// Whether Python may have a handler of SIGINT to run here.
  bool has_sigint() const { return is_main && sigint_has_come.load(std::memory_order_relaxed); }

  /// Runs Python's signal handlers, with the GIL. Returns false if one has raised.
  bool run_signal_handlers();

  /// After `leave`, takes any signal that is still on its way.
  void settle();

  static void wake_watchdog() {
    if (!watchdog_is_awake.load(std::memory_order_relaxed)) [[unlikely]]
      start_watchdog();
  }

  /// Raises if the watchdog cannot run.
  static void require_watchdog();

  static constexpr Clock::time_point never = Clock::time_point::max();
  std::atomic<Clock::time_point> deadline = never; // The earliest of the calls that are running.

private:
  friend class Watchdog;

  static void start_watchdog();

  static inline std::atomic<bool> watchdog_is_awake = false, sigint_has_come = false;
  const pthread_t thread = pthread_self();
  bool is_main;
  uint64_t visits = 0;
  std::atomic<uint64_t> visit = 0; // Which stay in JIT code this is; 0 outside it.
  std::atomic<bool> awaits_signal = false;
  uint64_t last_seen_visit = 0; // The watchdog's own, as is the next.
  unsigned signals_sent = 0;
};

/// Lets the watchdog learn of SIGINT, unless the process ignores that or dies of it.
void watch_for_sigint();

} // namespace llforge
