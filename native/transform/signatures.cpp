// Adding and removing parameters. A function's type is fixed, so its body moves to a new one.
//
// Adding takes several calls, between which the user is asked for the arguments. Each step checks
// all that it needs again, since the user's code may have changed anything.
#include "ir/ir.h"
#include "transform/rewriting.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Verifier.h>

namespace llforge {
namespace {

/// One more parameter, or one less, at an index.
struct Difference {
  unsigned index;
  bool adds;

  template <class T> void apply(SmallVectorImpl<T> &items, T added) const {
    if (adds)
      items.insert(items.begin() + index, added);
    else
      items.erase(items.begin() + index);
  }

  AttributeList apply(LLVMContext &context, AttributeList list, unsigned count) const {
    auto parameters =
        map_to_vector(seq(count), [&](unsigned each) { return list.getParamAttrs(each); });
    apply(parameters, AttributeSet());
    AttributeSet own = list.getFnAttrs();
    if (auto sizes = own.getAllocSizeArgs(); sizes && !adds)
      if (std::max(sizes->first, sizes->second.value_or(0)) >= index)
        own = own.removeAttribute(context, Attribute::AllocSize);
    return AttributeList::get(context, own, list.getRetAttrs(), parameters);
  }
};

auto declining_for(const Function &function) {
  return declining("cannot change the signature of ", &function);
}

/// All that uses the function, which must be plain calls.
SmallVector<CallBase *> calls_of(LiveModule &owner, Function &function) {
  auto because = declining_for(function);
  settle_detached(owner);
  if (function.isIntrinsic())
    because("it is an intrinsic");
  if (function.hasFnAttribute(Attribute::Naked))
    because("it is naked, so its assembly finds the arguments by itself");
  for (Attribute::AttrKind kind : {Attribute::InAlloca, Attribute::Preallocated})
    if (function.getAttributes().hasAttrSomewhere(kind))
      because("its callers lay out its arguments for ", Attribute::getNameFromAttrKind(kind));
  for (BasicBlock &block : function)
    if (!block.empty() && block.getTerminatingMustTailCall())
      because("it makes a musttail call, whose signature must be its own");
  return map_to_vector(live_uses(&function), [&](Use *use) {
    auto *call = dyn_cast<CallBase>(use->getUser());
    if (!call || !call->isCallee(use) || isa<CallBrInst>(call)) {
      auto *inst = dyn_cast<Instruction>(use->getUser());
      because("its address is taken ",
              inst ? message("in ", inst->getFunction()) : message("by ", use->getUser()),
              ", so not all its calls are known");
    }
    if (call->getFunctionType() != function.getFunctionType())
      because(call->getFunction(), " calls it as ", call->getFunctionType());
    if (call->isMustTailCall())
      because(call->getFunction(), " calls it with musttail, and must have the same signature");
    return call;
  });
}

/// Adds a nameless declaration that is like `old`, but for the difference.
Function *declare_like(Function &old, Difference difference, Type *added) {
  if (added && !FunctionType::isValidArgumentType(added))
    refuse("a parameter cannot be of type ", added);
  SmallVector<Type *> parameters(old.getFunctionType()->params());
  difference.apply(parameters, added);
  Function *made =
      Function::Create(FunctionType::get(old.getReturnType(), parameters, old.isVarArg()),
                       GlobalValue::ExternalLinkage, old.getAddressSpace());
  old.getParent()->getFunctionList().insert(old.getIterator(), made);
  made->setCallingConv(old.getCallingConv());
  made->setAttributes(difference.apply(old.getContext(), old.getAttributes(), old.arg_size()));
  std::string findings;
  if (raw_string_ostream out(findings); verifyFunction(*made, &out)) {
    made->eraseFromParent();
    declining_for(old)("the new one would not be valid (", StringRef(findings).split('\n').first,
                       ")");
  }
  return made;
}

/// Moves the name, the metadata and the body. What uses the parameter that is lost gets poison.
void move_body(Function &from, Function &to, Difference difference) {
  to.takeName(&from);
  to.copyMetadata(&from, 0);
  from.clearMetadata();
  to.splice(to.end(), &from);
  auto old = to_vector(make_pointer_range(from.args()));
  if (!difference.adds)
    old[difference.index]->replaceAllUsesWith(PoisonValue::get(old[difference.index]->getType()));
  difference.apply<llvm::Argument *>(old, nullptr);
  for (auto [before, after] : zip(old, to.args()))
    if (before) {
      before->replaceAllUsesWith(&after);
      after.takeName(before);
    }
}

/// A `tail` call promises not to touch its caller's stack.
bool may_lead_to_stack(const Value *value) {
  auto *parameter = dyn_cast<llvm::Argument>(value);
  return !isa<Constant>(value) && !(parameter && !parameter->hasPassPointeeByValueCopyAttr());
}

void redirect(CallBase &old, Function &callee, Difference difference, Value *added) {
  SmallVector<Value *> arguments(old.args());
  difference.apply(arguments, added);
  SmallVector<OperandBundleDef> bundles;
  old.getOperandBundlesAsDefs(bundles);
  CallBase *made;
  if (auto *invoke = dyn_cast<InvokeInst>(&old)) {
    made = InvokeInst::Create(&callee, invoke->getNormalDest(), invoke->getUnwindDest(), arguments,
                              bundles, "", old.getIterator());
  } else {
    auto *call = CallInst::Create(&callee, arguments, bundles, "", old.getIterator());
    if (!added || !may_lead_to_stack(added) || !cast<CallInst>(old).isTailCall())
      call->setTailCallKind(cast<CallInst>(old).getTailCallKind());
    made = call;
  }
  made->setCallingConv(old.getCallingConv());
  made->setAttributes(difference.apply(old.getContext(), old.getAttributes(), old.arg_size()));
  made->copyIRFlags(&old);
  made->copyMetadata(old);
  made->takeName(&old);
  old.replaceAllUsesWith(made);
  old.eraseFromParent();
}

/// `made` has the body, and nothing but metadata still uses `old`.
void retire(LiveModule &owner, Function &old, Function &made) {
  AttributeList attributes = made.getAttributes();
  made.setLinkage(old.getLinkage());
  made.copyAttributesFrom(&old);
  made.setAttributes(attributes);
  made.setComdat(old.getComdat());
  // Debuggers are told not to call it by the signature of its source.
  if (DISubprogram *described = made.getSubprogram(); described && described->isDistinct())
    if (auto *type = dyn_cast_or_null<DISubroutineType>(described->getRawType())) {
      described->replaceType(MDNode::replaceWithPermanent(type->cloneWithCC(dwarf::DW_CC_nocall)));
      ++owner.context->node_edits;
    }
  old.removeDeadConstantUsers();
  old.replaceAllUsesWith(&made);
  old.eraseFromParent();
}

void begin_edit(LiveModule &owner) {
  owner.enter(/*editing=*/true);
  owner.phis_by_block.reset();
}

nb::object remove_parameter(Live<Value> value) {
  auto *parameter = dyn_cast<llvm::Argument>(value.value);
  if (!parameter)
    refuse("expected a parameter, not ", value);
  LiveModule &owner = value.owner;
  owner.enter(/*editing=*/false);
  Function &old = *parameter->getParent();
  auto calls = calls_of(owner, old);
  Difference difference{parameter->getArgNo(), /*adds=*/false};
  for (Use &use : parameter->uses())
    if (auto *call = dyn_cast<CallBase>(use.getUser());
        !call || call->getCalledOperand() != &old || use.getOperandNo() != difference.index)
      decline("cannot remove the parameter ", value, " of ", &old, ": ", use.getUser(),
              " still uses it");
  owner.enter_part(/*editing=*/true);
  Function *made = declare_like(old, difference, nullptr);
  begin_edit(owner);
  move_body(old, *made, difference);
  made->setMetadata(LLVMContext::MD_callback, nullptr); // It counts parameters.
  for (CallBase *call : calls)
    redirect(*call, *made, difference, nullptr);
  retire(owner, old, *made);
  return handle_to(owner, made);
}

// The steps of adding one

Difference at_end_of(const Function &old) { return {unsigned(old.arg_size()), /*adds=*/true}; }

nb::tuple calls_to_extend(Live<Function> old, nb::handle type) {
  auto calls = calls_of(old.owner, *old);
  old.owner.enter_part(/*editing=*/true);
  declare_like(*old, at_end_of(*old), to_type(old.owner, type))->eraseFromParent();
  return tuple_of(calls, [&](CallBase *call) { return handle_to(old.owner, call); });
}

nb::object begin_extending(Live<Function> old, nb::handle type, nb::handle name_object) {
  std::string name = to_name(name_object);
  calls_of(old.owner, *old);
  begin_edit(old.owner);
  Function *made = declare_like(*old, at_end_of(*old), to_type(old.owner, type));
  move_body(*old, *made, at_end_of(*old));
  made->getArg(old->arg_size())->setName(name);
  return handle_to(old.owner, made);
}

void require_pair(Live<Function> old, Live<Function> made) {
  if (!old->empty() || !old.owner.detached.empty())
    declining_for (*made)("it was changed meanwhile");
}

void cancel_extending(Live<Function> old, Live<Function> made) {
  begin_edit(old.owner);
  for (Function *&home : make_second_range(old.owner.detached))
    if (home == made.value)
      home = old;
  if (!old->empty())
    require_pair(old, made);
  move_body(*made, *old, {at_end_of(*old).index, /*adds=*/false});
  made->replaceAllUsesWith(old);
  made->eraseFromParent();
}

class Availability {
public:
  bool holds(Value *value, CallBase &call) {
    auto *inst = dyn_cast<Instruction>(value);
    if (!inst)
      return true;
    if (inst->getParent() == call.getParent())
      return inst->comesBefore(&call);
    if (inst->getParent()->isEntryBlock() && !inst->isTerminator())
      return true;
    Function *caller = call.getFunction();
    return trees.try_emplace(caller, *caller).first->second.dominates(inst, &call);
  }

private:
  std::map<Function *, DominatorTree> trees;
};

void finish_extending(Live<Function> old, Live<Function> made, nb::handle arguments) {
  LiveModule &owner = old.owner;
  auto calls = calls_of(owner, *old);
  require_pair(old, made);
  Difference difference = at_end_of(*old);
  Type *type = made->getArg(difference.index)->getType();
  Availability availability;
  // These follow a call that is itself the argument of another.
  auto values = map_to_vector(calls, [&](CallBase *call) -> WeakTrackingVH {
    nb::object key = handle_to(owner, call);
    if (!PyDict_Contains(arguments.ptr(), key.ptr()))
      declining_for (*made)("it has gained a call meanwhile");
    nb::object given = arguments[key];
    if (Handle *handle = as_handle(given))
      if (auto *before = dyn_cast<llvm::Argument>(handle->get());
          before && before->getParent() == old.value)
        given = handle_to(owner, made->getArg(before->getArgNo()));
    Value *value = to_value(owner, call->getFunction(), given, type);
    if (value->getType() != type)
      refuse("the new parameter is ", type, ", but ", with_type(value));
    if (!availability.holds(value, *call))
      declining_for (*made)(value, " has no value yet at the call in ", call->getFunction());
    return value;
  });
  begin_edit(owner);
  for (auto [call, value] : zip(calls, values))
    redirect(*call, *made, difference, value);
  retire(owner, *old, *made);
}

} // namespace

void bind_signatures(nb::module_ &m) {
  def(m, "remove_parameter", remove_parameter);
  def(m, "calls_to_extend", calls_to_extend);
  def(m, "begin_extending", begin_extending);
  def(m, "cancel_extending", cancel_extending);
  def(m, "finish_extending", finish_extending);
}

} // namespace llforge
