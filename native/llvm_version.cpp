#include "llvm_version.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Config/llvm-config.h>

static_assert(LLVM_VERSION_MAJOR == 22, "this file is where a move to another LLVM starts");

namespace llforge {

ArrayRef<unsigned> branch_opcodes() {
  static constexpr unsigned opcodes[] = {Instruction::Br};
  return opcodes;
}

Instruction *create_branch(BasicBlock *target, Value *condition, BasicBlock *otherwise) {
  return condition ? BranchInst::Create(target, otherwise, condition) : BranchInst::Create(target);
}

Value *branch_condition(Instruction &inst) {
  auto *branch = dyn_cast<BranchInst>(&inst);
  return branch && branch->isConditional() ? branch->getCondition() : nullptr;
}

void register_branch(DomConditionCache &conditions, Instruction &branch) {
  conditions.registerBranch(&cast<BranchInst>(branch));
}

namespace {

unsigned &reserved_space(IndirectBrInst &inst);

/// An explicit instantiation may name a private member.
template <unsigned IndirectBrInst::*member> struct ReachReservedSpace {
  friend unsigned &reserved_space(IndirectBrInst &inst) { return inst.*member; }
};
template struct ReachReservedSpace<&IndirectBrInst::ReservedSpace>;

} // namespace

void add_destination(IndirectBrInst &inst, BasicBlock *block) {
  static WeakVH last_grown;
  if (last_grown != &inst)
    reserved_space(inst) = inst.getNumOperands();
  last_grown = &inst;
  inst.addDestination(block);
}

std::optional<OptimizationLevel> optimization_level(StringRef name) {
  return StringSwitch<std::optional<OptimizationLevel>>(name)
      .Case("O0", OptimizationLevel::O0)
      .Case("O1", OptimizationLevel::O1)
      .Case("O2", OptimizationLevel::O2)
      .Case("O3", OptimizationLevel::O3)
      .Case("Os", OptimizationLevel::Os)
      .Case("Oz", OptimizationLevel::Oz)
      .Default(std::nullopt);
}

bool vectorizes_at(OptimizationLevel level) {
  return level.getSpeedupLevel() > 1 && level != OptimizationLevel::Oz;
}

} // namespace llforge
