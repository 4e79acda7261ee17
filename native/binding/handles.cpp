#include "binding/handles.h"

namespace llforge {

PyTypeObject *handle_type, *instruction_type, *argument_type;

static Export python_class_of(const Value *value) {
  switch (value->getValueID()) {
  case Value::FunctionVal:
    return Export::Function;
  case Value::GlobalVariableVal:
    return Export::GlobalVariable;
  case Value::GlobalAliasVal:
    return Export::Alias;
  case Value::GlobalIFuncVal:
    return Export::IFunc;
  case Value::ArgumentVal:
    return Export::Argument;
  case Value::BasicBlockVal:
    return Export::Block;
  }
  if (isa<CallBase>(value))
    return Export::CallInstruction;
  if (isa<PHINode>(value))
    return Export::PhiInstruction;
  if (isa<SwitchInst>(value))
    return Export::SwitchInstruction;
  if (isa<IndirectBrInst>(value))
    return Export::IndirectBrInstruction;
  if (isa<LandingPadInst>(value))
    return Export::LandingPadInstruction;
  if (isa<CatchSwitchInst>(value))
    return Export::CatchSwitchInstruction;
  return isa<Instruction>(value) ? Export::Instruction : Export::AddressConstant;
}

static PyTypeObject *handle_class(Export name) {
  return reinterpret_cast<PyTypeObject *>(exported(name).inc_ref().ptr());
}

nb::object handle_to(LiveModule &owner, Value *value) {
  if (!value)
    return none();
  static PyTypeObject *classes[Value::InstructionVal + unsigned(Instruction::OtherOpsEnd)];
  PyTypeObject *&python_class = classes[value->getValueID()];
  if (!python_class) {
    python_class = handle_class(python_class_of(value));
    instruction_type = handle_class(Export::Instruction);
    argument_type = handle_class(Export::Argument);
  }
  // A handle refers only to its module, which refers to no handle: the collector is not told of it.
  nb::object object = owned(PyObject_GC_New(PyObject, python_class));
  auto *handle = reinterpret_cast<Handle *>(object.ptr());
  Py_INCREF(owner.self);
  handle->owner = &owner;
  handle->identity = value;
  new (&handle->value) WeakVH(value);
  return object;
}

void Handle::raise_stale() const {
  if (!owner->module)
    fail(ErrorKind::StaleHandle, "this value's module is closed");
  nb::handle self(const_cast<PyObject *>(&ob_base));
  fail(ErrorKind::StaleHandle, "this ", to_text(self.type().attr("__name__")), " was erased");
}

Function *function_of(const LiveModule &owner, const Value *value) {
  auto *mutable_value = const_cast<Value *>(value);
  if (auto *inst = dyn_cast<Instruction>(mutable_value))
    return inst->getParent() ? inst->getFunction() : owner.detached.lookup(inst);
  if (auto *argument = dyn_cast<llvm::Argument>(mutable_value))
    return argument->getParent();
  if (auto *block = dyn_cast<BasicBlock>(mutable_value))
    return block->getParent();
  return nullptr;
}

FunctionToEdit::FunctionToEdit(nb::handle object) {
  Handle *handle = as_handle(object);
  function = handle ? dyn_cast<Function>(handle->get()) : nullptr;
  if (!function)
    refuse("expected a function, not ", object);
  owner = handle->owner;
  owner->enter_part(true);
}

/// Each handle is of a class written in Python, and so has the header of a collected object.
static void deallocate(PyObject *object) {
  auto *handle = reinterpret_cast<Handle *>(object);
  PyTypeObject *type = Py_TYPE(object);
  PyObject *module = handle->owner->self;
  handle->value.~WeakVH();
  PyObject_GC_Del(object);
  Py_DECREF(module);
  Py_DECREF(type);
}

static PyObject *compare(PyObject *left, PyObject *right, int operation) {
  Handle *a = as_handle(left), *b = as_handle(right);
  if (!a || !b || (operation != Py_EQ && operation != Py_NE))
    Py_RETURN_NOTIMPLEMENTED;
  // A new value can take an erased one's address, so the live pointers must agree as well.
  bool same = a->identity == b->identity && a->owner == b->owner &&
              static_cast<Value *>(a->value) == static_cast<Value *>(b->value);
  return PyBool_FromLong(same == (operation == Py_EQ));
}

static Py_hash_t hash(PyObject *object) {
  return reinterpret_cast<uintptr_t>(reinterpret_cast<Handle *>(object)->identity) >> 4;
}

static PyObject *refuse_to_construct(PyTypeObject *, PyObject *, PyObject *) {
  set_python_error({ErrorKind::Operand,
                    "values are made by a Module, Function or Builder, such as "
                    "by add_function, append_block or add, and cannot be copied"});
  return nullptr;
}

void bind_handles(nb::module_ &m) {
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void *>(refuse_to_construct)},
                                {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
                                {Py_tp_richcompare, reinterpret_cast<void *>(compare)},
                                {Py_tp_hash, reinterpret_cast<void *>(hash)},
                                {0, nullptr}};
  static PyType_Spec spec = {"llforge._core.Handle", sizeof(Handle), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  nb::handle type = owned(PyType_FromSpec(&spec)).release();
  handle_type = reinterpret_cast<PyTypeObject *>(type.ptr());
  m.attr("Handle") = type;

  def_untyped<nb::handle>(m, "is_alive", [](nb::handle object) {
    Handle *handle = as_handle(object);
    return nb::borrow(handle && handle->value && handle->owner->module ? Py_True : Py_False);
  });
  def(m, "module_of", [](Live<Value> value) { return nb::borrow(value.owner.self); });
}

} // namespace llforge
