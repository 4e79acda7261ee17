// LLVM's LTO library calls each plugin that was built into that LLVM, such as Polly in Debian's.
// Those come in packages of their own, and do nothing unless they are asked, so these stand in.
#include <llvm/Plugins/PassPlugin.h>

#define HANDLE_EXTENSION(Name)                                                                     \
  [[gnu::weak]] llvm::PassPluginLibraryInfo get##Name##PluginInfo() {                              \
    return {LLVM_PLUGIN_API_VERSION, #Name, "", [](llvm::PassBuilder &) {}};                       \
  }
#include <llvm/Support/Extension.def>
