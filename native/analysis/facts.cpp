#include "analysis/facts.h"
#include "ir/validity.h"

#include <list>

namespace llforge::analysis {

Facts::Facts(Function &f, uint64_t version)
    : function(&f), version(version), library_info(f.getParent()->getTargetTriple()),
      library(library_info, &f), assumptions(f), dominators(f), loops(dominators),
      evolution(f, library, assumptions, dominators, loops),
      values(&assumptions, &f.getDataLayout()),
      basic_aliases(f.getDataLayout(), f, library, assumptions, &dominators),
      typed_aliases(f.hasFnAttribute(Attribute::SanitizeType)), aliases(library) {
  aliases.addAAResult(basic_aliases);
  aliases.addAAResult(scoped_aliases);
  aliases.addAAResult(typed_aliases);
}

PostDominatorTree &Facts::post_dominators() {
  if (!lazy_post_dominators)
    lazy_post_dominators.emplace(*cast<Function>(function));
  return *lazy_post_dominators;
}

/// Keeps the facts of the last few functions. Their value handles let them outlive their IR.
Facts &facts_of(LiveModule &owner, Function &function) {
  constexpr size_t most_kept = 4;
  static auto &kept = *new std::list<Facts>;
  uint64_t version = owner.version_of(&function);
  auto found = find_if(kept, [&](Facts &facts) { return facts.function == &function; });
  if (found != kept.end() && found->version == version) {
    kept.splice(kept.begin(), kept, found);
    return kept.front();
  }
  if (found != kept.end())
    kept.erase(found);
  if (function.isDeclaration())
    refuse(&function, " is a declaration, so it has no body to analyse");
  owner.enter(/*editing=*/false);
  settle_detached(owner);
  verify_once(owner, function);
  if (kept.size() == most_kept)
    kept.pop_back();
  return kept.emplace_front(function, version);
}

Facts *facts_around(LiveModule &owner, Value *value) {
  if (auto *inst = dyn_cast<Instruction>(value); inst && !inst->getParent())
    fail(ErrorKind::Verify, inst, " is detached; insert it before analysing it");
  Function *function = function_of(owner, value);
  return function ? &facts_of(owner, *function) : nullptr;
}

} // namespace llforge::analysis

namespace llforge {

void bind_analyses(nb::module_ &m) {
  using namespace analysis;
  def(m, "check_analysable", [](Live<Function> function) { facts_of(function); });
  for (auto bind :
       {bind_dominators, bind_loops, bind_evolution, analysis::bind_memory, bind_integers,
        bind_call_graph, bind_costs, bind_variables, bind_addresses, bind_demangling})
    bind(m);
}

} // namespace llforge
