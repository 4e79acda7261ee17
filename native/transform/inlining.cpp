// Inlining one call, whatever it costs.
#include "ir/cloning.h"
#include "transform/rewriting.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/InstIterator.h>

namespace llforge {

/// The function that a call is sure to run, behind aliases.
static Function &callee_of(CallBase &call) {
  Value *callee = call.getCalledOperand();
  auto because = declining("cannot inline the call of ", callee);
  if (call.isInlineAsm())
    decline("cannot inline a call of assembly");
  // A circle of aliases is invalid, but only the caller has been verified.
  for (SmallPtrSet<Value *, 4> seen; isa<GlobalValue>(callee) && seen.insert(callee).second;) {
    auto *global = cast<GlobalValue>(callee);
    if (global->isDeclaration())
      because("it is a declaration");
    if (GlobalValue::isInterposableLinkage(global->getLinkage()))
      because("its linkage lets the linker take another definition");
    if (auto *alias = dyn_cast<GlobalAlias>(global))
      callee = alias->getAliasee();
  }
  if (!isa<Function>(callee))
    because("which function it runs is not known");
  auto &function = *cast<Function>(callee);
  if (function.getFunctionType() != call.getFunctionType())
    because("it is called as ", call.getFunctionType(), ", but is ", function.getFunctionType());
  if (function.getCallingConv() != call.getCallingConv())
    because("it is called by another convention than its own");
  return function;
}

/// Why a body has its meaning only in a frame of its own, or nothing.
static std::optional<std::string> why_needs_frame(Function &callee, const Function &caller) {
  if (callee.hasFnAttribute(Attribute::Naked))
    return "it is naked";
  if (callee.isPresplitCoroutine())
    return "it is a coroutine that is yet to be split";
  for (BasicBlock &block : callee) {
    if (block.hasAddressTaken() || isa<IndirectBrInst>(block.getTerminator()))
      return "it has computed gotos, whose addresses would not lead to a copy";
    for (Instruction &inst : block)
      if (auto *call = dyn_cast<CallBase>(&inst)) {
        if (call->cannotDuplicate())
          return message("its call of ", call->getCalledOperand(), " must not be duplicated");
        if ((call->hasFnAttr(Attribute::ReturnsTwice) && &caller != &callee) ||
            is_contained({Intrinsic::vastart, Intrinsic::localescape, Intrinsic::eh_sjlj_setjmp,
                          Intrinsic::icall_branch_funnel},
                         call->getIntrinsicID()))
          return message("it calls ", call->getCalledOperand(), ", which works on its frame");
      }
  }
  return std::nullopt;
}

static StringSet<> enabled_features(const Function &function) {
  StringSet<> features;
  for (StringRef entry : split(function.getFnAttribute("target-features").getValueAsString(), ','))
    if (entry.consume_front("+"))
      features.insert(entry);
    else if (entry.consume_front("-"))
      features.erase(entry);
  return features;
}

/// Why the callee's code could not be compiled, or would mean something else, in the caller.
static std::optional<std::string> why_incompatible(const Function &callee, const Function &caller) {
  auto differs = [&](StringRef name) {
    return callee.getFnAttribute(name) != caller.getFnAttribute(name);
  };
  if (differs("target-features")) {
    StringSet<> available = enabled_features(caller);
    for (const auto &feature : enabled_features(callee))
      if (!available.contains(feature.getKey()))
        return message("it may use the feature ", feature.getKey(), ", which ", &caller, " lacks");
  }
  if (callee.hasFnAttribute("target-cpu") && differs("target-cpu"))
    return message("it is for another target-cpu than ", &caller);
  // These say in which mode the CPU is, and a call switches it.
  for (const Function *function : {&callee, &caller})
    for (Attribute attribute : function->getAttributes().getFnAttrs())
      if (attribute.isStringAttribute() && attribute.getKindAsString().starts_with("aarch64_") &&
          differs(attribute.getKindAsString()))
        return message("only ", function, " has the attribute ", attribute.getAsString());
  if (!AttributeFuncs::areInlineCompatible(caller, callee))
    return message("its attributes for sanitizers, floating point or the stack do not fit ",
                   &caller);
  return std::nullopt;
}

/// Whether the call or the body has something with rules about where it may stand.
static bool is_delicate(CallBase &call, Function &callee) {
  auto has_rules = [](Instruction &inst) {
    auto *each = dyn_cast<CallBase>(&inst);
    return inst.getType()->isTokenTy() ||
           (each && (each->isMustTailCall() || each->hasInAllocaArgument() ||
                     each->getAttributes().hasAttrSomewhere(Attribute::SwiftError) ||
                     (each->hasOperandBundles() && each->getIntrinsicID() != Intrinsic::assume)));
  };
  auto pads_differ = [&] {
    auto first_pad = [](Function &function) -> Type * {
      auto found = find_if(function, [](BasicBlock &block) { return block.isLandingPad(); });
      return found == function.end() ? nullptr : found->getLandingPadInst()->getType();
    };
    Type *inner = first_pad(callee), *outer = inner ? first_pad(*call.getCaller()) : nullptr;
    return outer && inner != outer;
  };
  return has_rules(call) || any_of(instructions(callee), has_rules) || pads_differ() ||
         callee.getAttributes().hasAttrSomewhere(Attribute::SwiftError) ||
         has_funclets(*call.getCaller());
}

static void replace_by_body(CallBase &call, Function &callee, InlineFunctionInfo &info) {
  call.setCalledOperand(&callee);
  // A call by way of an alias need not have a location, but what is inlined does.
  if (DISubprogram *scope = call.getCaller()->getSubprogram();
      scope && callee.getSubprogram() && !call.getDebugLoc())
    call.setDebugLoc(DILocation::get(call.getContext(), 0, 0, scope));
  InlineFunction(call, info, /*MergeAttributes=*/true);
}

static InlineFunctionInfo without_profile() {
  return InlineFunctionInfo(nullptr, nullptr, nullptr, nullptr, /*UpdateProfile=*/false);
}

static nb::tuple inline_call(Live<Instruction> inst) {
  LiveModule &owner = inst.owner;
  auto *call = dyn_cast<CallBase>(inst.value);
  if (!call)
    refuse("expected a call or an invoke, not ", inst);
  Function &caller = home_of(inst);
  require_valid(owner, caller);
  Function &callee = callee_of(*call);
  require_valid(owner, callee);
  auto because = declining("cannot inline ", &callee);
  if (auto reason = why_needs_frame(callee, caller))
    because(*reason);
  if (auto reason = why_incompatible(callee, caller))
    because(*reason);
  for (llvm::Argument &parameter : callee.args())
    if (call->isByValArgument(parameter.getArgNo()) &&
        parameter.getType()->getPointerAddressSpace() !=
            caller.getDataLayout().getAllocaAddrSpace())
      because("its byval parameter ", &parameter, " is not in the address space of the stack");
  {
    Value *named = call->getCalledOperand();
    scope_exit restore([&] { call->setCalledOperand(named); });
    call->setCalledOperand(&callee);
    InlineFunctionInfo info;
    if (InlineResult result = CanInlineCallSite(*call, info); !result.isSuccess())
      because(result.getFailureReason());
  }
  if (is_delicate(*call, callee))
    if (auto fault = rehearse(owner, caller, [&](const Counterparts &counterpart) {
          InlineFunctionInfo info = without_profile();
          Cloning lost_addresses(owner, &callee);
          replace_by_body(*counterpart(call), callee, info);
        }))
      because(*fault);

  InlineFunctionInfo info = without_profile();
  rewrite(owner, caller, [&] {
    Cloning lost_addresses(owner, &callee);
    replace_by_body(*call, callee, info);
  });
  return tuple_of(info.InlinedCallSites, [&](CallBase *each) { return handle_to(owner, each); });
}

void bind_inlining(nb::module_ &m) { def(m, "inline_call", inline_call); }

} // namespace llforge
