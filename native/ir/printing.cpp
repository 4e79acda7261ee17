// The text of one value, at a cost that does not grow with its module.
#include "ir/inspecting.h"
#include "ir/numbering.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace llforge {
namespace {

/// Reaches the protected call that sets a global's module without moving it there.
struct GlobalInternals : GlobalValue {
  static void set_parent(GlobalValue *global, Module *parent) {
    if (global)
      (global->*&GlobalInternals::setParent)(parent);
  }
};

/// LLVM's printer begins by going through all globals of the module. While this lives, it takes
/// `global` to be in another.
class ShownIn {
public:
  ShownIn(GlobalValue *global, Module &shown)
      : global(global), home(global ? global->getParent() : nullptr) {
    GlobalInternals::set_parent(global, &shown);
  }
  ~ShownIn() { GlobalInternals::set_parent(global, home); }

private:
  GlobalValue *global;
  Module *home;
};

/// Names unnamed locals after their numbers while it lives, so that LLVM need not count up to them.
/// The names stay out of the symbol table, whose order shows in bitcode.
class NumbersAsNames {
public:
  NumbersAsNames(Numbering &numbering, const Function &function, ArrayRef<Value *> values) {
    // All are counted first, since a value with a name has no number.
    SmallVector<std::pair<Value *, unsigned>> numbers;
    for (Value *value : values)
      numbers.emplace_back(value, numbering.local(function, *value));
    for (auto [value, number] : numbers)
      if (!value->hasName()) {
        value->setValueName(ValueName::create(prefix.str() + utostr(number), allocator, value));
        named.push_back(value);
      }
  }

  ~NumbersAsNames() {
    for (Value *value : named) {
      value->getValueName()->Destroy(allocator);
      value->setValueName(nullptr);
    }
  }

  static constexpr StringLiteral prefix = "llforge.unnamed.";

private:
  MallocAllocator allocator;
  SmallVector<Value *> named;
};

/// Whether `text` has what the printer writes for a global or a struct whose number it lacks.
bool lacks_numbers(StringRef text) {
  return text.contains("<badref>") || text.contains("%\"type ");
}

AttributeSet group_of(const Instruction &inst) {
  auto *call = dyn_cast<CallBase>(&inst);
  return call ? call->getAttributes().getFnAttrs() : AttributeSet();
}

bool is_detached(const Value *value) {
  return isa<Instruction>(value) && !cast<Instruction>(value)->getParent();
}

/// The text of an argument or instruction, unless it needs numbers other than those of locals.
std::optional<std::string> print_locally(LiveModule &owner, Value &value, Function &function) {
  SmallVector<Value *> shown{&value};
  if (auto *inst = dyn_cast<Instruction>(&value)) {
    // The comment after a relocation shows values that are not its operands.
    if (inst->hasMetadata() || isa<GCRelocateInst>(inst) || group_of(*inst).hasAttributes())
      return {};
    append_range(shown, inst->operand_values());
    if (auto *phi = dyn_cast<PHINode>(inst))
      append_range(shown, phi->blocks());
  }
  SmallVector<Value *> unnamed;
  for (Value *part : shown) {
    if (!part || isa<MetadataAsValue>(part) || is_detached(part) ||
        part->getName().contains(NumbersAsNames::prefix))
      return {};
    // A block's address may show a local that is not an operand.
    if (isa<Constant>(part) && !isa<GlobalValue, ConstantData>(part))
      return {};
    Function *home = function_of(owner, part);
    if (home && home != &function)
      return {};
    if (home && !part->hasName() && !part->getType()->isVoidTy())
      unnamed.push_back(part);
  }

  Numbering &numbering = Numbering::of(owner);
  Module &blank = numbering.blank_module();
  NumbersAsNames names(numbering, function, unnamed);
  ShownIn scope(&function, blank);
  ModuleSlotTracker slots(&blank);
  std::string text = print_safely([&](raw_ostream &out) { value.print(out, slots); });
  SmallVector<StringRef> pieces;
  StringRef(text).split(pieces, NumbersAsNames::prefix);
  size_t expected = count_if(
      shown, [](Value *part) { return part->getName().starts_with(NumbersAsNames::prefix); });
  // The prefix may also occur in a string, which must keep it.
  if (pieces.size() != expected + 1 || lacks_numbers(text))
    return {};
  return join(pieces, "");
}

/// Gives the attribute groups in `text` these numbers, in order.
std::string with_groups(StringRef text, ArrayRef<unsigned> numbers) {
  std::string result;
  bool is_quoted = false;
  while (!numbers.empty() && !text.empty()) {
    StringRef piece = text.take_front(std::min(text.find_first_of("\"#"), text.size()) + 1);
    result += piece;
    text = text.drop_front(piece.size());
    if (piece.back() == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && !text.empty() && isDigit(text.front())) {
      result += utostr(numbers.consume_front());
      text = text.drop_while(isDigit);
    }
  }
  return result += text;
}

/// The numbers of the attribute groups in the text of `value`, which is `function` or part of it.
SmallVector<unsigned> groups_in(Numbering &numbering, Value &value, Function &function) {
  Numbering::Groups own;
  if (&value == &function)
    numbering.add_call_groups(function, own);
  const auto &call_groups = &value == &function ? own : numbering.call_groups_through(function);
  SmallVector<unsigned> numbers;
  auto add = [&](AttributeSet attributes) {
    if (attributes.hasAttributes())
      numbers.push_back(numbering.group(attributes, call_groups));
  };
  auto add_call = [&](const Instruction &inst) { add(group_of(inst)); };
  if (auto *inst = dyn_cast<Instruction>(&value)) {
    add_call(*inst);
  } else if (auto *block = dyn_cast<BasicBlock>(&value)) {
    for_each(*block, add_call);
  } else if (&value == &function) {
    add(function.getAttributes().getFnAttrs());
    for_each(instructions(function), add_call);
  }
  return numbers;
}

std::string print_in_module(LiveModule &owner, Value &value) {
  Numbering &numbering = Numbering::of(owner);
  ModuleSlotTracker &slots = numbering.slots();
  auto *holder = dyn_cast<GlobalValue>(&value);
  if (!holder && !is_detached(&value))
    holder = function_of(owner, &value);
  auto print = [&] {
    // Printing a function ends by dropping the numbers of locals, behind the tracker's back.
    if (isa<Function>(value))
      numbering.forget_locals();
    return print_safely([&](raw_ostream &out) { value.print(out, slots); });
  };
  std::string text;
  try {
    ShownIn scope(holder, numbering.blank_module());
    text = print();
  } catch (const Failure &) {
    owner.numbering.reset();
    throw;
  }
  if (StringRef(text).contains("%\"type "))
    text = print();
  auto *function = dyn_cast_or_null<Function>(holder);
  return function ? with_groups(text, groups_in(numbering, value, *function)) : text;
}

nb::object print_value(Live<Value> value) {
  std::optional<std::string> text;
  if (isa<Instruction, llvm::Argument>(*value))
    text = print_locally(value.owner, *value, *function_of(value.owner, value));
  if (!text)
    text = print_in_module(value.owner, *value);
  return from_text(StringRef(*text).ltrim(" \n"));
}

nb::object print_reference(Live<Value> value) {
  Function *home = function_of(value.owner, value);
  if (!home || value->hasName() || value->getType()->isVoidTy() || is_detached(value))
    return from_prose(message(value));
  return from_text("%" + utostr(Numbering::of(value.owner).local(*home, *value)));
}

} // namespace

void bind_printing(nb::module_ &m) {
  def(m, "print_value", print_value);
  def(m, "print_reference", print_reference);
}

} // namespace llforge
