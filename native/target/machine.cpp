// Targets, and what LLVM knows about them.
#include "target/machine.h"
#include "ir/ir.h"

#include <llvm/IR/BuiltinGCs.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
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

static const Target &find_target(const Triple &triple) {
  register_targets();
  std::string error;
  if (const Target *target = TargetRegistry::lookupTarget(triple, error))
    return *target;
  SmallVector<StringRef> architectures;
  for (int arch = 1; arch <= Triple::LastArchType; ++arch)
    architectures.push_back(Triple::getArchTypeName(Triple::ArchType(arch)));
  fail("CompileError", "LLVM has no target for the triple '", triple.str(), "'",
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

static std::shared_ptr<TargetMachine> create_machine(nb::handle settings) {
  Triple triple(to_text(settings["triple"]));
  TargetOptions options;
  options.UseInitArray = true;
  options.EmulatedTLS = to_bool(settings["emulated_tls"]) || triple.hasDefaultEmulatedTLS();
  options.MCOptions.AsmVerbose = true;
  options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DefaultDwarfDirectory;
  auto level = CodeGenOptLevel(to_unsigned(settings["level"], 3));
  return std::shared_ptr<TargetMachine>(find_target(triple).createTargetMachine(
      triple, to_text(settings["cpu"]), to_text(settings["features"]), options,
      relocation_models.parse(settings["relocation"]), std::nullopt, level));
}

std::shared_ptr<TargetMachine> machine_for(nb::handle settings) {
  constexpr size_t most_kept = 16;
  thread_local StringMap<std::shared_ptr<TargetMachine>> machines;
  std::string key = to_text(nb::repr(settings));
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

void bind_machines(nb::module_ &m) {
  m.def("host_triple", host_triple);
  m.def("host_cpu", [] { return from_text(sys::getHostCPUName()); });
  m.def("host_features", [] {
    return tuple_of(sys::getHostCPUFeatures(), [](auto &entry) {
      return from_text(message(entry.second ? "+" : "-", entry.first()));
    });
  });
  def(m, "describe_triple", describe_triple);
  def(m, "processors_and_features", processors_and_features);
  def(m, "default_layout", [](std::string triple) {
    find_target(Triple(triple));
    return from_text(Triple(triple).computeDataLayout());
  });
  def(m, "machine_layout", [](nb::handle settings) {
    return from_text(machine_for(settings)->createDataLayout().getStringRepresentation());
  });
}

} // namespace llforge
