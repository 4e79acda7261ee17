#include "platform/platform.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

namespace llforge::platform {
namespace {

int protection_for(Access access) {
  auto has = [&](Access part) { return (access & part) != Access::None; };
  return (has(Access::Read) ? PROT_READ : 0) | (has(Access::Write) ? PROT_WRITE : 0) |
         (has(Access::Exec) ? PROT_EXEC : 0);
}

char *map_zeros(uintptr_t address, size_t size, Access access, int flags = 0) {
  void *start = mmap(reinterpret_cast<void *>(address), size, protection_for(access),
                     flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char *>(start);
}

} // namespace

size_t page_size() {
  static const size_t size = sysconf(_SC_PAGESIZE);
  return size;
}

char *reserve_pages(size_t size, AddressRange within) {
  auto try_at = [&](uintptr_t hint) -> char * {
    char *start = map_zeros(hint, size, Access::None);
    if (!start || within.contains(start, size))
      return start;
    munmap(start, size);
    return nullptr;
  };
  if (char *start = try_at(0); start || within.end == UINTPTR_MAX)
    return start;
  // From the top, which leaves the heap of a program at low addresses room to grow.
  constexpr uintptr_t step = 16 << 20;
  for (uintptr_t end = within.end; end >= within.start + size + step; end -= step)
    if (char *start = try_at(alignDown(end - size, page_size())))
      return start;
  return nullptr;
}

void release_pages(char *start, size_t size) { munmap(start, size); }

bool protect_pages(char *start, size_t size, Access access) {
  return mprotect(start, size, protection_for(access)) == 0;
}

void clear_pages(char *start, size_t size, Access access) {
  // A new mapping is certain to hold zeros, where an emulator may ignore madvise.
  if (!map_zeros(reinterpret_cast<uintptr_t>(start), size, access, MAP_FIXED))
    madvise(start, size, MADV_DONTNEED);
}

Expected<void *> open_library(const std::string &path) {
  if (void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
    return library;
  return createStringError(Twine(dlerror()));
}

void *find_in_program(const char *name) { return dlsym(dlopen(nullptr, RTLD_LAZY), name); }

std::optional<StringRef> library_symbol_at(uintptr_t address) {
  Dl_info found;
  if (!dladdr(reinterpret_cast<void *>(address), &found))
    return std::nullopt;
  return found.dli_sname ? found.dli_sname : "";
}

Channel become_worker(int parent) {
  Channel channel{fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                  fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
  dup2(STDERR_FILENO, STDOUT_FILENO);
  close(STDIN_FILENO);
  open("/dev/null", O_RDONLY);
  rlimit no_core_dumps{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  // An idle worker sees its pipe close, but a busy one does not look.
  std::thread([parent] {
    while (getppid() == parent)
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    _exit(1);
  }).detach();
  return channel;
}

bool read_exactly(int file, MutableArrayRef<char> buffer) {
  constexpr size_t most_at_once = 1 << 30;
  while (!buffer.empty()) {
    ssize_t count = read(file, buffer.data(), std::min(buffer.size(), most_at_once));
    if (count == 0 || (count < 0 && errno != EINTR))
      return false;
    buffer = buffer.drop_front(std::max<ssize_t>(count, 0));
  }
  return true;
}

bool write_all(int file, StringRef content) {
  raw_fd_ostream out(file, /*shouldClose=*/false, /*unbuffered=*/true);
  out << content;
  bool has_failed = out.has_error();
  out.clear_error();
  return !has_failed;
}

Expected<std::string> capture_output(function_ref<void()> work) {
  std::unique_ptr<FILE, int (*)(FILE *)> printed(tmpfile(), fclose);
  if (!printed)
    return errorCodeToError(errnoAsErrorCode());
  int usual = dup(STDOUT_FILENO), file = fileno(printed.get());
  dup2(file, STDOUT_FILENO);
  work();
  outs().flush();
  fflush(stdout);
  dup2(usual, STDOUT_FILENO);
  close(usual);
  std::string output(lseek(file, 0, SEEK_END), '\0');
  lseek(file, 0, SEEK_SET);
  read_exactly(file, {output.data(), output.size()});
  return output;
}

} // namespace llforge::platform

/// Hides the C library's from the core, so that no static object of LLVM's is ever destroyed. Exit
/// handlers, and other threads, may still compile while the process ends.
extern "C" int __cxa_atexit(void (*)(void *), void *, void *) noexcept { return 0; }
