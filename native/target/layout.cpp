#include "data/data.h"

namespace llforge {

/// LLVM counts bits in 64 of them, and lets that wrap around.
static void require_countable(const DataLayout &layout, Type *type, SmallPtrSetImpl<Type *> &seen) {
  if (!type->isAggregateType() || !seen.insert(type).second)
    return;
  double bytes = 0;
  for (Type *member : type->subtypes()) {
    require_countable(layout, member, seen);
    bytes += layout.getTypeAllocSize(member).getFixedValue();
  }
  if (bytes * (type->isArrayTy() ? type->getArrayNumElements() : 1) >= 0x1p61)
    refuse(type, " is too large to be measured: it takes 2**61 bytes or more");
}

static Type *fixed_size(LiveModule &owner, nb::handle data) {
  Type *type = to_type(owner, data);
  if (!type->isSized())
    refuse(type, " has no size",
           type->isStructTy() ? ", as it is opaque or holds a struct that is" : "");
  if (type->isScalableTy())
    refuse("the size of ", type, " is known only at run time");
  SmallPtrSet<Type *, 8> seen;
  require_countable(owner.module->getDataLayout(), type, seen);
  return type;
}

void bind_layout(nb::module_ &m) {
  def(m, "measure_type", [](LiveModule &owner, nb::handle data) {
    Call taken_back; // It never succeeds, so measuring a struct does not define it.
    const DataLayout &layout = owner.module->getDataLayout();
    Type *type = fixed_size(owner, data);
    nb::list offsets;
    if (auto *structure = dyn_cast<StructType>(type))
      for (TypeSize offset : layout.getStructLayout(structure)->getMemberOffsets())
        offsets.append(offset.getFixedValue());
    return nb::make_tuple(layout.getTypeAllocSize(type).getFixedValue(),
                          layout.getTypeStoreSize(type).getFixedValue(),
                          layout.getTypeSizeInBits(type).getFixedValue(),
                          layout.getABITypeAlign(type).value(),
                          layout.getPrefTypeAlign(type).value(), nb::tuple(offsets));
  });
  def(m, "is_big_endian", [](Reading module) { return module->getDataLayout().isBigEndian(); });
}

} // namespace llforge
