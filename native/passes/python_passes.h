// Running users' Python in the middle of LLVM's pass managers.
#pragma once

#include "binding/handles.h"

#include <llvm/Analysis/CGSCCPassManager.h>
#include <llvm/IR/ValueMap.h>

namespace llforge {

class Observer;
struct Setup;

/// Calls the passes, and sees to it that LLVM never goes on with IR that they have broken.
///
/// LLVM's pass managers cannot be told to stop, so a failure is thrown through them. That is sound
/// between passes, where their frames own next to nothing; `stop` looks after the rest.
class PythonPasses {
public:
  /// `passes` holds pairs of a name and a callable.
  PythonPasses(LiveModule &owner, Setup &setup, Observer &observer, nb::handle passes);

  /// Erases the functions that a stopped inliner had emptied. The analyses must be gone by now.
  ~PythonPasses();

  // Each returns whether the pass may have changed anything.
  bool run_on_module(unsigned index);
  bool run_on_function(unsigned index, Function &function);

  /// Notes that the inliner's walk over the call graph has come to `component`.
  void enter_walk(LazyCallGraph::SCC &component, LazyCallGraph &graph, CGSCCUpdateResult &updates);

  /// Verifies the module, if a Python pass has changed it since it last was.
  void check_module();

  /// The same at the end of the run, where no pass is left to be protected.
  void check_outcome();

  /// Whether any pass of LLVM's has run, and whether a Python pass has edited anything.
  bool llvm_has_run = false, has_edited = false;

private:
  struct StayPut : ValueMapConfig<Function *> {
    enum { FollowRAUW = false };
  };
  template <class T> using ByFunction = ValueMap<Function *, T, StayPut>;

  bool call(unsigned index, nb::handle argument, const Function *function = nullptr);
  void check_function(Function &function);
  void check_call_graph(Function &function);
  void before_pass(const llvm::Any &unit);
  void guarded(function_ref<void()> work);
  void stop();

  LiveModule &owner;
  Setup &setup;
  Observer &observer;
  nb::tuple passes;

  /// The last pass that changed anything, until the whole module has been checked. A function pass
  /// can reach any function, and checking them all each time would take quadratic time.
  std::optional<std::string> suspect;
  ByFunction<bool> checked;
  /// Whether each edit since then was within the body that its pass ran on, which was checked then.
  bool edits_are_local = true;

  /// The pass that added a function, and so must not be run on it without end.
  ByFunction<unsigned> makers;

  bool types_may_have_changed = true;

  // Set during a walk over the call graph, whose nodes are the functions in `walked`.
  LazyCallGraph *graph = nullptr;
  CGSCCUpdateResult *updates = nullptr;
  ByFunction<bool> walked;
  SmallVector<WeakVH> emptied;
};

} // namespace llforge
