#pragma once

#include "binding/python.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Target/TargetMachine.h>

namespace llforge {

/// The target machine for the settings that llforge.Target gives as a dict. Each thread keeps its
/// own, since making one is slow and using one is not thread-safe.
std::shared_ptr<TargetMachine> machine_for(nb::handle settings);

/// A machine that no other work has left its state in.
std::shared_ptr<TargetMachine> create_machine(nb::handle settings);

/// What the settings say of the C library and the vector maths library.
TargetLibraryInfoImpl library_info_for(nb::handle settings);

/// Raises CompileError if LLVM has no target for `triple`.
const Target &find_target(const Triple &triple);

} // namespace llforge
