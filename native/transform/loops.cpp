// Unrolling and peeling.
#include "ir/cloning.h"
#include "llvm_version.h"
#include "platform/stacks.h"
#include "transform/rewriting.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LoopPeel.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

namespace llforge {
namespace {

constexpr uint64_t most_instructions_made = 1'000'000;

/// A loop in the form that LLVM's utilities assume, with the analyses that they keep up.
struct CanonicalLoop {
  explicit CanonicalLoop(BasicBlock &header)
      : function(*header.getParent()), library(library_of(function)), assumptions(function),
        dominators(function), loops(dominators), loop(loops.getLoopFor(&header)),
        evolution(function, library, assumptions, dominators, loops) {
    for (BasicBlock *block : loop->blocks())
      poison_lost_addresses(*block);
    give_one_latch();
    Loop *outermost = loop->getOutermostLoop();
    simplifyLoop(outermost, &dominators, &loops, nullptr, &assumptions, nullptr,
                 /*PreserveLCSSA=*/false);
    formLCSSARecursively(*loop->getOutermostLoop(), dominators, &loops, nullptr);
  }

  /// With several, LLVM might make two loops of it. And it needs a `br` that goes back or leaves.
  void give_one_latch() {
    BasicBlock *latch = loop->getLoopLatch();
    if (latch && is_contained(branch_opcodes(), latch->getTerminator()->getOpcode()) &&
        (!branch_condition(*latch->getTerminator()) || loop->isLoopExiting(latch)))
      return;
    MDNode *hints = loop->getLoopID();
    SmallVector<BasicBlock *> latches;
    loop->getLoopLatches(latches);
    Blocks distinct(from_range, latches);
    SplitBlockPredecessors(loop->getHeader(), distinct.getArrayRef(), ".latch", &dominators,
                           &loops);
    if (hints)
      loop->setLoopID(hints);
  }

  uint64_t size() const {
    uint64_t instructions = 0;
    for (BasicBlock *block : loop->blocks())
      instructions += block->size();
    return instructions;
  }

  Function &function;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  DominatorTree dominators;
  LoopInfo loops;
  Loop *loop;
  ScalarEvolution evolution;
};

using Because = function_ref<void(const std::string &)>;

void require_room(const CanonicalLoop &canonical, uint64_t copies, Because because) {
  if (copies * canonical.size() > most_instructions_made)
    because(message("that makes more than ", most_instructions_made,
                    " instructions, which is llforge's limit"));
}

void unroll(CanonicalLoop &canonical, unsigned count, Because because) {
  auto &[function, library, assumptions, dominators, loops, loop, evolution] = canonical;
  if (unsigned most_trips = evolution.getSmallConstantMaxTripCount(loop))
    count = std::min(count, most_trips);
  require_room(canonical, count, because);
  UnrollLoopOptions options{};
  options.Count = count;
  options.Force = true;
  options.Heart = getLoopConvergenceHeart(loop);
  TargetTransformInfo costs(function.getDataLayout());
  OptimizationRemarkEmitter remarks(&function, nullptr);
  if (UnrollLoop(loop, options, &loops, &evolution, &dominators, &assumptions, &costs, &remarks,
                 /*PreserveLCSSA=*/true) == LoopUnrollResult::Unmodified)
    because("it cannot be given one entry and one latch");
}

void peel(CanonicalLoop &canonical, unsigned count, Because because) {
  auto &[function, library, assumptions, dominators, loops, loop, evolution] = canonical;
  require_room(canonical, count, because);
  if (!canPeel(loop))
    because("it shares an exit with other code, and that edge cannot be split");
  ValueToValueMapTy copies;
  peelLoop(loop, count, /*PeelLast=*/false, &loops, &evolution, dominators, &assumptions,
           /*PreserveLCSSA=*/true, copies);
}

void require_copyable(BasicBlock &header, Because because) {
  DominatorTree dominators(*header.getParent());
  LoopInfo loops(dominators);
  if (!loops.isLoopHeader(&header))
    because("that block heads no loop");
  if (header.isEHPad())
    because("it is entered by exceptions");
  Blocks blocks(from_range, loops.getLoopFor(&header)->blocks());
  if (auto reason = why_not_duplicable(blocks))
    because(*reason);
  for (BasicBlock *block : concat<BasicBlock *const>(blocks, to_vector(predecessors(&header))))
    if (isa<IndirectBrInst>(block->getTerminator()))
      because(message(block, " ends with an indirectbr, whose edges cannot be changed"));
}

template <auto change>
void copy_iterations(const char *verb, Live<BasicBlock> header, unsigned count) {
  auto because = [&](const std::string &reason) {
    decline("cannot ", verb, " the loop at ", header, ": ", reason);
  };
  auto run = [&](BasicBlock &start) {
    CanonicalLoop canonical(start);
    change(canonical, count, because);
  };
  Function &function = *header->getParent();
  require_valid(header.owner, function);
  on_large_stack([&] { require_copyable(*header, because); });
  if (auto fault = rehearse(header.owner, function, [&](const Counterparts &counterpart) {
        run(*counterpart(header.value));
      }))
    because(*fault);
  rewrite(header.owner, function, [&] { run(*header); });
}

} // namespace

void bind_loops(nb::module_ &m) {
  def(m, "unroll_loop", [](Live<BasicBlock> header, unsigned count) {
    copy_iterations<unroll>("unroll", header, count);
  });
  def(m, "peel_loop", [](Live<BasicBlock> header, unsigned count) {
    copy_iterations<peel>("peel", header, count);
  });
}

} // namespace llforge
