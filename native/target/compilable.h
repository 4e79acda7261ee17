#pragma once

#include "binding/errors.h"

#include <llvm/Target/TargetMachine.h>

namespace llforge {

/// Raises CompileError for what LLVM would report obscurely, not survive, or silently leave out.
void check_compilable(Module &module, const TargetMachine &machine);

} // namespace llforge
