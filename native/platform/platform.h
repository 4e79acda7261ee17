// What llforge needs from the operating system and its dynamic loader. Each system has a file that
// defines all of this. None of it touches Python.
#pragma once

#include "binding/prelude.h"

#include <llvm/ExecutionEngine/Orc/Shared/MemoryFlags.h>

namespace llforge::platform {

// Memory

using Access = orc::MemProt;

/// The addresses from `start` up to `end`.
struct AddressRange {
  bool contains(const void *first, size_t size) const {
    auto address = reinterpret_cast<uintptr_t>(first);
    return start <= address && address + size <= end;
  }

  uintptr_t start = 0, end = UINTPTR_MAX;
};

size_t page_size();

/// Returns inaccessible pages that lie `within` a range, or null. They take no memory until used.
char *reserve_pages(size_t size, AddressRange within);
void release_pages(char *start, size_t size);
[[nodiscard]] bool protect_pages(char *start, size_t size, Access access);

/// Gives the pages' memory back, after which they hold zeros.
void clear_pages(char *start, size_t size, Access access);

// Shared libraries

/// A symbol of the program or of a shared library.
struct LibrarySymbol {
  uintptr_t address = 0;  // For a thread-local, the offset in its module's block.
  size_t tls_module = 0;  // The loader's number for that module; 0 for any other symbol.
  bool is_direct = false; // The library that was asked defines it, and not one that it needs.
  bool is_program_data = false;
};

/// Libraries are never closed, since what they hand out may be anywhere.
Expected<void *> open_library(const std::string &path);

/// Searches `library` and those that it needs; or, if it is null, the process.
std::optional<LibrarySymbol> find_symbol(void *library, const std::string &name);

/// The compiler's helper routines that the system's own libraries may lack.
ArrayRef<std::pair<const char *, void *>> compiler_helpers();

char **environment();

// Thread-locals

/// Where the calling thread's copy of a library's thread-locals lies.
char *tls_block_of(size_t tls_module);

/// How far that is from the thread pointer, if it is as far in every thread.
std::optional<ptrdiff_t> static_tls_offset_of(size_t tls_module);

char *thread_pointer();

/// Thread-locals at one distance from the pointer of every thread. Room for them is scarce.
class StaticTLS {
public:
  static Expected<std::unique_ptr<StaticTLS>> create(StringRef initial, size_t size, Align align);
  virtual ~StaticTLS() = default;

  ptrdiff_t offset = 0;
};

/// Calls `function` when the calling thread ends, along with the destructors of C++.
void at_thread_exit(void (*function)(void *), void *argument);

// Exceptions

/// Lets the unwinder see a list of call frames. Their code starts at `code`, and no other list's
/// code may lie in between.
void register_frames(char *frames, char *code);
void deregister_frames(char *frames);

/// For a handler in the core that has caught what another C++ runtime threw. Tells that runtime.
void note_foreign_catch();

} // namespace llforge::platform
