#pragma once

#include "jit/graph.h"
#include "jit/relocations.h"

namespace llforge {

class ElfGraph final : public ObjectGraph {
public:
  ElfGraph(StringRef object, const LinkPlan &plan);

  bool is_thread_local(const jitlink::Block &block) const override;
  size_t tls_slots_needed() const override { return tls_fixups.size(); }
  void record_places(LoadedImage &image) override;
  void relocate_thread_locals(ImageLink &link) override;
  void announce(ImageLink &link) override;

private:
  /// A reference to a thread-local, which JITLink does not get to see.
  struct TLSFixup {
    RelocationKind kind;
    unsigned section;
    uint64_t offset;
    int64_t addend;
    const ElfObject::Symbol *target;
  };

  Definition definition_of(const jitlink::Symbol &symbol, const LoadedImage &image) const override;
  bool is_common(const jitlink::Block &block) const override { return !section_of(block); }
  bool is_discarded(const jitlink::Block &block) const override;
  void adapt_graph() override { add_ifunc_stubs(); }

  void number_sections();
  void adapt_symbols();
  void adapt_relocations(const ElfObject::Section &table);
  void add_ifunc_stubs();
  Definition resolve_thread_local(ImageLink &link, const ElfObject::Symbol &symbol) const;

  /// The header of the section that `block` is, or null.
  const ElfObject::Section *section_of(const jitlink::Block &block) const;

  StringRef original;
  std::string content; // A copy, edited into a form that JITLink takes.
  const ElfObject elf;
  std::vector<uint64_t> section_addresses; // After `record_places`; 0 for what is not loaded.
  std::vector<TLSFixup> tls_fixups;
  DenseMap<const jitlink::Block *, unsigned> section_indices;
  DenseSet<unsigned> discarded;
  DenseSet<std::pair<uint64_t, StringRef>> ifuncs; // The address and name of each.
  SmallVector<jitlink::Symbol *, 0> ifunc_slots;
  SmallVector<std::pair<StringRef, uint64_t>, 0> absolute_symbols;
};

} // namespace llforge
