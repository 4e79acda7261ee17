// Reading takes two steps. The first meets the user's bytes, so it can run in a worker; it says how
// the second, which makes the live module, can read them safely.
#include "ir/hazards.h"
#include "ir/ir.h"
#include "platform/stacks.h"
#include "worker/jobs.h"

#include <llvm/AsmParser/LLParser.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Support/SourceMgr.h>

namespace llforge {

std::unique_ptr<Module> read_bitcode(StringRef bitcode, StringRef name, LLVMContext &context) {
  auto module = parseBitcodeFile(MemoryBufferRef(bitcode, name), context);
  if (!module) {
    std::string reason = "invalid bitcode: " + toString(module.takeError());
    throw Failure{ErrorKind::Parse, reason, {{"error", reason, name.str()}}};
  }
  return std::move(*module);
}

static Diagnostic to_diagnostic(const SMDiagnostic &found, const char *kind) {
  return {kind,
          found.getMessage().str(),
          found.getFilename().str(),
          unsigned(std::max(found.getLineNo(), 0)),
          unsigned(found.getColumnNo() + 1),
          found.getLineContents().str()};
}

static std::unique_ptr<Module> read_text(StringRef text, StringRef name, LLVMContext &context) {
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text, name), SMLoc());
  sources.setDiagHandler([](const SMDiagnostic &, void *) {});
  SMDiagnostic error;
  auto module = std::make_unique<Module>(name, context);
  ModuleSummaryIndex summary(/*HaveGVs=*/true); // Checked as llvm-as checks it, and then dropped.
  // Upgrading debug info would verify the module, and abort if it is invalid.
  if (LLParser(text, sources, error, module.get(), &summary, context)
          .Run(/*UpgradeDebugInfo=*/false))
    throw Failure{ErrorKind::Parse, error.getMessage().str(), {to_diagnostic(error, "error")}};
  return module;
}

static bool is_bitcode(StringRef content) { return identify_magic(content) == file_magic::bitcode; }

static std::unique_ptr<Module> read_either(StringRef content, StringRef name,
                                           LLVMContext &context) {
  std::unique_ptr<Module> module;
  on_large_stack([&] {
    module = is_bitcode(content) ? read_bitcode(content, name, context)
                                 : read_text(content, name, context);
  });
  return module;
}

/// LLVM's own function for this expects the module flags to be verified already.
static unsigned debug_info_version(const Module &module) {
  if (const NamedMDNode *flags = module.getModuleFlagsMetadata())
    for (const MDNode *flag : flags->operands())
      if (flag->getNumOperands() == 3 && flag->getOperand(1) &&
          flag->getOperand(1).equalsStr("Debug Info Version"))
        if (auto *version = mdconst::dyn_extract_or_null<ConstantInt>(flag->getOperand(2)))
          return version->getLimitedValue(UINT_MAX);
  return 0;
}

/// Verifies, and drops outdated or broken debug info with a warning, as LLVM's own tools do.
static bool verify_and_strip(Module &module, std::vector<Diagnostic> &warnings) {
  unsigned version = debug_info_version(module);
  bool outdated = version != DEBUG_METADATA_VERSION, broken = false;
  if (!outdated)
    verify(module, &broken);
  bool stripped = (outdated || broken) && StripDebugInfo(module);
  if (outdated || broken)
    verify(module);
  if (stripped)
    warnings.push_back(
        {"warning",
         broken ? "ignoring invalid debug info"
                : message("ignoring debug info with an invalid version (", version, ")"),
         module.getModuleIdentifier()});
  return stripped;
}

/// LLVM writes a few things that it cannot read again, such as the attribute hybrid_patchable.
static std::optional<std::string> readable_bitcode(const Module &module) {
  std::string bitcode = write_bitcode(module, /*preserve_use_order=*/true);
  try {
    std::vector<Diagnostic> ignored;
    SoundContext scratch;
    collect_diagnostics(scratch, ignored);
    read_bitcode(bitcode, "", scratch);
    return bitcode;
  } catch (const Failure &) {
    return std::nullopt;
  }
}

namespace {

struct ReadingAdvice {
  std::optional<Bytes> bitcode; // To be read in place of the content.
  bool strip_debug_info;
  std::vector<Diagnostic> warnings;
  LLFORGE_RECORD(ReadingAdvice, bitcode, strip_debug_info, warnings)
};

struct FirstReading {
  Bytes content;
  std::string name;
  bool must_verify;
  LLFORGE_RECORD(FirstReading, content, name, must_verify)

  ReadingAdvice run() const {
    ReadingAdvice advice{};
    SoundContext context;
    collect_diagnostics(context, advice.warnings);
    if (!is_bitcode(content))
      check_nesting(content);
    auto module = read_either(content, name, context);
    raise_reported_errors(advice.warnings, ErrorKind::Parse);
    check_nesting(*module);
    try {
      bool is_stripped = verify_and_strip(*module, advice.warnings);
      // Text goes on as bitcode, which upgrades it as llvm-as does. Bitcode is not rewritten.
      if (!is_bitcode(content))
        advice.bitcode = readable_bitcode(*module);
      advice.strip_debug_info = is_stripped && !advice.bitcode;
    } catch (Failure &failure) {
      failure.diagnostics.push_back({"error", failure.message, name});
      if (must_verify || failure.kind != ErrorKind::Verify)
        throw;
    }
    return advice;
  }
};
LLFORGE_JOB(FirstReading)

} // namespace

void bind_reading(nb::module_ &m) {
  def_job<FirstReading>(m);
  m.def("is_bitcode", [](nb::bytes content) { return is_bitcode(to_bytes(content)); });
  def(m, "second_reading", [](LiveModule &owner, nb::handle content, bool strip, bool verified) {
    owner.module = read_either(to_bytes(content), owner.module->getName(), owner.llvm());
    owner.context->may_hold_metadata = true;
    owner.context->diagnostics.clear(); // The first reading reported them.
    if (strip)
      StripDebugInfo(*owner.module);
    if (verified)
      owner.verified_at = owner.context->edits;
  });
}

} // namespace llforge
