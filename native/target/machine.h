#pragma once

#include "binding/records.h"
#include "target/settings.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Target/TargetMachine.h>

namespace llforge {

/// Each thread keeps its own machines, since making one is slow and using one is not thread-safe.
std::shared_ptr<TargetMachine> machine_for(const TargetSettings &settings);

/// A machine that no other work has left its state in.
std::shared_ptr<TargetMachine> create_machine(const TargetSettings &settings);

/// What the settings say of the C library and the vector maths library.
TargetLibraryInfoImpl library_info_for(const Triple &triple, const LibrarySettings &settings);

/// Raises CompileError if LLVM has no target for `triple`.
const Target &find_target(const Triple &triple);

} // namespace llforge
