#pragma once

#include "binding/python.h"

#include <llvm/Target/TargetMachine.h>

namespace llforge {

/// The target machine for the settings that llforge.Target gives as a dict. Each thread keeps its
/// own, since making one is slow and using one is not thread-safe.
std::shared_ptr<TargetMachine> machine_for(nb::handle settings);

} // namespace llforge
