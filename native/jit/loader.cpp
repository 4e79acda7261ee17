// Lays out images and links them. JITLink would give each object pages of its own, in an order of
// its own, and could not join the sections of several.
#include "jit/graph.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/ScopeExit.h>

namespace llforge {
using jitlink::Block;

namespace {

/// Blocks that are to lie side by side.
struct Segment {
  uint64_t reserve(uint64_t bytes, Align alignment, uint64_t skew = 0) {
    align = std::max(align, alignment);
    size = alignTo(size, alignment, skew) + bytes;
    return size - bytes;
  }

  void append(Block &block, Align alignment) {
    blocks.emplace_back(&block, reserve(block.getSize(), alignment));
  }

  /// Mach-O's sections come as a block for each symbol, which starts wherever that does.
  void append(Block &block) {
    blocks.emplace_back(
        &block, reserve(block.getSize(), Align(block.getAlignment()), block.getAlignmentOffset()));
  }

  /// `memory` holds zeros, which are left untouched where a block has no more.
  void place_at(char *memory) {
    start = memory;
    for (auto [block, offset] : blocks) {
      block->setAddress(orc::ExecutorAddr::fromPtr(start + offset));
      if (!block->isZeroFill()) {
        copy(block->getContent(), start + offset);
        block->setMutableContent({start + offset, block->getSize()});
      }
    }
  }

  Access access = Access::Read;
  uint64_t size = 0;
  Align align;
  std::vector<std::pair<Block *, uint64_t>> blocks;
  char *start = nullptr;
  std::shared_ptr<Allocation> memory;
};

/// Ordered maps, since segments are pointed to while more are added.
using JoinedSections = std::map<StringRef, Segment>;

/// The function that a record of call frames describes; null for the records that those share.
Block *function_of(Block &record) {
  constexpr unsigned function_field = 8;
  for (jitlink::Edge &edge : record.edges_at(function_field))
    if (edge.getTarget().isDefined())
      return &edge.getTarget().getBlock();
  return nullptr;
}

/// The steps of loading one image. Each is taken for all images before the next.
class ImageLoader final : ImageLink {
public:
  using Siblings = DenseMap<const Image *, ImageLoader *>;

  ImageLoader(Image &image, const Siblings &siblings)
      : image(image), plan(*image.plan), siblings(siblings) {}

  void lay_out(JoinedSections &joined) {
    for (const std::string &object : plan.objects)
      graphs.push_back(ObjectGraph::create(object, plan));
    std::vector<Block *> frames, zeros, thread_zeros;
    for (ObjectGraph &graph : make_pointee_range(graphs))
      for (Block *block : graph.blocks()) {
        StringRef name = block->getSection().getName();
        if (graph.is_call_frame(*block))
          frames.push_back(block);
        else if (graph.is_thread_local(*block))
          block->isZeroFill() ? thread_zeros.push_back(block) : thread_locals.append(*block);
        else if (auto entry = plan.joined_sections.find(name); entry != plan.joined_sections.end())
          put(*block, joined[entry->first()]);
        else if (block->isZeroFill())
          zeros.push_back(block);
        else
          put(*block, own_segment(block->getSection().getMemProt()));
      }
    // With the largest last, a short reference reaches the start of each.
    stable_sort(zeros, [](Block *a, Block *b) { return a->getSize() < b->getSize(); });
    for (Block *block : zeros)
      put(*block, own_segment(block->getSection().getMemProt()));

    size_t initial_size = thread_locals.size;
    for (Block *block : thread_zeros)
      thread_locals.append(*block);
    if (!thread_locals.blocks.empty())
      loaded->tls =
          std::make_shared<TLSModule>(initial_size, thread_locals.size, thread_locals.align);
    lay_out_frames(frames);
    size_t tls_slots = 0;
    for (ObjectGraph &graph : make_pointee_range(graphs))
      tls_slots += graph.tls_slots_needed();
    next_tls_slot =
        constants().reserve(tls_slots * sizeof(TLSDescriptor), Align::Of<TLSDescriptor>());
    dso_handle_offset = constants().reserve(sizeof(void *), Align::Of<void *>());
  }

  void list_needs(std::vector<Segment *> &segments, platform::AddressRange &reach) {
    append_range(segments, make_pointer_range(make_second_range(own_segments)));
    for (ObjectGraph &graph : make_pointee_range(graphs))
      reach = {std::max(reach.start, graph.reach.start), std::min(reach.end, graph.reach.end)};
  }

  void define_symbols(JoinedSections &joined) {
    if (loaded->tls)
      thread_locals.place_at(loaded->tls->initial.data());
    for (Segment &segment : make_second_range(own_segments))
      loaded->memory.push_back(segment.memory);
    for (ObjectGraph &graph : make_pointee_range(graphs))
      graph.record_places(*loaded);
    loaded->dso_handle = constants().start + dso_handle_offset;
    for (auto &[name, bounds] : plan.joined_sections) {
      const Segment &section = joined[name];
      auto start = reinterpret_cast<uintptr_t>(section.start);
      loaded->definitions.try_emplace(bounds.first, Definition{start});
      loaded->definitions.try_emplace(bounds.second, Definition{start + section.size});
      loaded->memory.push_back(section.memory);
    }
  }

  void relocate() {
    for (ObjectGraph &graph : make_pointee_range(graphs))
      graph.finish(*this);
  }

  /// This comes after all relocation, as a static block is made from its final content.
  void relocate_thread_locals() {
    for (ObjectGraph &graph : make_pointee_range(graphs))
      if (!plan.is_trial)
        graph.relocate_thread_locals(*this);
  }

  void announce() {
    for (auto [offset, code] : frame_lists) {
      char *frames = constants().start + offset;
      platform::register_frames(frames, code.first->start + code.second);
      loaded->registered_frames.push_back(frames);
    }
    for (ObjectGraph &graph : make_pointee_range(graphs))
      graph.announce(*this);
  }

  void commit() {
    register_code(*loaded);
    image.loaded = std::move(loaded);
  }

  Image &image;

private:
  Segment &own_segment(Access access) {
    Segment &segment = own_segments[access];
    segment.access = access;
    return segment;
  }

  Segment &constants() { return own_segment(Access::Read); }

  void put(Block &block, Segment &segment) {
    segment.access |= block.getSection().getMemProt();
    segment.append(block);
    if ((segment.access & Access::Exec) != Access::None)
      code_places[&block] = {&segment, segment.blocks.back().second};
  }

  /// The unwinder needs a list for each stretch of code, and each list ends in a zero word.
  void lay_out_frames(ArrayRef<Block *> records) {
    const Align word(4);
    MapVector<Segment *, std::vector<Block *>> lists;
    for (Block *record : records)
      if (Segment *code = code_places.lookup(function_of(*record)).first)
        lists[code].push_back(record);
      else
        constants().append(*record, word);
    for (auto &[code, list] : lists) {
      frame_lists.emplace_back(constants().reserve(0, Align::Of<void *>()),
                               code_places.lookup(function_of(*list.front())));
      for (Block *record : list)
        constants().append(*record, Align());
      constants().reserve(word.value(), Align());
    }
  }

  LoadedImage &loaded_image() override { return *loaded; }

  std::optional<Definition> find(StringRef name) const override {
    if (auto import = plan.imports.find(name); import != plan.imports.end())
      return import->second;
    const Image *sibling = plan.siblings.lookup(name);
    const ImageLoader *holder = sibling ? siblings.lookup(sibling) : this;
    if (holder && holder->loaded->definitions.contains(name))
      return holder->loaded->definitions.at(name);
    if (name == "__dso_handle" || plan.is_trial)
      return Definition{reinterpret_cast<uintptr_t>(loaded->dso_handle)};
    return std::nullopt;
  }

  ptrdiff_t static_offset_of(const std::shared_ptr<TLSModule> &module,
                             StringRef name) const override {
    if (auto offset = module->static_offset())
      return *offset;
    std::string reason = "it is in use as a dynamic one";
    // No thread has a block of a module that is being loaded, so that can still be moved.
    if (any_of(siblings, [&](auto &each) { return each.second->loaded->tls == module; })) {
      Error error = module->make_static();
      if (!error)
        return *module->static_offset();
      reason = toString(std::move(error));
    }
    fail(ErrorKind::Link, "it needs the thread-local @", name, " at a fixed offset, but ", reason,
         "; compile it with -fPIC and the default visibility");
  }

  char *take_tls_slot() override {
    return constants().start + std::exchange(next_tls_slot, next_tls_slot + sizeof(TLSDescriptor));
  }

  using Place = std::pair<Segment *, uint64_t>;

  const LinkPlan &plan;
  const Siblings &siblings;
  SmallVector<std::unique_ptr<ObjectGraph>, 1> graphs;
  std::map<Access, Segment> own_segments;
  Segment thread_locals;
  DenseMap<const Block *, Place> code_places;
  SmallVector<std::pair<uint64_t, Place>, 1> frame_lists; // Each with some code that it describes.
  uint64_t next_tls_slot = 0, dso_handle_offset = 0;
  std::unique_ptr<LoadedImage> loaded = std::make_unique<LoadedImage>();
};

void load(ArrayRef<Image *> images) {
  ImageLoader::Siblings siblings;
  JoinedSections joined;
  std::list<ImageLoader> loaders;
  for (Image *image : images)
    siblings[image] = &loaders.emplace_back(*image, siblings);
  auto for_each_image = [&](auto step) {
    for (ImageLoader &loader : loaders) {
      loader.image.is_at_fault = true;
      step(loader);
      loader.image.is_at_fault = false;
    }
  };

  std::vector<Segment *> segments;
  platform::AddressRange reach;
  for_each_image([&](ImageLoader &loader) {
    loader.lay_out(joined);
    loader.list_needs(segments, reach);
  });
  append_range(segments, make_pointer_range(make_second_range(joined)));
  stable_sort(segments, [](Segment *a, Segment *b) { return a->size < b->size; });
  auto memory =
      allocate_together(map_to_vector(segments,
                                      [](Segment *each) {
                                        return MemoryRequest{each->access, each->size, each->align};
                                      }),
                        reach);
  scope_exit seal([&] {
    for (auto &allocation : memory)
      allocation->seal();
  });
  for (auto [segment, allocation] : zip(segments, memory)) {
    segment->memory = allocation;
    segment->place_at(allocation->start);
  }

  for_each_image([&](ImageLoader &loader) { loader.define_symbols(joined); });
  for_each_image([](ImageLoader &loader) { loader.relocate(); });
  for_each_image([](ImageLoader &loader) { loader.relocate_thread_locals(); });
  for_each_image([](ImageLoader &loader) { loader.announce(); });
  for_each_image([](ImageLoader &loader) { loader.commit(); });
}

} // namespace

void load_together(ArrayRef<Image *> images) {
  load(images);
  for (Image *image : images)
    image->plan.reset();
}

} // namespace llforge
