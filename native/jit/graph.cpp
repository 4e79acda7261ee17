#include "jit/graph.h"

#include <llvm/ExecutionEngine/JITLink/ELF.h>

namespace llforge {
using namespace jitlink;
using orc::ExecutorAddr;

namespace {

constexpr uint64_t short_range = INT32_MAX;

/// The loader owns the memory, so there is nothing for JITLink to finalise or abandon.
struct PlacedByLoader : JITLinkMemoryManager::InFlightAlloc {
  void abandon(OnAbandonedFunction done) override { done(Error::success()); }
  void finalize(OnFinalizedFunction done) override { done(JITLinkMemoryManager::FinalizedAlloc()); }
};

bool is_allocated(const ElfObject::Section &section) { return section.sh_flags & ELF::SHF_ALLOC; }

bool is_global(const Symbol &symbol) { return symbol.getScope() != Scope::Local; }

} // namespace

struct ObjectGraph::Context : JITLinkContext {
  explicit Context(ObjectGraph &object) : JITLinkContext(nullptr), object(object) {}

  JITLinkMemoryManager &getMemoryManager() override { return object; }
  void notifyFailed(Error error) override { object.failure = toString(std::move(error)); }
  Error notifyResolved(LinkGraph &) override { return Error::success(); }
  void notifyFinalized(FinalizedAlloc) override {}

  void lookup(const LookupMap &symbols,
              std::unique_ptr<JITLinkAsyncLookupContinuation> next) override {
    next->run(createStringError("undefined symbol @" + *symbols.begin()->first));
  }

  /// This runs after the call frames are tied to their functions, and before unused blocks go.
  LinkGraphPassFunction getMarkLivePass(const Triple &) const override {
    return [&object = object](LinkGraph &) {
      object.keep_what_is_not_discarded();
      object.redirect_bound_symbols();
      object.add_ifunc_stubs();
      object.size_commons();
      return Error::success();
    };
  }

  ObjectGraph &object;
};

ObjectGraph::ObjectGraph(StringRef object, const LinkPlan &plan)
    : plan(plan), content(object), elf(content), section_addresses(elf.sections.size()) {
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
  graph = built.get();
  for (Block *block : graph->blocks())
    if (uint64_t address = block->getAddress().getValue()) // That of a common symbol is 0.
      section_indices[block] =
          partition_point(elf.sections, [&](auto &each) { return each.sh_addr < address; }) -
          elf.sections.begin();
  // JITLink would not stop to ask for memory if it had no section to load.
  graph->createSection("$__LOADED", Access::Read);
  link_ELF(std::move(built), std::make_unique<Context>(*this));
  raise_failure();
}

/// JITLink keeps no order of sections, but it does keep their addresses until it needs real ones.
void ObjectGraph::number_sections() {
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

void ObjectGraph::adapt_symbols() {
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

void ObjectGraph::adapt_relocations(const ElfObject::Section &table) {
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
      ElfObject::edit(relocation).setType(0, false);
    } else if (kind.use == RelocationUse::Low) {
      reach.end = std::min(reach.end, short_range);
    } else if (kind.use == RelocationUse::Near && target.getBinding() != ELF::STB_LOCAL) {
      if (auto import = plan.imports.find(elf.name_of(target)); import != plan.imports.end()) {
        uint64_t address = import->second.address;
        reach.start = std::max(reach.start, address - std::min(address, short_range));
        reach.end = std::min(reach.end, SaturatingAdd(address, short_range));
      }
    }
  }
}

void ObjectGraph::keep_what_is_not_discarded() {
  auto is_kept = [&](const Block &block) {
    // The frames of a function are kept by the function.
    return block.getSection().getMemLifetime() != orc::MemLifetime::NoAlloc &&
           block.getSection().getName() != frames_section &&
           !discarded.contains(section_indices.lookup(&block));
  };
  // A discarded comdat may hold a symbol that the chosen one lacks.
  for (Symbol *symbol : graph->defined_symbols())
    symbol->setLive(is_global(*symbol) &&
                    (is_kept(symbol->getBlock()) || !plan.binds(*symbol->getName())));
  for (Block *block : graph->blocks())
    if (is_kept(*block))
      graph->addAnonymousSymbol(*block, 0, 0, /*IsCallable=*/false, /*IsLive=*/true);
}

/// For weak definitions that have lost, and functions that are reached through stubs.
void ObjectGraph::redirect_bound_symbols() {
  DenseMap<Symbol *, Symbol *> imports;
  for (Symbol *symbol : graph->defined_symbols())
    if (is_global(*symbol) && plan.binds(*symbol->getName()))
      imports[symbol] = &graph->addExternalSymbol(symbol->getName(), 0, false);
  if (imports.empty())
    return;
  for (Block *block : graph->blocks())
    if (block->getSection().getName() != frames_section)
      for (Edge &edge : block->edges())
        if (Symbol *import = imports.lookup(&edge.getTarget()))
          edge.setTarget(*import);
}

/// As in a static executable, an ifunc becomes a jump through a slot that is filled at the start.
void ObjectGraph::add_ifunc_stubs() {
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
    if (!is_own || (discarded.contains(section_indices.lookup(&symbol->getBlock())) &&
                    !symbol->isLive() && is_global(*symbol)))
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

void ObjectGraph::size_commons() {
  if (plan.commons.empty())
    return;
  for (Symbol *symbol : graph->defined_symbols())
    if (is_global(*symbol) && symbol->isSymbolZeroFill() && !section_of(symbol->getBlock()))
      if (auto common = plan.commons.find(*symbol->getName()); common != plan.commons.end()) {
        symbol->getBlock().setZeroFillSize(common->second.first);
        symbol->getBlock().setAlignment(common->second.second);
        symbol->setSize(common->second.first);
      }
}

std::vector<Block *> ObjectGraph::blocks() const {
  std::vector<Block *> blocks;
  for (Block *block : graph->blocks())
    if (block->getSection().getMemLifetime() != orc::MemLifetime::NoAlloc)
      blocks.push_back(block);
  sort(blocks, [](Block *a, Block *b) { return a->getAddress() < b->getAddress(); });
  return blocks;
}

const ElfObject::Section *ObjectGraph::section_of(const Block &block) const {
  unsigned index = section_indices.lookup(&block);
  return index ? &elf.sections[index] : nullptr;
}

void ObjectGraph::record_places(LoadedImage &image) {
  for (Block *block : graph->blocks())
    if (auto *section = section_of(*block); section && is_allocated(*section))
      section_addresses[section - elf.sections.data()] = block->getAddress().getValue();
  for (Symbol *symbol : graph->defined_symbols()) {
    if (!is_global(*symbol))
      continue;
    Definition definition{symbol->getAddress().getValue(), symbol->getSize(), symbol->isCallable()};
    if (auto *section = section_of(symbol->getBlock());
        section && (section->sh_flags & ELF::SHF_TLS)) {
      definition.tls = image.tls;
      definition.address -= reinterpret_cast<uintptr_t>(image.tls->initial.data());
    }
    image.definitions.try_emplace(*symbol->getName(), definition);
  }
  for (auto [name, value] : absolute_symbols)
    image.definitions.try_emplace(name, Definition{value});
  for (Symbol *slot : ifunc_slots)
    image.ifunc_slots.push_back(slot->getAddress().getValue());
}

void ObjectGraph::finish(function_ref<uint64_t(StringRef)> address_of) {
  for (Symbol *symbol : to_vector(graph->external_symbols()))
    if (*symbol->getName() != "_GLOBAL_OFFSET_TABLE_") // JITLink defines that.
      graph->makeAbsolute(*symbol, ExecutorAddr(address_of(*symbol->getName())));
  graph = nullptr;
  std::exchange(resume, {})(std::make_unique<PlacedByLoader>());
  raise_failure();
}

void ObjectGraph::raise_failure() {
  if (!failure.empty())
    fail(ErrorKind::Link, failure,
         StringRef(failure).contains("out of range") ? "; compile it with -fPIC" : "");
}

void ObjectGraph::allocate(const JITLinkDylib *, LinkGraph &, OnAllocatedFunction go_on) {
  resume = std::move(go_on);
}

void ObjectGraph::deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction done) {
  done(Error::success());
}

} // namespace llforge
