// Branches and returns, and the instructions that choose among values.
#include "instructions/shapes.h"

namespace llforge {

static ReturnInst *make_return(Site &s, Any value) {
  Type *type = s.function->getReturnType();
  if (type->isVoidTy() && !value.is_none())
    s.refuse("takes no value in ", s.function, ", which returns void; use ret_void");
  if (!type->isVoidTy() && value.is_none())
    s.refuse("needs a value of type ", type, " in ", s.function);
  return ReturnInst::Create(
      s.llvm(), value.is_none() ? nullptr : s.value_of_type(value, type, "the function's result"));
}

static std::pair<ConstantInt *, BasicBlock *> to_case(Site &s, Type *type, Any value, Any block) {
  auto *constant = dyn_cast<ConstantInt>(s.value_of_type(value, type, "a case"));
  if (!constant)
    s.refuse("needs constant integers as cases, not ", value);
  return {constant, s.block(block)};
}

static SwitchInst *make_switch(Site &s, Any value, Any default_block, Any case_objects) {
  Value *condition = s.value(value);
  if (!condition->getType()->isIntegerTy())
    s.refuse("needs an integer, but ", with_type(condition));
  SmallPtrSet<ConstantInt *, 16> seen;
  auto cases = map_items(case_objects, [&](Any item) {
    nb::tuple f = to_tuple(item, 2);
    auto result = to_case(s, condition->getType(), f[0], f[1]);
    if (!seen.insert(result.first).second)
      s.refuse("has the case ", result.first, " twice");
    return result;
  });
  SwitchInst *inst = SwitchInst::Create(condition, s.block(default_block), cases.size());
  for (auto [constant, block] : cases)
    inst->addCase(constant, block);
  return inst;
}

static void bind_terminators(nb::module_ &m) {
  def_shape(m, {Op::Ret}, make_return,
            [](Reader r, ReturnInst &i) { return nb::make_tuple(r(i.getReturnValue())); });

  def_shape(
      m, {Op::Br},
      [](Site &s, Any target, Any condition, Any otherwise) {
        if (condition.is_none() && otherwise.is_none())
          return BranchInst::Create(s.block(target));
        Value *test = s.value_of_type(condition, Type::getInt1Ty(s.llvm()), "its condition");
        return BranchInst::Create(s.block(target), s.block(otherwise), test);
      },
      [](Reader r, BranchInst &i) {
        if (i.isUnconditional())
          return nb::make_tuple(r(i.getSuccessor(0)));
        return nb::make_tuple(r(i.getSuccessor(0)), r(i.getCondition()), r(i.getSuccessor(1)));
      });

  def_shape(m, {Op::Switch}, make_switch, [](Reader r, SwitchInst &i) {
    return nb::make_tuple(r(i.getCondition()), r(i.getDefaultDest()),
                          tuple_of(i.cases(), [&](auto &c) {
                            return nb::make_tuple(r(c.getCaseValue()), r(c.getCaseSuccessor()));
                          }));
  });
  def(m, "add_case", [](Edit<SwitchInst> inst, Any value, Any block) {
    Site s = site_of(inst);
    auto [constant, target] = to_case(s, inst->getCondition()->getType(), value, block);
    if (inst->findCaseValue(constant) != inst->case_default())
      s.refuse("has the case ", constant, " already");
    inst->addCase(constant, target);
  });

  def_shape(
      m, {Op::IndirectBr},
      [](Site &s, Any address, Any destinations) {
        auto blocks = map_items(destinations, [&](Any item) { return s.block(item); });
        IndirectBrInst *inst = IndirectBrInst::Create(s.pointer(address), blocks.size());
        for (BasicBlock *block : blocks)
          inst->addDestination(block);
        return inst;
      },
      [](Reader r, IndirectBrInst &i) {
        return nb::make_tuple(r(i.getAddress()), r.each(drop_begin(i.operands())));
      });
  def(m, "add_destination", [](Edit<IndirectBrInst> inst, Any block) {
    inst->addDestination(site_of(inst).block(block));
  });

  def_shape(
      m, {Op::Unreachable}, [](Site &s) { return new UnreachableInst(s.llvm()); },
      [](Reader, UnreachableInst &) { return nb::tuple(); });
}

static std::pair<Value *, BasicBlock *> to_edge(Site &s, Type *type, Any value, Any block) {
  s.owner.phis_by_block.reset();
  return {s.value_of_type(value, type, "an incoming value"), s.block(block)};
}

static void bind_phi(nb::module_ &m) {
  def_shape(
      m, {Op::PHI},
      [](Site &s, Any type_object, Any incoming, Any fast_math) {
        Type *type = s.value_type(type_object);
        FastMathFlags flags = s.fast_math(fast_math, type);
        auto edges = map_items(incoming, [&](Any item) {
          nb::tuple f = to_tuple(item, 2);
          return to_edge(s, type, f[0], f[1]);
        });
        PHINode *inst = PHINode::Create(type, edges.size());
        for (auto [value, block] : edges)
          inst->addIncoming(value, block);
        return with_fast_math(inst, flags);
      },
      [](Reader r, PHINode &i) {
        auto edge = [&](Use &use) {
          return nb::make_tuple(r(use.get()), r(i.getIncomingBlock(use)));
        };
        return nb::make_tuple(r(i.getType()), tuple_of(i.incoming_values(), edge), r.fast_math(i));
      });
  def(m, "add_incoming", [](Edit<PHINode> inst, Any value, Any block) {
    Site s = site_of(inst);
    auto [incoming, predecessor] = to_edge(s, inst->getType(), value, block);
    inst->addIncoming(incoming, predecessor);
  });
  def(m, "remove_incoming", [](Edit<PHINode> phi, Any block) {
    BasicBlock *predecessor = site_of(phi).block(block);
    if (phi->getBasicBlockIndex(predecessor) < 0)
      refuse(phi, " has no value for the block ", predecessor);
    phi->removeIncomingValueIf(
        [&](unsigned index) { return phi->getIncomingBlock(index) == predecessor; },
        /*DeletePHIIfEmpty=*/false);
  });
}

void bind_control(nb::module_ &m) {
  bind_terminators(m);
  bind_phi(m);

  def_shape(
      m, {Op::Select},
      [](Site &s, Any condition, Any if_true, Any if_false, Any fast_math) {
        Value *test = s.value(condition, Type::getInt1Ty(s.llvm()));
        auto [a, b] = s.pair(if_true, if_false);
        if (const char *problem = SelectInst::areInvalidOperands(test, a, b))
          s.refuse("cannot choose: ", problem, ", but ", with_type(test), " and ", with_type(a));
        FastMathFlags flags = s.fast_math(fast_math, a->getType());
        return with_fast_math(SelectInst::Create(test, a, b), flags);
      },
      [](Reader r, SelectInst &i) {
        return nb::make_tuple(r(i.getCondition()), r(i.getTrueValue()), r(i.getFalseValue()),
                              r.fast_math(i));
      });

  def_shape(
      m, {Op::Freeze},
      [](Site &s, Any operand) {
        Value *value = s.value(operand);
        if (!value->getType()->isFirstClassType())
          refuse("cannot give a value of type ", value->getType());
        return new FreezeInst(value);
      },
      [](Reader r, FreezeInst &i) { return r.each(i.operands()); });
}

} // namespace llforge
