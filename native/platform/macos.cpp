#ifdef __APPLE__
#include "platform/platform.h"

#include <crt_externs.h>
#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <pthread.h>
#include <sys/event.h>
#include <sys/ucontext.h>
#include <thread>

extern "C" {
void _tlv_atexit(void (*)(void *), void *);
void __register_frame(const void *);
void __deregister_frame(const void *);
}

namespace llforge::platform {
namespace {

/// libunwind takes the records of functions one by one, where libgcc takes the list.
void for_each_function_record(char *frames, void (*visit)(const void *)) {
  auto word_at = [](char *place) { return *reinterpret_cast<uint32_t *>(place); };
  for (char *record = frames; word_at(record); record += 4 + word_at(record))
    if (word_at(record + 4)) // A record that functions share has 0 here.
      visit(record);
}

} // namespace

#if defined(__aarch64__)
const bool allows_writable_code = false;
#else
const bool allows_writable_code = true;
#endif

uintptr_t bottom_of_stack() {
  return reinterpret_cast<uintptr_t>(pthread_get_stackaddr_np(pthread_self())) -
         pthread_get_stacksize_np(pthread_self());
}

bool was_sent_by_a_process(const siginfo_t &signal) {
  return signal.si_code == 0 || signal.si_code >= SI_USER;
}

bool has_fault_address(const siginfo_t &) { return true; }

Registers registers_in(void *signal_context) {
  auto &machine = static_cast<ucontext_t *>(signal_context)->uc_mcontext->__ss;
#if defined(__x86_64__)
  return {machine.__rip, machine.__rsp};
#else
  return {machine.__pc, machine.__sp, machine.__lr};
#endif
}

void set_registers(void *signal_context, Registers registers) {
  auto &machine = static_cast<ucontext_t *>(signal_context)->uc_mcontext->__ss;
#if defined(__x86_64__)
  machine.__rip = registers.pc;
  machine.__rsp = registers.sp;
#else
  machine.__pc = registers.pc;
  machine.__sp = registers.sp;
#endif
}

uint64_t coarse_time() { return clock_gettime_nsec_np(CLOCK_UPTIME_RAW_APPROX) >> 22; }

// No timer of macOS signals a given thread, so a thread of ours waits for them all.
static int timer_queue = -1;
static std::atomic<int> alarm_signal, timers_made;

static void start_timer_queue() {
  timer_queue = kqueue();
  std::thread([queue = timer_queue] {
    for (struct kevent event;;)
      if (kevent(queue, nullptr, 0, &event, 1, nullptr) == 1)
        pthread_kill(static_cast<pthread_t>(event.udata), alarm_signal);
  }).detach();
}

void Alarm::prepare() {
  if (timer_queue >= 0)
    return;
  start_timer_queue();
  pthread_atfork(nullptr, nullptr, start_timer_queue);
}

Alarm::~Alarm() { stop(); }

bool Alarm::set(Clock::duration delay) {
  if (!is_made())
    timer = ++timers_made;
  alarm_signal = signal;
  int64_t nanoseconds = std::max<int64_t>(std::chrono::nanoseconds(delay).count(), 1);
  struct kevent event;
  EV_SET(&event, timer, EVFILT_TIMER, EV_ADD | EV_ONESHOT, NOTE_NSECONDS, nanoseconds,
         pthread_self());
  return kevent(timer_queue, &event, 1, nullptr, 0, nullptr) == 0;
}

bool Alarm::stop() {
  struct kevent event;
  EV_SET(&event, timer, EVFILT_TIMER, EV_DELETE, 0, 0, nullptr);
  return !is_made() || kevent(timer_queue, &event, 1, nullptr, 0, nullptr) == 0 || errno == ENOENT;
}

size_t private_memory() {
  task_vm_info_data_t use = {};
  mach_msg_type_number_t size = TASK_VM_INFO_COUNT;
  task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&use), &size);
  return use.phys_footprint;
}

void limit_memory(std::optional<size_t>) {}

void at_process_exit(void (*function)(int status)) {
  static void (*handler)(int) = function;
  assert(handler == function && "there is room for one function");
  atexit([] { handler(0); });
}

void forget_handlers(void *) {} // It cannot, so the JIT does not let units add any.

std::optional<LibrarySymbol> find_symbol(void *library, const std::string &name) {
  void *address = dlsym(library ? library : RTLD_DEFAULT, name.c_str());
  if (!address)
    return std::nullopt;
  LibrarySymbol symbol{reinterpret_cast<uintptr_t>(address)};
  if (Dl_info home; library && dladdr(address, &home))
    if (void *handle = dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
      symbol.is_direct = handle == library;
      dlclose(handle);
    }
  return symbol;
}

bool has_symbol(void *library, function_ref<bool(StringRef)> matches) {
  for (uint32_t index = 0; index < _dyld_image_count(); ++index) {
    const char *path = _dyld_get_image_name(index);
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle)
      dlclose(handle);
    if (handle != library)
      continue;
    auto *header = reinterpret_cast<const mach_header_64 *>(_dyld_get_image_header(index));
    auto *command = reinterpret_cast<const char *>(header + 1);
    const char *file = nullptr; // Where the file would start, going by its last segment.
    for (uint32_t left = header->ncmds; left; --left) {
      auto *segment = reinterpret_cast<const segment_command_64 *>(command);
      auto *table = reinterpret_cast<const symtab_command *>(command);
      if (segment->cmd == LC_SEGMENT_64)
        file = reinterpret_cast<const char *>(_dyld_get_image_vmaddr_slide(index) +
                                              segment->vmaddr - segment->fileoff);
      if (table->cmd == LC_SYMTAB && file)
        return any_of(split(StringRef(file + table->stroff, table->strsize), '\0'),
                      [&](StringRef name) { return name.consume_front("_") && matches(name); });
      command += segment->cmdsize;
    }
  }
  return false;
}

void *call_resolver(void *resolver) { return reinterpret_cast<void *(*)()>(resolver)(); }

ArrayRef<std::pair<const char *, void *>> compiler_helpers() { return {}; } // libSystem has them.

char **environment() { return *_NSGetEnviron(); }

// Mach-O reaches each thread-local through a descriptor, so only ELF's code asks for these.

char *tls_block_of(size_t) { return nullptr; }

std::optional<ptrdiff_t> static_tls_offset_of(size_t) { return std::nullopt; }

char *thread_pointer() { return nullptr; }

Expected<std::unique_ptr<StaticTLS>> StaticTLS::create(StringRef, size_t, Align) {
  return createStringError("macOS has no thread-locals at fixed offsets");
}

void at_thread_exit(void (*function)(void *), void *argument) { _tlv_atexit(function, argument); }

void register_frames(char *frames, char *) { for_each_function_record(frames, __register_frame); }

void deregister_frames(char *frames) { for_each_function_record(frames, __deregister_frame); }

bool call_catching(void (*code)(void *, void *), void *first, void *second) {
  try {
    code(first, second);
    return true;
  } catch (...) {
    return false;
  }
}

} // namespace llforge::platform
#endif
