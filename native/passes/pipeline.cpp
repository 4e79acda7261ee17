// Running a pipeline: on live IR, or as a job over bitcode that a worker can do.
#include "platform/stacks.h"
#include "ir/ir.h"
#include "options.h"
#include "passes/engine.h"
#include "passes/guards.h"
#include "passes/observers.h"
#include "passes/python_passes.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Passes/StandardInstrumentations.h>

namespace llforge {

namespace {

Observer::Wanted to_wanted(nb::handle object) {
  nb::tuple wanted = to_tuple(object, 3);
  return {to_bool(wanted[0]), to_bool(wanted[1]), to_bool(wanted[2])};
}

/// One run of a pipeline. Its members go in an order in which each can still use those before it.
class Run {
public:
  Run(Module &module, Function *only, nb::handle settings, nb::handle wanted)
      : setup(settings), observer(module, setup.callbacks, to_wanted(wanted)), module(module) {
    setup.only = only;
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
    shape_before = shape();
    text_before = text();
    python ? engine->run(module) : on_large_stack([&] { engine->run(module); });
  }

  /// Whether the IR prints differently now. Passes often claim a change that a later one undoes.
  bool changed() const { return shape() != shape_before || text() != text_before; }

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

  stable_hash shape() const {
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
  stable_hash shape_before = 0;
  std::string text_before;
};

Function *to_function(nb::handle object) {
  return object.is_none() ? nullptr : Live<Function>(object).value;
}

void verify_unit(Owner &owner, Function *only) {
  only ? verify_alone(owner, *only) : verify(owner);
}

/// Raises all that can be known before anything is changed. Returns the names of the functions
/// that passes will skip.
nb::tuple check_unit(Reading module, nb::handle function, nb::handle settings) {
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
          due = Clock::now() + std::chrono::milliseconds(5); // Changing stacks takes system calls.
        }
        return !raised;
      });
}

nb::tuple run_live(Reading module, nb::handle function, std::string text, nb::handle settings,
                   nb::handle wanted, nb::handle python_passes) {
  Owner &owner = module.owner;
  Function *only = to_function(function);
  owner.require_idle("be optimised again");
  verify_unit(owner, only);
  owner.enter(/*editing=*/true);

  nb::object context = owner.context_object; // Outlives the module, should that be abandoned.
  std::optional<nb::python_error> interruption;
  auto run = std::make_unique<Run>(*module, only, settings, wanted);
  if (nb::len(to_tuple(python_passes)))
    run->python.emplace(owner, run->setup, run->observer, python_passes);
  heed_signals(run->setup.callbacks, interruption);
  run->parse(text);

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
    run->python->check_module();
  raise_reported_errors(owner.context->diagnostics, ErrorKind::Compile);
  return nb::make_tuple(run->changed(), run->observer.results());
}

/// `position` is that of the only function to run on, or None. Returns the new bitcode, warnings,
/// and what `run_live` does.
nb::tuple run_on_bitcode(nb::bytes bitcode, nb::str name, nb::handle position, nb::str text,
                         nb::dict settings, nb::handle wanted) {
  std::vector<Diagnostic> diagnostics;
  SoundContext context;
  collect_diagnostics(context, diagnostics);
  auto module = read_bitcode(to_bytes(bitcode), to_text(name), context);
  Function *only = nullptr;
  if (!position.is_none())
    only = &*std::next(module->begin(), to_index(position, module->size()));
  Run run(*module, only, settings, wanted);
  run.parse(to_text(text));
  std::string result;
  {
    nb::gil_scoped_release unlocked;
    run.execute();
    raise_reported_errors(diagnostics, ErrorKind::Compile);
    verify(*module);
    result = write_bitcode(*module, /*preserve_use_order=*/true);
  }
  return nb::make_tuple(from_bytes(result), to_python(diagnostics),
                        nb::make_tuple(run.changed(), run.observer.results()));
}

/// Puts what a worker has made of a module in its place.
void replace_module(Owner &owner, nb::handle bitcode) {
  owner.require_idle("be optimised again");
  verify(owner); // Nothing detached is left to point into the old module.
  // The reader never takes a struct that exists, so those that no other module uses make way.
  SmallPtrSet<StructType *, 16> shared;
  for (Owner *other : owner.context->modules)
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
nb::object expand_pipeline(std::string text, nb::handle settings) {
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
  def(m, "check_pipeline", [](std::string text, nb::handle settings) {
    Setup setup(settings);
    Engine engine(setup, setup.library);
    engine.parse(engine.passes, text);
  });
  def(m, "expand_pipeline", expand_pipeline);
  def(m, "check_optimizable", check_unit);
  def(m, "run_pipeline", run_live);
  def(m, "replace_module", replace_module);
  m.def("run_pipeline_on_bitcode", run_on_bitcode, nb::arg(), nb::arg(), nb::arg().none(),
        nb::arg(), nb::arg(), nb::arg());
}

} // namespace llforge
