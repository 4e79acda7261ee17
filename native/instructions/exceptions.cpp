// Landing pads, and the funclets of Windows and WebAssembly.
#include "instructions/shapes.h"

namespace llforge {

template <class Pad> static Pad *to_pad(Site &s, Any object, const char *expected) {
  auto *pad = dyn_cast<Pad>(s.value(object));
  if (!pad)
    s.refuse("needs a ", expected, ", not ", object);
  return pad;
}

static Value *to_parent_pad(Site &s, Any object) {
  if (object.is_none())
    return ConstantTokenNone::get(s.llvm());
  return to_pad<FuncletPadInst>(s, object, "catchpad, a cleanuppad or None as its parent");
}

static nb::object from_parent_pad(Reader r, Value *pad) {
  return isa<ConstantTokenNone>(pad) ? none() : r(pad);
}

/// As in LLVM, an array is a filter and anything else a catch.
static Constant *to_clause(Site &s, Any object) {
  return object.is_none() ? ConstantPointerNull::get(PointerType::get(s.llvm(), 0))
                          : to_constant(s.owner, object, nullptr);
}

static auto to_arguments(Site &s, Any objects) {
  return map_items(objects, [&](Any item) { return to_value_or_null(s.owner, s.function, item); });
}

static void bind_landing_pads(nb::module_ &m) {
  def_shape(
      m, {Op::LandingPad},
      [](Site &s, Any type, Any clause_objects, bool cleanup) {
        auto clauses = map_items(clause_objects, [&](Any item) { return to_clause(s, item); });
        LandingPadInst *inst = LandingPadInst::Create(s.value_type(type), clauses.size());
        for (Constant *clause : clauses)
          inst->addClause(clause);
        inst->setCleanup(cleanup);
        return inst;
      },
      [](Reader r, LandingPadInst &i) {
        return nb::make_tuple(r(i.getType()), r.each(i.operands()), i.isCleanup());
      });
  def(m, "add_clause", [](Edit<LandingPadInst> inst, Any clause) {
    Site s = site_of(inst);
    inst->addClause(to_clause(s, clause));
  });

  def_shape(
      m, {Op::Resume}, [](Site &s, Any value) { return ResumeInst::Create(s.value(value)); },
      [](Reader r, ResumeInst &i) { return r.each(i.operands()); });
}

static void bind_funclets(nb::module_ &m) {
  def_shape(
      m, {Op::CatchSwitch},
      [](Site &s, Any parent, Any handlers, Any unwind) {
        auto blocks = map_items(handlers, [&](Any item) { return s.block(item); });
        auto *inst = CatchSwitchInst::Create(to_parent_pad(s, parent), s.optional_block(unwind),
                                             blocks.size());
        for (BasicBlock *block : blocks)
          inst->addHandler(block);
        return inst;
      },
      [](Reader r, CatchSwitchInst &i) {
        return nb::make_tuple(from_parent_pad(r, i.getParentPad()), r.each(i.handlers()),
                              r(i.getUnwindDest()));
      });
  def(m, "add_handler",
      [](Edit<CatchSwitchInst> inst, Any block) { inst->addHandler(site_of(inst).block(block)); });

  def_shape(
      m, {Op::CatchPad},
      [](Site &s, Any parent, Any args) {
        return CatchPadInst::Create(to_pad<CatchSwitchInst>(s, parent, "catchswitch"),
                                    to_arguments(s, args));
      },
      [](Reader r, CatchPadInst &i) {
        return nb::make_tuple(r(i.getParentPad()), r.each(i.arg_operands()));
      });

  def_shape(
      m, {Op::CleanupPad},
      [](Site &s, Any parent, Any args) {
        return CleanupPadInst::Create(to_parent_pad(s, parent), to_arguments(s, args));
      },
      [](Reader r, CleanupPadInst &i) {
        return nb::make_tuple(from_parent_pad(r, i.getParentPad()), r.each(i.arg_operands()));
      });

  def_shape(
      m, {Op::CatchRet},
      [](Site &s, Any pad, Any target) {
        return CatchReturnInst::Create(to_pad<CatchPadInst>(s, pad, "catchpad"), s.block(target));
      },
      [](Reader r, CatchReturnInst &i) { return r.each(i.operands()); });

  def_shape(
      m, {Op::CleanupRet},
      [](Site &s, Any pad, Any unwind) {
        return CleanupReturnInst::Create(to_pad<CleanupPadInst>(s, pad, "cleanuppad"),
                                         s.optional_block(unwind));
      },
      [](Reader r, CleanupReturnInst &i) { return r.each(i.operands()); });
}

void bind_exceptions(nb::module_ &m) {
  bind_landing_pads(m);
  bind_funclets(m);
}

} // namespace llforge
