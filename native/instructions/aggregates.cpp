// Vector and aggregate operations.
#include "instructions/shapes.h"

namespace llforge {

static VectorType *vector_type(Site &s, Value *value) {
  auto *type = dyn_cast<VectorType>(value->getType());
  if (!type)
    s.refuse("needs a vector, but ", with_type(value));
  return type;
}

static Value *lane(Site &s, Any object, VectorType *type) {
  Value *index = s.integer(object, 64, "its index");
  if (auto *fixed = dyn_cast<FixedVectorType>(type); fixed && s.wary && !has_own_type(object))
    if (cast<ConstantInt>(index)->getZExtValue() >= fixed->getNumElements())
      s.refuse("index ", object, " is out of range for ", type);
  return index;
}

static ShuffleVectorInst *shuffle(Site &s, Any lhs, Any rhs, Any mask_object) {
  auto [a, b] = s.pair(lhs, rhs);
  ElementCount lanes = vector_type(s, a)->getElementCount();
  auto mask = map_items(mask_object, [&](Any item) {
    return item.is_none()
               ? PoisonMaskElem
               : int(to_signed(item, 0,
                               std::min<int64_t>(2ll * lanes.getKnownMinValue() - 1, INT_MAX)));
  });
  if (mask.empty() || !ShuffleVectorInst::isValidOperands(a, b, mask))
    s.refuse("cannot apply the mask ", mask_object, " to ", a->getType());
  return new ShuffleVectorInst(a, b, mask);
}

static void bind_vectors(nb::module_ &m) {
  def_shape(
      m, {Op::ExtractElement},
      [](Site &s, Any vector, Any index) {
        Value *source = s.value(vector);
        return ExtractElementInst::Create(source, lane(s, index, vector_type(s, source)));
      },
      [](Reader r, ExtractElementInst &i) { return r.each(i.operands()); });

  def_shape(
      m, {Op::InsertElement},
      [](Site &s, Any vector, Any element, Any index) {
        Value *source = s.value(vector);
        VectorType *type = vector_type(s, source);
        Value *inserted = s.value_of_type(element, type->getElementType(), "the element");
        return InsertElementInst::Create(source, inserted, lane(s, index, type));
      },
      [](Reader r, InsertElementInst &i) { return r.each(i.operands()); });

  def_shape(m, {Op::ShuffleVector}, shuffle, [](Reader r, ShuffleVectorInst &i) {
    return nb::make_tuple(r(i.getOperand(0)), r(i.getOperand(1)),
                          tuple_of(i.getShuffleMask(), [](int lane) {
                            return lane == PoisonMaskElem ? none() : nb::int_(lane);
                          }));
  });
}

/// The indices into `aggregate`, and the type of the member that they reach.
static std::pair<SmallVector<unsigned, 8>, Type *> member(Site &s, Value *aggregate, Any objects) {
  if (!aggregate->getType()->isAggregateType())
    s.refuse("needs a struct or an array, but ", with_type(aggregate));
  auto indices = map_items(objects, to_integer<unsigned>);
  Type *type =
      indices.empty() ? nullptr : ExtractValueInst::getIndexedType(aggregate->getType(), indices);
  if (!type)
    s.refuse("indices ", objects, " are out of range: ", with_type(aggregate));
  return {indices, type};
}

void bind_aggregates(nb::module_ &m) {
  bind_vectors(m);
  def_shape(
      m, {Op::ExtractValue},
      [](Site &s, Any aggregate, Any indices) {
        Value *source = s.value(aggregate);
        return ExtractValueInst::Create(source, member(s, source, indices).first);
      },
      [](Reader r, ExtractValueInst &i) {
        return nb::make_tuple(r(i.getAggregateOperand()), tuple_of(i.indices(), std::identity()));
      });

  def_shape(
      m, {Op::InsertValue},
      [](Site &s, Any aggregate, Any element, Any indices) {
        Value *source = s.value(aggregate);
        auto [path, type] = member(s, source, indices);
        return InsertValueInst::Create(source, s.value_of_type(element, type, "the element"), path);
      },
      [](Reader r, InsertValueInst &i) {
        return nb::make_tuple(r(i.getAggregateOperand()), r(i.getInsertedValueOperand()),
                              tuple_of(i.indices(), std::identity()));
      });
}

} // namespace llforge
