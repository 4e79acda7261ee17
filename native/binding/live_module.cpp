#include "binding/handles.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/Support/SourceMgr.h>

namespace llforge {

static Diagnostic to_diagnostic(const DiagnosticInfo &info) {
  Diagnostic result{LLVMContext::getDiagnosticMessagePrefix(info.getSeverity()), ""};
  if (auto *assembly = dyn_cast<DiagnosticInfoSrcMgr>(&info)) {
    const SMDiagnostic &source = assembly->getSMDiag();
    result.message = source.getMessage();
    result.filename = source.getFilename();
    result.line = std::max(source.getLineNo(), 0);
    result.column = source.getColumnNo() + 1;
    result.source_line = source.getLineContents();
  } else {
    raw_string_ostream stream(result.message);
    DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    result.message = StringRef(result.message).trim().str();
  }
  return result;
}

void collect_diagnostics(LLVMContext &context, std::vector<Diagnostic> &sink) {
  context.setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *info, void *sink) {
        static_cast<std::vector<Diagnostic> *>(sink)->push_back(to_diagnostic(*info));
      },
      &sink, /*RespectFilters=*/true);
}

void raise_reported_errors(std::vector<Diagnostic> &diagnostics, ErrorKind kind) {
  auto is_error = [](const Diagnostic &d) { return d.kind == "error"; };
  if (none_of(diagnostics, is_error))
    return;
  std::stable_partition(diagnostics.begin(), diagnostics.end(), is_error);
  throw Failure{kind, diagnostics.front().message, std::exchange(diagnostics, {})};
}

Context::Context() : llvm(std::make_unique<SoundContext>()) {
  collect_diagnostics(*llvm, diagnostics);
}

void Context::close() {
  for (LiveModule *owner : modules)
    owner->require_idle("be closed");
  for (LiveModule *owner : to_vector(modules))
    owner->close();
  forget_types();
  llvm.reset();
}

void Context::forget_types() {
  types_by_data.clear();
  type_data.clear();
  scalar_data.clear();
  attribute_data.clear();
}

LiveModule::LiveModule(nb::handle context_object, StringRef name)
    : context_object(nb::borrow(context_object)), context(nb::inst_ptr<Context>(context_object)),
      module(std::make_unique<Module>(name, *context->llvm)) {
  context->modules.insert(this);
}

void drop_trailing_records(BasicBlock &block) {
  if (DbgMarker *marker = block.getTrailingDbgRecords()) {
    marker->eraseFromParent();
    block.deleteTrailingDbgRecords();
  }
}

void LiveModule::close() {
  if (!module)
    return;
  for (Function &function : *module)
    for (BasicBlock &block : function)
      drop_trailing_records(block);
  for (Instruction *inst : make_first_range(detached)) {
    inst->dropAllReferences();
    if (!inst->getType()->isVoidTy())
      inst->replaceAllUsesWith(PoisonValue::get(inst->getType()));
  }
  for (Instruction *inst : make_first_range(detached))
    inst->deleteValue();
  detached.clear();
  numbering.reset();
  phis_by_block.reset();
  switch_cases.reset();
  bookmarks.clear();
  bodies.clear();
  edited_bodies.clear();
  deferred_edit = nullptr;
  ++context->edits;
  module.reset();
  context->modules.erase(this);
  context_object.reset();
}

void LiveModule::abandon() {
  Context *broken = context;
  nb::object keep = context_object;
  for (LiveModule *owner : broken->modules) {
    (void)owner->module.release();
    // These hold values of the context, which they must not touch again.
    new std::tuple(std::move(owner->numbering), std::move(owner->phis_by_block),
                   std::move(owner->switch_cases));
    owner->context_object.reset();
  }
  broken->modules.clear();
  (void)broken->llvm.release();
}

void LiveModule::require_idle(const char *action) const {
  if (running_passes)
    fail(ErrorKind::Other, "a module cannot ", action, " while passes are running on it");
}

static void raise_counts(BodyEdits &body, Change change) {
  for (int level = 0; level <= int(change); ++level)
    ++body.counts[level];
}

void LiveModule::count_body_edit(Function *function, Change change) {
  ++context->edits;
  ++context->body_edits;
  BodyEdits &body = bodies[function];
  raise_counts(body, change);
  if (!std::exchange(body.is_listed, true))
    edited_bodies.push_back(function);
}

void LiveModule::count_edit(Value *value, Change change) {
  auto *block = dyn_cast<BasicBlock>(value);
  auto *inst = dyn_cast<Instruction>(value);
  Function *home = function_of(*this, value);
  if (home && (block || (inst && shapes_flow(*inst))))
    ++bodies[home].flow_edits;
  if (home && !(block && block->hasAddressTaken()))
    return count_body_edit(home, block && change != Change::InPlace ? Change::Blocks : change);
  if (!isa<GlobalValue>(value) || !value->use_empty() || value->isUsedByMetadata())
    return enter(/*editing=*/true);
  count_addition();
  if (auto *function = dyn_cast<Function>(value)) {
    raise_counts(bodies[function], Change::Blocks);
    ++bodies[function].flow_edits;
  }
}

void LiveModule::keep_flow(const Value *value) {
  if (auto *inst = dyn_cast<Instruction>(value); inst && shapes_flow(*inst))
    --bodies[function_of(*this, value)].flow_edits;
}

template <class T> static T &instance(nb::handle object, const char *what) {
  if (!nb::isinstance<T>(object) || !nb::inst_ready(object))
    refuse("expected ", what, ", not ", object);
  return *nb::inst_ptr<T>(object);
}

LiveModule &to_live_module(nb::handle object) {
  LiveModule &owner = instance<LiveModule>(object, "a Module");
  owner.self = object.ptr();
  return owner;
}

void bind_live_modules(nb::module_ &m) {
  nb::class_<Context>(m, "Context").def(nb::init<>());
  nb::class_<LiveModule>(m, "Module", nb::is_weak_referenceable())
      .def(
          "__init__",
          [](LiveModule *self, nb::handle context, nb::handle name) {
            Call call;
            if (!instance<Context>(context, "a Context").llvm)
              fail(ErrorKind::StaleHandle, "the context is closed");
            new (self) LiveModule(context, to_text(name));
          },
          nb::arg().none(), nb::arg().none());

  def(m, "close_context", [](nb::handle object) {
    Context &context = instance<Context>(object, "a Context");
    Call::enter(&context, true);
    context.close();
  });
  def(m, "close_module", [](nb::handle object) {
    if (LiveModule &owner = to_live_module(object); owner.module) {
      owner.enter(true);
      owner.require_idle("be closed");
      owner.close();
    }
  });
  def(m, "is_closed", [](nb::handle object) { return !to_live_module(object).module; });
  def(m, "context_of", [](Reading module) { return module.owner.context_object; });
  def(m, "edit_count", [](Reading module) { return module.owner.context->edits; });
  def(m, "function_version",
      [](Live<Function> function) { return function.owner.version_of(function); });
}

} // namespace llforge
