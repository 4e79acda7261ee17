#include "ir/inspecting.h"
#include "platform/guard.h"

namespace llforge {

bool read_without_crashing(function_ref<void()> work) {
  platform::handle_faults_first({SIGSEGV, SIGBUS});
  bool finished = false;
  on_large_stack([&] { finished = platform::AddressGuard().run(work); });
  return finished;
}

std::string print_safely(function_ref<void(raw_ostream &)> print) {
  std::string text;
  raw_string_ostream out(text);
  if (!read_without_crashing([&] { print(out); }))
    fail(ErrorKind::Verify, "this IR is too malformed for LLVM to print, which got as far as: ",
         StringRef(text).take_back(200).trim());
  return text;
}

} // namespace llforge
