// Which variables of the source a value stands for, by the debug records.
#include "analysis/facts.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/InstIterator.h>

namespace llforge::analysis {
namespace {

using Fragment = std::optional<DIExpression::FragmentInfo>;

/// The tie between a value and a variable, or a fragment of one.
struct Binding {
  DIVariable *variable;
  Fragment fragment;
  /// Empty if the value is the variable's. With {a}, the variable lies `a` bytes after the value.
  /// With {a, b}, a pointer lies there, and the variable `b` bytes after that pointer.
  SmallVector<int64_t, 2> offsets;
  /// Set if the tie lasts only until the variable's next record.
  DbgVariableRecord *record = nullptr;
};

/// Nothing if the expression computes the variable from the value in any other way.
std::optional<Binding> binding_for(DIVariable *variable, DIExpression *expression,
                                   bool is_address) {
  if (!variable || !expression || !expression->isValid())
    return std::nullopt;
  SmallVector<int64_t, 2> offsets{0};
  uint64_t width = 0;
  for (auto operation : expression->expr_ops()) {
    switch (operation.getOp()) {
    case dwarf::DW_OP_LLVM_fragment:
      break;
    case dwarf::DW_OP_stack_value:
      if (is_address || offsets.size() > 1)
        return std::nullopt;
      break;
    case dwarf::DW_OP_deref:
      offsets.push_back(0);
      break;
    case dwarf::DW_OP_plus_uconst:
      offsets.back() = uint64_t(offsets.back()) + operation.getArg(0);
      break;
    case dwarf::DW_OP_LLVM_convert: // Widening keeps the number, as from i1 to a bool.
      if (is_address || std::exchange(width, operation.getArg(0)) > operation.getArg(0))
        return std::nullopt;
      break;
    default:
      return std::nullopt;
    }
  }
  if ((!is_address && offsets.pop_back_val() != 0) || offsets.size() > (width ? 0 : 2))
    return std::nullopt;
  return Binding{variable, expression->getFragmentInfo(), offsets};
}

/// What the records say of one variable, or fragment, at each point of a function.
class History {
public:
  History(ArrayRef<DbgVariableRecord *> records, Fragment fragment, DominatorTree &dominators)
      : dominators(dominators) {
    for (DbgVariableRecord *record : records) {
      Fragment own = record->getFragment();
      if (fragment && own && !DIExpression::fragmentsOverlap(*fragment, *own))
        continue;
      by_block[record->getParent()].push_back(record);
      only = merge(only, state_after(record));
    }
  }

  /// Whether each path to `point` leaves the variable as `record` does.
  bool holds(DbgVariableRecord *record, Instruction *point) {
    BasicBlock *block = point->getParent();
    if (auto own = by_block.find(block); own != by_block.end()) {
      auto after = partition_point(own->second, [&](DbgVariableRecord *each) {
        return !point->comesBefore(each->getInstruction());
      });
      if (after != own->second.begin())
        return state_after(after[-1]) == state_after(record);
    }
    // Most variables are set once, and those need no search.
    if (only != conflict && dominators.properlyDominates(record->getParent(), block))
      return true;
    return state_on_entry(block) == state_after(record);
  }

private:
  using State = std::pair<const void *, const void *>;
  static constexpr State unset{nullptr, nullptr};
  static inline const State conflict{&unset, nullptr};

  static State state_after(DbgVariableRecord *record) {
    return {record->getRawLocation(), record->getRawExpression()};
  }

  static State merge(State a, State b) {
    return a == unset || a == b ? b : b == unset ? a : conflict;
  }

  State state_on_exit(BasicBlock *block) {
    auto own = by_block.find(block);
    return own == by_block.end() ? on_entry.lookup(block) : state_after(own->second.back());
  }

  /// Solves only the blocks between `block` and the records before it, and each of them once.
  State state_on_entry(BasicBlock *block) {
    if (!on_entry.try_emplace(block, unset).second)
      return on_entry[block];
    SmallVector<BasicBlock *> pending{block};
    for (size_t index = 0; index != pending.size(); ++index)
      for (BasicBlock *source : predecessors(pending[index]))
        if (!by_block.contains(source) && on_entry.try_emplace(source, unset).second)
          pending.push_back(source);
    SmallPtrSet<BasicBlock *, 16> unsolved(from_range, pending);
    for (BasicBlock *each : pending) {
      State state = each->isEntryBlock() ? conflict : unset;
      for (BasicBlock *source : predecessors(each))
        state = merge(state, state_on_exit(source));
      on_entry[each] = state;
    }
    while (!pending.empty()) {
      BasicBlock *source = pending.pop_back_val();
      State state = state_on_exit(source);
      for (BasicBlock *next : successors(source))
        if (unsolved.contains(next) && merge(on_entry[next], state) != on_entry[next]) {
          on_entry[next] = merge(on_entry[next], state);
          pending.push_back(next);
        }
    }
    return on_entry[block];
  }

  DominatorTree &dominators;
  DenseMap<BasicBlock *, SmallVector<DbgVariableRecord *, 1>> by_block;
  DenseMap<BasicBlock *, State> on_entry;
  State only = unset;
};

bool is_slot(Value *value) { return isa<AllocaInst, GlobalVariable>(value); }

bool is_thread_local(Value *value) {
  auto *call = dyn_cast<CallBase>(value);
  return call && call->getIntrinsicID() == Intrinsic::threadlocal_address;
}

} // namespace

/// The debug records of a function, by value and by variable.
class VariableIndex {
public:
  VariableIndex(Function &function, DominatorTree &dominators) : dominators(dominators) {
    for (Instruction &inst : instructions(function))
      for (DbgVariableRecord &record : filterDbgVars(inst.getDbgRecordRange()))
        add(record);
    for (Instruction &inst : instructions(function))
      if (auto *store = dyn_cast<StoreInst>(&inst))
        add(*store);
  }

  /// Those that hold at `point`, the innermost inlined call's first, and in each the latest first.
  SmallVector<Binding> bindings_at(Value *value, Instruction *point) {
    SmallVector<Binding> found;
    DILocation *location = point->getDebugLoc();
    do {
      DILocation *call = location ? location->getInlinedAt() : nullptr;
      size_t start = found.size();
      // Code that the optimiser has moved or merged has no line, and no scope to go by.
      bool has_scope = location && location->getLine();
      if (auto own = by_frame.find({value, call}); own != by_frame.end())
        for (Binding &binding : reverse(own->second))
          if (!binding.record || ((!has_scope || is_visible(binding.variable, location)) &&
                                  history_of(binding).holds(binding.record, point)))
            found.push_back(binding);
      std::stable_partition(found.begin() + start, found.end(),
                            [&](Binding &each) { return is_visible(each.variable, location); });
      location = call;
    } while (location);
    return found;
  }

  /// Each once, those of the function itself before those of inlined calls.
  DenseMap<Value *, SmallVector<Binding, 1>> by_value;
  /// The slots that each value is stored in, once each.
  DenseMap<Value *, SmallVector<StoreInst *, 1>> stores;

private:
  void add(DbgVariableRecord &record) {
    DILocalVariable *variable = record.getVariable();
    bool is_timed = record.isDbgValue() || record.isDbgAssign();
    if (is_timed)
      by_variable[{variable, frame_of(record)}].push_back(&record);
    if (auto *described = dyn_cast_or_null<LocalAsMetadata>(record.getRawLocation()))
      if (auto binding = binding_for(variable, record.getExpression(), record.isDbgDeclare())) {
        if (is_timed && (binding->offsets.size() != 1 || !is_slot(described->getValue())))
          binding->record = &record;
        add(described->getValue(), *binding, record);
      }
    if (auto *global = dyn_cast_or_null<ConstantAsMetadata>(record.getRawLocation());
        global && isa<GlobalValue>(global->getValue()) && is_timed)
      if (auto binding = binding_for(variable, record.getExpression(), false)) {
        binding->record = &record;
        add(global->getValue(), *binding, record);
      }
    if (Value *address = record.isDbgAssign() ? record.getAddress() : nullptr;
        isa_and_nonnull<AllocaInst, llvm::Argument>(address))
      if (auto binding = binding_for(variable, record.getAddressExpression(), true)) {
        binding->fragment = record.getFragment();
        // The first record is the slot's own. Later ones are those of stores to parts of it.
        if (seen.insert({address, variable, nullptr, &seen}).second)
          add(address, *binding, record);
      }
  }

  void add(Value *value, const Binding &binding, DbgVariableRecord &record) {
    const void *form = binding.record || !record.isDbgAssign() ? record.getExpression() : nullptr;
    if (seen.insert({value, binding.variable, form, frame_of(record)}).second)
      by_frame[{value, frame_of(record)}].push_back(binding);
    if (isa<Constant>(value) || !seen.insert({value, binding.variable, form, this}).second)
      return;
    auto &all = by_value[value];
    all.insert(frame_of(record) ? all.end() : all.begin() + own_counts[value]++, binding);
  }

  void add(StoreInst &store) {
    Value *value = store.getValueOperand(), *slot = store.getPointerOperand();
    // A bool is an i1, and is stored as a byte.
    auto *widened = dyn_cast<ZExtInst>(value);
    Value *truth =
        widened && widened->getSrcTy()->isIntegerTy(1) ? widened->getOperand(0) : nullptr;
    for (Value *each : {value, truth})
      if (each && !isa<Constant>(each) &&
          (is_slot(slot) || is_thread_local(slot) || by_value.contains(slot)) &&
          seen.insert({each, slot, nullptr, nullptr}).second)
        stores[each].push_back(&store);
  }

  static DILocation *frame_of(DbgVariableRecord &record) {
    return record.getDebugLoc().getInlinedAt();
  }

  static bool is_visible(DIVariable *variable, DILocation *location) {
    DIScope *scope = location ? location->getScope() : nullptr;
    while (scope != variable->getScope() && isa_and_nonnull<DILexicalBlockBase>(scope))
      scope = scope->getScope();
    return scope == variable->getScope();
  }

  History &history_of(const Binding &binding) {
    DILocation *frame = frame_of(*binding.record);
    auto part = binding.fragment.value_or(DIExpression::FragmentInfo(0, 0));
    auto key = std::tuple(binding.variable, frame, part.OffsetInBits, part.SizeInBits);
    return histories
        .try_emplace(key, by_variable[{binding.variable, frame}], binding.fragment, dominators)
        .first->second;
  }

  DominatorTree &dominators;
  DenseSet<std::tuple<const void *, const void *, const void *, const void *>> seen;
  DenseMap<Value *, size_t> own_counts;
  DenseMap<std::pair<Value *, DILocation *>, SmallVector<Binding, 1>> by_frame;
  DenseMap<std::pair<DIVariable *, DILocation *>, SmallVector<DbgVariableRecord *, 1>> by_variable;
  std::map<std::tuple<DIVariable *, DILocation *, uint64_t, uint64_t>, History> histories;
};

namespace {

/// Null for a value that is no part of a body.
VariableIndex *index_around(LiveModule &owner, Value *value) {
  if (auto *argument = dyn_cast<llvm::Argument>(value);
      argument && argument->getParent()->isDeclaration())
    return nullptr;
  Facts *facts = facts_around(owner, value);
  if (facts && !facts->variables)
    facts->variables =
        std::make_shared<VariableIndex>(*cast<Function>(facts->function), facts->dominators);
  return facts ? facts->variables.get() : nullptr;
}

/// No verifier has seen a global's debug info, so nothing in it is taken on trust.
SmallVector<Binding> bindings_of(GlobalVariable &global) {
  SmallVector<MDNode *, 1> nodes;
  global.getMetadata(LLVMContext::MD_dbg, nodes);
  SmallVector<Binding> found;
  for (MDNode *node : nodes)
    if (auto *tie = dyn_cast<DIGlobalVariableExpression>(node))
      if (auto binding = binding_for(dyn_cast_or_null<DIGlobalVariable>(tie->getRawVariable()),
                                     dyn_cast_or_null<DIExpression>(tie->getRawExpression()), true))
        found.push_back(*binding);
  return found;
}

StringRef syntax_of(const DICompileUnit &unit) {
  DISourceLanguageName language = unit.getSourceLanguage();
  unsigned name = language.getName();
  if (!language.hasVersionedName()) {
    auto versioned = dwarf::toDW_LNAME(dwarf::SourceLanguage(name));
    name = versioned ? versioned->first : 0;
  }
  if (name == dwarf::DW_LNAME_Rust)
    return "rust";
  return name == dwarf::DW_LNAME_C || name == dwarf::DW_LNAME_ObjC ? "c" : "c++";
}

/// "c", "rust", or "c++" for all else.
StringRef syntax_of(DIVariable *variable, Module &module) {
  if (auto *local = dyn_cast<DILocalVariable>(variable))
    if (DICompileUnit *unit = local->getScope()->getSubprogram()->getUnit())
      return syntax_of(*unit);
  auto *function = dyn_cast_or_null<DISubprogram>(variable->getRawScope());
  if (auto *unit = dyn_cast_or_null<DICompileUnit>(function ? function->getRawUnit()
                                                            : variable->getRawScope()))
    return syntax_of(*unit);
  // A namespace does not say which unit it is in.
  SmallVector<DICompileUnit *> units;
  if (NamedMDNode *list = module.getNamedMetadata("llvm.dbg.cu"))
    for (MDNode *node : list->operands())
      if (auto *unit = dyn_cast<DICompileUnit>(node))
        units.push_back(unit);
  if (!units.empty() &&
      all_of(units, [&](auto *each) { return syntax_of(*each) == syntax_of(*units[0]); }))
    return syntax_of(*units[0]);
  for (DICompileUnit *unit : units)
    if (auto *globals = dyn_cast_or_null<MDTuple>(unit->getRawGlobalVariables()))
      for (Metadata *entry : globals->operands())
        if (auto *tie = dyn_cast_or_null<DIGlobalVariableExpression>(entry);
            tie && tie->getRawVariable() == variable)
          return syntax_of(*unit);
  return "c++";
}

/// The bindings of `value` that hold at the instruction `point`; with None, all that ever do.
/// Each is a variable, its language's syntax, the fragment's offset and size or None, and offsets.
nb::tuple variable_bindings(Live<Value> value, nb::handle point_object) {
  LiveModule &owner = value.owner;
  SmallVector<Binding> found;
  if (auto *global = dyn_cast<GlobalVariable>(value.value))
    found = bindings_of(*global);
  if (!point_object.is_none()) {
    Live<Instruction> point(point_object);
    found.append(index_around(point.owner, point)->bindings_at(value, point));
  } else if (VariableIndex *index = index_around(owner, value)) {
    found.append(index->by_value.lookup(value));
  }
  return tuple_of(found, [&](Binding &binding) {
    Fragment part = binding.fragment;
    return nb::make_tuple(from_metadata(owner, binding.variable),
                          from_text(syntax_of(binding.variable, *owner.module)),
                          part ? nb::object(nb::make_tuple(part->OffsetInBits, part->SizeInBits))
                               : none(),
                          tuple_of(binding.offsets, [](int64_t offset) { return offset; }));
  });
}

/// The stores of `value` straight to a variable's address.
nb::tuple variable_stores(Live<Value> value) {
  VariableIndex *index = index_around(value.owner, value);
  return !index ? nb::tuple() : tuple_of(index->stores.lookup(value), [&](StoreInst *store) {
    return handle_to(value.owner, store);
  });
}

} // namespace

void bind_variables(nb::module_ &m) {
  def(m, "variable_bindings", variable_bindings);
  def(m, "variable_stores", variable_stores);
}

} // namespace llforge::analysis
