// Unary, binary and bitwise operations, and comparisons.
#include "instructions/families.h"

namespace llforge {

static BinaryOperator *integer_operation(OperandChecker &checker, Any lhs, Any rhs) {
  auto [a, b] = checker.pair(lhs, rhs);
  if (!a->getType()->isIntOrIntVectorTy())
    checker.refuse("needs integers, but ", with_type(a),
                   a->getType()->isFPOrFPVectorTy()
                       ? "; floats have fadd, fsub, fmul, fdiv and frem"
                   : a->getType()->isPointerTy() ? "; step a pointer with gep"
                                                 : "");
  return BinaryOperator::Create(Instruction::BinaryOps(checker.opcode), a, b);
}

static Value *require_float(OperandChecker &checker, Value *value) {
  if (!value->getType()->isFPOrFPVectorTy())
    checker.refuse("needs floats, but ", with_type(value));
  return value;
}

static void bind_operators(nb::module_ &m) {
  def_family(
      m, {Op::Add, Op::Sub, Op::Mul, Op::Shl},
      [](OperandChecker &checker, Any lhs, Any rhs, bool nsw, bool nuw) {
        BinaryOperator *inst = integer_operation(checker, lhs, rhs);
        if (nsw)
          inst->setHasNoSignedWrap();
        if (nuw)
          inst->setHasNoUnsignedWrap();
        return inst;
      },
      [](Reader r, BinaryOperator &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getOperand(1)), i.hasNoSignedWrap(),
                              i.hasNoUnsignedWrap());
      });

  def_family(
      m, {Op::UDiv, Op::SDiv, Op::LShr, Op::AShr},
      [](OperandChecker &checker, Any lhs, Any rhs, bool exact) {
        BinaryOperator *inst = integer_operation(checker, lhs, rhs);
        inst->setIsExact(exact);
        return inst;
      },
      [](Reader r, BinaryOperator &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getOperand(1)), i.isExact());
      });

  def_family(
      m, {Op::Or},
      [](OperandChecker &checker, Any lhs, Any rhs, bool disjoint) {
        auto *inst = cast<PossiblyDisjointInst>(integer_operation(checker, lhs, rhs));
        inst->setIsDisjoint(disjoint);
        return inst;
      },
      [](Reader r, PossiblyDisjointInst &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getOperand(1)), i.isDisjoint());
      });

  def_family(m, {Op::URem, Op::SRem, Op::And, Op::Xor}, integer_operation,
             [](Reader r, BinaryOperator &i) { return r.each(i.operands()); });

  def_family(
      m, {Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FRem},
      [](OperandChecker &checker, Any lhs, Any rhs, Any fast_math) {
        auto [a, b] = checker.pair(lhs, rhs);
        FastMathFlags flags = checker.fast_math(fast_math, require_float(checker, a)->getType());
        return with_fast_math(BinaryOperator::Create(Instruction::BinaryOps(checker.opcode), a, b),
                              flags);
      },
      [](Reader r, BinaryOperator &i) {
        return nb::make_tuple(r(i.getOperand(0)), r(i.getOperand(1)), r.fast_math(i));
      });

  def_family(
      m, {Op::FNeg},
      [](OperandChecker &checker, Any operand, Any fast_math) {
        Value *value = require_float(checker, checker.value(operand));
        FastMathFlags flags = checker.fast_math(fast_math, value->getType());
        return with_fast_math(UnaryOperator::CreateFNeg(value), flags);
      },
      [](Reader r, UnaryOperator &i) {
        return nb::make_tuple(r(i.getOperand(0)), r.fast_math(i));
      });
}

static const auto int_predicates =
    spellings_from("predicate of icmp", CmpInst::FIRST_ICMP_PREDICATE, CmpInst::LAST_ICMP_PREDICATE,
                   CmpInst::getPredicateName);
static const auto float_predicates =
    spellings_from("predicate of fcmp", CmpInst::FIRST_FCMP_PREDICATE, CmpInst::LAST_FCMP_PREDICATE,
                   CmpInst::getPredicateName);

static void bind_comparisons(nb::module_ &m) {
  def_family(
      m, {Op::ICmp},
      [](OperandChecker &checker, Any predicate, Any lhs, Any rhs, bool samesign) {
        CmpInst::Predicate relation = int_predicates.parse(predicate);
        auto [a, b] = checker.pair(lhs, rhs);
        if (!a->getType()->isIntOrIntVectorTy() && !a->getType()->isPtrOrPtrVectorTy())
          checker.refuse("needs integers or pointers, but ", with_type(a),
                         a->getType()->isFPOrFPVectorTy() ? "; use fcmp" : "");
        auto *inst = new ICmpInst(relation, a, b);
        inst->setSameSign(samesign);
        return inst;
      },
      [](Reader r, ICmpInst &i) {
        return nb::make_tuple(int_predicates.spell(i.getPredicate()), r(i.getOperand(0)),
                              r(i.getOperand(1)), i.hasSameSign());
      });

  def_family(
      m, {Op::FCmp},
      [](OperandChecker &checker, Any predicate, Any lhs, Any rhs, Any fast_math) {
        CmpInst::Predicate relation = float_predicates.parse(predicate);
        auto [a, b] = checker.pair(lhs, rhs);
        FastMathFlags flags = checker.fast_math(fast_math, require_float(checker, a)->getType());
        return with_fast_math(new FCmpInst(relation, a, b), flags);
      },
      [](Reader r, FCmpInst &i) {
        return nb::make_tuple(float_predicates.spell(i.getPredicate()), r(i.getOperand(0)),
                              r(i.getOperand(1)), r.fast_math(i));
      });
}

void bind_arithmetic(nb::module_ &m) {
  bind_operators(m);
  bind_comparisons(m);
}

} // namespace llforge
