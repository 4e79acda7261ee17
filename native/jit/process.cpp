// What JIT code needs from the process: its libraries, and their way to start and finish.
#include "jit/running.h"

#include <cstdio>
#include <cxxabi.h>
#include <dlfcn.h>

extern "C" char **environ;

// The compiler's helper routines that an older libgcc_s lacks, linked in from libgcc.a.
// clang-format off
#if defined(__x86_64__) && defined(__FLT16_MAX__) && !defined(__clang__)
#define HALF_HELPERS(X)                                                                            \
  X(__extendhfsf2) X(__extendhfdf2) X(__extendhfxf2) X(__extendhftf2) X(__truncsfhf2)              \
  X(__truncdfhf2) X(__truncxfhf2) X(__trunctfhf2) X(__fixhfti) X(__fixunshfti) X(__floattihf)      \
  X(__floatuntihf) X(__cpu_model) X(__cpu_features2) X(__cpu_indicator_init)
#else
#define HALF_HELPERS(X)
#endif
#if defined(__x86_64__) && defined(__BFLT16_MAX__) && !defined(__clang__)
#define BFLOAT_HELPERS(X)                                                                          \
  X(__extendbfsf2) X(__truncsfbf2) X(__truncdfbf2) X(__truncxfbf2) X(__trunctfbf2)                 \
  X(__floattibf) X(__floatuntibf)
#else
#define BFLOAT_HELPERS(X)
#endif
// clang-format on

#define DECLARE(name) extern "C" char helper##name[] asm(#name);
HALF_HELPERS(DECLARE)
BFLOAT_HELPERS(DECLARE)

namespace llforge {

static nb::dict compiler_helpers() {
  nb::dict addresses;
#define ENTER(name) addresses[#name] = reinterpret_cast<uintptr_t>(helper##name);
  HALF_HELPERS(ENTER)
  BFLOAT_HELPERS(ENTER)
  return addresses;
}

static void call_constructor(void *address, void *) {
  static char *no_arguments[] = {nullptr};
  reinterpret_cast<void (*)(int, char **, char **)>(address)(0, no_arguments, environ);
}

void bind_process(nb::module_ &m) {
  m.def("open_library", [](nb::handle path) {
    void *library = dlopen(to_name(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
      fail(ErrorKind::Link, "cannot load a library: ", dlerror());
    return reinterpret_cast<uintptr_t>(library);
  });
  // Library 0 is the process, with the C, maths and compiler runtimes that the core needs too.
  m.def("find_symbol", [](uintptr_t library, nb::handle name) {
    return reinterpret_cast<uintptr_t>(
        dlsym(library ? reinterpret_cast<void *>(library) : RTLD_DEFAULT, to_name(name).c_str()));
  });

  m.def("compiler_helpers", compiler_helpers);

  m.def("run_constructor", [](Gate &gate, uintptr_t address) {
    run_code(gate, "llvm.global_ctors", call_constructor, reinterpret_cast<void *>(address),
             nullptr);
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
