// Pipeline text, parsed and ready to run.
#pragma once

#include "binding/errors.h"
#include "passes/profiles.h"
#include "target/settings.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Passes/PassBuilder.h>

namespace llforge {

class PythonPasses;

/// What all the passes of one run share.
struct Setup {
  explicit Setup(const TargetSettings &settings);

  std::shared_ptr<TargetMachine> machine;
  TargetLibraryInfoImpl library;
  PassInstrumentationCallbacks callbacks;

  /// Null where no Python pass can run.
  PythonPasses *python = nullptr;

  /// The function that `llforge-only(...)` stands for.
  Function *only = nullptr;

  /// The content of each profile, by the name that `profile-use=` gives it.
  StringMap<StringRef> profiles;

  /// Made when first needed, as it is told of each pass that runs.
  MismatchWarnings &mismatch_warnings() {
    return mismatches ? *mismatches : mismatches.emplace(callbacks);
  }

private:
  std::optional<MismatchWarnings> mismatches;
};

/// A pass manager with analyses of its own.
class Engine {
public:
  using Elements = ArrayRef<PassBuilder::PipelineElement>;

  Engine(Setup &setup, const TargetLibraryInfoImpl &library, PipelineTuningOptions tuning = {},
         const ProfileOptions &profile = {});

  /// Adds passes, or raises OperandError.
  template <class Manager> void parse(Manager &manager, StringRef text) {
    Error error = builder.parsePassPipeline(manager, text);
    if (!problem.empty()) {
      consumeError(std::move(error));
      refuse(problem);
    }
    check(std::move(error), ErrorKind::Operand);
  }

  /// Gives the parser more passes. `add` says whether it knows the name, and may raise.
  template <class Manager>
  void teach(std::function<bool(StringRef name, Manager &, Elements inner)> add) {
    // LLVM is built without exceptions, so none may cross its parser.
    builder.registerPipelineParsingCallback(
        std::function([this, add](StringRef name, Manager &manager, Elements inner) {
          try {
            return add(name, manager, inner);
          } catch (const Failure &failure) {
            problem = failure.message;
            return false;
          }
        }));
  }

  void run(Module &module);

  Setup &setup;
  TargetLibraryInfoImpl library;
  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  ModulePassManager passes;

private:
  std::string problem;
};

/// Teaches `engine` the passes named `llforge-...`, which say what LLVM's own text cannot.
void teach_own_passes(Engine &engine);

/// Nothing is preserved, not even what LLVM keeps unless it is told otherwise.
PreservedAnalyses nothing_preserved();

} // namespace llforge
