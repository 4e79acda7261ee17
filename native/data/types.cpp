#include "data/data.h"
#include "data/struct_internals.h"
#include "ir/hazards.h"
#include "platform/stacks.h"

#include <llvm/IR/TypeFinder.h>

namespace llforge {

// The Python classes have checked their arguments, so only what needs a context is checked here.

static const Spellings<Type::TypeID> simple_types{"type",
                                                  {{"void", Type::VoidTyID},
                                                   {"label", Type::LabelTyID},
                                                   {"token", Type::TokenTyID},
                                                   {"metadata", Type::MetadataTyID},
                                                   {"x86_amx", Type::X86_AMXTyID},
                                                   {"half", Type::HalfTyID},
                                                   {"bfloat", Type::BFloatTyID},
                                                   {"float", Type::FloatTyID},
                                                   {"double", Type::DoubleTyID},
                                                   {"x86_fp80", Type::X86_FP80TyID},
                                                   {"fp128", Type::FP128TyID},
                                                   {"ppc_fp128", Type::PPC_FP128TyID}}};

static void number_struct(Context &context, StructType *type, unsigned number) {
  context.struct_by_number[number] = type;
  context.number_of_struct[type] = number;
}

static void ensure_numbered(Context &context, StructType *type) {
  auto &taken = context.struct_by_number;
  if (!context.number_of_struct.contains(type))
    number_struct(context, type, taken.empty() ? 0 : taken.rbegin()->first + 1);
}

static SmallVector<StructType *> used_structs(const Module &module) {
  TypeFinder finder;
  on_large_stack([&] { finder.run(module, /*onlyNamed=*/false); });
  return filter_to_vector(finder, [](StructType *type) { return !type->isLiteral(); });
}

/// LLVM gives unnamed structs their numbers only when it prints; these are fixed in that order.
static void number_structs(LiveModule &owner) {
  if (std::exchange(owner.has_numbered_structs, true))
    return;
  for (StructType *type : used_structs(*owner.module))
    if (!type->hasName())
      ensure_numbered(*owner.context, type);
}

static StructType *find_struct(LiveModule &owner, nb::handle name) {
  if (!PyLong_Check(name.ptr()))
    return StructType::getTypeByName(owner.llvm(), to_name(name));
  number_structs(owner);
  auto found = owner.context->struct_by_number.find(to_integer<unsigned>(name));
  return found == owner.context->struct_by_number.end() ? nullptr : found->second;
}

static StructType *create_struct(LiveModule &owner, nb::handle name) {
  Context &context = *owner.context;
  bool numbered = PyLong_Check(name.ptr());
  StructType *type = StructType::create(owner.llvm(), numbered ? "" : to_name(name));
  if (numbered)
    number_struct(context, type, to_integer<unsigned>(name));
  Call::on_failure([&context, type, numbered] {
    type->setName("");
    if (numbered)
      context.struct_by_number.erase(context.number_of_struct.lookup(type));
    context.number_of_struct.erase(type);
    context.forget_types();
  });
  return type;
}

static SmallVector<Type *, 8> to_types(LiveModule &owner, nb::handle data) {
  return map_items(data, [&](nb::handle item) { return to_type(owner, item); });
}

/// Data knows its own depth, but not that of the structs which it only names. They can get their
/// bodies in any order, so each type's depth below the outermost one that holds it is kept.
static void enclose(Context &context, ArrayRef<Type *> members, unsigned outer_depth) {
  SmallDenseMap<Type *, unsigned> deeper;
  SmallVector<Type *> level(members);
  for (unsigned depth = outer_depth + 1; !level.empty(); ++depth)
    for (Type *type : std::exchange(level, {})) {
      if (!type->isAggregateType() && !type->isTargetExtTy())
        continue;
      if (std::max(deeper.lookup(type), context.type_depths.lookup(type)) >= depth)
        continue;
      if (depth >= max_nesting)
        refuse("a type is nested more than ", max_nesting, " deep, which is llforge's limit");
      deeper[type] = depth;
      append_range(level, type->subtypes());
    }
  for (auto [type, depth] : deeper)
    context.type_depths[type] = depth;
}

static StructType *to_struct(LiveModule &owner, nb::handle fields, bool packed, nb::handle name) {
  auto body = fields.is_none() ? SmallVector<Type *, 8>() : to_types(owner, fields);
  if (name.is_none())
    return StructType::get(owner.llvm(), body, packed);

  StructType *type = find_struct(owner, name);
  bool is_new = !type;
  if (is_new)
    type = create_struct(owner, name);
  if (fields.is_none())
    return type;
  if (type->isOpaque()) {
    check(type->setBodyOrError(body, packed), ErrorKind::Operand);
    Call::on_failure([type, context = owner.context] {
      StructInternals::remove_body(type);
      for (LiveModule *each :
           context->modules) // A copy has forgotten the structs that were laid out.
        each->module->setDataLayout(DataLayout(each->module->getDataLayout()));
      context->forget_types();
    });
    enclose(*owner.context, body, owner.context->type_depths.lookup(type));
    if (!is_new)
      owner.context->forget_types();
  } else if (type->elements() != ArrayRef(body) || type->isPacked() != packed) {
    refuse("the struct ", name, " already has the body ",
           StructType::get(owner.llvm(), type->elements(), type->isPacked()), ", so it cannot be ",
           StructType::get(owner.llvm(), body, packed), "; give one of them another name");
  }
  return type;
}

static Type *create_type(LiveModule &owner, nb::handle data) {
  Nesting nesting;
  LLVMContext &llvm = owner.llvm();
  nb::tuple f = fields_of(data);
  if (is_a(data, Export::IntType))
    return IntegerType::get(llvm,
                            to_signed(f[0], IntegerType::MIN_INT_BITS, IntegerType::MAX_INT_BITS));
  if (is_a(data, Export::PointerType))
    return PointerType::get(llvm, to_unsigned(f[0], maxUIntN(24)));
  if (is_a(data, Export::ArrayType))
    return ArrayType::get(to_type(owner, f[0]), to_integer<uint64_t>(f[1]));
  if (is_a(data, Export::VectorType))
    return VectorType::get(to_type(owner, f[0]), to_integer<unsigned>(f[1]), to_bool(f[2]));
  if (is_a(data, Export::StructType))
    return to_struct(owner, f[0], to_bool(f[1]), f[2]);
  if (is_a(data, Export::FunctionType)) {
    Type *result = to_type(owner, f[0]);
    auto params = to_types(owner, f[1]);
    for (Type *param : params)
      if (!FunctionType::isValidArgumentType(param))
        refuse("a function's parameter cannot have the type ", param, ", which has no values");
    return FunctionType::get(result, params, to_bool(f[2]));
  }
  if (is_a(data, Export::TargetExtensionType))
    return check(TargetExtType::getOrError(llvm, to_text(f[0]), to_types(owner, f[1]),
                                           map_items(f[2], to_integer<unsigned>)),
                 ErrorKind::Operand);
  return Type::getPrimitiveType(llvm, simple_types.parse(nb::str(data)));
}

Type *to_type(LiveModule &owner, nb::handle data) {
  if (!is_a(data, Export::Type))
    refuse("expected a type, not ", data);
  nb::dict &cache = owner.context->types_by_data;
  if (PyObject *address = PyDict_GetItem(cache.ptr(), data.ptr()))
    return static_cast<Type *>(PyLong_AsVoidPtr(address));
  Type *type = create_type(owner, data);
  cache[data] = owned(PyLong_FromVoidPtr(type));
  return type;
}

static nb::object struct_name(LiveModule &owner, StructType *type) {
  if (type->isLiteral())
    return none();
  if (type->hasName())
    return from_text(type->getName());
  number_structs(owner);
  ensure_numbered(*owner.context, type);
  return nb::int_(owner.context->number_of_struct.lookup(type));
}

static nb::object create_data(LiveModule &owner, Type *type) {
  Nesting nesting;
  auto one = [&](Type *part) { return from_type(owner, part); };
  if (auto *t = dyn_cast<IntegerType>(type))
    return make(Export::IntType, t->getBitWidth());
  if (auto *t = dyn_cast<PointerType>(type))
    return make(Export::PointerType, t->getAddressSpace());
  if (auto *t = dyn_cast<ArrayType>(type))
    return make(Export::ArrayType, one(t->getElementType()), t->getNumElements());
  if (auto *t = dyn_cast<VectorType>(type))
    return make(Export::VectorType, one(t->getElementType()),
                t->getElementCount().getKnownMinValue(), t->getElementCount().isScalable());
  if (auto *t = dyn_cast<StructType>(type))
    return make(Export::StructType, t->isOpaque() ? none() : tuple_of(t->elements(), one),
                t->isPacked(), struct_name(owner, t));
  if (auto *t = dyn_cast<FunctionType>(type))
    return make(Export::FunctionType, one(t->getReturnType()), tuple_of(t->params(), one),
                t->isVarArg());
  if (auto *t = dyn_cast<TargetExtType>(type))
    return make(Export::TargetExtensionType, from_text(t->getName()),
                tuple_of(t->type_params(), one), tuple_of(t->int_params(), std::identity()));
  return exported(Export::SIMPLE_TYPES)[simple_types.spell(type->getTypeID())];
}

nb::object from_type(LiveModule &owner, Type *type) {
  auto &cache = owner.context->type_data;
  if (auto found = cache.find(type); found != cache.end())
    return found->second;
  nb::object data = create_data(owner, type);
  cache[type] = data;
  return data;
}

void bind_types(nb::module_ &m) {
  def(m, "type_of", [](Live<Value> value) { return from_type(value.owner, value->getType()); });
  def(m, "add_type",
      [](LiveModule &owner, nb::handle data) { return from_type(owner, to_type(owner, data)); });
  def(m, "find_struct", [](Reading module, nb::handle name) {
    StructType *type = find_struct(module.owner, name);
    return type ? from_type(module.owner, type) : none();
  });
  def(m, "used_structs", [](Reading module) {
    return tuple_of(used_structs(*module),
                    [&](Type *type) { return from_type(module.owner, type); });
  });
}

} // namespace llforge
