// Waiting, without the GIL, for a change to something that the GIL guards.
#pragma once

#include "binding/prelude.h"

#include <condition_variable>
#include <mutex>

namespace llforge {

/// A forked child needs a new one, since the threads that waited here do not exist in it.
class WaitingRoom {
public:
  /// Has the waiting threads look again.
  void wake_all() {
    if (!waiters)
      return;
    std::scoped_lock locked(lock);
    ++wakings;
    woken.notify_all();
  }

  /// Returns true once `is_over()`, or false after `seconds`.
  bool wait_until(function_ref<bool()> is_over, std::optional<double> seconds = {}) {
    using namespace std::chrono;
    auto deadline = steady_clock::now() + duration<double>(seconds.value_or(0));
    for (bool has_time = true; has_time && !is_over();) {
      auto is_woken = [this, seen = wakings] { return wakings != seen; };
      ++waiters;
      PyThreadState *state = PyEval_SaveThread();
      std::unique_lock locked(lock);
      if (seconds)
        has_time = woken.wait_until(locked, deadline, is_woken);
      else
        woken.wait(locked, is_woken);
      locked.unlock();
      // Not in a destructor: while Python ends, this ends the thread by unwinding it.
      PyEval_RestoreThread(state);
      --waiters;
    }
    return is_over();
  }

private:
  std::mutex lock;
  std::condition_variable woken;
  uint64_t wakings = 0;
  unsigned waiters = 0;
};

} // namespace llforge
