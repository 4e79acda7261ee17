#include "transform/rewriting.h"
#include "ir/inspecting.h"
#include "ir/ir.h"
#include "ir/validity.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/EHPersonalities.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

namespace llforge {

void require_valid(LiveModule &owner, Function &function) {
  if (function.isDeclaration())
    decline(&function, " is a declaration, so it has no body to transform");
  verify_once(owner, function);
}

static bool is_whole(BasicBlock &block) {
  size_t edges = block.empty() || !isa<PHINode>(block.front()) ? 0 : pred_size(&block);
  return block.getTerminator() &&
         all_of(block.phis(), [&](PHINode &phi) { return phi.getNumIncomingValues() == edges; });
}

void require_whole_flow(LiveModule &owner, Function &function) {
  settle_detached(owner);
  uint64_t version = owner.flow_version_of(&function);
  if (owner.bodies.lookup(&function).whole_flow_version == version)
    return;
  if (!is_known_valid(owner, function) && !all_of(function, is_whole))
    require_valid(owner, function); // The verifier has the words.
  owner.bodies[&function].whole_flow_version = version;
}

Function &home_of(Live<Instruction> inst) {
  if (!inst->getParent())
    decline(inst, " is detached; insert it first");
  return *inst->getFunction();
}

void rewrite(LiveModule &owner, Function &function, function_ref<void()> work) {
  owner.enter_part(/*editing=*/true);
  bool was_valid = is_known_valid(owner, function);
  bool was_whole =
      owner.bodies.lookup(&function).whole_flow_version == owner.flow_version_of(&function);
  auto outline = [&] {
    return std::tuple(&owner.module->getFunctionList().back(), function.getAttributes(),
                      function.hasPersonalityFn(), function.hasGC());
  };
  auto before = outline();
  owner.count_body_edit(&function, Change::Blocks);
  ++owner.bodies[&function].flow_edits;
  owner.phis_by_block.reset();
  owner.switch_cases.reset();
  on_large_stack(work);
  if (outline() != before)
    owner.count_addition();
  if (was_valid)
    note_valid(owner, function);
  if (uint64_t version = owner.flow_version_of(&function); was_whole)
    owner.bodies[&function].whole_flow_version = version;
}

/// Debug info is left out, as a copy of it could never be freed.
static void copy_plainly(Function &function, Counterparts &counterparts) {
  Function *copy = Function::Create(function.getFunctionType(), GlobalValue::ExternalLinkage,
                                    function.getAddressSpace(), "", function.getParent());
  copy->copyAttributesFrom(&function);
  ValueToValueMapTy copies;
  auto note = [&](Value &original, Value *made) {
    made->setName(original.getName());
    copies[&original] = counterparts.copies[&original] = made;
  };
  for (auto [argument, made] : zip(function.args(), copy->args()))
    note(argument, &made);
  for (BasicBlock &block : function) {
    auto *made_block = BasicBlock::Create(function.getContext(), "", copy);
    note(block, made_block);
    for (Instruction &inst : block) {
      Instruction *made = inst.clone();
      made->setDebugLoc({});
      for (unsigned kind : {LLVMContext::MD_DIAssignID, LLVMContext::MD_loop})
        made->setMetadata(kind, nullptr);
      made->insertInto(made_block, made_block->end());
      note(inst, made);
    }
  }
  for (Instruction &inst : instructions(copy))
    RemapInstruction(&inst, copies, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
}

std::optional<std::string> rehearse(LiveModule &owner, Function &function,
                                    function_ref<void(const Counterparts &)> work) {
  owner.enter_part(/*editing=*/true);
  Module &module = *owner.module;
  auto added = [&, last = std::prev(module.end())] {
    return make_range(std::next(last), module.end());
  };
  scope_exit clean_up([&] {
    for (Function &each : added())
      each.dropAllReferences();
    for (Function &each : make_early_inc_range(added()))
      each.eraseFromParent();
  });
  on_large_stack([&] {
    Counterparts counterparts;
    copy_plainly(function, counterparts);
    work(counterparts);
  });
  std::string findings;
  raw_string_ostream out(findings);
  if (!read_without_crashing([&] {
        for (Function &each : added())
          if (!each.isDeclaration() && verifyFunction(each, &out))
            break;
      }))
    return "LLVM's verifier would not get through the result";
  if (findings.empty())
    return std::nullopt;
  return message("the result would not be valid (", StringRef(findings).split('\n').first, ")");
}

bool has_funclets(const Function &function) {
  // The verifier takes their pads under any personality that it does not know.
  if (!function.hasPersonalityFn())
    return false;
  EHPersonality personality = classifyEHPersonality(function.getPersonalityFn());
  return isScopedEHPersonality(personality) ||
         (personality == EHPersonality::Unknown && any_of(function, [](const BasicBlock &block) {
            return block.isEHPad() && !block.isLandingPad();
          }));
}

Region::Region(nb::handle objects) {
  for (nb::handle object : to_tuple(objects)) {
    Live<BasicBlock> block(object);
    if (function && block->getParent() != function)
      refuse("the blocks must be of one function, but ", block, " is not in ", function);
    owner = &block.owner;
    function = block->getParent();
    blocks.insert(block);
  }
  if (!function)
    refuse("expected at least one block");
  require_valid(*owner, *function);
}

std::optional<std::string> why_not_duplicable(const Blocks &blocks) {
  for (BasicBlock *block : blocks) {
    if (block->hasAddressTaken())
      return message("the address of ", block, " is taken, and would not lead to a copy");
    for (Instruction &inst : *block) {
      auto *call = dyn_cast<CallBase>(&inst);
      if (call && (call->cannotDuplicate() || call->getIntrinsicID() == Intrinsic::localescape))
        return message("the call of ", call->getCalledOperand(), " must not be duplicated");
      if (inst.getType()->isTokenTy())
        for (User *user : inst.users())
          if (!blocks.contains(cast<Instruction>(user)->getParent()))
            return message("the token ", &inst, " is used outside, and no phi can merge tokens");
    }
  }
  return std::nullopt;
}

TargetLibraryInfo library_of(const Function &function) {
  static auto &known = *new std::map<std::string, TargetLibraryInfoImpl>;
  const Triple &triple = function.getParent()->getTargetTriple();
  return TargetLibraryInfo(known.try_emplace(triple.str(), triple).first->second, &function);
}

} // namespace llforge
