// The measurements from which an address is put in the source's terms.
#include "analysis/facts.h"

#include <llvm/BinaryFormat/Dwarf.h>

namespace llforge::analysis {
namespace {

/// The size of a type in bits, or None if it is not fixed.
nb::object bits_of(Type *type, const DataLayout &layout) {
  if (!type->isSized() || type->isScalableTy())
    return none();
  return nb::cast(layout.getTypeAllocSizeInBits(type).getFixedValue());
}

/// One step from an address to the pointer that it is made from, or None if there is none to take:
/// that pointer, the constant bytes, pairs of an index and the bytes in each of its steps, the bits
/// of the named struct that is indexed, and the bits of the element if the step selects one.
nb::object address_step(Live<Value> pointer) {
  LiveModule &owner = pointer.owner;
  const DataLayout &layout = owner.module->getDataLayout();
  Value *same = nullptr;
  if (isa<BitCastOperator, AddrSpaceCastOperator>(*pointer))
    same = cast<Operator>(*pointer).getOperand(0);
  else if (auto *call = dyn_cast<CallBase>(pointer.value))
    if (call->getIntrinsicID() == Intrinsic::threadlocal_address ||
        call->isLaunderOrStripInvariantGroup())
      same = call->getArgOperand(0);
  if (same)
    return nb::make_tuple(from_value(owner, same), 0, nb::tuple(), none(), none());

  auto *gep = dyn_cast<GEPOperator>(pointer.value);
  if (!gep || !gep->getType()->isPointerTy() || gep->getSourceElementType()->isScalableTy())
    return none();
  unsigned width = layout.getIndexTypeSizeInBits(gep->getType());
  SmallMapVector<Value *, APInt, 4> indices;
  APInt offset(width, 0);
  if (!gep->collectOffset(layout, width, indices, offset))
    return none();
  auto term = [&](auto &entry) {
    return nb::make_tuple(from_value(owner, entry.first), from_apint(entry.second, true));
  };
  auto *record = dyn_cast<StructType>(gep->getSourceElementType());
  bool counts_bytes = gep->getNumIndices() == 1 && gep->getSourceElementType()->isIntegerTy(8);
  return nb::make_tuple(from_value(owner, gep->getPointerOperand()), from_apint(offset, true),
                        tuple_of(indices, term),
                        record && record->hasName() ? bits_of(record, layout) : none(),
                        counts_bytes ? none() : bits_of(gep->getResultElementType(), layout));
}

Value *accessed_pointer(Value *value) {
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(value))
    return exchange->getPointerOperand();
  if (auto *update = dyn_cast<AtomicRMWInst>(value))
    return update->getPointerOperand();
  return getLoadStorePointerOperand(value);
}

/// For a load, store or atomic: its pointer, the bits that it covers, the kind of value, and how
/// many bytes into a struct its `tbaa` says that it lies, if any. None for any other value.
nb::object memory_access(Live<Value> value) {
  Value *pointer = accessed_pointer(value);
  if (!pointer)
    return none();
  auto *inst = cast<Instruction>(value.value);
  Type *type = inst->getAccessType();
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(inst))
    type = exchange->getNewValOperand()->getType();
  const char *kind = type->isPointerTy()         ? "pointer"
                     : type->isFloatingPointTy() ? "float"
                     : type->isIntegerTy()       ? "integer"
                                                 : "";
  MDNode *tag = inst->getMetadata(LLVMContext::MD_tbaa);
  auto *depth = tag && tag->getNumOperands() > 2 && tag->getOperand(0) != tag->getOperand(1)
                    ? mdconst::dyn_extract_or_null<ConstantInt>(tag->getOperand(2))
                    : nullptr;
  const DataLayout &layout = value.owner.module->getDataLayout();
  // An i24 covers three bytes, though in an array it would take four.
  nb::object bits = type->isIntegerTy()
                        ? nb::cast(layout.getTypeStoreSizeInBits(type).getFixedValue())
                        : bits_of(type, layout);
  return nb::make_tuple(from_value(value.owner, pointer), bits, kind,
                        depth ? nb::cast(depth->getLimitedValue()) : none());
}

/// The loads, stores and atomics through `pointer`; none if it has so many uses that asking for
/// each of them would take quadratic time.
nb::tuple accesses_through(Live<Value> pointer) {
  constexpr unsigned most_uses = 256;
  nb::list found;
  if (pointer->hasUseList() && !pointer->hasNUsesOrMore(most_uses))
    for (User *user : pointer->users())
      if (accessed_pointer(user) == pointer.value && cast<Instruction>(user)->getParent())
        found.append(handle_to(pointer.owner, user));
  return nb::tuple(found);
}

/// The fields and base classes of a debug type that may overlap the bits from `start` to `end`.
/// Each is a name, a type, an offset and a size in bits, and whether it is a base, a bit-field and
/// the last field. A size of 0 is left to the type.
nb::tuple debug_members(Reading module, nb::handle node, uint64_t start, uint64_t end) {
  auto *record = to_node_of<DICompositeType>(module.owner, node, "DICompositeType");
  auto number = [](Metadata *field) -> std::optional<uint64_t> {
    auto *constant = mdconst::dyn_extract_or_null<ConstantInt>(field);
    return constant ? std::optional(constant->getLimitedValue())
           : field  ? std::nullopt
                    : std::optional(uint64_t(0));
  };
  SmallVector<DIDerivedType *> members;
  if (auto *elements = dyn_cast_or_null<MDTuple>(record->getRawElements()))
    for (Metadata *element : elements->operands())
      // Where a virtual base lies is known only at run time.
      if (auto *member = dyn_cast_or_null<DIDerivedType>(element);
          member && !member->isStaticMember() && !member->isVirtual() &&
          is_contained({dwarf::DW_TAG_member, dwarf::DW_TAG_inheritance}, member->getTag()))
        members.push_back(member);
  nb::list found;
  for (DIDerivedType *member : members) {
    auto offset = number(member->getRawOffsetInBits()), size = number(member->getRawSizeInBits());
    bool is_last = member == members.back();
    if (offset && size && *offset < end &&
        (is_last || !*size || SaturatingAdd(*offset, *size) > start))
      found.append(nb::make_tuple(from_text(member->getName()),
                                  from_metadata(module.owner, member->getRawBaseType()), *offset,
                                  *size, member->getTag() == dwarf::DW_TAG_inheritance,
                                  member->isBitField(), is_last));
  }
  return nb::tuple(found);
}

} // namespace

void bind_addresses(nb::module_ &m) {
  def(m, "address_step", address_step);
  def(m, "memory_access", memory_access);
  def(m, "accesses_through", accesses_through);
  def(m, "debug_members", debug_members);
}

} // namespace llforge::analysis
