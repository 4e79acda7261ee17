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
    if (has_failed && (has_failed = with_gil([] { return PyErr_Occurred() != nullptr; })))
      return;
    const void *arguments[] = {data, count, steps};
    GuardedCall call(loop.name);
    call.watch();
    std::optional<nb::gil_scoped_acquire> gil;
    if (loop.needs_gil) {
      gil.emplace();
      call.note_caller();
    }
    has_failed = !call.run(loop.code, arguments, nullptr);
    if (loop.may_print)
      fflush(stdout);
    if (gil)
      regain_gil();
    else if (has_failed)
      gil.emplace();
    if (has_failed)
      call.set_error();
    else if (gil)
      has_failed = PyErr_Occurred();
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
