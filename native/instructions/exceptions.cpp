// Landing pads, and the funclets of Windows and WebAssembly.
#include "instructions/families.h"

namespace llforge {

template <class Pad> static Pad *to_pad(OperandChecker &checker, Any object, const char *expected) {
  auto *pad = dyn_cast<Pad>(checker.value(object));
  if (!pad)
    checker.refuse("needs a ", expected, ", not ", object);
  return pad;
}

static Value *to_parent_pad(OperandChecker &checker, Any object) {
  if (object.is_none())
    return ConstantTokenNone::get(checker.llvm());
  return to_pad<FuncletPadInst>(checker, object, "catchpad, a cleanuppad or None as its parent");
}

static nb::object from_parent_pad(Reader r, Value *pad) {
  return isa<ConstantTokenNone>(pad) ? none() : r(pad);
}

/// As in LLVM, an array is a filter and anything else a catch.
static Constant *to_clause(OperandChecker &checker, Any object) {
  return object.is_none() ? ConstantPointerNull::get(PointerType::get(checker.llvm(), 0))
                          : to_constant(checker.owner, object, nullptr);
}

static auto to_arguments(OperandChecker &checker, Any objects) {
  return map_items(
      objects, [&](Any item) { return to_value_or_null(checker.owner, checker.function, item); });
}

static void bind_landing_pads(nb::module_ &m) {
  def_family(
      m, {Op::LandingPad},
      [](OperandChecker &checker, Any type, Any clause_objects, bool cleanup) {
        auto clauses =
            map_items(clause_objects, [&](Any item) { return to_clause(checker, item); });
        LandingPadInst *inst = LandingPadInst::Create(checker.value_type(type), clauses.size());
        for (Constant *clause : clauses)
          inst->addClause(clause);
        inst->setCleanup(cleanup);
        return inst;
      },
      [](Reader r, LandingPadInst &i) {
        return nb::make_tuple(r(i.getType()), r.each(i.operands()), i.isCleanup());
      });
  def(m, "add_clause", [](Edit<LandingPadInst> inst, Any clause) {
    OperandChecker checker = checker_for(inst);
    inst->addClause(to_clause(checker, clause));
  });

  def_family(
      m, {Op::Resume},
      [](OperandChecker &checker, Any value) { return ResumeInst::Create(checker.value(value)); },
      [](Reader r, ResumeInst &i) { return r.each(i.operands()); });
}

static void bind_funclets(nb::module_ &m) {
  def_family(
      m, {Op::CatchSwitch},
      [](OperandChecker &checker, Any parent, Any handlers, Any unwind) {
        auto blocks = map_items(handlers, [&](Any item) { return checker.block(item); });
        auto *inst = CatchSwitchInst::Create(to_parent_pad(checker, parent),
                                             checker.optional_block(unwind), blocks.size());
        for (BasicBlock *block : blocks)
          inst->addHandler(block);
        return inst;
      },
      [](Reader r, CatchSwitchInst &i) {
        return nb::make_tuple(from_parent_pad(r, i.getParentPad()), r.each(i.handlers()),
                              r(i.getUnwindDest()));
      });
  def(m, "add_handler", [](Edit<CatchSwitchInst> inst, Any block) {
    inst->addHandler(checker_for(inst).block(block));
  });

  def_family(
      m, {Op::CatchPad},
      [](OperandChecker &checker, Any parent, Any args) {
        return CatchPadInst::Create(to_pad<CatchSwitchInst>(checker, parent, "catchswitch"),
                                    to_arguments(checker, args));
      },
      [](Reader r, CatchPadInst &i) {
        return nb::make_tuple(r(i.getParentPad()), r.each(i.arg_operands()));
      });

  def_family(
      m, {Op::CleanupPad},
      [](OperandChecker &checker, Any parent, Any args) {
        return CleanupPadInst::Create(to_parent_pad(checker, parent), to_arguments(checker, args));
      },
      [](Reader r, CleanupPadInst &i) {
        return nb::make_tuple(from_parent_pad(r, i.getParentPad()), r.each(i.arg_operands()));
      });

  def_family(
      m, {Op::CatchRet},
      [](OperandChecker &checker, Any pad, Any target) {
        return CatchReturnInst::Create(to_pad<CatchPadInst>(checker, pad, "catchpad"),
                                       checker.block(target));
      },
      [](Reader r, CatchReturnInst &i) { return r.each(i.operands()); });

  def_family(
      m, {Op::CleanupRet},
      [](OperandChecker &checker, Any pad, Any unwind) {
        return CleanupReturnInst::Create(to_pad<CleanupPadInst>(checker, pad, "cleanuppad"),
                                         checker.optional_block(unwind));
      },
      [](Reader r, CleanupReturnInst &i) { return r.each(i.operands()); });
}

void bind_exceptions(nb::module_ &m) {
  bind_landing_pads(m);
  bind_funclets(m);
}

} // namespace llforge
