// Making global values, and their settings.
#include "ir/ir.h"

namespace llforge {

using GV = GlobalValue;

static const Spellings<GV::LinkageTypes> linkages{
    "linkage",
    {{"external", GV::ExternalLinkage},
     {"available_externally", GV::AvailableExternallyLinkage},
     {"linkonce", GV::LinkOnceAnyLinkage},
     {"linkonce_odr", GV::LinkOnceODRLinkage},
     {"weak", GV::WeakAnyLinkage},
     {"weak_odr", GV::WeakODRLinkage},
     {"appending", GV::AppendingLinkage},
     {"internal", GV::InternalLinkage},
     {"private", GV::PrivateLinkage},
     {"extern_weak", GV::ExternalWeakLinkage},
     {"common", GV::CommonLinkage}}};

static const Spellings<GV::VisibilityTypes> visibilities{"visibility",
                                                         {{"default", GV::DefaultVisibility},
                                                          {"hidden", GV::HiddenVisibility},
                                                          {"protected", GV::ProtectedVisibility}}};

static const Spellings<GV::DLLStorageClassTypes> dll_storages{
    "DLL storage class",
    {{"dllimport", GV::DLLImportStorageClass}, {"dllexport", GV::DLLExportStorageClass}}};

static const Spellings<GV::ThreadLocalMode> tls_models{
    "thread-local model",
    {{"generaldynamic", GV::GeneralDynamicTLSModel},
     {"localdynamic", GV::LocalDynamicTLSModel},
     {"initialexec", GV::InitialExecTLSModel},
     {"localexec", GV::LocalExecTLSModel}}};

static const Spellings<GV::UnnamedAddr> unnamed_addrs{
    "kind of unnamed address",
    {{"local_unnamed_addr", GV::UnnamedAddr::Local}, {"unnamed_addr", GV::UnnamedAddr::Global}}};

static const Spellings<Comdat::SelectionKind> selections{"comdat selection",
                                                         {{"any", Comdat::Any},
                                                          {"exactmatch", Comdat::ExactMatch},
                                                          {"largest", Comdat::Largest},
                                                          {"nodeduplicate", Comdat::NoDeduplicate},
                                                          {"samesize", Comdat::SameSize}}};

const Spellings<CodeModel::Model> code_models{"code model",
                                              {{"tiny", CodeModel::Tiny},
                                               {"small", CodeModel::Small},
                                               {"kernel", CodeModel::Kernel},
                                               {"medium", CodeModel::Medium},
                                               {"large", CodeModel::Large}}};

// In these enums, zero means that nothing is set; Python has None for it, and True for `usual`.
template <class Enum> static nb::object spell_if_set(const Spellings<Enum> &spellings, Enum value) {
  return value == Enum(0) ? none() : spellings.spell(value);
}
template <class Enum>
static Enum parse_if_set(const Spellings<Enum> &spellings, nb::handle object,
                         Enum usual = Enum(0)) {
  if (object.is_none() || object.ptr() == Py_False)
    return Enum(0);
  return object.ptr() == Py_True && usual != Enum(0) ? usual : spellings.parse(object);
}

void require_free_name(Module &module, StringRef name, const GlobalValue *global) {
  if (GlobalValue *holder = module.getNamedValue(name); holder && holder != global)
    refuse("the module already has a ", isa<Function>(holder) ? "function" : "global", " named ",
           holder);
}

void require_fitting_name(StringRef name, FunctionType *type) {
  if (Intrinsic::ID id = intrinsic_named(name))
    if (SmallVector<Type *> overloads; !Intrinsic::getIntrinsicSignature(id, type, overloads))
      refuse("the intrinsic @", name, " cannot have the type ", type);
}

static unsigned to_address_space(nb::handle object, unsigned otherwise) {
  return object.is_none() ? otherwise : to_unsigned(object, maxUIntN(24));
}

static nb::object add_function(Adding adding, nb::handle name_object, nb::handle type_object,
                               nb::handle linkage, nb::handle space) {
  LiveModule &owner = adding.owner;
  Module &module = *owner.module;
  std::string name = to_name(name_object);
  require_free_name(module, name);
  auto *type = dyn_cast<FunctionType>(to_type(owner, type_object));
  if (!type)
    refuse("a function needs a FunctionType, not ", to_type(owner, type_object));
  require_fitting_name(name, type);
  Function *function = Function::Create(
      type, linkages.parse(linkage),
      to_address_space(space, module.getDataLayout().getProgramAddressSpace()), name, &module);
  if (Call::is_covered())
    erase_on_failure(function);
  return handle_to(owner, function);
}

static nb::object add_variable(Adding adding, nb::handle name_object, nb::handle type_object,
                               nb::handle initializer, nb::handle linkage_object, bool is_constant,
                               nb::handle space) {
  LiveModule &owner = adding.owner;
  Module &module = *owner.module;
  std::string name = to_name(name_object);
  Type *type = to_type(owner, type_object);
  if (type->isFunctionTy() || !PointerType::isValidElementType(type))
    refuse("a global variable cannot hold ", type);
  GV::LinkageTypes linkage = linkages.parse(linkage_object);
  // The name of a private variable means nothing, so it gives way.
  auto *holder = module.getNamedGlobal(name);
  bool displaces = holder && holder->hasPrivateLinkage() && linkage != GV::PrivateLinkage;
  if (!displaces && linkage != GV::PrivateLinkage)
    require_free_name(module, name);
  Constant *value = initializer.is_none() ? nullptr : to_constant(owner, initializer, type);
  unsigned address_space =
      to_address_space(space, module.getDataLayout().getDefaultGlobalsAddressSpace());

  auto *variable =
      new GlobalVariable(module, type, is_constant, linkage, value, displaces ? "" : name, nullptr,
                         GV::NotThreadLocal, address_space);
  if (displaces)
    variable->takeName(holder), holder->setName(name);
  if (Call::is_covered())
    erase_on_failure(variable);
  return handle_to(owner, variable);
}

/// What an alias or ifunc stands for.
static Constant *to_target(LiveModule &owner, nb::handle object, Type *type = nullptr) {
  if (object.is_none())
    refuse("expected a global, not None");
  Constant *pointer = to_constant(owner, object, type);
  if (!pointer->getType()->isPointerTy())
    refuse("expected a pointer, but ", with_type(pointer));
  return pointer;
}

template <class Indirect>
static nb::object add_indirect(LiveModule &owner, nb::handle name_object, nb::handle type_object,
                               nb::handle target_object, nb::handle linkage) {
  std::string name = to_name(name_object);
  require_free_name(*owner.module, name);
  Type *type = to_type(owner, type_object);
  Constant *target = to_target(owner, target_object);
  return handle_to(owner,
                   Indirect::create(type, target->getType()->getPointerAddressSpace(),
                                    linkages.parse(linkage), name, target, owner.module.get()));
}

static void bind_symbol_settings(nb::module_ &m) {
  def(m, "value_type", [](Live<GV> g) { return from_type(g.owner, g->getValueType()); });
  def(m, "is_declaration", [](Live<GV> g) { return g->isDeclaration(); });
  def_setting(
      m, "linkage", [](Live<GV> g) { return linkages.spell(g->getLinkage()); },
      [](Edit<GV> g, nb::handle value) { g->setLinkage(linkages.parse(value)); });
  def_setting(
      m, "visibility", [](Live<GV> g) { return visibilities.spell(g->getVisibility()); },
      [](Edit<GV> g, nb::handle value) {
        if (visibilities.parse(value) != GV::DefaultVisibility && g->hasLocalLinkage())
          refuse(g, " is local to its module, so it has no visibility to set");
        g->setVisibility(visibilities.parse(value));
      });
  def_setting(
      m, "dll_storage",
      [](Live<GV> g) { return spell_if_set(dll_storages, g->getDLLStorageClass()); },
      [](Edit<GV> g, nb::handle value) {
        if (!value.is_none() && g->hasLocalLinkage())
          refuse(g, " is local to its module, so it has no DLL storage to set");
        g->setDLLStorageClass(parse_if_set(dll_storages, value));
      });
  def_setting(
      m, "thread_local",
      [](Live<GV> g) { return spell_if_set(tls_models, g->getThreadLocalMode()); },
      [](Edit<GV> g, nb::handle value) {
        g->setThreadLocalMode(parse_if_set(tls_models, value, GV::GeneralDynamicTLSModel));
      });
  def_setting(
      m, "unnamed_addr",
      [](Live<GV> g) { return spell_if_set(unnamed_addrs, g->getUnnamedAddr()); },
      [](Edit<GV> g, nb::handle value) {
        g->setUnnamedAddr(parse_if_set(unnamed_addrs, value, GV::UnnamedAddr::Global));
      });
  def_setting(
      m, "dso_local", [](Live<GV> g) { return g->isDSOLocal(); },
      [](Edit<GV> g, bool value) { g->setDSOLocal(value || g->isImplicitDSOLocal()); });
  def_setting(
      m, "partition", [](Live<GV> g) { return from_text(g->getPartition()); },
      [](Edit<GV> g, std::string value) { g->setPartition(value); });
}

static void set_comdat(Edit<GlobalObject> g, nb::handle data) {
  if (data.is_none())
    return g->setComdat(nullptr);
  if (!is_a(data, Export::Comdat))
    refuse("expected a Comdat, not ", data);
  Comdat::SelectionKind selection = selections.parse(data.attr("selection"));
  Comdat *comdat = g.owner.module->getOrInsertComdat(to_name(data.attr("name")));
  if (comdat->getSelectionKind() != selection &&
      any_of(comdat->getUsers(), [&](auto *user) { return user != g.value; }))
    refuse("other globals are in the comdat ", comdat->getName(), " with the selection ",
           selections.spell(comdat->getSelectionKind()));
  comdat->setSelectionKind(selection);
  g->setComdat(comdat);
}

static void bind_object_settings(nb::module_ &m) {
  def_setting(
      m, "section", [](Live<GlobalObject> g) { return from_text(g->getSection()); },
      [](Edit<GlobalObject> g, std::string value) { g->setSection(value); });
  def_setting(
      m, "align",
      [](Live<GlobalObject> g) {
        auto *function = dyn_cast<Function>(g.value);
        return from_align(function ? function->getAlign() : cast<GlobalVariable>(*g).getAlign());
      },
      [](Edit<GlobalObject> g, MaybeAlign align) {
        auto *function = dyn_cast<Function>(g.value);
        function ? function->setAlignment(align) : cast<GlobalVariable>(*g).setAlignment(align);
      });
  def_setting(
      m, "comdat",
      [](Live<GlobalObject> g) {
        const Comdat *comdat = g->getComdat();
        return comdat ? make(Export::Comdat, from_text(comdat->getName()),
                             selections.spell(comdat->getSelectionKind()))
                      : none();
      },
      set_comdat);

  def_setting(
      m, "aliasee", [](Live<GlobalAlias> g) { return from_value(g.owner, g->getAliasee()); },
      [](Edit<GlobalAlias> g, nb::handle value) {
        g->setAliasee(to_target(g.owner, value, g->getType()));
      });
  def_setting(
      m, "resolver", [](Live<GlobalIFunc> g) { return from_value(g.owner, g->getResolver()); },
      [](Edit<GlobalIFunc> g, nb::handle value) {
        g->setResolver(to_target(g.owner, value, g->getResolver()->getType()));
      });
}

static Constant *to_optional_constant(LiveModule &owner, nb::handle object, Type *type = nullptr) {
  return object.is_none() ? nullptr : to_constant(owner, object, type);
}

static void bind_variable_settings(nb::module_ &m) {
  using Variable = GlobalVariable;
  def_setting(
      m, "initializer",
      [](Live<Variable> g) {
        return from_value(g.owner, g->hasInitializer() ? g->getInitializer() : nullptr);
      },
      [](Edit<Variable> g, nb::handle value) {
        g->setInitializer(to_optional_constant(g.owner, value, g->getValueType()));
      });
  def_setting(
      m, "is_constant", [](Live<Variable> g) { return g->isConstant(); },
      [](Edit<Variable> g, bool value) { g->setConstant(value); });
  def_setting(
      m, "externally_initialized", [](Live<Variable> g) { return g->isExternallyInitialized(); },
      [](Edit<Variable> g, bool value) { g->setExternallyInitialized(value); });
  def_setting(
      m, "code_model",
      [](Live<Variable> g) {
        return g->getCodeModel() ? code_models.spell(*g->getCodeModel()) : none();
      },
      [](Edit<Variable> g, nb::handle value) {
        value.is_none() ? g->clearCodeModel() : g->setCodeModel(code_models.parse(value));
      });
  def_setting(
      m, "sanitizer",
      [](Live<Variable> g) {
        if (!g->hasSanitizerMetadata())
          return none();
        GV::SanitizerMetadata flags = g->getSanitizerMetadata();
        return make(Export::SanitizerFlags, bool(flags.NoAddress), bool(flags.NoHWAddress),
                    bool(flags.Memtag), bool(flags.IsDynInit));
      },
      [](Edit<Variable> g, nb::handle data) {
        if (data.is_none())
          return g->removeSanitizerMetadata();
        if (!is_a(data, Export::SanitizerFlags))
          refuse("expected SanitizerFlags, not ", data);
        auto f = map_items(fields_of(data), to_bool);
        GV::SanitizerMetadata flags;
        flags.NoAddress = f[0], flags.NoHWAddress = f[1], flags.Memtag = f[2],
        flags.IsDynInit = f[3];
        g->setSanitizerMetadata(flags);
      });
}

static void bind_function_settings(nb::module_ &m) {
  def_setting(
      m, "calling_convention", [](Live<Function> f) { return f->getCallingConv(); },
      [](Edit<Function> f, nb::handle value) { f->setCallingConv(to_calling_convention(value)); });
  def_setting(
      m, "gc", [](Live<Function> f) { return from_text(f->hasGC() ? f->getGC() : ""); },
      [](Edit<Function> f, std::string name) { name.empty() ? f->clearGC() : f->setGC(name); });
  def_setting(
      m, "personality",
      [](Live<Function> f) {
        return from_value(f.owner, f->hasPersonalityFn() ? f->getPersonalityFn() : nullptr);
      },
      [](Edit<Function> f, nb::handle value) {
        f->setPersonalityFn(to_optional_constant(f.owner, value));
      });
  def_setting(
      m, "prefix",
      [](Live<Function> f) {
        return from_value(f.owner, f->hasPrefixData() ? f->getPrefixData() : nullptr);
      },
      [](Edit<Function> f, nb::handle value) {
        f->setPrefixData(to_optional_constant(f.owner, value));
      });
  def_setting(
      m, "prologue",
      [](Live<Function> f) {
        return from_value(f.owner, f->hasPrologueData() ? f->getPrologueData() : nullptr);
      },
      [](Edit<Function> f, nb::handle value) {
        f->setPrologueData(to_optional_constant(f.owner, value));
      });
}

void bind_globals(nb::module_ &m) {
  def(m, "add_function", add_function);
  def(m, "add_variable", add_variable);
  def(m, "add_alias", add_indirect<GlobalAlias>);
  def(m, "add_ifunc", add_indirect<GlobalIFunc>);
  bind_symbol_settings(m);
  bind_object_settings(m);
  bind_variable_settings(m);
  bind_function_settings(m);
}

} // namespace llforge
