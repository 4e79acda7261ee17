// The call graph, and what a call may run.
#include "analysis/facts.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>

namespace llforge::analysis {
namespace {

/// What a call of `callee` runs, behind aliases, casts and the wrappers of a function's address.
Value *resolve(Value *callee) {
  // A circle of aliases is invalid, but a Python pass can ask before that is known.
  for (SmallPtrSet<Value *, 4> seen; seen.insert(callee).second;) {
    callee = callee->stripPointerCastsAndAliases();
    if (!isa<DSOLocalEquivalent, NoCFIValue, ConstantPtrAuth>(callee))
      break;
    callee = cast<Constant>(callee)->getOperand(0);
  }
  return callee;
}

struct Choices {
  SmallVector<Function *> functions;
  bool are_all;
};

/// The functions that an ifunc's resolver can be seen to return.
Choices choices_of(GlobalIFunc &ifunc) {
  SetVector<Value *> values;
  Function *resolver = ifunc.getResolverFunction();
  if (resolver)
    for (BasicBlock &block : *resolver)
      if (auto *ret = dyn_cast_or_null<ReturnInst>(block.getTerminator()))
        values.insert_range(ret->operand_values());
  Choices choices{{}, resolver && resolver->hasExactDefinition()};
  for (size_t index = 0; index != values.size(); ++index) {
    Value *value = resolve(values[index]);
    auto *load = dyn_cast<LoadInst>(value);
    if (auto *function = dyn_cast<Function>(value)) {
      choices.functions.push_back(function);
    } else if (isa<PHINode, SelectInst>(value)) {
      values.insert_range(drop_begin(cast<User>(value)->operand_values(), isa<SelectInst>(value)));
    } else if (load && isa<AllocaInst>(load->getPointerOperand())) { // As in unoptimised code.
      for (User *user : load->getPointerOperand()->users())
        if (auto *store = dyn_cast<StoreInst>(user))
          values.insert(store->getValueOperand());
        else
          choices.are_all &= isa<LoadInst>(user);
    } else {
      choices.are_all = false;
    }
  }
  return choices;
}

/// LLVM takes a call for indirect unless it names a function of exactly the call's type.
void resolve_callees(CallGraph &graph, CallGraphNode &node) {
  std::vector<CallGraphNode::CallRecord> records(node.begin(), node.end());
  node.removeAllCalledFunctions();
  for (auto &[call, known] : records) {
    Value *callee = call ? resolve(cast<CallBase>(*call)->getCalledOperand()) : nullptr;
    if (auto *ifunc = dyn_cast_or_null<GlobalIFunc>(callee))
      for (Function *choice : choices_of(*ifunc).functions)
        node.addCalledFunction(nullptr, graph[choice]);
    auto *function = dyn_cast_or_null<Function>(callee);
    node.addCalledFunction(nullptr, function ? graph[function] : known);
  }
}

/// The strongly connected components, callees first. Each function comes with what it calls, where
/// None stands for code that is not known.
nb::tuple call_components(Reading module) {
  // In the middle of a pipeline, the inliner may have left functions that it has yet to erase.
  if (!module.owner.running_passes)
    verify(module.owner);
  CallGraph graph(*module);
  for (Function &function : *module) {
    resolve_callees(graph, *graph[&function]);
    graph.getExternalCallingNode()->addCalledFunction(nullptr, graph[&function]);
  }
  auto handle = [&](CallGraphNode *node) { return handle_to(module.owner, node->getFunction()); };
  auto row = [&](CallGraphNode *node) {
    return nb::make_tuple(handle(node), tuple_of(make_second_range(*node), handle));
  };
  nb::list components;
  for (auto component = scc_begin(&graph); !component.isAtEnd(); ++component)
    if ((*component).front()->getFunction())
      components.append(tuple_of(*component, row));
  return nb::tuple(components);
}

/// The functions that a call is seen to run, and its type if it may run others through a pointer.
nb::tuple known_callees(Live<Instruction> inst) {
  auto *call = dyn_cast<CallBase>(inst.value);
  if (!call)
    refuse("expected a call, invoke or callbr, not ", inst);
  Value *callee = resolve(call->getCalledOperand());
  Choices choices{{}, isa<Function, InlineAsm>(callee)};
  if (auto *function = dyn_cast<Function>(callee))
    choices.functions.push_back(function);
  else if (auto *ifunc = dyn_cast<GlobalIFunc>(callee))
    choices = choices_of(*ifunc);
  return nb::make_tuple(
      tuple_of(choices.functions, [&](Function *each) { return handle_to(inst.owner, each); }),
      choices.are_all ? none() : from_type(inst.owner, call->getFunctionType()));
}

/// The functions whose address this module takes, or another can.
nb::tuple addressable_functions(Reading module) {
  auto takes_address = [](Use *use) {
    auto *call = dyn_cast<CallBase>(use->getUser());
    return !call || !call->isCallee(use);
  };
  auto is_addressable = [&](Function &function) {
    return !function.isIntrinsic() &&
           (!function.hasLocalLinkage() || any_of(live_uses(&function), takes_address));
  };
  return tuple_of(make_filter_range(*module, is_addressable),
                  [&](Function &function) { return handle_to(module.owner, &function); });
}

} // namespace

void bind_call_graph(nb::module_ &m) {
  def(m, "call_components", call_components);
  def(m, "known_callees", known_callees);
  def(m, "addressable_functions", addressable_functions);
}

} // namespace llforge::analysis
