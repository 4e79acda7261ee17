// Code generation: a job that takes bitcode and touches no live module, so it can run in a worker.
#include "ir/ir.h"
#include "jit/prepare.h"
#include "options.h"
#include "target/machine.h"
#include "target/parts.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Analysis/RuntimeLibcallInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCSubtargetInfo.h>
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

/// The options that LLVM takes from the IR, and not from its target machine.
struct OptionsInIR {
  explicit OptionsInIR(nb::handle settings)
      : trap_function(to_text(settings["trap_function"])),
        stack_alignment(to_integer<unsigned>(settings["stack_alignment"])),
        pie(to_bool(settings["pie"])) {
    for (nb::handle pair : to_tuple(settings["function_attributes"]))
      attributes.emplace_back(to_text(pair[0]), to_text(pair[1]));
  }

  void apply(Module &module) const {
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
  unsigned stack_alignment;
  bool pie;
};

/// As llc does. Some back ends look only at the attributes.
void name_cpu_in_functions(Module &module, const TargetMachine &machine) {
  StringRef cpu = machine.getTargetCPU(), features = machine.getTargetFeatureString();
  for (Function &function : module) {
    if (!cpu.empty() && !function.hasFnAttribute("target-cpu"))
      function.addFnAttr("target-cpu", cpu);
    StringRef own = function.getFnAttribute("target-features").getValueAsString();
    if (!features.empty())
      function.addFnAttr("target-features", message(own, own.empty() ? "" : ",", features));
  }
}

void check_cpu(const Function &function, StringRef cpu, const TargetMachine &machine) {
  const Triple &triple = machine.getTargetTriple();
  if (!machine.getMCSubtargetInfo()->isCPUStringValid(cpu)) {
    auto known = map_to_vector(machine.getMCSubtargetInfo()->getAllProcessorDescriptions(),
                               [](auto &entry) { return StringRef(entry.Key); });
    fail(ErrorKind::Compile, &function, " asks for the CPU '", cpu, "', which ", triple.str(),
         " does not have", suggestion(cpu, known));
  }
  std::unique_ptr<MCSubtargetInfo> info(machine.getTarget().createMCSubtargetInfo(triple, cpu, ""));
  if (triple.getArch() == Triple::x86_64 && !info->checkFeatures("+64bit"))
    fail(ErrorKind::Compile, &function, " asks for the CPU '", cpu,
         "', which cannot run the 64-bit ", "code of ", triple.str());
}

/// Instruction selection counts the scalars of a value in 16 bits.
class AggregateLimit {
public:
  void check(const Instruction &inst) {
    auto *store = dyn_cast<StoreInst>(&inst);
    Type *type = store ? store->getValueOperand()->getType() : inst.getType();
    if (scalars_in(type) > most)
      fail(ErrorKind::Compile, inst.getFunction(), " handles a value of type ", type,
           ", but LLVM can compile none of more than ", most,
           " elements; copy or fill it with llvm.memcpy or llvm.memset");
  }

private:
  static constexpr uint64_t most = UINT16_MAX;

  uint64_t scalars_in(Type *type) {
    if (!type->isAggregateType())
      return 1;
    if (auto known = counts.find(type); known != counts.end())
      return known->second;
    uint64_t count = 0;
    for (Type *member : type->subtypes())
      count = SaturatingAdd(count, scalars_in(member));
    return counts[type] =
               SaturatingMultiply(count, type->isArrayTy() ? type->getArrayNumElements() : 1);
  }

  DenseMap<Type *, uint64_t> counts;
};

/// Names the cause of failures that LLVM would report obscurely, or not survive.
void check_compilable(Module &module, const TargetMachine &machine) {
  StringSet<> checked_cpus{"", "generic"};
  AggregateLimit limit;
  for (Function &function : module) {
    for (Instruction &inst : instructions(function))
      limit.check(inst);
    if (function.isPresplitCoroutine() && !function.isDeclaration())
      fail(ErrorKind::Compile, &function, " is a coroutine that is not lowered yet; optimize the ",
           "module first, at any level");
    StringRef cpu = function.getFnAttribute("target-cpu").getValueAsString();
    if (!function.isDeclaration() && checked_cpus.insert(cpu).second)
      check_cpu(function, cpu, machine);
  }
}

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
      name_cpu_in_functions(*module, *machine);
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
