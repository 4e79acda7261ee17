#include "platform/stacks.h"
#include "platform/assembly.h"
#include "platform/platform.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/ProgramStack.h>

#include <atomic>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

/// Calls `function(argument, old_top)` with the stack pointer at `top`.
extern "C" void llforge_call_on_stack(void *argument, void (*function)(void *, char *), char *top);

#if defined(__x86_64__)
LLFORGE_ASSEMBLY_FUNCTION(llforge_call_on_stack, R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rsi, %rax
  mov %rsp, %rsi
  mov %rdx, %rsp
  call *%rax
  leave
  .cfi_def_cfa %rsp, 8
  ret
)");
#else
LLFORGE_ASSEMBLY_FUNCTION(llforge_call_on_stack, R"(
  stp x29, x30, [sp, #-16]!
  mov x29, sp
  .cfi_def_cfa x29, 16
  .cfi_offset x30, -8
  .cfi_offset x29, -16
  mov x3, x1
  mov x1, sp
  mov sp, x2
  blr x3
  mov sp, x29
  ldp x29, x30, [sp], #16
  .cfi_def_cfa sp, 0
  ret
)");
#endif

namespace llforge::platform {
namespace {

// Address space only: pages are touched as far as the recursion goes.
constexpr size_t stack_size = 256 << 20, barrier_size = 1 << 20;

/// A stack that is kept for the next call. More are needed only while several threads are in LLVM.
std::atomic<char *> spare_stack = nullptr;

char *borrow_stack() {
  if (char *spare = spare_stack.exchange(nullptr))
    return spare;
  char *stack = reserve_pages(stack_size, {});
  if (stack &&
      protect_pages(stack + barrier_size, stack_size - barrier_size, Access::Read | Access::Write))
    return stack;
  if (stack)
    release_pages(stack, stack_size);
  throw std::bad_alloc();
}

void return_stack(char *stack) {
  if (char *surplus = spare_stack.exchange(stack))
    release_pages(surplus, stack_size);
}

/// The unused part of a stack, from `bottom` up to `top`.
struct FreeStack {
  const void *bottom = nullptr;
  char *top = nullptr;
};

/// Where the thread's own stack goes on, while it is on a large one.
thread_local const FreeStack *own_stack = nullptr;

/// `work` is given what is free of the stack that it has left.
void switch_to(FreeStack stack, function_ref<void(const FreeStack &)> work) {
  std::exception_ptr thrown;
  auto enter = [&](char *old_top) {
    FreeStack left{nullptr, old_top};
    [[maybe_unused]] size_t size;
    __sanitizer_finish_switch_fiber(nullptr, &left.bottom, &size);
    try {
      work(left);
    } catch (...) {
      thrown = std::current_exception();
    }
    __sanitizer_start_switch_fiber(nullptr, left.bottom, size);
  };
  [[maybe_unused]] void *sanitizer_state;
  __sanitizer_start_switch_fiber(&sanitizer_state, stack.bottom,
                                 stack.top - static_cast<const char *>(stack.bottom));
  llforge_call_on_stack(
      &enter, [](void *entry, char *old_top) { (*static_cast<decltype(enter) *>(entry))(old_top); },
      stack.top);
  __sanitizer_finish_switch_fiber(sanitizer_state, nullptr, nullptr);
  if (thrown)
    std::rethrow_exception(thrown);
}

} // namespace

void on_large_stack(function_ref<void()> work) {
  if (own_stack)
    return work();
  char *stack = borrow_stack();
  scope_exit leave([&] {
    own_stack = nullptr;
    return_stack(stack);
  });
  switch_to({stack, stack + stack_size}, [&](const FreeStack &left) {
    own_stack = &left;
    work();
  });
}

void on_own_stack(function_ref<void()> callback) {
  const FreeStack *own = std::exchange(own_stack, nullptr);
  if (!own)
    return callback();
  scope_exit leave([&] { own_stack = own; });
  switch_to(*own, [&](const FreeStack &) { callback(); });
}

size_t stack_beneath(uintptr_t address) {
  thread_local const uintptr_t bottom = bottom_of_stack();
  return address - bottom;
}

bool stack_is_low(size_t reserve) { return stack_beneath(getStackPointer()) < reserve; }

} // namespace llforge::platform
