// An ELF object for this process, as the loader reads it. What is damaged raises LinkError.
#pragma once

#include "binding/errors.h"

#include <llvm/Object/ELF.h>

namespace llforge {

class ElfObject {
public:
  using Format = object::ELFType<endianness::native, true>;
  using Section = Format::Shdr;
  using Symbol = Format::Sym;
  using Relocation = Format::Rela;

  /// `content` must outlive this.
  explicit ElfObject(StringRef content);

  StringRef name_of(const Section &section) const;
  StringRef name_of(const Symbol &symbol) const;

  /// The index of the section that holds `symbol`, or 0.
  unsigned section_of(const Symbol &symbol) const;

  ArrayRef<Relocation> relocations_in(const Section &table) const;
  const Section &section(size_t index) const;
  const Symbol &symbol(size_t index) const;

  /// Calls `visit` with the name and the sections of each comdat.
  void for_each_comdat(function_ref<void(StringRef, ArrayRef<Format::Word>)> visit) const;

  /// For an object whose content is the caller's own copy.
  template <class Entry> static Entry &edit(const Entry &entry) {
    return const_cast<Entry &>(entry);
  }

  ArrayRef<Section> sections;
  ArrayRef<Symbol> symbols;

private:
  object::ELFFile<Format> file;
  StringRef section_names, symbol_names;
  ArrayRef<Format::Word> large_section_indices;
};

} // namespace llforge
