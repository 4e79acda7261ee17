// Aliasing, the bases of pointers, MemorySSA and dependences.
#include "analysis/facts.h"

#include <llvm/Analysis/DependenceAnalysis.h>
#include <llvm/Analysis/MemorySSA.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>

namespace llforge::analysis {
namespace {

MemoryLocation location(Live<Function> function, nb::handle pointer, nb::handle size) {
  Value *value = to_value(function.owner, function, pointer);
  if (!value->getType()->isPointerTy())
    refuse("expected a pointer, but ", with_type(value));
  return MemoryLocation(value, size.is_none()
                                   ? LocationSize::beforeOrAfterPointer()
                                   : LocationSize::precise(to_unsigned(size, 1ull << 60)));
}

MemoryLocation accessed(Live<Function> function, nb::handle object) {
  facts_of(function); // It verifies the function, and so that the instruction is not detached.
  auto *inst = member<Instruction>(function, object);
  if (auto found = MemoryLocation::getOrNone(inst))
    return *found;
  refuse("expected a load, store, cmpxchg, atomicrmw or va_arg, not ", object);
}

unsigned alias(Live<Function> function, const MemoryLocation &first, const MemoryLocation &second) {
  return AliasResult::Kind(facts_of(function).aliases.alias(first, second));
}

/// What `pointer` is directly made from, if it points into the same object as that.
std::optional<PointerBase> step_back(Value *pointer, const DataLayout &layout) {
  APInt offset(layout.getIndexTypeSizeInBits(pointer->getType()), 0);
  if (auto *gep = dyn_cast<GEPOperator>(pointer)) {
    bool is_constant = gep->accumulateConstantOffset(layout, offset);
    return PointerBase{gep->getPointerOperand(),
                       is_constant ? std::optional(offset) : std::nullopt};
  }
  Value *source = nullptr;
  bool keeps_address = true;
  if (isa<BitCastOperator, AddrSpaceCastOperator>(pointer)) {
    source = cast<Operator>(pointer)->getOperand(0);
  } else if (auto *alias = dyn_cast<GlobalAlias>(pointer); alias && !alias->isInterposable()) {
    source = alias->getAliasee();
  } else if (auto *phi = dyn_cast<PHINode>(pointer); phi && phi->getNumIncomingValues() == 1) {
    source = phi->getIncomingValue(0);
  } else if (auto *call = dyn_cast<CallBase>(pointer)) {
    source = getArgumentAliasingToReturnedPointer(call, /*MustPreserveNullness=*/false);
    keeps_address = call->getIntrinsicID() != Intrinsic::ptrmask;
  }
  if (!source || !source->getType()->isPointerTy())
    return std::nullopt;
  return PointerBase{source, keeps_address ? std::optional(offset) : std::nullopt};
}

nb::tuple pointer_base(Live<Value> pointer) {
  if (!pointer->getType()->isPointerTy())
    refuse("expected a pointer, but ", with_type(pointer));
  const DataLayout &layout = pointer.owner.module->getDataLayout();
  DenseMap<Value *, PointerBase> own;
  auto &known =
      isa<Instruction>(*pointer) ? facts_around(pointer.owner, pointer)->pointer_bases : own;

  // A circle, which unreachable code may have, ends at an entry that has no offset yet.
  SmallVector<std::pair<Value *, PointerBase>> path;
  for (Value *value = pointer; known.try_emplace(value, PointerBase{value, {}}).second;) {
    if (auto step = step_back(value, layout))
      value = path.emplace_back(value, *step).second.base;
    else
      known[value].offset = APInt(layout.getIndexTypeSizeInBits(value->getType()), 0);
  }
  for (auto &[value, step] : reverse(path)) {
    PointerBase found = known[step.base];
    if (found.offset && step.offset)
      found.offset = found.offset->sextOrTrunc(step.offset->getBitWidth()) + *step.offset;
    else
      found.offset.reset();
    known[value] = found;
  }
  PointerBase found = known[pointer];
  return nb::make_tuple(from_value(pointer.owner, found.base),
                        found.offset ? from_apint(*found.offset, /*is_signed=*/true) : none());
}

nb::object clobber(Live<Function> function, nb::handle object) {
  Facts &facts = facts_of(function);
  auto *inst = member<Instruction>(function, object);
  MemoryAccess *found = deeply([&]() -> MemoryAccess * {
    if (!facts.memory_ssa)
      facts.memory_ssa = std::make_shared<MemorySSA>(*function, &facts.aliases, &facts.dominators);
    MemoryUseOrDef *access = facts.memory_ssa->getMemoryAccess(inst);
    if (!access)
      return nullptr;
    if (!facts.dominators.isReachableFromEntry(inst->getParent()))
      return facts.memory_ssa->getLiveOnEntryDef();
    // A fence or a pad is ordered with every write, which LLVM says by giving it back.
    MemoryAccess *nearest = facts.memory_ssa->getWalker()->getClobberingMemoryAccess(access);
    return nearest == access ? access->getDefiningAccess() : nearest;
  });
  if (!found)
    refuse(object, " neither reads nor writes memory, so nothing clobbers it");
  if (auto *definition = dyn_cast<MemoryDef>(found))
    return handle_to(function.owner, definition->getMemoryInst()); // Null for the entry.
  return handle_to(function.owner, found->getBlock());
}

/// Null if there is none. LLVM's tests need accesses of a fixed size that can be reached.
std::unique_ptr<Dependence> find_dependence(Facts &facts, Instruction *first, Instruction *second) {
  auto is_reached = [&](Instruction *inst) {
    return facts.dominators.isReachableFromEntry(inst->getParent());
  };
  auto is_scalable = [](Instruction *inst) {
    return isa<LoadInst, StoreInst>(inst) && getLoadStoreType(inst)->isScalableTy();
  };
  if (!is_reached(first) || !is_reached(second) || !first->mayReadOrWriteMemory() ||
      !second->mayReadOrWriteMemory())
    return nullptr;
  if (!is_scalable(first) && !is_scalable(second))
    return DependenceInfo(first->getFunction(), &facts.aliases, &facts.evolution, &facts.loops)
        .depends(first, second);
  auto whole_object = [](Instruction *inst) {
    return MemoryLocation::getBeforeOrAfter(getLoadStorePointerOperand(inst),
                                            inst->getAAMetadata());
  };
  auto is_plain = [](Instruction *inst) {
    return isa<LoadInst, StoreInst>(inst) && !inst->isAtomic() && !inst->isVolatile();
  };
  BatchAAResults aliases(facts.aliases);
  aliases.enableCrossIterationMode();
  bool runs_once = first == second && !facts.loops.getLoopFor(first->getParent());
  if (is_plain(first) && is_plain(second) &&
      (runs_once || aliases.isNoAlias(whole_object(first), whole_object(second))))
    return nullptr;
  return std::make_unique<Dependence>(first, second, SCEVUnionPredicate({}, facts.evolution));
}

/// None, or the kind and, for each loop around both, a mask of directions and the distance.
nb::object dependence(Live<Instruction> first, nb::handle second_object) {
  Facts &facts = *facts_around(first.owner, first);
  auto *second = member<Instruction>(first->getFunction(), second_object);
  auto found = deeply([&] { return find_dependence(facts, first, second); });
  if (!found)
    return none();
  Loop *common = facts.loops.getLoopFor(first->getParent());
  while (common && !common->contains(second))
    common = common->getParentLoop();
  auto level = [&](unsigned depth) {
    bool is_known = depth <= found->getLevels();
    auto *distance = is_known ? dyn_cast_or_null<SCEVConstant>(found->getDistance(depth)) : nullptr;
    return nb::make_tuple(is_known ? found->getDirection(depth)
                                   : unsigned(Dependence::DVEntry::ALL),
                          distance ? from_apint(distance->getAPInt(), /*is_signed=*/true) : none());
  };
  const char *kind = found->isFlow()     ? "flow"
                     : found->isOutput() ? "output"
                     : found->isAnti()   ? "anti"
                                         : "input";
  return nb::make_tuple(kind, tuple_of(seq(1u, 1 + (common ? common->getLoopDepth() : 0)), level));
}

} // namespace

void bind_memory(nb::module_ &m) {
  def(m, "alias",
      [](Live<Function> f, nb::handle p, nb::handle p_size, nb::handle q, nb::handle q_size) {
        return alias(f, location(f, p, p_size), location(f, q, q_size));
      });
  def(m, "accesses_alias", [](Live<Function> f, nb::handle first, nb::handle second) {
    return alias(f, accessed(f, first), accessed(f, second));
  });
  def(m, "mod_ref", [](Live<Function> f, nb::handle inst, nb::handle pointer, nb::handle size) {
    return unsigned(facts_of(f).aliases.getModRefInfo(member<Instruction>(f, inst),
                                                      location(f, pointer, size)));
  });
  def(m, "pointer_base", pointer_base);
  def(m, "clobber", clobber);
  def(m, "dependence", dependence);
}

} // namespace llforge::analysis
