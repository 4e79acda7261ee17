// Cutting a module into groups that can be optimised apart, and lose nothing by it.
//
// Each definition that must be emitted belongs to one group. A group also gets a copy of all that
// it can reach, so its passes see what they would in the whole module, and no local symbol is ever
// shared. Two groups that both reach something which must exist only once become one.
#pragma once

#include "binding/fields.h"

namespace llforge {

/// Positions among a module's globals.
struct Group {
  std::vector<unsigned>
      emitted; // As they are in the module. Those that may repeat can be in several.
  std::vector<unsigned> borrowed; // Another group's, to learn from and inline.
  LLFORGE_RECORD(Group, emitted, borrowed)
};

/// Reads only as much of `bitcode` as the group needs.
std::unique_ptr<Module> read_group(StringRef bitcode, const Group &group, LLVMContext &context);

} // namespace llforge
