// How often blocks run, and what instructions cost.
#include "analysis/facts.h"
#include "passes/guards.h"
#include "target/machine.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Analysis/BlockFrequencyInfoImpl.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>

#include <cmath>

namespace llforge::analysis {
namespace {

/// Pairs of a block and how often it runs in one call.
nb::tuple block_frequencies(Live<Function> function) {
  Facts &facts = facts_of(function);
  // BlockFrequencyInfo gives only integers, which lose the rarer blocks of a deep nest of loops.
  BlockFrequencyInfoImpl<BasicBlock> frequencies;
  BranchProbabilityInfo probabilities;
  on_large_stack([&] {
    probabilities.calculate(*function, facts.loops, &facts.library, &facts.dominators,
                            &facts.post_dominators());
    frequencies.calculate(*function, probabilities, facts.loops);
  });
  auto entry = frequencies.getFloatingBlockFreq(&function->getEntryBlock());
  return tuple_of(*function, [&](BasicBlock &block) {
    auto ratio = frequencies.getFloatingBlockFreq(&block) / entry;
    return nb::make_tuple(handle_to(function.owner, &block),
                          std::ldexp(double(ratio.getDigits()), ratio.getScale()));
  });
}

const Spellings<TargetTransformInfo::TargetCostKind> cost_kinds{
    "kind of cost",
    {{"throughput", TargetTransformInfo::TCK_RecipThroughput},
     {"latency", TargetTransformInfo::TCK_Latency},
     {"code-size", TargetTransformInfo::TCK_CodeSize},
     {"size-latency", TargetTransformInfo::TCK_SizeAndLatency}}};

/// None where LLVM says that the cost is invalid.
nb::object instruction_cost(Live<Instruction> inst, const TargetSettings &settings,
                            nb::handle kind_object) {
  auto kind = cost_kinds.parse(kind_object);
  facts_around(inst.owner, inst);
  Function &function = *inst->getFunction();
  auto machine = machine_for(settings);
  require_fitting_processor(function, *machine);

  // The cost model reads sizes from the module, which may have left them to the target.
  Module &module = *function.getParent();
  bool lacks_layout = module.getDataLayoutStr().empty();
  if (lacks_layout)
    module.setDataLayout(machine->createDataLayout());
  scope_exit restore([&] {
    if (lacks_layout)
      module.setDataLayout("");
  });

  TargetTransformInfo model = machine->getTargetTransformInfo(function);
  InstructionCost cost;
  std::string reason = "its cost model does not expect these types";
  bool is_known = false;
  try {
    CatchFatalErrors scope;
    is_known = read_without_crashing([&] { cost = model.getInstructionCost(inst.value, kind); });
  } catch (const FatalError &error) {
    reason = error.reason;
  }
  auto is_scalable = [](const Value *value) { return value->getType()->isScalableTy(); };
  if (!is_known && (is_scalable(inst) || any_of(inst->operand_values(), is_scalable)))
    return none();
  if (!is_known)
    fail(ErrorKind::Compile, "LLVM has no cost for ", inst, " on ", settings.triple, ": ", reason);
  return cost.isValid() ? nb::cast(cost.getValue()) : none();
}

} // namespace

void bind_costs(nb::module_ &m) {
  def(m, "block_frequencies", block_frequencies);
  def(m, "instruction_cost", instruction_cost);
}

} // namespace llforge::analysis
