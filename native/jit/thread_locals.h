// The thread-locals of JIT code. The system's loader knows nothing of that code, so it calls the
// functions here in place of the C library's. They can run on any thread, without the GIL.
#pragma once

#include "platform/platform.h"

namespace llforge {

/// The thread-locals of one image or shared library, of which each thread has a block. Destroying
/// it frees the blocks of all threads, so no code that uses it may be running then.
class TLSModule {
public:
  TLSModule(size_t initial_size, size_t size, Align align);
  TLSModule(const TLSModule &) = delete;
  ~TLSModule();

  static std::shared_ptr<TLSModule> of_library(size_t number);

  /// Its blocks lie at null, where a weak reference leads if nothing defines its symbol.
  static std::shared_ptr<TLSModule> of_missing_symbols() { return of_library(no_library); }

  /// Moves the blocks to one distance from each thread's pointer, as the code of an executable
  /// expects. `initial` must be final, and no thread may have a block yet.
  Error make_static();

  /// That distance, if there is one.
  std::optional<ptrdiff_t> static_offset();

  /// Returns the calling thread's block, and sets `storage` if that must be freed.
  char *create_block(std::shared_ptr<void> &storage) const;

  /// The loader links thread-locals as if they lay in `initial`.
  uint64_t offset_of(uint64_t linked_address) const {
    return linked_address - reinterpret_cast<uintptr_t>(initial.data());
  }

  /// What a block starts with. The rest of it holds zeros.
  std::string initial;
  /// Where each thread lists its block.
  const size_t slot;

private:
  static constexpr size_t no_library = INT32_MAX;

  size_t size;
  Align align;
  size_t library = 0;
  std::optional<ptrdiff_t> offset;
  std::unique_ptr<platform::StaticTLS> static_block;
};

struct TLSIndex {
  const TLSModule *module;
  uint64_t offset;
};

/// Stands in for `__tls_get_addr`.
void *thread_local_address(const TLSIndex *index);

/// Code calls `function` with the descriptor's address, and expects nearly all registers to last.
struct TLSDescriptor {
  void *function;
  TLSIndex index;
};

/// Gives the variable's address.
void *macho_descriptor_function();

/// Gives its distance from the thread pointer. Only AArch64 has one.
void *elf_descriptor_function();

/// Stands in for `__cxa_thread_atexit`. `owner` is the `__dso_handle` of the calling unit.
int at_thread_exit(void (*destructor)(void *), void *object, void *owner);

/// Destroys the thread-locals of `owners`: those of the calling thread, and if `of_all_threads`
/// those of the others too. No code of the owners may be running on those.
void destroy_thread_locals(const DenseSet<void *> &owners, bool of_all_threads);

} // namespace llforge
