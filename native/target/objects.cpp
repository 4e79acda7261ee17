// Object files, archives and machine code.
#include "target/machine.h"
#include "worker/jobs.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Object/ObjectFile.h>

namespace llforge {
using namespace object;

namespace {

template <class T> T read(Expected<T> result) {
  return check(std::move(result), ErrorKind::Link, "invalid object file: ");
}

std::unique_ptr<ObjectFile> open_object(StringRef content) {
  return read(ObjectFile::createObjectFile(MemoryBufferRef(content, "")));
}

struct SymbolEntry {
  std::string name, kind, binding;
  std::optional<std::string> section;
  uint64_t address;
  std::optional<uint64_t> size;
  LLFORGE_RECORD(SymbolEntry, name, kind, binding, section, address, size)
};

SymbolEntry entry_for(const SymbolRef &symbol, uint32_t flags) {
  const ObjectFile &file = *symbol.getObject();
  bool is_elf = isa<ELFObjectFileBase>(file);
  SymbolRef::Type type = read(symbol.getType());
  SymbolEntry entry{};
  entry.name = read(symbol.getName());
  entry.kind = is_elf && ELFSymbolRef(symbol).getELFType() == ELF::STT_TLS         ? "thread_local"
               : is_elf && ELFSymbolRef(symbol).getELFType() == ELF::STT_GNU_IFUNC ? "ifunc"
               : type == SymbolRef::ST_Function                                    ? "function"
               : type == SymbolRef::ST_Data                                        ? "data"
                                                                                   : "other";
  bool is_unique = is_elf && ELFSymbolRef(symbol).getBinding() == ELF::STB_GNU_UNIQUE;
  entry.binding = flags & (SymbolRef::SF_Weak | SymbolRef::SF_Common) || is_unique ? "weak"
                  : flags & SymbolRef::SF_Global                                   ? "global"
                                                                                   : "local";
  if (!(flags & SymbolRef::SF_Undefined)) {
    section_iterator home = read(symbol.getSection());
    entry.section = home == file.section_end() ? "" : read(home->getName()).str();
  }
  entry.address = read(symbol.getValue());
  if (is_elf)
    entry.size = ELFSymbolRef(symbol).getSize();
  return entry;
}

struct ListSymbols {
  Bytes content;
  LLFORGE_RECORD(ListSymbols, content)

  std::vector<SymbolEntry> run() const {
    auto file = open_object(content);
    std::vector<SymbolEntry> symbols;
    for (const SymbolRef &symbol : file->symbols())
      if (uint32_t flags = read(symbol.getFlags()); !(flags & SymbolRef::SF_FormatSpecific))
        symbols.push_back(entry_for(symbol, flags));
    return symbols;
  }
};
LLFORGE_JOB(ListSymbols)

struct SectionEntry {
  std::string name, kind;
  uint64_t address, size, align;
  Bytes content;
  LLFORGE_RECORD(SectionEntry, name, kind, address, size, align, content)
};

struct ListSections {
  Bytes content;
  LLFORGE_RECORD(ListSections, content)

  std::vector<SectionEntry> run() const {
    auto file = open_object(content);
    std::vector<SectionEntry> sections;
    for (const SectionRef &section : file->sections()) {
      const char *kind = section.isText()           ? "code"
                         : section.isBSS()          ? "zeros"
                         : section.isDebugSection() ? "debug"
                         : section.isData()         ? "data"
                                                    : "other";
      if (StringRef name = read(section.getName()); !name.empty())
        sections.push_back({name.str(), kind, section.getAddress(), section.getSize(),
                            section.getAlignment().value(),
                            section.isVirtual() ? StringRef() : read(section.getContents())});
    }
    return sections;
  }
};
LLFORGE_JOB(ListSections)

/// JITLink would write wherever a damaged relocation says.
void check_relocations(const ObjectFile &file) {
  for (const SectionRef &section : file.sections()) {
    section_iterator patched = read(section.getRelocatedSection());
    if (patched == file.section_end() || patched->isCompressed())
      continue;
    for (const RelocationRef &relocation : section.relocations())
      if (relocation.getOffset() >= patched->getSize() || file.symbols().empty())
        fail(ErrorKind::Link, "invalid object file: a relocation of ", read(patched->getName()),
             " lies outside it, or has no symbol");
  }
}

struct ObjectKind {
  std::string format, architecture;
  bool is_relocatable;
  LLFORGE_RECORD(ObjectKind, format, architecture, is_relocatable)
};

struct DescribeObject {
  Bytes content;
  LLFORGE_RECORD(DescribeObject, content)

  ObjectKind run() const {
    auto file = open_object(content);
    if (file->isELF() && file->isRelocatableObject())
      check_relocations(*file);
    return {file->getFileFormatName().str(), Triple::getArchTypeName(file->getArch()).str(),
            file->isRelocatableObject()};
  }
};
LLFORGE_JOB(DescribeObject)

/// Gives the name and content of each member. A thin archive has only names.
struct ReadArchive {
  Bytes content;
  LLFORGE_RECORD(ReadArchive, content)

  std::vector<std::pair<std::string, Bytes>> run() const {
    auto valid = [](auto result) {
      return check(std::move(result), ErrorKind::Link, "invalid archive: ");
    };
    auto archive = valid(Archive::create(MemoryBufferRef(content, "")));
    std::vector<std::pair<std::string, Bytes>> members;
    Error error = Error::success();
    for (const Archive::Child &child : archive->children(error)) {
      StringRef name = valid(child.getName());
      StringRef held = archive->isThin() ? StringRef() : valid(child.getBuffer());
      if (held.size() && held.end() > StringRef(content).end())
        fail(ErrorKind::Link, "invalid archive: its member ", name, " is cut off");
      members.emplace_back(name, held);
    }
    check(std::move(error), ErrorKind::Link, "invalid archive: ");
    // Only the index shows that an archive was cut off between two members.
    for (const Archive::Symbol &symbol : archive->symbols())
      if (errorToBool(symbol.getMember().takeError()))
        fail(ErrorKind::Link, "invalid archive: the member that defines ", symbol.getName(),
             " is missing");
    return members;
  }
};
LLFORGE_JOB(ReadArchive)

} // namespace

static nb::bytes write_archive(nb::handle names, nb::handle objects) {
  auto member_names = map_items(names, to_text);
  std::vector<NewArchiveMember> members;
  for (auto [name, object] : zip_equal(member_names, map_items(objects, to_bytes)))
    members.emplace_back(MemoryBufferRef(object, name));
  auto archive = writeArchiveToBuffer(members, SymtabWritingMode::NormalSymtab,
                                      members.front().detectKindFromObject(),
                                      /*Deterministic=*/true, /*Thin=*/false);
  return from_bytes(check(std::move(archive), ErrorKind::Link)->getBuffer());
}

/// The address, bytes and text of each instruction in `content`, which lies at `address`.
static nb::list disassemble(const TargetSettings &settings, nb::handle content, uint64_t address) {
  auto machine = machine_for(settings);
  const Triple &triple = machine->getTargetTriple();
  const MCAsmInfo &syntax = *machine->getMCAsmInfo();
  const MCSubtargetInfo &cpu = *machine->getMCSubtargetInfo();
  MCContext context(triple, &syntax, machine->getMCRegisterInfo(), &cpu);
  std::unique_ptr<MCDisassembler> decoder(machine->getTarget().createMCDisassembler(cpu, context));
  std::unique_ptr<MCInstPrinter> printer(machine->getTarget().createMCInstPrinter(
      triple, syntax.getAssemblerDialect(), syntax, *machine->getMCInstrInfo(),
      *machine->getMCRegisterInfo()));
  if (!decoder || !printer)
    fail(ErrorKind::Compile, "LLVM cannot disassemble code for ", triple.str());
  printer->setPrintBranchImmAsAddress(true);

  nb::list instructions;
  for (StringRef rest = to_bytes(content); !rest.empty();) {
    MCInst inst;
    uint64_t size = 0;
    std::string text;
    raw_string_ostream out(text);
    if (decoder->getInstruction(inst, size, arrayRefFromStringRef(rest), address, nulls()))
      // x86 counts a branch from the end of the instruction.
      printer->printInst(&inst, address + (triple.isX86() ? size : 0), "", cpu, out);
    else
      out << "<unknown>";
    size = std::clamp<uint64_t>(size, 1, rest.size());
    instructions.append(nb::make_tuple(address, from_bytes(rest.take_front(size)),
                                       from_text(StringRef(text).trim())));
    rest = rest.drop_front(size);
    address += size;
  }
  return instructions;
}

void bind_objects(nb::module_ &m) {
  def_job<ListSymbols>(m);
  def_job<ListSections>(m);
  def_job<DescribeObject>(m);
  def_job<ReadArchive>(m);
  def(m, "write_archive", write_archive);
  def(m, "disassemble", disassemble);
}

} // namespace llforge
