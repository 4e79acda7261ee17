// The one way out of work that cannot finish: the verifier's, the printer's or JIT code's.
//
// A thread's guards nest, and a fault is offered to the innermost alone. One that it does not claim
// goes to the handler that was there before ours, as if llforge were not loaded. Abandoned work
// runs no destructors, so it must hold no lock, and no Python frame may lie between it and its
// guard.
#pragma once

#include "binding/prelude.h"

#include <csetjmp>

namespace llforge::platform {

class Guard {
public:
  enum class Claims { Nothing, BadAddresses };

  /// Returns false if `work` was abandoned. To claim anything, the caller must hold the GIL.
  [[nodiscard]] bool run(function_ref<void()> work, Claims claims);

  /// Leaves the work, from any depth.
  [[noreturn]] void abandon() { _longjmp(place, 1); }

private:
  friend struct FaultHandler;

  jmp_buf place;
  uintptr_t frame; // That of `run`. The stack beneath it is free once the work is abandoned.
  Claims claims;
};

} // namespace llforge::platform
