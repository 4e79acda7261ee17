// Compiling a module in parts, for archives and for the lazy JIT.
#pragma once

#include "binding/fields.h"

namespace llforge {

/// Which definitions of a module to compile.
struct Part {
  std::string tag;                 // Makes the shared names of locals unique to the module.
  bool is_rest;                    // It holds all but `functions`, rather than those alone.
  std::vector<unsigned> functions; // Positions in the module.
  std::string anchor, next_anchor; // A symbol to define, and one for it to refer to; or empty.
  bool reads_all;                  // The module takes addresses of blocks.
  LLFORGE_RECORD(Part, tag, is_rest, functions, anchor, next_anchor, reads_all)
};

/// Reads only as much of `bitcode` as the part needs, and leaves the rest declared.
std::unique_ptr<Module> read_part(StringRef bitcode, const Part &part, LLVMContext &context);

} // namespace llforge
