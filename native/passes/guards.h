// What keeps LLVM's passes from ending the process.
#pragma once

#include "binding/handles.h"

#include <llvm/Target/TargetMachine.h>

namespace llforge {

/// Thrown through LLVM's frames, whose destructors do not run: what they were working on is broken.
struct FatalError {
  std::string reason;
};

/// While it lives, LLVM's fatal errors on this thread throw FatalError, or no longer do.
class CatchFatalErrors {
public:
  explicit CatchFatalErrors(bool catching = true);
  ~CatchFatalErrors();

private:
  bool before;
  const void *stack_trace;
};

/// Raises CompileError if the CPU or features that `function` asks for do not fit the machine.
void require_fitting_processor(const Function &function, const TargetMachine &machine);

/// Raises CompileError for what the verifier accepts, but passes are known to exit on.
void require_optimizable(const Function &function, const TargetMachine &machine);

/// Raises VerifyError unless `function` is valid, whatever state the rest of its module is in.
inline void verify_alone(LiveModule &owner, Function &function) {
  if (owner.verified_at != owner.context->edits)
    handle_to(owner, &function).attr("verify")();
}

} // namespace llforge
