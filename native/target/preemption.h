// Which symbols code may take to be near.
#pragma once

#include "binding/prelude.h"

namespace llforge {

/// The front end may have assumed another kind of output, in which these symbols would be near.
inline void loosen_symbols(Module &module, bool for_shared_library) {
  if (for_shared_library && module.getPIELevel() != PIELevel::Default)
    module.setModuleFlag(Module::Max, "PIE Level", uint32_t(PIELevel::Default));
  for (GlobalValue &global : module.global_values())
    if (!global.isImplicitDSOLocal() && (for_shared_library || global.isDeclaration()))
      global.setDSOLocal(false);
}

} // namespace llforge
