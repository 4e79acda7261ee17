// gdb's JIT interface, which lldb follows too: a list of the objects that are in memory.
#pragma once

#include "binding/prelude.h"

#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>

namespace llforge {

/// Keeps an object on the list. ORC's own plug-in never takes one off. The GIL guards the list.
class DebuggerEntry {
public:
  /// The headers of `object` give the addresses of its sections.
  explicit DebuggerEntry(std::string object);
  DebuggerEntry(const DebuggerEntry &) = delete;
  ~DebuggerEntry();

  const std::string object;

private:
  jit_code_entry entry;
};

} // namespace llforge
