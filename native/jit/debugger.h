// gdb's JIT interface, which lldb follows too: a list of the objects that are in memory.
#pragma once

#include "binding/prelude.h"

#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>

namespace llforge {

/// ORC's own plug-in never takes an object off the list. The GIL guards it.
class DebuggerEntry {
public:
  explicit DebuggerEntry(StringRef object) : object(object) {}
  DebuggerEntry(const DebuggerEntry &) = delete;
  ~DebuggerEntry();

  /// Puts the object on the list, with the addresses that its sections have been given.
  void announce(const StringMap<uint64_t> &sections);

private:
  std::string object;
  jit_code_entry entry{};
};

} // namespace llforge
