// What Mach-O's objects and names mean to the loader.
#pragma once

#include "binding/errors.h"

#include <llvm/BinaryFormat/Magic.h>

namespace llforge {

inline bool is_macho(StringRef object) {
  return identify_magic(object) == file_magic::macho_object;
}

/// The name that IR has for a symbol. Mach-O puts `_` before a name, unless that starts with "\1".
inline std::string ir_name_of_macho_symbol(StringRef symbol) {
  return symbol.consume_front("_") ? symbol.str() : "\1" + symbol.str();
}

} // namespace llforge
