// What a standard pipeline needs to instrument a module, or to use a profile.
#pragma once

#include "binding/errors.h"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Support/PGOOptions.h>
#include <llvm/Support/VirtualFileSystem.h>

namespace llforge {

/// The options of a pass builder, and the files that they name.
struct ProfileOptions {
  static ProfileOptions for_generating(const Triple &triple);

  /// `content` is from the job `MergeProfiles` or `WriteProfile`, and so sound. It is empty where
  /// the pipeline is only checked.
  static ProfileOptions for_using(StringRef content);

  std::optional<PGOOptions> pgo;
  IntrusiveRefCntPtr<vfs::FileSystem> files = vfs::getRealFileSystem();
};

/// Without the runtime, an instrumented program would link, run and write no profile.
void require_profile_runtime(Module &module);

/// Warns of the functions that a profile does not fit. LLVM itself is silent about those that the
/// profile lacks, and about all that are weak or in a comdat.
class MismatchWarnings {
public:
  explicit MismatchWarnings(PassInstrumentationCallbacks &callbacks);

  /// Watches the next pass that applies a profile.
  void watch(Module &next) { module = &next; }

private:
  void start();
  void finish();

  Module *module = nullptr;
  std::unique_ptr<DiagnosticHandler> usual_handler;
};

} // namespace llforge
