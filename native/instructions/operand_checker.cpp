#include "instructions/operand_checker.h"

namespace llforge {

Type *OperandChecker::sized(Type *type) const {
  if (!type->isSized())
    refuse("needs a type with a size, which ", type, " has not");
  return type;
}

Type *OperandChecker::value_type(nb::handle object) const {
  Type *result = type(object);
  if (!result->isFirstClassType() || result->isLabelTy() || result->isMetadataTy())
    refuse("cannot give a value of type ", result);
  return result;
}

Value *OperandChecker::value(nb::handle object, Type *hint) const {
  Value *result = to_value(owner, function, object, hint);
  if (isa<BasicBlock, MetadataAsValue, InlineAsm>(result))
    refuse("cannot take ", result, " as an operand: it is ",
           isa<BasicBlock>(result) ? "a block" : "only for use in a call");
  return result;
}

Value *OperandChecker::value_of_type(nb::handle object, Type *type, const Twine &role) const {
  Value *result = type->isMetadataTy() || type->isLabelTy()
                      ? to_value(owner, function, object, type)
                      : value(object, type);
  if (result->getType() != type)
    refuse("needs ", type, " as ", role, ", but ", with_type(result));
  return result;
}

Value *OperandChecker::pointer(nb::handle object) const {
  Value *result = value(object);
  if (!result->getType()->isPointerTy())
    refuse("needs a pointer as its address, but ", with_type(result));
  return result;
}

Value *OperandChecker::integer(nb::handle object, unsigned default_bits, const char *role) const {
  Value *result = value(object, Type::getIntNTy(llvm(), default_bits));
  if (!result->getType()->isIntegerTy())
    refuse("needs an integer as ", role, ", but ", with_type(result));
  return result;
}

BasicBlock *OperandChecker::block(nb::handle object) const {
  auto *result =
      has_own_type(object) ? dyn_cast<BasicBlock>(to_value(owner, function, object)) : nullptr;
  if (!result)
    refuse("needs a block, not ", object);
  return result;
}

static const char *conversions(Type *a, Type *b) {
  if (a->isIntegerTy() && b->isIntegerTy())
    return "; convert one with sext, zext or trunc";
  if (a->isFloatingPointTy() && b->isFloatingPointTy())
    return "; convert one with fpext or fptrunc";
  if ((a->isIntegerTy() && b->isFloatingPointTy()) || (a->isFloatingPointTy() && b->isIntegerTy()))
    return "; convert one with sitofp, uitofp, fptosi or fptoui";
  return "";
}

std::pair<Value *, Value *> OperandChecker::pair(nb::handle left, nb::handle right) const {
  Value *a, *b;
  if (has_own_type(left)) {
    a = value(left);
    b = value(right, a->getType());
  } else {
    b = value(right);
    a = value(left, b->getType());
  }
  if (a->getType() != b->getType())
    refuse("needs operands of one type, but ", with_type(a), " and ", with_type(b),
           conversions(a->getType(), b->getType()));
  return {a, b};
}

// In the order of llforge.data.FastMath, which is that of LLVM's bits.
static constexpr std::pair<bool (FastMathFlags::*)() const, void (FastMathFlags::*)(bool)>
    fast_math_bits[] = {{&FastMathFlags::allowReassoc, &FastMathFlags::setAllowReassoc},
                        {&FastMathFlags::noNaNs, &FastMathFlags::setNoNaNs},
                        {&FastMathFlags::noInfs, &FastMathFlags::setNoInfs},
                        {&FastMathFlags::noSignedZeros, &FastMathFlags::setNoSignedZeros},
                        {&FastMathFlags::allowReciprocal, &FastMathFlags::setAllowReciprocal},
                        {&FastMathFlags::allowContract, &FastMathFlags::setAllowContract},
                        {&FastMathFlags::approxFunc, &FastMathFlags::setApproxFunc}};

FastMathFlags OperandChecker::fast_math(nb::handle object, Type *type) const {
  FastMathFlags flags;
  if (object.ptr() == Py_False)
    return flags;
  unsigned mask = to_integer<unsigned>(make(Export::fast_math_mask, object));
  for (auto [bit, accessors] : enumerate(fast_math_bits))
    (flags.*accessors.second)(mask >> bit & 1);
  if (mask && !FPMathOperator::isSupportedFloatingPointType(type))
    refuse("of type ", type, " takes no fast-math flags");
  return flags;
}

nb::object Reader::fast_math(const Instruction &inst) const {
  unsigned mask = 0;
  if (isa<FPMathOperator>(inst))
    for (auto [bit, accessors] : enumerate(fast_math_bits))
      mask |= (inst.getFastMathFlags().*accessors.first)() << bit;
  return exported(Export::FAST_MATH_BY_MASK)[mask];
}

} // namespace llforge
