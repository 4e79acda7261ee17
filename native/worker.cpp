#include "binding/prelude.h"

#include <thread>
#include <unistd.h>

namespace llforge {

void bind_worker(nb::module_ &m) {
  // The watch is native, so that it goes on while a job holds the GIL.
  m.def("exit_with_parent", [](pid_t parent) {
    std::thread([parent] {
      while (getppid() == parent)
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
      _exit(1);
    }).detach();
  });
}

} // namespace llforge
