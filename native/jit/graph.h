// One object on its way through JITLink.
#pragma once

#include "jit/image.h"
#include "jit/relocations.h"

#include <llvm/ExecutionEngine/JITLink/JITLink.h>

namespace llforge {

/// A reference to a thread-local, which the loader fills in itself.
struct TLSFixup {
  RelocationKind kind;
  unsigned section;
  uint64_t offset;
  int64_t addend;
  const ElfObject::Symbol *target;
};

/// Constructing it takes the link up to where JITLink asks for memory. The loader then places the
/// blocks of all objects, and `finish` lets JITLink go on.
class ObjectGraph : jitlink::JITLinkMemoryManager {
public:
  ObjectGraph(StringRef object, const LinkPlan &plan);

  /// The blocks to place, in the object's order; then those that JITLink has added.
  std::vector<jitlink::Block *> blocks() const;

  /// The header of the section that `block` is, or null.
  const ElfObject::Section *section_of(const jitlink::Block &block) const;

  /// Notes where the blocks have been put, and what that makes of the object's symbols.
  void record_places(LoadedImage &image);

  /// Applies the relocations, with `address_of` for the symbols that come from elsewhere.
  void finish(function_ref<uint64_t(StringRef)> address_of);

  static constexpr StringLiteral frames_section = ".eh_frame";

private:
  struct Context;
  using JITLinkMemoryManager::allocate;
  using JITLinkMemoryManager::deallocate;

  void number_sections();
  void adapt_symbols();
  void adapt_relocations(const ElfObject::Section &table);
  void keep_what_is_not_discarded();
  void redirect_bound_symbols();
  void add_ifunc_stubs();
  void size_commons();
  void raise_failure();
  void allocate(const jitlink::JITLinkDylib *, jitlink::LinkGraph &, OnAllocatedFunction) override;
  void deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction) override;

  const LinkPlan &plan;
  std::string content; // A copy, edited into a form that JITLink takes.

public:
  const ElfObject elf;
  std::vector<uint64_t> section_addresses; // After `record_places`; 0 for what is not loaded.
  std::vector<TLSFixup> tls_fixups;
  /// Where the code must lie for its short references to reach.
  platform::AddressRange reach;

private:
  jitlink::LinkGraph *graph = nullptr; // JITLink owns it, until `finish`.
  DenseMap<const jitlink::Block *, unsigned> section_indices;
  DenseSet<unsigned> discarded;
  DenseSet<std::pair<uint64_t, StringRef>> ifuncs; // The address and name of each.
  SmallVector<jitlink::Symbol *, 0> ifunc_slots;
  SmallVector<std::pair<StringRef, uint64_t>, 0> absolute_symbols;
  std::string failure;
  OnAllocatedFunction resume;
};

} // namespace llforge
