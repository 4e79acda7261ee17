// The WebAssembly back end reads its kind of exceptions from options that the whole process shares.
#pragma once

#include "target/settings.h"

#include <mutex>

namespace llforge {

/// While it lives, those options are as the settings want them, and no other thread makes or runs
/// a machine for WebAssembly. For other targets it does nothing.
class WasmSwitches {
public:
  explicit WasmSwitches(const TargetSettings &settings);
  ~WasmSwitches();

private:
  std::unique_lock<std::recursive_mutex> lock;
  bool had_exceptions = false;
  bool had_legacy_instructions = false;
};

/// Whether the user has set the option that turns `invoke` into calls of Emscripten's JavaScript.
bool lowers_exceptions_for_emscripten();

} // namespace llforge
