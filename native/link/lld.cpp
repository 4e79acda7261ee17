// Runs lld, if the build found its libraries.
#include "worker/jobs.h"

#if LLFORGE_HAS_LLD
#include <lld/Common/Driver.h>

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)
#endif

namespace llforge {
namespace {

/// lld exits on some bad input, resets LLVM's options and leaves threads behind, so a worker runs
/// this as its last job. What lld prints goes to the file `log`, where it outlasts the worker.
struct RunLld {
  bool is_wasm;
  std::vector<Bytes> arguments;
  Bytes log;
  LLFORGE_RECORD(RunLld, is_wasm, arguments, log)

  /// Returns whether the link succeeded.
  bool run() const {
#if LLFORGE_HAS_LLD
    std::error_code problem;
    raw_fd_ostream printed(log, problem);
    if (problem)
      fail(ErrorKind::Link, "cannot write the linker's log: ", problem.message());
    printed.SetUnbuffered();
    std::vector<const char *> command{"lld"};
    for (const Bytes &argument : arguments)
      command.push_back(argument.c_str());
    auto link = is_wasm ? lld::wasm::link : lld::elf::link;
    return link(command, printed, printed, /*exitEarly=*/false, /*disableOutput=*/false);
#else
    fail(ErrorKind::Link, "this llforge was built without lld");
#endif
  }
};
LLFORGE_JOB(RunLld)

} // namespace

void bind_lld(nb::module_ &m) {
  m.attr("HAS_LLD") = bool(LLFORGE_HAS_LLD);
  def_job<RunLld>(m);
}

} // namespace llforge
