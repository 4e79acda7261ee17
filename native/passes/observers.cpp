#include "passes/observers.h"

#include <llvm/Analysis/LazyCallGraph.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DiagnosticInfo.h>

namespace llforge {

SmallVector<Function *> functions_of(const llvm::Any &unit) {
  if (auto *function = any_cast<const Function *>(&unit))
    return {const_cast<Function *>(*function)};
  if (auto *loop = any_cast<const Loop *>(&unit))
    return {(*loop)->getHeader()->getParent()};
  if (auto *component = any_cast<const LazyCallGraph::SCC *>(&unit))
    return map_to_vector(**component, [](auto &node) { return &node.getFunction(); });
  return {};
}

bool is_adaptor(StringRef class_name) {
  static const std::vector<StringRef> adaptors = {
      "PassManager",        "PassAdaptor",         "DevirtSCCRepeatedPass", "InlinerWrapperPass",
      "ConditionalWrapper", "RequireAnalysisPass", "InvalidateAnalysisPass"};
  return isSpecialPass(class_name, adaptors);
}

namespace {

/// Takes the remarks, and leaves all else to the context's usual handler.
struct RemarkHandler : DiagnosticHandler {
  RemarkHandler(DiagnosticHandler &usual, std::vector<RemarkReport> &remarks)
      : usual(usual), remarks(remarks) {}

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    auto *found = dyn_cast<DiagnosticInfoOptimizationBase>(&info);
    if (!found || info.getSeverity() != DS_Remark)
      return usual.handleDiagnostics(info);
    // The vectoriser leaves its name off the remarks about a loop that it was told to vectorise.
    StringRef pass = found->getPassName().empty() ? "loop-vectorize" : found->getPassName();
    const char *kind = found->isPassed() ? "passed" : found->isMissed() ? "missed" : "analysis";
    RemarkReport remark{pass.str(), kind, found->getRemarkName().str(),
                        found->getFunction().getName().str(), found->getMsg()};
    if (DiagnosticLocation location = found->getLocation(); location.isValid()) {
      remark.file = location.getRelativePath();
      remark.line = location.getLine();
      remark.column = location.getColumn();
    }
    for (const auto &argument : found->getArgs())
      if (argument.Key != "String")
        remark.arguments.emplace_back(argument.Key, argument.Val);
    remarks.push_back(std::move(remark));
    return true;
  }

  bool isAnalysisRemarkEnabled(StringRef) const override { return true; }
  bool isMissedOptRemarkEnabled(StringRef) const override { return true; }
  bool isPassedOptRemarkEnabled(StringRef) const override { return true; }
  bool isAnyRemarkEnabled() const override { return true; }

  DiagnosticHandler &usual;
  std::vector<RemarkReport> &remarks;
};

} // namespace

Observer::Observer(Module &module, PassInstrumentationCallbacks &callbacks, WantedReports wanted)
    : module(module), wanted(wanted) {
  if (wanted.remarks) {
    usual_handler = module.getContext().getDiagnosticHandler();
    module.getContext().setDiagnosticHandler(
        std::make_unique<RemarkHandler>(*usual_handler, remarks), /*RespectFilters=*/true);
  }
  if (!wanted.timings && !wanted.changes)
    return;
  callbacks.registerBeforeNonSkippedPassCallback([&](StringRef class_name, llvm::Any unit) {
    if (StringRef name = callbacks.getPassNameForClassName(class_name); !is_adaptor(class_name))
      start(name.empty() ? class_name : name, unit);
  });
  auto after = [this](StringRef class_name, const auto &...) {
    if (!is_adaptor(class_name))
      finish();
  };
  callbacks.registerAfterPassCallback(after);
  callbacks.registerAfterPassInvalidatedCallback(after);
}

Observer::~Observer() {
  if (usual_handler)
    module.getContext().setDiagnosticHandler(std::move(usual_handler), /*RespectFilters=*/true);
}

void Observer::rename_pass(StringRef name) {
  if (!stack.empty())
    stack.back().pass = name;
}

/// A pass is charged neither for the passes that it runs nor for our printing.
void Observer::charge_time() {
  if (!stack.empty())
    stack.back().time += Clock::now() - charged_until;
}

std::string Observer::print(const Running &running) const {
  std::string text;
  raw_string_ostream out(text);
  if (running.functions.empty())
    out << module;
  for (Value *function : running.functions)
    if (function)
      cast<Function>(function)->print(out);
  return text;
}

void Observer::start(StringRef pass, const llvm::Any &unit) {
  charge_time();
  Running &running = stack.emplace_back(pass.str());
  if (wanted.changes) {
    for (Function *function : functions_of(unit)) {
      running.unit += (running.functions.empty() ? "" : ", ") + function->getName().str();
      running.functions.emplace_back(function);
    }
    running.before = print(running);
  }
  charged_until = Clock::now();
}

void Observer::finish() {
  charge_time();
  Running running = std::move(stack.back());
  stack.pop_back();
  if (wanted.timings) {
    Timing &timing = timings[running.pass];
    timing.time += running.time;
    ++timing.runs;
  }
  // What a pass claims to preserve cannot be trusted: some change names, flags or metadata in
  // silence.
  if (wanted.changes)
    if (std::string after = print(running); after != running.before)
      changes.push_back({running.pass, running.unit, std::move(running.before), std::move(after)});
  charged_until = Clock::now();
}

PipelineOutcome Observer::take_outcome(bool changed) {
  std::vector<TimeReport> times;
  for (auto &[pass, timing] : timings)
    times.push_back({pass, std::chrono::duration<double>(timing.time).count(), timing.runs});
  return {changed, std::move(remarks), std::move(times), std::move(changes)};
}

} // namespace llforge
