#include "platform/guard.h"
#include "platform/per_thread.h"

#include <unistd.h>

namespace llforge::platform {
namespace {

struct GuardedThread {
  /// A handler needs a stack of its own when the fault is an overflow, and room to unwind.
  GuardedThread() {
    sigaltstack(nullptr, &earlier_stack);
    if (!(earlier_stack.ss_flags & SS_DISABLE) && earlier_stack.ss_size >= sizeof handler_stack)
      return;
    stack_t stack = {};
    stack.ss_sp = handler_stack;
    stack.ss_size = sizeof handler_stack;
    sigaltstack(&stack, nullptr);
  }

  ~GuardedThread() {
    stack_t stack = {};
    if (sigaltstack(nullptr, &stack) == 0 && stack.ss_sp == handler_stack)
      sigaltstack(&earlier_stack, nullptr);
  }

  Guard *volatile innermost = nullptr;
  stack_t earlier_stack = {};
  alignas(16) char handler_stack[128 << 10];
};

const PerThread<GuardedThread> threads;

[[noreturn]] void abandon_innermost() {
#if defined(__x86_64__)
  // The ABI wants the x87 stack empty and strings copied upwards, whatever the work was doing.
  asm volatile("fnclex; emms; cld");
#endif
  Guard::innermost()->abandon();
}

void handle_fault(const Signal &signal) {
  if (!was_sent_by_a_process(*signal.info)) {
    if (!Guard::offer(signal))
      signal.pass_on();
    return;
  }
  // A later handler, such as faulthandler's, has stood aside and raised the signal again. Once it
  // returns, the fault itself comes to us.
  if (Guard::innermost() && signal.info->si_pid == getpid() && interrupted_a_handler(signal))
    return;
  Guard::Suspension unguarded;
  signal.pass_on();
}

} // namespace

void handle_faults_first(ArrayRef<int> signals) {
  for (int number : signals)
    handle_first(number, handle_fault, SA_ONSTACK | SA_NODEFER);
}

Guard *Guard::innermost() {
  GuardedThread *thread = threads.find();
  return thread ? thread->innermost : nullptr;
}

bool Guard::offer(const Signal &signal) {
  Guard *guard = innermost();
  if (!guard || !guard->claims(signal))
    return false;
  // The handler returns first, so that the system knows that its stack is free again.
  constexpr size_t margin = 1024;
  Registers registers = registers_in(signal.context);
  registers.pc = reinterpret_cast<uintptr_t>(abandon_innermost);
  registers.sp = alignDown(guard->frame - margin, 16) - pushed_by_call;
  set_registers(signal.context, registers);
  return true;
}

Guard *volatile &Guard::innermost_slot() { return threads.get().innermost; }

Guard::Ending Guard::run_as(Guard *volatile &innermost, Code code, void *first, void *second) {
  frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (_setjmp(place))
    return Ending::Abandoned;
  innermost = this;
  return call_catching(code, first, second) ? Ending::Returned : Ending::Threw;
}

bool AddressGuard::run(function_ref<void()> work) {
  std::exception_ptr thrown;
  auto code = [](void *work, void *thrown) {
    try {
      (*static_cast<function_ref<void()> *>(work))();
    } catch (...) {
      *static_cast<std::exception_ptr *>(thrown) = std::current_exception();
    }
  };
  Ending ending = Guard::run(code, &work, &thrown);
  if (thrown)
    std::rethrow_exception(thrown);
  return ending == Ending::Returned;
}

Guard::Suspension::Suspension() : suspended(innermost()) {
  if (suspended)
    threads.find()->innermost = nullptr;
}

Guard::Suspension::~Suspension() {
  if (suspended)
    threads.find()->innermost = suspended;
}

} // namespace llforge::platform
