// Targets, and what LLVM knows about them.
#include "target/machine.h"
#include "ir/ir.h"
#include "options.h"
#include "target/wasm_switches.h"
#include "worker/jobs.h"

#include <llvm/IR/BuiltinGCs.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/Host.h>

namespace llforge {

static void register_targets() {
  [[maybe_unused]] static bool done = [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
    InitializeAllAsmParsers();
    InitializeAllDisassemblers();
    // Collectors register themselves, but only if something makes the linker keep them.
    linkAllBuiltinGCs();
    linkErlangGCPrinter();
    linkOcamlGCPrinter();
    return true;
  }();
}

const Target &find_target(const Triple &triple) {
  register_targets();
  std::string error;
  if (const Target *target = TargetRegistry::lookupTarget(triple, error))
    return *target;
  SmallVector<StringRef> architectures;
  for (int arch = 1; arch <= Triple::LastArchType; ++arch)
    architectures.push_back(Triple::getArchTypeName(Triple::ArchType(arch)));
  fail(ErrorKind::Compile, "LLVM has no target for the triple '", triple.str(), "'",
       triple.getArch() == Triple::UnknownArch ? suggestion(triple.getArchName(), architectures)
                                               : "");
}

static const Spellings<Reloc::Model> relocation_models{"relocation model",
                                                       {{"static", Reloc::Static},
                                                        {"pic", Reloc::PIC_},
                                                        {"dynamic-no-pic", Reloc::DynamicNoPIC},
                                                        {"ropi", Reloc::ROPI},
                                                        {"rwpi", Reloc::RWPI},
                                                        {"ropi-rwpi", Reloc::ROPI_RWPI}}};

static const Spellings<VectorLibrary> vector_libraries{
    "vector library",
    {{"accelerate", VectorLibrary::Accelerate},
     {"amdlibm", VectorLibrary::AMDLIBM},
     {"armpl", VectorLibrary::ArmPL},
     {"darwin_libsystem_m", VectorLibrary::DarwinLibSystemM},
     {"libmvec", VectorLibrary::LIBMVEC},
     {"massv", VectorLibrary::MASSV},
     {"sleef", VectorLibrary::SLEEFGNUABI},
     {"svml", VectorLibrary::SVML}}};

static const Spellings<FloatABI::ABIType> float_abis{
    "float ABI", {{"soft", FloatABI::Soft}, {"hard", FloatABI::Hard}}};

static const Spellings<FPOpFusion::FPOpFusionMode> fusion_modes{
    "kind of fusion",
    {{"fast", FPOpFusion::Fast}, {"on", FPOpFusion::Standard}, {"off", FPOpFusion::Strict}}};

static const Spellings<DebugCompressionType> compressions{
    "compression", {{"zlib", DebugCompressionType::Zlib}, {"zstd", DebugCompressionType::Zstd}}};

static const Spellings<ExceptionHandling> exception_models{
    "exception model",
    {{"dwarf", ExceptionHandling::DwarfCFI},
     {"sjlj", ExceptionHandling::SjLj},
     {"arm", ExceptionHandling::ARM},
     {"wineh", ExceptionHandling::WinEH},
     {"wasm", ExceptionHandling::Wasm},
     {"wasm-exnref", ExceptionHandling::Wasm}}};

template <class Enum>
static std::optional<Enum> choice(const Spellings<Enum> &spellings, const Choice &setting) {
  return setting ? std::optional(spellings.named(*setting)) : std::nullopt;
}

static VectorLibrary vector_library_of(const LibrarySettings &settings) {
  return choice(vector_libraries, settings.vector_library).value_or(VectorLibrary::NoLibrary);
}

/// Whatever has no setting is as llc has it.
static TargetOptions options_for(const Triple &triple, const TargetSettings &settings) {
  TargetOptions options;
  options.FloatABIType = choice(float_abis, settings.float_abi).value_or(FloatABI::Default);
  options.AllowFPOpFusion = fusion_modes.named(settings.fp_fusion);
  options.NoInfsFPMath = settings.no_infs;
  options.NoNaNsFPMath = settings.no_nans;
  options.NoSignedZerosFPMath = settings.no_signed_zeros;
  options.NoTrappingFPMath = settings.no_trapping_math;
  options.HonorSignDependentRoundingFPMathOption = settings.sign_dependent_rounding;
  options.GuaranteedTailCallOpt = settings.guaranteed_tail_calls;
  options.EnableFastISel = settings.fast_isel;
  options.UseInitArray = settings.init_array;
  options.NoZerosInBSS = !settings.zeros_in_bss;
  options.DisableIntegratedAS = !settings.integrated_assembler;
  options.TrapUnreachable = settings.trap_unreachable;
  options.FunctionSections = settings.function_sections;
  options.DataSections = settings.data_sections || triple.hasDefaultDataSections();
  options.EmulatedTLS = settings.emulated_tls || triple.hasDefaultEmulatedTLS();
  options.EnableTLSDESC = triple.hasDefaultTLSDESC();
  options.VecLib = vector_library_of(settings.library);
  options.ExceptionModel =
      choice(exception_models, settings.exception_model).value_or(ExceptionHandling::None);
  options.MCOptions.ABIName = settings.abi;
  options.MCOptions.AsmVerbose = settings.assembly_comments;
  options.MCOptions.PreserveAsmComments = true;
  options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DefaultDwarfDirectory;
  options.MCOptions.CompressDebugSections =
      choice(compressions, settings.compress_debug_sections).value_or(DebugCompressionType::None);
  return options;
}

std::shared_ptr<TargetMachine> create_machine(const TargetSettings &settings) {
  Triple triple(settings.triple);
  WasmSwitches switches(settings);
  return std::shared_ptr<TargetMachine>(find_target(triple).createTargetMachine(
      triple, settings.cpu, settings.features, options_for(triple, settings),
      choice(relocation_models, settings.relocation), choice(code_models, settings.code_model),
      CodeGenOptLevel(std::min(settings.level, 3u))));
}

TargetLibraryInfoImpl library_info_for(const Triple &triple, const LibrarySettings &settings) {
  TargetLibraryInfoImpl info(triple, vector_library_of(settings));
  auto function_named = [&](StringRef name) {
    LibFunc function;
    if (!info.getLibFunc(name, function))
      refuse("unknown library function '", name, "'");
    return function;
  };
  if (settings.freestanding)
    info.disableAllFunctions();
  for (StringRef name : settings.disabled)
    info.setUnavailable(function_named(name));
  for (auto &[name, new_name] : settings.renamed)
    info.setAvailableWithName(function_named(name), new_name);
  return info;
}

/// Each function that LLVM knows, with its name in the target's library, or None if it is not
/// there.
static nb::dict library_functions(std::string triple, const LibrarySettings &settings) {
  TargetLibraryInfoImpl details = library_info_for(Triple(triple), settings);
  TargetLibraryInfo info(details);
  nb::dict names;
  for (unsigned index = NotLibFunc + 1; index < NumLibFuncs; ++index) {
    auto function = LibFunc(index);
    names[from_text(info.getStandardName(function))] =
        info.has(function) ? from_text(info.getName(function)) : none();
  }
  return names;
}

std::shared_ptr<TargetMachine> machine_for(const TargetSettings &settings) {
  constexpr size_t most_kept = 16;
  // A lazy function may be first called as its thread ends, after the cache is destroyed.
  thread_local bool is_destroyed = false;
  struct Cache : StringMap<std::shared_ptr<TargetMachine>> {
    ~Cache() { is_destroyed = true; }
  };
  if (is_destroyed)
    return create_machine(settings);
  thread_local Cache machines;
  std::string key = wire::encode(options_set(), settings);
  if (auto known = machines.lookup(key))
    return known;
  if (machines.size() == most_kept)
    machines.clear();
  auto machine = create_machine(settings);
  return machines[key] = machine;
}

static nb::object host_triple() {
  Triple triple(sys::getProcessTriple());
  // The vendor would be whoever built LLVM.
  if (triple.isOSLinux())
    triple.setVendorName("unknown");
  return from_text(triple.str());
}

static nb::tuple describe_triple(std::string text) {
  Triple triple(Triple::normalize(text));
  find_target(triple);
  return nb::make_tuple(
      from_text(triple.str()), from_text(Triple::getArchTypeName(triple.getArch())),
      from_text(Triple::getOSTypeName(triple.isMacOSX() ? Triple::MacOSX : triple.getOS())),
      from_text(Triple::getObjectFormatTypeName(triple.getObjectFormat())));
}

static nb::tuple processors_and_features(std::string text) {
  Triple triple(text);
  std::unique_ptr<MCSubtargetInfo> info(find_target(triple).createMCSubtargetInfo(triple, "", ""));
  auto key = [](const auto &entry) { return from_text(entry.Key); };
  return nb::make_tuple(tuple_of(info->getAllProcessorDescriptions(), key),
                        tuple_of(info->getAllProcessorFeatures(), key));
}

static nb::tuple enabled_features(std::string text, std::string cpu, std::string features) {
  Triple triple(text);
  std::unique_ptr<MCSubtargetInfo> info(
      find_target(triple).createMCSubtargetInfo(triple, cpu, features));
  if (!info)
    fail(ErrorKind::Compile, "LLVM cannot set up the CPU '", cpu, "' for ", text);
  return tuple_of(info->getEnabledProcessorFeatures(),
                  [](const auto &entry) { return from_text(entry.Key); });
}

static nb::object name_of_model(ExceptionHandling model) {
  switch (model) {
  case ExceptionHandling::DwarfCFI:
    return from_text("dwarf");
  case ExceptionHandling::SjLj:
    return from_text("sjlj");
  case ExceptionHandling::ARM:
    return from_text("arm");
  case ExceptionHandling::WinEH:
    return from_text("wineh");
  default:
    return none();
  }
}

/// The environment, whether thread-locals are emulated, and the exception model that LLVM assumes,
/// if it is one that a target can ask for.
static nb::tuple triple_details(std::string text) {
  Triple triple(text);
  return nb::make_tuple(from_text(Triple::getEnvironmentTypeName(triple.getEnvironment())),
                        triple.hasDefaultEmulatedTLS(),
                        name_of_model(triple.getDefaultExceptionHandling()));
}

/// For a 32-bit Arm triple and a CPU, or else the triple's own: that CPU, its architecture and
/// the version of that, the ABI, and the features of the CPU's extensions and of its FPU.
static nb::tuple arm_defaults(std::string text, std::string chosen_cpu) {
  Triple triple(text);
  StringRef cpu = chosen_cpu.empty() ? ARM::getARMCPUForArch(triple) : StringRef(chosen_cpu);
  ARM::ArchKind kind = ARM::parseCPUArch(cpu);
  if (kind == ARM::ArchKind::INVALID)
    kind = ARM::parseArch(triple.getArchName());
  if (kind == ARM::ArchKind::INVALID)
    kind = ARM::parseCPUArch(ARM::getARMCPUForArch(triple));
  std::vector<StringRef> extensions, fpu;
  ARM::getExtensionFeatures(ARM::getDefaultExtensions(cpu, kind), extensions);
  ARM::getFPUFeatures(ARM::getDefaultFPU(cpu, kind), fpu);
  StringRef architecture = ARM::getArchName(kind);
  return nb::make_tuple(from_text(cpu), from_text(architecture),
                        ARM::parseArchVersion(architecture),
                        from_text(ARM::computeDefaultTargetABI(triple)),
                        tuple_of(extensions, from_text), tuple_of(fpu, from_text));
}

namespace {

/// Whether the back end has kept what it was asked for.
struct KeptModels {
  bool relocation, code_model;
  LLFORGE_RECORD(KeptModels, relocation, code_model)
};

/// LLVM ends the process over options that do not go together, so a worker tries them first.
struct TryMachine {
  TargetSettings settings;
  LLFORGE_RECORD(TryMachine, settings)

  KeptModels run() const {
    SoundContext context;
    Module module("", context);
    auto machine = create_machine(settings);
    machine->getSubtargetImpl(*Function::Create(FunctionType::get(Type::getVoidTy(context), false),
                                                Function::ExternalLinkage, "f", module));
    auto code_model = choice(code_models, settings.code_model);
    return {machine->getRelocationModel() == choice(relocation_models, settings.relocation),
            !code_model || machine->getCodeModel() == *code_model};
  }
};
LLFORGE_JOB(TryMachine)

} // namespace

static nb::tuple architectures() {
  register_targets();
  nb::list names;
  for (const Target &target : TargetRegistry::targets())
    names.append(nb::make_tuple(
        from_text(Triple::getArchTypeName(Triple::getArchTypeForLLVMName(target.getName()))),
        from_text(target.getShortDescription())));
  return nb::tuple(names);
}

void bind_machines(nb::module_ &m) {
  m.def("host_triple", host_triple);
  m.def("host_cpu", [] { return from_text(sys::getHostCPUName()); });
  m.def("host_features", [] {
    return tuple_of(sys::getHostCPUFeatures(), [](auto &entry) {
      return from_text(message(entry.second ? "+" : "-", entry.first()));
    });
  });
  def(m, "describe_triple", describe_triple);
  def(m, "triple_details", triple_details);
  def(m, "processors_and_features", processors_and_features);
  def(m, "enabled_features", enabled_features);
  def(m, "arm_defaults", arm_defaults);
  def_job<TryMachine>(m);
  def(m, "architectures", architectures);
  def(m, "library_functions", library_functions);
  def(m, "default_layout", [](std::string triple) {
    find_target(Triple(triple));
    return from_text(Triple(triple).computeDataLayout());
  });
  def(m, "machine_layout", [](const TargetSettings &settings) {
    return from_text(machine_for(settings)->createDataLayout().getStringRepresentation());
  });
}

} // namespace llforge
