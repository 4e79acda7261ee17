#include "platform/guard.h"
#include "platform/platform.h"

#include <llvm/ADT/ScopeExit.h>

#include <csignal>
#include <pthread.h>

namespace llforge::platform {
namespace {

/// A signal's handler finds this by a key, since the first use of a `thread_local` may allocate.
struct GuardedThread {
  static pthread_key_t key() {
    static const pthread_key_t key = [] {
      pthread_key_t made;
      pthread_key_create(&made, [](void *thread) { delete static_cast<GuardedThread *>(thread); });
      return made;
    }();
    return key;
  }

  static GuardedThread *find() { return static_cast<GuardedThread *>(pthread_getspecific(key())); }

  static GuardedThread &get() {
    if (GuardedThread *thread = find())
      return *thread;
    pthread_setspecific(key(), new GuardedThread);
    return *find();
  }

  /// A handler needs a stack of its own when the fault is an overflow.
  GuardedThread() {
    stack_t stack = {};
    if (sigaltstack(nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
      return;
    stack.ss_sp = handler_stack;
    stack.ss_size = sizeof handler_stack;
    stack.ss_flags = 0;
    sigaltstack(&stack, nullptr);
  }

  ~GuardedThread() {
    stack_t stack = {};
    if (sigaltstack(nullptr, &stack) != 0 || stack.ss_sp != handler_stack)
      return;
    stack.ss_flags = SS_DISABLE;
    sigaltstack(&stack, nullptr);
  }

  Guard *innermost = nullptr;
  alignas(16) char handler_stack[128 << 10];
};

} // namespace

/// Others may install handlers after ours, and pass faults back to it. So ours has several entries,
/// each with its own predecessor; with one, a fault that nobody claims would go round for ever.
struct FaultHandler {
  static constexpr size_t entry_count = 8;
  using Entry = void (*)(int, siginfo_t *, void *);

  static FaultHandler &of(int signal) {
    static FaultHandler handlers[NSIG];
    return handlers[signal];
  }

  /// Makes ours the first handler of `signal`, unless it is.
  static void put_first(int signal) {
    static constexpr auto entries = []<size_t... index>(std::index_sequence<index...>) {
      return std::array<Entry, entry_count>{handle<index>...};
    }(std::make_index_sequence<entry_count>());
    struct sigaction current = {}, ours = {};
    sigaction(signal, nullptr, &current);
    if (is_contained(entries, current.sa_sigaction))
      return;
    FaultHandler &handler = of(signal);
    size_t index = 0;
    while (index < handler.used && handler.earlier[index].sa_sigaction != current.sa_sigaction)
      ++index;
    index = std::min(index, entry_count - 1);
    handler.used = std::max(handler.used, index + 1);
    handler.earlier[index] = current;
    ours.sa_sigaction = entries[index];
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    sigaction(signal, &ours, nullptr);
  }

  template <size_t index> static void handle(int signal, siginfo_t *info, void *context) {
    GuardedThread *thread = GuardedThread::find();
    Guard *guard = thread ? thread->innermost : nullptr;
    if (!guard || guard->claims == Guard::Claims::Nothing || was_sent_by_a_process(*info))
      return pass_on(of(signal).earlier[index], signal, info, context);
    // The handler returns first, so that the system knows that its stack is free again.
    constexpr size_t margin = 1024;
    resume_in(context, guard->frame - margin, [] { GuardedThread::find()->innermost->abandon(); });
  }

  static void pass_on(const struct sigaction &earlier, int signal, siginfo_t *info, void *context) {
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
      sigaction(signal, &earlier, nullptr);
      if (was_sent_by_a_process(*info)) // A real fault happens again by itself.
        raise(signal);
    } else if (earlier.sa_flags & SA_SIGINFO) {
      earlier.sa_sigaction(signal, info, context);
    } else {
      earlier.sa_handler(signal);
    }
  }

  struct sigaction earlier[entry_count];
  size_t used;
};

bool Guard::run(function_ref<void()> work, Claims claims) {
  GuardedThread &thread = GuardedThread::get();
  if (claims == Claims::BadAddresses) {
    FaultHandler::put_first(SIGSEGV);
    FaultHandler::put_first(SIGBUS);
  }
  this->claims = claims;
  frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  scope_exit leave([&thread, outer = thread.innermost] { thread.innermost = outer; });
  if (_setjmp(place))
    return false;
  thread.innermost = this;
  work();
  return true;
}

} // namespace llforge::platform
