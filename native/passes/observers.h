// Watching a run: remarks, the time of each pass, and what each changed.
#pragma once

#include "binding/fields.h"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/PassInstrumentation.h>

#include <chrono>

namespace llforge {

/// The functions that a pass is about to run on; none for a module pass.
SmallVector<Function *> functions_of(const llvm::Any &unit);

/// Whether a pass only runs other passes.
bool is_adaptor(StringRef class_name);

struct WantedReports {
  bool remarks, timings, changes;
  LLFORGE_RECORD(WantedReports, remarks, timings, changes)
};

struct RemarkReport {
  std::string pass_name, kind;
  Prose name;
  std::string function;
  Prose message;
  std::string file = "";
  unsigned line = 0, column = 0;
  std::vector<std::pair<Prose, Prose>> arguments = {};
  LLFORGE_RECORD(RemarkReport, pass_name, kind, name, function, message, file, line, column,
                 arguments)
};

struct TimeReport {
  std::string pass_name;
  double seconds;
  unsigned runs;
  LLFORGE_RECORD(TimeReport, pass_name, seconds, runs)
};

struct ChangeReport {
  std::string pass_name, function, before, after;
  LLFORGE_RECORD(ChangeReport, pass_name, function, before, after)
};

struct PipelineOutcome {
  bool changed;
  std::vector<RemarkReport> remarks;
  std::vector<TimeReport> timings;
  std::vector<ChangeReport> changes;
  bool is_checked = false; // Only Python passes ran, whose edits are verified as they go.
  LLFORGE_RECORD(PipelineOutcome, changed, remarks, timings, changes, is_checked)
};

class Observer {
public:
  Observer(Module &module, PassInstrumentationCallbacks &callbacks, WantedReports wanted);
  ~Observer();

  /// Gives the pass that is running a better name than its class has.
  void rename_pass(StringRef name);

  /// Hands over the reports.
  PipelineOutcome take_outcome(bool changed);

private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    std::string pass;
    SmallVector<WeakVH> functions = {};
    std::string unit = "", before = "";
    Clock::duration time = {};
  };
  struct Timing {
    Clock::duration time = {};
    unsigned runs = 0;
  };

  void start(StringRef pass, const llvm::Any &unit);
  void finish();
  void charge_time();
  std::string print(const Running &running) const;

  Module &module;
  WantedReports wanted;
  std::unique_ptr<DiagnosticHandler> usual_handler;
  std::vector<Running> stack;
  Clock::time_point charged_until;
  std::vector<RemarkReport> remarks;
  std::map<std::string, Timing> timings;
  std::vector<ChangeReport> changes;
};

} // namespace llforge
