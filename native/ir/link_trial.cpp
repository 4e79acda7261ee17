#include "ir/link_trial.h"
#include "data/data.h"

#include <llvm/Transforms/Utils/ValueMapper.h>

namespace llforge {

void find_counterparts(const Module &source, Module &destination, SetVector<GlobalValue *> &found) {
  auto find_named = [&](StringRef name) {
    if (GlobalValue *global = destination.getNamedValue(name))
      found.insert(global);
  };
  for (const GlobalValue &global : source.global_values())
    find_named(global.getName());
  auto &comdats = destination.getComdatSymbolTable();
  for (StringRef name : source.getComdatSymbolTable().keys()) {
    find_named(name);
    if (auto same = comdats.find(name); same != comdats.end())
      found.insert_range(same->second.getUsers());
  }
}

void define_trivially(GlobalObject &object, GlobalValue::LinkageTypes linkage) {
  LLVMContext &context = object.getContext();
  if (auto *function = dyn_cast<Function>(&object))
    new UnreachableInst(context, BasicBlock::Create(context, "", function));
  else
    cast<GlobalVariable>(object).setInitializer(linkage == GlobalValue::CommonLinkage
                                                    ? Constant::getNullValue(object.getValueType())
                                                    : UndefValue::get(object.getValueType()));
  object.setLinkage(linkage);
}

namespace {

/// The verifier wants these to hold a named global.
bool lists_used_globals(const GlobalValue &list) {
  return list.getName() == "llvm.used" || list.getName() == "llvm.compiler.used";
}

/// Makes a stub for each global that it is asked to map, and for all that those stand for.
class Stubs final : public ValueMaterializer {
public:
  explicit Stubs(Module &module) : module(module) {}

  Constant *map(const Constant *original) {
    return MapValue(original, copies, RF_None, nullptr, this);
  }
  MDNode *map(const MDNode *original) {
    return MapMetadata(original, copies, RF_None, nullptr, this);
  }

  /// The mapper cannot be entered twice, so aliases and ifuncs get their targets afterwards.
  void finish() {
    while (!indirect.empty()) {
      auto [original, stub] = indirect.pop_back_val();
      stub->setOperand(0, map(cast<Constant>(original->getOperand(0))));
    }
  }

private:
  Value *materialize(Value *value) override {
    if (isa<BlockAddress>(value))
      return Constant::getNullValue(value->getType());
    auto *original = dyn_cast<GlobalValue>(value);
    if (!original)
      return nullptr;
    GlobalValue *stub = declare(*original);
    if (isa<GlobalAlias, GlobalIFunc>(stub))
      indirect.emplace_back(original, stub);
    else if (!original->isDeclaration())
      define(*original, *cast<GlobalObject>(stub));
    stub->setLinkage(original->getLinkage());
    stub->setVisibility(original->getVisibility());
    stub->setUnnamedAddr(original->getUnnamedAddr());
    stub->setThreadLocalMode(original->getThreadLocalMode());
    stub->setDLLStorageClass(original->getDLLStorageClass());
    return stub;
  }

  GlobalValue *declare(GlobalValue &original) {
    constexpr auto external = GlobalValue::ExternalLinkage;
    Type *type = original.getValueType();
    unsigned space = original.getAddressSpace();
    StringRef name = original.getName();
    if (isa<Function>(original))
      return Function::Create(cast<FunctionType>(type), external, space, name, &module);
    if (isa<GlobalAlias>(original))
      return GlobalAlias::create(type, space, external, name, nullptr, &module);
    if (isa<GlobalIFunc>(original))
      return GlobalIFunc::create(type, space, external, name, nullptr, &module);
    auto &variable = cast<GlobalVariable>(original);
    if (variable.hasAppendingLinkage())
      type = ArrayType::get(type->getArrayElementType(), lists_used_globals(variable));
    auto *stub = new GlobalVariable(module, type, variable.isConstant(), external, nullptr, name,
                                    nullptr, GlobalValue::NotThreadLocal, space);
    stub->setAlignment(variable.getAlign());
    stub->setSection(variable.getSection());
    return stub;
  }

  void define(GlobalValue &original, GlobalObject &stub) {
    define_trivially(stub, original.getLinkage());
    if (original.hasAppendingLinkage() && lists_used_globals(original)) {
      auto *type = cast<ArrayType>(stub.getValueType());
      auto *member = new GlobalVariable(module, type, false, GlobalValue::PrivateLinkage,
                                        UndefValue::get(type), "llforge.used");
      if (Type *pointer = type->getElementType(); pointer->isPointerTy())
        cast<GlobalVariable>(stub).setInitializer(ConstantArray::get(
            type, ConstantExpr::getPointerBitCastOrAddrSpaceCast(member, pointer)));
    }
    const Comdat *comdat = original.getComdat();
    if (!comdat)
      return;
    stub.setComdat(module.getOrInsertComdat(comdat->getName()));
    stub.getComdat()->setSelectionKind(comdat->getSelectionKind());
    // Of this kind of comdat, the linker compares the contents.
    auto *variable = dyn_cast<GlobalVariable>(&original);
    if (variable && comdat->getSelectionKind() == Comdat::ExactMatch &&
        !variable->hasAppendingLinkage() && !refers_to(variable->getInitializer()))
      cast<GlobalVariable>(stub).setInitializer(variable->getInitializer());
  }

  Module &module;
  ValueToValueMapTy copies;
  SmallVector<std::pair<GlobalValue *, GlobalValue *>> indirect;
};

} // namespace

std::unique_ptr<Module> trial_module(const Module &destination,
                                     ArrayRef<GlobalValue *> counterparts) {
  auto trial = std::make_unique<Module>(destination.getName(), destination.getContext());
  trial->setTargetTriple(destination.getTargetTriple());
  trial->setDataLayout(destination.getDataLayout());
  Stubs stubs(*trial);
  for (GlobalValue *global : counterparts)
    stubs.map(global);
  if (NamedMDNode *flags = destination.getModuleFlagsMetadata())
    for (MDNode *flag : flags->operands())
      trial->getOrInsertModuleFlagsMetadata()->addOperand(stubs.map(flag));
  stubs.finish();
  return trial;
}

} // namespace llforge
