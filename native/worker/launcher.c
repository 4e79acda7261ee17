// llforge-worker CORE PARENT OPTION...
//
// Loads the core, so that the package holds one copy of LLVM, and runs its jobs without Python.
// StandIns.cmake supplies the symbols that the core expects of Python.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
  if (count < 3) {
    fputs("llforge starts this program itself, to run LLVM in a process apart\n", stderr);
    return 2;
  }
  void *core = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
  void (*serve)(int, char **) = core ? dlsym(core, "llforge_worker_main") : NULL;
  if (serve)
    serve(count - 2, arguments + 2);
  fprintf(stderr, "%s\n", dlerror());
  return 1;
}
