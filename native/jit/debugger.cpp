#include "jit/debugger.h"

#include <llvm/Object/ELF.h>

extern "C" jit_descriptor __jit_debug_descriptor;
extern "C" void __jit_debug_register_code();

namespace llforge {

static void notify(jit_actions_t action, jit_code_entry &entry) {
  __jit_debug_descriptor.action_flag = action;
  __jit_debug_descriptor.relevant_entry = &entry;
  __jit_debug_register_code();
}

static Error set_addresses(StringRef object, const StringMap<uint64_t> &addresses) {
  using Format = object::ELFType<endianness::native, sizeof(void *) == 8>;
  auto file = object::ELFFile<Format>::create(object);
  if (!file)
    return file.takeError();
  auto sections = file->sections();
  if (!sections)
    return sections.takeError();
  for (const Format::Shdr &section : *sections) {
    auto name = file->getSectionName(section);
    if (!name)
      return name.takeError();
    if (section.sh_flags & ELF::SHF_ALLOC)
      const_cast<Format::Shdr &>(section).sh_addr = addresses.lookup(*name);
  }
  return Error::success();
}

void DebuggerEntry::announce(const StringMap<uint64_t> &sections) {
  if (errorToBool(set_addresses(object, sections)))
    return;
  jit_code_entry *&first = __jit_debug_descriptor.first_entry;
  entry = {first, nullptr, object.data(), object.size()};
  if (first)
    first->prev_entry = &entry;
  first = &entry;
  notify(JIT_REGISTER_FN, entry);
}

DebuggerEntry::~DebuggerEntry() {
  if (!entry.symfile_addr)
    return;
  (entry.prev_entry ? entry.prev_entry->next_entry : __jit_debug_descriptor.first_entry) =
      entry.next_entry;
  if (entry.next_entry)
    entry.next_entry->prev_entry = entry.prev_entry;
  notify(JIT_UNREGISTER_FN, entry);
}

} // namespace llforge
