// Memory access and addressing.
#include "instructions/families.h"

namespace llforge {

static const Spellings<AtomicOrdering> orderings{
    "atomic ordering",
    {{"unordered", AtomicOrdering::Unordered},
     {"monotonic", AtomicOrdering::Monotonic},
     {"acquire", AtomicOrdering::Acquire},
     {"release", AtomicOrdering::Release},
     {"acq_rel", AtomicOrdering::AcquireRelease},
     {"seq_cst", AtomicOrdering::SequentiallyConsistent}}};

static const auto rmw_operations =
    spellings_from("operation of atomicrmw", AtomicRMWInst::FIRST_BINOP, AtomicRMWInst::LAST_BINOP,
                   AtomicRMWInst::getOperationName);

using enum AtomicOrdering;

static AtomicOrdering to_ordering(OperandChecker &checker, Any object,
                                  std::initializer_list<AtomicOrdering> forbidden) {
  AtomicOrdering ordering = orderings.parse(object);
  if (is_contained(forbidden, ordering))
    checker.refuse("cannot have the ordering ", toIRString(ordering));
  return ordering;
}

static nb::object from_ordering(AtomicOrdering ordering) {
  return ordering == NotAtomic ? none() : orderings.spell(ordering);
}

static SyncScope::ID to_scope(OperandChecker &checker, const std::string &name) {
  SmallVector<StringRef> known;
  checker.llvm().getSyncScopeNames(known);
  if (known.size() == std::numeric_limits<SyncScope::ID>::max() && !is_contained(known, name))
    checker.refuse("cannot have the sync scope '", name, "': a context has room for ",
                   known.size());
  return checker.llvm().getOrInsertSyncScopeID(name);
}

static nb::object scope_of(Instruction &inst) {
  return from_text(
      *inst.getContext().getSyncScopeName(getAtomicSyncScopeID(&inst).value_or(SyncScope::System)));
}

/// An atomic access is aligned to its size unless told otherwise, as hardware wants it.
static Align atomic_align(OperandChecker &checker, Type *type, MaybeAlign align) {
  Type *scalar = type->getScalarType();
  if (isa<ScalableVectorType>(type) || !(scalar->isIntOrPtrTy() || scalar->isFloatingPointTy()))
    checker.refuse(
        "can be atomic only on integers, pointers, floats and fixed vectors of them, not ", type);
  uint64_t bits = checker.layout().getTypeSizeInBits(type);
  if (bits < 8 || !isPowerOf2_64(bits))
    checker.refuse("can be atomic only on a power of two of bytes, but ", type, " has ", bits,
                   " bits");
  return align.value_or(Align(std::min(bits / 8, Value::MaximumAlignment)));
}

/// What a load and a store share.
struct Access {
  Access(OperandChecker &checker, Type *type, MaybeAlign wanted, Any atomic,
         const std::string &scope_name, AtomicOrdering opposite) {
    if (atomic.is_none()) {
      if (!scope_name.empty())
        checker.refuse("has a sync scope, so it needs an ordering too");
      align = wanted ? *wanted : checker.layout().getABITypeAlign(type);
    } else {
      ordering = to_ordering(checker, atomic, {opposite, AcquireRelease});
      scope = to_scope(checker, scope_name);
      align = atomic_align(checker, type, wanted);
    }
  }

  Align align;
  AtomicOrdering ordering = NotAtomic;
  SyncScope::ID scope = SyncScope::System;
};

/// What to write to `address`. None is the null pointer, unless the place is known to hold none.
static Value *to_stored(OperandChecker &checker, Any object, Value *address) {
  if (!object.is_none())
    return checker.value(object);
  Type *held = PointerType::get(checker.llvm(), 0);
  if (auto *slot = dyn_cast<AllocaInst>(address))
    held = slot->getAllocatedType();
  else if (auto *variable = dyn_cast<GlobalVariable>(address))
    held = variable->getValueType();
  else if (auto *gep = dyn_cast<GEPOperator>(address);
           gep && !gep->getResultElementType()->isIntegerTy(8))
    held = gep->getResultElementType();
  while (held->isAggregateType() && held->getNumContainedTypes())
    held = held->getContainedType(0);
  if (!held->isPtrOrPtrVectorTy())
    checker.refuse("takes None for the null pointer, but ", address, " holds ", held,
                   "; write ll.const(type, None) for a zero of any type");
  return Constant::getNullValue(held);
}

static void bind_accesses(nb::module_ &m) {
  def_family(
      m, {Op::Alloca},
      [](OperandChecker &checker, Any type, Any count, MaybeAlign align, Any address_space,
         bool inalloca, bool swifterror) {
        Type *allocated = checker.sized_type(type);
        Value *size = count.is_none() ? nullptr : checker.integer(count, 64, "its count");
        unsigned space = address_space.is_none() ? checker.layout().getAllocaAddrSpace()
                                                 : to_unsigned(address_space, maxUIntN(24));
        auto *inst = new AllocaInst(allocated, space, size,
                                    align ? *align : checker.layout().getPrefTypeAlign(allocated),
                                    "", nullptr);
        inst->setUsedWithInAlloca(inalloca);
        inst->setSwiftError(swifterror);
        return inst;
      },
      [](Reader r, AllocaInst &i) {
        bool single = !i.isArrayAllocation() && i.getArraySize()->getType()->isIntegerTy(32);
        return nb::make_tuple(r(i.getAllocatedType()), single ? none() : r(i.getArraySize()),
                              from_align(i.getAlign()), i.getAddressSpace(), i.isUsedWithInAlloca(),
                              i.isSwiftError());
      });

  def_family(
      m, {Op::Load},
      [](OperandChecker &checker, Any type, Any pointer, bool is_volatile, MaybeAlign align,
         Any ordering, std::string scope) {
        Type *loaded = checker.sized_type(type);
        Value *address = checker.pointer(pointer);
        Access access(checker, loaded, align, ordering, scope, Release);
        return new LoadInst(loaded, address, "", is_volatile, access.align, access.ordering,
                            access.scope);
      },
      [](Reader r, LoadInst &i) {
        return nb::make_tuple(r(i.getType()), r(i.getPointerOperand()), i.isVolatile(),
                              from_align(i.getAlign()), from_ordering(i.getOrdering()),
                              scope_of(i));
      });

  def_family(
      m, {Op::Store},
      [](OperandChecker &checker, Any value, Any pointer, bool is_volatile, MaybeAlign align,
         Any ordering, std::string scope) {
        Value *address = checker.pointer(pointer);
        Value *stored = to_stored(checker, value, address);
        Access access(checker, checker.sized(stored->getType()), align, ordering, scope, Acquire);
        return new StoreInst(stored, address, is_volatile, access.align, access.ordering,
                             access.scope);
      },
      [](Reader r, StoreInst &i) {
        return nb::make_tuple(r(i.getValueOperand()), r(i.getPointerOperand()), i.isVolatile(),
                              from_align(i.getAlign()), from_ordering(i.getOrdering()),
                              scope_of(i));
      });
}

static void check_rmw_operand(OperandChecker &checker, AtomicRMWInst::BinOp operation,
                              Value *value) {
  Type *type = value->getType();
  bool fits = operation == AtomicRMWInst::Xchg ? type->isIntOrPtrTy() || type->isFloatingPointTy()
              : AtomicRMWInst::isFPOperation(operation) ? type->isFPOrFPVectorTy()
                                                        : type->isIntegerTy();
  if (!fits)
    checker.refuse(AtomicRMWInst::getOperationName(operation),
                   " cannot work on this type: ", with_type(value));
}

static void bind_atomics(nb::module_ &m) {
  def_family(
      m, {Op::Fence},
      [](OperandChecker &checker, Any ordering, std::string scope) {
        AtomicOrdering order = to_ordering(checker, ordering, {Unordered, Monotonic});
        SyncScope::ID id = to_scope(checker, scope);
        return new FenceInst(checker.llvm(), order, id);
      },
      [](Reader, FenceInst &i) {
        return nb::make_tuple(from_ordering(i.getOrdering()), scope_of(i));
      });

  def_family(
      m, {Op::AtomicCmpXchg},
      [](OperandChecker &checker, Any pointer, Any expected, Any replacement, Any ordering,
         Any failure_ordering, bool weak, bool is_volatile, MaybeAlign align, std::string scope) {
        Value *address = checker.pointer(pointer);
        auto [old_value, new_value] = checker.pair(expected, replacement);
        if (!old_value->getType()->isIntOrPtrTy())
          checker.refuse("needs integers or pointers, but ", with_type(old_value));
        AtomicOrdering success = to_ordering(checker, ordering, {Unordered});
        AtomicOrdering failure =
            failure_ordering.is_none()
                ? AtomicCmpXchgInst::getStrongestFailureOrdering(success)
                : to_ordering(checker, failure_ordering, {Unordered, Release, AcquireRelease});
        Align alignment = atomic_align(checker, old_value->getType(), align);
        SyncScope::ID id = to_scope(checker, scope);
        auto *inst =
            new AtomicCmpXchgInst(address, old_value, new_value, alignment, success, failure, id);
        inst->setWeak(weak);
        inst->setVolatile(is_volatile);
        return inst;
      },
      [](Reader r, AtomicCmpXchgInst &i) {
        return nb::make_tuple(r(i.getPointerOperand()), r(i.getCompareOperand()),
                              r(i.getNewValOperand()), from_ordering(i.getSuccessOrdering()),
                              from_ordering(i.getFailureOrdering()), i.isWeak(), i.isVolatile(),
                              from_align(i.getAlign()), scope_of(i));
      });

  def_family(
      m, {Op::AtomicRMW},
      [](OperandChecker &checker, Any operation, Any pointer, Any value, Any ordering,
         bool is_volatile, MaybeAlign align, std::string scope) {
        AtomicRMWInst::BinOp change = rmw_operations.parse(operation);
        Value *address = checker.pointer(pointer);
        Value *operand = to_stored(checker, value, address);
        check_rmw_operand(checker, change, operand);
        Align alignment = atomic_align(checker, operand->getType(), align);
        AtomicOrdering order = to_ordering(checker, ordering, {Unordered});
        SyncScope::ID id = to_scope(checker, scope);
        auto *inst = new AtomicRMWInst(change, address, operand, alignment, order, id);
        inst->setVolatile(is_volatile);
        return inst;
      },
      [](Reader r, AtomicRMWInst &i) {
        return nb::make_tuple(rmw_operations.spell(i.getOperation()), r(i.getPointerOperand()),
                              r(i.getValOperand()), from_ordering(i.getOrdering()), i.isVolatile(),
                              from_align(i.getAlign()), scope_of(i));
      });
}

static GetElementPtrInst *element_pointer(OperandChecker &checker, Any type, Any pointer,
                                          Any index_objects, bool inbounds, bool nusw, bool nuw) {
  Type *source = checker.sized_type(type);
  Value *base = checker.value(pointer);
  if (!base->getType()->isPtrOrPtrVectorTy())
    checker.refuse("needs a pointer or a vector of them, but ", with_type(base));

  Value *first_vector = base->getType()->isVectorTy() ? base : nullptr;
  Type *reached = nullptr; // The first index steps over whole objects, and enters none.
  SmallVector<Value *, 4> indices;
  for (nb::handle object : to_tuple(index_objects)) {
    bool picks_field = reached && reached->isStructTy();
    Value *index = checker.value(object, Type::getIntNTy(checker.llvm(), picks_field ? 32 : 64));
    if (!index->getType()->isIntOrIntVectorTy())
      checker.refuse("needs integers as indices, but ", with_type(index));
    if (auto *vector = dyn_cast<VectorType>(index->getType())) {
      first_vector = first_vector ? first_vector : index;
      if (vector->getElementCount() != cast<VectorType>(first_vector->getType())->getElementCount())
        checker.refuse("needs vectors of one length, but ", with_type(first_vector), " and ",
                       with_type(index));
    }
    Type *next = reached ? GetElementPtrInst::getTypeAtIndex(reached, index) : source;
    if (!next && picks_field)
      checker.refuse("picks a field of ", reached, " by a constant i32 below ",
                     reached->getStructNumElements(), ", but ", with_type(index));
    if (!next)
      checker.refuse("has too many indices for ", source, ": nothing lies inside ", reached);
    reached = next;
    indices.push_back(index);
  }

  using Flags = GEPNoWrapFlags;
  auto flag = [](bool wanted, Flags flags) { return wanted ? flags : Flags::none(); };
  return GetElementPtrInst::Create(source, base, indices,
                                   flag(inbounds, Flags::inBounds()) |
                                       flag(nusw, Flags::noUnsignedSignedWrap()) |
                                       flag(nuw, Flags::noUnsignedWrap()));
}

void bind_memory(nb::module_ &m) {
  bind_accesses(m);
  bind_atomics(m);
  def_family(m, {Op::GetElementPtr}, element_pointer, [](Reader r, GetElementPtrInst &i) {
    // As in the text, nusw is left out where inbounds implies it.
    return nb::make_tuple(r(i.getSourceElementType()), r(i.getPointerOperand()),
                          r.each(i.indices()), i.isInBounds(),
                          i.hasNoUnsignedSignedWrap() && !i.isInBounds(), i.hasNoUnsignedWrap());
  });
}

} // namespace llforge
