// What objects define and need: a job, since the objects may be damaged.
#include "binding/python.h"
#include "jit/elf.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

namespace llforge {
namespace {

/// Gathers the fields of llforge.jit.objects.ObjectSymbols, from objects that act as one.
class Reader {
public:
  void read(const ElfObject &object) {
    DenseMap<unsigned, StringRef> comdat_of;
    object.for_each_comdat([&](StringRef name, auto members) {
      comdats.insert(name);
      for (unsigned member : members)
        comdat_of[member] = name;
    });
    for (const ElfObject::Section &section : object.sections)
      if ((section.sh_flags & ELF::SHF_ALLOC) && section.sh_size)
        sections.insert(object.name_of(section));

    MapVector<std::tuple<unsigned, uint64_t, uint64_t>, SmallVector<StringRef, 1>> functions;
    for (const ElfObject::Symbol &symbol : object.symbols) {
      if (symbol.getBinding() == ELF::STB_LOCAL)
        continue;
      StringRef name = object.name_of(symbol);
      bool is_weak = symbol.getBinding() != ELF::STB_GLOBAL;
      if (symbol.isUndefined()) {
        needed[name] |= !is_weak;
        continue;
      }
      defined.insert(name);
      if (symbol.isCommon()) {
        if (symbol.getType() == ELF::STT_TLS || !isPowerOf2_64(symbol.st_value))
          fail(ErrorKind::Link, "the common symbol @", name, " is thread-local or misaligned");
        common[from_text(name)] = nb::make_tuple(+symbol.st_size, +symbol.st_value);
        continue;
      }
      (is_weak ? weak : strong).push_back(name);
      unsigned section = object.section_of(symbol);
      if (auto comdat = comdat_of.find(section); comdat != comdat_of.end())
        comdat_members[from_text(name)] = from_text(comdat->second);
      // A function without code shares its address with the next, and is no alias of that.
      if (symbol.getType() == ELF::STT_FUNC && symbol.st_size)
        functions[{section, symbol.st_value, symbol.st_size}].push_back(name);
    }
    for (auto &[place, names] : functions)
      if (names.size() > 1)
        aliases.append(tuple_of(names, from_text));
  }

  nb::dict fields() const {
    SmallVector<StringRef> required, optional;
    for (auto [name, is_required] : needed)
      if (!defined.contains(name))
        (is_required ? required : optional).push_back(name);
    nb::dict fields;
    fields["strong"] = tuple_of(strong, from_text);
    fields["weak"] = tuple_of(weak, from_text);
    fields["common"] = common;
    fields["required"] = tuple_of(required, from_text);
    fields["optional"] = tuple_of(optional, from_text);
    fields["comdats"] = tuple_of(comdats, from_text);
    fields["comdat_of"] = comdat_members;
    fields["aliases"] = nb::tuple(aliases);
    fields["sections"] = tuple_of(sections, from_text);
    return fields;
  }

private:
  SmallVector<StringRef> strong, weak;
  DenseSet<StringRef> defined;
  MapVector<StringRef, bool> needed; // With whether it is required.
  SetVector<StringRef> comdats, sections;
  nb::dict common, comdat_members;
  nb::list aliases;
};

} // namespace

void bind_object_symbols(nb::module_ &m) {
  m.def("read_symbols", [](nb::tuple objects) {
    Reader reader;
    for (nb::handle object : objects)
      reader.read(ElfObject(to_bytes(object)));
    return reader.fields();
  });
}

} // namespace llforge
