#include "instructions/families.h"

namespace llforge {

static const char *purpose(unsigned opcode) {
  switch (opcode) {
  case Op::Trunc:
    return "an integer to a narrower one";
  case Op::ZExt:
  case Op::SExt:
    return "an integer to a wider one";
  case Op::FPTrunc:
    return "a float to a narrower one";
  case Op::FPExt:
    return "a float to a wider one";
  case Op::FPToUI:
  case Op::FPToSI:
    return "a float to an integer";
  case Op::UIToFP:
  case Op::SIToFP:
    return "an integer to a float";
  case Op::PtrToInt:
  case Op::PtrToAddr:
    return "a pointer to an integer";
  case Op::IntToPtr:
    return "an integer to a pointer";
  case Op::AddrSpaceCast:
    return "a pointer to one of another address space";
  default:
    return "between types of one size that are neither aggregates nor a pointer and a number";
  }
}

static CastInst *conversion(OperandChecker &checker, Any operand, Any type) {
  Value *value = checker.value(operand);
  Type *to = checker.type(type);
  auto opcode = Instruction::CastOps(checker.opcode);
  if (!CastInst::castIsValid(opcode, value, to))
    checker.refuse("converts ", purpose(opcode), ", but ", with_type(value),
                   " and the type asked for is ", to);
  return CastInst::Create(opcode, value, to);
}

void bind_conversions(nb::module_ &m) {
  def_family(m,
             {Op::SExt, Op::FPToUI, Op::FPToSI, Op::SIToFP, Op::PtrToInt, Op::PtrToAddr,
              Op::IntToPtr, Op::BitCast, Op::AddrSpaceCast},
             conversion, [](Reader r, CastInst &i) {
               return nb::make_tuple(r(i.getOperand(0)), r(i.getType()));
             });

  def_family(
      m, {Op::Trunc},
      [](OperandChecker &checker, Any operand, Any type, bool nsw, bool nuw) {
        CastInst *inst = conversion(checker, operand, type);
        inst->setHasNoSignedWrap(nsw);
        inst->setHasNoUnsignedWrap(nuw);
        return inst;
      },
      [](Reader r, TruncInst &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getType()), i.hasNoSignedWrap(),
                              i.hasNoUnsignedWrap());
      });

  def_family(
      m, {Op::ZExt, Op::UIToFP},
      [](OperandChecker &checker, Any operand, Any type, bool nneg) {
        CastInst *inst = conversion(checker, operand, type);
        inst->setNonNeg(nneg);
        return inst;
      },
      [](Reader r, CastInst &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getType()), i.hasNonNeg());
      });

  def_family(
      m, {Op::FPTrunc, Op::FPExt},
      [](OperandChecker &checker, Any operand, Any type, Any fast_math) {
        FastMathFlags flags = checker.fast_math(fast_math, checker.type(type));
        return with_fast_math(conversion(checker, operand, type), flags);
      },
      [](Reader r, CastInst &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getType()), r.fast_math(i));
      });
}

} // namespace llforge
