// The objects of one unit in memory. Python decides where each symbol comes from, writes that into
// an image's plan, and has the images that need each other loaded together. The GIL guards them.
#pragma once

#include "jit/debugger.h"
#include "jit/memory.h"
#include "jit/thread_locals.h"

#include <llvm/ADT/StringSet.h>

#include <list>

namespace llforge {

/// What a symbol stands for.
struct Definition {
  uint64_t address = 0; // For a thread-local, the offset in a block of `tls`.
  uint64_t size = 0;
  bool is_function = false;
  std::shared_ptr<TLSModule> tls = nullptr;
  bool is_tls_descriptor = false; // That is how Mach-O has a thread-local.
};

/// A function or section in memory.
struct NamedRange {
  std::string name;
  uint64_t address, size;
};

struct Image;
struct SourceMap;

struct LinkPlan {
  /// Whether even the image's own references to `name` go elsewhere.
  bool binds(StringRef name) const { return imports.contains(name) || siblings.contains(name); }

  std::vector<std::string> objects;
  StringMap<Definition> imports;
  StringMap<const Image *> siblings; // They are loaded with this image.
  StringSet<> discarded_comdats;
  StringMap<std::pair<uint64_t, uint64_t>> commons; // The size and alignment that each must have.
  /// Sections that lie end to end with those of the other images, and the symbols of their bounds.
  StringMap<std::pair<std::string, std::string>> joined_sections;
  bool is_trial = false; // Any address will do for what is not defined.
};

/// Destroying it frees everything.
struct LoadedImage {
  ~LoadedImage();

  std::vector<std::shared_ptr<Allocation>> memory;
  StringMap<Definition> definitions; // Its own, also of the names that its plan binds elsewhere.
  char *dso_handle = nullptr;
  std::shared_ptr<TLSModule> tls;
  SmallVector<std::shared_ptr<TLSModule>, 0> foreign_tls;
  SmallVector<char *, 1> registered_frames;
  SmallVector<uint64_t, 0> ifunc_slots; // Each holds a resolver, until Python has had that called.
  std::list<DebuggerEntry> elf_objects; // With the addresses of their sections filled in.
  SmallVector<NamedRange, 0> macho_functions, macho_sections;
  DenseMap<const DebuggerEntry *, std::shared_ptr<SourceMap>> source_maps;
};

/// Lets `describe_frames` find the image's code, until `deregister_code`.
void register_code(LoadedImage &image);
void deregister_code(const LoadedImage &image);

/// The function, file, line and column at each address, and before it of what is inlined there.
nb::list describe_frames(ArrayRef<uintptr_t> addresses);

/// Has a plan before it is loaded, and none after.
struct Image {
  ~Image();

  std::unique_ptr<LinkPlan> plan = std::make_unique<LinkPlan>();
  std::unique_ptr<LoadedImage> loaded;
  bool is_at_fault = false; // The load failed because of this one.
};

/// Loads all of the images, or raises LinkError and loads none. Runs none of their code.
void load_together(ArrayRef<Image *> images);

} // namespace llforge
