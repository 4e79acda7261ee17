// What JIT code needs from the process: its libraries, and their way to start and finish.
#include "binding/call.h"

#include <cstdio>
#include <cxxabi.h>
#include <dlfcn.h>

extern "C" char **environ;

namespace llforge {

void bind_process(nb::module_ &m) {
  m.def("open_library", [](nb::handle path) {
    void *library = dlopen(to_name(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
      fail("LinkError", "cannot load a library: ", dlerror());
    return reinterpret_cast<uintptr_t>(library);
  });
  // Library 0 is the process, with the C, maths and compiler runtimes that the core needs too.
  m.def("find_symbol", [](uintptr_t library, nb::handle name) {
    return reinterpret_cast<uintptr_t>(
        dlsym(library ? reinterpret_cast<void *>(library) : RTLD_DEFAULT, to_name(name).c_str()));
  });

  m.def("run_constructor", [](uintptr_t address) noexcept {
    nb::gil_scoped_release unlocked;
    static char *no_arguments[] = {nullptr};
    reinterpret_cast<void (*)(int, char **, char **)>(address)(0, no_arguments, environ);
    fflush(stdout);
  });
  // Each unit has its own __dso_handle, so the C library ends it just as it ends a shared library.
  m.def("add_destructor", [](uintptr_t address, uintptr_t dso_handle) {
    abi::__cxa_atexit(reinterpret_cast<void (*)(void *)>(address), nullptr,
                      reinterpret_cast<void *>(dso_handle));
  });
  m.def("run_destructors", [](uintptr_t dso_handle) noexcept {
    nb::gil_scoped_release unlocked;
    abi::__cxa_finalize(reinterpret_cast<void *>(dso_handle));
    fflush(stdout);
  });
}

} // namespace llforge
