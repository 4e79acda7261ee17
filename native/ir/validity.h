// Which functions are known to be valid, so that analyses and transformations verify each once.
#pragma once

#include "binding/live_module.h"

namespace llforge {

bool is_known_valid(LiveModule &owner, const Function &function);

/// Records that `function` is valid as it is now.
void note_valid(LiveModule &owner, const Function &function);

/// Raises VerifyError unless `function`, which has a body, is valid.
void verify_once(LiveModule &owner, Function &function);

} // namespace llforge
