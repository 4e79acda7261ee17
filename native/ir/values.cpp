// What all values share: names, text, operands and uses.
#include "instructions/indexes.h"
#include "ir/ir.h"
#include "ir/numbering.h"

namespace llforge {

static bool is_dead_constant(const User *user) {
  auto *constant = dyn_cast<Constant>(user);
  return constant && !isa<GlobalValue>(constant) && !constant->isConstantUsed();
}

SmallVector<Use *> live_uses(Value *value) {
  SmallVector<Use *> uses;
  if (value->hasUseList())
    for (Use &use : value->uses())
      if (!is_dead_constant(use.getUser()))
        uses.push_back(&use);
  std::reverse(uses.begin(), uses.end()); // LLVM lists the newest first.
  return uses;
}

static void rename(EditInPlace<Value> value, nb::handle name_object) {
  std::string name = to_name(name_object);
  if (auto *global = dyn_cast<GlobalValue>(value.value))
    require_free_name(*value.owner.module, name, global);
  else if (isa<Constant>(*value))
    refuse("a constant cannot have a name");
  // Valid IR may declare an intrinsic wrongly, as long as nothing calls it.
  if (auto *function = dyn_cast<Function>(value.value); function && !function->use_empty())
    require_fitting_name(name, function->getFunctionType());
  if (value->getType()->isVoidTy())
    return;
  // The unnamed locals that follow get other numbers.
  if (Function *home = function_of(value.owner, value); home && value->hasName() == name.empty()) {
    value.owner.count_body_edit(home, Change::Instructions);
    Numbering::keep_locals_before(value.owner, *value);
  }
  value->setName(name);
}

/// A function's operands are slots for its personality, prefix and prologue, mostly unused.
/// Raises if the use, which takes other values of this type, needs a special one.
static void check_replacement(const Use &use, Value *replacement) {
  User *user = use.getUser();
  if (isa<MetadataAsValue, InlineAsm>(replacement) && !isa<CallBase>(user))
    refuse("only a call can take ", replacement);
  if (isa<Constant, LandingPadInst>(user) && !isa<Constant, BasicBlock>(replacement))
    refuse(user, " takes only constants, not ", replacement);
  if (isa<DSOLocalEquivalent, NoCFIValue, BlockAddress>(user) &&
      replacement->getValueID() != use->getValueID())
    refuse(user, " cannot refer to ", replacement);
  if (isa<FuncletPadInst, CatchSwitchInst>(use.get()) &&
      isa<CatchReturnInst, CleanupReturnInst, CatchPadInst>(user) &&
      replacement->getValueID() != use->getValueID())
    refuse(user, " needs a ", cast<Instruction>(use)->getOpcodeName(), ", not ", replacement);
  if (auto *gep = dyn_cast<GetElementPtrInst>(user); gep && use.getOperandNo() > 0) {
    SmallVector<Value *> indices(gep->indices());
    indices[use.getOperandNo() - 1] = replacement;
    if (GetElementPtrInst::getIndexedType(gep->getSourceElementType(), indices) !=
        gep->getResultElementType())
      refuse("the index ", replacement, " would take ", user,
             " to no field, or to one of another type; build a new getelementptr");
  }
}

static Value *to_replacement(LiveModule &owner, Function *function, Value *old, nb::handle object) {
  Value *replacement = to_value(owner, function, object, old->getType());
  if (replacement->getType() != old->getType())
    refuse("a replacement keeps the type, but ", with_type(old), " and ", with_type(replacement));
  return replacement;
}

static void set_operand(EditInPlace<Value> value, nb::handle index, nb::handle object) {
  auto *inst = dyn_cast<Instruction>(value.value);
  if (!inst)
    refuse("only an instruction's operands can be set, and ", value, " is none");
  Use &use = inst->getOperandUse(to_index(index, inst->getNumOperands()));
  Value *replacement = to_replacement(value.owner, function_of(value.owner, inst), use, object);
  check_replacement(use, replacement);
  if (!isa<BasicBlock>(replacement))
    value.owner.keep_flow(inst);
  use.set(replacement);
}

static void replace_all_uses(EditInPlace<Value> value, nb::handle object) {
  if (value->getType()->isVoidTy())
    refuse(value, " has no result, so no uses to replace");
  value.owner.keep_flow(value);
  Value *replacement = to_replacement(value.owner, function_of(value.owner, value), value, object);
  if (replacement == value)
    return;
  if (auto *constant = dyn_cast<Constant>(value.value)) {
    if (!isa<Constant>(replacement) || refers_to(cast<Constant>(replacement), constant))
      refuse(value, " can be replaced only by a constant that is not made of it, not by ",
             replacement);
    constant->removeDeadConstantUsers();
  }

  // After `y = x + 1`, replacing x by y must leave y's own operand alone.
  SmallVector<Use *> own;
  for (Use &use : value->uses())
    if (use.getUser() == replacement && isa<Instruction>(replacement) && !isa<PHINode>(replacement))
      own.push_back(&use);
    else
      check_replacement(use, replacement);
  value->replaceAllUsesWith(replacement);
  if (auto *block = dyn_cast<BasicBlock>(value.value))
    PhiIndex::note_redirection(value.owner, *block, *cast<BasicBlock>(replacement));
  for (Use *use : own)
    use->set(value);
}

void bind_values(nb::module_ &m) {
  def_setting(m, "name", [](Live<Value> value) { return from_text(value->getName()); }, rename);
  def(m, "check_name", [](nb::handle name) { to_name(name); });
  def(m, "function_of",
      [](Live<Value> value) { return handle_to(value.owner, function_of(value.owner, value)); });

  def(m, "operand_count", [](Live<Value> value) { return operand_count(value); });
  def(m, "operand", [](Live<Value> value, nb::handle index) {
    size_t position = to_index(index, operand_count(value));
    return from_value(value.owner, cast<User>(*value).getOperand(position));
  });
  def(m, "set_operand", set_operand);

  def(m, "uses", [](Live<Value> value) {
    return tuple_of(live_uses(value), [&](Use *use) {
      return nb::make_tuple(handle_to(value.owner, use->getUser()), use->getOperandNo());
    });
  });
  def(m, "replace_all_uses", replace_all_uses);
}

} // namespace llforge
