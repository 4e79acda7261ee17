// Vector and aggregate operations.
#include "instructions/families.h"

namespace llforge {

static VectorType *vector_type(OperandChecker &checker, Value *value) {
  auto *type = dyn_cast<VectorType>(value->getType());
  if (!type)
    checker.refuse("needs a vector, but ", with_type(value));
  return type;
}

static Value *lane(OperandChecker &checker, Any object, VectorType *type) {
  Value *index = checker.integer(object, 64, "its index");
  if (auto *fixed = dyn_cast<FixedVectorType>(type);
      fixed && checker.refuses_likely_mistakes && !has_own_type(object))
    if (cast<ConstantInt>(index)->getZExtValue() >= fixed->getNumElements())
      checker.refuse("index ", object, " is out of range for ", type);
  return index;
}

static ShuffleVectorInst *shuffle(OperandChecker &checker, Any lhs, Any rhs, Any mask_object) {
  auto [a, b] = checker.pair(lhs, rhs);
  ElementCount lanes = vector_type(checker, a)->getElementCount();
  auto mask = map_items(mask_object, [&](Any item) {
    return item.is_none()
               ? PoisonMaskElem
               : int(to_signed(item, 0,
                               std::min<int64_t>(2ll * lanes.getKnownMinValue() - 1, INT_MAX)));
  });
  if (mask.empty() || !ShuffleVectorInst::isValidOperands(a, b, mask))
    checker.refuse("cannot apply the mask ", mask_object, " to ", a->getType());
  return new ShuffleVectorInst(a, b, mask);
}

static void bind_vectors(nb::module_ &m) {
  def_family(
      m, {Op::ExtractElement},
      [](OperandChecker &checker, Any vector, Any index) {
        Value *source = checker.value(vector);
        return ExtractElementInst::Create(source,
                                          lane(checker, index, vector_type(checker, source)));
      },
      [](Reader r, ExtractElementInst &i) { return r.each(i.operands()); });

  def_family(
      m, {Op::InsertElement},
      [](OperandChecker &checker, Any vector, Any element, Any index) {
        Value *source = checker.value(vector);
        VectorType *type = vector_type(checker, source);
        Value *inserted = checker.value_of_type(element, type->getElementType(), "the element");
        return InsertElementInst::Create(source, inserted, lane(checker, index, type));
      },
      [](Reader r, InsertElementInst &i) { return r.each(i.operands()); });

  def_family(m, {Op::ShuffleVector}, shuffle, [](Reader r, ShuffleVectorInst &i) {
    return nb::make_tuple(r(i.getOperand(0)), r(i.getOperand(1)),
                          tuple_of(i.getShuffleMask(), [](int lane) {
                            return lane == PoisonMaskElem ? none() : nb::int_(lane);
                          }));
  });
}

/// The indices into `aggregate`, and the type of the member that they reach.
static std::pair<SmallVector<unsigned, 8>, Type *> member(OperandChecker &checker, Value *aggregate,
                                                          Any objects) {
  if (!aggregate->getType()->isAggregateType())
    checker.refuse("needs a struct or an array, but ", with_type(aggregate));
  auto indices = map_items(objects, to_integer<unsigned>);
  Type *type =
      indices.empty() ? nullptr : ExtractValueInst::getIndexedType(aggregate->getType(), indices);
  if (!type)
    checker.refuse("indices ", objects, " are out of range: ", with_type(aggregate));
  return {indices, type};
}

void bind_aggregates(nb::module_ &m) {
  bind_vectors(m);
  def_family(
      m, {Op::ExtractValue},
      [](OperandChecker &checker, Any aggregate, Any indices) {
        Value *source = checker.value(aggregate);
        return ExtractValueInst::Create(source, member(checker, source, indices).first);
      },
      [](Reader r, ExtractValueInst &i) {
        return nb::make_tuple(r(i.getAggregateOperand()), tuple_of(i.indices(), std::identity()));
      });

  def_family(
      m, {Op::InsertValue},
      [](OperandChecker &checker, Any aggregate, Any element, Any indices) {
        Value *source = checker.value(aggregate);
        auto [path, type] = member(checker, source, indices);
        return InsertValueInst::Create(source, checker.value_of_type(element, type, "the element"),
                                       path);
      },
      [](Reader r, InsertValueInst &i) {
        return nb::make_tuple(r(i.getAggregateOperand()), r(i.getInsertedValueOperand()),
                              tuple_of(i.indices(), std::identity()));
      });
}

} // namespace llforge
