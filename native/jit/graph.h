// One object on its way through JITLink. elf_graph.cpp and macho_graph.cpp add what is particular
// to each format.
#pragma once

#include "binding/errors.h"
#include "jit/image.h"

#include <llvm/ExecutionEngine/JITLink/JITLink.h>

namespace llforge {

/// What an object needs of the image that it is part of, once all symbols have their places.
class ImageLink {
public:
  virtual LoadedImage &loaded_image() = 0;
  virtual std::optional<Definition> find(StringRef name) const = 0;

  /// Raises LinkError if `find` finds nothing.
  Definition resolve(StringRef name) const;

  /// The distance of a module's blocks from the thread pointer. Raises if that varies.
  virtual ptrdiff_t static_offset_of(const std::shared_ptr<TLSModule> &module,
                                     StringRef name) const = 0;

  /// Room for a TLSDescriptor, near the code. An object may take `tls_slots_needed` of them.
  virtual char *take_tls_slot() = 0;

protected:
  ~ImageLink() = default;
};

/// Creating it takes the link up to where JITLink asks for memory. The loader then places the
/// blocks of all objects, and `finish` lets JITLink go on.
class ObjectGraph : jitlink::JITLinkMemoryManager {
public:
  static std::unique_ptr<ObjectGraph> create(StringRef object, const LinkPlan &plan);
  ~ObjectGraph() override = default;

  /// The blocks to place: those that JITLink has added, and then the object's in their order.
  std::vector<jitlink::Block *> blocks() const;

  bool is_call_frame(const jitlink::Block &block) const;
  virtual bool is_thread_local(const jitlink::Block &block) const = 0;
  virtual size_t tls_slots_needed() const { return 0; }

  /// Notes where the blocks have been put, and what that makes of the object's symbols.
  virtual void record_places(LoadedImage &image);

  /// Applies the relocations, but for those of thread-locals.
  void finish(const ImageLink &link);

  virtual void relocate_thread_locals(ImageLink &link) = 0;

  /// Shows the loaded object to debuggers.
  virtual void announce(ImageLink &) {}

  /// Where the code must lie for its short references to reach.
  platform::AddressRange reach;

protected:
  ObjectGraph(const LinkPlan &plan, StringRef frames_section)
      : plan(plan), frames_section(frames_section) {}

  /// Ends the constructor of each format.
  void start_link(std::unique_ptr<jitlink::LinkGraph> built);

  /// The name by which IR and Python know a symbol.
  virtual StringRef name_of(const jitlink::Symbol &symbol) { return *symbol.getName(); }
  virtual Definition definition_of(const jitlink::Symbol &symbol, const LoadedImage &image) const;
  virtual bool is_common(const jitlink::Block &block) const = 0;
  virtual bool is_discarded(const jitlink::Block &) const { return false; }

  /// Whether the edge means a place in this very code, though it names a function.
  virtual bool leads_to_label(const jitlink::Edge &) const { return false; }

  /// Runs before unused blocks go.
  virtual void adapt_graph() = 0;

  static bool is_global(const jitlink::Symbol &symbol) {
    return symbol.getScope() != jitlink::Scope::Local;
  }

  const LinkPlan &plan;
  jitlink::LinkGraph *graph = nullptr; // JITLink owns it, until `finish`.

private:
  struct Context;
  using JITLinkMemoryManager::allocate;
  using JITLinkMemoryManager::deallocate;

  void keep_what_is_not_discarded();
  void redirect_bound_symbols();
  void size_commons();
  void raise_failure();
  void allocate(const jitlink::JITLinkDylib *, jitlink::LinkGraph &, OnAllocatedFunction) override;
  void deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction) override;

  StringRef frames_section;
  std::string failure;
  OnAllocatedFunction resume;
};

std::unique_ptr<ObjectGraph> create_elf_graph(StringRef object, const LinkPlan &plan);
std::unique_ptr<ObjectGraph> create_macho_graph(StringRef object, const LinkPlan &plan);

} // namespace llforge
