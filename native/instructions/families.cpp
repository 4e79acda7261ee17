#include "instructions/families.h"

namespace llforge {

OpcodeFamily &family_of(unsigned opcode) {
  static OpcodeFamily families[Instruction::OtherOpsEnd];
  return families[opcode];
}

static unsigned opcode_of(nb::handle data) {
  static const auto opcodes = [] {
    StringMap<unsigned> by_name;
    for (unsigned opcode = 1; opcode != Instruction::OtherOpsEnd; ++opcode)
      if (family_of(opcode).make)
        by_name[Instruction::getOpcodeName(opcode)] = opcode;
    return by_name;
  }();
  if (!is_a(data, Export::InstructionData) || !nb::hasattr(data, "opcode"))
    refuse("expected an instruction of llforge.data, not ", data);
  unsigned opcode = opcodes.lookup(to_text(data.attr("opcode")));
  if (!opcode)
    refuse_base(data);
  return opcode;
}

Instruction *instruction_from_data(LiveModule &owner, Function *function, nb::handle data) {
  OperandChecker checker{owner, function, opcode_of(data)};
  return family_of(checker.opcode).make(checker, data);
}

static nb::handle opcode_member(unsigned opcode) {
  static nb::handle members[Instruction::OtherOpsEnd];
  if (!members[opcode].is_valid())
    members[opcode] = make(Export::Opcode, Instruction::getOpcodeName(opcode)).release();
  return members[opcode];
}

nb::object instruction_to_data(LiveModule &owner, Instruction &inst) {
  nb::object data_class = exported(Export::INSTRUCTION_CLASSES)[opcode_member(inst.getOpcode())];
  nb::tuple fields = family_of(inst.getOpcode()).read(Reader{owner}, inst);
  return inst.hasName() ? data_class(*fields, nb::arg("name") = from_text(inst.getName()))
                        : data_class(*fields);
}

/// The commonest fields, and those beside a long list, are read without all the others.
static Value *operand_in_field(Instruction &inst, size_t position) {
  if (isa<BinaryOperator, StoreInst, SwitchInst>(inst) && position < 2)
    return inst.getOperand(position);
  if (isa<CastInst, IndirectBrInst>(inst) && position == 0)
    return inst.getOperand(0);
  if (isa<LoadInst, GetElementPtrInst>(inst) && position == 1)
    return inst.getOperand(0);
  if (isa<CmpInst>(inst) && (position == 1 || position == 2))
    return inst.getOperand(position - 1);
  return nullptr;
}

/// One field of an instruction's data, at the position that `positions` gives for its opcode.
static nb::object read_field(nb::handle positions, Live<Instruction> inst) {
  nb::object position_object = positions[opcode_member(inst->getOpcode())];
  size_t position = to_integer<unsigned>(position_object);
  if (Value *operand = operand_in_field(*inst, position))
    return from_value(inst.owner, operand);
  nb::tuple fields = family_of(inst->getOpcode()).read(Reader{inst.owner}, *inst);
  return position < fields.size() ? nb::object(fields[position]) : none();
}

/// A function that tells whether any object is an instruction with one of `opcodes`. A `match`
/// calls one for each case that it tries, so it is as bare as can be.
static nb::object opcode_test(nb::handle opcodes) {
  PyCFunction test = [](PyObject *wanted, PyObject *object) -> PyObject * {
    Handle *handle = as_handle(object);
    Value *value = nullptr;
    if (handle && !succeeds([&] { value = handle->get(); }))
      return nullptr;
    auto *inst = dyn_cast_or_null<Instruction>(value);
    return Py_NewRef(inst && PyBytes_AsString(wanted)[inst->getOpcode()] ? Py_True : Py_False);
  };
  static PyMethodDef method = {"has_opcode", test, METH_O, nullptr};
  auto names = map_items(opcodes, to_text);
  std::string wanted(Instruction::OtherOpsEnd, false);
  for (unsigned opcode = 1; opcode != Instruction::OtherOpsEnd; ++opcode)
    wanted[opcode] = is_contained(names, Instruction::getOpcodeName(opcode));
  return owned(PyCFunction_NewEx(&method, from_bytes(wanted).ptr(), nullptr));
}

static void give_name(Instruction *inst, StringRef name) {
  if (!name.empty() && !inst->getType()->isVoidTy())
    inst->setName(name);
}

/// LLVM demands a location of each call that it could inline. Line 0 stands for no line.
static void give_location(CallBase &call) {
  Function *callee = call.getCalledFunction();
  DISubprogram *scope = call.getFunction()->getSubprogram();
  if (!call.getDebugLoc() && scope && callee && callee->getSubprogram())
    call.setDebugLoc(DILocation::get(call.getContext(), 0, 0, scope));
}

nb::object finish(Cursor &cursor, Position position, Instruction *inst, StringRef name) {
  cursor.insert(inst, position);
  give_name(inst, name);
  if (auto *call = dyn_cast<CallBase>(inst))
    give_location(*call);
  return handle_to(*cursor.owner, inst);
}

/// A new instruction with the name and metadata that `data` gives it.
static Instruction *create(LiveModule &owner, Function *function, nb::handle data) {
  std::unique_ptr<Instruction, ValueDeleter> inst(instruction_from_data(owner, function, data));
  for (nb::handle attachment : to_tuple(data.attr("metadata"))) {
    nb::tuple f = to_tuple(attachment, 2);
    unsigned kind = to_metadata_kind(owner, f[0]);
    inst->setMetadata(kind, to_attachment(owner, inst.get(), kind, f[1]));
  }
  // A number only tells unnamed values apart within a module's data.
  if (nb::object name = data.attr("name"); !PyLong_Check(name.ptr()))
    give_name(inst.get(), to_name(name));
  return inst.release();
}

/// Reaches the bits in which each class of instruction keeps its alignment, predicate and so on.
struct ValueInternals : Value {
  static void copy_settings(const Value &from, Value &to) {
    (to.*
     &ValueInternals::setValueSubclassData)((from.*&ValueInternals::getSubclassDataFromValue)());
  }
};

/// Gives `inst` the flags and settings of `data`, which has the same operands and types.
static void update(EditInPlace<Instruction> inst, nb::handle data) {
  std::unique_ptr<Instruction, ValueDeleter> wanted(
      instruction_from_data(inst.owner, function_of(inst.owner, inst), data));
  ValueInternals::copy_settings(*wanted, *inst);
  inst->clearSubclassOptionalData();
  inst->copyIRFlags(wanted.get());
  if (auto scope = getAtomicSyncScopeID(wanted.get()))
    setAtomicSyncScopeID(inst, *scope);
}

void bind_families(nb::module_ &m) {
  def(m, "emit", [](Cursor &cursor, nb::handle data) {
    unsigned opcode = opcode_of(data);
    Position position = cursor.position(opcode);
    position.check(opcode);
    Instruction *inst = create(*cursor.owner, position.block->getParent(), data);
    cursor.insert(inst, position);
    return handle_to(*cursor.owner, inst);
  });
  def(m, "create_instruction", [](FunctionToEdit edit, nb::handle data) {
    auto [function, owner] = edit;
    owner->count_body_edit(function, Change::InPlace);
    Instruction *inst = create(*owner, function, data);
    owner->detached[inst] = function;
    return handle_to(*owner, inst);
  });
  def(m, "instruction_data",
      [](Live<Instruction> inst) { return instruction_to_data(inst.owner, *inst); });
  def(m, "read_field", read_field);
  def(m, "opcode_test", opcode_test);
  def(m, "update_instruction", update);
  def(m, "opcode_of",
      [](Live<Instruction> inst) { return nb::borrow(opcode_member(inst->getOpcode())); });
}

} // namespace llforge
