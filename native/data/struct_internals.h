#pragma once

#include <llvm/IR/DerivedTypes.h>

namespace llforge {

/// Reaches the protected members that make a struct opaque again; LLVM has no call for it.
struct StructInternals : StructType {
  static void remove_body(StructType *type) {
    Type *base = type;
    (base->*&StructInternals::setSubclassData)(0);
    base->*&StructInternals::NumContainedTys = 0;
  }
};

} // namespace llforge
