// Whatever can stand as an operand: handles, constants, plain numbers, names, asm and metadata.
#include "data/data.h"
#include "ir/hazards.h"

#include <llvm/IR/ValueSymbolTable.h>

namespace llforge {

static Value *from_handle(LiveModule &owner, Function *function, const Handle &handle) {
  Value *value = handle.get();
  if (handle.owner != &owner)
    refuse(value, " belongs to another module, '", handle.owner->module->getName(),
           "'; declare it in this one, or link the two");
  if (Function *home = function_of(owner, value); home && home != function) {
    if (!function)
      refuse("expected a constant, but ", value, " is computed in ", home);
    refuse(value, " belongs to ", home, ", so it cannot be used in ", function);
  }
  if (value->getType()->isVoidTy())
    refuse(value, " has no result to use");
  // Data knows its own depth, but not that of the constants behind the handles in it.
  if (auto *constant = function ? nullptr : dyn_cast<Constant>(value))
    check_nesting(constant);
  return value;
}

static Value *from_plain(LiveModule &owner, nb::handle object, Type *type) {
  // The commonest cases skip llforge.const, which has the last word on all others.
  if (PyLong_CheckExact(object.ptr()) && type->isIntegerTy()) {
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    unsigned bits = type->getIntegerBitWidth();
    if (!overflow && (number < 0 ? isIntN(bits, number) : isUIntN(bits, number)))
      return ConstantInt::get(type, number, /*IsSigned=*/number < 0);
  } else if (PyFloat_CheckExact(object.ptr()) && type->isDoubleTy()) {
    return ConstantFP::get(type, PyFloat_AsDouble(object.ptr()));
  }
  return to_value(owner, nullptr, make(Export::make_constant, from_type(owner, type), object));
}

static Value *look_up_local(Function *function, nb::handle reference) {
  nb::object name = reference.attr("name");
  Value *value = function && PyUnicode_Check(name.ptr())
                     ? function->getValueSymbolTable()->lookup(to_text(name))
                     : nullptr;
  if (!value)
    refuse("there is no value or block named %", to_text(nb::str(name)));
  return value;
}

static Value *look_up_global(Module &module, nb::handle reference) {
  nb::object name = reference.attr("name");
  Value *value = PyUnicode_Check(name.ptr()) ? module.getNamedValue(to_text(name)) : nullptr;
  if (!value)
    refuse("there is no global named @", to_text(nb::str(name)));
  return value;
}

static const Spellings<InlineAsm::AsmDialect> dialects{
    "assembly dialect", {{"att", InlineAsm::AD_ATT}, {"intel", InlineAsm::AD_Intel}}};

static Value *to_inline_asm(LiveModule &owner, nb::handle data) {
  nb::tuple f = fields_of(data);
  auto *type = cast<FunctionType>(to_type(owner, f[0]));
  std::string constraints = to_text(f[2]);
  check(InlineAsm::verify(type, constraints), ErrorKind::Operand,
        message("the constraints \"", constraints, "\" do not fit inline assembly of type ", type,
                ": "));
  return InlineAsm::get(type, to_text(f[1]), constraints, to_bool(f[3]), to_bool(f[4]),
                        dialects.parse(f[5]), to_bool(f[6]));
}

static Value *to_metadata_value(LiveModule &owner, Function *function, nb::handle object) {
  Metadata *metadata = to_metadata(owner, object, function);
  if (!metadata)
    refuse("None is not an operand; the empty tuple is the empty metadata node");
  return MetadataAsValue::get(owner.llvm(), metadata);
}

bool has_own_type(nb::handle object) {
  return as_handle(object) || (!PyLong_CheckExact(object.ptr()) && is_a(object, Export::Operand));
}

Value *to_value(LiveModule &owner, Function *function, nb::handle object, Type *hint) {
  if (hint && hint->isMetadataTy() && !is_a(object, Export::MetadataValue))
    return to_metadata_value(owner, function, object);
  if (Handle *handle = as_handle(object))
    return from_handle(owner, function, *handle);
  if (!has_own_type(object)) {
    if (hint && (!object.is_none() || hint->isPtrOrPtrVectorTy()))
      return from_plain(owner, object, hint);
    if (object.is_none() && !hint)
      refuse("expected a value, not None; for a null pointer here, write ll.const(ptr, None)");
    if (PyNumber_Check(object.ptr()))
      refuse("nothing tells the type of ", object, " here; write ll.const(type, ", object, ")");
    refuse("expected a value, not ", object);
  }
  if (is_a(object, Export::Constant))
    return constant_from_data(owner, object);
  if (is_a(object, Export::Local))
    return look_up_local(function, object);
  if (is_a(object, Export::Global))
    return look_up_global(*owner.module, object);
  if (is_a(object, Export::InlineAsm))
    return to_inline_asm(owner, object);
  if (!is_a(object, Export::MetadataValue))
    refuse_base(object);
  return to_metadata_value(owner, function, object.attr("metadata"));
}

Value *to_value_or_null(LiveModule &owner, Function *function, nb::handle object) {
  return object.is_none() ? ConstantPointerNull::get(PointerType::get(owner.llvm(), 0))
                          : to_value(owner, function, object);
}

void erase_on_failure(User *made) {
  Call::on_failure([handle = WeakVH(made)] {
    if (auto *global = dyn_cast_or_null<GlobalValue>(handle)) {
      global->removeDeadConstantUsers();
      if (global->use_empty())
        global->eraseFromParent();
    } else if (auto *inst = cast_or_null<Instruction>(handle); inst && inst->getParent()) {
      if (inst->use_empty())
        inst->eraseFromParent();
    }
  });
}

Constant *to_constant(LiveModule &owner, nb::handle object, Type *type) {
  auto *constant = dyn_cast<Constant>(to_value(owner, nullptr, object, type));
  if (!constant)
    refuse("expected a constant, not ", object);
  if (type && constant->getType() != type)
    refuse("expected a constant of type ", type, ", but ", with_type(constant));
  return constant;
}

nb::object from_value(LiveModule &owner, Value *value) {
  if (!value)
    return none();
  if (auto *constant = dyn_cast<Constant>(value); constant && !refers_to(constant))
    return constant_to_data(owner, constant);
  if (auto *wrapper = dyn_cast<MetadataAsValue>(value))
    return make(Export::MetadataValue, from_metadata(owner, wrapper->getMetadata()));
  if (auto *code = dyn_cast<InlineAsm>(value))
    return make(Export::InlineAsm, from_type(owner, code->getFunctionType()),
                from_text(code->getAsmString()), from_text(code->getConstraintString()),
                code->hasSideEffects(), code->isAlignStack(), dialects.spell(code->getDialect()),
                code->canThrow());
  return handle_to(owner, value);
}

} // namespace llforge
