// What llforge needs from the operating system and its dynamic loader. posix.cpp defines what
// the systems share, and each has a file for the rest. None of it touches Python.
#pragma once

#include "binding/prelude.h"

#include <llvm/ExecutionEngine/Orc/Shared/MemoryFlags.h>

#include <chrono>
#include <csignal>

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

/// Whether a page can be written while other threads run its code.
extern const bool allows_writable_code;

/// The lowest address of the calling thread's stack.
uintptr_t bottom_of_stack();

// Signals

/// As by `kill` or `raise`, and not by a fault.
bool was_sent_by_a_process(const siginfo_t &signal);

/// The CPU does not tell the address of every bad access.
bool has_fault_address(const siginfo_t &signal);

/// Of the code that a signal has interrupted. It goes on with them when the handler returns.
struct Registers {
  uintptr_t pc, sp;
  uintptr_t link = 0; // Where a call leaves its return address in a register.
};

Registers registers_in(void *signal_context);
void set_registers(void *signal_context, Registers registers);

#if defined(__x86_64__)
inline constexpr size_t pushed_by_call = 8;
inline constexpr bool stops_behind_breakpoints = true;
#else
inline constexpr size_t pushed_by_call = 0;
inline constexpr bool stops_behind_breakpoints = false;
#endif

// Time

using Clock = std::chrono::steady_clock;

/// Changes every few milliseconds, and takes next to no time to read.
uint64_t coarse_time();

/// Sends a signal, once, to the thread that first sets it. A signal's handler may set and stop it.
class Alarm {
public:
  /// Must come before any handler sets one.
  static void prepare();

  explicit Alarm(int signal) : signal(signal) {}
  Alarm(const Alarm &) = delete;
  ~Alarm();

  /// Each returns false if the system refuses.
  bool set(Clock::duration delay);
  bool stop();

  bool is_made() const { return timer >= 0; }

  /// In the child of a fork, which inherits no timers.
  void forget() { timer = -1; }

private:
  const int signal;
  int timer = -1;
};

// The process

/// The bytes that the process has in memory and shares with no file.
size_t private_memory();

/// Makes allocations fail beyond `more` bytes from now; or lifts the limit. macOS has none.
void limit_memory(std::optional<size_t> more);

/// The ends of a worker's pipes.
struct Channel {
  int requests, replies;
};

/// Takes standard input and output for the channel, so that a job can touch neither, and has this
/// process end when `parent` does.
Channel become_worker(int parent);

/// Each returns false if the other end is closed.
bool read_exactly(int file, MutableArrayRef<char> buffer);
bool write_all(int file, StringRef content);

/// Returns what `work` writes to standard output. No other thread may be writing there.
Expected<std::string> capture_output(function_ref<void()> work);

/// Calls `function` at `exit`, with the status if the system tells it. It must always be the same.
void at_process_exit(void (*function)(int status));

/// Drops the handlers of `fork` and `quick_exit` that the C library keeps for a unit.
void forget_handlers(void *dso_handle);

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

/// Searches the program and its global libraries, with no preference for the core's own symbols.
void *find_in_program(const char *name);

/// The name of the exported symbol at `address`, which may be empty; or none if neither the program
/// nor a library lies there.
std::optional<StringRef> library_symbol_at(uintptr_t address);

/// Whether a library defines or needs a symbol that `matches`.
bool has_symbol(void *library, function_ref<bool(StringRef)> matches);

/// Calls an ifunc's resolver with the arguments that the system's loader would give it.
void *call_resolver(void *resolver);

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

/// Calls foreign code, and returns false if a C++ exception came out of it.
bool call_catching(void (*code)(void *, void *), void *first, void *second);

} // namespace llforge::platform
