// The known bits and the range of an integer.
#include "analysis/facts.h"
#include "llvm_version.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

namespace llforge::analysis {
namespace {

SimplifyQuery query_at(Facts &facts, const Instruction *at) {
  auto &f = *cast<Function>(facts.function);
  if (!facts.conditions) {
    facts.conditions.emplace();
    for (BasicBlock &block : f)
      if (branch_condition(block.back()) && facts.dominators.isReachableFromEntry(&block))
        register_branch(*facts.conditions, block.back());
  }
  return {f.getDataLayout(), &facts.library, &facts.dominators, &facts.assumptions, at, true, true,
          &*facts.conditions};
}

struct Integer {
  Integer(Live<Function> function, nb::handle object, nb::handle at_object, bool or_pointer)
      : value(to_value(function.owner, function, object)) {
    Type *type = value->getType();
    if (!type->isIntOrIntVectorTy() && !(or_pointer && type->isPtrOrPtrVectorTy()))
      refuse("expected an integer", or_pointer ? " or a pointer" : "", ", but ", with_type(value));
    auto *inst = dyn_cast<Instruction>(value);
    if (at_object.is_none())
      at = inst ? inst : &function->getEntryBlock().front();
    else
      at = member<Instruction>(function, at_object);
    if (inst && inst != at && !facts_of(function).dominators.dominates(inst, at))
      refuse(value, " has no value at ", at, ", which it does not dominate");
  }

  Value *value;
  Instruction *at;
};

nb::tuple known_bits(Live<Function> function, nb::handle object, nb::handle at) {
  Facts &facts = facts_of(function);
  Integer integer(function, object, at, /*or_pointer=*/true);
  KnownBits known = computeKnownBits(integer.value, query_at(facts, integer.at));
  if (known.hasConflict())
    known.resetAll();
  return nb::make_tuple(known.getBitWidth(), from_apint(known.Zero, false),
                        from_apint(known.One, false));
}

/// Each analysis knows what the others do not: branches, bits, and how loops count.
ConstantRange range_of(Facts &facts, const Integer &integer, bool is_signed) {
  auto preferred = is_signed ? ConstantRange::Signed : ConstantRange::Unsigned;
  ConstantRange by_branches =
      facts.values.getConstantRange(integer.value, integer.at, /*UndefAllowed=*/false);
  ConstantRange by_bits =
      computeConstantRangeIncludingKnownBits(integer.value, is_signed, query_at(facts, integer.at));
  ConstantRange range = by_branches.intersectWith(by_bits, preferred);
  if (!facts.evolution.isSCEVable(integer.value->getType()))
    return range;
  const SCEV *formula = facts.evolution.getSCEV(integer.value);
  return range.intersectWith(is_signed ? facts.evolution.getSignedRange(formula)
                                       : facts.evolution.getUnsignedRange(formula),
                             preferred);
}

/// The width, and the least and greatest value, signed and unsigned; no values where it is poison.
nb::tuple value_range(Live<Function> function, nb::handle object, nb::handle at) {
  Facts &facts = facts_of(function);
  Integer integer(function, object, at, /*or_pointer=*/false);
  auto bounds = [&](bool is_signed) {
    ConstantRange range = deeply([&] { return range_of(facts, integer, is_signed); });
    if (range.isEmptySet())
      return none();
    APInt least = is_signed ? range.getSignedMin() : range.getUnsignedMin();
    APInt most = is_signed ? range.getSignedMax() : range.getUnsignedMax();
    return nb::object(nb::make_tuple(from_apint(least, is_signed), from_apint(most, is_signed)));
  };
  return nb::make_tuple(integer.value->getType()->getScalarSizeInBits(), bounds(true),
                        bounds(false));
}

} // namespace

void bind_integers(nb::module_ &m) {
  def(m, "known_bits", known_bits);
  def(m, "value_range", value_range);
}

} // namespace llforge::analysis
