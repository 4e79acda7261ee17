// Scalar evolution's formulas, copied into a table that Python reads a row at a time.
//
// The formulas of a chain of values share their parts, so making each a whole tree of Python
// objects would take quadratic time. The table holds no module alive, and outlives edits.
#include "analysis/facts.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>

#include <deque>

namespace llforge::analysis {

struct FormulaTable {
  struct Row {
    const char *operation;
    unsigned bits;
    WeakVH value; // A leaf, or the header of a recurrence's loop.
    SmallVector<size_t, 2> operands;
    size_t hash = 0; // Equal formulas agree in it, whatever their table.
  };

  size_t add(ScalarEvolution &evolution, const SCEV *formula);
  size_t append(Row row);

  std::deque<Row> rows;
  DenseMap<const SCEV *, size_t> positions;
};

static const char *operation_of(SCEVTypes kind) {
  switch (kind) {
  case scConstant:
    return "constant";
  case scUnknown:
    return "value";
  case scAddRecExpr:
    return "recurrence";
  case scVScale:
    return "vscale";
  case scTruncate:
    return "trunc";
  case scZeroExtend:
    return "zext";
  case scSignExtend:
    return "sext";
  case scPtrToInt:
    return "ptrtoint";
  case scAddExpr:
    return "add";
  case scMulExpr:
    return "mul";
  case scUDivExpr:
    return "udiv";
  case scUMaxExpr:
    return "umax";
  case scSMaxExpr:
    return "smax";
  case scUMinExpr:
    return "umin";
  case scSMinExpr:
    return "smin";
  case scSequentialUMinExpr:
    return "umin_seq";
  case scCouldNotCompute:
    break;
  }
  fail(ErrorKind::Other, "LLVM could not compute a formula for this value");
}

size_t FormulaTable::append(Row row) {
  row.hash = hash_combine(StringRef(row.operation), row.bits, static_cast<Value *>(row.value));
  for (size_t operand : row.operands)
    row.hash = hash_combine(row.hash, rows[operand].hash);
  rows.push_back(std::move(row));
  return rows.size() - 1;
}

size_t FormulaTable::add(ScalarEvolution &evolution, const SCEV *formula) {
  if (auto known = positions.find(formula); known != positions.end())
    return known->second;
  Row row{operation_of(formula->getSCEVType()),
          unsigned(evolution.getTypeSizeInBits(formula->getType())),
          {},
          {}};
  for (const SCEV *operand : formula->operands())
    row.operands.push_back(add(evolution, operand));
  if (auto *constant = dyn_cast<SCEVConstant>(formula))
    row.value = constant->getValue();
  else if (auto *unknown = dyn_cast<SCEVUnknown>(formula))
    row.value = unknown->getValue();
  else if (auto *recurrence = dyn_cast<SCEVAddRecExpr>(formula))
    row.value = recurrence->getLoop()->getHeader();
  // {a,+,b,+,c} is {a,+,{b,+,c}}.
  while (isa<SCEVAddRecExpr>(formula) && row.operands.size() > 2) {
    Row step = row;
    step.operands.erase(step.operands.begin(), step.operands.end() - 2);
    row.operands.pop_back();
    row.operands.back() = append(std::move(step));
  }
  return positions[formula] = append(std::move(row));
}

namespace {

/// Python's reference to a table, and to the module that its values are part of.
struct Formulas {
  nb::object module;
  std::shared_ptr<FormulaTable> table;
};

/// A table and the value's row in it, or None if there is no more to say than the value itself.
nb::object evolution_of(Live<Value> value) {
  if (!value->getType()->isIntOrPtrTy())
    refuse("expected an integer or a pointer, but ", with_type(value));
  Facts *facts = facts_around(value.owner, value);
  auto *inst = dyn_cast<Instruction>(value.value);
  // LLVM says poison of all that cannot be reached.
  if (!inst || !facts->dominators.isReachableFromEntry(inst->getParent()))
    return none();
  if (!facts->formulas)
    facts->formulas = std::make_shared<FormulaTable>();
  size_t row = deeply(
      [&] { return facts->formulas->add(facts->evolution, facts->evolution.getSCEV(inst)); });
  return nb::make_tuple(Formulas{nb::borrow(value.owner.self), facts->formulas}, row);
}

const FormulaTable::Row &row_of(nb::handle object, size_t position) {
  if (!nb::isinstance<Formulas>(object) || !nb::inst_ready(object))
    refuse("expected a table of formulas, not ", object);
  auto &rows = nb::inst_ptr<Formulas>(object)->table->rows;
  if (position >= rows.size())
    fail(ErrorKind::OutOfRange, "the table has no formula ", position);
  return rows[position];
}

/// The operation, the width, the row's value, and the rows of its operands.
nb::tuple formula_row(nb::handle object, size_t position) {
  const FormulaTable::Row &row = row_of(object, position);
  LiveModule &owner = Reading(nb::inst_ptr<Formulas>(object)->module).owner;
  StringRef operation = row.operation;
  if (!row.value && (operation == "value" || operation == "recurrence"))
    fail(ErrorKind::StaleHandle, "an edit has erased a value or loop that this formula is made of");
  nb::object value = operation == "constant"
                         ? from_apint(cast<ConstantInt>(row.value)->getValue(), /*is_signed=*/true)
                         : from_value(owner, row.value);
  return nb::make_tuple(from_text(operation), row.bits, value,
                        tuple_of(row.operands, [](size_t operand) { return operand; }));
}

} // namespace

void bind_evolution(nb::module_ &m) {
  nb::class_<Formulas>(m, "Formulas");
  def(m, "evolution_of", evolution_of);
  def(m, "formula_row", formula_row);
  def(m, "formula_hash",
      [](nb::handle table, size_t position) { return row_of(table, position).hash; });
}

} // namespace llforge::analysis
