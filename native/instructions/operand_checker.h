// What an instruction in the making needs: its operands, converted and checked.
#pragma once

#include "data/data.h"

namespace llforge {

struct OperandChecker {
  LiveModule &owner;
  Function *function; // Null for a constant expression.
  unsigned opcode;

  /// Builder methods also refuse IR that is valid but surely a mistake; `emit` takes all of it.
  bool refuses_likely_mistakes = false;

  LLVMContext &llvm() const { return owner.llvm(); }
  const DataLayout &layout() const { return owner.module->getDataLayout(); }

  template <class... Parts> [[noreturn]] void refuse(const Parts &...parts) const {
    llforge::refuse(Instruction::getOpcodeName(opcode), " ", parts...);
  }

  Type *type(nb::handle object) const { return to_type(owner, object); }

  /// A type that memory can hold.
  Type *sized_type(nb::handle object) const { return sized(type(object)); }
  Type *sized(Type *type) const;

  /// A type that an instruction can give.
  Type *value_type(nb::handle object) const;

  /// Any operand but a block; a plain number takes the type `hint`.
  Value *value(nb::handle object, Type *hint = nullptr) const;
  Value *value_of_type(nb::handle object, Type *type, const Twine &role) const;
  Value *pointer(nb::handle object) const;
  Value *integer(nb::handle object, unsigned default_bits, const char *role) const;
  BasicBlock *block(nb::handle object) const;
  BasicBlock *optional_block(nb::handle object) const {
    return object.is_none() ? nullptr : block(object);
  }

  /// Two operands of one type, which a plain number takes from the other.
  std::pair<Value *, Value *> pair(nb::handle left, nb::handle right) const;

  /// Fast-math flags for an instruction that gives `type`.
  FastMathFlags fast_math(nb::handle flags, Type *type) const;
};

/// For adding to an instruction that exists.
template <class Inst> OperandChecker checker_for(const Edit<Inst> &inst) {
  return {inst.owner, function_of(inst.owner, inst), inst->getOpcode()};
}

/// Turns an instruction's parts into the fields of its data.
struct Reader {
  LiveModule &owner;

  nb::object operator()(Value *value) const { return from_value(owner, value); }
  nb::object operator()(Type *type) const { return from_type(owner, type); }
  template <class Range> nb::tuple each(Range &&values) const {
    return tuple_of(values, [&](Value *value) { return from_value(owner, value); });
  }
  nb::object fast_math(const Instruction &inst) const;
};

template <class Inst> Inst *with_fast_math(Inst *inst, FastMathFlags flags) {
  if (flags.any())
    inst->setFastMathFlags(flags);
  return inst;
}

} // namespace llforge
