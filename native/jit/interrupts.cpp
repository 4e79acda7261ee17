#include "jit/interrupts.h"
#include "binding/python.h"
#include "jit/memory.h"
#include "platform/per_thread.h"

#include <unistd.h>

namespace llforge {
using namespace std::chrono_literals;
using platform::Signal;

namespace {

constexpr Clock::time_point never = Clock::time_point::max();

struct ThreadTimer {
  bool is_overdue() const { return deadline.load() != never && Clock::now() >= deadline.load(); }

  /// Sets the alarm for whatever is due next.
  bool wind() {
    if (!is_overdue() && !(has_sigint() && platform::Guard::innermost())) {
      retries = 0;
      return deadline.load() == never ? alarm.stop() : alarm.set(deadline.load() - Clock::now());
    }
    // Code that mostly calls libraries is seldom caught outside them, and code that is stuck in
    // one is not worth the load. The pause varies so as not to keep step with a loop.
    ++retries;
    return alarm.set(retries < 5000 ? 20us + retries % 16 * 5us : 1ms);
  }

  std::atomic<Clock::time_point> deadline = never; // The earliest of the calls that are running.
  platform::Alarm alarm{interruption_signal()};
  unsigned retries = 0;
};

pthread_t main_thread;
ThreadTimer main_timer; // A signal's handler may be the first to need it.
std::atomic<platform::Guard *volatile *> main_guard = nullptr;
const platform::PerThread<ThreadTimer> other_timers;

bool is_main_thread() { return pthread_equal(pthread_self(), main_thread); }

ThreadTimer *find_timer() { return is_main_thread() ? &main_timer : other_timers.find(); }

void change_mask(int how) {
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, interruption_signal());
  pthread_sigmask(how, &ours, nullptr);
}

/// This runs on the thread's own stack, since it may run Python's signal handlers.
void interrupt(const Signal &signal) {
  if (signal.info->si_code != SI_TIMER && signal.info->si_pid != getpid())
    return signal.pass_on();
  if (ThreadTimer *timer = find_timer(); timer && !platform::Guard::offer(signal))
    timer->wind();
}

void handle_interruptions_first() {
  platform::handle_first(interruption_signal(), interrupt, SA_RESTART | SA_NODEFER);
}

void note_sigint(const Signal &signal) {
  signal.pass_on();
  sigint_has_come = true;
  if (auto *guard = main_guard.load(); guard && *guard) {
    handle_interruptions_first();
    change_mask(SIG_BLOCK); // Until this handler has returned to the code.
    pthread_kill(main_thread, interruption_signal());
  }
}

void become_main_thread() {
  main_thread = pthread_self();
  if (main_guard)
    main_guard = &platform::Guard::innermost_slot();
  main_timer.alarm.forget();
  if (ThreadTimer *own = other_timers.find()) {
    own->alarm.forget();
    main_timer.deadline = own->deadline.exchange(never);
  }
}

} // namespace

int interruption_signal() {
#ifdef SIGRTMAX
  return SIGRTMAX - 5; // Programs take theirs from the bottom, and tools from the top.
#else
  return SIGEMT;
#endif
}

bool has_sigint() { return sigint_has_come && is_main_thread(); }

bool run_signal_handlers() {
  sigint_has_come = false;
  // Code that uses Python's API may have an error of its own.
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (PyErr_CheckSignals() == 0) {
    PyErr_Restore(type, value, traceback);
    return true;
  }
  for (PyObject *dropped : {type, value, traceback})
    Py_XDECREF(dropped);
  return false;
}

bool is_overdue() {
  ThreadTimer *timer = timed_calls ? find_timer() : nullptr;
  return timer && timer->is_overdue();
}

TimeLimit::TimeLimit(double seconds) {
  ThreadTimer *timer = find_timer();
  outer_deadline = timer ? timer->deadline.load() : never;
  if (!seconds)
    return;
  constexpr double a_century = 3e9; // Much more would overflow the clock.
  std::chrono::duration<double> allowed(std::min(seconds, a_century));
  Clock::time_point deadline = Clock::now() + duration_cast<Clock::duration>(allowed);
  if (!(is_own = deadline < outer_deadline))
    return;
  if (!timer)
    timer = &other_timers.get();
  if (!timer->alarm.is_made())
    change_mask(SIG_UNBLOCK);
  handle_interruptions_first();
  ++timed_calls;
  timer->deadline = deadline;
  is_set = timer->wind();
}

TimeLimit::~TimeLimit() {
  ThreadTimer *timer = find_timer();
  if (is_own) {
    timer->deadline = outer_deadline;
    --timed_calls;
  }
  if (is_own || outer_deadline != never)
    timer->wind();
}

void handle_signals_first() {
  // Few take another fault and neither of these, and the verifier's guard takes just the first.
  if (!platform::is_handled_first(SIGSEGV) || !platform::is_handled_first(SIGFPE))
    platform::handle_faults_first(platform::fault_signals);
  if (!is_main_thread())
    return;
  main_guard = &platform::Guard::innermost_slot();
  // `signal.signal` takes our handler away, and a notebook calls that for each cell.
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  if (!platform::is_ours(action) && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
      !is_jit_code(reinterpret_cast<uintptr_t>(action.sa_handler)))
    platform::handle_first(SIGINT, note_sigint, action.sa_flags & (SA_ONSTACK | SA_RESTART));
}

void bind_interrupts(nb::module_ &m) {
  pthread_atfork(nullptr, nullptr, become_main_thread);
  m.def("set_main_thread", [](uintptr_t identity) {
    main_thread = std::bit_cast<pthread_t>(identity);
    platform::Alarm::prepare();
  });
  m.def("handle_signals_first", [] {
    platform::handle_faults_first(platform::fault_signals);
    handle_signals_first();
  });
}

} // namespace llforge
