#include "data/data.h"
#include "instructions/families.h"

namespace llforge {

bool refers_to(const Constant *constant, const Value *wanted) {
  if (isa<ConstantData>(constant))
    return false;
  if (isa<GlobalValue>(constant))
    return !wanted || constant == wanted;
  SmallVector<const Constant *, 8> pending{constant};
  SmallPtrSet<const Constant *, 8> seen;
  while (!pending.empty()) {
    const Constant *next = pending.pop_back_val();
    if (wanted ? next == wanted : isa<GlobalValue, BlockAddress>(next))
      return true;
    if (!isa<GlobalValue>(next))
      for (const Value *operand : next->operands())
        if (auto *part = dyn_cast<Constant>(operand);
            part && !isa<ConstantData>(part) && seen.insert(part).second)
          pending.push_back(part);
  }
  return false;
}

static uint64_t element_count(Type *type) {
  if (auto *vector = dyn_cast<FixedVectorType>(type))
    return vector->getNumElements();
  return type->isArrayTy() ? type->getArrayNumElements() : type->getNumContainedTypes();
}

static Constant *to_aggregate(LiveModule &owner, Type *type, nb::handle elements) {
  SmallVector<Constant *> parts;
  for (nb::handle element : to_tuple(elements, element_count(type)))
    parts.push_back(
        to_constant(owner, element, type->getContainedType(type->isStructTy() ? parts.size() : 0)));
  if (auto *structure = dyn_cast<StructType>(type))
    return ConstantStruct::get(structure, parts);
  if (auto *array = dyn_cast<ArrayType>(type))
    return ConstantArray::get(array, parts);
  return ConstantVector::get(parts);
}

static Constant *to_packed(Type *type, StringRef bytes) {
  Type *element = type->getContainedType(0);
  uint64_t count = element_count(type);
  return type->isArrayTy() ? ConstantDataArray::getRaw(bytes, count, element)
                           : ConstantDataVector::getRaw(bytes, count, element);
}

static Constant *fold(Instruction &inst, std::optional<ConstantRange> in_range) {
  auto parts =
      map_to_vector(inst.operand_values(), [](Value *part) { return cast<Constant>(part); });
  if (auto *gep = dyn_cast<GetElementPtrInst>(&inst)) {
    if (!ConstantExpr::isSupportedGetElementPtr(gep->getSourceElementType()))
      refuse("a constant getelementptr cannot step over the scalable type ",
             gep->getSourceElementType());
    return ConstantExpr::getGetElementPtr(gep->getSourceElementType(), parts[0],
                                          ArrayRef(parts).drop_front(), gep->getNoWrapFlags(),
                                          in_range);
  }
  if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&inst))
    return ConstantExpr::getShuffleVector(parts[0], parts[1], shuffle->getShuffleMask());
  if (isa<ExtractElementInst>(inst))
    return ConstantExpr::getExtractElement(parts[0], parts[1]);
  if (isa<InsertElementInst>(inst))
    return ConstantExpr::getInsertElement(parts[0], parts[1], parts[2]);
  if (inst.isCast())
    return ConstantExpr::getCast(inst.getOpcode(), parts[0], inst.getType());
  return ConstantExpr::get(inst.getOpcode(), parts[0], parts[1], inst.getRawSubclassOptionalData());
}

/// LLVM folds an expression lane by lane.
static void require_foldable(Type *type) {
  constexpr unsigned most_lanes = 1 << 24;
  if (auto *vector = dyn_cast<FixedVectorType>(type);
      vector && vector->getNumElements() > most_lanes)
    refuse("a constant expression can have at most ", most_lanes, " lanes, unlike ", type);
}

/// An expression is checked as the instruction that it mirrors, which is then thrown away.
static Constant *to_expression(LiveModule &owner, Type *type, nb::handle operation,
                               nb::handle in_range) {
  std::unique_ptr<Instruction, ValueDeleter> inst(instruction_from_data(owner, nullptr, operation));
  if (inst->getType() != type)
    refuse("this constant ", inst->getOpcodeName(), " gives ", inst->getType(), ", not ", type);
  require_foldable(type);
  for (Value *operand : inst->operand_values())
    require_foldable(operand->getType());
  std::optional<ConstantRange> range;
  if (!in_range.is_none() && isa<GetElementPtrInst>(*inst)) {
    unsigned bits = owner.module->getDataLayout().getIndexTypeSizeInBits(type);
    nb::tuple ends = to_tuple(in_range, 2);
    range = ConstantRange::getNonEmpty(to_apint(ends[0], bits), to_apint(ends[1], bits));
  }
  return fold(*inst, range);
}

template <class Kind>
static Kind *constant_of_kind(LiveModule &owner, nb::handle object, const char *expected) {
  auto *constant = dyn_cast<Kind>(to_constant(owner, object, nullptr));
  if (!constant)
    refuse("expected ", expected, ", not ", object);
  return constant;
}

static Constant *to_block_address(LiveModule &owner, nb::handle function, nb::handle block) {
  auto *parent = constant_of_kind<Function>(owner, function, "a function");
  auto *target = dyn_cast<BasicBlock>(to_value(owner, parent, block));
  if (!target)
    refuse("blockaddress needs a block, not ", block);
  return BlockAddress::get(target);
}

static Constant *to_signed_pointer(LiveModule &owner, const nb::tuple &f) {
  auto pointer = [&](nb::handle object) {
    Constant *constant = object.is_none()
                             ? ConstantPointerNull::get(PointerType::get(owner.llvm(), 0))
                             : to_constant(owner, object, nullptr);
    if (!constant->getType()->isPointerTy())
      refuse("ptrauth needs a pointer, but ", with_type(constant));
    return constant;
  };
  return ConstantPtrAuth::get(
      pointer(f[0]), ConstantInt::get(Type::getInt32Ty(owner.llvm()), to_integer<uint32_t>(f[1])),
      ConstantInt::get(Type::getInt64Ty(owner.llvm()), to_integer<uint64_t>(f[2])), pointer(f[3]),
      pointer(f[4]));
}

Constant *constant_from_data(LiveModule &owner, nb::handle data) {
  if (is_a(data, Export::ConstantInt)) {
    Type *type = to_type(owner, data.attr("type"));
    return ConstantInt::get(type, to_apint(data.attr("value"), type->getIntegerBitWidth()));
  }
  Nesting nesting;
  nb::tuple f = fields_of(data, 1);
  if (is_a(data, Export::BlockAddress))
    return to_block_address(owner, f[0], f[1]);
  if (is_a(data, Export::DSOLocalEquivalent)) {
    auto *global = constant_of_kind<GlobalValue>(owner, f[0], "a function");
    if (!global->getValueType()->isFunctionTy())
      refuse("dso_local_equivalent needs a function, or an alias or ifunc of one, not ", global);
    return DSOLocalEquivalent::get(global);
  }
  if (is_a(data, Export::NoCFI))
    return NoCFIValue::get(constant_of_kind<GlobalValue>(owner, f[0], "a global"));
  if (is_a(data, Export::PtrAuth))
    return to_signed_pointer(owner, f);

  Type *type = to_type(owner, f[0]);
  if (is_a(data, Export::ConstantFloat))
    return ConstantFP::get(
        type, APFloat(type->getFltSemantics(), to_apint(f[1], type->getScalarSizeInBits())));
  if (is_a(data, Export::Null)) {
    if (auto *extension = dyn_cast<TargetExtType>(type);
        extension && !extension->hasProperty(TargetExtType::HasZeroInit))
      refuse(type, " has no zero value");
    return Constant::getNullValue(type);
  }
  if (is_a(data, Export::Undef))
    return UndefValue::get(type);
  if (is_a(data, Export::Poison))
    return PoisonValue::get(type);
  if (is_a(data, Export::ConstantData))
    return to_packed(type, to_bytes(f[1]));
  if (is_a(data, Export::ConstantAggregate))
    return to_aggregate(owner, type, f[1]);
  if (is_a(data, Export::ConstantSplat))
    return ConstantVector::getSplat(cast<VectorType>(type)->getElementCount(),
                                    to_constant(owner, f[1], type->getScalarType()));
  if (!is_a(data, Export::ConstantExpr))
    refuse_base(data);
  return to_expression(owner, type, f[1], f[2]);
}

static nb::object scalar_to_data(LiveModule &owner, Constant *constant) {
  auto &cache = owner.context->scalar_data;
  if (auto found = cache.find(constant); found != cache.end())
    return found->second;
  nb::object type = from_type(owner, constant->getType());
  nb::object data =
      isa<PoisonValue>(constant)           ? make(Export::Poison, type)
      : isa<ConstantPointerNull>(constant) ? make(Export::Null, type)
      : isa<ConstantInt>(constant)
          ? make(Export::ConstantInt, type,
                 from_apint(cast<ConstantInt>(constant)->getValue(), true))
          : make(Export::ConstantFloat, type,
                 from_apint(cast<ConstantFP>(constant)->getValue().bitcastToAPInt(), false));
  cache[constant] = data;
  return data;
}

static nb::object expression_to_data(LiveModule &owner, ConstantExpr *expression) {
  nb::object in_range = none();
  if (auto *gep = dyn_cast<GEPOperator>(expression))
    if (auto range = gep->getInRange())
      in_range =
          nb::make_tuple(from_apint(range->getLower(), true), from_apint(range->getUpper(), true));
  std::unique_ptr<Instruction, ValueDeleter> inst(expression->getAsInstruction());
  return make(Export::ConstantExpr, from_type(owner, expression->getType()),
              instruction_to_data(owner, *inst), in_range);
}

nb::object constant_to_data(LiveModule &owner, Constant *constant) {
  if (isa<ConstantInt, ConstantFP, ConstantPointerNull, PoisonValue>(constant) &&
      (constant->getType()->isIntOrPtrTy() || constant->getType()->isFloatingPointTy()))
    return scalar_to_data(owner, constant);
  Nesting nesting;
  auto part = [&](Value *value) { return from_value(owner, value); };
  if (auto *address = dyn_cast<BlockAddress>(constant))
    return make(Export::BlockAddress, part(address->getFunction()), part(address->getBasicBlock()));
  if (isa<DSOLocalEquivalent>(constant))
    return make(Export::DSOLocalEquivalent, part(constant->getOperand(0)));
  if (isa<NoCFIValue>(constant))
    return make(Export::NoCFI, part(constant->getOperand(0)));
  if (auto *pointer = dyn_cast<ConstantPtrAuth>(constant)) {
    auto unless_null = [&](Constant *c) {
      return c->isNullValue() && !c->getType()->getPointerAddressSpace() ? none() : part(c);
    };
    return make(Export::PtrAuth, part(pointer->getPointer()), pointer->getKey()->getZExtValue(),
                pointer->getDiscriminator()->getZExtValue(),
                unless_null(pointer->getAddrDiscriminator()),
                unless_null(pointer->getDeactivationSymbol()));
  }

  nb::object type = from_type(owner, constant->getType());
  if (isa<UndefValue>(constant))
    return make(isa<PoisonValue>(constant) ? Export::Poison : Export::Undef, type);
  if (constant->isNullValue())
    return make(Export::Null, type);
  if (auto *packed = dyn_cast<ConstantDataSequential>(constant))
    return make(Export::ConstantData, type, from_bytes(packed->getRawDataValues()));
  if (isa<ConstantAggregate>(constant))
    return make(Export::ConstantAggregate, type, tuple_of(constant->operand_values(), part));
  if (isa<ConstantInt, ConstantFP>(constant) || isa<ScalableVectorType>(constant->getType()))
    if (Constant *element = constant->getSplatValue())
      return make(Export::ConstantSplat, type, part(element));
  return expression_to_data(owner, cast<ConstantExpr>(constant));
}

void bind_constants(nb::module_ &m) {
  def(m, "constant_data", [](Live<Constant> constant) {
    if (isa<GlobalValue>(*constant))
      refuse(constant, " is a global, which has no data form");
    return constant_to_data(constant.owner, constant);
  });
}

} // namespace llforge
