#include "jit/running.h"

#include <csetjmp>
#include <cstdio>
#include <cxxabi.h>

namespace llforge {
namespace {

/// Where an exception of Python's lands. JIT code need have no unwind tables, so it is jumped over.
struct Landing {
  jmp_buf place;
  PyFrameObject *caller;
  Landing *outer;
};

thread_local Landing *landing = nullptr;
bool reentry_expected = false;

/// Returns false if a C++ exception came out.
/// The exception that ends a thread has no object, which UBSan would take for a null reference.
[[gnu::no_sanitize("null")]] bool run_caught(void (*code)(void *, void *), void *first,
                                             void *second) {
  try {
    code(first, second);
    return true;
  } catch (abi::__forced_unwind &) {
    throw;
  } catch (...) {
    return false;
  }
}

[[gnu::noinline]] bool run_with_landing(Landing &here, void (*code)(void *, void *), void *first,
                                        void *second) {
  return _setjmp(here.place) == 0 && run_caught(code, first, second);
}

} // namespace

void expect_reentry() { reentry_expected = true; }

void run_code(Gate &gate, StringRef name, void (*code)(void *, void *), void *first, void *second) {
  if (gate.may_print)
    exported("flush_output")();
  gate.require_open(name);
  Landing here;
  bool may_land = reentry_expected;
  if (may_land) {
    here.caller = PyEval_GetFrame();
    here.outer = std::exchange(landing, &here);
  }
  ++gate.running;
  PyThreadState *state = PyEval_SaveThread();
  bool returned =
      may_land ? run_with_landing(here, code, first, second) : run_caught(code, first, second);
  if (gate.may_print)
    fflush(stdout);
  PyEval_RestoreThread(state);
  --gate.running;
  if (may_land)
    landing = here.outer;
  if (!returned && PyErr_Occurred())
    nb::raise_python_error();
  if (!returned)
    fail(ErrorKind::Other, "@", name, " let a C++ exception escape");
}

bool succeeds(function_ref<void()> work) {
  try {
    work();
    return true;
  } catch (const Failure &failure) {
    set_python_error(failure);
  } catch (nb::python_error &error) {
    error.restore();
  }
  return false;
}

Outcome reenter(Gate &gate, PyObject *culprit, function_ref<void()> work) {
  if (!landing && !Py_IsInitialized())
    return Outcome::TooLate;
  int saved_errno = errno;
  PyGILState_STATE state = PyGILState_Ensure();
  // Python's own frames cannot be jumped over, and would lie between if it had called by ctypes.
  bool can_land = landing && landing->caller == PyEval_GetFrame();
  ++gate.running, gate.entered_unseen += !can_land;
  Outcome outcome = succeeds(work) ? Outcome::Done : can_land ? Outcome::Raised : Outcome::Reported;
  if (outcome == Outcome::Reported)
    PyErr_WriteUnraisable(culprit);
  --gate.running, gate.entered_unseen -= !can_land;
  PyGILState_Release(state);
  errno = saved_errno;
  return outcome;
}

void abandon_call() { _longjmp(landing->place, 1); }

void bind_gates(nb::module_ &m) {
  nb::class_<Gate>(m, "Gate")
      .def(nb::init<>())
      .def_rw("running", &Gate::running)
      .def_ro("entered_unseen", &Gate::entered_unseen)
      .def_rw("may_print", &Gate::may_print)
      .def("require_open", [](Gate &gate, nb::str name) { gate.require_open(to_text(name)); })
      .def_prop_ro("is_open", [](Gate &gate) { return gate.why_closed.empty(); });
  // In one step, or another thread could start a call between the check and the closing.
  m.def("close_gates", [](nb::list closing, nb::str reason, nb::list watched) {
    auto is_running = [](nb::handle gate) { return nb::cast<Gate &>(gate).running != 0; };
    for (const nb::list &gates : {closing, watched})
      for (nb::handle gate : gates)
        if (is_running(gate))
          return false;
    for (nb::handle gate : closing)
      nb::cast<Gate &>(gate).why_closed = to_text(reason);
    return true;
  });
}

} // namespace llforge
