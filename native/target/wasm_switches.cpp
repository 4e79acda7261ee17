#include "target/wasm_switches.h"
#include "binding/errors.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/TargetParser/Triple.h>

namespace llforge {

static cl::opt<bool> &switch_named(StringRef name) {
  return *static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup(name));
}

static cl::opt<bool> &exceptions() { return switch_named("wasm-enable-eh"); }

static cl::opt<bool> &legacy_instructions() { return switch_named("wasm-use-legacy-eh"); }

bool lowers_exceptions_for_emscripten() { return switch_named("enable-emscripten-cxx-exceptions"); }

WasmSwitches::WasmSwitches(const TargetSettings &settings) {
  static std::recursive_mutex mutex;
  if (!Triple(settings.triple).isWasm())
    return;
  std::string name = settings.exception_model.value_or("");
  // LLVM would end the process.
  if (!name.empty() && lowers_exceptions_for_emscripten())
    fail(ErrorKind::Compile, "exception_model=\"", name,
         "\" does not go with LLVM's option 'enable-emscripten-cxx-exceptions'");
  lock = std::unique_lock(mutex);
  had_exceptions = exceptions();
  had_legacy_instructions = legacy_instructions();
  if (name.empty())
    return;
  exceptions() = true;
  if (name == "wasm-exnref")
    legacy_instructions() = false;
}

WasmSwitches::~WasmSwitches() {
  if (!lock)
    return;
  exceptions() = had_exceptions;
  legacy_instructions() = had_legacy_instructions;
}

} // namespace llforge
