// Moving, splitting and erasing, without leaving LLVM a pointer to what is gone.
#include "instructions/cursor.h"
#include "instructions/indexes.h"
#include "ir/ir.h"
#include "ir/numbering.h"

#include <llvm/IR/InstIterator.h>

namespace llforge {

/// Raises if anything uses `value` but the users that `goes_too` accepts.
static void require_unused(Value *erased, Value *value, function_ref<bool(const Use &)> goes_too) {
  for (Use *use : live_uses(value))
    if (!goes_too(*use))
      refuse("cannot erase ", erased, ": ", use->getUser(), " still uses ",
             value == erased ? "it" : message(value),
             "; erase that first, or call replace_all_uses_with");
}

static void erase_instruction(Edit<Instruction> inst) {
  Numbering::keep_locals_before(inst.owner, *inst);
  if (!inst->isTerminator())
    inst.owner.keep_flow(inst);
  require_unused(inst, inst, [&](const Use &use) { return use.getUser() == inst.value; });
  inst->dropAllReferences();
  if (inst.owner.detached.erase(inst))
    inst->deleteValue();
  else
    inst->eraseFromParent();
}

static void erase_block(Edit<BasicBlock> block) {
  auto goes_too = [&](const Use &use) {
    auto *user = dyn_cast<Instruction>(use.getUser());
    auto *phi = dyn_cast<PHINode>(use.getUser());
    return user &&
           (user->getParent() == block.value || (phi && phi->getIncomingBlock(use) == block.value));
  };
  require_unused(block, block, goes_too);
  if (BlockAddress *address = BlockAddress::lookup(block))
    require_unused(block, address, goes_too);
  for (Instruction &inst : *block)
    require_unused(block, &inst, goes_too);

  PhiIndex::of(block.owner).remove_everywhere(block.owner, block);
  drop_trailing_records(*block);
  block->dropAllReferences();
  block->eraseFromParent();
}

/// Whether `user` is part of `function`, directly or as a constant that nothing else uses.
static bool lies_within(LiveModule &owner, const User *user, const GlobalValue *global) {
  if (isa<Constant>(user) && !isa<GlobalValue>(user))
    return all_of(user->users(),
                  [&](const User *next) { return lies_within(owner, next, global); });
  return user == global || function_of(owner, user) == global;
}

static void delete_body(Edit<Function> function) {
  LiveModule &owner = function.owner;
  for (BasicBlock &block : *function)
    if (BlockAddress *address = BlockAddress::lookup(&block))
      require_unused(function, address,
                     [&](const Use &use) { return lies_within(owner, use.getUser(), function); });

  SmallVector<Instruction *> detached;
  for (auto [inst, home] : owner.detached)
    if (home == function.value)
      detached.push_back(inst), inst->dropAllReferences();
  for (BasicBlock &block : *function)
    drop_trailing_records(block);
  function->deleteBody();
  function->setComdat(nullptr);
  for (Instruction *inst : detached)
    owner.detached.erase(inst), inst->deleteValue();
}

static void erase_global(LiveModule &owner, nb::handle object) {
  Edit<GlobalValue> global(object);
  require_unused(global, global,
                 [&](const Use &use) { return lies_within(owner, use.getUser(), global); });
  if (isa<Function>(*global))
    delete_body(Edit<Function>(object));
  else if (auto *variable = dyn_cast<GlobalVariable>(global.value))
    variable->setInitializer(nullptr);
  else
    global->dropAllReferences();
  global->removeDeadConstantUsers();
  global->eraseFromParent();
}

static void require_same_function(Live<Value, true> moved, Value *anchor, Function *destination) {
  if (Function *home = function_of(moved.owner, moved); home != destination)
    refuse(moved, " belongs to ", home, ", so it cannot move beside ", anchor, " in ", destination);
}

static void move_instruction(nb::handle object, Live<Instruction> anchor, bool after) {
  Edit<Instruction> inst(object);
  Position position =
      after ? Position::after(anchor, isa<PHINode>(*inst)) : Position::before(anchor);
  require_same_function(Edit<Value>(object), anchor, position.block->getParent());
  position.check(inst->getOpcode(), inst);
  if (inst->getParent() && position.next == inst->getIterator())
    return;
  if (!inst.owner.detached.erase(inst))
    inst->removeFromParent();
  if (isa<PHINode>(*inst))
    position.next.setHeadBit(true);
  inst->insertInto(position.block, position.next);
}

static void move_block(nb::handle object, Live<BasicBlock> anchor, bool after) {
  Edit<BasicBlock> block(object);
  require_same_function(Edit<Value>(object), anchor, anchor->getParent());
  if (block.value != anchor.value)
    after ? block->moveAfter(anchor) : block->moveBefore(anchor);
}

static nb::object split_block(Edit<BasicBlock> block, Live<Instruction> first,
                              nb::handle name_object) {
  std::string name = to_name(name_object);
  if (first->getParent() != block.value)
    refuse(first, " is not in the block ", block);
  if (isa<PHINode>(*first) || first->isEHPad())
    refuse("a block cannot be split before its ", first->getOpcodeName());
  if (Instruction *previous = first->getPrevNode(); previous && previous->isTerminator())
    refuse("the block ", block, " has two terminators; erase one first");
  // LLVM splits only blocks that have a terminator.
  auto *stopper =
      block->getTerminator() ? nullptr : new UnreachableInst(block.owner.llvm(), block.value);
  BasicBlock *tail = block->splitBasicBlock(first->getIterator(), name);
  if (stopper)
    stopper->eraseFromParent();
  PhiIndex::note_redirection(block.owner, *tail, *tail);
  return handle_to(block.owner, tail);
}

static nb::object add_block(FunctionToEdit edit, nb::handle name, nb::handle before) {
  auto [function, owner] = edit;
  if (function->empty()) // It becomes a definition.
    owner->count_addition();
  owner->count_body_edit(function, before.is_none() ? Change::InPlace : Change::Blocks);
  ++owner->bodies[function].flow_edits;
  BasicBlock *next = before.is_none() ? nullptr : Live<BasicBlock>(before).value;
  if (next && next->getParent() != function)
    refuse(next, " is not a block of ", function);
  return handle_to(*owner, BasicBlock::Create(owner->llvm(), to_name(name), function, next));
}

void bind_editing(nb::module_ &m) {
  def(m, "erase_instruction", erase_instruction);
  def(m, "erase_block", erase_block);
  def(m, "erase_global", erase_global);
  def(m, "delete_body", delete_body);
  def(m, "move_instruction", move_instruction);
  def(m, "move_block", move_block);
  def(m, "split_block", split_block);

  def(m, "add_block", add_block);
  def(m, "detach", [](Edit<Instruction> inst) {
    if (inst->getParent()) {
      inst.owner.detached[inst] = inst->getFunction();
      inst->removeFromParent();
    }
  });
  def(m, "clone_instruction", [](Edit<Instruction> inst) {
    Instruction *copy = inst->clone();
    if (auto *phi = dyn_cast<PHINode>(copy))
      PhiIndex::note_phi(inst.owner, *phi);
    copy->setName(inst->getName());
    Function *home = function_of(inst.owner, inst);
    inst.owner.detached[copy] = home;
    return handle_to(inst.owner, copy);
  });
}

} // namespace llforge
