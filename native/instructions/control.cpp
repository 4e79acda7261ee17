// Branches and returns, and the instructions that choose among values.
#include "instructions/families.h"
#include "instructions/indexes.h"
#include "llvm_version.h"

namespace llforge {

static ReturnInst *make_return(OperandChecker &checker, Any value) {
  Type *type = checker.function->getReturnType();
  if (type->isVoidTy() && !value.is_none())
    checker.refuse("takes no value in ", checker.function, ", which returns void; use ret_void");
  if (!type->isVoidTy() && value.is_none())
    checker.refuse("needs a value of type ", type, " in ", checker.function);
  return ReturnInst::Create(
      checker.llvm(),
      value.is_none() ? nullptr : checker.value_of_type(value, type, "the function's result"));
}

static ConstantInt *to_case_value(OperandChecker &checker, Type *type, Any value) {
  auto *constant = dyn_cast<ConstantInt>(checker.value_of_type(value, type, "a case"));
  if (!constant)
    checker.refuse("needs constant integers as cases, not ", value);
  return constant;
}

static std::pair<ConstantInt *, BasicBlock *> to_case(OperandChecker &checker, Type *type,
                                                      Any value, Any block) {
  return {to_case_value(checker, type, value), checker.block(block)};
}

static SwitchInst *make_switch(OperandChecker &checker, Any value, Any default_block,
                               Any case_objects) {
  Value *condition = checker.value(value);
  if (!condition->getType()->isIntegerTy())
    checker.refuse("needs an integer, but ", with_type(condition));
  SmallPtrSet<ConstantInt *, 16> seen;
  auto cases = map_items(case_objects, [&](Any item) {
    nb::tuple f = to_tuple(item, 2);
    auto result = to_case(checker, condition->getType(), f[0], f[1]);
    if (!seen.insert(result.first).second)
      checker.refuse("has the case ", result.first, " twice");
    return result;
  });
  SwitchInst *inst = SwitchInst::Create(condition, checker.block(default_block), cases.size());
  for (auto [constant, block] : cases)
    inst->addCase(constant, block);
  return inst;
}

static void bind_terminators(nb::module_ &m) {
  def_family(m, {Op::Ret}, make_return,
             [](Reader r, ReturnInst &i) { return nb::make_tuple(r(i.getReturnValue())); });

  def_family(
      m, branch_opcodes(),
      [](OperandChecker &checker, Any target, Any condition, Any otherwise) {
        if (condition.is_none() && otherwise.is_none())
          return create_branch(checker.block(target), nullptr, nullptr);
        Value *test =
            checker.value_of_type(condition, Type::getInt1Ty(checker.llvm()), "its condition");
        return create_branch(checker.block(target), test, checker.block(otherwise));
      },
      [](Reader r, Instruction &i) {
        Value *condition = branch_condition(i);
        if (!condition)
          return nb::make_tuple(r(i.getSuccessor(0)));
        return nb::make_tuple(r(i.getSuccessor(0)), r(condition), r(i.getSuccessor(1)));
      });

  def(m, "set_successor", [](EditInPlace<Instruction> terminator, nb::handle index, Any block) {
    size_t position =
        to_index(index, terminator->isTerminator() ? terminator->getNumSuccessors() : 0);
    terminator->setSuccessor(position, checker_for(terminator).block(block));
  });

  def_family(m, {Op::Switch}, make_switch, [](Reader r, SwitchInst &i) {
    return nb::make_tuple(r(i.getCondition()), r(i.getDefaultDest()),
                          tuple_of(i.cases(), [&](auto &c) {
                            return nb::make_tuple(r(c.getCaseValue()), r(c.getCaseSuccessor()));
                          }));
  });
  def(m, "add_case", [](EditInPlace<SwitchInst> inst, Any value, Any block) {
    OperandChecker checker = checker_for(inst);
    auto [constant, target] = to_case(checker, inst->getCondition()->getType(), value, block);
    if (!CaseIndex::add_case(inst.owner, *inst, constant, target))
      checker.refuse("has the case ", constant, " already");
  });
  def(m, "remove_case", [](EditInPlace<SwitchInst> inst, Any value) {
    OperandChecker checker = checker_for(inst);
    ConstantInt *constant = to_case_value(checker, inst->getCondition()->getType(), value);
    if (!CaseIndex::remove_case(inst.owner, *inst, constant))
      checker.refuse("has no case ", constant);
  });

  def_family(
      m, {Op::IndirectBr},
      [](OperandChecker &checker, Any address, Any destinations) {
        auto blocks = map_items(destinations, [&](Any item) { return checker.block(item); });
        IndirectBrInst *inst = IndirectBrInst::Create(checker.pointer(address), blocks.size());
        for (BasicBlock *block : blocks)
          inst->addDestination(block);
        return inst;
      },
      [](Reader r, IndirectBrInst &i) {
        return nb::make_tuple(r(i.getAddress()), r.each(drop_begin(i.operands())));
      });
  def(m, "add_destination", [](EditInPlace<IndirectBrInst> inst, Any block) {
    add_destination(*inst, checker_for(inst).block(block));
  });

  def_family(
      m, {Op::Unreachable},
      [](OperandChecker &checker) { return new UnreachableInst(checker.llvm()); },
      [](Reader, UnreachableInst &) { return nb::tuple(); });
}

static std::pair<Value *, BasicBlock *> to_edge(OperandChecker &checker, Type *type, Any value,
                                                Any block) {
  return {checker.value_of_type(value, type, "an incoming value"), checker.block(block)};
}

static void bind_phi(nb::module_ &m) {
  def_family(
      m, {Op::PHI},
      [](OperandChecker &checker, Any type_object, Any incoming, Any fast_math) {
        Type *type = checker.value_type(type_object);
        FastMathFlags flags = checker.fast_math(fast_math, type);
        auto edges = map_items(incoming, [&](Any item) {
          nb::tuple f = to_tuple(item, 2);
          return to_edge(checker, type, f[0], f[1]);
        });
        PHINode *inst = PHINode::Create(type, edges.size());
        for (auto [value, block] : edges)
          inst->addIncoming(value, block);
        PhiIndex::note_phi(checker.owner, *inst);
        return with_fast_math(inst, flags);
      },
      [](Reader r, PHINode &i) {
        auto edge = [&](Use &use) {
          return nb::make_tuple(r(use.get()), r(i.getIncomingBlock(use)));
        };
        return nb::make_tuple(r(i.getType()), tuple_of(i.incoming_values(), edge), r.fast_math(i));
      });
  def(m, "add_incoming", [](EditInPlace<PHINode> inst, Any value, Any block) {
    OperandChecker checker = checker_for(inst);
    auto [incoming, predecessor] = to_edge(checker, inst->getType(), value, block);
    inst->addIncoming(incoming, predecessor);
    PhiIndex::note_last_entry(inst.owner, *inst);
  });
  def(m, "set_incoming", [](EditInPlace<PHINode> phi, Any block, Any value) {
    OperandChecker checker = checker_for(phi);
    BasicBlock *predecessor = checker.block(block);
    if (PhiIndex::of(phi.owner).entries(*phi, predecessor).empty())
      refuse(phi, " has no value for the block ", predecessor, "; add_incoming gives it one");
    Value *incoming = checker.value_of_type(value, phi->getType(), "an incoming value");
    for (unsigned place : PhiIndex::of(phi.owner).entries(*phi, predecessor))
      phi->setIncomingValue(place, incoming);
  });
  def(m, "remove_incoming", [](EditInPlace<PHINode> phi, Any block) {
    BasicBlock *predecessor = checker_for(phi).block(block);
    if (!PhiIndex::of(phi.owner).remove(*phi, predecessor))
      refuse(phi, " has no value for the block ", predecessor);
  });
}

void bind_control(nb::module_ &m) {
  bind_terminators(m);
  bind_phi(m);

  def_family(
      m, {Op::Select},
      [](OperandChecker &checker, Any condition, Any if_true, Any if_false, Any fast_math) {
        Value *test = checker.value(condition, Type::getInt1Ty(checker.llvm()));
        auto [a, b] = checker.pair(if_true, if_false);
        if (const char *problem = SelectInst::areInvalidOperands(test, a, b))
          checker.refuse("cannot choose: ", problem, ", but ", with_type(test), " and ",
                         with_type(a));
        FastMathFlags flags = checker.fast_math(fast_math, a->getType());
        return with_fast_math(SelectInst::Create(test, a, b), flags);
      },
      [](Reader r, SelectInst &i) {
        return nb::make_tuple(r(i.getCondition()), r(i.getTrueValue()), r(i.getFalseValue()),
                              r.fast_math(i));
      });

  def_family(
      m, {Op::Freeze},
      [](OperandChecker &checker, Any operand) {
        Value *value = checker.value(operand);
        if (!value->getType()->isFirstClassType())
          refuse("cannot give a value of type ", value->getType());
        return new FreezeInst(value);
      },
      [](Reader r, FreezeInst &i) { return r.each(i.operands()); });
}

} // namespace llforge
