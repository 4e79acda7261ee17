// Moving blocks into a function of their own.
#include "ir/cloning.h"
#include "ir/ir.h"
#include "llvm_version.h"
#include "transform/rewriting.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/EHPersonalities.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Statepoint.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

namespace llforge {

static const auto because = declining("cannot outline the blocks");

/// Returns the blocks with the only one that is entered from outside first.
static Blocks with_entry_first(const Blocks &blocks) {
  DominatorTree dominators(*blocks.front()->getParent());
  Blocks ordered;
  for (BasicBlock *block : blocks) {
    if (!dominators.isReachableFromEntry(block))
      because(block, " is unreachable");
    if (block->isEntryBlock() ||
        any_of(predecessors(block), [&](BasicBlock *from) { return !blocks.contains(from); }))
      ordered.insert(block);
  }
  if (ordered.size() > 1)
    because("they have more than one entry: ", ordered[0], " and ", ordered[1]);
  if (ordered.front()->isEHPad())
    because("their entry ", ordered.front(), " is an exception pad");
  ordered.insert_range(blocks);
  return ordered;
}

static bool works_on_frame(const CallBase &call) {
  using namespace Intrinsic;
  return call.hasFnAttr(Attribute::ReturnsTwice) || is_contained({vastart,
                                                                  localescape,
                                                                  localaddress,
                                                                  frameaddress,
                                                                  returnaddress,
                                                                  addressofreturnaddress,
                                                                  sponentry,
                                                                  stacksave,
                                                                  stackrestore,
                                                                  stackprotector,
                                                                  eh_typeid_for,
                                                                  eh_sjlj_setjmp,
                                                                  eh_return_i32,
                                                                  eh_return_i64,
                                                                  eh_unwind_init,
                                                                  eh_dwarf_cfa,
                                                                  gcroot,
                                                                  swift_async_context_addr,
                                                                  experimental_deoptimize,
                                                                  experimental_guard},
                                                                 call.getIntrinsicID());
}

static void require_movable(Instruction &inst, const Blocks &blocks) {
  auto is_outside = [&](Value *value) {
    auto *other = dyn_cast<Instruction>(value);
    return other && !blocks.contains(other->getParent());
  };
  if (auto *call = dyn_cast<CallBase>(&inst)) {
    if (call->isMustTailCall())
      because("a musttail call must end its own function");
    if (works_on_frame(*call))
      because("the call of ", call->getCalledOperand(), " works on the frame of its function");
    if (call->hasInAllocaArgument() || call->hasDeoptState() || isa<GCStatepointInst>(call))
      because("the call of ", call->getCalledOperand(), " needs the frame of its function");
  }
  if (auto *slot = dyn_cast<AllocaInst>(&inst); slot && !slot->isStaticAlloca())
    because("the memory of ", slot, " would be freed on leaving them");
  if (isa<IndirectBrInst>(inst) || (isa<CallBrInst>(inst) && !inst.getType()->isVoidTy()))
    because("they hold ", isa<CallBrInst>(inst) ? "a callbr with outputs" : "an indirectbr");
  if (auto *invoke = dyn_cast<InvokeInst>(&inst);
      invoke && !blocks.contains(invoke->getUnwindDest()))
    because("an invoke unwinds to ", invoke->getUnwindDest(), ", which is not one of them");
  // Results come back on the stack. A ret stays behind, and a phi outside may be split in two.
  auto leaves = [&](User *user) { return is_outside(user) || isa<ReturnInst>(user); };
  if (!fits_on_stack(inst.getType()) && any_of(inst.users(), leaves))
    because(with_type(&inst), ", which cannot be returned, and is used outside");
  if (inst.isTerminator())
    for (BasicBlock *next : successors(&inst))
      for (PHINode &phi : next->phis())
        if (is_outside(&phi) && !fits_on_stack(phi.getType()))
          because("they lead to a phi of ", phi.getType(), ", which cannot be returned");
  for (Value *operand : inst.operand_values())
    if (operand->getType()->isTokenTy() && is_outside(operand))
      because("the token ", operand, " comes from outside, and cannot be passed");
}

static void require_movable(const Blocks &blocks) {
  Function &function = *blocks.front()->getParent();
  if (function.isPresplitCoroutine() || function.hasFnAttribute(Attribute::Naked))
    because(&function, function.isPresplitCoroutine() ? " is a coroutine" : " is naked");
  if (DISubprogram *described = function.getSubprogram(); described && !described->getUnit())
    because("the debug info of ", &function, " does not describe a definition");
  if (has_funclets(function))
    if (ColorVector funclets = colorEHFunclets(function).lookup(blocks.front());
        funclets.size() != 1 || !funclets.front()->isEntryBlock())
      because("they lie in a handler of exceptions");
  for (BasicBlock *block : blocks) {
    if (block->hasAddressTaken())
      because("the address of ", block, " is taken");
    for (Instruction &inst : *block)
      require_movable(inst, blocks);
  }
}

/// The slots stay behind, since they may be used for as long as the function runs.
static void keep_slots_in_new_entry(BasicBlock &entry) {
  auto slots = filter_to_vector(make_pointer_range(entry), IsaPred<AllocaInst>);
  auto *ahead = BasicBlock::Create(entry.getContext(), "", entry.getParent(), &entry);
  for (Instruction *slot : slots)
    slot->moveBefore(*ahead, ahead->end());
  create_branch(&entry, nullptr, nullptr)->insertInto(ahead, ahead->end());
}

/// LLVM moves these markers across the call, and slots into the new function. Either loses the
/// contents of a slot that lives from one run of the blocks to the next.
static void drop_lifetimes(const Blocks &blocks) {
  SmallSetVector<AllocaInst *, 8> slots;
  for (BasicBlock *block : blocks)
    for (Instruction &inst : *block)
      for (Value *operand : inst.operand_values())
        if (auto *slot = dyn_cast<AllocaInst>(operand))
          slots.insert(slot);
  for (AllocaInst *slot : slots)
    for (User *user : make_early_inc_range(slot->users()))
      if (auto *marker = dyn_cast<LifetimeIntrinsic>(user))
        marker->eraseFromParent();
}

static Function *move_out(const Blocks &blocks) {
  Function &function = *blocks.front()->getParent();
  if (blocks.front()->isEntryBlock())
    keep_slots_in_new_entry(*blocks.front());
  drop_lifetimes(blocks);
  for (BasicBlock *block : blocks)
    poison_lost_addresses(*block);
  DominatorTree dominators(function);
  CodeExtractor extractor(blocks.getArrayRef(), &dominators);
  if (!extractor.isEligible())
    because("an exception would leave them other than by unwinding to the caller");
  Function *made = extractor.extractCodeRegion(CodeExtractorAnalysisCache(function));
  if (any_of(instructions(made), [](Instruction &inst) {
        return isa<CallBase>(inst) && cast<CallBase>(inst).isConvergent();
      }))
    made->setConvergent();
  if (function.hasGC())
    made->setGC(function.getGC());
  return made;
}

static nb::object outline(Region region, nb::handle name_object) {
  LiveModule &owner = *region.owner;
  std::string name = to_name(name_object);
  require_free_name(*owner.module, name);
  if (StringRef(name).starts_with("llvm."))
    refuse("a function cannot be named @", name, ", as names in llvm. are LLVM's own");
  Blocks blocks = with_entry_first(region.blocks);
  require_movable(blocks);
  if (auto fault = rehearse(owner, *region.function, [&](const Counterparts &counterpart) {
        move_out(Blocks(from_range, map_range(blocks, std::cref(counterpart))));
      }))
    because(*fault);
  Function *made;
  rewrite(owner, *region.function, [&] {
    made = move_out(blocks);
    made->setName(name);
    if (DISubprogram *described = made->getSubprogram())
      for (unsigned operand : {2, 3}) // Its name, and its linkage name.
        described->replaceOperandWith(operand, MDString::get(owner.llvm(), name));
  });
  return handle_to(owner, made);
}

void bind_outlining(nb::module_ &m) { def(m, "outline", outline); }

} // namespace llforge
