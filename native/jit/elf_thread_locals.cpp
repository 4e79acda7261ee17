// ELF's references to thread-locals. JITLink would need ORC's runtime for them.
#include "jit/elf_graph.h"

namespace llforge {

Definition ElfGraph::resolve_thread_local(ImageLink &link, const ElfObject::Symbol &symbol) const {
  LoadedImage &image = link.loaded_image();
  Definition target;
  unsigned section = elf.section_of(symbol);
  if (symbol.getBinding() != ELF::STB_LOCAL)
    target = link.resolve(elf.name_of(symbol));
  else if (image.tls && (elf.section(section).sh_flags & ELF::SHF_TLS))
    target = {image.tls->offset_of(section_addresses[section] + symbol.st_value), 0, false,
              image.tls};
  if (!target.tls && !target.address && symbol.isUndefined()) // A weak one, which is missing.
    target.tls = TLSModule::of_missing_symbols();
  if (!target.tls)
    fail(ErrorKind::Link, "it uses @", elf.name_of(symbol),
         " as a thread-local, but that is an ordinary symbol");
  if (target.tls != image.tls && !is_contained(image.foreign_tls, target.tls))
    image.foreign_tls.push_back(target.tls);
  return target;
}

void ElfGraph::relocate_thread_locals(ImageLink &link) {
  const LoadedImage &image = link.loaded_image();
  // Several instructions may each hold a part of one slot's address.
  std::map<std::tuple<RelocationUse, const TLSModule *, int64_t>, char *> slots;
  for (const TLSFixup &fixup : tls_fixups) {
    if (!section_addresses[fixup.section])
      continue;
    Definition target = resolve_thread_local(link, *fixup.target);
    StringRef name = elf.name_of(*fixup.target);
    bool is_distance = fixup.kind.field == RelocationField::Distance;
    int64_t value = target.address + (is_distance ? 0 : fixup.addend);
    auto slot_with = [&](auto content) {
      char *&slot = slots[{fixup.kind.use, target.tls.get(), value}];
      if (!slot)
        memcpy(slot = link.take_tls_slot(), &content, sizeof content);
      return reinterpret_cast<int64_t>(slot);
    };
    // Offsets count from the image's own block, or from the first that it refers to.
    const auto &base = image.tls ? image.tls : image.foreign_tls.front();
    TLSIndex index{target.tls.get(), uint64_t(value)};
    switch (fixup.kind.use) {
    case RelocationUse::TLSIndex:
      value = slot_with(index);
      break;
    case RelocationUse::TLSDescriptor:
      value = slot_with(TLSDescriptor{elf_descriptor_function(), index});
      break;
    case RelocationUse::TLSModuleIndex:
      value = slot_with(TLSIndex{base.get(), 0});
      break;
    case RelocationUse::TLSOffset:
      if (target.tls != base)
        value += link.static_offset_of(target.tls, name) - link.static_offset_of(base, name);
      break;
    case RelocationUse::StaticTLSSlot:
      value = slot_with(value + link.static_offset_of(target.tls, name));
      break;
    default:
      value += link.static_offset_of(target.tls, name);
    }
    char *place = reinterpret_cast<char *>(section_addresses[fixup.section]) + fixup.offset;
    if (!fill_in(place, fixup.kind, value + (is_distance ? fixup.addend : 0)))
      fail(ErrorKind::Link, "the thread-local @", name, " is out of range");
  }
}

} // namespace llforge
