// A part is either some functions that can stand alone, or all the rest of the module.
#include "target/parts.h"
#include "binding/records.h"
#include "ir/ir.h"
#include "jit/prepare.h"

#include <llvm/Bitcode/BitcodeReader.h>

namespace llforge {

bool needs_shared_name(const GlobalValue &global) {
  return (global.hasLocalLinkage() || !global.hasName()) && !global.getName().starts_with("llvm.");
}

std::string shared_name(const GlobalValue &global, size_t position, StringRef tag) {
  StringRef name = GlobalValue::dropLLVMManglingEscape(global.getName());
  return needs_shared_name(global) ? message("llforge.", tag, ".", position, ".", name)
                                   : symbol_name(global);
}

/// The module's own assembly may define such a symbol, or give it a version, in one object alone.
static bool is_named_in_assembly(const GlobalValue &global) {
  return StringRef(global.getParent()->getModuleInlineAsm())
      .contains(GlobalValue::dropLLVMManglingEscape(global.getName()));
}

bool is_tying_intrinsic(Intrinsic::ID id) {
  return is_contained({Intrinsic::localescape, Intrinsic::localrecover,
                       Intrinsic::experimental_stackmap, Intrinsic::experimental_patchpoint,
                       Intrinsic::experimental_patchpoint_void, Intrinsic::experimental_deoptimize},
                      id);
}

bool takes_block_addresses(const Module &module) {
  return any_of(module, [](const Function &function) {
    return any_of(function, [](const BasicBlock &block) { return block.hasAddressTaken(); });
  });
}

/// Finds the functions that must stay with the module's variables, aliases and assembly.
class Ties {
public:
  explicit Ties(Module &module) {
    for (GlobalValue &global : module.global_values())
      if (!module.getModuleInlineAsm().empty() && is_named_in_assembly(global)) {
        tied.insert(&global);
        if (global.isDeclaration())
          tie_users(&global);
      }
    for (GlobalAlias &alias : module.aliases())
      tied.insert(alias.getAliaseeObject());
    for (GlobalIFunc &ifunc : module.ifuncs())
      tied.insert(ifunc.getResolverFunction());
    for (GlobalVariable &variable : module.globals()) {
      if (variable.hasAppendingLinkage() && variable.hasInitializer())
        tie_operands(variable.getInitializer());
      if (MDNode *associated = variable.getMetadata(LLVMContext::MD_associated))
        tied.insert(mdconst::dyn_extract_or_null<Constant>(associated->getOperand(0)));
    }
    for (Function &function : module)
      for (BasicBlock &block : function) {
        if (BlockAddress *address = BlockAddress::lookup(&block)) {
          tied.insert(&function);
          tie_users(address);
        }
        for (Instruction &inst : block)
          if (auto *call = dyn_cast<CallBase>(&inst); call && is_tying(*call))
            tied.insert(&function);
      }
  }

  bool stands_alone(const Function &function) const {
    const Comdat *group = function.getComdat();
    return !function.isDeclarationForLinker() && !tied.contains(&function) && !function.hasGC() &&
           !function.hasPrefixData() && !function.hasSection() &&
           (!group || (group->getUsers().size() == 1 && !function.hasLocalLinkage()));
  }

private:
  /// Assembly may name any symbol.
  static bool is_tying(const CallBase &call) {
    return call.isInlineAsm() || is_tying_intrinsic(call.getIntrinsicID());
  }

  void tie_operands(const Constant *list) {
    for (const Value *entry : list->operand_values()) {
      tied.insert(entry->stripPointerCasts());
      if (auto *fields = dyn_cast<ConstantStruct>(entry))
        tie_operands(fields);
    }
  }

  void tie_users(const Constant *constant) {
    for (const User *user : constant->users())
      if (auto *inst = dyn_cast<Instruction>(user))
        tied.insert(inst->getFunction());
      else if (!isa<GlobalValue>(user) && tied.insert(user).second)
        tie_users(cast<Constant>(user));
  }

  DenseSet<const Value *> tied;
};

Outline outline_of(Module &module) {
  Ties ties(module);
  Outline outline{{}, takes_block_addresses(module)};
  for (auto [position, function] : enumerate(module))
    if (ties.stands_alone(function))
      outline.functions.emplace_back(position, function.getInstructionCount());
  return outline;
}

static bool holds_vector(Type *type) {
  return type->isVectorTy() || any_of(type->subtypes(), holds_vector);
}

/// Whether all its arguments lie in registers that survive a stop to compile it.
static bool can_wait(const Function &function) {
  return is_contained({CallingConv::C, CallingConv::Fast, CallingConv::Tail},
                      function.getCallingConv()) &&
         !function.isVarArg() && !holds_vector(function.getFunctionType());
}

/// The fields of llforge.target.parts.SeparableFunction, for each function that can stand alone.
static nb::list separable_functions(Reading module, std::string tag) {
  Ties ties(*module);
  nb::list rows;
  for (auto [position, function] : enumerate(module->functions()))
    if (ties.stands_alone(function)) {
      const Comdat *group = function.getComdat();
      bool is_merged = group && group->getSelectionKind() != Comdat::NoDeduplicate;
      rows.append(nb::make_tuple(
          position, from_text(shared_name(function, position, tag)), function.isWeakForLinker(),
          is_merged ? from_text(group->getName()) : none(), can_wait(function)));
    }
  return rows;
}

/// Whether any code or data that is compiled refers to `constant`.
static bool is_referred_to(const Constant &constant, DenseSet<const User *> &seen) {
  return any_of(constant.users(), [&](const User *user) {
    if (auto *inst = dyn_cast<Instruction>(user))
      return inst->getParent() && inst->getFunction() &&
             !inst->getFunction()->hasAvailableExternallyLinkage();
    if (auto *global = dyn_cast<GlobalValue>(user))
      return !global->isDeclarationForLinker() && global->getName() != "llvm.used" &&
             global->getName() != "llvm.compiler.used";
    return isa<Constant>(user) && seen.insert(user).second &&
           is_referred_to(*cast<Constant>(user), seen);
  });
}

/// The symbols that the module uses and does not define, each with whether it may be missing.
static nb::dict used_declarations(Reading module) {
  nb::dict names;
  for (GlobalValue &global : module->global_values())
    if (DenseSet<const User *> seen; global.isDeclarationForLinker() &&
                                     !global.getName().starts_with("llvm.") &&
                                     !is_named_in_assembly(global) && is_referred_to(global, seen))
      names[from_text(symbol_name(global))] = global.hasExternalWeakLinkage();
  return names;
}

void make_hidden(GlobalValue &global, const Twine &name) {
  global.setName(name);
  global.setLinkage(GlobalValue::ExternalLinkage);
  global.setVisibility(GlobalValue::HiddenVisibility);
}

/// A local keeps its own name too, for assembly and debuggers. Emulated thread-locals cannot.
static void share(GlobalValue &global, StringRef name) {
  if (global.isThreadLocal() || !global.hasName() || !isa<Function, GlobalVariable>(global))
    return make_hidden(global, name);
  global.setUnnamedAddr(GlobalValue::UnnamedAddr::None);
  make_hidden(*GlobalAlias::create("", &global), name);
}

GlobalValue &drop_definition(GlobalValue &global) {
  if (auto *object = dyn_cast<GlobalObject>(&global))
    object->setComdat(nullptr);
  if (auto *function = dyn_cast<Function>(&global)) {
    function->clearMetadata();
    function->deleteBody();
    return global;
  }
  if (auto *variable = dyn_cast<GlobalVariable>(&global)) {
    variable->eraseMetadataIf([](unsigned kind, MDNode *) { return kind != LLVMContext::MD_dbg; });
    variable->setInitializer(nullptr);
    variable->setLinkage(GlobalValue::ExternalLinkage);
    return global;
  }
  Module &module = *global.getParent();
  GlobalValue *declaration;
  if (auto *type = dyn_cast<FunctionType>(global.getValueType()))
    declaration =
        Function::Create(type, GlobalValue::ExternalLinkage, global.getAddressSpace(), "", &module);
  else
    declaration = new GlobalVariable(module, global.getValueType(), false,
                                     GlobalValue::ExternalLinkage, nullptr, "", nullptr,
                                     global.getThreadLocalMode(), global.getAddressSpace());
  declaration->takeName(&global);
  declaration->setVisibility(global.getVisibility());
  global.replaceAllUsesWith(declaration);
  global.eraseFromParent();
  return *declaration;
}

void describe_only_used_variables(Module &module) {
  DenseSet<const DIGlobalVariable *> used;
  for (GlobalVariable &variable : module.globals()) {
    SmallVector<DIGlobalVariableExpression *, 1> descriptions;
    variable.getDebugInfo(descriptions);
    for (DIGlobalVariableExpression *description : descriptions)
      used.insert(description->getVariable());
  }
  for (DICompileUnit *unit : module.debug_compile_units()) {
    SmallVector<Metadata *> kept;
    for (DIGlobalVariableExpression *description : unit->getGlobalVariables())
      if (used.contains(description->getVariable()) || description->getExpression()->isConstant())
        kept.push_back(description);
    unit->replaceGlobalVariables(MDTuple::get(module.getContext(), kept));
  }
}

/// A linker takes only the members of an archive that are referred to, so the parts form a ring.
static void add_anchor(Module &module, const Part &part) {
  auto *type =
      PointerType::get(module.getContext(), module.getDataLayout().getDefaultGlobalsAddressSpace());
  GlobalVariable *next = module.getOrInsertGlobal(part.next_anchor, type);
  GlobalVariable *anchor = module.getOrInsertGlobal(part.anchor, type);
  anchor->setInitializer(next);
  anchor->setVisibility(GlobalValue::HiddenVisibility);
}

std::unique_ptr<Module> read_part(StringRef bitcode, const Part &part, LLVMContext &context) {
  auto module =
      check(getLazyBitcodeModule(MemoryBufferRef(bitcode, ""), context), ErrorKind::Compile);
  check(module->materializeMetadata(), ErrorKind::Compile);
  DenseSet<unsigned> listed(part.functions.begin(), part.functions.end());

  // Functions come first among the globals, so positions agree with `separable_functions`.
  auto globals = to_vector(make_pointer_range(module->global_values()));
  SmallVector<std::pair<GlobalValue *, std::string>> foreign;
  for (auto [position, global] : enumerate(globals)) {
    if (global->isDeclaration())
      continue;
    std::string name = needs_shared_name(*global) ? shared_name(*global, position, part.tag) : "";
    if (listed.contains(position) == part.is_rest) {
      // A body is dropped unread, unless the reader may need it for the address of a block.
      if (isa<Function>(global) && !part.reads_all)
        drop_definition(*global);
      foreign.emplace_back(global, name);
    } else if (!name.empty())
      share(*global, name);
  }
  check(module->materializeAll(), ErrorKind::Compile);

  for (auto &[global, name] : foreign) {
    if (global->hasAppendingLinkage()) {
      global->eraseFromParent();
      continue;
    }
    GlobalValue &declaration = drop_definition(*global);
    if (!name.empty())
      make_hidden(declaration, name);
  }
  for (GlobalValue &global : make_early_inc_range(module->global_values()))
    if (global.isDeclaration() && global.use_empty() && !global.isUsedByMetadata())
      global.eraseFromParent();
  if (!part.is_rest) {
    module->setModuleInlineAsm("");
    describe_only_used_variables(*module);
  }
  if (!part.anchor.empty())
    add_anchor(*module, part);
  return module;
}

void bind_parts(nb::module_ &m) {
  def(m, "separable_functions", separable_functions);
  def_record<Outline>(m);
  def(m, "outline_of", [](Reading module) { return to_python(outline_of(*module)); });
  def(m, "takes_block_addresses", [](Reading module) { return takes_block_addresses(*module); });
  def(m, "used_declarations", used_declarations);
}

} // namespace llforge
