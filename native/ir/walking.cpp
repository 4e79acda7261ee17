// The lists that IR is made of, and the ways around them.
#include "ir/ir.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ValueSymbolTable.h>

namespace llforge {

// Each of these grows whenever a list may have changed other than at its end.
static uint64_t list_version(Reading module) { return module.owner.context->sweeping_edits(); }
static uint64_t list_version(Live<BasicBlock> block) {
  return block.owner.version_of(block->getParent(), Change::Instructions);
}

/// What a list's version is counted for. A block of another function may take an erased one's
/// address.
static const void *versioned(const auto &parent) { return &parent; }
static const void *versioned(const BasicBlock &block) { return block.getParent(); }

/// A place in one of LLVM's linked lists. A negative index counts from the end.
template <class Iterator> struct Place {
  Iterator member;
  int64_t index;

  using Saved = std::pair<Iterator, const void *>;

  Bookmark save(const auto &parent, uint64_t version) const {
    return {&parent, version, index, Saved(member, versioned(parent))};
  }

  /// Moves to where `mark` is, if that is still good.
  void resume(const Bookmark &mark, const auto &parent, uint64_t version) {
    if (mark.parent == &parent && mark.version == version)
      if (auto &saved = std::any_cast<const Saved &>(mark.iterator);
          saved.second == versioned(parent))
        *this = {saved.first, mark.index};
  }
};

/// Binds list_<name>, count_<name> and pick_<name> for the members that `Members` gives.
template <class Parent, auto Members, auto Version = [](Parent p) { return list_version(p); }>
static void def_list(nb::module_ &m, StringRef name) {
  static char counting, picking, picking_back; // Keys of the bookmarks.
  def(m, ("list_" + name).str().c_str(), [](Parent parent) {
    nb::list handles;
    for (Value &member : Members(*parent))
      handles.append(handle_to(parent.owner, &member));
    return handles;
  });
  def(m, ("count_" + name).str().c_str(), [](Parent parent) -> int64_t {
    auto members = Members(*parent);
    if (members.empty())
      return 0;
    Bookmark &mark = parent.owner.bookmarks[&counting];
    Place last{members.begin(), 0};
    last.resume(mark, *parent, Version(parent));
    for (auto next = last.member; ++next != members.end(); ++last.index)
      last.member = next;
    mark = last.save(*parent, Version(parent));
    return last.index + 1;
  });
  def(m, ("pick_" + name).str().c_str(), [](Parent parent, nb::handle index) {
    int64_t wanted = to_integer<int64_t>(index);
    auto members = Members(*parent);
    bool back = wanted < 0;
    uint64_t version = back ? parent.owner.context->edits : Version(parent);
    Bookmark &mark = parent.owner.bookmarks[back ? &picking_back : &picking];
    Place place{back ? members.end() : members.begin(), 0};
    if (back ? wanted <= mark.index / 2 : wanted >= mark.index / 2)
      place.resume(mark, *parent, version);
    auto &[member, at] = place;
    for (; at > wanted && member != members.begin(); --at)
      --member;
    for (; at < wanted && member != members.end(); ++at)
      ++member;
    if (at != wanted || member == members.end())
      to_index(index, range_size(members));
    // A bookmark at the start saves nothing, and would displace one that does.
    if (at)
      mark = place.save(*parent, version);
    return handle_to(parent.owner, &*member);
  });
}

/// The instructions that have any of `opcodes`. The last answer is kept, for a walk by position.
static std::shared_ptr<std::vector<Instruction *>> with_opcodes(Live<Function> function,
                                                                nb::handle opcodes) {
  using Found = std::pair<std::string, std::shared_ptr<std::vector<Instruction *>>>;
  static char key;
  auto wanted = map_items(opcodes, to_text);
  std::string question = join(wanted, " ");
  uint64_t version = function.owner.version_of(function);
  Bookmark &mark = function.owner.bookmarks[&key];
  if (mark.parent != function.value || mark.version != version ||
      std::any_cast<Found &>(mark.iterator).first != question) {
    auto found = std::make_shared<std::vector<Instruction *>>();
    for (Instruction &inst : instructions(*function))
      if (is_contained(wanted, inst.getOpcodeName()))
        found->push_back(&inst);
    mark = {function.value, version, 0, Found(question, found)};
  }
  return std::any_cast<Found &>(mark.iterator).second;
}

static Value *beside(auto *member, auto list, bool next) {
  auto place = member->getIterator();
  if (next)
    return ++place == list.end() ? nullptr : &*place;
  return place == list.begin() ? nullptr : &*--place;
}

static nb::object neighbour(Live<Value> value, bool next) {
  Value *found = nullptr;
  if (auto *inst = dyn_cast<Instruction>(value.value); inst && inst->getParent())
    found = next ? inst->getNextNode() : inst->getPrevNode();
  else if (auto *block = dyn_cast<BasicBlock>(value.value))
    found = next ? block->getNextNode() : block->getPrevNode();
  else if (auto *function = dyn_cast<Function>(value.value))
    found = beside(function, function->getParent()->functions(), next);
  else if (auto *variable = dyn_cast<GlobalVariable>(value.value))
    found = beside(variable, variable->getParent()->globals(), next);
  else if (auto *alias = dyn_cast<GlobalAlias>(value.value))
    found = beside(alias, alias->getParent()->aliases(), next);
  else if (auto *ifunc = dyn_cast<GlobalIFunc>(value.value))
    found = beside(ifunc, ifunc->getParent()->ifuncs(), next);
  return handle_to(value.owner, found);
}

void bind_walking(nb::module_ &m) {
  def_list<Reading, [](Module &module) { return module.functions(); }>(m, "functions");
  def_list<Reading, [](Module &module) { return module.globals(); }>(m, "globals");
  def_list<Reading, [](Module &module) { return module.aliases(); }>(m, "aliases");
  def_list<Reading, [](Module &module) { return module.ifuncs(); }>(m, "ifuncs");
  def_list<Live<Function>, [](Function &f) { return make_range(f.begin(), f.end()); },
           [](Live<Function> f) { return f.owner.version_of(f, Change::Blocks); }>(m, "blocks");
  def_list<Live<Function>, [](Function &f) { return instructions(f); },
           [](Live<Function> f) { return f.owner.version_of(f, Change::Instructions); }>(
      m, "function_instructions");
  def_list<Live<BasicBlock>, [](BasicBlock &b) { return make_range(b.begin(), b.end()); }>(
      m, "block_instructions");

  def(m, "find_global", [](Reading module, std::string name) {
    return handle_to(module.owner, module->getNamedValue(name));
  });
  def(m, "find_local", [](Live<Function> function, std::string name) {
    return handle_to(function.owner, function->getValueSymbolTable()->lookup(name));
  });
  def(m, "list_found", [](Live<Function> function, nb::handle opcodes) {
    nb::list handles;
    auto found = with_opcodes(function, opcodes);
    for (Instruction *inst : *found)
      handles.append(handle_to(function.owner, inst));
    return handles;
  });
  def(m, "count_found", [](Live<Function> function, nb::handle opcodes) {
    return with_opcodes(function, opcodes)->size();
  });
  def(m, "pick_found", [](Live<Function> function, nb::handle opcodes, nb::handle index) {
    auto found = with_opcodes(function, opcodes);
    return handle_to(function.owner, (*found)[to_index(index, found->size())]);
  });

  def(m, "parameters", [](Live<Function> function) {
    return tuple_of(function->args(),
                    [&](Value &argument) { return handle_to(function.owner, &argument); });
  });
  def(m, "argument_index", [](Live<llvm::Argument> argument) { return argument->getArgNo(); });
  def(m, "block_of",
      [](Live<Instruction> inst) { return handle_to(inst.owner, inst->getParent()); });
  def(m, "neighbour", neighbour);
  def(m, "terminator",
      [](Live<BasicBlock> block) { return handle_to(block.owner, block->getTerminator()); });
  def(m, "is_terminator", [](Live<Instruction> inst) { return inst->isTerminator(); });
  def(m, "has_side_effects", [](Live<Instruction> inst) {
    // LLVM reads an intrinsic's arguments, taking for granted that they are there.
    if (Function *callee =
            isa<CallBase>(*inst) ? cast<CallBase>(*inst).getCalledFunction() : nullptr)
      require_fitting_name(callee->getName(), callee->getFunctionType());
    return inst->mayHaveSideEffects();
  });
  def(m, "successors", [](Live<BasicBlock> block) {
    if (!block->getTerminator())
      return nb::tuple();
    return tuple_of(successors(block.value),
                    [&](BasicBlock *next) { return handle_to(block.owner, next); });
  });
  def(m, "predecessors", [](Live<BasicBlock> block) {
    nb::list found;
    for (Use *use : live_uses(block))
      if (auto *inst = dyn_cast<Instruction>(use->getUser());
          inst && inst->isTerminator() && inst->getParent())
        found.append(handle_to(block.owner, inst->getParent()));
    return nb::tuple(found);
  });
}

} // namespace llforge
