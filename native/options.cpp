// LLVM itself: its version and its command-line options.
#include "options.h"
#include "binding/call.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>

namespace llforge {

static unsigned count_of_options = 0;

unsigned options_set() { return count_of_options; }

/// Some options act as soon as they are parsed, by printing and exiting.
static bool ends_the_process(StringRef name) {
  return name == "h" || name == "version" || name.starts_with("help");
}

static void set_option(std::string name, std::string value) {
  auto &options = cl::getRegisteredOptions();
  cl::Option *option = options.lookup(name);
  if (!option || ends_the_process(name)) {
    SmallVector<StringRef> names;
    for (auto &entry : options)
      if (!ends_the_process(entry.first))
        names.push_back(entry.first);
    refuse("LLVM has no option '", name, "' that a library can set", suggestion(name, names));
  }
  ++count_of_options;
  if (option->addOccurrence(0, name, value))
    refuse("'", value, "' is no value for LLVM's option '", name, "' (", option->HelpStr, ")");
}

void bind_options(nb::module_ &m) {
  // The bitcode reader would verify, and abort on invalid IR; llforge upgrades debug info itself.
  set_option("disable-auto-upgrade-debug-info", "true");
  // Longer names of locals would be cut short.
  set_option("non-global-value-max-name-size", "-1");

  m.attr("LLVM_VERSION") =
      nb::make_tuple(LLVM_VERSION_MAJOR, LLVM_VERSION_MINOR, LLVM_VERSION_PATCH);
  m.attr("LLVM_HAS_THREADS") = bool(LLVM_ENABLE_THREADS);
  def(m, "set_option", set_option);
}

} // namespace llforge
