#include "ir/ir.h"
#include "target/machine.h"

#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/StandardInstrumentations.h>

namespace llforge {
namespace {

/// Pipelines given as text, parsed and ready to run.
class Pipeline {
public:
  Pipeline(nb::handle texts, nb::handle target)
      : machine(machine_for(target)), builder(machine.get(), tuning(), std::nullopt, &callbacks) {
    skip_optnone.registerCallbacks(callbacks);
    for (const std::string &text : map_items(texts, to_text))
      check(builder.parsePassPipeline(passes, text), "OperandError");
  }

  /// Returns whether any pass may have changed the module.
  bool run(Module &module) {
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager components;
    ModuleAnalysisManager modules;
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);

    bool changed = false;
    callbacks.registerAfterPassCallback([&](StringRef, llvm::Any, const PreservedAnalyses &kept) {
      changed |= !kept.areAllPreserved();
    });
    passes.run(module, modules);
    return changed;
  }

private:
  static PipelineTuningOptions tuning() {
    PipelineTuningOptions options;
    options.SLPVectorization = true;
    return options;
  }

  std::shared_ptr<TargetMachine> machine;
  PassInstrumentationCallbacks callbacks;
  OptNoneInstrumentation skip_optnone{/*DebugLogging=*/false};
  PassBuilder builder;
  ModulePassManager passes;
};

} // namespace

void bind_pipeline(nb::module_ &m) {
  def(m, "check_pipelines", [](nb::handle texts, nb::handle target) { Pipeline(texts, target); });
  def(m, "run_pipelines", [](Owner &owner, nb::handle texts, nb::handle target) {
    owner.require_idle("be optimised again");
    verify(owner);
    bool changed = Pipeline(texts, target).run(*owner.module);
    ++owner.context->edits;
    owner.context->forget_types();
    raise_reported_errors(owner.context->diagnostics, "CompileError");
    return changed;
  });
}

} // namespace llforge
