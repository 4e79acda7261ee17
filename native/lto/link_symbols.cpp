// The global symbols of bitcode, an object or a shared library, as a linker sees them.
#include "binding/live_module.h"
#include "target/machine.h"
#include "worker/jobs.h"

#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Object/ModuleSymbolTable.h>
#include <llvm/Support/DataExtractor.h>

namespace llforge {
using namespace object;

namespace {

struct LinkSymbol {
  std::string name;
  bool is_defined, is_weak, is_common;
  bool is_hidden, is_protected;
  bool is_omittable; // Each user has a copy, and none needs the address of this one.
  bool has_section;
  uint64_t size, align; // Of a common symbol.
  std::string comdat;
  LLFORGE_RECORD(LinkSymbol, name, is_defined, is_weak, is_common, is_hidden, is_protected,
                 is_omittable, has_section, size, align, comdat)
};

struct LinkSymbols {
  std::vector<LinkSymbol> symbols;
  std::vector<std::string> needed_libraries;
  std::string triple, abi; // Of bitcode, if it names them.
  bool has_summary;
  LLFORGE_RECORD(LinkSymbols, symbols, needed_libraries, triple, abi, has_summary)
};

template <class T> T valid_object(Expected<T> result) {
  return check(std::move(result), ErrorKind::Link, "invalid object file: ");
}

template <class T> T valid_bitcode(Expected<T> result) {
  return check(std::move(result), ErrorKind::Link, "invalid bitcode: ");
}

std::optional<LinkSymbol> global_symbol(uint32_t flags) {
  if (!(flags & SymbolRef::SF_Global) || (flags & SymbolRef::SF_FormatSpecific))
    return std::nullopt;
  LinkSymbol symbol{};
  symbol.is_defined = !(flags & SymbolRef::SF_Undefined);
  symbol.is_weak = flags & SymbolRef::SF_Weak;
  symbol.is_common = flags & SymbolRef::SF_Common;
  symbol.is_hidden = flags & SymbolRef::SF_Hidden;
  return symbol;
}

void add_details(LinkSymbol &symbol, const GlobalValue &global) {
  symbol.is_hidden = global.hasHiddenVisibility();
  symbol.is_protected = global.hasProtectedVisibility();
  symbol.is_omittable = global.canBeOmittedFromSymbolTable();
  symbol.has_section = global.hasSection();
  if (const Comdat *comdat = global.getComdat();
      comdat && comdat->getSelectionKind() != Comdat::NoDeduplicate)
    symbol.comdat = comdat->getName();
  if (auto *variable = dyn_cast<GlobalVariable>(&global); variable && symbol.is_common) {
    const DataLayout &layout = global.getDataLayout();
    symbol.size = layout.getTypeAllocSize(variable->getValueType());
    symbol.align = layout.getPreferredAlign(variable).value();
  }
}

void read_module(BitcodeModule &bitcode, StringRef default_triple, LinkSymbols &found) {
  std::vector<Diagnostic> diagnostics;
  SoundContext context;
  collect_diagnostics(context, diagnostics);
  auto module = valid_bitcode(bitcode.getLazyModule(context, true, false));
  found.has_summary |= valid_bitcode(bitcode.getLTOInfo()).HasSummary;
  if (module->getTargetTriple().getArch() == Triple::UnknownArch) {
    module->setTargetTriple(Triple(default_triple));
  } else if (found.triple.empty()) {
    found.triple = module->getTargetTriple().str();
    if (module->getTargetTriple().isRISCV() || module->getTargetTriple().isLoongArch()) {
      check(module->materializeMetadata(), ErrorKind::Link, "invalid bitcode: ");
      found.abi = module->getTargetABIFromMD();
    }
  }
  find_target(module->getTargetTriple()); // Its parser finds the symbols of the module's assembly.
  if (module->getDataLayoutStr().empty())
    module->setDataLayout(module->getTargetTriple().computeDataLayout());

  ModuleSymbolTable table;
  table.addModule(module.get());
  raise_reported_errors(diagnostics, ErrorKind::Compile);
  for (ModuleSymbolTable::Symbol entry : table.symbols())
    if (auto symbol = global_symbol(table.getSymbolFlags(entry))) {
      raw_string_ostream name(symbol->name);
      table.printSymbolName(name, entry);
      if (auto *global = dyn_cast<GlobalValue *>(entry))
        add_details(*symbol, *global);
      found.symbols.push_back(std::move(*symbol));
    }
}

void read_symbol(const SymbolRef &entry, LinkSymbols &found) {
  auto symbol = global_symbol(valid_object(entry.getFlags()));
  if (!symbol)
    return;
  const ObjectFile &file = *entry.getObject();
  symbol->name = valid_object(entry.getName());
  if (symbol->is_common) {
    symbol->size = entry.getCommonSize();
    symbol->align = entry.getAlignment();
  } else if (symbol->is_defined && file.isELF() && file.isRelocatableObject()) {
    // The name of a group is nearly always that of a symbol in it.
    section_iterator home = valid_object(entry.getSection());
    if (home != file.section_end() && (ELFSectionRef(*home).getFlags() & ELF::SHF_GROUP))
      symbol->comdat = symbol->name;
    symbol->is_weak |= ELFSymbolRef(entry).getBinding() == ELF::STB_GNU_UNIQUE;
  }
  found.symbols.push_back(std::move(*symbol));
}

std::vector<std::string> libraries_needed_by(const ELFObjectFileBase &file) {
  StringRef entries, strings;
  for (const ELFSectionRef section : file.sections())
    if (section.getType() == ELF::SHT_DYNAMIC)
      entries = valid_object(section.getContents());
    else if (valid_object(section.getName()) == ".dynstr")
      strings = valid_object(section.getContents());
  std::vector<std::string> needed;
  unsigned word = file.getBytesInAddress();
  DataExtractor data(entries, file.isLittleEndian(), word);
  for (uint64_t offset = 0; offset + 2 * word <= entries.size();) {
    uint64_t tag = data.getUnsigned(&offset, word);
    uint64_t value = data.getUnsigned(&offset, word);
    if (tag == ELF::DT_NEEDED)
      needed.emplace_back(strings.substr(value).split('\0').first);
  }
  return needed;
}

struct ReadLinkSymbols {
  Bytes content;
  std::string default_triple; // For bitcode that names none.
  LLFORGE_RECORD(ReadLinkSymbols, content, default_triple)

  LinkSymbols run() const {
    LinkSymbols found{};
    MemoryBufferRef buffer(content, "");
    if (identify_magic(content) == file_magic::bitcode) {
      for (BitcodeModule &module : valid_bitcode(getBitcodeModuleList(buffer)))
        read_module(module, default_triple, found);
      return found;
    }
    auto file = valid_object(ObjectFile::createObjectFile(buffer));
    if (auto *elf = dyn_cast<ELFObjectFileBase>(file.get());
        elf && elf->getEType() == ELF::ET_DYN) {
      for (const SymbolRef &entry : elf->getDynamicSymbolIterators())
        read_symbol(entry, found);
      found.needed_libraries = libraries_needed_by(*elf);
    } else {
      for (const SymbolRef &entry : file->symbols())
        read_symbol(entry, found);
    }
    return found;
  }
};
LLFORGE_JOB(ReadLinkSymbols)

} // namespace

void bind_link_symbols(nb::module_ &m) { def_job<ReadLinkSymbols>(m); }

} // namespace llforge
