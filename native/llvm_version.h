// What is known to differ in LLVM 23. The rest of the core uses these functions, so that llforge's
// `Br` and its levels "s" and "z" keep their meaning. CONTRIBUTING.md has the steps of an upgrade.
#pragma once

#include "binding/prelude.h"

#include <llvm/Analysis/DomConditionCache.h>
#include <llvm/Passes/OptimizationLevel.h>

namespace llforge {

// LLVM 23 splits `br` into two classes, with their operands in another order.

/// The opcodes that are written `br`.
ArrayRef<unsigned> branch_opcodes();

/// `condition` and `otherwise` are null for an unconditional branch.
Instruction *create_branch(BasicBlock *target, Value *condition, BasicBlock *otherwise);

/// Null unless `inst` is a conditional branch.
Value *branch_condition(Instruction &inst);

/// `branch` must be conditional.
void register_branch(DomConditionCache &conditions, Instruction &branch);

// LLVM 22's copy of an `indirectbr` does not know how much room its operands have.

void add_destination(IndirectBrInst &inst, BasicBlock *block);

// LLVM 23 has no pipelines for size. There, those are O2 on functions marked optsize or minsize.

/// For "O0" to "O3", "Os" and "Oz".
std::optional<OptimizationLevel> optimization_level(StringRef name);

/// Whether clang vectorises at this level.
bool vectorizes_at(OptimizationLevel level);

} // namespace llforge
