// What NumPy calls for each stretch of a ufunc's elements. It may or may not hold the GIL then.
#include "jit/running.h"

#include <cstdio>

namespace llforge {
namespace {

/// NumPy may go on calling after an error, and looks for one only at the end.
thread_local bool has_failed = false;

struct UfuncLoop {
  static void run(char **data, const intptr_t *count, const intptr_t *steps, void *self) {
    const auto &loop = *static_cast<UfuncLoop *>(self);
    bool takes_gil = loop.needs_gil || has_failed;
    PyGILState_STATE state = takes_gil ? PyGILState_Ensure() : PyGILState_UNLOCKED;
    has_failed = takes_gil && PyErr_Occurred();
    if (!has_failed) {
      const void *arguments[] = {data, count, steps};
      GuardedCall call(loop.name);
      if (takes_gil)
        call.note_caller();
      call.watch();
      has_failed = !call.run(loop.code, arguments, nullptr);
      if (loop.may_print)
        fflush(stdout);
      if (has_failed) {
        PyGILState_STATE failing = PyGILState_Ensure();
        call.set_error();
        PyGILState_Release(takes_gil ? PyGILState_LOCKED : failing);
      }
    }
    if (takes_gil)
      PyGILState_Release(state);
  }

  std::string name;
  GuardedCall::Code code;
  bool needs_gil, may_print;
};

} // namespace

void bind_ufuncs(nb::module_ &m) {
  nb::class_<UfuncLoop>(m, "UfuncLoop")
      .def("__init__",
           [](UfuncLoop *self, nb::str name, uintptr_t code, bool needs_gil, bool may_print) {
             new (self) UfuncLoop{to_text(name), reinterpret_cast<GuardedCall::Code>(code),
                                  needs_gil, may_print};
           })
      .def_prop_ro("address", [](UfuncLoop &self) { return reinterpret_cast<uintptr_t>(&self); })
      .def_prop_ro("runner",
                   [](UfuncLoop &) { return reinterpret_cast<uintptr_t>(UfuncLoop::run); });
}

} // namespace llforge
