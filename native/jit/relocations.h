// What the loader must know of this architecture's relocations. JITLink applies all but those of
// thread-locals, for which it would need ORC's runtime.
#pragma once

#include "jit/elf.h"

namespace llforge {

enum class RelocationUse {
  Other,
  Near,           // The target must lie within 2 GB.
  Low,            // The target must lie in the lowest 2 GB.
  TLSIndex,       // The distance to a TLSIndex of the target.
  TLSModuleIndex, // The distance to a TLSIndex of the start of this object's thread-locals.
  TLSOffset,      // The target's offset from there.
  StaticTLSSlot,  // The distance to a word that holds its offset from the thread pointer.
  StaticTLSOffset // That offset itself.
};

struct RelocationKind {
  bool is_thread_local() const { return use >= RelocationUse::TLSIndex; }

  RelocationUse use;
  unsigned width; // In bytes.
};

RelocationKind kind_of(const ElfObject::Relocation &relocation);

/// Changes a relocation of `code` that JITLink would reject or get wrong for one that it gets
/// right.
void make_linkable(ElfObject::Relocation &relocation, StringRef code);

} // namespace llforge
