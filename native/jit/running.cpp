#include "jit/running.h"
#include "binding/waiting.h"

#include <cstdio>
#include <llvm/Support/SaveAndRestore.h>
#include <pthread.h>

namespace llforge {
namespace {

struct RunningCall {
  bool is_on_this_thread() const { return pthread_equal(thread, pthread_self()); }

  uint64_t tracker_id, serial;
  pthread_t thread;
  CallKind kind;
  bool is_in_destructor;
};

std::vector<RunningCall> running;            // Oldest first.
WaitingRoom *waiting_room = new WaitingRoom; // For a call to end, or a pause.
uint64_t calls_begun = 0;
thread_local bool in_destructor = false;
thread_local const Finalizing *finalizing = nullptr;

[[gnu::always_inline]] inline uint64_t list_call(uint64_t tracker_id, CallKind kind) {
  pthread_t thread = pthread_self();
  RunningCall &call = running.emplace_back();
  call = {tracker_id, ++calls_begun, thread, kind, false};
  if (kind == CallKind::UnseenReentry)
    call.is_in_destructor = in_destructor;
  return call.serial;
}

void forget_other_threads() {
  erase_if(running, [](RunningCall &call) { return !call.is_on_this_thread(); });
  waiting_room = new WaitingRoom;
}

[[gnu::cold, gnu::noinline]] void wait_until_open(CallTracker &tracker, StringRef function) {
  using State = CallTracker::State;
  // A signal's handler may raise, so that a pause which never ends cannot hang the caller.
  while (!waiting_room->wait_until([&] { return tracker.state != State::Paused; }, 0.1))
    if (PyErr_CheckSignals())
      nb::raise_python_error();
  if (tracker.state == State::Closed)
    fail(ErrorKind::StaleHandle, "@", function, " is gone: ", tracker.why_closed);
}

/// In one step, or another thread could start a call between the check and the closing.
bool close_trackers(nb::list trackers, nb::str reason) {
  DenseSet<uint64_t> busy;
  for (RunningCall &call : running)
    busy.insert(call.tracker_id);
  for (nb::handle tracker : trackers)
    if (busy.contains(nb::cast<CallTracker &>(tracker).id))
      return false;
  for (nb::handle each : trackers) {
    auto &tracker = nb::cast<CallTracker &>(each);
    tracker.state = CallTracker::State::Closed;
    tracker.why_closed = to_text(reason);
  }
  waiting_room->wake_all();
  return true;
}

} // namespace

uint64_t CallTracker::begin_call(StringRef function, CallKind kind) {
  if (state != State::Open)
    wait_until_open(*this, function);
  return list_call(id, kind);
}

void end_call(uint64_t serial) {
  if (!running.empty() && running.back().serial == serial)
    running.pop_back();
  else
    erase_if(running, [&](RunningCall &call) { return call.serial == serial; });
  waiting_room->wake_all();
}

std::optional<uint64_t> outermost_call() {
  std::optional<uint64_t> outermost;
  for (RunningCall &call : running) {
    if (!call.is_on_this_thread())
      continue;
    if (call.kind == CallKind::Initializer || (!outermost && call.kind != CallKind::FromPython))
      return std::nullopt;
    outermost = outermost.value_or(call.serial);
  }
  return outermost;
}

[[gnu::flatten]] void run_code(CallTracker &tracker, StringRef name, GuardedCall::Code code,
                               void *first, void *second, const CallOptions &options,
                               bool keeps_gil) {
  bool may_print = tracker.may_print && !options.is_brief;
  if (may_print)
    exported(Export::flush_output)();
  GuardedCall call(name);
  if (!options.is_brief) {
    call.watch(options.timeout);
    if (may_print || tracker.calls_pointers) // Other code has no way to Python that we do not see.
      call.note_caller();
  }
  uint64_t serial = tracker.begin_call(name, options.kind);
  PyThreadState *state = keeps_gil ? nullptr : PyEval_SaveThread();
  bool has_returned = call.run(code, first, second);
  if (may_print)
    fflush(stdout);
  if (!has_returned) {
    regain_gil();
    call.set_error();
  } else if (state) {
    PyEval_RestoreThread(state);
  }
  end_call(serial);
  if (!has_returned || (keeps_gil && !options.is_brief && PyErr_Occurred()))
    nb::raise_python_error();
}

Finalizing::Finalizing(bool needs_gil)
    : needs_gil(needs_gil), outer(std::exchange(finalizing, this)) {}

Finalizing::~Finalizing() { finalizing = outer; }

void run_finalizer(void (*function)(void *), void *argument) {
  auto code = [](void *function, void *argument) {
    reinterpret_cast<void (*)(void *)>(function)(argument);
  };
  // Nothing may jump over the caller, which holds locks.
  platform::Guard::Suspension unguarded;
  SaveAndRestore destroying(in_destructor, true);
  if (!finalizing) {
    if (!platform::call_catching(code, reinterpret_cast<void *>(function), argument))
      reenter(0, nullptr,
              [] { fail(ErrorKind::Other, "a destructor let a C++ exception escape"); });
    return;
  }
  GuardedCall call("llvm.global_dtors");
  call.takes_exceptions = false;
  PyGILState_STATE state = PyGILState_Ensure();
  call.note_caller();
  PyThreadState *released = finalizing->needs_gil ? nullptr : PyEval_SaveThread();
  if (!call.run(code, reinterpret_cast<void *>(function), argument)) {
    regain_gil();
    call.set_error();
  } else if (released) {
    PyEval_RestoreThread(released);
  }
  if (PyErr_Occurred())
    PyErr_WriteUnraisable(nullptr);
  PyGILState_Release(state);
}

Outcome reenter(uint64_t tracker_id, PyObject *culprit, function_ref<void()> work) {
  GuardedCall *call = GuardedCall::innermost();
  if (!call && !Py_IsInitialized())
    return Outcome::TooLate;
  SaveAndRestore saved_errno(errno);
  platform::Guard::Suspension unguarded;
  PyGILState_STATE state = PyGILState_Ensure();
  // Python's own frames cannot be jumped over, and would lie between if it had called by ctypes.
  bool can_leave = call && call->takes_exceptions && call->is_in_reach();
  uint64_t serial = list_call(tracker_id, can_leave ? CallKind::Reentry : CallKind::UnseenReentry);
  auto attempt = [&] { return succeeds(work); };
  bool is_done = can_leave ? call->call_python(attempt) : attempt();
  if (!is_done && !can_leave)
    PyErr_WriteUnraisable(culprit);
  end_call(serial);
  PyGILState_Release(state);
  return is_done ? Outcome::Done : can_leave ? Outcome::Raised : Outcome::Reported;
}

void attribute_reentry(uint64_t tracker_id) { running.back().tracker_id = tracker_id; }

void abandon_call() { platform::Guard::innermost()->abandon(); }

void bind_running(nb::module_ &m) {
  using State = CallTracker::State;
  pthread_atfork(nullptr, nullptr, forget_other_threads);
  nb::class_<CallTracker>(m, "CallTracker")
      .def(nb::init<>())
      .def_ro("id", &CallTracker::id)
      .def_rw("may_print", &CallTracker::may_print)
      .def_rw("calls_pointers", &CallTracker::calls_pointers)
      .def_rw("needs_gil", &CallTracker::needs_gil)
      .def("begin_call",
           [](CallTracker &self, nb::str name) { return self.begin_call(to_text(name)); })
      .def("set_paused", [](CallTracker &self, bool paused) {
        if (self.state != State::Closed)
          self.state = paused ? State::Paused : State::Open;
        waiting_room->wake_all();
      });
  nb::class_<RunningCall>(m, "RunningCall")
      .def_ro("tracker_id", &RunningCall::tracker_id)
      .def_ro("serial", &RunningCall::serial)
      .def_ro("is_in_destructor", &RunningCall::is_in_destructor)
      .def_prop_ro("is_on_this_thread", &RunningCall::is_on_this_thread)
      .def_prop_ro("is_unseen",
                   [](RunningCall &self) { return self.kind == CallKind::UnseenReentry; });
  m.def("end_call", end_call);
  m.def("calls_begun", [] { return calls_begun; });
  m.def("running_calls", [] {
    // From a copy, as making an object can run a finaliser, which can make a call.
    return tuple_of(std::vector(running),
                    [](RunningCall call) { return nb::cast(call, nb::rv_policy::copy); });
  });
  m.def("wait_for_call", [](uint64_t serial, double seconds) {
    auto is_over = [&] {
      return none_of(running, [&](RunningCall &call) { return call.serial == serial; });
    };
    return waiting_room->wait_until(is_over, seconds);
  });
  m.def("close_trackers", close_trackers);
}

} // namespace llforge
