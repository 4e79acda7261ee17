// Link-time optimisation, from resolved symbols to optimised modules. Code generation is left to
// the usual job, which honours all of a target's options and can cut a module into parts.
#include "ir/ir.h"
#include "options.h"
#include "target/machine.h"
#include "target/parts.h"
#include "target/wasm_switches.h"
#include "worker/jobs.h"

#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/LTO/LTO.h>

namespace llforge {
namespace {

using Names = std::vector<std::string>;

struct LTOInput {
  std::string name; // No two are the same.
  Bytes bitcode;
  Names prevailing; // The symbols whose definition here is the one that counts.
  LLFORGE_RECORD(LTOInput, name, bitcode, prevailing)
};

struct LTOOutput {
  std::optional<std::string> name; // That of its input; none for the modules that were merged.
  Bytes bitcode;
  Outline outline;
  LLFORGE_RECORD(LTOOutput, name, bitcode, outline)
};

struct LTOResult {
  std::vector<LTOOutput> outputs;
  std::vector<Diagnostic> warnings;
  LLFORGE_RECORD(LTOResult, outputs, warnings)
};

struct LTOTuning {
  unsigned level;
  bool vectorize_loops, vectorize_slp, interleave_loops, unroll_loops, freestanding;
  LLFORGE_RECORD(LTOTuning, level, vectorize_loops, vectorize_slp, interleave_loops, unroll_loops,
                 freestanding)
};

lto::Config config_for(const TargetSettings &settings, const LTOTuning &tuning) {
  auto machine = create_machine(settings);
  lto::Config config;
  config.CPU = settings.cpu;
  for (StringRef feature : split(settings.features, ','))
    if (!feature.empty())
      config.MAttrs.emplace_back(feature);
  config.Options = machine->Options;
  config.RelocModel = machine->getRelocationModel();
  if (settings.code_model)
    config.CodeModel = machine->getCodeModel();
  config.CGOptLevel = machine->getOptLevel();
  config.DefaultTriple = settings.triple;
  config.OptLevel = std::min(tuning.level, 3u);
  config.Freestanding = tuning.freestanding;
  config.PTO.LoopVectorization = tuning.vectorize_loops;
  config.PTO.SLPVectorization = tuning.vectorize_slp;
  config.PTO.LoopInterleaving = tuning.interleave_loops;
  config.PTO.LoopUnrolling = tuning.unroll_loops;
  return config;
}

Diagnostic to_diagnostic(const DiagnosticInfo &info) {
  std::string text;
  raw_string_ostream out(text);
  DiagnosticPrinterRawOStream printer(out);
  info.print(printer);
  return {LLVMContext::getDiagnosticMessagePrefix(info.getSeverity()),
          StringRef(text).trim().str()};
}

DenseSet<StringRef> set_of(const Names &names) { return {names.begin(), names.end()}; }

struct RunLTO {
  std::vector<LTOInput> inputs;
  Names kept;     // Something else than these modules may use them.
  Names exported; // Those of `kept` that other programs and libraries can see.
  Names local;    // They are defined in the output, and nothing can take their place.
  TargetSettings settings;
  LTOTuning tuning;
  unsigned threads;
  LLFORGE_RECORD(RunLTO, inputs, kept, exported, local, settings, tuning, threads)

  LTOResult run() const {
    ToolRun tool_run;
    // The hooks run on LLVM's threads, and must not throw.
    std::mutex lock;
    std::map<unsigned, LTOOutput> by_task;
    LTOResult result;
    WasmSwitches switches(settings);
    lto::Config config = config_for(settings, tuning);
    config.DiagHandler = [&](const DiagnosticInfo &info) {
      std::lock_guard guard(lock);
      result.warnings.push_back(to_diagnostic(info));
    };
    config.PostOptModuleHook = [&](unsigned task, const Module &module) {
      LTOOutput output{task ? std::optional(module.getModuleIdentifier()) : std::nullopt,
                       write_bitcode(module), outline_of(const_cast<Module &>(module))};
      std::lock_guard guard(lock);
      by_task[task] = std::move(output);
      return false; // Stops before code generation.
    };
    // Some of LLVM's options count or print, which only one thread may do.
    auto strategy = hardware_concurrency(has_user_options() ? 1 : std::max(threads, 1u));
    lto::LTO link(std::move(config), lto::createInProcessThinBackend(strategy));
    add_inputs(link);
    check(link.run([](unsigned, const Twine &) -> Expected<std::unique_ptr<CachedFileStream>> {
      return createStringError("LTO went on to generate code");
    }),
          ErrorKind::Link);

    sort(result.warnings, [](auto &a, auto &b) { return a.message < b.message; });
    raise_reported_errors(result.warnings, ErrorKind::Link);
    for (auto &[task, output] : by_task)
      result.outputs.push_back(std::move(output));
    return result;
  }

  void add_inputs(lto::LTO &link) const {
    auto is_kept = set_of(kept), is_exported = set_of(exported), is_local = set_of(local);
    for (const LTOInput &input : inputs) {
      std::string context = "cannot link " + input.name + ": ";
      auto file = check(lto::InputFile::create(MemoryBufferRef(input.bitcode, input.name)),
                        ErrorKind::Link, context);
      auto prevailing = set_of(input.prevailing);
      std::vector<lto::SymbolResolution> resolutions;
      for (const lto::InputFile::Symbol &symbol : file->symbols()) {
        StringRef name = symbol.getName();
        lto::SymbolResolution &resolution = resolutions.emplace_back();
        resolution.Prevailing = !symbol.isUndefined() && prevailing.erase(name);
        resolution.VisibleToRegularObj = is_kept.contains(name);
        resolution.ExportDynamic = is_exported.contains(name);
        resolution.FinalDefinitionInLinkageUnit = is_local.contains(name);
      }
      check(link.add(std::move(file), resolutions), ErrorKind::Link, context);
    }
  }
};
LLFORGE_JOB(RunLTO)

} // namespace

void bind_lto(nb::module_ &m) { def_job<RunLTO>(m); }

} // namespace llforge
