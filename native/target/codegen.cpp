// Code generation: a job that takes bitcode and touches no live module, so it can run in a worker.
#include "ir/ir.h"
#include "jit/prepare.h"
#include "options.h"
#include "target/compilable.h"
#include "target/machine.h"
#include "target/parts.h"
#include "target/wasm_switches.h"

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

/// The options that LLVM takes from the IR, and not from its target machine.
struct OptionsInIR {
  explicit OptionsInIR(nb::handle settings)
      : trap_function(to_text(settings["trap_function"])),
        default_features(to_text(settings["default_features"])),
        stack_alignment(to_integer<unsigned>(settings["stack_alignment"])),
        pie(to_bool(settings["pie"])), has_code_model(!settings["code_model"].is_none()) {
    for (nb::handle pair : to_tuple(settings["function_attributes"]))
      attributes.emplace_back(to_text(pair[0]), to_text(pair[1]));
  }

  /// For a machine that serves this module alone.
  void fit(Module &module, TargetMachine &machine) const {
    name_cpu_in_functions(module, machine, default_features);
    follow_module_flags(module, machine, has_code_model);
  }

  void apply(Module &module) const {
    fall_back_on_dwarf(module);
    if (stack_alignment)
      module.setModuleFlag(Module::Error, "override-stack-alignment", stack_alignment);
    if (pie) {
      module.setModuleFlag(Module::Min, "PIC Level", PICLevel::BigPIC);
      module.setModuleFlag(Module::Max, "PIE Level", PIELevel::Large);
      for (GlobalValue &global : module.global_values())
        if (!global.isDeclarationForLinker() && !isa<GlobalIFunc>(global))
          global.setDSOLocal(true);
    }
    for (Function &function : module) {
      for (auto &[name, value] : attributes)
        if (!function.hasFnAttribute(name))
          function.addFnAttr(name, value);
      if (!trap_function.empty() &&
          is_contained({Intrinsic::trap, Intrinsic::debugtrap}, function.getIntrinsicID()))
        for (User *call : function.users())
          cast<CallBase>(call)->addFnAttr(
              Attribute::get(module.getContext(), "trap-func-name", trap_function));
    }
  }

  std::vector<std::pair<std::string, std::string>> attributes;
  std::string trap_function;
  std::string default_features;
  unsigned stack_alignment;
  bool pie;
  bool has_code_model;
};

/// The front end may have assumed another kind of output, in which these symbols would be near.
void loosen_symbols(Module &module, Product product) {
  if (product == Product::Shared && module.getPIELevel() != PIELevel::Default)
    module.setModuleFlag(Module::Max, "PIE Level", uint32_t(PIELevel::Default));
  for (GlobalValue &global : module.global_values())
    if (!global.isImplicitDSOLocal() && (product == Product::Shared || global.isDeclaration()))
      global.setDSOLocal(false);
}

SmallString<0> generate(Module &module, TargetMachine &machine,
                        const TargetLibraryInfoImpl &library, CodeGenFileType file_type) {
  SmallString<0> code;
  raw_svector_ostream out(code);
  legacy::PassManager passes;
  const TargetOptions &options = machine.Options;
  passes.add(new TargetLibraryInfoWrapperPass(library));
  passes.add(new RuntimeLibraryInfoWrapper(machine.getTargetTriple(), options.ExceptionModel,
                                           options.FloatABIType, options.EABIVersion,
                                           options.MCOptions.ABIName, options.VecLib));
  bool is_object = file_type == CodeGenFileType::ObjectFile;
  if ((is_object && !machine.getTarget().hasMCAsmBackend()) ||
      machine.addPassesToEmitFile(passes, out, nullptr, file_type))
    fail(ErrorKind::Compile, "LLVM cannot write ", is_object ? "objects" : "assembly", " for ",
         machine.getTargetTriple().str(), is_object ? "; use emit_assembly" : "");
  passes.run(module);
  return code;
}

/// Returns the code and any warnings. `part_fields` is None for the whole module.
nb::tuple compile(nb::bytes bitcode, nb::dict settings, nb::str product_name,
                  nb::handle part_fields) {
  Product product = products.parse(product_name);
  bool for_jit = product >= Product::JIT;
  WasmSwitches switches(settings);
  // Some back ends keep state of the last module in their machine; those of hosts do not.
  auto machine = for_jit ? machine_for(settings) : create_machine(settings);
  TargetLibraryInfoImpl library = library_info_for(settings);
  OptionsInIR options(settings);
  auto part = part_fields.is_none() ? std::nullopt : std::optional(Part(part_fields));
  StringRef content = to_bytes(bitcode);
  std::vector<Diagnostic> diagnostics;
  SmallString<0> code;
  ToolRun tool_run;
  {
    nb::gil_scoped_release unlocked;
    SoundContext context;
    collect_diagnostics(context, diagnostics);
    auto module = part ? read_part(content, *part, context) : read_bitcode(content, "", context);
    if (for_jit && module->getOverrideStackAlignment()) {
      nb::gil_scoped_acquire locked;
      machine = create_machine(settings); // A shared one would remember the alignment.
    }
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    check_compilable(*module, *machine);
    if (for_jit)
      prepare_for_jit(*module, *machine, product == Product::JITWithStubs);
    else
      options.fit(*module, *machine);
    options.apply(*module);
    if (product == Product::Executable || product == Product::Shared)
      loosen_symbols(*module, product);
    code = generate(*module, *machine, library,
                    product == Product::Assembly ? CodeGenFileType::AssemblyFile
                                                 : CodeGenFileType::ObjectFile);
  }
  // After an error LLVM still writes something, which must not be used.
  raise_reported_errors(diagnostics, ErrorKind::Compile);
  return nb::make_tuple(from_bytes(code), to_python(diagnostics));
}

} // namespace

void bind_codegen(nb::module_ &m) {
  m.def("compile", compile, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

} // namespace llforge
