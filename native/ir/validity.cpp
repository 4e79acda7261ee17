#include "ir/validity.h"
#include "ir/ir.h"

namespace llforge {

bool is_known_valid(LiveModule &owner, const Function &function) {
  return owner.bodies.lookup(&function).valid_version == owner.version_of(&function);
}

void note_valid(LiveModule &owner, const Function &function) {
  uint64_t version = owner.version_of(&function);
  owner.bodies[&function].valid_version = version;
}

/// For one function, the verifier goes through the debug info of its whole unit. So where many are
/// asked about, it is quicker to verify the module now and then.
static void verify_all_if_quicker(LiveModule &owner, const Function &function) {
  constexpr uint64_t first_time = 16;
  if (!function.getSubprogram())
    return;
  if (uint64_t count = ++owner.lone_verifications; count >= first_time && isPowerOf2_64(count))
    try {
      verify(owner);
    } catch (const Failure &) { // The fault may lie in a function that does not matter here.
    }
}

void verify_once(LiveModule &owner, Function &function) {
  if (is_known_valid(owner, function))
    return;
  owner.enter(/*editing=*/false);
  verify_all_if_quicker(owner, function);
  if (owner.verified_at == owner.context->edits)
    for (Function &each : *owner.module)
      note_valid(owner, each);
  else
    verify(owner, function);
  note_valid(owner, function);
}

} // namespace llforge
