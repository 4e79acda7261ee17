// Cloning and linking.
#include "ir/cloning.h"
#include "ir/hazards.h"
#include "ir/inspecting.h"
#include "ir/ir.h"
#include "ir/label_tables.h"
#include "ir/link_run.h"
#include "ir/link_trial.h"
#include "ir/struct_names.h"

#include <llvm/Linker/Linker.h>

namespace llforge {

static nb::object clone_function(Edit<Function> function, nb::handle name_object,
                                 nb::handle bindings) {
  LiveModule &owner = function.owner;
  std::string name = to_name(name_object);
  require_free_name(*owner.module, name);
  if (StringRef(name).starts_with("llvm."))
    refuse("a copy cannot be named @", name, ", as names in llvm. are LLVM's own");
  auto bound = map_items(bindings, [&](nb::handle binding) {
    nb::tuple f = to_tuple(binding, 2);
    Live<Value> argument(f[0]);
    if (!isa<llvm::Argument>(*argument) || function_of(argument.owner, argument) != function.value)
      refuse(argument, " is not an argument of ", function);
    return std::pair(argument.value, to_constant(owner, f[1], argument->getType()));
  });

  check_metadata(*owner.module, function);
  LabelTables tables(*function, to_vector(make_second_range(bound)));
  Cloning cloning(owner, function);
  for (auto [argument, constant] : bound)
    cloning.copies[argument] = constant;
  Function *copy;
  on_large_stack([&] {
    tables.declare(name, cloning.copies);
    copy = CloneFunction(function, cloning.copies);
    tables.define(cloning.copies);
  });
  copy->setName(name);
  return handle_to(owner, copy);
}

static void clone_module(LiveModule &copy, Reading module) {
  Cloning cloning(module.owner);
  on_large_stack([&] { copy.module = cloning.copy_of(*module); });
}

/// The module with every function's body left out.
static std::unique_ptr<Module> outline_of(LiveModule &owner) {
  Module &module = *owner.module;
  Cloning cloning(owner);
  ValueToValueMapTy &copies = cloning.copies;
  auto outline = cloning.copy_of(module, [](const GlobalValue *global) {
    auto *function = dyn_cast<Function>(global);
    auto *variable = dyn_cast<GlobalVariable>(global);
    return !function && !(variable && !variable->hasAppendingLinkage());
  });
  for (GlobalObject &original : concat<GlobalObject>(module.functions(), module.globals())) {
    auto *copy = cast<GlobalObject>(copies[&original]);
    if (original.isDeclaration() || !copy->isDeclaration())
      continue;
    define_trivially(*copy, original.getLinkage());
    if (const Comdat *comdat = original.getComdat()) {
      copy->setComdat(outline->getOrInsertComdat(comdat->getName()));
      copy->getComdat()->setSelectionKind(comdat->getSelectionKind());
    }
  }
  return outline;
}

static void link_all(Module &destination, ArrayRef<std::pair<std::string, std::string>> sources,
                     ArrayRef<StructType *> common_structs, ArrayRef<StructType *> unseen_structs,
                     bool only_needed, std::vector<Diagnostic> &diagnostics) {
  NameKeepingLinker linker(destination, common_structs, unseen_structs);
  for (auto &[name, bitcode] : sources) {
    auto source = read_bitcode(bitcode, name, destination.getContext());
    if (source->getDataLayoutStr().empty())
      source->setDataLayout(destination.getDataLayout());
    for (Function &function : *source)
      for_each(function, poison_lost_addresses);
    linker.link(std::move(source), only_needed ? Linker::LinkOnlyNeeded : Linker::None);
    raise_reported_errors(diagnostics, ErrorKind::Link);
  }
}

/// Raises unless all but the bodies of functions is valid, as they may be unfinished.
static void verify_outline(LiveModule &owner) {
  on_large_stack([&] {
    auto outline = outline_of(owner);
    if (!read_without_crashing([&] { verify(*outline); }))
      fail(ErrorKind::Verify, "the module to link into is malformed");
  });
}

static bool may_be_replaced(const Function &function) {
  return function.isWeakForLinker() || function.hasAvailableExternallyLinkage() ||
         function.hasComdat();
}

static void link(Reading module, nb::handle others, bool only_needed, bool consume) {
  LiveModule &owner = module.owner;
  Context &context = *owner.context;
  bool is_verified =
      owner.verified_at == context.edits || owner.outline_verified_at == owner.outline_version();
  LinkRun run(owner);
  owner.enter(/*editing=*/true);
  settle_detached(owner); // The function that one belongs to may be replaced.
  SmallVector<StructType *> common_structs;
  SetVector<GlobalValue *> counterparts;
  auto sources = map_items(others, [&](nb::handle object) {
    Reading source(object);
    if (&source.owner == &owner)
      fail(ErrorKind::Link, "a module cannot be linked into itself");
    if (consume)
      source.owner.require_idle("be closed");
    verify(source.owner);
    on_large_stack([&] { common_structs.append(structs_in_common(*source, owner.llvm())); });
    find_counterparts(*source, *module, counterparts);
    run.note_source(*source);
    return std::pair(source->getName().str(), write_bitcode(*source));
  });
  // Passes can bear a link that only adds.
  if (any_of(counterparts, [](GlobalValue *global) { return !intrinsic_named(global->getName()); }))
    owner.require_idle("be linked with one that shares its names");
  if (!is_verified)
    verify_outline(owner);
  owner.outline_verified_at = owner.outline_version();
  on_large_stack([&] {
    auto trial = trial_module(*module, counterparts.getArrayRef());
    // An earlier link may have left an alias without its definition, and the reader would abort.
    if (!read_without_crashing([&] { verify(*trial); }))
      fail(ErrorKind::Verify, "the module to link into is malformed");
    std::vector<Diagnostic> diagnostics;
    SoundContext scratch;
    collect_diagnostics(scratch, diagnostics);
    link_all(*read_bitcode(write_bitcode(*trial), "", scratch), sources, {}, {}, only_needed,
             diagnostics);
  });
  context.forget_types();
  owner.phis_by_block.reset();
  for (GlobalValue *global : counterparts)
    if (auto *function = dyn_cast<Function>(global); function && may_be_replaced(*function))
      for_each(*function, drop_trailing_records);
  on_large_stack([&] {
    run.link([&](ArrayRef<StructType *> unseen_structs) {
      link_all(*module, sources, common_structs, unseen_structs, only_needed, context.diagnostics);
    });
  });
}

void bind_copying(nb::module_ &m) {
  def(m, "clone_function", clone_function);
  def(m, "clone_module", clone_module);
  def(m, "link", link);
}

} // namespace llforge
