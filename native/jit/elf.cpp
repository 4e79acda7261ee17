#include "jit/elf.h"

namespace llforge {

template <class T> static T valid(Expected<T> result) {
  return check(std::move(result), ErrorKind::Link, "invalid object file: ");
}

ElfObject::ElfObject(StringRef content) : file(valid(object::ELFFile<Format>::create(content))) {
  sections = valid(file.sections());
  section_names = valid(file.getSectionStringTable(sections));
  for (const Section &section : sections) {
    if (section.sh_type == ELF::SHT_SYMTAB) {
      symbols = valid(file.symbols(&section));
      symbol_names = valid(file.getStringTableForSymtab(section, sections));
    }
    if (section.sh_type == ELF::SHT_SYMTAB_SHNDX)
      large_section_indices = valid(file.getSHNDXTable(section, sections));
  }
}

StringRef ElfObject::name_of(const Section &section) const {
  return valid(file.getSectionName(section, section_names));
}

StringRef ElfObject::name_of(const Symbol &symbol) const {
  return symbol.getType() == ELF::STT_SECTION ? name_of(section(section_of(symbol)))
                                              : valid(symbol.getName(symbol_names));
}

unsigned ElfObject::section_of(const Symbol &symbol) const {
  unsigned index = valid(file.getSectionIndex(symbol, symbols, large_section_indices));
  return &section(index) - sections.data();
}

ArrayRef<ElfObject::Relocation> ElfObject::relocations_in(const Section &table) const {
  return valid(file.relas(table));
}

const ElfObject::Section &ElfObject::section(size_t index) const {
  if (index >= sections.size())
    fail(ErrorKind::Link, "invalid object file: it has no section ", index);
  return sections[index];
}

const ElfObject::Symbol &ElfObject::symbol(size_t index) const {
  if (index >= symbols.size())
    fail(ErrorKind::Link, "invalid object file: it has no symbol ", index);
  return symbols[index];
}

void ElfObject::for_each_comdat(function_ref<void(StringRef, ArrayRef<Format::Word>)> visit) const {
  for (const Section &group : sections) {
    if (group.sh_type != ELF::SHT_GROUP)
      continue;
    auto words = valid(file.getSectionContentsAsArray<Format::Word>(group));
    if (!words.empty() && (words[0] & ELF::GRP_COMDAT))
      visit(name_of(symbol(group.sh_info)), words.drop_front());
  }
}

} // namespace llforge
