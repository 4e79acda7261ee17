// Code generation: a job that takes bitcode and touches no live module, so it can run in a worker.
#include "ir/ir.h"
#include "jit/prepare.h"
#include "options.h"
#include "target/compilable.h"
#include "target/machine.h"
#include "target/parts.h"
#include "target/preemption.h"
#include "target/wasm_switches.h"
#include "worker/idle.h"
#include "worker/jobs.h"

#include <llvm/Analysis/RuntimeLibcallInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>

namespace llforge {
namespace {

enum class Product { Assembly, Object, Executable, Shared, JIT, JITWithStubs };

const Spellings<Product> products{"product",
                                  {{"assembly", Product::Assembly},
                                   {"object", Product::Object},
                                   {"executable", Product::Executable},
                                   {"shared", Product::Shared},
                                   {"jit", Product::JIT},
                                   {"jit with stubs", Product::JITWithStubs}}};

/// Some back ends look only at the attributes. The machine's features start with `defaults`, which
/// a function's own features override; the rest override those in turn.
void name_cpu_in_functions(Module &module, const TargetMachine &machine, StringRef defaults) {
  StringRef cpu = machine.getTargetCPU(), features = machine.getTargetFeatureString();
  StringRef chosen = features.drop_front(defaults.size()).ltrim(',');
  for (Function &function : module) {
    if (!cpu.empty() && !function.hasFnAttribute("target-cpu"))
      function.addFnAttr("target-cpu", cpu);
    StringRef own = function.getFnAttribute("target-features").getValueAsString();
    SmallVector<StringRef> layers{defaults, own, chosen};
    erase(layers, StringRef());
    if (!features.empty())
      function.addFnAttr("target-features", join(layers, ","));
  }
}

/// As llc does: the module's flags stand in for what the target leaves open.
void follow_module_flags(Module &module, TargetMachine &machine, bool has_code_model) {
  if (auto model = module.getCodeModel(); model && !has_code_model)
    machine.setCodeModel(*model);
  if (auto threshold = module.getLargeDataThreshold())
    machine.setLargeDataThreshold(*threshold);
}

/// Where there is no CodeView, LLVM would write no debug info at all.
void fall_back_on_dwarf(Module &module) {
  const Triple &triple = module.getTargetTriple();
  bool has_codeview = triple.isOSBinFormatCOFF() && (triple.isOSWindows() || triple.isUEFI());
  if (module.getCodeViewFlag() && !has_codeview)
    module.setModuleFlag(Module::Warning, "CodeView", uint32_t(0));
}

/// LLVM takes these options from the IR, and not from its target machine.
void write_options_into(Module &module, const TargetSettings &settings) {
  fall_back_on_dwarf(module);
  if (settings.stack_alignment)
    module.setModuleFlag(Module::Error, "override-stack-alignment", settings.stack_alignment);
  if (settings.pie) {
    module.setModuleFlag(Module::Min, "PIC Level", PICLevel::BigPIC);
    module.setModuleFlag(Module::Max, "PIE Level", PIELevel::Large);
    for (GlobalValue &global : module.global_values())
      if (!global.isDeclarationForLinker() && !isa<GlobalIFunc>(global))
        global.setDSOLocal(true);
  }
  for (Function &function : module) {
    for (auto &[name, value] : settings.function_attributes)
      if (!function.hasFnAttribute(name))
        function.addFnAttr(name, value);
    if (!settings.trap_function.empty() &&
        is_contained({Intrinsic::trap, Intrinsic::debugtrap}, function.getIntrinsicID()))
      for (User *call : function.users())
        cast<CallBase>(call)->addFnAttr(
            Attribute::get(module.getContext(), "trap-func-name", settings.trap_function));
  }
}

/// The passes that make code of one module.
class CodeGenerator {
public:
  CodeGenerator(std::shared_ptr<TargetMachine> machine, const TargetSettings &settings,
                CodeGenFileType file_type)
      : machine(machine) {
    const TargetOptions &options = machine->Options;
    passes->add(new TargetLibraryInfoWrapperPass(
        library_info_for(Triple(settings.triple), settings.library)));
    passes->add(new RuntimeLibraryInfoWrapper(machine->getTargetTriple(), options.ExceptionModel,
                                              options.FloatABIType, options.EABIVersion,
                                              options.MCOptions.ABIName, options.VecLib));
    bool is_object = file_type == CodeGenFileType::ObjectFile;
    if ((is_object && !machine->getTarget().hasMCAsmBackend()) ||
        machine->addPassesToEmitFile(*passes, out, nullptr, file_type))
      fail(ErrorKind::Compile, "LLVM cannot write ", is_object ? "objects" : "assembly", " for ",
           machine->getTargetTriple().str(), is_object ? "; use emit_assembly" : "");
  }

  /// For a machine from `machine_for`. Setting the passes up takes longer than running them on a
  /// small module, so a worker prepares the next ones while it is idle.
  static std::unique_ptr<CodeGenerator> for_jit(std::shared_ptr<TargetMachine> machine,
                                                const TargetSettings &settings) {
    static std::unique_ptr<CodeGenerator> spare;
    auto create = [=] {
      return std::make_unique<CodeGenerator>(machine, settings, CodeGenFileType::ObjectFile);
    };
    bool can_take = spare && spare->machine == machine;
    auto generator = can_take ? std::move(spare) : create();
    if (!has_user_options()) // Some of those act while the passes are set up.
      after_reply([create] { spare = create(); });
    return generator;
  }

  /// Some back ends write the last of the code only as they are destroyed.
  static Bytes run(std::unique_ptr<CodeGenerator> generator, Module &module) {
    generator->passes->run(module);
    generator->passes.reset();
    return generator->code.str();
  }

private:
  std::shared_ptr<TargetMachine> machine;
  SmallString<0> code;
  raw_svector_ostream out{code};
  std::optional<legacy::PassManager> passes{std::in_place};
};

struct Compiled {
  Bytes code;
  std::vector<Diagnostic> warnings;
  LLFORGE_RECORD(Compiled, code, warnings)
};

struct Compile {
  Bytes bitcode;
  TargetSettings settings;
  std::string product;
  std::optional<Part> part; // None for the whole module.
  LLFORGE_RECORD(Compile, bitcode, settings, product, part)

  Compiled run() const {
    Product wanted = products.named(product);
    bool for_jit = wanted >= Product::JIT;
    WasmSwitches switches(settings);
    ToolRun tool_run;
    Compiled compiled;
    SoundContext context;
    collect_diagnostics(context, compiled.warnings);
    auto module = part ? read_part(bitcode, *part, context) : read_bitcode(bitcode, "", context);
    // Some back ends keep state of the last module in their machine. Those of hosts keep only
    // these.
    bool can_share =
        for_jit && !module->getOverrideStackAlignment() && !module->getNamedGlobal("llvm.used");
    auto machine = can_share ? machine_for(settings) : create_machine(settings);
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    check_compilable(*module, *machine);
    if (for_jit) {
      machine->Options.MCOptions.EmitDwarfUnwind = EmitDwarfUnwindType::Always; // For Mach-O.
      // Or `unreachable` would run on into whatever code comes next.
      machine->Options.TrapUnreachable = true;
      machine->Options.NoTrapAfterNoreturn = false;
      prepare_for_jit(*module, *machine, wanted == Product::JITWithStubs);
    } else {
      name_cpu_in_functions(*module, *machine, settings.default_features);
      follow_module_flags(*module, *machine, settings.code_model.has_value());
    }
    write_options_into(*module, settings);
    if (wanted == Product::Executable || wanted == Product::Shared)
      loosen_symbols(*module, wanted == Product::Shared);
    auto file_type =
        wanted == Product::Assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
    compiled.code = CodeGenerator::run(
        can_share ? CodeGenerator::for_jit(machine, settings)
                  : std::make_unique<CodeGenerator>(machine, settings, file_type),
        *module);
    // After an error LLVM still writes something, which must not be used.
    raise_reported_errors(compiled.warnings, ErrorKind::Compile);
    return compiled;
  }
};
LLFORGE_JOB(Compile)

} // namespace

void bind_codegen(nb::module_ &m) { def_job<Compile>(m); }

} // namespace llforge
