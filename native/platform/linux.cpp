#ifdef __linux__
#include "platform/platform.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

extern "C" {
extern void *__dso_handle;
int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
void *__tls_get_addr(size_t *module_and_offset);
void __register_frame(void *);
void __deregister_frame(void *);
const void *_Unwind_Find_FDE(void *code, void **three_bases);
}

namespace llforge::platform {
namespace {

/// Calls `visit` for the program and then each library, until it returns true.
void for_each_library(function_ref<bool(const dl_phdr_info &)> visit) {
  using Visit = decltype(visit);
  dl_iterate_phdr([](dl_phdr_info *library, size_t,
                     void *visit) -> int { return (*static_cast<Visit *>(visit))(*library); },
                  &visit);
}

link_map &link_map_of(void *library) {
  link_map *map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, &map);
  return *map;
}

/// The start of what `__cxa_get_globals` returns, as the Itanium ABI has it.
struct ExceptionGlobals {
  void *caught;
  unsigned uncaught;
};

/// In pages.
struct MemoryUse {
  size_t resident = 0, shared = 0, data = 0;
};

MemoryUse memory_use() {
  MemoryUse use;
  std::unique_ptr<FILE, int (*)(FILE *)> sizes(fopen("/proc/self/statm", "re"), fclose);
  bool is_read = sizes && fscanf(sizes.get(), "%*u %zu %zu %*u %*u %zu", &use.resident, &use.shared,
                                 &use.data) == 3;
  return is_read ? use : MemoryUse();
}

} // namespace

const bool allows_writable_code = true;

uintptr_t bottom_of_stack() {
  pthread_attr_t attributes;
  void *bottom = nullptr;
  size_t size;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
  }
  return reinterpret_cast<uintptr_t>(bottom);
}

bool was_sent_by_a_process(const siginfo_t &signal) { return signal.si_code <= 0; }

bool has_fault_address(const siginfo_t &signal) { return signal.si_code != SI_KERNEL; }

Registers registers_in(void *signal_context) {
  mcontext_t &machine = static_cast<ucontext_t *>(signal_context)->uc_mcontext;
#if defined(__x86_64__)
  return {uintptr_t(machine.gregs[REG_RIP]), uintptr_t(machine.gregs[REG_RSP])};
#else
  return {machine.pc, machine.sp, machine.regs[30]};
#endif
}

void set_registers(void *signal_context, Registers registers) {
  mcontext_t &machine = static_cast<ucontext_t *>(signal_context)->uc_mcontext;
#if defined(__x86_64__)
  machine.gregs[REG_RIP] = registers.pc;
  machine.gregs[REG_RSP] = registers.sp;
#else
  machine.pc = registers.pc;
  machine.sp = registers.sp;
#endif
}

uint64_t coarse_time() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000'000'000 + now.tv_nsec;
}

// These are plain system calls, since an older C library has its wrappers in another file.

void Alarm::prepare() {}

Alarm::~Alarm() {
  if (is_made())
    syscall(SYS_timer_delete, timer);
}

bool Alarm::set(Clock::duration delay) {
  if (!is_made()) {
    sigevent event = {};
    event.sigev_signo = signal;
    event.sigev_notify = SIGEV_THREAD_ID;
    event._sigev_un._tid = syscall(SYS_gettid);
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0)
      return false;
  }
  int64_t nanoseconds = std::max<int64_t>(std::chrono::nanoseconds(delay).count(), 1);
  itimerspec once = {{}, {nanoseconds / 1000'000'000, nanoseconds % 1000'000'000}};
  return syscall(SYS_timer_settime, timer, 0, &once, nullptr) == 0;
}

bool Alarm::stop() {
  itimerspec stopped = {};
  return !is_made() || syscall(SYS_timer_settime, timer, 0, &stopped, nullptr) == 0;
}

size_t private_memory() {
  MemoryUse use = memory_use();
  return (use.resident - use.shared) * page_size();
}

void limit_memory(std::optional<size_t> more) {
  static const rlimit inherited = [] {
    rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    return limit;
  }();
  rlimit limit = inherited;
  if (more)
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, memory_use().data * page_size() + *more);
  setrlimit(RLIMIT_DATA, &limit);
}

void at_process_exit(void (*function)(int status)) {
  on_exit([](int status, void *function) { reinterpret_cast<void (*)(int)>(function)(status); },
          reinterpret_cast<void *>(function));
}

void forget_handlers(void *dso_handle) { abi::__cxa_finalize(dso_handle); }

void *call_resolver(void *resolver) {
#if defined(__aarch64__)
  constexpr uint64_t has_details = uint64_t(1) << 62;
  uint64_t details[3] = {sizeof details, getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
  return reinterpret_cast<void *(*)(uint64_t, void *)>(resolver)(details[1] | has_details, details);
#else
  return reinterpret_cast<void *(*)()>(resolver)();
#endif
}

std::optional<LibrarySymbol> find_symbol(void *library, const std::string &name) {
  void *scope = library ? library : RTLD_DEFAULT;
  auto [plain, version] = StringRef(name).split('@');
  auto address = reinterpret_cast<uintptr_t>(
      version.empty() ? dlsym(scope, name.c_str())
                      : dlvsym(scope, plain.str().c_str(), version.ltrim('@').str().c_str()));
  if (!address)
    return std::nullopt;
  LibrarySymbol symbol{address};
  link_map *asked = library ? &link_map_of(library) : nullptr;
  bool is_program = true;
  for_each_library([&](const dl_phdr_info &home) {
    for (const ElfW(Phdr) &segment : ArrayRef(home.dlpi_phdr, home.dlpi_phnum)) {
      bool is_tls = segment.p_type == PT_TLS && home.dlpi_tls_data;
      uintptr_t start = is_tls ? reinterpret_cast<uintptr_t>(home.dlpi_tls_data)
                               : home.dlpi_addr + segment.p_vaddr;
      if ((!is_tls && segment.p_type != PT_LOAD) || address - start >= segment.p_memsz)
        continue;
      symbol = {is_tls ? address - start : address, is_tls ? home.dlpi_tls_modid : 0,
                asked && asked->l_addr == home.dlpi_addr, is_program && (segment.p_flags & PF_W)};
      return true;
    }
    is_program = false;
    return false;
  });
  return symbol;
}

bool has_symbol(void *library, function_ref<bool(StringRef)> matches) {
  link_map &map = link_map_of(library);
  uintptr_t names = 0, size = 0;
  for (ElfW(Dyn) *entry = map.l_ld; entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == DT_STRTAB)
      names = entry->d_un.d_ptr;
    else if (entry->d_tag == DT_STRSZ)
      size = entry->d_un.d_val;
  if (names < map.l_addr) // The loader relocates the entry only where that is writable.
    names += map.l_addr;
  return any_of(split(StringRef(reinterpret_cast<char *>(names), size), '\0'), matches);
}

char **environment() { return environ; }

char *tls_block_of(size_t tls_module) {
  size_t index[] = {tls_module, 0};
  return static_cast<char *>(__tls_get_addr(index));
}

std::optional<ptrdiff_t> static_tls_offset_of(size_t tls_module) {
  std::optional<ptrdiff_t> offset;
  // A new thread has only the static blocks; the others are made when they are first used.
  std::thread([&] {
    for_each_library([&](const dl_phdr_info &library) {
      if (library.dlpi_tls_modid == tls_module && library.dlpi_tls_data)
        offset = static_cast<char *>(library.dlpi_tls_data) - thread_pointer();
      return offset.has_value();
    });
  }).join();
  return offset;
}

char *thread_pointer() { return static_cast<char *>(__builtin_thread_pointer()); }

Expected<std::unique_ptr<StaticTLS>> StaticTLS::create(StringRef initial, size_t size,
                                                       Align align) {
  // Only the loader can set up such a block in all threads, so it gets a library that holds
  // nothing else. The library's one relocation asks for the offset.
  struct Library {
    Elf64_Ehdr header;
    Elf64_Phdr segments[4];
    Elf64_Dyn dynamic[9];
    Elf64_Sym null_symbol;
    Elf64_Word empty_hash_table[4];
    Elf64_Rela relocation;
    ptrdiff_t offset;
    char null_name;
  };
#if defined(__aarch64__)
  constexpr unsigned machine = EM_AARCH64, offset_relocation = R_AARCH64_TLS_TPREL;
#else
  constexpr unsigned machine = EM_X86_64, offset_relocation = R_X86_64_TPOFF64;
#endif
  size_t data = alignTo(sizeof(Library), align), end = data + initial.size();
  size_t dynamic = offsetof(Library, dynamic), dynamic_size = sizeof(Library::dynamic);
  Library library{
      {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
       ET_DYN,
       machine,
       EV_CURRENT,
       0,
       offsetof(Library, segments),
       0,
       0,
       sizeof(Elf64_Ehdr),
       sizeof(Elf64_Phdr),
       4,
       0,
       0,
       0},
      {{PT_LOAD, PF_R | PF_W, 0, 0, 0, end, end, page_size()},
       {PT_DYNAMIC, PF_R | PF_W, dynamic, dynamic, dynamic, dynamic_size, dynamic_size, 8},
       {PT_TLS, PF_R, data, data, data, initial.size(), size, align.value()},
       {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}},
      {{DT_SYMTAB, {offsetof(Library, null_symbol)}},
       {DT_SYMENT, {sizeof(Elf64_Sym)}},
       {DT_STRTAB, {offsetof(Library, null_name)}},
       {DT_STRSZ, {1}},
       {DT_HASH, {offsetof(Library, empty_hash_table)}},
       {DT_RELA, {offsetof(Library, relocation)}},
       {DT_RELASZ, {sizeof(Elf64_Rela)}},
       {DT_RELAENT, {sizeof(Elf64_Rela)}},
       {DT_NULL, {0}}},
      {},
      {1, 1, 0, 0},
      {offsetof(Library, offset), ELF64_R_INFO(0, offset_relocation), 0},
      0,
      0};
  std::string content(reinterpret_cast<char *>(&library), sizeof library);
  content.resize(data);
  content += initial;

  // The file stays open, or the next one would get its path and be taken for this library.
  struct Loaded : StaticTLS {
    ~Loaded() override {
      if (handle)
        dlclose(handle);
      close(file);
    }
    int file = memfd_create("llforge-thread-locals", MFD_CLOEXEC);
    void *handle = nullptr;
  };
  auto block = std::make_unique<Loaded>();
  if (write(block->file, content.data(), content.size()) != ssize_t(content.size()))
    return errorCodeToError(errnoAsErrorCode());
  // Not /proc/self, under which a debugger would open a file of its own.
  std::string path = "/proc/" + itostr(getpid()) + "/fd/" + itostr(block->file);
  block->handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!block->handle)
    return createStringError(StringRef(dlerror()).rsplit(": ").second);
  block->offset = reinterpret_cast<Library *>(link_map_of(block->handle).l_addr)->offset;
  return block;
}

void at_thread_exit(void (*function)(void *), void *argument) {
  __cxa_thread_atexit_impl(function, argument, &__dso_handle);
}

void register_frames(char *frames, char *code) {
  __register_frame(frames);
  // Before version 13, libgcc sorts all new lists in at the next throw, in quadratic time.
  void *bases[3];
  _Unwind_Find_FDE(code, bases);
}

void deregister_frames(char *frames) { __deregister_frame(frames); }

/// Tells the C++ runtime that threw an exception that the core has caught it.
static void note_foreign_catch() {
  // The core's own libstdc++ takes an exception of the shared one for its own, and counts it off.
  bool is_gnu = std::current_exception() != nullptr;
  if (is_gnu)
    ++reinterpret_cast<ExceptionGlobals *>(abi::__cxa_get_globals())->uncaught;
  void *runtime = dlopen(is_gnu ? "libstdc++.so.6" : "libc++abi.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!runtime)
    return;
  auto get_globals = reinterpret_cast<ExceptionGlobals *(*)()>(dlsym(runtime, "__cxa_get_globals"));
  if (ExceptionGlobals *globals = get_globals(); globals->uncaught)
    --globals->uncaught;
  dlclose(runtime);
}

// The exception that ends a thread has no object, which UBSan would take for a null reference.
[[gnu::no_sanitize("null")]] bool call_catching(void (*code)(void *, void *), void *first,
                                                void *second) {
  try {
    code(first, second);
    return true;
  } catch (abi::__forced_unwind &) {
    throw;
  } catch (...) {
    note_foreign_catch();
    return false;
  }
}

} // namespace llforge::platform
#endif
