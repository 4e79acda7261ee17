// Watching a run: remarks, the time of each pass, and what each changed.
#pragma once

#include "binding/python.h"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/PassInstrumentation.h>

#include <chrono>

namespace llforge {

/// The functions that a pass is about to run on; none for a module pass.
SmallVector<Function *> functions_of(const llvm::Any &unit);

/// Whether a pass only runs other passes.
bool is_adaptor(StringRef class_name);

/// Gathers plain values, and touches Python only in `results`.
class Observer {
public:
  struct Wanted {
    bool remarks, timings, changes;
  };

  Observer(Module &module, PassInstrumentationCallbacks &callbacks, Wanted wanted);
  ~Observer();

  /// Gives the pass that is running a better name than its class has.
  void rename_pass(StringRef name);

  /// The rows of remarks, of timings and of changes.
  nb::tuple results() const;

  struct Remark {
    std::string pass, kind, name, function, message, file;
    unsigned line = 0, column = 0;
    std::vector<std::pair<std::string, std::string>> arguments = {};
  };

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
  struct Change {
    std::string pass, unit, before, after;
  };

  void start(StringRef pass, const llvm::Any &unit);
  void finish();
  void charge_time();
  std::string print(const Running &running) const;

  Module &module;
  Wanted wanted;
  std::unique_ptr<DiagnosticHandler> usual_handler;
  std::vector<Running> stack;
  Clock::time_point charged_until;
  std::vector<Remark> remarks;
  std::map<std::string, Timing> timings;
  std::vector<Change> changes;
};

} // namespace llforge
