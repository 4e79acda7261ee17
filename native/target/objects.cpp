// Reading object files.
#include "binding/call.h"

#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Object/ObjectFile.h>

namespace llforge {
using namespace object;

template <class T> static T read(Expected<T> result) {
  return check(std::move(result), "LinkError", "invalid object file: ");
}

static std::unique_ptr<ObjectFile> open_object(nb::handle content) {
  return read(ObjectFile::createObjectFile(MemoryBufferRef(to_bytes(content), "")));
}

/// The name, kind, binding, section, offset and size of each symbol.
static nb::list symbols_of(nb::handle content) {
  auto file = open_object(content);
  nb::list symbols;
  for (const SymbolRef &symbol : file->symbols()) {
    uint32_t flags = read(symbol.getFlags());
    if (flags & SymbolRef::SF_FormatSpecific)
      continue;
    bool is_elf = isa<ELFObjectFileBase>(*file);
    SymbolRef::Type type = read(symbol.getType());
    const char *kind = is_elf && ELFSymbolRef(symbol).getELFType() == ELF::STT_TLS ? "thread_local"
                       : is_elf && ELFSymbolRef(symbol).getELFType() == ELF::STT_GNU_IFUNC ? "ifunc"
                       : type == SymbolRef::ST_Function ? "function"
                       : type == SymbolRef::ST_Data     ? "data"
                                                        : "other";
    bool is_unique = is_elf && ELFSymbolRef(symbol).getBinding() == ELF::STB_GNU_UNIQUE;
    const char *binding = flags & (SymbolRef::SF_Weak | SymbolRef::SF_Common) || is_unique ? "weak"
                          : flags & SymbolRef::SF_Global ? "global"
                                                         : "local";
    nb::object section = none();
    if (!(flags & SymbolRef::SF_Undefined)) {
      section_iterator home = read(symbol.getSection());
      section = from_text(home == file->section_end() ? "" : read(home->getName()));
    }
    symbols.append(nb::make_tuple(from_text(read(symbol.getName())), kind, binding, section,
                                  read(symbol.getValue()),
                                  is_elf ? nb::int_(ELFSymbolRef(symbol).getSize()) : none()));
  }
  return symbols;
}

void bind_objects(nb::module_ &m) { def(m, "object_symbols", symbols_of); }

} // namespace llforge
