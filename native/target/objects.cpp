// Object files, archives and machine code.
#include "binding/call.h"
#include "target/machine.h"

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

template <class T> static T read(Expected<T> result) {
  return check(std::move(result), ErrorKind::Link, "invalid object file: ");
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

/// The name, kind, address, size, alignment and content of each section.
static nb::list sections_of(nb::handle content) {
  auto file = open_object(content);
  nb::list sections;
  for (const SectionRef &section : file->sections()) {
    const char *kind = section.isText()           ? "code"
                       : section.isBSS()          ? "zeros"
                       : section.isDebugSection() ? "debug"
                       : section.isData()         ? "data"
                                                  : "other";
    if (StringRef name = read(section.getName()); !name.empty())
      sections.append(
          nb::make_tuple(from_text(name), kind, section.getAddress(), section.getSize(),
                         section.getAlignment().value(),
                         from_bytes(section.isVirtual() ? "" : read(section.getContents()))));
  }
  return sections;
}

/// ORC would write wherever a damaged relocation says.
static void check_relocations(const ObjectFile &file) {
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

/// The format, the architecture, and whether the file is one that a linker takes in.
static nb::tuple describe_object(nb::handle content) {
  auto file = open_object(content);
  if (file->isELF() && file->isRelocatableObject())
    check_relocations(*file);
  return nb::make_tuple(from_text(file->getFileFormatName()),
                        from_text(Triple::getArchTypeName(file->getArch())),
                        file->isRelocatableObject());
}

static nb::list read_archive(nb::handle content) {
  auto valid = [](auto result) {
    return check(std::move(result), ErrorKind::Link, "invalid archive: ");
  };
  auto archive = valid(Archive::create(MemoryBufferRef(to_bytes(content), "")));
  if (archive->isThin())
    fail(ErrorKind::Link, "a thin archive holds no objects; add those that it names");
  nb::list members;
  Error error = Error::success();
  for (const Archive::Child &child : archive->children(error))
    members.append(
        nb::make_tuple(from_text(valid(child.getName())), from_bytes(valid(child.getBuffer()))));
  check(std::move(error), ErrorKind::Link, "invalid archive: ");
  return members;
}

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
static nb::list disassemble(nb::handle settings, nb::handle content, uint64_t address) {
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
  def(m, "object_symbols", symbols_of);
  def(m, "object_sections", sections_of);
  def(m, "describe_object", describe_object);
  def(m, "read_archive", read_archive);
  def(m, "write_archive", write_archive);
  def(m, "disassemble", disassemble);
}

} // namespace llforge
