#include "instructions/cursor.h"
#include "ir/numbering.h"

namespace llforge {

static bool is_pad(unsigned opcode) {
  return opcode == Instruction::LandingPad || opcode == Instruction::CatchPad ||
         opcode == Instruction::CleanupPad || opcode == Instruction::CatchSwitch;
}

void Position::check(unsigned opcode, const Instruction *moving) const {
  const Instruction *following = next == block->end() ? nullptr : &*next;
  const Instruction *previous = next == block->begin() ? nullptr : &*std::prev(next);
  if (moving && following == moving)
    following = moving->getNextNode();
  if (moving && previous == moving)
    previous = moving->getPrevNode();
  auto name = [&] { return Instruction::getOpcodeName(opcode); };

  if (previous && previous->isTerminator())
    refuse(name(), " cannot follow the ", previous->getOpcodeName(), " that ends the block ", block,
           "; go on in another block");
  if (opcode == Instruction::PHI || is_pad(opcode))
    if (previous && !isa<PHINode>(previous))
      refuse(name(), " must come at the start of the block ", block, ", not after ", previous);
  if (!following || opcode == Instruction::PHI)
    return;
  if (isa<PHINode>(following) || following->isEHPad())
    refuse(name(), " cannot come before the ", following->getOpcodeName(),
           " that starts the block ", block);
  // Standing before the old terminator is how one is replaced.
  if (Instruction::isTerminator(opcode) && !following->isTerminator())
    refuse(name(), " ends a block, so it cannot come before ", following,
           "; split the block there first");
}

static BasicBlock *block_of(Instruction *inst) {
  if (!inst->getParent())
    refuse(inst, " is detached, so there is no place beside it");
  return inst->getParent();
}

Position Position::before(Instruction *inst) { return {block_of(inst), inst->getIterator()}; }

Position Position::after(Instruction *inst, bool for_phi) {
  BasicBlock *block = block_of(inst);
  if (isa<PHINode>(inst) && !for_phi)
    return {block, block->getFirstInsertionPt()};
  return {block, std::next(inst->getIterator())};
}

Position Cursor::position(unsigned opcode) const {
  Value *at = anchor;
  bool for_phi = opcode == Instruction::PHI;
  if (relation == Before)
    return Position::before(cast<Instruction>(at));
  if (relation == After)
    return Position::after(cast<Instruction>(at), for_phi);
  auto *block = cast<BasicBlock>(at);
  if (relation == AtEnd)
    return {block, block->end()};
  return {block, for_phi ? block->getFirstNonPHIIt() : block->getFirstInsertionPt()};
}

void Cursor::insert(Instruction *inst, Position position) {
  // A phi holds no debug records, so it goes ahead of those that stand here.
  if (isa<PHINode>(inst))
    position.next.setHeadBit(true);
  inst->insertInto(position.block, position.next);
  if (shapes_flow(*inst))
    ++owner->bodies[position.block->getParent()].flow_edits;
  if (Call::is_covered()) {
    erase_on_failure(inst);
    if (relation == After || relation == AtStart)
      Call::on_failure([cursor = nb::find(this), anchor = anchor, relation = relation] {
        nb::inst_ptr<Cursor>(cursor)->anchor = anchor;
        nb::inst_ptr<Cursor>(cursor)->relation = relation;
      });
  }
  if (location && !inst->getDebugLoc())
    inst->setDebugLoc(location);
  if (relation == After || relation == AtStart) {
    anchor = inst;
    relation = After;
  }
}

Cursor &anchored_cursor(nb::handle object, bool editing) {
  Cursor &cursor = placed_cursor(object, editing);
  if (!cursor.anchor)
    fail(ErrorKind::StaleHandle, "the ",
         cursor.relation >= Cursor::Before ? "instruction" : "block",
         " at which the builder stood was erased");
  if (editing) {
    Function *function = function_of(*cursor.owner, cursor.anchor);
    bool appends = cursor.relation == Cursor::AtEnd && cursor.anchor == &function->back();
    cursor.owner->count_body_edit(function, appends ? Change::InPlace : Change::Instructions);
    if (!appends) {
      auto *block = cursor.relation == Cursor::AtEnd ? cast<BasicBlock>(cursor.anchor) : nullptr;
      Numbering::keep_locals_before(*cursor.owner,
                                    block && !block->empty() ? block->back() : *cursor.anchor);
    }
  }
  return cursor;
}

static void place(nb::handle object, Live<Value> anchor, unsigned relation_number) {
  Cursor &cursor = *nb::inst_ptr<Cursor>(object);
  auto relation = Cursor::Relation(relation_number);
  auto *inst = dyn_cast<Instruction>(anchor.value);
  if (relation >= Cursor::Before ? !inst : !isa<BasicBlock>(*anchor))
    refuse("expected ", relation >= Cursor::Before ? "an instruction" : "a block", ", not ", anchor,
           isa<Function>(*anchor) ? "; give the function a block with append_block" : "");
  if (inst)
    block_of(inst);
  if (inst && relation == Cursor::After && inst->isTerminator())
    refuse("nothing can follow the ", inst->getOpcodeName(), " that ends the block ",
           inst->getParent());

  // A location belongs to one function, and is invalid in any other.
  Function *function = function_of(anchor.owner, anchor);
  if (cursor.function != function)
    cursor.location = nullptr;
  if (inst)
    cursor.location = inst->getDebugLoc();
  cursor.anchor = anchor.value;
  cursor.function = function;
  cursor.relation = relation;
  cursor.owner = &anchor.owner;
  cursor.module = nb::borrow(anchor.owner.self);
}

void bind_cursor(nb::module_ &m) {
  nb::class_<Cursor>(m, "Cursor").def(nb::init<>()).def("copy", [](const Cursor &cursor) {
    return cursor;
  });
  def(m, "place", place);
  def(m, "cursor_block", [](const Cursor &cursor) {
    return handle_to(*cursor.owner, cursor.position(Instruction::Call).block);
  });
  def(m, "cursor_function", [](nb::handle object) {
    Cursor &cursor = placed_cursor(object, /*editing=*/false);
    if (!cursor.function)
      fail(ErrorKind::StaleHandle, "the function in which the builder stood was erased");
    return handle_to(*cursor.owner, cursor.function);
  });
  def(m, "cursor_module",
      [](nb::handle object) { return placed_cursor(object, /*editing=*/false).module; });
  def(m, "cursor_is_terminated", [](const Cursor &cursor) {
    auto [block, next] = cursor.position(Instruction::Call);
    return next != block->begin() && std::prev(next)->isTerminator();
  });
  def_setting(
      m, "cursor_location",
      [](const Cursor &cursor) { return from_metadata(*cursor.owner, cursor.location); },
      [](nb::handle object, nb::handle location) {
        Cursor &cursor = anchored_cursor(object, /*editing=*/false);
        cursor.location = location.is_none()
                              ? nullptr
                              : to_node_of<DILocation>(*cursor.owner, location, "DILocation");
      });

  def(m, "insert", [](Cursor &cursor, Edit<Instruction> inst) {
    Position position = cursor.position(inst->getOpcode());
    if (inst->getParent())
      refuse(inst, " is in a block already; detach or move it");
    if (Function *home = function_of(inst.owner, inst); home != position.block->getParent())
      refuse(inst, " belongs to ", home, ", so it cannot be put into ",
             position.block->getParent());
    position.check(inst->getOpcode());
    inst.owner.detached.erase(inst);
    cursor.insert(inst, position);
  });
  def(m, "emit_debug_record", [](Cursor &cursor, nb::handle data) {
    Position position = cursor.position(Instruction::Call);
    position.check(Instruction::Call);
    OwnedRecord record = to_debug_record(*cursor.owner, position.block->getParent(), data);
    position.block->insertDbgRecordBefore(record.release(), position.next);
  });
}

} // namespace llforge
