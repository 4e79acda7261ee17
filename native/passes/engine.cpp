#include "passes/engine.h"
#include "llvm_version.h"
#include "passes/python_passes.h"
#include "target/machine.h"

#include <llvm/Analysis/GlobalsModRef.h>
#include <llvm/Analysis/RuntimeLibcallInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <llvm/Transforms/Instrumentation/GCOVProfiler.h>

namespace llforge {

Setup::Setup(const TargetSettings &settings)
    : machine(machine_for(settings)),
      library(library_info_for(Triple(settings.triple), settings.library)) {}

Engine::Engine(Setup &setup, const TargetLibraryInfoImpl &library, PipelineTuningOptions tuning,
               const ProfileOptions &profile)
    : setup(setup), library(library),
      builder(setup.machine.get(), tuning, profile.pgo, &setup.callbacks, profile.files) {
  teach_own_passes(*this);
}

void Engine::run(Module &module) {
  const TargetOptions &options = setup.machine->Options;
  functions.registerPass([&] { return TargetLibraryAnalysis(library); });
  modules.registerPass([&] {
    return RuntimeLibraryAnalysis(module.getTargetTriple(), options.ExceptionModel,
                                  options.FloatABIType, options.EABIVersion,
                                  options.MCOptions.ABIName, options.VecLib);
  });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  passes.run(module, modules);
  modules.clear();
}

PreservedAnalyses nothing_preserved() { return PreservedAnalyses::none().abandon<GlobalsAA>(); }

namespace {

using Elements = Engine::Elements;

std::string text_of(Elements elements) {
  return join(map_range(elements,
                        [](const PassBuilder::PipelineElement &e) -> std::string {
                          return e.InnerPipeline.empty()
                                     ? e.Name.str()
                                     : e.Name.str() + "(" + text_of(e.InnerPipeline) + ")";
                        }),
              ",");
}

/// A pass as it is written: `name<flag;key=value>`.
struct Written {
  explicit Written(StringRef text) {
    auto [before, after] = text.split('<');
    name = before;
    after.drop_back(after.ends_with(">")).split(parameters, ';', -1, /*KeepEmpty=*/false);
  }

  bool has(StringRef flag) const { return is_contained(parameters, flag); }

  std::optional<StringRef> value(StringRef key) const {
    for (StringRef parameter : parameters)
      if (auto [found, value] = parameter.split('='); found == key)
        return value;
    return std::nullopt;
  }

  std::optional<unsigned> number(StringRef key) const {
    int number = 0;
    auto text = value(key);
    if (text && (text->getAsInteger(10, number) || number < 0))
      refuse(name, " needs a number for ", key, ", not '", *text, "'");
    return text ? std::optional(number) : std::nullopt;
  }

  StringRef name;
  SmallVector<StringRef> parameters;
};

/// Sets one of LLVM's numeric options while it lives: some passes take a threshold no other way.
template <class Number> class ScopedOption {
public:
  ScopedOption(StringRef name, std::optional<unsigned> value)
      : option(static_cast<cl::opt<Number> *>(cl::getRegisteredOptions().lookup(name))) {
    if (option->getNumOccurrences())
      before = option->getValue();
    if (value)
      set(*value);
  }
  ~ScopedOption() { set(before); }

private:
  void set(std::optional<Number> value) {
    option->reset();
    if (value)
      option->addOccurrence(0, option->ArgStr, std::to_string(*value));
  }

  cl::opt<Number> *option;
  std::optional<Number> before;
};

/// A pass that is a callable. Like LLVM's adaptors, it leaves skipping to the passes inside it.
template <class Body> struct Wrapper : PassInfoMixin<Wrapper<Body>> {
  Wrapper(Body body) : body(std::move(body)) {}
  template <class... Arguments> PreservedAnalyses run(Arguments &&...arguments) {
    return body(arguments...);
  }
  static StringRef name() { return "PassAdaptor"; }
  static bool isRequired() { return true; }
  Body body;
};

template <class Manager, class Number>
void teach_threshold(Engine &engine, StringRef pass, StringRef option) {
  engine.teach<Manager>([&engine, pass, option](StringRef name, Manager &manager, Elements inner) {
    Written written(name);
    if (written.name != pass)
      return false;
    Manager nested;
    engine.parse(nested, text_of(inner));
    manager.addPass(Wrapper([nested = std::move(nested), option,
                             threshold = written.number("threshold")](auto &...arguments) mutable {
      ScopedOption<Number> scope(option, threshold);
      return nested.run(arguments...);
    }));
    return true;
  });
}

struct StripDebugInfoPass : PassInfoMixin<StripDebugInfoPass> {
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    return StripDebugInfo(module) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static StringRef name() { return "llforge-strip-debug-info"; }
};

/// Sanitizers touch only marked functions. Where a front end has marked some, its choice stands.
struct MarkPass : PassInfoMixin<MarkPass> {
  explicit MarkPass(Attribute::AttrKind kind) : kind(kind) {}
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    if (any_of(module, [&](Function &f) { return f.hasFnAttribute(kind); }))
      return PreservedAnalyses::all();
    for (Function &function : module)
      if (!function.isDeclaration())
        function.addFnAttr(kind);
    return nothing_preserved();
  }
  static StringRef name() { return "llforge-mark"; }
  Attribute::AttrKind kind;
};

MarkPass mark_pass(const Written &written) {
  for (auto kind :
       {Attribute::SanitizeAddress, Attribute::SanitizeMemory, Attribute::SanitizeThread})
    if (written.has(Attribute::getNameFromAttrKind(kind)))
      return MarkPass(kind);
  refuse("llforge-mark needs the attribute of a sanitizer");
}

GCOVProfilerPass gcov_pass(const Written &written) {
  GCOVOptions options = GCOVOptions::getDefault();
  options.EmitNotes = !written.has("no-notes");
  options.EmitData = !written.has("no-data");
  options.NoRedZone = written.has("no-red-zone");
  options.Atomic = written.has("atomic");
  if (auto version = written.value("version")) {
    if (version->size() != sizeof options.Version)
      refuse("a gcov version has four characters, unlike '", *version, "'");
    copy(*version, options.Version);
  }
  return GCOVProfilerPass(options);
}

/// The names come in hexadecimal, as they may hold the punctuation of pipeline text.
InternalizePass internalize_pass(const Written &written) {
  StringSet<> exports;
  for (StringRef encoded : written.parameters)
    if (std::string name; tryGetFromHex(encoded, name))
      exports.insert(name);
  return InternalizePass(
      [exports](const GlobalValue &global) { return exports.contains(global.getName()); });
}

template <class Manager> auto extension(Engine &engine, Elements passes) {
  std::string text = text_of(passes);
  Manager trial;
  engine.parse(trial, text);
  return [&engine, text](Manager &manager, auto...) { engine.parse(manager, text); };
}

void extend(Engine &engine, StringRef point, Elements passes) {
  PassBuilder &builder = engine.builder;
  auto on_module = [&] { return extension<ModulePassManager>(engine, passes); };
  auto on_function = [&] { return extension<FunctionPassManager>(engine, passes); };
  auto on_loop = [&] { return extension<LoopPassManager>(engine, passes); };
  if (point == "pipeline-start")
    builder.registerPipelineStartEPCallback(on_module());
  else if (point == "early-simplification")
    builder.registerPipelineEarlySimplificationEPCallback(on_module());
  else if (point == "optimizer-early")
    builder.registerOptimizerEarlyEPCallback(on_module());
  else if (point == "optimizer-last")
    builder.registerOptimizerLastEPCallback(on_module());
  else if (point == "lto-early")
    builder.registerFullLinkTimeOptimizationEarlyEPCallback(on_module());
  else if (point == "lto-last")
    builder.registerFullLinkTimeOptimizationLastEPCallback(on_module());
  else if (point == "cgscc-late")
    builder.registerCGSCCOptimizerLateEPCallback(extension<CGSCCPassManager>(engine, passes));
  else if (point == "peephole")
    builder.registerPeepholeEPCallback(on_function());
  else if (point == "scalar-late")
    builder.registerScalarOptimizerLateEPCallback(on_function());
  else if (point == "vectorizer-start")
    builder.registerVectorizerStartEPCallback(on_function());
  else if (point == "vectorizer-end")
    builder.registerVectorizerEndEPCallback(on_function());
  else if (point == "loop-late")
    builder.registerLateLoopOptimizationsEPCallback(on_loop());
  else if (point == "loop-end")
    builder.registerLoopOptimizerEndEPCallback(on_loop());
  else
    refuse("there is no extension point '", point, "'");
}

OptimizationLevel level_of(const Written &written) {
  for (StringRef parameter : written.parameters)
    if (auto level = optimization_level(parameter))
      return *level;
  refuse(written.name, " needs a level");
}

ProfileOptions profile_options(const Setup &setup, const Written &written) {
  if (written.has("profile-generate"))
    return ProfileOptions::for_generating(setup.machine->getTargetTriple());
  auto name = written.value("profile-use");
  return name ? ProfileOptions::for_using(setup.profiles.lookup(*name)) : ProfileOptions();
}

/// A standard pipeline with switches and extensions. LLVM's text for one overrides the switches,
/// and library info belongs to the analyses, so this is an engine of its own.
std::unique_ptr<Engine> standard_pipeline(Engine &outer, const Written &written, Elements points) {
  OptimizationLevel level = level_of(written);
  auto switched = [&](const std::string &name, bool usual) {
    return written.has(name) || (usual && !written.has("no-" + name));
  };
  bool vectorizes = vectorizes_at(level);
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = switched("vectorize-loops", vectorizes);
  tuning.SLPVectorization = switched("vectorize-slp", vectorizes);
  tuning.LoopInterleaving = switched("interleave-loops", tuning.LoopInterleaving);
  tuning.LoopUnrolling = switched("unroll-loops", tuning.LoopUnrolling);

  auto engine = std::make_unique<Engine>(outer.setup, outer.library, tuning,
                                         profile_options(outer.setup, written));
  if (!switched("simplify-libcalls", true))
    engine->library.disableAllFunctions();
  PassBuilder &builder = engine->builder;
  if (PythonPasses *python = outer.setup.python)
    builder.registerCGSCCOptimizerLateEPCallback([python](CGSCCPassManager &manager, auto) {
      manager.addPass(Wrapper([python](auto &component, auto &, auto &graph, auto &updates) {
        python->enter_walk(component, graph, updates);
        return PreservedAnalyses::all();
      }));
    });
  for (const auto &point : points)
    extend(*engine, point.Name, point.InnerPipeline);

  ScopedOption<int> scope("inline-threshold", written.number("inline-threshold"));
  engine->passes = written.has("lto")            ? builder.buildLTODefaultPipeline(level, nullptr)
                   : written.has("lto-pre-link") ? builder.buildLTOPreLinkDefaultPipeline(level)
                   : written.has("thinlto") ? builder.buildThinLTODefaultPipeline(level, nullptr)
                   : written.has("thinlto-pre-link")
                       ? builder.buildThinLTOPreLinkDefaultPipeline(level)
                       : builder.buildPerModuleDefaultPipeline(level);
  return engine;
}

auto standard_pass(Engine &outer, const Written &written, Elements points) {
  MismatchWarnings *warnings =
      written.value("profile-use") ? &outer.setup.mismatch_warnings() : nullptr;
  return Wrapper([nested = standard_pipeline(outer, written, points), warnings,
                  instruments = written.has("profile-generate")](Module &module,
                                                                 ModuleAnalysisManager &analyses) {
    analyses.clear();
    if (warnings)
      warnings->watch(module);
    nested->run(module);
    if (instruments)
      require_profile_runtime(module);
    return nothing_preserved();
  });
}

struct PythonPass : PassInfoMixin<PythonPass> {
  PythonPass(Engine &engine, const Written &written)
      : engine(engine), index(written.number("index").value_or(0)) {}

  PreservedAnalyses run(Module &, ModuleAnalysisManager &) {
    return engine.setup.python->run_on_module(index) ? nothing_preserved()
                                                     : PreservedAnalyses::all();
  }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    if (!engine.setup.python->run_on_function(index, function))
      return PreservedAnalyses::all();
    // Unlike LLVM's own function passes, it may have changed other functions too.
    analyses.clear();
    if (Module &module = *function.getParent(); engine.modules.getCachedResult<GlobalsAA>(module))
      engine.modules.clearAnalysis<GlobalsAA>(module);
    return PreservedAnalyses::none();
  }

  static StringRef name() { return "python"; }
  static bool isRequired() { return true; }

  Engine &engine;
  unsigned index;
};

bool add_module_pass(Engine &engine, const Written &written, ModulePassManager &manager,
                     Elements inner) {
  if (written.name == "llforge-python-module") {
    manager.addPass(PythonPass(engine, written));
  } else if (written.name == "llforge-always-inline") {
    manager.addPass(AlwaysInlinerPass(!written.has("no-lifetimes")));
  } else if (written.name == "llforge-gcov") {
    manager.addPass(gcov_pass(written));
  } else if (written.name == "llforge-internalize") {
    manager.addPass(internalize_pass(written));
  } else if (written.name == "llforge-mark") {
    manager.addPass(mark_pass(written));
  } else if (written.name == StripDebugInfoPass::name()) {
    manager.addPass(StripDebugInfoPass());
  } else if (written.name == "llforge-standard") {
    manager.addPass(standard_pass(engine, written, inner));
  } else if (written.name == "llforge-only") {
    FunctionPassManager nested;
    engine.parse(nested, "function(" + text_of(inner) + ")");
    manager.addPass(Wrapper([&engine, nested = std::move(nested)](Module &, auto &) mutable {
      return nested.run(*engine.setup.only, engine.functions);
    }));
  } else {
    return false;
  }
  return true;
}

} // namespace

void teach_own_passes(Engine &engine) {
  engine.teach<ModulePassManager>([&](StringRef name, ModulePassManager &manager, Elements inner) {
    return add_module_pass(engine, Written(name), manager, inner);
  });
  engine.teach<FunctionPassManager>([&](StringRef name, FunctionPassManager &manager, Elements) {
    Written written(name);
    if (written.name != "llforge-python-function")
      return false;
    manager.addPass(PythonPass(engine, written));
    return true;
  });
  teach_threshold<CGSCCPassManager, int>(engine, "llforge-inline", "inline-threshold");
  teach_threshold<FunctionPassManager, unsigned>(engine, "llforge-unroll", "unroll-threshold");
}

} // namespace llforge
