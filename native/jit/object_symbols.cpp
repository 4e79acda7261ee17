// What objects define and need: a job, since the objects may be damaged.
#include "jit/elf.h"
#include "jit/macho.h"
#include "worker/jobs.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Object/MachO.h>

namespace llforge {
namespace {

using Names = std::vector<std::string>;

struct CommonSymbol {
  std::string name;
  uint64_t size, align;
  LLFORGE_RECORD(CommonSymbol, name, size, align)
};

/// llforge.jit.objects.ObjectSymbols is made of these.
struct SymbolLists {
  Names strong, weak;
  std::vector<CommonSymbol> commons;
  Names required, optional, comdats;
  std::vector<std::pair<std::string, std::string>> comdat_of;
  std::vector<Names> aliases;
  Names sections;
  LLFORGE_RECORD(SymbolLists, strong, weak, commons, required, optional, comdats, comdat_of,
                 aliases, sections)
};

/// Gathers the symbols of objects that act as one.
class Reader {
public:
  void read_elf(const ElfObject &object) {
    DenseMap<unsigned, StringRef> comdat_of;
    object.for_each_comdat([&](StringRef name, auto members) {
      comdats.insert(name);
      for (unsigned member : members)
        comdat_of[member] = name;
    });
    for (const ElfObject::Section &section : object.sections)
      if ((section.sh_flags & ELF::SHF_ALLOC) && section.sh_size)
        sections.insert(object.name_of(section));

    Functions functions;
    for (const ElfObject::Symbol &symbol : object.symbols) {
      if (symbol.getBinding() == ELF::STB_LOCAL)
        continue;
      StringRef name = object.name_of(symbol);
      bool is_weak = symbol.getBinding() != ELF::STB_GLOBAL;
      if (symbol.isUndefined()) {
        needed[name] |= !is_weak;
      } else if (symbol.isCommon()) {
        if (symbol.getType() == ELF::STT_TLS || !isPowerOf2_64(symbol.st_value))
          fail(ErrorKind::Link, "the common symbol @", name, " is thread-local or misaligned");
        define_common(name, symbol.st_size, symbol.st_value);
      } else {
        define(name, is_weak);
        unsigned section = object.section_of(symbol);
        if (auto comdat = comdat_of.find(section); comdat != comdat_of.end())
          lists.comdat_of.emplace_back(name, comdat->second);
        // A function without code shares its address with the next, and is not an alias of that.
        if (symbol.getType() == ELF::STT_FUNC && symbol.st_size)
          functions[{section, symbol.st_value, symbol.st_size}].push_back(name);
      }
    }
    note_aliases(functions);
  }

  void read_macho(StringRef content) {
    auto valid = [](auto result) {
      return check(std::move(result), ErrorKind::Link, "invalid object file: ");
    };
    auto file = valid(object::ObjectFile::createMachOObjectFile(MemoryBufferRef(content, "")));
    for (const object::SectionRef &section : file->sections())
      if (StringRef segment = file->getSectionFinalSegmentName(section.getRawDataRefImpl());
          section.getSize() && segment != "__DWARF" && segment != "__LD")
        sections.insert(keep(message(segment, ",", valid(section.getName()))));

    Functions functions;
    for (const object::SymbolRef &symbol : file->symbols()) {
      MachO::nlist_64 entry = file->getSymbol64TableEntry(symbol.getRawDataRefImpl());
      if ((entry.n_type & MachO::N_STAB) || !(entry.n_type & MachO::N_EXT))
        continue;
      StringRef name = keep(ir_name_of_macho_symbol(valid(symbol.getName())));
      if ((entry.n_type & MachO::N_TYPE) != MachO::N_UNDF) {
        define(name, entry.n_desc & MachO::N_WEAK_DEF);
        if (auto home = valid(symbol.getSection()); home != file->section_end() && home->isText())
          functions[{entry.n_sect, entry.n_value, 0}].push_back(name);
      } else if (entry.n_value) {
        define_common(name, entry.n_value, uint64_t(1) << MachO::GET_COMM_ALIGN(entry.n_desc));
      } else {
        needed[name] |= !(entry.n_desc & MachO::N_WEAK_REF);
      }
    }
    note_aliases(functions);
  }

  SymbolLists finish() {
    for (auto [name, is_required] : needed)
      if (!defined.contains(name))
        (is_required ? lists.required : lists.optional).emplace_back(name);
    lists.comdats = Names(comdats.begin(), comdats.end());
    lists.sections = Names(sections.begin(), sections.end());
    return std::move(lists);
  }

private:
  /// By section, address and size.
  using Functions = MapVector<std::tuple<unsigned, uint64_t, uint64_t>, SmallVector<StringRef, 1>>;

  StringRef keep(StringRef name) { return made_names.insert(name).first->getKey(); }

  void define(StringRef name, bool is_weak) {
    defined.insert(name);
    (is_weak ? lists.weak : lists.strong).emplace_back(name);
  }

  void define_common(StringRef name, uint64_t size, uint64_t align) {
    defined.insert(name);
    lists.commons.push_back({name.str(), size, align});
  }

  void note_aliases(const Functions &functions) {
    for (auto &[place, names] : functions)
      if (names.size() > 1)
        lists.aliases.emplace_back(names.begin(), names.end());
  }

  SymbolLists lists;
  StringSet<> made_names;
  DenseSet<StringRef> defined;
  MapVector<StringRef, bool> needed; // With whether it is required.
  SetVector<StringRef> comdats, sections;
};

struct ReadSymbols {
  std::vector<Bytes> objects;
  LLFORGE_RECORD(ReadSymbols, objects)

  SymbolLists run() const {
    Reader reader;
    for (StringRef object : objects)
      is_macho(object) ? reader.read_macho(object) : reader.read_elf(ElfObject(object));
    return reader.finish();
  }
};
LLFORGE_JOB(ReadSymbols)

} // namespace

void bind_object_symbols(nb::module_ &m) { def_job<ReadSymbols>(m); }

} // namespace llforge
