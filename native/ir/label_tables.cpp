#include "ir/label_tables.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/GlobalStatus.h>

namespace llforge {

/// `roots`, and the constants, variables and aliases that hold one of them at any remove.
static SetVector<Constant *> holders_of(ArrayRef<Constant *> roots) {
  SetVector<Constant *> found(roots.begin(), roots.end());
  for (size_t index = 0; index != found.size(); ++index)
    for (User *user : found[index]->users())
      if (isa<Constant>(user) && !isa<Function>(user))
        found.insert(cast<Constant>(user));
  return found;
}

SmallVector<GlobalVariable *> variables_with_labels_of(Function &function) {
  SmallVector<Constant *> labels;
  for (BasicBlock &block : function)
    if (BlockAddress *label = BlockAddress::lookup(&block))
      labels.push_back(label);
  SmallVector<GlobalVariable *> variables;
  for (Constant *holder : holders_of(labels))
    if (auto *variable = dyn_cast<GlobalVariable>(holder))
      variables.push_back(variable);
  return variables;
}

static bool holds_only_pointers(Type *type) {
  return type->isPointerTy() ||
         (type->isAggregateType() && all_of(type->subtypes(), holds_only_pointers));
}

static bool is_never_written(const GlobalVariable &variable) {
  GlobalStatus status;
  return variable.hasDefinitiveInitializer() &&
         (variable.isConstant() ||
          (variable.hasLocalLinkage() && !GlobalStatus::analyzeGlobal(&variable, status) &&
           status.StoredType == GlobalStatus::NotStored));
}

/// The variable that `user` stores into, if it is a store of `value` into one.
static GlobalVariable *stored_into(User *user, const Value *value) {
  auto *store = dyn_cast<StoreInst>(user);
  return store && store->getValueOperand() == value
             ? dyn_cast<GlobalVariable>(getUnderlyingObject(store->getPointerOperand()))
             : nullptr;
}

LabelTables::LabelTables(Function &function, ArrayRef<Constant *> bound) : function(function) {
  if (none_of(instructions(function), IsaPred<IndirectBrInst>))
    return;
  auto refuse_because = [&](const auto &...reason) {
    refuse("cannot clone ", &function, ": a copy would jump into the original, since ", reason...);
  };

  SmallVector<Constant *> roots;
  for (BasicBlock &block : function)
    if (BlockAddress *label = BlockAddress::lookup(&block)) {
      roots.push_back(label);
      for (User *user : label->users())
        if (GlobalVariable *variable = stored_into(user, label))
          roots.push_back(variable);
    }
  SetVector<Constant *> holders = holders_of(roots);
  for (Constant *constant : bound)
    if (holders.contains(constant))
      refuse_because("an argument is bound to ", constant, ", which leads to its blocks");

  // Of those, the function needs what it can reach.
  SetVector<Constant *> reached;
  auto reach_operands = [&](User &user) {
    for (Value *operand : user.operand_values())
      if (auto *constant = dyn_cast<Constant>(operand); constant && holders.contains(constant))
        reached.insert(constant);
  };
  for (Instruction &inst : instructions(function))
    reach_operands(inst);
  for (size_t index = 0; index != reached.size(); ++index) {
    reach_operands(*reached[index]);
    if (auto *global = dyn_cast<GlobalValue>(reached[index]))
      tables.insert(global);
  }

  for (Constant *root : roots)
    if (!reached.contains(root))
      for (Constant *holder : holders_of(root))
        if (isa<GlobalVariable>(holder) || any_of(holder->users(), IsaPred<Instruction>))
          refuse_because("the addresses of its blocks come to it from outside, by way of ", holder);
  for (GlobalValue *table : tables)
    if (auto *variable = dyn_cast<GlobalVariable>(table))
      if (!is_never_written(*variable) && !is_private_state(*variable))
        refuse_because(variable, " holds addresses of its blocks, and cannot be copied as it may ",
                       "be written; make it constant");
}

/// Whether the variable only tells the function where to go on, so that a copy can have its own.
bool LabelTables::is_private_state(const GlobalVariable &variable) const {
  GlobalStatus status;
  return variable.hasLocalLinkage() && holds_only_pointers(variable.getValueType()) &&
         !GlobalStatus::analyzeGlobal(&variable, status) && !status.HasMultipleAccessingFunctions &&
         status.AccessingFunction == &function;
}

void LabelTables::declare(StringRef suffix, ValueToValueMapTy &copies) const {
  Module &module = *function.getParent();
  for (GlobalValue *table : tables) {
    std::string name = table->hasName() ? message(table->getName(), ".", suffix) : "";
    auto linkage = GlobalValue::PrivateLinkage;
    if (auto *variable = dyn_cast<GlobalVariable>(table)) {
      auto *copy = new GlobalVariable(module, table->getValueType(), variable->isConstant(),
                                      linkage, nullptr, name, nullptr, table->getThreadLocalMode(),
                                      table->getAddressSpace());
      copy->setAlignment(variable->getAlign());
      copy->setSection(variable->getSection());
      copies[table] = copy;
    } else {
      copies[table] = GlobalAlias::create(table->getValueType(), table->getAddressSpace(), linkage,
                                          name, &module);
    }
  }
}

void LabelTables::define(ValueToValueMapTy &copies) const {
  for (GlobalValue *table : tables) {
    Constant *content = MapValue(cast<Constant>(table->getOperand(0)), copies);
    if (auto *variable = dyn_cast<GlobalVariable>(copies[table]))
      variable->setInitializer(content);
    else
      cast<GlobalAlias>(copies[table])->setAliasee(content);
  }
}

} // namespace llforge
