// LLVM itself: its version and its command-line options.
#include "options.h"
#include "binding/call.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/PassTimingInfo.h>
#include <llvm/IR/PrintPasses.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/Timer.h>

#include <atomic>

namespace llforge {

using Values = std::vector<std::string>;

static constexpr std::pair<const char *, const char *> own_defaults[] = {
    // The bitcode reader would verify, and abort on invalid IR; llforge upgrades debug info itself.
    {"disable-auto-upgrade-debug-info", "true"},
    // Longer names of locals would be cut short.
    {"non-global-value-max-name-size", "-1"}};

static std::atomic<unsigned> count_of_options = 0;

/// What each option has been given, the latest last, since LLVM cannot take back a single value.
static MapVector<StringRef, Values> given;

/// LLVM's own bisector, and a copy of it that has counted nothing.
static OptBisect *bisector;
static OptBisect unused_bisector;

unsigned options_set() { return count_of_options; }

bool has_user_options() { return !given.empty(); }

ToolRun::ToolRun() {
  if (bisector->isEnabled())
    outer_bisector = std::exchange(*bisector, unused_bisector);
  for (Counter::CounterInfo *counter : make_second_range(Counter::instance()))
    if (Counter::isCounterSet(*counter)) {
      outer_counters.emplace_back(counter, Counter::getCounterState(*counter));
      Counter::setCounterState(*counter, {});
    }
}

ToolRun::~ToolRun() {
  if (outer_bisector && bisector->isEnabled())
    *bisector = *outer_bisector;
  for (auto [counter, state] : outer_counters)
    Counter::setCounterState(*counter, state);
  if (TimePassesIsEnabled) {
    reportAndResetTimings();
    TimerGroup::clearAll();
  }
}

/// Some options act as soon as they are parsed, by printing and exiting.
static bool ends_the_process(StringRef name) {
  return name == "h" || name == "version" || name.starts_with("help");
}

static cl::Option &find_option(StringRef name) {
  auto &options = cl::getRegisteredOptions();
  if (cl::Option *option = options.lookup(name); option && !ends_the_process(name))
    return *option;
  SmallVector<StringRef> names;
  for (auto &entry : options)
    if (!ends_the_process(entry.first))
      names.push_back(entry.first);
  refuse("LLVM has no option '", name, "' that a library can set", suggestion(name, names));
}

static bool is_bisection(StringRef name) {
  return name == "opt-bisect" || name == "opt-bisect-limit";
}

static std::string problem_with_intervals(StringRef text, char separator) {
  auto intervals = IntegerInclusiveIntervalUtils::parseIntervals(text, separator);
  if (!intervals)
    return toString(intervals.takeError());
  return intervals->empty() ? "it needs numbers, such as 1-10" : "";
}

/// What is wrong with a value that LLVM would exit on, or pass over in silence.
static std::string problem_with(StringRef name, StringRef value) {
  if (value.contains('\0'))
    return "it holds a NUL";
  if (int limit; name == "opt-bisect-limit" && !value.getAsInteger(0, limit) && limit < -1)
    return "a limit is -1 or more";
  if (name == "opt-bisect" && value != "-1")
    return problem_with_intervals(value, ',');
  if (std::string problem; name.starts_with("pass-remarks") && !Regex(value).isValid(problem))
    return problem;
  if (name != "debug-counter")
    return "";
  auto [counter, intervals] = value.split('=');
  const DebugCounter &counters = DebugCounter::instance();
  if (!counters.getCounterInfo(counter))
    return message("there is no counter '", counter, "'",
                   suggestion(counter, to_vector(make_first_range(counters))));
  return problem_with_intervals(intervals, ':');
}

/// Brings back the default, and then gives the option `values`. Returns whether it took them all.
static bool assign(cl::Option &option, StringRef name, const Values &values) {
  option.reset();
  // These pass their values on to objects that `reset` does not reach.
  if (is_bisection(name))
    bisector->clearIntervals();
  if (name == "opt-disable" && &getGlobalPassGate() != bisector)
    static_cast<OptDisable &>(getGlobalPassGate()) = OptDisable();
  if (name == "debug-counter")
    for (DebugCounter::CounterInfo *counter :
         to_vector(make_second_range(DebugCounter::instance()))) {
      auto [counter_name, description] = DebugCounter::instance().getCounterDesc(counter);
      std::construct_at(counter, counter_name, description);
    }

  for (auto [own_name, value] : own_defaults)
    if (name == own_name)
      option.addOccurrence(0, name, value);
  bool failed = any_of(values, [&](auto &value) { return option.addOccurrence(0, name, value); });
  if (is_bisection(name))
    unused_bisector = *bisector;
  return !failed;
}

/// LLVM copies these two lists when it first consults them, and never again.
static bool has_taken_effect(StringRef name, const Values &values) {
  auto *selects = name == "filter-print-funcs" ? isFunctionInPrintList
                  : name == "filter-passes"    ? isPassInPrintList
                                               : nullptr;
  return !selects || (all_of(values, selects) && selects(StringRef("\0", 1)) == values.empty());
}

/// LLVM has room for one way of skipping passes, and would ignore the others.
static void require_one_gate(StringRef name) {
  if (is_bisection(name) || name == "opt-disable")
    for (StringRef other : {"opt-bisect", "opt-bisect-limit", "opt-disable"})
      if (other != name && given.contains(other))
        refuse("LLVM cannot follow both '", name, "' and '", other, "'; set '", other,
               "' to None first");
}

/// The values that `text` stands for, as on a command line.
static Values split_values(const cl::Option &option, StringRef text) {
  if (option.getMiscFlags() & cl::CommaSeparated) {
    auto parts = split(text, ',');
    return {parts.begin(), parts.end()};
  }
  bool is_bare_flag = text == "true" && option.getValueExpectedFlag() == cl::ValueOptional;
  return {is_bare_flag ? "" : text.str()};
}

/// None brings back the default.
static void set_option(std::string name, nb::handle value) {
  cl::Option &option = find_option(name);
  Values before = given.lookup(name), values;
  if (value.is_none() && before.empty())
    return;
  if (!value.is_none()) {
    require_one_gate(name);
    // Only a list collects its values. The others take the last.
    if (option.getNumOccurrencesFlag() == cl::ZeroOrMore ||
        option.getMiscFlags() & cl::CommaSeparated)
      values = before;
    for (const std::string &each : split_values(option, to_text(value))) {
      if (std::string problem = problem_with(name, each); !problem.empty())
        refuse(value, " is not a value for LLVM's option '", name, "': ", problem);
      values.push_back(each);
    }
  }

  // Even a value that LLVM refuses counts as an occurrence, which overrides other defaults.
  Call::on_failure([&option, name, before] { assign(option, name, before); });
  if (!assign(option, name, values))
    refuse(value, " is not a value for LLVM's option '", name, "' (", option.HelpStr, ")");
  if (!has_taken_effect(name, values))
    refuse("LLVM reads '", name, "' once in a process, and has done so; set it once, with all its ",
           "names between commas, before anything is optimised or compiled");
  ++count_of_options;
  given.erase(name);
  if (!values.empty())
    given[cl::getRegisteredOptions().find(name)->first] = values;
}

static nb::list option_arguments() {
  nb::list arguments;
  for (auto &[name, values] : given)
    for (const std::string &value : values)
      arguments.append(from_text(message(name, "=", value)));
  return arguments;
}

void set_up_options(ArrayRef<char *> arguments) {
  bisector = static_cast<OptBisect *>(&getGlobalPassGate());
  for (const char *name : make_first_range(own_defaults))
    assign(find_option(name), name, {});
  for (StringRef argument : arguments) {
    auto [name, value] = argument.split('=');
    given[name].push_back(value.str());
  }
  for (auto &[name, values] : given)
    assign(find_option(name), name, values);
}

void bind_options(nb::module_ &m) {
  set_up_options();
  m.attr("LLVM_VERSION") =
      nb::make_tuple(LLVM_VERSION_MAJOR, LLVM_VERSION_MINOR, LLVM_VERSION_PATCH);
  m.attr("LLVM_HAS_THREADS") = bool(LLVM_ENABLE_THREADS);
  def(m, "set_option", set_option);
  def(m, "option_arguments", option_arguments);
}

} // namespace llforge
