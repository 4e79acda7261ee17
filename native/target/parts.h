// Compiling a module in parts, on all cores or lazily.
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

/// What decides how a module is cut into parts.
struct Outline {
  std::vector<std::pair<unsigned, unsigned>>
      functions; // The position and size of each separable one.
  bool takes_block_addresses;
  LLFORGE_RECORD(Outline, functions, takes_block_addresses)
};

Outline outline_of(Module &module);
bool takes_block_addresses(const Module &module);

/// These name labels of another function, or add to the module's one table of stack maps.
bool is_tying_intrinsic(Intrinsic::ID id);

bool needs_shared_name(const GlobalValue &global);

/// The symbol by which other parts know a global. `position` counts over all globals.
std::string shared_name(const GlobalValue &global, size_t position, StringRef tag);

void make_hidden(GlobalValue &global, const Twine &name);

/// Returns the declaration that is left of `global`.
GlobalValue &drop_definition(GlobalValue &global);

/// A debugger would show a variable that is described without an address as optimised out, and
/// not go on to the part that has it.
void describe_only_used_variables(Module &module);

} // namespace llforge
