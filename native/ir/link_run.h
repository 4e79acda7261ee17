// LLVM's linker goes through all of its destination at each link. This spares a run of links that.
#pragma once

#include "binding/live_module.h"

namespace llforge {

/// One link, which continues a run if nothing has edited the module since the last.
///
/// The linker finds globals by name. It walks the module's lists only for structs, which a run
/// gathers as it goes, and for the members of comdats that are replaced. So unless a comdat may be,
/// the lists are empty while it works.
class LinkRun {
public:
  /// To be made before the link counts as an edit.
  explicit LinkRun(LiveModule &owner);

  void note_source(const Module &source);

  /// Calls `work` with the structs that are out of the linker's sight.
  void link(function_ref<void(ArrayRef<StructType *>)> work);

private:
  LiveModule &owner;
  bool continues;
  bool may_replace_comdats = false;
};

} // namespace llforge
