// Which registers carry a function's values: a job, since it sets up a code generator.
#include "ir/ir.h"
#include "jit/prepare.h"

#include <llvm/CodeGen/Analysis.h>
#include <llvm/CodeGen/TargetLowering.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace llforge {

/// Returns the number and type of the registers of each value that the function `name` passes.
static nb::list passing_registers(nb::bytes bitcode, nb::dict settings, nb::str name) {
  auto machine = machine_for(settings);
  SoundContext context;
  auto module = read_bitcode(to_bytes(bitcode), "", context);
  module->setDataLayout(machine->createDataLayout());
  prepare_for_jit(*module, *machine, /*for_stubs=*/false);
  const Function &function = *module->getFunction(to_text(name));
  const TargetLowering &lowering = *machine->getSubtargetImpl(function)->getTargetLowering();
  CallingConv::ID convention = function.getCallingConv();
  nb::list registers;
  for (Type *type : function.getFunctionType()->subtypes()) {
    SmallVector<EVT> values;
    ComputeValueVTs(lowering, module->getDataLayout(), type, values);
    for (EVT value : values)
      registers.append(nb::make_tuple(
          lowering.getNumRegistersForCallingConv(context, convention, value),
          int(lowering.getRegisterTypeForCallingConv(context, convention, value).SimpleTy)));
  }
  return registers;
}

void bind_passing(nb::module_ &m) { m.def("passing_registers", passing_registers); }

} // namespace llforge
