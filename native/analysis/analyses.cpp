// LLVM's analyses of live IR. Each query is answered for the IR as it is now.
#include "ir/inspecting.h"
#include "ir/ir.h"
#include "llvm_version.h"
#include "passes/guards.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/Analysis/DomConditionCache.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include <list>

namespace llforge {
namespace {

/// The analyses of one function, good until it, or what it uses, is edited. Most work only when
/// asked.
struct Facts {
  Facts(Function &f, uint64_t version)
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

  PostDominatorTree &post_dominators() {
    if (!lazy_post_dominators)
      lazy_post_dominators.emplace(*cast<Function>(function));
    return *lazy_post_dominators;
  }

  SimplifyQuery query(const Instruction *at) {
    auto &f = *cast<Function>(function);
    if (!conditions) {
      conditions.emplace();
      for (BasicBlock &block : f)
        if (branch_condition(block.back()) && dominators.isReachableFromEntry(&block))
          register_branch(*conditions, block.back());
    }
    return {f.getDataLayout(), &library, &dominators, &assumptions, at, true, true, &*conditions};
  }

  WeakVH function;
  uint64_t version;
  TargetLibraryInfoImpl library_info;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  DominatorTree dominators;
  LoopInfo loops;
  ScalarEvolution evolution;
  LazyValueInfo values;
  BasicAAResult basic_aliases;
  ScopedNoAliasAAResult scoped_aliases;
  TypeBasedAAResult typed_aliases;
  AAResults aliases;
  std::optional<PostDominatorTree> lazy_post_dominators;
  std::optional<DomConditionCache> conditions;
};

/// Keeps the facts of the last few functions. Their value handles let them outlive their IR.
Facts &facts_of(Live<Function> function) {
  constexpr size_t most_kept = 4;
  static auto &kept = *new std::list<Facts>;
  uint64_t version = function.owner.version_of(function);
  auto found = find_if(kept, [&](Facts &facts) { return facts.function == function.value; });
  if (found != kept.end() && found->version == version) {
    kept.splice(kept.begin(), kept, found);
    return kept.front();
  }
  if (found != kept.end())
    kept.erase(found);
  if (function->isDeclaration())
    refuse(function, " is a declaration, so it has no body to analyse");
  verify_alone(function.owner, *function);
  if (kept.size() == most_kept)
    kept.pop_back();
  return kept.emplace_front(*function, version);
}

template <class T> T *member(Live<Function> function, nb::handle object) {
  Live<T> value(object);
  if (function_of(value.owner, value) != function.value)
    refuse(value, " is not part of ", function);
  return value;
}

// Dominators

bool dominates(Live<Function> function, bool post, nb::handle first, nb::handle second) {
  Facts &facts = facts_of(function);
  // Each is a block, and a place in it: null for the block as a whole.
  auto place = [&](nb::handle object) -> std::pair<BasicBlock *, Instruction *> {
    Value *value = member<Value>(function, object);
    if (auto *inst = dyn_cast<Instruction>(value))
      return {inst->getParent(), inst};
    auto *block = dyn_cast<BasicBlock>(value);
    return {block ? block : &function->getEntryBlock(), nullptr};
  };
  auto [first_block, first_inst] = place(first);
  auto [second_block, second_inst] = place(second);
  if (!post && !facts.dominators.isReachableFromEntry(second_block))
    return true;
  // An invoke has run to its end, and has a result, only along its normal edge.
  if (!post && first_block != second_block && isa_and_nonnull<InvokeInst>(first_inst))
    return facts.dominators.dominates(first_inst, second_block);
  if (first_block != second_block)
    return post ? facts.post_dominators().dominates(first_block, second_block)
                : facts.dominators.dominates(first_block, second_block);
  // A block stands for its start.
  if (first_inst == second_inst)
    return true;
  bool earlier = !first_inst || (second_inst && first_inst->comesBefore(second_inst));
  return earlier != post;
}

/// Pairs of a block and its immediate dominator, for the blocks that are in the tree.
nb::tuple dominator_tree(Live<Function> function, bool post) {
  Facts &facts = facts_of(function);
  nb::list rows;
  for (BasicBlock &block : *function)
    if (DomTreeNode *node =
            post ? facts.post_dominators().getNode(&block) : facts.dominators.getNode(&block)) {
      BasicBlock *parent = node->getIDom() ? node->getIDom()->getBlock() : nullptr;
      rows.append(
          nb::make_tuple(handle_to(function.owner, &block), handle_to(function.owner, parent)));
    }
  return nb::tuple(rows);
}

// Loops

/// For each loop, outer ones first: its blocks from the header on, and its parent's header.
nb::tuple loop_forest(Live<Function> function) {
  auto handle = [&](BasicBlock *block) { return handle_to(function.owner, block); };
  return tuple_of(facts_of(function).loops.getLoopsInPreorder(), [&](Loop *loop) {
    return nb::make_tuple(
        tuple_of(loop->blocks(), handle),
        handle(loop->isOutermost() ? nullptr : loop->getParentLoop()->getHeader()));
  });
}

/// LLVM follows a chain of values by recursion, however long it is.
template <class Query> auto deeply(Query query) {
  std::optional<decltype(query())> answer;
  on_large_stack([&] { answer.emplace(query()); });
  return *answer;
}

const SCEV *backedge_count(Live<Function> function, nb::handle header,
                           ScalarEvolution::ExitCountKind kind) {
  Facts &facts = facts_of(function);
  Loop *loop = facts.loops.getLoopFor(member<BasicBlock>(function, header));
  if (!loop)
    refuse(header, " is in no loop");
  return deeply([&] { return facts.evolution.getBackedgeTakenCount(loop, kind); });
}

/// How often the back edge is taken, exactly or at most; None where that is not a known constant.
nb::object constant_backedge_count(Live<Function> function, nb::handle header, bool at_most) {
  auto *constant = dyn_cast<SCEVConstant>(backedge_count(
      function, header, at_most ? ScalarEvolution::ConstantMaximum : ScalarEvolution::Exact));
  return constant ? from_apint(constant->getAPInt(), /*is_signed=*/false) : none();
}

nb::object backedge_formula(Live<Function> function, nb::handle header) {
  const SCEV *count = backedge_count(function, header, ScalarEvolution::Exact);
  // A formula prints as a tree, which grows exponentially where its parts are shared.
  if (isa<SCEVCouldNotCompute>(count) || count->getExpressionSize() > 10000)
    return none();
  return from_text(print_safely([&](raw_ostream &out) { out << *count; }));
}

// Memory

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

// Integers

struct Integer {
  Integer(Live<Function> function, nb::handle object, nb::handle at_object, bool or_pointer)
      : value(to_value(function.owner, function, object)) {
    Type *type = value->getType();
    if (!type->isIntOrIntVectorTy() && !(or_pointer && type->isPtrOrPtrVectorTy()))
      refuse("expected an integer", or_pointer ? " or a pointer" : "", ", but ", with_type(value));
    auto *inst = dyn_cast<Instruction>(value);
    if (at_object.is_none())
      at = inst ? inst : &function->getEntryBlock().front();
    else
      at = member<Instruction>(function, at_object);
    if (inst && inst != at && !facts_of(function).dominators.dominates(inst, at))
      refuse(value, " has no value at ", at, ", which it does not dominate");
  }

  Value *value;
  Instruction *at;
};

nb::tuple known_bits(Live<Function> function, nb::handle object, nb::handle at) {
  Facts &facts = facts_of(function);
  Integer integer(function, object, at, /*or_pointer=*/true);
  KnownBits known = computeKnownBits(integer.value, facts.query(integer.at));
  if (known.hasConflict())
    known.resetAll();
  return nb::make_tuple(known.getBitWidth(), from_apint(known.Zero, false),
                        from_apint(known.One, false));
}

/// Each analysis knows what the others do not: branches, bits, and how loops count.
ConstantRange range_of(Facts &facts, const Integer &integer, bool is_signed) {
  auto preferred = is_signed ? ConstantRange::Signed : ConstantRange::Unsigned;
  ConstantRange by_branches =
      facts.values.getConstantRange(integer.value, integer.at, /*UndefAllowed=*/false);
  ConstantRange by_bits =
      computeConstantRangeIncludingKnownBits(integer.value, is_signed, facts.query(integer.at));
  ConstantRange range = by_branches.intersectWith(by_bits, preferred);
  if (!facts.evolution.isSCEVable(integer.value->getType()))
    return range;
  const SCEV *formula = facts.evolution.getSCEV(integer.value);
  return range.intersectWith(is_signed ? facts.evolution.getSignedRange(formula)
                                       : facts.evolution.getUnsignedRange(formula),
                             preferred);
}

/// The width, and the least and greatest value, signed and unsigned; no values where it is poison.
nb::tuple value_range(Live<Function> function, nb::handle object, nb::handle at) {
  Facts &facts = facts_of(function);
  Integer integer(function, object, at, /*or_pointer=*/false);
  auto bounds = [&](bool is_signed) {
    ConstantRange range = deeply([&] { return range_of(facts, integer, is_signed); });
    if (range.isEmptySet())
      return none();
    APInt least = is_signed ? range.getSignedMin() : range.getUnsignedMin();
    APInt most = is_signed ? range.getSignedMax() : range.getUnsignedMax();
    return nb::object(nb::make_tuple(from_apint(least, is_signed), from_apint(most, is_signed)));
  };
  return nb::make_tuple(integer.value->getType()->getScalarSizeInBits(), bounds(true),
                        bounds(false));
}

// Calls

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

/// The functions that an ifunc's resolver can be seen to return.
SmallVector<Function *> choices_of(GlobalIFunc &ifunc) {
  SetVector<Value *> values;
  if (Function *resolver = ifunc.getResolverFunction())
    for (BasicBlock &block : *resolver)
      if (auto *ret = dyn_cast_or_null<ReturnInst>(block.getTerminator()))
        values.insert_range(ret->operand_values());
  SmallVector<Function *> choices;
  for (size_t index = 0; index != values.size(); ++index) {
    Value *value = resolve(values[index]);
    auto *load = dyn_cast<LoadInst>(value);
    if (auto *function = dyn_cast<Function>(value))
      choices.push_back(function);
    else if (isa<PHINode, SelectInst>(value))
      values.insert_range(cast<User>(value)->operand_values());
    else if (load && isa<AllocaInst>(load->getPointerOperand())) // As in unoptimised code.
      for (User *user : load->getPointerOperand()->users())
        if (auto *store = dyn_cast<StoreInst>(user))
          values.insert(store->getValueOperand());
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
      for (Function *choice : choices_of(*ifunc))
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

} // namespace

void bind_analyses(nb::module_ &m) {
  def(m, "dominates", dominates);
  def(m, "dominator_tree", dominator_tree);
  def(m, "loop_forest", loop_forest);
  def(m, "constant_backedge_count", constant_backedge_count);
  def(m, "backedge_formula", backedge_formula);
  def(m, "known_bits", known_bits);
  def(m, "value_range", value_range);
  def(m, "call_components", call_components);
  def(m, "check_analysable", [](Live<Function> function) { facts_of(function); });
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
}

} // namespace llforge
