#include "ir/link_run.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/TypeFinder.h>

namespace llforge {
namespace {

/// While this lives, a module's list lacks the members that it had, which then lead it again. They
/// keep their module and their names, and can be erased meanwhile.
template <class Member, auto Members> class SetAside {
public:
  explicit SetAside(Module &module) : module(module) {
    auto members = Members(module);
    aside.splice(aside.end(), aside, members.begin(), members.end());
  }
  ~SetAside() { aside.splice(Members(module).begin(), aside, aside.begin(), aside.end()); }

private:
  Module &module;
  simple_ilist<Member> aside;
};

using Structs = SetVector<StructType *>;

char bookmark_key;

uint64_t version_of(const LiveModule &owner) {
  return owner.outline_version() + owner.context->body_edits;
}

void gather(const Module &module, Structs &structs) {
  TypeFinder finder;
  finder.run(module, /*onlyNamed=*/false);
  structs.insert_range(finder);
}

bool keeps_the_first(const Comdat &comdat) { return comdat.getSelectionKind() == Comdat::Any; }

} // namespace

LinkRun::LinkRun(LiveModule &owner)
    : owner(owner), continues(owner.bookmarks[&bookmark_key].version == version_of(owner)) {}

void LinkRun::note_source(const Module &source) {
  // Sources that are linked together do not matter to each other: what they add stays in sight.
  auto &own = owner.module->getComdatSymbolTable();
  for (auto &[name, comdat] : source.getComdatSymbolTable())
    if (auto same = own.find(name); same != own.end())
      may_replace_comdats |= !keeps_the_first(comdat) || !keeps_the_first(same->second);
}

void LinkRun::link(function_ref<void(ArrayRef<StructType *>)> work) {
  Module &module = *owner.module;
  std::any known = std::exchange(owner.bookmarks[&bookmark_key], {}).iterator;
  if (continues && !may_replace_comdats) {
    if (!known.has_value())
      gather(module, known.emplace<Structs>());
    auto &structs = std::any_cast<Structs &>(known);
    SetAside<Function, [](Module &m) { return m.functions(); }> functions(module);
    SetAside<GlobalVariable, [](Module &m) { return m.globals(); }> variables(module);
    SetAside<NamedMDNode, [](Module &m) { return m.named_metadata(); }> lists(module);
    work(structs.getArrayRef());
    gather(module, structs);
  } else {
    known.reset();
    work({});
  }
  owner.bookmarks[&bookmark_key] = {&module, version_of(owner), 0, std::move(known)};
}

} // namespace llforge
