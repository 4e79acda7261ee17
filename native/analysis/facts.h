// What the analyses share. Each query is answered for the IR as it is now.
//
// Facts exist only for a valid function, and are used only while its version is theirs. They may
// be destroyed long after that IR, so no member's destructor may follow a plain pointer into it.
#pragma once

#include "ir/inspecting.h"
#include "ir/ir.h"

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/DomConditionCache.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>

namespace llvm {
class MemorySSA;
}

namespace llforge::analysis {

struct FormulaTable;
class VariableIndex;

/// A pointer as another one, and the bytes from that if they are constant.
struct PointerBase {
  Value *base;
  std::optional<APInt> offset;
};

/// The analyses of one function, good until it, or what it uses, is edited. Most work only when
/// asked.
struct Facts {
  Facts(Function &f, uint64_t version);
  PostDominatorTree &post_dominators();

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

  // Each of these is filled by the first query that needs it.
  std::optional<PostDominatorTree> lazy_post_dominators;
  std::optional<DomConditionCache> conditions;
  DenseMap<Value *, PointerBase> pointer_bases;
  std::shared_ptr<MemorySSA> memory_ssa;
  std::shared_ptr<FormulaTable> formulas;
  std::shared_ptr<VariableIndex> variables;
};

/// Raises unless `function` has a valid body. The result is good for the current call.
Facts &facts_of(LiveModule &owner, Function &function);
inline Facts &facts_of(Live<Function> function) { return facts_of(function.owner, *function); }

/// The facts of the function that an instruction, block or argument is part of; else null.
Facts *facts_around(LiveModule &owner, Value *value);

template <class T> T *member(Function *function, nb::handle object) {
  Live<T> value(object);
  if (function_of(value.owner, value) != function)
    refuse(value, " is not part of ", function);
  return value;
}

/// LLVM follows a chain of values by recursion, however long it is.
template <class Query> auto deeply(Query query) {
  std::optional<decltype(query())> answer;
  on_large_stack([&] { answer.emplace(query()); });
  return std::move(*answer);
}

void bind_dominators(nb::module_ &m);
void bind_loops(nb::module_ &m);
void bind_evolution(nb::module_ &m);
void bind_memory(nb::module_ &m);
void bind_integers(nb::module_ &m);
void bind_call_graph(nb::module_ &m);
void bind_costs(nb::module_ &m);
void bind_variables(nb::module_ &m);
void bind_addresses(nb::module_ &m);
void bind_demangling(nb::module_ &m);

} // namespace llforge::analysis
