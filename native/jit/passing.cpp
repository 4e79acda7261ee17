// Which registers carry a function's values: a job, since it sets up a code generator.
#include "ir/ir.h"
#include "jit/prepare.h"
#include "worker/jobs.h"

#include <llvm/CodeGen/Analysis.h>
#include <llvm/CodeGen/TargetLowering.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace llforge {

namespace {

/// Gives the number and type of the registers of each value that the function `name` passes.
struct FindRegisters {
  Bytes bitcode;
  TargetSettings settings;
  std::string name;
  LLFORGE_RECORD(FindRegisters, bitcode, settings, name)

  std::vector<std::pair<unsigned, int>> run() const {
    auto machine = machine_for(settings);
    SoundContext context;
    auto module = read_bitcode(bitcode, "", context);
    module->setDataLayout(machine->createDataLayout());
    prepare_for_jit(*module, *machine, /*for_stubs=*/false);
    const Function &function = *module->getFunction(name);
    const TargetLowering &lowering = *machine->getSubtargetImpl(function)->getTargetLowering();
    CallingConv::ID convention = function.getCallingConv();
    std::vector<std::pair<unsigned, int>> registers;
    for (Type *type : function.getFunctionType()->subtypes()) {
      SmallVector<EVT> values;
      ComputeValueVTs(lowering, module->getDataLayout(), type, values);
      for (EVT value : values)
        registers.emplace_back(
            lowering.getNumRegistersForCallingConv(context, convention, value),
            lowering.getRegisterTypeForCallingConv(context, convention, value).SimpleTy);
    }
    return registers;
  }
};
LLFORGE_JOB(FindRegisters)

} // namespace

void bind_passing(nb::module_ &m) { def_job<FindRegisters>(m); }

} // namespace llforge
