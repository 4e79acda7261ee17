#include "jit/graph.h"
#include "jit/macho.h"

#include <llvm/ExecutionEngine/JITLink/MachO.h>
#include <llvm/ExecutionEngine/JITLink/aarch64.h>
#include <llvm/ExecutionEngine/JITLink/x86_64.h>
#include <llvm/Support/StringSaver.h>

namespace llforge {
using namespace jitlink;

namespace {

constexpr StringLiteral frames = "__TEXT,__eh_frame", descriptors = "__DATA,__thread_vars";

/// Code loads the address of a thread-local's descriptor, which is an ordinary symbol.
Edge::Kind without_thread_locals(Edge::Kind kind) {
#if defined(__x86_64__)
  if (kind == x86_64::RequestTLVPAndTransformToPCRel32TLVPLoadREXRelaxable)
    return x86_64::RequestGOTAndTransformToPCRel32GOTLoadREXRelaxable;
#else
  if (kind == aarch64::RequestTLVPAndTransformToPage21)
    return aarch64::RequestGOTAndTransformToPage21;
  if (kind == aarch64::RequestTLVPAndTransformToPageOffset12)
    return aarch64::RequestGOTAndTransformToPageOffset12;
#endif
  return kind;
}

/// The number of functions that have DWARF call frames.
size_t count_described_functions(const Section *section) {
  size_t count = 0;
  for (const Block *block : section ? to_vector(section->blocks()) : SmallVector<Block *>())
    for (ArrayRef<char> rest = block->getContent(); rest.size() >= 8;) {
      count += support::endian::read32le(rest.data() + 4) != 0; // Shared records have 0 there.
      rest = rest.drop_front(
          std::min<size_t>(4ul + support::endian::read32le(rest.data()), rest.size()));
    }
  return count;
}

/// The unwinder is told of DWARF call frames alone.
void drop_compact_unwind_info(LinkGraph &graph) {
  constexpr size_t entry_size = 32;
  Section *compact = graph.findSectionByName("__LD,__compact_unwind");
  if (!compact)
    return;
  if (count_described_functions(graph.findSectionByName(frames)) <
      SectionRange(*compact).getSize() / entry_size)
    fail(ErrorKind::Link, "it has only compact unwind info, which the JIT cannot register; "
                          "add its IR instead, or on x86-64 compile it with "
                          "-femit-dwarf-unwind=always");
  graph.removeSection(*compact);
}

class MachOGraph final : public ObjectGraph {
public:
  MachOGraph(StringRef object, const LinkPlan &plan) : ObjectGraph(plan, frames) {
    auto built = check(createLinkGraphFromMachOObject(MemoryBufferRef(object, "the object"),
                                                      std::make_shared<orc::SymbolStringPool>()),
                       ErrorKind::Link);
    drop_compact_unwind_info(*built);
    start_link(std::move(built));
  }

  bool is_thread_local(const Block &block) const override {
    return is_contained({"__DATA,__thread_data", "__DATA,__thread_bss"},
                        block.getSection().getName());
  }

  void record_places(LoadedImage &image) override {
    ObjectGraph::record_places(image);
    for (Symbol *symbol : graph->absolute_symbols())
      if (is_global(*symbol))
        image.definitions.try_emplace(name_of(*symbol),
                                      Definition{symbol->getAddress().getValue()});
    for (Symbol *symbol : graph->defined_symbols())
      if (symbol->isCallable() && symbol->hasName())
        image.macho_functions.push_back(
            {name_of(*symbol).str(), symbol->getAddress().getValue(), symbol->getSize()});
    for (Section &section : graph->sections()) {
      SectionRange range(section);
      image.macho_sections.push_back(
          {section.getName().str(), range.getStart().getValue(), range.getSize()});
      if (section.getName() == descriptors)
        own_descriptors = {range.getStart().toPtr<TLSDescriptor *>(),
                           range.getSize() / sizeof(TLSDescriptor)};
    }
  }

  /// The object gives each descriptor the address of its variable's first value.
  void relocate_thread_locals(ImageLink &link) override {
    const TLSModule *module = link.loaded_image().tls.get();
    if (!module && !own_descriptors.empty())
      fail(ErrorKind::Link, "invalid object file: its thread-locals have no values");
    for (TLSDescriptor &descriptor : own_descriptors)
      descriptor.index = {module, module->offset_of(descriptor.index.offset)};
  }

private:
  StringRef name_of(const Symbol &symbol) override {
    return names.save(ir_name_of_macho_symbol(*symbol.getName()));
  }

  Definition definition_of(const Symbol &symbol, const LoadedImage &image) const override {
    Definition definition = ObjectGraph::definition_of(symbol, image);
    definition.is_tls_descriptor = symbol.getBlock().getSection().getName() == descriptors;
    return definition;
  }

  /// The object's own sections have their segment in their names.
  bool is_common(const Block &block) const override {
    return !block.getSection().getName().contains(',');
  }

  bool leads_to_label(const Edge &edge) const override {
    return edge.getTarget().isCallable() && edge.getAddend() > 0;
  }

  void adapt_graph() override {
    for (Block *block : graph->blocks())
      for (Edge &edge : block->edges())
        edge.setKind(without_thread_locals(edge.getKind()));
    if (Symbol *bootstrap = graph->findExternalSymbolByName(graph->intern("__tlv_bootstrap")))
      graph->makeAbsolute(*bootstrap, orc::ExecutorAddr::fromPtr(macho_descriptor_function()));
  }

  BumpPtrAllocator memory_of_names;
  UniqueStringSaver names{memory_of_names};
  MutableArrayRef<TLSDescriptor> own_descriptors;
};

} // namespace

std::unique_ptr<ObjectGraph> create_macho_graph(StringRef object, const LinkPlan &plan) {
  return std::make_unique<MachOGraph>(object, plan);
}

} // namespace llforge
