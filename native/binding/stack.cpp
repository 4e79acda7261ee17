#include "binding/stack.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/ProgramStack.h>

#include <csetjmp>
#include <csignal>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

namespace llforge {
namespace {

/// Address space only: pages are touched as far as the recursion goes.
struct Stack {
  static constexpr size_t size = 256 << 20, guard_size = 1 << 20;

  Stack()
      : base(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (base == MAP_FAILED)
      throw std::bad_alloc();
    mprotect(base, guard_size, PROT_NONE);
  }
  ~Stack() { munmap(base, size); }

  void *base;
};

/// A stay on a large stack.
struct Visit {
  function_ref<void()> work;
  function_ref<void()> errand = nullptr; // What the visit has come home for, if it is not over.
  std::exception_ptr thrown = nullptr;
  ucontext_t home = {}, away = {};
  // For the sanitizer.
  const void *home_stack = nullptr;
  size_t home_size = 0;
};

thread_local Visit *current_visit = nullptr;

void run_current_visit() {
  Visit &visit = *current_visit;
  __sanitizer_finish_switch_fiber(nullptr, &visit.home_stack, &visit.home_size);
  try {
    visit.work();
  } catch (...) {
    visit.thrown = std::current_exception();
  }
  __sanitizer_start_switch_fiber(nullptr, visit.home_stack, visit.home_size);
}

void switch_stacks(ucontext_t &from, ucontext_t &to, [[maybe_unused]] const void *stack,
                   [[maybe_unused]] size_t size) {
  [[maybe_unused]] void *sanitizer_state;
  __sanitizer_start_switch_fiber(&sanitizer_state, stack, size);
  swapcontext(&from, &to);
  __sanitizer_finish_switch_fiber(sanitizer_state, nullptr, nullptr);
}

// The GIL guards these.
sigjmp_buf *recovery = nullptr;
pthread_t reading_thread;
struct sigaction earlier_handler;

void handle_fault(int) {
  if (pthread_equal(reading_thread, pthread_self()))
    siglongjmp(*recovery, 1);
  sigaction(SIGSEGV, &earlier_handler, nullptr); // Another thread's fault, which now happens again.
}

} // namespace

void on_large_stack(function_ref<void()> work) {
  if (current_visit)
    return work();
  thread_local std::unique_ptr<Stack> spare; // An errand that makes a visit needs a second one.
  auto stack = spare ? std::move(spare) : std::make_unique<Stack>();
  Visit visit{work};
  getcontext(&visit.away);
  visit.away.uc_stack = {stack->base, 0, Stack::size};
  visit.away.uc_link = &visit.home;
  makecontext(&visit.away, run_current_visit, 0);
  while (true) {
    current_visit = &visit;
    switch_stacks(visit.home, visit.away, stack->base, Stack::size);
    current_visit = nullptr;
    if (!visit.errand)
      break;
    std::exchange(visit.errand, nullptr)();
  }
  spare = std::move(stack);
  if (visit.thrown)
    std::rethrow_exception(visit.thrown);
}

void on_own_stack(function_ref<void()> errand) {
  Visit *visit = current_visit;
  if (!visit)
    return errand();
  visit->errand = errand;
  switch_stacks(visit->away, visit->home, visit->home_stack, visit->home_size);
}

bool read_without_crashing(function_ref<void()> work) {
  if (recovery)
    return work(), true;
  bool finished = false;
  on_large_stack([&] {
    static char handler_stack[1 << 16];
    stack_t ours{handler_stack, 0, sizeof handler_stack}, earlier_stack;
    struct sigaction handler = {};
    handler.sa_handler = handle_fault;
    handler.sa_flags = SA_ONSTACK | SA_NODEFER;
    sigjmp_buf place;
    recovery = &place;
    reading_thread = pthread_self();
    sigaltstack(&ours, &earlier_stack);
    sigaction(SIGSEGV, &handler, &earlier_handler);
    scope_exit restore([&] {
      sigaction(SIGSEGV, &earlier_handler, nullptr);
      sigaltstack(&earlier_stack, nullptr);
      recovery = nullptr;
    });
    if (sigsetjmp(place, /*savemask=*/0) == 0)
      work(), finished = true;
  });
  return finished;
}

std::string print_safely(function_ref<void(raw_ostream &)> print) {
  std::string text;
  raw_string_ostream out(text);
  if (!read_without_crashing([&] { print(out); }))
    fail(ErrorKind::Verify, "this IR is too malformed for LLVM to print, which got as far as: ",
         StringRef(text).take_back(200).trim());
  return text;
}

bool stack_is_low() {
  constexpr uintptr_t reserve = 16 << 10;
  thread_local const uintptr_t lowest = [] {
    pthread_attr_t attributes;
    void *base = nullptr;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &base, &size);
      pthread_attr_destroy(&attributes);
    }
    return reinterpret_cast<uintptr_t>(base);
  }();
  return getStackPointer() - lowest < reserve;
}

} // namespace llforge
