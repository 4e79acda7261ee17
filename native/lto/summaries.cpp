// Writing a module as LTO wants it: with a target, a symbol table, and a summary.
#include "ir/ir.h"
#include "target/machine.h"
#include "target/preemption.h"
#include "worker/jobs.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Bitcode/BitcodeWriterPass.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/IPO/ThinLTOBitcodeWriter.h>
#include <llvm/Transforms/Utils/CanonicalizeAliases.h>
#include <llvm/Transforms/Utils/NameAnonGlobals.h>

namespace llforge {
namespace {

void erase_flag(Module &module, StringRef name) {
  NamedMDNode *flags = module.getModuleFlagsMetadata();
  if (!flags)
    return;
  auto all = to_vector(flags->operands());
  flags->clearOperands();
  for (MDNode *flag : all)
    if (!flag->getOperand(1).equalsStr(name))
      flags->addOperand(flag);
}

/// What an earlier writer noted for another kind of LTO, or for the other half of a split unit.
void forget_earlier_writing(Module &module) {
  erase_flag(module, "ThinLTO");
  for (StringRef name : {"cfi.functions", "aliases", "symvers"})
    if (NamedMDNode *list = module.getNamedMetadata(name);
        list && module.getModuleFlag("EnableSplitLTOUnit"))
      module.eraseNamedMetadata(list);
}

/// The modules of one link must agree on these. Only one with type metadata is really split.
void settle_flags(Module &module, bool is_thin) {
  erase_flag(module, "UnifiedLTO");
  erase_flag(module, "EnableSplitLTOUnit");
  if (is_thin)
    module.addModuleFlag(Module::Error, "EnableSplitLTOUnit", uint32_t(1));
}

/// LLVM writes a summary that refers to such an ifunc, but crashes when it uses one.
bool takes_address_of_ifunc(const Module &module) {
  auto is_call = [](const Use &use) {
    auto *call = dyn_cast<CallBase>(use.getUser());
    return call && call->isCallee(&use);
  };
  return any_of(module.ifuncs(), [&](auto &ifunc) { return !all_of(ifunc.uses(), is_call); });
}

void write_with_summary(Module &module, bool is_thin, raw_ostream &out) {
  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.crossRegisterProxies(loops, functions, components, modules);
  // A summary knows globals by name, and an alias only as another name for a whole object.
  ModulePassManager passes;
  passes.addPass(CanonicalizeAliasesPass());
  passes.addPass(NameAnonGlobalPass());
  if (is_thin) {
    passes.addPass(ThinLTOBitcodeWriterPass(out, nullptr));
  } else {
    module.addModuleFlag(Module::Error, "ThinLTO", uint32_t(0));
    passes.addPass(BitcodeWriterPass(out, false, /*EmitSummaryIndex=*/true));
  }
  passes.run(module, modules);
}

/// This is a job because a symbol table needs the module's assembly parsed, which LLVM may exit on.
struct WriteForLTO {
  Bytes bitcode;
  std::string triple, layout;
  bool is_thin;
  std::optional<std::string> product; // Of a link of our own: "executable" or "shared".
  LLFORGE_RECORD(WriteForLTO, bitcode, triple, layout, is_thin, product)

  Bytes run() const {
    std::vector<Diagnostic> diagnostics;
    SoundContext context;
    collect_diagnostics(context, diagnostics);
    auto module = read_bitcode(bitcode, "", context);
    find_target(Triple(triple));
    module->setTargetTriple(Triple(triple));
    module->setDataLayout(check(DataLayout::parse(layout), ErrorKind::Operand));
    forget_earlier_writing(*module);
    if (product) {
      settle_flags(*module, is_thin);
      loosen_symbols(*module, product == "shared");
    }
    Bytes written;
    raw_string_ostream out(written);
    // Modules that are about to be merged gain nothing by a summary.
    if ((product && !is_thin) || takes_address_of_ifunc(*module))
      WriteBitcodeToFile(*module, out);
    else
      write_with_summary(*module, is_thin, out);
    raise_reported_errors(diagnostics, ErrorKind::Compile);
    return written;
  }
};
LLFORGE_JOB(WriteForLTO)

} // namespace

void bind_summaries(nb::module_ &m) { def_job<WriteForLTO>(m); }

} // namespace llforge
