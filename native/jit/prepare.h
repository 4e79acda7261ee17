// Changes to the copy of a module that is about to be compiled for the JIT.
#pragma once

#include "target/machine.h"

namespace llforge {

/// Makes the code fit to be loaded anywhere, beside any other unit, on this CPU. With `for_stubs`
/// each use of a function that has a symbol goes by that symbol, so that a stub can stand in.
void prepare_for_jit(Module &module, const TargetMachine &machine, bool for_stubs);

/// The name by which the JIT knows the symbol of a global.
std::string symbol_name(const GlobalValue &global);

/// What `raise_exception` calls. The JIT has its own, in place of the one that a module holds.
inline constexpr char raise_symbol[] = "__llforge_raise";

/// Whether it is named as the symbols of CPython's API are.
bool is_python_symbol(StringRef name);

/// Finds the features that a function's own attributes enable and this CPU lacks.
class LackingFeatures {
public:
  explicit LackingFeatures(const TargetMachine &machine) : machine(&machine) {}
  /// Makes the machine only if some function has such attributes.
  explicit LackingFeatures(const TargetSettings &settings) : settings(&settings) {}

  ArrayRef<StringRef> of(const Function &function);

private:
  const TargetSettings *settings = nullptr;
  std::shared_ptr<TargetMachine> own_machine;
  const TargetMachine *machine = nullptr;
  std::map<std::pair<StringRef, StringRef>, std::vector<StringRef>> known;
};

/// Whether it holds assembly or a target's intrinsics, and so cannot be compiled for a lesser CPU.
bool picks_instructions(const Function &function);

} // namespace llforge
