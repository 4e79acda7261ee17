#pragma once

namespace llforge {

/// Counts the options that have been set, for caches of what LLVM derives from them.
unsigned options_set();

} // namespace llforge
