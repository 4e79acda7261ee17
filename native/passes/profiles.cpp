#include "passes/profiles.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/ProfileData/InstrProfReader.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace llforge {

ProfileOptions ProfileOptions::for_generating(const Triple &triple) {
  PGOOptions pgo("default_%m.profraw", "", "", "", PGOOptions::IRInstr);
  // Threads would lose counts. A smaller machine may need a library for such an addition.
  pgo.AtomicCounterUpdate = triple.isArch64Bit();
  return {pgo};
}

ProfileOptions ProfileOptions::for_using(StringRef content) {
  const char *path = "/llforge.profdata";
  PGOOptions pgo(path, "", "", "", PGOOptions::IRUse);
  if (content.empty())
    return {pgo};
  auto buffer = MemoryBuffer::getMemBufferCopy(content);
  auto reader = check(IndexedInstrProfReader::create(MemoryBuffer::getMemBuffer(*buffer)),
                      ErrorKind::Operand);
  if (reader->hasCSIRLevelProfile())
    pgo.CSAction = PGOOptions::CSIRUse;
  auto in_memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  in_memory->addFile(path, /*ModificationTime=*/0, std::move(buffer));
  auto files = makeIntrusiveRefCnt<vfs::OverlayFileSystem>(vfs::getRealFileSystem());
  files->pushOverlay(in_memory);
  return {pgo, files};
}

void require_profile_runtime(Module &module) {
  StringRef name = getInstrProfRuntimeHookVarName();
  if (!module.getNamedValue(getInstrProfNamesVarName()) || module.getNamedValue(name))
    return;
  GlobalVariable *hook = module.getOrInsertGlobal(name, Type::getInt32Ty(module.getContext()));
  hook->setVisibility(GlobalValue::HiddenVisibility);
  appendToUsed(module, new GlobalVariable(module, hook->getType(), /*isConstant=*/true,
                                          GlobalValue::PrivateLinkage, hook,
                                          getInstrProfRuntimeHookVarUseFuncName()));
}

namespace {

/// Drops LLVM's own warning of a mismatch, which ours replaces.
struct MismatchFilter : DiagnosticHandler {
  explicit MismatchFilter(DiagnosticHandler &usual) : usual(usual) {}

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    auto *found = dyn_cast<DiagnosticInfoPGOProfile>(&info);
    return (found && StringRef(found->getMsg().str()).contains("(hash mismatch)")) ||
           usual.handleDiagnostics(info);
  }

  DiagnosticHandler &usual;
};

bool has_mismatch(const Function &function) {
  const MDNode *notes = function.getMetadata(LLVMContext::MD_annotation);
  return notes && any_of(notes->operands(), [](const MDOperand &note) {
           return note.equalsStr("instr_prof_hash_mismatch");
         });
}

bool lacks_counts(const Function &function) {
  // A function that is only declared in the end has its counts where it is defined.
  return !function.isDeclarationForLinker() && !function.getEntryCount() &&
         !function.hasFnAttribute(Attribute::Naked) &&
         !function.hasFnAttribute(Attribute::NoProfile) &&
         !function.hasFnAttribute(Attribute::SkipProfile);
}

void warn(Module &module, const std::string &text) {
  const std::string &name = module.getModuleIdentifier();
  module.getContext().diagnose(
      DiagnosticInfoPGOProfile(name.empty() ? nullptr : name.c_str(), text, DS_Warning));
}

} // namespace

MismatchWarnings::MismatchWarnings(PassInstrumentationCallbacks &callbacks) {
  auto at_pass = [this](void (MismatchWarnings::*step)()) {
    return [this, step](StringRef pass, const auto &...) {
      if (module && pass == "PGOInstrumentationUse")
        (this->*step)();
    };
  };
  callbacks.registerBeforeNonSkippedPassCallback(at_pass(&MismatchWarnings::start));
  callbacks.registerAfterPassCallback(at_pass(&MismatchWarnings::finish));
}

void MismatchWarnings::start() {
  LLVMContext &context = module->getContext();
  usual_handler = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<MismatchFilter>(*usual_handler),
                               /*RespectFilters=*/true);
}

void MismatchWarnings::finish() {
  Module &done = *std::exchange(module, nullptr);
  done.getContext().setDiagnosticHandler(std::move(usual_handler), /*RespectFilters=*/true);
  SmallVector<std::string> missing;
  for (Function &function : done)
    if (has_mismatch(function))
      warn(done, message("the profile does not fit @", function.getName(),
                         ", whose control flow differs (hash mismatch), so its counts are "
                         "ignored; profile this code again, at the same level"));
    else if (lacks_counts(function))
      missing.push_back(message("@", function.getName()));
  if (missing.empty())
    return;
  constexpr size_t most = 10;
  std::string names = join(ArrayRef(missing).take_front(most), ", ");
  if (missing.size() > most)
    names += message(" and ", missing.size() - most, " more");
  warn(done, "the profile has no counts for " + names);
}

} // namespace llforge
