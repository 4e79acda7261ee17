// Code generation: a job that takes bitcode and touches no live module, so it can run in a worker.
#include "ir/ir.h"
#include "target/machine.h"

#include <llvm/Analysis/RuntimeLibcallInfo.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/LegacyPassManager.h>

namespace llforge {

/// In a JIT, what a module does not define for certain may lie anywhere in memory.
static void prepare_for_jit(Module &module) {
  for (GlobalValue &global : module.global_values()) {
    if (global.isDeclarationForLinker() || global.isWeakForLinker()) {
      global.setVisibility(GlobalValue::DefaultVisibility);
      global.setDSOLocal(false);
    }
    if (global.hasCommonLinkage())
      global.setLinkage(GlobalValue::WeakAnyLinkage);
  }
}

static SmallString<0> generate(Module &module, TargetMachine &machine, CodeGenFileType file_type) {
  SmallString<0> code;
  raw_svector_ostream out(code);
  legacy::PassManager passes;
  passes.add(new TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  if (machine.addPassesToEmitFile(passes, out, nullptr, file_type))
    fail("CompileError", "LLVM cannot write ",
         file_type == CodeGenFileType::ObjectFile ? "objects" : "assembly", " for ",
         machine.getTargetTriple().str());
  passes.run(module);
  return code;
}

/// `product` is "object", "assembly" or "jit". Returns the code and any warnings.
static nb::tuple compile(nb::bytes bitcode, nb::dict settings, nb::str product_object) {
  std::shared_ptr<TargetMachine> machine = machine_for(settings);
  std::string product = to_text(product_object);
  StringRef content = to_bytes(bitcode);
  std::vector<Diagnostic> diagnostics;
  SmallString<0> code;
  {
    nb::gil_scoped_release unlocked;
    LLVMContext context;
    collect_diagnostics(context, diagnostics);
    auto module = read_bitcode(content, "", context);
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    if (product == "jit")
      prepare_for_jit(*module);
    code = generate(*module, *machine,
                    product == "assembly" ? CodeGenFileType::AssemblyFile
                                          : CodeGenFileType::ObjectFile);
  }
  // After an error LLVM still writes something, which must not be used.
  raise_reported_errors(diagnostics, "CompileError");
  return nb::make_tuple(from_bytes(code), to_python(diagnostics));
}

void bind_codegen(nb::module_ &m) { m.def("compile", compile); }

} // namespace llforge
