#include "jit/watchdog.h"
#include "binding/python.h"
#include "jit/memory.h"
#include "platform/per_thread.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace llforge {
using namespace std::chrono_literals;

static const platform::PerThread<WatchedThread> watched_threads;

class Watchdog {
public:
  /// A forked child gets a new one.
  static inline Watchdog *current;

  void add(WatchedThread &thread) {
    std::scoped_lock locked(lock);
    thread.is_main = pthread_equal(thread.thread, main_thread);
    threads.insert(&thread);
  }

  /// Returns false if the system refuses another thread.
  bool wake() {
    std::scoped_lock locked(lock);
    return wake_locked();
  }

  /// The caller holds the lock.
  static void watch_for_sigint() {
    struct sigaction action = {};
    sigaction(SIGINT, nullptr, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        is_jit_code(reinterpret_cast<uintptr_t>(action.sa_handler)))
      return;
    auto note = [](const platform::Signal &signal) {
      signal.pass_on();
      WatchedThread::sigint_has_come = true;
    };
    platform::handle_first(SIGINT, note, action.sa_flags & (SA_ONSTACK | SA_RESTART));
  }

  /// Python warns of a fork while the process has other threads, so ours ends for it.
  static void before_fork() {
    std::unique_lock locked(current->lock);
    ++current->forks;
    current->changed.notify_all();
    current->changed.wait(locked, [] { return !current->is_running; });
    current->join();
    locked.release();
  }

  static void after_fork_in_parent() {
    std::scoped_lock locked(std::adopt_lock, current->lock);
    --current->forks;
    // A thread that has just gone in may not show yet, so any that could need it counts.
    if (any_of(current->threads, [](WatchedThread *each) {
          return each->has_deadline() ||
                 (each->is_main && (each->visit || each != watched_threads.find()));
        }))
      current->wake_locked();
  }

  static void after_fork_in_child() {
    current = new Watchdog(pthread_self());
    if (WatchedThread *survivor = watched_threads.find()) {
      survivor->awaits_signal = false;
      current->add(*survivor);
    }
  }

  explicit Watchdog(pthread_t main_thread) : main_thread(main_thread) {}

  std::mutex lock;
  DenseSet<WatchedThread *> threads;

private:
  static constexpr Clock::duration tick = 5ms, longest_idle = 500ms;

  bool wake_locked() {
    if (!is_running && !forks) {
      join();
      // The new thread inherits the mask, and must take none of the process's signals.
      sigset_t all, usual;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &usual);
      auto run = [](void *self) -> void * {
        static_cast<Watchdog *>(self)->run();
        return nullptr;
      };
      is_running = is_joinable = pthread_create(&thread, nullptr, run, this) == 0;
      pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    }
    WatchedThread::watchdog_is_awake = is_running;
    return is_running || forks;
  }

  void join() {
    if (std::exchange(is_joinable, false))
      pthread_join(thread, nullptr);
  }

  void run() {
    std::unique_lock locked(lock);
    auto &is_awake = WatchedThread::watchdog_is_awake;
    for (auto last_needed = Clock::now(); !forks;) {
      auto now = Clock::now(), next = now + tick;
      bool is_needed = false;
      for (WatchedThread *each : threads)
        if (uint64_t visit = each->visit; visit && (each->is_main || each->has_deadline())) {
          is_needed = true;
          next = std::min(next, look_at(*each, visit, now));
        }
      if (is_needed) {
        last_needed = now;
        is_awake = true;
      } else if (now > last_needed + longest_idle && !is_awake.exchange(false)) {
        break; // Only a tick after saying so, since callers use no lock and no fence.
      }
      changed.wait_until(locked, next);
    }
    is_awake = is_running = false;
    changed.notify_all();
  }

  /// Returns when to look again.
  static Clock::time_point look_at(WatchedThread &watched, uint64_t visit, Clock::time_point now) {
    // `signal.signal` takes our handler away, and a notebook calls it for each cell.
    if (std::exchange(watched.last_seen_visit, visit) == visit && watched.is_main)
      watch_for_sigint();
    if (auto deadline = watched.deadline.load(); now < deadline && !watched.has_sigint()) {
      watched.signals_sent = 0;
      return deadline;
    }
    if (!watched.awaits_signal.exchange(true)) {
      platform::handle_first(interruption_signal(), interrupt, SA_RESTART | SA_NODEFER);
      pthread_kill(watched.thread, interruption_signal());
    }
    // Code that mostly calls libraries is seldom caught outside them, and code that is stuck in
    // one is not worth the load.
    return now + (++watched.signals_sent < 5000 ? 20us : 1ms);
  }

  /// This runs on the thread's own stack, since it may run Python's signal handlers.
  static void interrupt(const platform::Signal &signal) {
    WatchedThread *thread = watched_threads.find();
    if (thread && thread->awaits_signal) {
      platform::Guard::offer(signal);
      thread->awaits_signal = false;
    } else if (signal.earlier.sa_handler != SIG_DFL && signal.earlier.sa_handler != SIG_IGN) {
      signal.pass_on();
    }
  }

  const pthread_t main_thread;
  pthread_t thread;
  std::condition_variable changed;
  bool is_running = false, is_joinable = false;
  unsigned forks = 0;
};

int interruption_signal() {
#ifdef SIGRTMAX
  return SIGRTMAX - 5; // Programs take theirs from the bottom, and tools from the top.
#else
  return SIGEMT;
#endif
}

WatchedThread &WatchedThread::current() { return watched_threads.get(); }

WatchedThread *WatchedThread::find() { return watched_threads.find(); }

WatchedThread::WatchedThread() {
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, interruption_signal());
  pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
  Watchdog::current->add(*this);
}

WatchedThread::~WatchedThread() {
  std::scoped_lock locked(Watchdog::current->lock);
  Watchdog::current->threads.erase(this);
}

void WatchedThread::start_watchdog() { Watchdog::current->wake(); }

void WatchedThread::require_watchdog() {
  if (!watchdog_is_awake && !Watchdog::current->wake())
    fail(ErrorKind::Other, "the system refuses the thread that a timeout needs");
}

bool WatchedThread::run_signal_handlers() {
  sigint_has_come = false;
  awaits_signal = false; // The handlers may make calls of their own.
  return PyErr_CheckSignals() == 0;
}

void WatchedThread::settle() {
  Watchdog::current->lock.lock();
  Watchdog::current->lock.unlock();
  std::this_thread::yield(); // A signal is delivered on the way out of any system call.
}

void watch_for_sigint() {
  std::scoped_lock locked(Watchdog::current->lock);
  Watchdog::watch_for_sigint();
}

void bind_watchdog(nb::module_ &m) {
  m.def("set_main_thread", [](uintptr_t identity) {
    if (Watchdog::current)
      return;
    Watchdog::current = new Watchdog(std::bit_cast<pthread_t>(identity));
    pthread_atfork(Watchdog::before_fork, Watchdog::after_fork_in_parent,
                   Watchdog::after_fork_in_child);
  });
}

} // namespace llforge
