#include "platform/signals.h"

#include <llvm/ADT/ScopeExit.h>

#include <atomic>
#include <unwind.h>

namespace llforge::platform {
namespace {

/// Others may install handlers after ours, and pass signals back to it. So ours has several
/// entries, each with its own predecessor; with one, an unclaimed signal would go round for ever.
struct Chain {
  static constexpr size_t entry_count = 8;

  void (*handler)(const Signal &);
  struct sigaction earlier[entry_count];
  size_t used;
  std::atomic_flag is_changing;
};

Chain chains[NSIG];

template <size_t index> void enter(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  chains[number].handler({number, info, context, chains[number].earlier[index]});
  errno = saved_errno;
}

constexpr auto entries = []<size_t... index>(std::index_sequence<index...>) {
  return std::array{enter<index>...};
}(std::make_index_sequence<Chain::entry_count>());

template <class Word> Word code_at(uintptr_t address) {
  Word word;
  memcpy(&word, reinterpret_cast<void *>(address), sizeof word);
  return word;
}

} // namespace

void Signal::pass_on() const {
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    sigaction(number, &earlier, nullptr);
    // A fault happens again by itself, but a breakpoint may lie behind us.
    if ((number == SIGTRAP && stops_behind_breakpoints) || was_sent_by_a_process(*info))
      raise(number);
  } else if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(number, info, context);
  } else {
    earlier.sa_handler(number);
  }
}

bool is_ours(const struct sigaction &action) { return is_contained(entries, action.sa_sigaction); }

bool is_handled_first(int number) {
  struct sigaction current = {};
  sigaction(number, nullptr, &current);
  return is_ours(current);
}

void handle_first(int number, void (*handler)(const Signal &), int flags) {
  struct sigaction current = {}, ours = {}, replaced = {};
  sigaction(number, nullptr, &current);
  Chain &chain = chains[number];
  if (is_ours(current) || chain.is_changing.test_and_set())
    return;
  scope_exit done([&] { chain.is_changing.clear(); });
  size_t index = 0;
  while (index < chain.used && chain.earlier[index].sa_sigaction != current.sa_sigaction)
    ++index;
  index = std::min(index, Chain::entry_count - 1);
  chain.used = std::max(chain.used, index + 1);
  chain.earlier[index] = current;
  chain.handler = handler;
  ours.sa_sigaction = entries[index];
  ours.sa_flags = SA_SIGINFO | flags;
  sigaction(number, &ours, &replaced);
  if (replaced.sa_sigaction != current.sa_sigaction) // Another thread has just set its own.
    sigaction(number, &replaced, nullptr);
}

void forget_earlier_handlers(int number, AddressRange range) {
  for (struct sigaction &earlier : MutableArrayRef(chains[number].earlier, chains[number].used))
    if (range.contains(reinterpret_cast<void *>(earlier.sa_handler), 1))
      earlier.sa_handler = SIG_DFL;
}

bool interrupted_a_handler(const Signal &signal) {
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  return registers_in(signal.context).sp - reinterpret_cast<uintptr_t>(stack.ss_sp) < stack.ss_size;
}

bool interrupted_a_system_call(const Signal &signal) {
#if defined(__x86_64__)
  using Word = uint16_t;
  auto is_system_call = [](Word code) { return code == 0x050f; };
#else
  using Word = uint32_t;
  auto is_system_call = [](Word code) { return (code & 0xffe0001f) == 0xd4000001; };
#endif
  // A call that is to be restarted is ahead again. The pages on either side may not be there.
  uintptr_t pc = registers_in(signal.context).pc, offset = pc % 4096;
  return (offset >= sizeof(Word) && is_system_call(code_at<Word>(pc - sizeof(Word)))) ||
         (offset + sizeof(Word) <= 4096 && is_system_call(code_at<Word>(pc)));
}

bool is_deliberate_trap(const Signal &signal) {
#if defined(__x86_64__)
  constexpr uint16_t ud2 = 0x0b0f, ud1 = 0xb90f, address_size_prefix = 0x67;
  if (signal.number == SIGILL) {
    uintptr_t pc = registers_in(signal.context).pc;
    auto code = code_at<uint16_t>(pc + (code_at<uint8_t>(pc) == address_size_prefix));
    return code == ud2 || code == ud1;
  }
#endif
  return signal.number == SIGTRAP;
}

void walk_stack(const Signal *signal, function_ref<bool(const StackFrame &)> visit) {
  uintptr_t awaited = signal ? registers_in(signal->context).pc : 0;
  auto step = [&](_Unwind_Context *context) {
    int is_exact = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_exact);
    if (awaited && pc != awaited)
      return true;
    is_exact |= std::exchange(awaited, 0) != 0;
    return pc && visit({pc - !is_exact, _Unwind_GetRegionStart(context), _Unwind_GetCFA(context)});
  };
  _Unwind_Backtrace(
      [](_Unwind_Context *context, void *function) {
        return (*static_cast<decltype(step) *>(function))(context) ? _URC_NO_REASON
                                                                   : _URC_END_OF_STACK;
      },
      &step);
}

uintptr_t function_around(uintptr_t address) {
  // It takes a return address, which lies behind its instruction.
  return reinterpret_cast<uintptr_t>(
      _Unwind_FindEnclosingFunction(reinterpret_cast<void *>(address + 1)));
}

} // namespace llforge::platform
