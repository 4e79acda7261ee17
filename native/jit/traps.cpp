#include "jit/traps.h"
#include "jit/image.h"
#include "platform/stacks.h"

namespace llforge {
using platform::Signal;

namespace {

/// The functions of libraries that hold no lock, and so can be left as JIT code can. Entries are
/// added with the GIL, and read by signals' handlers.
class LockFreeFunctions {
public:
  void add(uintptr_t address, bool is_leaf) {
    auto is_known = [&](const Entry &each) { return each.address == address; };
    if (count < std::size(entries) && none_of(all(), is_known)) {
      entries[count] = {address, platform::function_around(address), is_leaf};
      ++count;
    }
  }

  /// The variants of `memcpy` and its kin jump into each other, so a leaf's neighbours count too.
  bool contains(uintptr_t function, bool is_innermost) const {
    return function && any_of(all(), [&](const Entry &each) {
             return each.function == function ||
                    (each.is_leaf && is_innermost && function - each.function + 1024 < 2048);
           });
  }

  bool has_leaf_near(uintptr_t pc) const {
    return any_of(
        all(), [&](const Entry &each) { return each.is_leaf && pc - each.address + 1024 < 5120; });
  }

private:
  struct Entry {
    uintptr_t address, function;
    bool is_leaf;
  };

  ArrayRef<Entry> all() const { return {entries, count}; }

  Entry entries[512];
  std::atomic<size_t> count;
} lock_free;

/// Where a function that has not touched its stack returns to.
uintptr_t return_address(platform::Registers registers) {
  return platform::pushed_by_call ? *reinterpret_cast<uintptr_t *>(registers.sp) : registers.link;
}

/// Whether the unwinder is certain not to be at work on this thread, where it would hold its lock.
bool can_unwind_from(const Signal &signal) {
  platform::Registers registers = platform::registers_in(signal.context);
  return is_jit_code(registers.pc) || platform::interrupted_a_system_call(signal) ||
         (lock_free.has_leaf_near(registers.pc) && is_jit_code(return_address(registers)));
}

} // namespace

GuardedCall *GuardedCall::innermost() { return dynamic_cast<GuardedCall *>(Guard::innermost()); }

bool GuardedCall::run_with_checks(Code code, void *first, void *second) {
  if (has_sigint() && !with_gil(run_signal_handlers))
    return false;
  TimeLimit limit(timeout);
  if (!limit.is_own)
    timeout = 0;
  if (!limit.is_set) {
    cause = Cause::NoTimer;
    return false;
  }
  if (!run_plainly(code, first, second))
    return false;
  if (!is_overdue())
    return true;
  // The signal may have cut a system call short, so a result cannot be trusted.
  cause = Cause::Timeout;
  frames.clear();
  return false;
}

bool GuardedCall::call_python(function_ref<bool()> work) {
  // Or runaway recursion would overflow the stack in Python, where the fault is not ours.
  constexpr size_t python_needs = 128 << 10;
  if (platform::stack_is_low(std::min(python_needs, platform::stack_beneath(frame) / 4)))
    return stop_beneath_python(Cause::Stack);
  if (!work())
    return false;
  if (is_watched && has_sigint() && !run_signal_handlers())
    return false;
  return !is_watched || !is_overdue() || stop_beneath_python(Cause::Timeout);
}

bool GuardedCall::stop_beneath_python(Cause why) {
  cause = why;
  signal_number = why == Cause::Stack ? SIGSEGV : 0;
  (void)platform::AddressGuard().run([&] { trace(nullptr); });
  if (!frames.empty())
    frames.erase(frames.begin()); // That is the adapter which leads into Python.
  return false;
}

bool GuardedCall::claims(const Signal &signal) {
  Suspension unguarded;
  return signal.number == interruption_signal() ? claims_interruption(signal)
                                                : claims_fault(signal);
}

bool GuardedCall::claims_fault(const Signal &signal) {
  // A program that has set a handler of its own knows what to do.
  if (is_jit_code(reinterpret_cast<uintptr_t>(signal.earlier.sa_handler)) || !trace_fault(signal))
    return false;
  if (caller && !with_gil([&] { return is_in_reach(); }))
    return false;
  cause = cause_of(signal);
  signal_number = signal.number;
  if (cause == Cause::Memory && platform::has_fault_address(*signal.info))
    bad_address = reinterpret_cast<uintptr_t>(signal.info->si_addr);
  return true;
}

bool GuardedCall::claims_interruption(const Signal &signal) {
  if (!is_watched || !(has_sigint() || is_overdue()) || !can_unwind_from(signal))
    return false;
  bool can_leave = is_jit_code(platform::registers_in(signal.context).pc);
  (void)platform::AddressGuard().run([&] { can_leave |= trace(&signal); });
  if (!can_leave)
    return false;
  return with_gil([&] {
    if (!is_in_reach())
      return false;
    if (has_sigint() && !run_signal_handlers())
      return true;
    if (!is_overdue())
      return false;
    cause = Cause::Timeout;
    return true;
  });
}

GuardedCall::Cause GuardedCall::cause_of(const Signal &signal) const {
  if (signal.number == SIGFPE)
    return is_contained({FPE_INTDIV, FPE_INTOVF}, signal.info->si_code) ? Cause::Division
                                                                        : Cause::FloatingPoint;
  if (signal.number == SIGILL || signal.number == SIGTRAP)
    return platform::is_deliberate_trap(signal) ? Cause::Trap : Cause::Instruction;
  // All from just beneath the stack pointer up to the call's start would be there, had it room.
  constexpr uintptr_t beneath = 4096;
  auto address = reinterpret_cast<uintptr_t>(signal.info->si_addr);
  bool is_in_stack =
      address + beneath >= platform::registers_in(signal.context).sp && address < frame;
  return is_in_stack ? Cause::Stack : Cause::Memory;
}

/// Returns whether the fault is the code's own.
bool GuardedCall::trace_fault(const Signal &signal) {
  const platform::Registers at = platform::registers_in(signal.context);
  bool is_wild_jump = (signal.number == SIGSEGV || signal.number == SIGBUS) &&
                      reinterpret_cast<uintptr_t>(signal.info->si_addr) == at.pc;
  bool is_ours = is_wild_jump || is_jit_code(at.pc);
  frames.clear();
  (void)platform::AddressGuard().run([&] {
    platform::Registers from = at;
    if (is_wild_jump) {
      from = {return_address(at) - 1, at.sp + platform::pushed_by_call};
      if (!is_jit_code(from.pc)) { // It has no caller if it was a return to a damaged address.
        is_ours = !platform::library_symbol_at(from.pc);
        return;
      }
    } else if (signal.number == SIGTRAP && platform::stops_behind_breakpoints) {
      --from.pc;
    }
    platform::set_registers(signal.context, from);
    is_ours |= trace(&signal);
  });
  platform::set_registers(signal.context, at);
  return is_ours || !frames.empty();
}

/// Lists the frames of JIT code. With a signal, it lists none and returns false if the thread is
/// in a function that the code has called, and that may hold a lock.
bool GuardedCall::trace(const Signal *signal) {
  frames.clear();
  size_t depth = 0;
  uintptr_t callee = 0;
  platform::walk_stack(signal, [&](const platform::StackFrame &each) {
    if (is_jit_code(each.pc)) {
      if (signal && frames.empty() && depth && !lock_free.contains(callee, depth == 1))
        return false;
      frames.push_back(each.pc);
    }
    callee = each.function;
    return ++depth < most_frames && each.stack < frame;
  });
  if (signal && frames.empty())
    if (uintptr_t pc = platform::registers_in(signal->context).pc; is_jit_code(pc))
      frames.push_back(pc);
  return !frames.empty();
}

void GuardedCall::set_error() const {
  static constexpr std::pair<Cause, const char *> names[] = {
      {Cause::Division, "division"}, {Cause::FloatingPoint, "floating point"},
      {Cause::Memory, "memory"},     {Cause::Trap, "trap"},
      {Cause::Stack, "stack"},       {Cause::Instruction, "instruction"},
      {Cause::Timeout, "timeout"}};
  if (cause == Cause::Raised)
    return;
  PyErr_Clear();
  if (cause == Cause::NoTimer)
    return set_python_error(
        {ErrorKind::Other, "the system refuses the timer that a timeout needs"});
  if (cause == Cause::Threw)
    return set_python_error(
        {ErrorKind::Other, takes_exceptions ? message("@", name, " let a C++ exception escape")
                                            : "a destructor let a C++ exception escape"});
  succeeds([&] {
    const char *kind = find_if(names, [&](auto &each) { return each.first == cause; })->second;
    nb::object error = make(Export::trap_error, kind, from_text(name), describe_frames(frames),
                            signal_number, bad_address ? nb::int_(*bad_address) : none(), timeout);
    PyErr_SetObject(error.type().ptr(), error.ptr());
  });
}

void bind_traps(nb::module_ &m) {
  m.def("note_lock_free", [](uintptr_t address, bool is_leaf) { lock_free.add(address, is_leaf); });
}

} // namespace llforge
