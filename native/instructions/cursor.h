// A builder's position, and the rules for what may stand where in a block.
#pragma once

#include "data/data.h"

namespace llforge {

/// Before `next` in `block`, or at its end.
struct Position {
  BasicBlock *block;
  BasicBlock::iterator next;

  /// Raises unless an instruction with `opcode` may stand here. `moving` is taken as absent.
  void check(unsigned opcode, const Instruction *moving = nullptr) const;

  static Position before(Instruction *inst);

  /// What follows a phi goes after all of the block's phis, unless it is one.
  static Position after(Instruction *inst, bool for_phi);
};

struct Cursor {
  enum Relation { Nowhere, AtEnd, AtStart, Before, After };

  Position position(unsigned opcode) const;
  void insert(Instruction *inst, Position position);

  // In this order, so that the anchor is let go while its module lives.
  nb::object module;
  LiveModule *owner = nullptr;
  WeakVH anchor;
  WeakVH function; // It outlives an anchor that a pass has merged away.
  Relation relation = Nowhere;
  DILocation *location = nullptr;
};

/// A cursor whose module is open, though its anchor may be gone.
inline Cursor &placed_cursor(nb::handle object, bool editing) {
  Cursor &cursor = *nb::inst_ptr<Cursor>(object);
  if (cursor.relation == Cursor::Nowhere)
    refuse("the builder has no position; call position_at_end first");
  cursor.owner->enter_part(editing);
  return cursor;
}

/// A cursor whose anchor is there. With `editing`, this counts an insertion at its position.
Cursor &anchored_cursor(nb::handle object, bool editing);

template <> struct Argument<Cursor &> {
  static Cursor &from(nb::handle object) { return anchored_cursor(object, /*editing=*/true); }
};

template <> struct Argument<const Cursor &> {
  static Cursor &from(nb::handle object) { return anchored_cursor(object, /*editing=*/false); }
};

} // namespace llforge
