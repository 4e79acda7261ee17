// The variables in which a function keeps the addresses of its own blocks, for computed gotos.
#pragma once

#include "binding/errors.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

namespace llforge {

/// The variables whose initializers lead to the address of one of its blocks.
SmallVector<GlobalVariable *> variables_with_labels_of(Function &function);

/// LLVM's cloner leaves a copy of a function with the original's tables, so that it jumps into the
/// original. This gives it tables of its own.
class LabelTables {
public:
  /// Finds them. Raises OperandError if a copy could not be kept from the original's blocks.
  /// `bound` are the constants that the copy gets in place of arguments.
  LabelTables(Function &function, ArrayRef<Constant *> bound);

  /// Adds empty copies to the module and to `copies`, before the function is cloned.
  void declare(StringRef suffix, ValueToValueMapTy &copies) const;

  /// Fills them, once `copies` has the blocks.
  void define(ValueToValueMapTy &copies) const;

private:
  bool is_private_state(const GlobalVariable &variable) const;

  Function &function;
  SetVector<GlobalValue *> tables; // Variables, and aliases of them.
};

} // namespace llforge
