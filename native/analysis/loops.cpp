// Natural loops, each named by its header, and their trip counts.
#include "analysis/facts.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>

namespace llforge::analysis {
namespace {

struct LiveLoop {
  explicit LiveLoop(nb::handle object) {
    if (Handle *handle = as_handle(object); handle && handle->owner->module && !handle->value)
      raise_stale();
    Live<BasicBlock> header(object);
    owner = &header.owner;
    facts = facts_around(*owner, header);
    loop = facts ? facts->loops.getLoopFor(header) : nullptr;
    if (!loop || loop->getHeader() != header.value)
      raise_stale();
  }

  [[noreturn]] static void raise_stale() {
    fail(ErrorKind::StaleHandle, "an edit has removed this loop, or given it another header");
  }

  LiveModule *owner;
  Facts *facts;
  Loop *loop;
};

nb::object header_of(LiveModule &owner, Loop *loop) {
  return handle_to(owner, loop ? loop->getHeader() : nullptr);
}

/// Each loop's blocks from the header on, outer loops first.
nb::tuple loop_forest(Live<Function> function) {
  auto handle = [&](BasicBlock *block) { return handle_to(function.owner, block); };
  return tuple_of(facts_of(function).loops.getLoopsInPreorder(),
                  [&](Loop *loop) { return tuple_of(loop->blocks(), handle); });
}

bool loop_contains(LiveLoop live, Live<BasicBlock> block) {
  return live.loop->contains(block.value);
}

const SCEV *backedge_count(LiveLoop live, ScalarEvolution::ExitCountKind kind) {
  return deeply([&] { return live.facts->evolution.getBackedgeTakenCount(live.loop, kind); });
}

/// How often the back edge is taken, exactly or at most; None where that is not a known constant.
nb::object constant_backedge_count(LiveLoop live, bool at_most) {
  auto *constant = dyn_cast<SCEVConstant>(
      backedge_count(live, at_most ? ScalarEvolution::ConstantMaximum : ScalarEvolution::Exact));
  return constant ? from_apint(constant->getAPInt(), /*is_signed=*/false) : none();
}

nb::object backedge_formula(LiveLoop live) {
  const SCEV *count = backedge_count(live, ScalarEvolution::Exact);
  // A formula prints as a tree, which grows exponentially where its parts are shared.
  if (isa<SCEVCouldNotCompute>(count) || count->getExpressionSize() > 10000)
    return none();
  return from_text(print_safely([&](raw_ostream &out) { out << *count; }));
}

} // namespace

void bind_loops(nb::module_ &m) {
  def(m, "loop_forest", loop_forest);
  def(m, "loop_header", [](LiveLoop live) { return header_of(*live.owner, live.loop); });
  def(m, "loop_depth", [](LiveLoop live) { return live.loop->getLoopDepth(); });
  def(m, "loop_parent",
      [](LiveLoop live) { return header_of(*live.owner, live.loop->getParentLoop()); });
  def(m, "loop_children", [](LiveLoop live) {
    return tuple_of(*live.loop, [&](Loop *child) { return header_of(*live.owner, child); });
  });
  def(m, "loop_blocks", [](LiveLoop live) {
    return tuple_of(live.loop->blocks(),
                    [&](BasicBlock *block) { return handle_to(*live.owner, block); });
  });
  def(m, "loop_contains", loop_contains);
  def(m, "constant_backedge_count", constant_backedge_count);
  def(m, "backedge_formula", backedge_formula);
}

} // namespace llforge::analysis
