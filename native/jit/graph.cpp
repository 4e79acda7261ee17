#include "jit/graph.h"
#include "jit/macho.h"

namespace llforge {
using namespace jitlink;
using orc::ExecutorAddr;

namespace {

/// The loader owns the memory, so there is nothing for JITLink to finalise or abandon.
struct PlacedByLoader : JITLinkMemoryManager::InFlightAlloc {
  void abandon(OnAbandonedFunction done) override { done(Error::success()); }
  void finalize(OnFinalizedFunction done) override { done(JITLinkMemoryManager::FinalizedAlloc()); }
};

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

  /// This runs before unused blocks go.
  LinkGraphPassFunction getMarkLivePass(const Triple &) const override {
    return [&object = object](LinkGraph &) {
      object.keep_what_is_not_discarded();
      object.redirect_bound_symbols();
      object.adapt_graph();
      object.size_commons();
      return Error::success();
    };
  }

  ObjectGraph &object;
};

Definition ImageLink::resolve(StringRef name) const {
  if (auto definition = find(name))
    return *definition;
  fail(ErrorKind::Link, "undefined symbol @", name);
}

std::unique_ptr<ObjectGraph> ObjectGraph::create(StringRef object, const LinkPlan &plan) {
  return is_macho(object) ? create_macho_graph(object, plan) : create_elf_graph(object, plan);
}

void ObjectGraph::start_link(std::unique_ptr<LinkGraph> built) {
  graph = built.get();
  // JITLink would not stop to ask for memory if it had no section to load.
  graph->createSection("$__LOADED", Access::Read);
  jitlink::link(std::move(built), std::make_unique<Context>(*this));
  raise_failure();
}

bool ObjectGraph::is_call_frame(const Block &block) const {
  return block.getSection().getName() == frames_section;
}

void ObjectGraph::keep_what_is_not_discarded() {
  auto is_kept = [&](const Block &block) {
    // The frames of a function are kept by the function.
    return block.getSection().getMemLifetime() != orc::MemLifetime::NoAlloc &&
           !is_call_frame(block) && !is_discarded(block);
  };
  // A discarded comdat may hold a symbol that the chosen one lacks.
  for (Symbol *symbol : graph->defined_symbols())
    symbol->setLive(is_global(*symbol) &&
                    (is_kept(symbol->getBlock()) || !plan.binds(name_of(*symbol))));
  for (Block *block : graph->blocks())
    if (is_kept(*block))
      graph->addAnonymousSymbol(*block, 0, 0, /*IsCallable=*/false, /*IsLive=*/true);
}

/// For weak definitions that have lost, and functions that are reached through stubs.
void ObjectGraph::redirect_bound_symbols() {
  DenseMap<Symbol *, Symbol *> imports;
  for (Symbol *symbol : graph->defined_symbols())
    if (is_global(*symbol) && plan.binds(name_of(*symbol)))
      imports[symbol] = &graph->addExternalSymbol(symbol->getName(), 0, false);
  if (imports.empty())
    return;
  for (Block *block : graph->blocks())
    if (!is_call_frame(*block))
      for (Edge &edge : block->edges())
        if (Symbol *import = imports.lookup(&edge.getTarget()); import && !leads_to_label(edge))
          edge.setTarget(*import);
}

void ObjectGraph::size_commons() {
  if (plan.commons.empty())
    return;
  for (Symbol *symbol : graph->defined_symbols())
    if (is_global(*symbol) && symbol->isSymbolZeroFill() && is_common(symbol->getBlock()))
      if (auto common = plan.commons.find(name_of(*symbol)); common != plan.commons.end()) {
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

Definition ObjectGraph::definition_of(const Symbol &symbol, const LoadedImage &) const {
  return {symbol.getAddress().getValue(), symbol.getSize(), symbol.isCallable()};
}

void ObjectGraph::record_places(LoadedImage &image) {
  for (Symbol *symbol : graph->defined_symbols())
    if (is_global(*symbol))
      image.definitions.try_emplace(name_of(*symbol), definition_of(*symbol, image));
}

void ObjectGraph::finish(const ImageLink &link) {
  for (Symbol *symbol : to_vector(graph->external_symbols())) {
    StringRef name = name_of(*symbol);
    if (name == "_GLOBAL_OFFSET_TABLE_") // JITLink defines that.
      continue;
    Definition definition = link.resolve(name);
    if (definition.tls)
      fail(ErrorKind::Link, "it uses @", name, " as an ordinary symbol, but that is thread-local");
    graph->makeAbsolute(*symbol, ExecutorAddr(definition.address));
  }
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
