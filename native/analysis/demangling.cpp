// Symbols' names as their source has them.
#include "platform/stacks.h"
#include "worker/jobs.h"

#include <llvm/Demangle/Demangle.h>

namespace llforge::analysis {
namespace {

/// A job, because back-references let a name of a few hundred bytes expand to gigabytes.
struct Demangle {
  std::string name;
  LLFORGE_RECORD(Demangle, name)

  std::optional<std::string> run() const {
    std::optional<std::string> result;
    on_large_stack([&] { result = demangled(name); });
    return result;
  }

  static std::optional<std::string> demangled(StringRef name) {
    auto take = [](char *text, const char *prefix = "") {
      std::unique_ptr<char, void (*)(void *)> owned(text, free);
      return text ? std::optional(prefix + std::string(text)) : std::nullopt;
    };
    name.consume_front("\1"); // In IR, this keeps the target from adding its prefix.
    if (name.starts_with("?") || name.starts_with(".?"))
      return take(microsoftDemangle(name, nullptr, nullptr));
    if (std::string text; nonMicrosoftDemangle(name, text))
      return text;
    if (name.consume_front("__imp_") && name.starts_with("_"))
      return take(itaniumDemangle(name), "import thunk for ");
    return std::nullopt;
  }
};
LLFORGE_JOB(Demangle)

} // namespace

void bind_demangling(nb::module_ &m) { def_job<Demangle>(m); }

} // namespace llforge::analysis
