#include "ir/hazards.h"
#include "ir/inspecting.h"
#include "ir/ir.h"
#include "passes/guards.h"

#include <llvm/IR/Verifier.h>

namespace llforge {

[[noreturn]] static void raise_findings(const Function *function, StringRef findings) {
  constexpr size_t longest_report = 4000;
  fail(ErrorKind::Verify, "invalid IR", function ? message(" in ", function) : "", ": ",
       findings.take_front(longest_report).rtrim(), findings.size() > longest_report ? "..." : "");
}

static void run_verifier(Module &module, bool *broken_debug_info) {
  on_large_stack([&] {
    std::string findings;
    raw_string_ostream out(findings);
    if (!verifyModule(module, &out, broken_debug_info))
      return;
    // The report does not say which function it is about, so they are tried one by one.
    auto broken =
        find_if(module, [](Function &f) { return !f.isDeclaration() && verifyFunction(f); });
    raise_findings(broken == module.end() ? nullptr : &*broken, findings);
  });
}

void verify(Module &module, bool *broken_debug_info) {
  check_metadata(module);
  run_verifier(module, broken_debug_info);
}

/// A live module cannot be tried in a worker, since only a valid one can be sent there.
static void verify_live(function_ref<void()> work) {
  auto with_reason = [&] {
    try {
      CatchFatalErrors scope;
      work();
    } catch (const FatalError &error) { // As for a garbage collector that LLVM does not know.
      raise_findings(nullptr, error.reason);
    }
  };
  if (!read_without_crashing(with_reason))
    fail(ErrorKind::Verify, "invalid IR, so malformed that LLVM's verifier cannot finish; look for "
                            "metadata that lacks an operand or has one of the wrong kind");
}

void drop_forgotten(LiveModule &owner) {
  if (!owner.detached.empty()) { // Their handles would count as the user's.
    owner.phis_by_block.reset();
    owner.switch_cases.reset();
  }
  for (bool dropped = true; std::exchange(dropped, false);)
    for (Instruction *inst : to_vector(make_first_range(owner.detached)))
      if (!inst->hasValueHandle() && inst->use_empty()) {
        owner.detached.erase(inst);
        inst->deleteValue();
        dropped = true;
      }
}

void settle_detached(LiveModule &owner) {
  drop_forgotten(owner);
  for (auto [inst, function] : owner.detached)
    raise_findings(function, message(inst, " is detached; insert it or erase it"));
}

void verify(LiveModule &owner) {
  if (owner.verified_at == owner.context->edits)
    return;
  settle_detached(owner);
  verify_live([&] {
    if (owner.context->may_hold_metadata)
      check_metadata(*owner.module);
    run_verifier(*owner.module, nullptr);
  });
  owner.verified_at = owner.context->edits;
}

void verify(LiveModule &owner, Function &function) {
  settle_detached(owner);
  verify_live([&] {
    check_metadata(*owner.module, &function);
    std::string findings;
    raw_string_ostream out(findings);
    if (verifyFunction(function, &out))
      raise_findings(&function, findings);
  });
}

void bind_verify(nb::module_ &m) {
  def(m, "verify", [](Reading module) { verify(module.owner); });
  def(m, "verify_function", [](Live<Function> function) { verify(function.owner, *function); });
}

} // namespace llforge
