// From an address in JIT code to its function and its place in the source.
#include "binding/python.h"
#include "jit/elf.h"
#include "jit/image.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>

namespace llforge {

/// An object's debug info, read when a trap first needs it.
struct SourceMap {
  std::unique_ptr<object::ObjectFile> file;
  std::unique_ptr<DWARFContext> dwarf;
};

namespace {

/// By the start of each stretch of code. Images share one where their sections are joined.
std::multimap<uintptr_t, LoadedImage *> images;

auto code_of(const LoadedImage &image) {
  return make_filter_range(make_pointee_range(image.memory), [](const Allocation &each) {
    return (each.access & Access::Exec) != Access::None;
  });
}

DIInliningInfo source_of(LoadedImage &image, const DebuggerEntry &entry,
                         object::SectionedAddress address) {
  std::shared_ptr<SourceMap> &map = image.source_maps[&entry];
  if (!map) {
    map = std::make_shared<SourceMap>();
    if (!errorToBool(
            object::ObjectFile::createELFObjectFile({entry.object, ""}).moveInto(map->file)))
      map->dwarf = DWARFContext::create(*map->file, DWARFContext::ProcessDebugRelocations::Process,
                                        nullptr, "", consumeError, consumeError);
  }
  if (!map->dwarf)
    return {};
  return map->dwarf->getInliningInfoForAddress(
      address, {DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, DINameKind::LinkageName});
}

void add_frame(nb::list &rows, StringRef function, const DILineInfo &source = {}) {
  bool has_place = source.Line && source.FileName != DILineInfo::BadString;
  rows.append(nb::make_tuple(from_text(function), from_text(has_place ? source.FileName : ""),
                             has_place ? source.Line : 0, source.Column));
}

/// Adds the functions that are inlined at `pc`, and then the one that holds it, if the image does.
bool add_frames(nb::list &rows, LoadedImage &image, uintptr_t pc) {
  for (const NamedRange &function : image.macho_functions)
    if (pc - function.address < function.size) {
      add_frame(rows, function.name);
      return true;
    }
  for (const DebuggerEntry &entry : image.elf_objects) {
    ElfObject object(entry.object);
    for (const ElfObject::Symbol &symbol : object.symbols) {
      unsigned section = object.section_of(symbol);
      uint64_t start = object.section(section).sh_addr;
      if (!start || pc - start - symbol.st_value >= symbol.st_size ||
          symbol.getType() != ELF::STT_FUNC || object.name_of(symbol).starts_with(".L"))
        continue;
      DIInliningInfo source = source_of(image, entry, {pc, section});
      unsigned count = source.getNumberOfFrames();
      for (unsigned index = 0; index + 1 < count; ++index)
        add_frame(rows, source.getFrame(index).FunctionName, source.getFrame(index));
      add_frame(rows, object.name_of(symbol), count ? source.getFrame(count - 1) : DILineInfo());
      return true;
    }
  }
  return false;
}

nb::list frames_at(uintptr_t pc) {
  nb::list rows;
  auto after = images.upper_bound(pc);
  if (after != images.begin())
    for (auto [start, image] : make_range(images.equal_range(std::prev(after)->first)))
      if (add_frames(rows, *image, pc))
        break;
  return rows;
}

} // namespace

void register_code(LoadedImage &image) {
  for (const Allocation &code : code_of(image))
    images.emplace(reinterpret_cast<uintptr_t>(code.start), &image);
}

void deregister_code(const LoadedImage &image) {
  for (const Allocation &code : code_of(image))
    for (auto [entry, end] = images.equal_range(reinterpret_cast<uintptr_t>(code.start));
         entry != end;)
      entry = entry->second == &image ? images.erase(entry) : std::next(entry);
}

nb::list describe_frames(ArrayRef<uintptr_t> addresses) {
  nb::list rows;
  std::map<uintptr_t, nb::list> known; // Recursion comes by the same few again and again.
  for (uintptr_t pc : addresses) {
    auto [entry, is_new] = known.try_emplace(pc);
    if (is_new)
      entry->second = frames_at(pc);
    rows.extend(entry->second);
  }
  return rows;
}

} // namespace llforge
