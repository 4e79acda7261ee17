#include "passes/guards.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/PrettyStackTrace.h>

namespace llforge {

static thread_local bool catching_fatal_errors = false;

/// Stays installed, as other threads may rely on it. When it returns, LLVM ends the process.
static void on_fatal_error(void *, const char *reason, bool) {
  if (catching_fatal_errors)
    throw FatalError{StringRef(reason).trim().str()};
  errs() << "LLVM ERROR: " << reason << "\n";
}

CatchFatalErrors::CatchFatalErrors(bool catching)
    : before(std::exchange(catching_fatal_errors, catching)), stack_trace(SavePrettyStackState()) {
  remove_fatal_error_handler();
  install_fatal_error_handler(on_fatal_error);
}

CatchFatalErrors::~CatchFatalErrors() {
  catching_fatal_errors = before;
  RestorePrettyStackState(stack_trace);
}

/// Making the subtarget touches no IR, so nothing is lost if LLVM gives up here.
void require_fitting_processor(const Function &function, const TargetMachine &machine) {
  try {
    CatchFatalErrors scope;
    machine.getSubtargetImpl(function);
  } catch (const FatalError &error) {
    std::string attributes;
    for (const char *name : {"target-cpu", "tune-cpu", "target-features"})
      if (function.hasFnAttribute(name))
        attributes += " " + function.getFnAttribute(name).getAsString();
    fail(ErrorKind::Compile, &function, attributes, " does not fit ",
         machine.getTargetTriple().str(), ": ", error.reason);
  }
}

static void require_one_final_suspend(const Function &function) {
  auto is_final_suspend = [](const Instruction &inst) {
    auto *call = dyn_cast<IntrinsicInst>(&inst);
    if (!call || call->getIntrinsicID() != Intrinsic::coro_suspend)
      return false;
    auto *is_final = dyn_cast<ConstantInt>(call->getArgOperand(1));
    return !is_final || is_final->isOne();
  };
  if (function.isPresplitCoroutine() && count_if(instructions(function), is_final_suspend) > 1)
    fail(ErrorKind::Compile, "the coroutine ", &function, " has more than one final suspend");
}

/// Passes take an unmarked coroutine for a finished one, and strip it of what makes it a coroutine.
static void require_marked_coroutine(const Function &function) {
  if (function.isPresplitCoroutine() ||
      !Intrinsic::getDeclarationIfExists(function.getParent(), Intrinsic::coro_id))
    return;
  bool has_id = false, awaits_splitting = false;
  for (const Instruction &inst : instructions(function))
    if (auto *call = dyn_cast<IntrinsicInst>(&inst)) {
      has_id |= call->getIntrinsicID() == Intrinsic::coro_id;
      awaits_splitting |=
          is_contained({Intrinsic::coro_suspend, Intrinsic::coro_size, Intrinsic::coro_align},
                       call->getIntrinsicID());
    }
  if (has_id && awaits_splitting)
    fail(ErrorKind::Compile, "the coroutine ", &function,
         " lacks the attribute presplitcoroutine, without which no pass lowers it");
}

void require_optimizable(const Function &function, const TargetMachine &machine) {
  if (function.isDeclaration())
    return;
  require_fitting_processor(function, machine);
  require_marked_coroutine(function);
  require_one_final_suspend(function);
}

} // namespace llforge
