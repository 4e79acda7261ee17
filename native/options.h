#pragma once

#include <llvm/IR/OptBisect.h>
#include <llvm/Support/DebugCounter.h>

#include <optional>
#include <vector>

namespace llforge {

/// Gives LLVM llforge's defaults, and then in a worker the parent's options, each as "name=value".
void set_up_options(llvm::ArrayRef<char *> arguments = {});

/// Counts the options that have been set, for caches of what LLVM derives from them.
unsigned options_set();

/// Whether the user has set any.
bool has_user_options();

/// Spans what would be one process of opt or llc. While it lives, `opt-bisect` and `debug-counter`
/// count from the start, and at its end come the reports that those programs print as they exit.
class ToolRun {
public:
  ToolRun();
  ~ToolRun();
  ToolRun(const ToolRun &) = delete;

private:
  using Counter = llvm::DebugCounter;

  // A Python pass can start a run inside another, which then goes on counting.
  std::optional<llvm::OptBisect> outer_bisector;
  std::vector<std::pair<Counter::CounterInfo *, Counter::CounterState>> outer_counters;
};

} // namespace llforge
