// Simplifying and removing values, and moving them between registers and the stack.
#include "ir/inspecting.h"
#include "ir/ir.h"
#include "transform/rewriting.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

namespace llforge {

/// It goes without a dominator tree, which each edit of a peephole pass would have to build again.
static nb::object simplify(Live<Instruction> inst) {
  Function &function = home_of(inst);
  require_whole_flow(inst.owner, function);
  inst.owner.enter(/*editing=*/false); // A load may be folded from an initializer.
  auto *call = dyn_cast<CallInst>(inst.value);
  bool must_be_returned =
      call && (call->isMustTailCall() || call == inst->getParent()->getTerminatingDeoptimizeCall());
  if (inst->getType()->isVoidTy() || inst->getType()->isTokenTy() || must_be_returned)
    return none();
  TargetLibraryInfo library = library_of(function);
  Value *simpler = nullptr;
  if (!read_without_crashing([&] {
        simpler = simplifyInstruction(
            inst, SimplifyQuery(function.getDataLayout(), &library, nullptr, nullptr, inst));
      })) {
    require_valid(inst.owner, function);
    decline("LLVM fails to simplify ", inst);
  }
  return from_value(inst.owner, simpler);
}

// Dead code

/// The instructions without an effect on which none with an effect depends, in the order of the
/// text.
static SmallVector<Instruction *> find_dead(Function &function, const TargetLibraryInfo &library) {
  SmallSetVector<Instruction *, 32> live;
  for (Instruction &inst : instructions(function))
    if (!wouldInstructionBeTriviallyDead(&inst, &library))
      live.insert(&inst);
  for (size_t index = 0; index != live.size(); ++index)
    for (Value *operand : live[index]->operand_values())
      if (auto *inst = dyn_cast<Instruction>(operand))
        live.insert(inst);
  return filter_to_vector(make_pointer_range(instructions(function)),
                          [&](Instruction *inst) { return !live.contains(inst); });
}

static void erase_dead(ArrayRef<Instruction *> dead, const TargetLibraryInfo &library) {
  // From the users down, so that debug records are put in terms of what remains.
  SmallVector<WeakTrackingVH> unused(dead);
  SmallVector<WeakVH> in_cycles(dead);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused, &library);
  for (Value *value : in_cycles)
    if (auto *inst = cast_or_null<Instruction>(value)) {
      if (!inst->getType()->isVoidTy())
        inst->replaceAllUsesWith(PoisonValue::get(inst->getType()));
      inst->eraseFromParent();
    }
}

static size_t remove_dead_code(Live<Function> function) {
  require_valid(function.owner, *function);
  TargetLibraryInfo library = library_of(*function);
  size_t before = function->getInstructionCount();
  // The markers of a slot's lifetime die only once its other users have.
  for (SmallVector<Instruction *> dead; !(dead = find_dead(*function, library)).empty();)
    rewrite(function.owner, *function, [&] { erase_dead(dead, library); });
  return before - function->getInstructionCount();
}

// To the stack

/// What an invoke or a callbr gives can be stored only beyond its edges.
static void make_room_for_stores(Instruction &inst) {
  Blocks targets;
  if (auto *invoke = dyn_cast<InvokeInst>(&inst))
    targets.insert(invoke->getNormalDest());
  else if (isa<CallBrInst>(inst))
    targets.insert_range(successors(&inst));
  for (BasicBlock *target : targets)
    if (!target->getSinglePredecessor() || isa<PHINode>(target->front()))
      split_plain_edges(*inst.getParent(), *target);
  if (auto *phi = dyn_cast<PHINode>(&inst))
    for (BasicBlock *source : Blocks(from_range, phi->blocks()))
      if (phi->getIncomingValueForBlock(source) == source->getTerminator())
        split_plain_edges(*source, *phi->getParent());
}

static AllocaInst *move_to_stack(Instruction &inst) {
  make_room_for_stores(inst);
  BasicBlock &block = *inst.getParent();
  // LLVM erases a value that has no use, so it gets one for the while.
  auto *user = new FreezeInst(&inst, "", block.getTerminator()->getIterator());
  auto *phi = dyn_cast<PHINode>(&inst);
  AllocaInst *slot = phi ? DemotePHIToStack(phi) : DemoteRegToStack(inst);
  auto *reload = cast<Instruction>(user->getOperand(0));
  user->eraseFromParent();
  if (!phi)
    reload->eraseFromParent();
  else if (auto start = block.getFirstInsertionPt(); start != block.end() && &*start == reload) {
    // The debug records that named the phi must follow what replaces it.
    reload->removeFromParent();
    reload->insertBefore(block.getFirstInsertionPt());
  }
  return slot;
}

static nb::object demote(Live<Instruction> inst) {
  auto because = declining("cannot demote ", inst.value);
  LiveModule &owner = inst.owner;
  Function &function = home_of(inst);
  require_valid(owner, function);
  Type *type = inst->getType();
  if (type->isVoidTy())
    because("it has no result");
  if (!fits_on_stack(type))
    because("a value of type ", type, " cannot be kept on the stack");
  BasicBlock *block = inst->getParent();
  for (CallInst *call :
       {block->getTerminatingMustTailCall(), block->getTerminatingDeoptimizeCall()})
    if (call && !inst->comesBefore(call))
      because("nothing can come between the call of ", call->getCalledOperand(), " and its ret");
  if (auto *slot = dyn_cast<AllocaInst>(inst.value)) {
    if (slot->isSwiftError() || slot->isUsedWithInAlloca())
      because("calls must be given this slot itself");
    for (User *user : slot->users())
      if (auto *call = dyn_cast<IntrinsicInst>(user); call && !isa<AnyMemIntrinsic>(call))
        because(call->getCalledOperand(), " must be given the slot itself");
  }
  if (isa<CatchSwitchInst>(block->getTerminator()))
    because("its block holds a catchswitch, and so has no place for a load");
  if (has_funclets(function))
    if (auto fault = rehearse(owner, function, [&](const Counterparts &counterpart) {
          move_to_stack(*counterpart(inst.value));
        }))
      because(*fault);
  AllocaInst *slot;
  rewrite(owner, function, [&] { slot = move_to_stack(*inst); });
  return handle_to(owner, slot);
}

// To registers

/// LLVM crashes on an assignment whose value is gone. Poison says the same.
static void poison_lost_values(Function &function) {
  for (Instruction &inst : instructions(function))
    for (DbgVariableRecord &record : filterDbgVars(inst.getDbgRecordRange()))
      if (record.isDbgAssign() && !record.hasArgList() && !record.getValue())
        record.setRawLocation(
            ValueAsMetadata::get(PoisonValue::get(Type::getInt1Ty(function.getContext()))));
}

/// LLVM erases a record twice if it is linked to both the slot and a store.
static void unlink_shared_assignment(AllocaInst &slot) {
  auto *id = cast_or_null<DIAssignID>(slot.getMetadata(LLVMContext::MD_DIAssignID));
  if (id && !hasSingleElement(at::getAssignmentInsts(id)))
    slot.setMetadata(LLVMContext::MD_DIAssignID, nullptr);
}

static void move_to_registers(LiveModule &owner, ArrayRef<AllocaInst *> slots) {
  Function &function = *slots.front()->getFunction();
  rewrite(owner, function, [&] {
    poison_lost_values(function);
    for_each(make_pointee_range(slots), unlink_shared_assignment);
    DominatorTree dominators(function);
    AssumptionCache assumptions(function);
    PromoteMemToReg(slots, dominators, &assumptions);
  });
}

static size_t promote_function(Live<Function> function) {
  require_valid(function.owner, *function);
  // A slot that held the address of another frees that one in turn.
  for (size_t promoted = 0;;) {
    SmallVector<AllocaInst *> slots;
    for (Instruction &inst : function->getEntryBlock())
      if (auto *slot = dyn_cast<AllocaInst>(&inst); slot && isAllocaPromotable(slot))
        slots.push_back(slot);
    if (slots.empty())
      return promoted;
    move_to_registers(function.owner, slots);
    promoted += slots.size();
  }
}

static std::string why_not_promotable(AllocaInst &slot) {
  for (Use &use : slot.uses()) {
    auto *user = cast<Instruction>(use.getUser());
    if (user->isLifetimeStartOrEnd())
      continue;
    if (!isa<LoadInst>(user) &&
        !(isa<StoreInst>(user) && use.getOperandNo() == StoreInst::getPointerOperandIndex()))
      return message(user, " uses its address");
    if (user->isVolatile())
      return message("a volatile ", user->getOpcodeName(), " accesses it");
    if (getLoadStoreType(user) != slot.getAllocatedType())
      return message("it holds ", slot.getAllocatedType(), ", but is accessed as ",
                     getLoadStoreType(user));
  }
  return "it is not only loaded and stored";
}

static size_t promote_slots(nb::handle objects) {
  SmallSetVector<AllocaInst *, 8> slots;
  LiveModule *owner = nullptr;
  for (nb::handle object : to_tuple(objects)) {
    Live<Instruction> inst(object);
    Function &function = home_of(inst);
    auto *slot = dyn_cast<AllocaInst>(inst.value);
    if (!slot)
      decline("cannot promote ", inst, ": it is not an alloca");
    if (owner && &function != slots.front()->getFunction())
      refuse("the slots must be of one function, but ", inst, " is in ", &function);
    owner = &inst.owner;
    require_valid(*owner, function);
    if (!isAllocaPromotable(slot))
      decline("cannot promote ", inst, ": ", why_not_promotable(*slot));
    slots.insert(slot);
  }
  if (owner)
    move_to_registers(*owner, slots.getArrayRef());
  return slots.size();
}

void bind_locals(nb::module_ &m) {
  def(m, "simplify", simplify);
  def(m, "remove_dead_code", remove_dead_code);
  def(m, "demote", demote);
  def(m, "promote_function", promote_function);
  def(m, "promote_slots", promote_slots);
}

} // namespace llforge
