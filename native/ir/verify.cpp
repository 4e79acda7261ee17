#include "ir/ir.h"

#include <llvm/IR/Verifier.h>

namespace llforge {

/// The verifier's report does not say which function it is about, so they are tried one by one.
[[noreturn]] static void raise_findings(Module &module, StringRef findings) {
  constexpr size_t longest_report = 4000;
  auto broken =
      find_if(module, [](Function &f) { return !f.isDeclaration() && verifyFunction(f); });
  fail("VerifyError", "invalid IR", broken == module.end() ? "" : message(" in ", &*broken), ": ",
       findings.take_front(longest_report).rtrim(), findings.size() > longest_report ? "..." : "");
}

void verify(Module &module, bool *broken_debug_info) {
  std::string findings;
  raw_string_ostream out(findings);
  if (verifyModule(module, &out, broken_debug_info))
    raise_findings(module, findings);
}

/// Passes follow uses, and would crash on a user that is in no block.
static void settle_detached(Owner &owner) {
  for (bool dropped = true; std::exchange(dropped, false);)
    for (Instruction *inst : to_vector(make_first_range(owner.detached)))
      if (!inst->hasValueHandle() && inst->use_empty()) {
        owner.detached.erase(inst);
        inst->deleteValue();
        dropped = true;
      }
  for (auto [inst, function] : owner.detached)
    fail("VerifyError", "invalid IR in ", function, ": ", inst,
         " is detached; insert it or erase it");
}

void verify(Owner &owner) {
  if (owner.verified_at == owner.context->edits)
    return;
  settle_detached(owner);
  verify(*owner.module);
  owner.verified_at = owner.context->edits;
}

void bind_verify(nb::module_ &m) {
  def(m, "verify", [](Reading module) { verify(module.owner); });
  def(m, "verify_function", [](Live<Function> function) {
    settle_detached(function.owner);
    std::string findings;
    raw_string_ostream out(findings);
    if (verifyFunction(*function, &out))
      fail("VerifyError", "invalid IR in ", function, ": ", StringRef(findings).rtrim());
  });
}

} // namespace llforge
