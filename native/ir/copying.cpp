// Cloning and linking.
#include "ir/ir.h"

#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace llforge {

/// LLVM's cloner expects a terminator in every block, so open blocks get one while this lives.
class Stoppers {
public:
  explicit Stoppers(Owner &owner, Function *only = nullptr) {
    for (auto [inst, function] : owner.detached)
      if (!inst->use_empty() && (!only || function == only))
        refuse(inst, " is detached but used in ", function, "; insert it first");
    for (Function &function : only ? make_range(only->getIterator(), std::next(only->getIterator()))
                                   : owner.module->functions())
      for (BasicBlock &block : function)
        if (!block.getTerminator())
          stoppers.push_back(new UnreachableInst(owner.llvm(), &block));
  }

  ~Stoppers() {
    for (Instruction *stopper : stoppers) {
      if (Value *copy = copies.lookup(stopper))
        cast<Instruction>(copy)->eraseFromParent();
      stopper->eraseFromParent();
    }
  }

  ValueToValueMapTy copies;

private:
  SmallVector<Instruction *> stoppers;
};

static nb::object clone_function(Edit<Function> function, nb::handle name_object,
                                 nb::handle bindings) {
  Owner &owner = function.owner;
  std::string name = to_name(name_object);
  require_free_name(*owner.module, name);
  auto bound = map_items(bindings, [&](nb::handle binding) {
    nb::tuple f = to_tuple(binding, 2);
    Live<Value> argument(f[0]);
    if (!isa<llvm::Argument>(*argument) || function_of(argument.owner, argument) != function.value)
      refuse(argument, " is no argument of ", function);
    return std::pair(argument.value, to_constant(owner, f[1], argument->getType()));
  });

  Stoppers stoppers(owner, function);
  for (auto [argument, constant] : bound)
    stoppers.copies[argument] = constant;
  Function *copy = CloneFunction(function, stoppers.copies);
  copy->setName(name);
  return handle_to(owner, copy);
}

static void clone_module(Owner &copy, Reading module) {
  Stoppers stoppers(module.owner);
  copy.module = CloneModule(*module, stoppers.copies);
}

/// What decides whether a link succeeds: the module with every function's body left out.
static std::string outline_of(Module &module) {
  ValueToValueMapTy copies;
  auto outline = CloneModule(module, copies, [](const GlobalValue *global) {
    auto *function = dyn_cast<Function>(global);
    auto *variable = dyn_cast<GlobalVariable>(global);
    return !function && !(variable && !variable->hasAppendingLinkage());
  });
  for (GlobalObject &original : concat<GlobalObject>(module.functions(), module.globals())) {
    auto *copy = cast<GlobalObject>(copies[&original]);
    if (original.isDeclaration() || !copy->isDeclaration())
      continue;
    if (auto *function = dyn_cast<Function>(copy))
      new UnreachableInst(module.getContext(),
                          BasicBlock::Create(module.getContext(), "", function));
    else
      cast<GlobalVariable>(copy)->setInitializer(UndefValue::get(copy->getValueType()));
    copy->setLinkage(original.getLinkage());
    if (const Comdat *comdat = original.getComdat()) {
      copy->setComdat(outline->getOrInsertComdat(comdat->getName()));
      copy->getComdat()->setSelectionKind(comdat->getSelectionKind());
    }
  }
  return write_bitcode(*outline);
}

static void link_all(Module &destination, ArrayRef<std::pair<std::string, std::string>> sources,
                     bool only_needed, std::vector<Diagnostic> &diagnostics) {
  Linker linker(destination);
  for (auto &[name, bitcode] : sources) {
    linker.linkInModule(read_bitcode(bitcode, name, destination.getContext()),
                        only_needed ? Linker::LinkOnlyNeeded : Linker::None);
    raise_reported_errors(diagnostics, "LinkError");
  }
}

/// LLVM's linker leaves its destination half changed when it fails, so it is tried on an outline
/// first.
static void link(Owner &owner, nb::handle others, bool only_needed) {
  owner.require_idle("be linked");
  auto sources = map_items(others, [&](nb::handle object) {
    Reading source(object);
    if (&source.owner == &owner)
      fail("LinkError", "a module cannot be linked into itself");
    verify(source.owner);
    return std::pair(source->getName().str(), write_bitcode(*source));
  });
  {
    std::vector<Diagnostic> diagnostics;
    LLVMContext scratch;
    collect_diagnostics(scratch, diagnostics);
    link_all(*read_bitcode(outline_of(*owner.module), "", scratch), sources, only_needed,
             diagnostics);
  }
  owner.context->forget_types();
  link_all(*owner.module, sources, only_needed, owner.context->diagnostics);
}

void bind_copying(nb::module_ &m) {
  def(m, "clone_function", clone_function);
  def(m, "clone_module", clone_module);
  def(m, "link", link);
}

} // namespace llforge
