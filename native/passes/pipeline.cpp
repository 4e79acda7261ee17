// Running a pipeline: on live IR, or as a job over bitcode that a worker can do.
#include "ir/ir.h"
#include "options.h"
#include "passes/engine.h"
#include "passes/guards.h"
#include "passes/observers.h"
#include "passes/python_passes.h"
#include "platform/stacks.h"
#include "target/groups.h"
#include "target/parts.h"
#include "worker/jobs.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Passes/StandardInstrumentations.h>

namespace llforge {

namespace {

/// What to run, as llforge.passes.plan has worked it out.
struct PipelinePlan {
  std::string text;
  TargetSettings settings;
  WantedReports wanted;
  std::vector<std::pair<std::string, Bytes>> profiles; // By the names that `text` gives them.
  LLFORGE_RECORD(PipelinePlan, text, settings, wanted, profiles)
};

/// One run of a pipeline. Its members go in an order in which each can still use those before it.
class Run {
public:
  Run(Module &module, Function *only, const PipelinePlan &plan)
      : setup(plan.settings), observer(module, setup.callbacks, plan.wanted), module(module) {
    setup.only = only;
    for (const auto &[name, content] : plan.profiles)
      setup.profiles[name] = content;
    // Among these is the skipping of optnone functions. The others all wait for an option.
    if (has_user_options())
      instrumentations.emplace(module.getContext(), /*DebugLogging=*/false)
          .registerCallbacks(setup.callbacks);
    else
      skip_optnone.registerCallbacks(setup.callbacks);
  }

  ~Run() {
    if (instrumentations) {
      instrumentations->getTimePasses().print();
      outs().flush();
    }
  }

  void parse(const std::string &text) {
    if (module.getName().empty() && StringRef(text).contains("debugify"))
      name_module_for_debugify();
    engine.emplace(setup, setup.library);
    engine->parse(engine->passes, text);
  }

  void execute() {
    hash_before = hash();
    text_before = text();
    execute_unobserved();
  }

  void execute_unobserved() {
    python ? engine->run(module) : on_large_stack([&] { engine->run(module); });
  }

  /// A change is one in how the IR prints: passes often claim one that a later pass undoes.
  PipelineOutcome take_outcome() {
    bool llvm_has_run = !python || python->llvm_has_run;
    bool may_differ = llvm_has_run || python->has_edited;
    PipelineOutcome outcome =
        observer.take_outcome(may_differ && (hash() != hash_before || text() != text_before));
    outcome.is_checked = !llvm_has_run;
    return outcome;
  }

  Setup setup;
  Observer observer;
  std::optional<PythonPasses> python;

private:
  /// It takes the module's name for that of the source file, which cannot be empty.
  void name_module_for_debugify() {
    auto rename = [this](StringRef name) {
      return [this, name](StringRef pass, const auto &...) {
        if (pass.ends_with("NewPMDebugifyPass"))
          module.setModuleIdentifier(name);
      };
    };
    setup.callbacks.registerBeforeNonSkippedPassCallback(rename("<unnamed>"));
    setup.callbacks.registerAfterPassCallback(rename(""));
  }

  stable_hash hash() const {
    return setup.only ? StructuralHash(*setup.only) : StructuralHash(module);
  }

  std::string text() const {
    std::string printed;
    raw_string_ostream out(printed);
    on_large_stack([&] { setup.only ? setup.only->print(out) : module.print(out, nullptr); });
    return printed;
  }

  Module &module;
  ToolRun tool_run;
  std::optional<StandardInstrumentations> instrumentations;
  OptNoneInstrumentation skip_optnone{/*DebugLogging=*/false};
  std::optional<Engine> engine;
  stable_hash hash_before = 0;
  std::string text_before;
};

Function *to_function(nb::handle object) {
  return object.is_none() ? nullptr : Live<Function>(object).value;
}

void verify_unit(LiveModule &owner, Function *only) {
  only ? verify_alone(owner, *only) : verify(owner);
}

/// Raises all that can be known before anything is changed. Returns the names of the functions
/// that passes will skip.
nb::tuple check_unit(Reading module, nb::handle function, const TargetSettings &settings) {
  module.owner.require_idle("be optimised again");
  Function *only = to_function(function);
  verify_unit(module.owner, only);
  Setup setup(settings);
  nb::list skipped;
  for (Function &each : only ? make_range(only->getIterator(), std::next(only->getIterator()))
                             : module->functions()) {
    require_optimizable(each, *setup.machine);
    if (each.hasOptNone() && !each.isDeclaration())
      skipped.append(from_text(each.getName()));
  }
  return nb::tuple(skipped);
}

/// Once a signal handler has raised, as for Ctrl-C, all passes that can be skipped are.
void heed_signals(PassInstrumentationCallbacks &callbacks,
                  std::optional<nb::python_error> &raised) {
  using Clock = std::chrono::steady_clock;
  callbacks.registerShouldRunOptionalPassCallback(
      [&raised, due = Clock::time_point()](StringRef, llvm::Any) mutable {
        if (!raised && Clock::now() >= due) {
          platform::on_own_stack([&] {
            if (PyErr_CheckSignals())
              raised.emplace();
          });
          due = Clock::now() + std::chrono::milliseconds(5);
        }
        return !raised;
      });
}

PipelineOutcome run_live(Reading module, nb::handle function, const PipelinePlan &plan,
                         nb::handle python_passes) {
  LiveModule &owner = module.owner;
  Function *only = to_function(function);
  owner.require_idle("be optimised again");
  verify_unit(owner, only);
  owner.enter(/*editing=*/true);

  nb::object context = owner.context_object; // Outlives the module, should that be abandoned.
  std::optional<nb::python_error> interruption;
  auto run = std::make_unique<Run>(*module, only, plan);
  if (nb::len(to_tuple(python_passes)))
    run->python.emplace(owner, run->setup, run->observer, python_passes);
  heed_signals(run->setup.callbacks, interruption);
  run->parse(plan.text);

  owner.phis_by_block.reset();
  owner.running_passes = true;
  scope_exit finish([&] {
    owner.running_passes = false;
    if (!owner.module)
      return void(run.release());
    run.reset();
    ++owner.context->edits;
    owner.context->forget_types();
    // Errors that were not raised now must not be raised by a later call.
    erase_if(owner.context->diagnostics, [](const Diagnostic &d) { return d.kind == "error"; });
  });
  try {
    CatchFatalErrors scope;
    run->execute();
  } catch (const FatalError &error) {
    owner.abandon();
    fail(ErrorKind::Compile, "while optimising, LLVM gave up: ", error.reason,
         "; the modules of this context are lost, as they would not be with isolate=True");
  }
  ++owner.context->edits;
  if (interruption)
    throw std::move(*interruption);
  if (run->python)
    run->python->check_outcome();
  raise_reported_errors(owner.context->diagnostics, ErrorKind::Compile);
  return run->take_outcome();
}

struct Optimized {
  Bytes bitcode;
  std::vector<Diagnostic> warnings;
  PipelineOutcome outcome;
  LLFORGE_RECORD(Optimized, bitcode, warnings, outcome)
};

struct Optimize {
  Bytes bitcode;
  std::string name;
  std::optional<size_t> only; // The position of the one function to run on.
  PipelinePlan plan;
  LLFORGE_RECORD(Optimize, bitcode, name, only, plan)

  Optimized run() const {
    Optimized optimized{};
    SoundContext context;
    collect_diagnostics(context, optimized.warnings);
    auto module = read_bitcode(bitcode, name, context);
    if (only >= module->size())
      fail(ErrorKind::OutOfRange, "the module has no function at position ", *only);
    Run run(*module, only ? &*std::next(module->begin(), *only) : nullptr, plan);
    run.parse(plan.text);
    run.execute();
    raise_reported_errors(optimized.warnings, ErrorKind::Compile);
    verify(*module);
    optimized.bitcode = write_bitcode(*module, /*preserve_use_order=*/true);
    optimized.outcome = run.take_outcome();
    return optimized;
  }
};
LLFORGE_JOB(Optimize)

struct OptimizedCopy {
  Bytes bitcode;
  std::vector<Diagnostic> warnings;
  Outline outline;
  LLFORGE_RECORD(OptimizedCopy, bitcode, warnings, outline)
};

/// Optimises a module, or one group of it, on its way to code generation.
struct OptimizeCopy {
  Bytes bitcode;
  std::string name;
  std::optional<Group> group;
  PipelinePlan plan;
  std::vector<std::string> attributes;  // What each function gets first.
  std::vector<std::string> replaceable; // No pass may rely on the bodies of these.
  LLFORGE_RECORD(OptimizeCopy, bitcode, name, group, plan, attributes, replaceable)

  OptimizedCopy run() const {
    OptimizedCopy optimized{};
    SoundContext context;
    collect_diagnostics(context, optimized.warnings);
    auto module = group ? read_group(bitcode, *group, context) : read_bitcode(bitcode, "", context);
    module->setModuleIdentifier(name);
    Run run(*module, nullptr, plan);
    module->setTargetTriple(run.setup.machine->getTargetTriple());
    module->setDataLayout(run.setup.machine->createDataLayout());
    for (Function &function : *module) {
      require_optimizable(function, *run.setup.machine);
      if (!function.isDeclaration() && !function.hasOptNone() &&
          !function.hasFnAttribute(Attribute::OptimizeForDebugging))
        for (const std::string &attribute : attributes)
          function.addFnAttr(Attribute::getAttrKindFromName(attribute));
    }
    relink(*module, GlobalValue::ExternalLinkage, GlobalValue::WeakAnyLinkage);
    run.parse(plan.text);
    run.execute_unobserved();
    relink(*module, GlobalValue::WeakAnyLinkage, GlobalValue::ExternalLinkage);
    raise_reported_errors(optimized.warnings, ErrorKind::Compile);
    verify(*module);
    optimized.bitcode = write_bitcode(*module);
    optimized.outline = outline_of(*module);
    return optimized;
  }

  void relink(Module &module, GlobalValue::LinkageTypes from, GlobalValue::LinkageTypes to) const {
    for (const std::string &symbol : replaceable)
      if (GlobalValue *global = module.getNamedValue(symbol);
          global && !global->isDeclaration() && global->getLinkage() == from)
        global->setLinkage(to);
  }
};
LLFORGE_JOB(OptimizeCopy)

/// Puts what a worker has made of a module in its place.
void replace_module(LiveModule &owner, nb::handle bitcode) {
  owner.require_idle("be optimised again");
  verify(owner); // Nothing detached is left to point into the old module.
  // The reader never takes a struct that exists, so those that no other module uses make way.
  SmallPtrSet<StructType *, 16> shared;
  for (LiveModule *other : owner.context->modules)
    if (other != &owner)
      shared.insert_range(other->module->getIdentifiedStructTypes());
  for (StructType *type : owner.module->getIdentifiedStructTypes())
    if (!shared.contains(type))
      type->setName("");
  owner.context->forget_types();
  auto module = read_bitcode(to_bytes(bitcode), owner.module->getName(), owner.llvm());
  owner.numbering.reset();
  owner.module = std::move(module);
  ++owner.context->edits;
}

/// The text of all that `text` stands for, pass by pass.
nb::object expand_pipeline(std::string text, const TargetSettings &settings) {
  Setup setup(settings);
  Engine engine(setup, setup.library);
  engine.parse(engine.passes, text);
  std::string expanded;
  raw_string_ostream out(expanded);
  engine.passes.printPipeline(out, [&](StringRef class_name) {
    StringRef name = setup.callbacks.getPassNameForClassName(class_name);
    return name.empty() ? class_name : name;
  });
  return from_text(expanded);
}

} // namespace

void bind_pipeline(nb::module_ &m) {
  def(m, "pass_registry", [] {
    std::string listing;
    raw_string_ostream out(listing);
    PassBuilder().printPassNames(out);
    return from_text(listing);
  });
  def(m, "check_pipeline", [](std::string text, const TargetSettings &settings) {
    Setup setup(settings);
    Engine engine(setup, setup.library);
    engine.parse(engine.passes, text);
  });
  def(m, "expand_pipeline", expand_pipeline);
  def(m, "check_optimizable", check_unit);
  def(m, "run_pipeline", run_live);
  def(m, "replace_module", replace_module);
  def_job<Optimize>(m);
  def_job<OptimizeCopy>(m);
}

} // namespace llforge
