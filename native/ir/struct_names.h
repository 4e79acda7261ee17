// Keeping the names of structs when modules are linked.
#pragma once

#include "binding/errors.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Linker/Linker.h>

namespace llforge {

/// The structs of `context` that `source` has too, by the same name and with the same body.
SmallVector<StructType *> structs_in_common(const Module &source, LLVMContext &context);

/// A source comes as a copy read from bitcode, and the reader makes a new struct with a suffix for
/// each name that the context has. LLVM's linker exchanges a struct only for one of its destination
/// that has the same body. This one also exchanges the copies of the `common` structs for those.
class NameKeepingLinker {
public:
  /// `unseen` are structs of the destination that a walk over it would not find.
  NameKeepingLinker(Module &destination, ArrayRef<StructType *> common,
                    ArrayRef<StructType *> unseen);
  ~NameKeepingLinker();

  void link(std::unique_ptr<Module> source, Linker::Flags flags);

private:
  SetVector<StructType *> common;

  /// Opaque structs are never exchanged, so each has a body of its own for the while.
  SetVector<StructType *> opaque;
  std::optional<Linker> linker;
};

} // namespace llforge
