#include "jit/debugger.h"
#include "platform/platform.h"

extern "C" jit_descriptor __jit_debug_descriptor;
extern "C" void __jit_debug_register_code();

namespace llforge {

/// gdb prefers the program's own list of JIT code to a library's, and Python has one from 3.15.
template <class Symbol> static Symbol &shared(const char *name, Symbol &ours) {
  void *found = platform::find_in_program(name);
  return found ? *reinterpret_cast<Symbol *>(found) : ours;
}

static jit_descriptor &descriptor = shared("__jit_debug_descriptor", __jit_debug_descriptor);
static void (&register_code)() = shared("__jit_debug_register_code", __jit_debug_register_code);

static void notify(jit_actions_t action, jit_code_entry &entry) {
  descriptor.action_flag = action;
  descriptor.relevant_entry = &entry;
  register_code();
}

DebuggerEntry::DebuggerEntry(std::string content) : object(std::move(content)) {
  jit_code_entry *&first = descriptor.first_entry;
  entry = {first, nullptr, object.data(), object.size()};
  if (first)
    first->prev_entry = &entry;
  first = &entry;
  notify(JIT_REGISTER_FN, entry);
}

DebuggerEntry::~DebuggerEntry() {
  (entry.prev_entry ? entry.prev_entry->next_entry : descriptor.first_entry) = entry.next_entry;
  if (entry.next_entry)
    entry.next_entry->prev_entry = entry.prev_entry;
  notify(JIT_UNREGISTER_FN, entry);
}

} // namespace llforge
