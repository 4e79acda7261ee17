#include "jit/prepare.h"
#include "jit/macho.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

namespace llforge {
namespace {

/// The symbol's definition may turn out to be another unit's, or a stub, at any distance.
void make_preemptible(GlobalValue &global) {
  global.setVisibility(GlobalValue::DefaultVisibility);
  global.setDSOLocal(false);
}

Function *function_named_by(GlobalValue &global) {
  return dyn_cast<Function>(global.stripPointerCastsAndAliases());
}

/// Uses of a local function or alias would go straight to the code, past the stub of its symbol.
void route_through_symbols(Module &module) {
  DenseMap<Function *, GlobalValue *> symbols;
  for (GlobalValue &global : module.global_values())
    if (Function *function = function_named_by(global); function && global.hasExternalLinkage())
      symbols.try_emplace(function, &global);
  for (GlobalValue &global : module.global_values())
    if (GlobalValue *symbol = symbols.lookup(function_named_by(global));
        symbol && global.hasLocalLinkage() && symbol->getType() == global.getType())
      global.replaceUsesWithIf(
          symbol, [](Use &use) { return !isa<GlobalAlias, GlobalIFunc, Function>(use.getUser()); });
}

void leave_out_lacking_features(Module &module, const TargetMachine &machine) {
  LackingFeatures lacking(machine);
  for (Function &function : module)
    if (auto names = lacking.of(function); !names.empty() && !picks_instructions(function)) {
      Attribute own = function.getFnAttribute("target-features");
      StringRef before = own.isValid() ? own.getValueAsString() : machine.getTargetFeatureString();
      function.addFnAttr("target-features",
                         message(before, before.empty() ? "-" : ",-", join(names, ",-")));
    }
}

/// So that a fault comes at once, and its frames can be found and named.
void prepare_for_traps(Function &function) {
  function.setUWTableKind(UWTableKind::Async);
  // A large frame would step over the page that guards the stack, into other memory.
  if (!function.hasFnAttribute("probe-stack"))
    function.addFnAttr("probe-stack", "inline-asm");
  if (function.hasPrivateLinkage())
    function.setLinkage(GlobalValue::InternalLinkage);
}

} // namespace

bool is_python_symbol(StringRef name) {
  name.consume_front("_");
  return name.consume_front("Py") && !name.empty() && (isUpper(name[0]) || name[0] == '_');
}

std::string symbol_name(const GlobalValue &global) {
  static const Triple host(sys::getProcessTriple());
  const Triple &own = global.getParent()->getTargetTriple();
  bool is_for_macho = host.isOSBinFormatMachO() || own.isOSBinFormatMachO();
  StringRef name = global.getName();
  return name.consume_front("\1") && is_for_macho ? ir_name_of_macho_symbol(name) : name.str();
}

ArrayRef<StringRef> LackingFeatures::of(const Function &function) {
  Attribute own_cpu = function.getFnAttribute("target-cpu");
  Attribute own_features = function.getFnAttribute("target-features");
  if (function.isDeclaration() || (!own_cpu.isValid() && !own_features.isValid()))
    return {};
  if (!machine)
    machine = (own_machine = machine_for(*settings)).get();
  StringRef cpu = own_cpu.isValid() ? own_cpu.getValueAsString() : machine->getTargetCPU();
  StringRef features =
      own_features.isValid() ? own_features.getValueAsString() : machine->getTargetFeatureString();
  auto [entry, is_new] = known.try_emplace({cpu, features});
  const MCSubtargetInfo &catalogue = *machine->getMCSubtargetInfo();
  if (!is_new || (!cpu.empty() && !catalogue.isCPUStringValid(cpu)))
    return entry->second;

  // LLVM would print a complaint about what it does not know. Compiling reports that properly.
  auto all = catalogue.getAllProcessorFeatures();
  SmallVector<StringRef> listed;
  for (StringRef feature : split(features, ','))
    if (feature.starts_with("+") || feature.starts_with("-"))
      if (any_of(all, [&](auto &each) { return feature.drop_front() == each.Key; }))
        listed.push_back(feature);
  std::unique_ptr<MCSubtargetInfo> enabled(machine->getTarget().createMCSubtargetInfo(
      machine->getTargetTriple(), cpu, join(listed, ",")));
  static const StringMap<bool> host = sys::getHostCPUFeatures();
  for (const SubtargetFeatureKV &feature : all)
    if (enabled->hasFeature(feature.Value) && host.contains(feature.Key) &&
        !host.lookup(feature.Key))
      entry->second.push_back(feature.Key);
  return entry->second;
}

bool picks_instructions(const Function &function) {
  return any_of(instructions(function), [](const Instruction &inst) {
    auto *call = dyn_cast<CallBase>(&inst);
    const Function *callee = call ? call->getCalledFunction() : nullptr;
    return (call && call->isInlineAsm()) || (callee && callee->isTargetIntrinsic());
  });
}

void prepare_for_jit(Module &module, const TargetMachine &machine, bool for_stubs) {
  if (Function *for_linked_programs = module.getFunction(raise_symbol))
    for_linked_programs->deleteBody();
  // Only the most general way to reach thread-locals works for any number and size of them.
  if (module.getPIELevel() != PIELevel::Default)
    module.setModuleFlag(Module::Max, "PIE Level", uint32_t(PIELevel::Default));
  if (for_stubs)
    route_through_symbols(module);
  for (GlobalValue &global : module.global_values()) {
    if (global.isThreadLocal())
      global.setThreadLocalMode(GlobalValue::GeneralDynamicTLSModel);
    bool may_get_stub = for_stubs && (function_named_by(global) || isa<GlobalIFunc>(global));
    if (!global.hasLocalLinkage() && (global.isDeclarationForLinker() || global.isWeakForLinker() ||
                                      global.hasComdat() || may_get_stub))
      make_preemptible(global);
  }
  for (Function &function : module)
    if (!function.isDeclaration())
      prepare_for_traps(function);
  leave_out_lacking_features(module, machine);
  // On arm64, LLVM writes DWARF call frames only if compact unwind info cannot describe them all.
  if (const Triple &triple = machine.getTargetTriple();
      triple.isOSBinFormatMachO() && triple.isAArch64())
    module.appendModuleInlineAsm(
        ".text\n.p2align 2\nl_needs_dwarf:\n.cfi_startproc\n.cfi_escape 0\nret\n.cfi_endproc");
}

} // namespace llforge
