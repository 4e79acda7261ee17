#include "jit/elf_graph.h"

#include <llvm/ExecutionEngine/JITLink/ELF.h>

namespace llforge {
using namespace jitlink;

static constexpr uintptr_t short_range = INT32_MAX;

static bool is_allocated(const ElfObject::Section &section) {
  return section.sh_flags & ELF::SHF_ALLOC;
}

std::unique_ptr<ObjectGraph> create_elf_graph(StringRef object, const LinkPlan &plan) {
  return std::make_unique<ElfGraph>(object, plan);
}

ElfGraph::ElfGraph(StringRef object, const LinkPlan &plan)
    : ObjectGraph(plan, ".eh_frame"), original(object), content(object), elf(content),
      section_addresses(elf.sections.size()) {
  elf.for_each_comdat([&](StringRef name, auto members) {
    if (plan.discarded_comdats.contains(name))
      for (unsigned member : members)
        discarded.insert(&elf.section(member) - elf.sections.data());
  });
  number_sections();
  adapt_symbols();
  for (const ElfObject::Section &section : elf.sections)
    if (is_contained({ELF::SHT_RELA, ELF::SHT_REL, ELF::SHT_CREL}, section.sh_type))
      adapt_relocations(section);

  auto built = check(createLinkGraphFromELFObject(MemoryBufferRef(content, "the object"),
                                                  std::make_shared<orc::SymbolStringPool>()),
                     ErrorKind::Link);
  for (Block *block : built->blocks())
    if (uint64_t address = block->getAddress().getValue()) // That of a common symbol is 0.
      section_indices[block] =
          partition_point(elf.sections, [&](auto &each) { return each.sh_addr < address; }) -
          elf.sections.begin();
  start_link(std::move(built));
}

/// JITLink keeps no order of sections, but it does keep their addresses until it needs real ones.
void ElfGraph::number_sections() {
  constexpr uint64_t most = uint64_t(1) << 46;
  uint64_t end = 0;
  for (const ElfObject::Section &section : elf.sections) {
    uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
    if (!isPowerOf2_64(alignment) || alignment > short_range || section.sh_size > most - end)
      fail(ErrorKind::Link, "the section ", elf.name_of(section),
           " has an impossible size or alignment");
    ElfObject::edit(section).sh_addralign = alignment;
    ElfObject::edit(section).sh_addr = alignTo(end + 1, alignment);
    end = std::min(section.sh_addr + section.sh_size, most);
  }
}

void ElfGraph::adapt_symbols() {
  for (const ElfObject::Symbol &original : elf.symbols) {
    ElfObject::Symbol &symbol = ElfObject::edit(original);
    if (symbol.getVisibility() == ELF::STV_INTERNAL)
      symbol.setVisibility(ELF::STV_HIDDEN);
    if (symbol.isAbsolute() && symbol.getBinding() != ELF::STB_LOCAL) {
      absolute_symbols.emplace_back(elf.name_of(symbol), symbol.st_value);
      symbol.st_shndx = ELF::SHN_UNDEF;
    }
    unsigned index = elf.section_of(symbol);
    if (!index)
      continue;
    const ElfObject::Section &home = elf.section(index);
    // An alias of an element inherits the size of the whole array.
    if (symbol.st_value <= home.sh_size)
      symbol.st_size = std::min<uint64_t>(symbol.st_size, home.sh_size - symbol.st_value);
    if (symbol.getType() == ELF::STT_GNU_IFUNC) {
      symbol.setType(ELF::STT_FUNC);
      ifuncs.insert({home.sh_addr + symbol.st_value, elf.name_of(symbol)});
    }
  }
}

void ElfGraph::adapt_relocations(const ElfObject::Section &table) {
  const ElfObject::Section &patched = elf.section(table.sh_info);
  if (!is_allocated(patched)) { // Debuggers relocate their own sections.
    ElfObject::edit(table).sh_type = ELF::SHT_NULL;
    return;
  }
  if (table.sh_type != ELF::SHT_RELA)
    fail(ErrorKind::Link, "the relocations in ", elf.name_of(table),
         " are in a compact format that the JIT cannot read");
  StringRef code = StringRef(content).substr(patched.sh_offset, patched.sh_size);
  for (const ElfObject::Relocation &relocation : elf.relocations_in(table)) {
    RelocationKind kind = kind_of(relocation);
    if (patched.sh_type == ELF::SHT_NOBITS || relocation.r_offset > code.size() ||
        kind.width > code.size() - relocation.r_offset)
      fail(ErrorKind::Link, "invalid object file: a relocation lies outside ",
           elf.name_of(patched));
    make_linkable(ElfObject::edit(relocation), code);
    const ElfObject::Symbol &target = elf.symbol(relocation.getSymbol(false));
    if (kind.is_thread_local()) {
      tls_fixups.push_back(
          {kind, table.sh_info, relocation.r_offset, relocation.r_addend, &target});
      ElfObject::edit(relocation).setType(ignored_relocation, false);
    } else if (kind.use == RelocationUse::Low) {
      reach.end = std::min(reach.end, short_range);
    } else if (kind.use == RelocationUse::Near && target.getBinding() != ELF::STB_LOCAL) {
      if (auto import = plan.imports.find(elf.name_of(target)); import != plan.imports.end()) {
        uintptr_t address = import->second.address;
        reach.start = std::max(reach.start, address - std::min(address, short_range));
        reach.end = std::min(reach.end, SaturatingAdd(address, short_range));
      }
    }
  }
}

/// As in a static executable, an ifunc becomes a jump through a slot that is filled at the start.
void ElfGraph::add_ifunc_stubs() {
  if (ifuncs.empty())
    return;
  auto create_slot = getAnonymousPointerCreator(graph->getTargetTriple());
  auto create_jump = getPointerJumpStubCreator(graph->getTargetTriple());
  Section &slots = graph->createSection("$__IFUNC_SLOTS", Access::Read | Access::Write);
  Section &jumps = graph->createSection("$__IFUNC_JUMPS", Access::Read | Access::Exec);
  SmallVector<Symbol *> symbols;
  for (Symbol *symbol : graph->defined_symbols())
    if (symbol->hasName() && ifuncs.contains({symbol->getAddress().getValue(), *symbol->getName()}))
      symbols.push_back(symbol);
  sort(symbols, [](Symbol *a, Symbol *b) { return a->getAddress() < b->getAddress(); });
  for (Symbol *symbol : symbols) {
    bool is_own = !is_global(*symbol) || symbol->getLinkage() == Linkage::Strong ||
                  !plan.binds(*symbol->getName());
    if (!is_own || (is_discarded(symbol->getBlock()) && !symbol->isLive() && is_global(*symbol)))
      continue;
    Symbol &resolver =
        graph->addAnonymousSymbol(symbol->getBlock(), symbol->getOffset(), 0, true, false);
    Symbol &slot = create_slot(*graph, slots, &resolver, 0);
    Block &jump = create_jump(*graph, jumps, slot).getBlock();
    graph->transferDefinedSymbol(*symbol, jump, 0, jump.getSize());
    symbol->setLive(true);
    ifunc_slots.push_back(&slot);
  }
}

const ElfObject::Section *ElfGraph::section_of(const Block &block) const {
  unsigned index = section_indices.lookup(&block);
  return index ? &elf.sections[index] : nullptr;
}

bool ElfGraph::is_thread_local(const Block &block) const {
  const ElfObject::Section *section = section_of(block);
  return section && (section->sh_flags & ELF::SHF_TLS);
}

bool ElfGraph::is_discarded(const Block &block) const {
  return discarded.contains(section_indices.lookup(&block));
}

Definition ElfGraph::definition_of(const Symbol &symbol, const LoadedImage &image) const {
  Definition definition = ObjectGraph::definition_of(symbol, image);
  if (is_thread_local(symbol.getBlock())) {
    definition.tls = image.tls;
    definition.address = image.tls->offset_of(definition.address);
  }
  return definition;
}

void ElfGraph::record_places(LoadedImage &image) {
  ObjectGraph::record_places(image);
  for (Block *block : graph->blocks())
    if (auto *section = section_of(*block); section && is_allocated(*section))
      section_addresses[section - elf.sections.data()] = block->getAddress().getValue();
  for (auto [name, value] : absolute_symbols)
    image.definitions.try_emplace(name, Definition{value});
  for (Symbol *slot : ifunc_slots)
    image.ifunc_slots.push_back(slot->getAddress().getValue());
}

/// A debugger relocates an object's debug info by what its headers and symbols say.
void ElfGraph::announce(ImageLink &link) {
  std::string shown(original);
  ElfObject object(shown);
  for (auto [section, address] : zip(object.sections, section_addresses))
    ElfObject::edit(section).sh_addr = section.sh_flags & ELF::SHF_TLS ? 0 : address;
  for (const ElfObject::Symbol &symbol : object.symbols) {
    if (symbol.getBinding() == ELF::STB_LOCAL)
      continue;
    StringRef name = object.name_of(symbol);
    if (object.section_of(symbol) && !plan.binds(name))
      continue;
    if (auto variable = link.find(name);
        variable && variable->size && !variable->is_function && !variable->tls) {
      ElfObject::edit(symbol).st_shndx = ELF::SHN_ABS;
      ElfObject::edit(symbol).st_value = variable->address;
    }
  }
  link.loaded_image().elf_objects.emplace_back(std::move(shown));
}

} // namespace llforge
