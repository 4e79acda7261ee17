// Links objects into this process with ORC. Python decides where each symbol comes from, so every
// image is a library of its own, with its imports spelt out.
#include "binding/call.h"
#include "jit/debugger.h"

#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

namespace llforge {
using namespace orc;

namespace {

/// Each object is given this symbol, as ORC links only what is looked up.
constexpr StringLiteral anchor_name = "llforge.image";

/// What the link of one image found.
struct Contents {
  std::vector<std::pair<unsigned, uint64_t>> constructors, destructors; // With their priorities.
  std::vector<std::tuple<std::string, uint64_t, uint64_t>> symbols;     // With address and size.
  StringMap<uint64_t> sections;
};

std::optional<unsigned> priority_in(const jitlink::Section &section, StringRef list) {
  StringRef name = section.getName();
  unsigned priority = 65536;
  if (!name.consume_front(list) || (!name.empty() && name.drop_front().getAsInteger(10, priority)))
    return std::nullopt;
  return priority;
}

/// Without its runtime library ORC runs no constructors, so they are collected for Python to run.
struct Inspector : LinkGraphLinkingLayer::Plugin {
  static void keep_everything(jitlink::LinkGraph &graph) {
    graph.addAbsoluteSymbol(anchor_name, ExecutorAddr(1), 0, jitlink::Linkage::Strong,
                            jitlink::Scope::Default, true);
    for (jitlink::Section &section : graph.sections())
      if (priority_in(section, ".init_array") || priority_in(section, ".fini_array"))
        for (jitlink::Block *block : section.blocks())
          graph.addAnonymousSymbol(*block, 0, block->getSize(), false, /*IsLive=*/true);
  }

  static void collect(jitlink::LinkGraph &graph, StringRef list,
                      std::vector<std::pair<unsigned, uint64_t>> &into) {
    for (jitlink::Section &section : graph.sections())
      if (auto priority = priority_in(section, list)) {
        auto blocks = to_vector(section.blocks());
        sort(blocks, [](auto *a, auto *b) { return a->getAddress() < b->getAddress(); });
        for (jitlink::Block *block : blocks)
          for (size_t offset = 0; offset + sizeof(void *) <= block->getSize();
               offset += sizeof(void *))
            into.emplace_back(*priority,
                              support::endian::read<uintptr_t>(block->getContent().data() + offset,
                                                               endianness::native));
      }
    stable_sort(into, less_first());
  }

  void modifyPassConfig(MaterializationResponsibility &work, jitlink::LinkGraph &,
                        jitlink::PassConfiguration &config) override {
    config.PrePrunePasses.push_back([](jitlink::LinkGraph &graph) {
      keep_everything(graph);
      return Error::success();
    });
    config.PostFixupPasses.push_back([found = contents.lookup(&work.getTargetJITDylib())](
                                         jitlink::LinkGraph &graph) {
      collect(graph, ".init_array", found->constructors);
      collect(graph, ".fini_array", found->destructors);
      for (jitlink::Section &section : graph.sections())
        found->sections[section.getName()] = jitlink::SectionRange(section).getStart().getValue();
      for (jitlink::Symbol *symbol : graph.defined_symbols())
        if (symbol->hasName())
          found->symbols.emplace_back((*symbol->getName()).str(), symbol->getAddress().getValue(),
                                      symbol->getSize());
      return Error::success();
    });
  }

  Error notifyFailed(MaterializationResponsibility &) override { return Error::success(); }
  Error notifyRemovingResources(JITDylib &, ResourceKey) override { return Error::success(); }
  void notifyTransferringResources(JITDylib &, ResourceKey, ResourceKey) override {}

  DenseMap<JITDylib *, Contents *> contents;
};

/// One for the process, and never freed: JIT code may run until the very end. The GIL guards it.
struct Session {
  static Session &get() {
    static Session &session = *new Session;
    return session;
  }

  Session() : orc(check(SelfExecutorProcessControl::Create(), ErrorKind::Link)), linker(orc) {
    orc.setErrorReporter([this](Error error) { reasons.push_back(toString(std::move(error))); });
    // Python says only whether a symbol is weak, and ORC expects all flags to match the object's.
    linker.setOverrideObjectFlagsWithResponsibilityFlags(true);
    linker.addPlugin(check(EHFrameRegistrationPlugin::Create(orc), ErrorKind::Link));
    linker.addPlugin(inspector);
  }

  ExecutionSession orc;
  ObjectLinkingLayer linker;
  std::shared_ptr<Inspector> inspector = std::make_shared<Inspector>();
  std::vector<std::string> reasons;
  uint64_t images_made = 0;
};

class Image {
public:
  /// `exports` are the object's symbols that are to be its own, each with whether it is weak.
  Image(nb::bytes object, nb::dict exports)
      : library(&session.orc.createBareJITDylib(utostr(++session.images_made))),
        for_debugger(std::make_unique<DebuggerEntry>(to_bytes(object))) {
    session.inspector->contents[library] = &contents;
    SymbolFlagsMap symbols{{session.orc.intern(anchor_name), JITSymbolFlags::Exported}};
    for (auto [name, weak] : exports)
      symbols[intern(name)] = to_bool(weak) ? JITSymbolFlags::Exported | JITSymbolFlags::Weak
                                            : JITSymbolFlags::Exported;
    cantFail(session.linker.add(*library,
                                MemoryBuffer::getMemBufferCopy(to_bytes(object), "the object"),
                                MaterializationUnit::Interface(std::move(symbols), nullptr)));
  }
  Image(const Image &) = delete;

  /// An image that is dropped unremoved stays in memory, as its code may still be needed.
  ~Image() { session.inspector->contents.erase(library); }

  void import_address(nb::str name, uint64_t address) {
    check(library->define(
              absoluteSymbols({{intern(name), {ExecutorAddr(address), JITSymbolFlags::Exported}}})),
          ErrorKind::Link);
  }

  /// For images that need each other, and so are linked together.
  void import_from(nb::str name, Image &other) {
    SymbolAliasMap alias{{intern(name), {intern(name), JITSymbolFlags::Exported}}};
    check(library->define(
              reexports(*other.library, std::move(alias), JITDylibLookupFlags::MatchAllSymbols)),
          ErrorKind::Link);
  }

  /// Returns the constructors and destructors in order of priority, and where each symbol lies.
  nb::tuple link() {
    auto found = session.orc.lookup({library}, anchor_name);
    std::vector<std::string> reasons = std::exchange(session.reasons, {});
    if (!found) {
      std::string outcome = toString(found.takeError());
      fail(ErrorKind::Link, reasons.empty() ? outcome : reasons.front());
    }
    for_debugger->announce(std::exchange(contents.sections, {}));
    auto address = [](auto &entry) { return entry.second; };
    nb::dict symbols;
    for (auto &[name, start, size] : std::exchange(contents.symbols, {}))
      symbols[from_text(name)] = nb::make_tuple(start, size);
    return nb::make_tuple(tuple_of(contents.constructors, address),
                          tuple_of(contents.destructors, address), symbols);
  }

  void remove() {
    if (JITDylib *removed = std::exchange(library, nullptr)) {
      for_debugger.reset();
      session.inspector->contents.erase(removed);
      check(session.orc.removeJITDylib(*removed), ErrorKind::Link);
      session.orc.getSymbolStringPool()->clearDeadEntries();
    }
  }

private:
  SymbolStringPtr intern(nb::handle name) { return session.orc.intern(to_text(name)); }

  Session &session = Session::get();
  JITDylib *library;
  std::unique_ptr<DebuggerEntry> for_debugger;
  Contents contents;
};

/// A job for a worker, which a damaged object may crash. Errors are left for the real link to find.
void try_link(nb::bytes object, nb::dict exports, nb::dict needs) {
  Image image(object, exports);
  try {
    for (auto [name, weak] : needs)
      image.import_address(nb::borrow<nb::str>(name), reinterpret_cast<uintptr_t>(&try_link));
    image.link();
  } catch (const Failure &) {
  }
  image.remove();
}

} // namespace

void bind_images(nb::module_ &m) {
  m.def("try_link", try_link);
  nb::class_<Image>(m, "Image")
      .def(nb::init<nb::bytes, nb::dict>())
      .def("import_address", &Image::import_address)
      .def("import_from", &Image::import_from)
      .def("link", &Image::link)
      .def("remove", &Image::remove);
}

} // namespace llforge
