// What the loader must know of this architecture's relocations. JITLink applies all but those of
// thread-locals, for which it would need ORC's runtime.
#pragma once

#include "jit/elf.h"

namespace llforge {

enum class RelocationUse {
  Other,
  Near,           // The target must lie within 2 GB.
  Low,            // The target must lie in the lowest 2 GB.
  TLSIndex,       // The address of a TLSIndex of the target.
  TLSDescriptor,  // The address of a TLSDescriptor of the target.
  TLSModuleIndex, // The address of a TLSIndex of the start of this object's thread-locals.
  TLSOffset,      // The target's offset from there.
  StaticTLSSlot,  // The address of a word that holds its offset from the thread pointer.
  StaticTLSOffset // That offset itself.
};

/// How that number is written. All but the first two are immediates of AArch64's instructions.
enum class RelocationField { Whole, Distance, PageDistance, Low12, Low12InWords, Only12, High12 };

struct RelocationKind {
  bool is_thread_local() const { return use >= RelocationUse::TLSIndex; }

  RelocationUse use;
  unsigned width; // In bytes.
  RelocationField field = RelocationField::Whole;
};

RelocationKind kind_of(const ElfObject::Relocation &relocation);

/// A type of relocation that JITLink passes over.
extern const unsigned ignored_relocation;

/// Writes `value` at `place`. Returns false if it does not fit.
bool fill_in(char *place, RelocationKind kind, int64_t value);

/// Changes a relocation of `code` that JITLink would reject or get wrong for one that it gets
/// right.
void make_linkable(ElfObject::Relocation &relocation, StringRef code);

} // namespace llforge
