// Copying some of a module's definitions into a new one, in a time that the rest does not add to.
#include "ir/cloning.h"
#include "ir/ir.h"
#include "ir/label_tables.h"
#include "platform/stacks.h"
#include "target/parts.h"
#include "transform/rewriting.h"

#include <llvm/IR/InstIterator.h>

namespace llforge {
namespace {

/// Which definitions come along with those that are asked for.
enum class Reach { Nothing, LocalConstants, All };

/// LLVM's mapper asks this for each global that it meets.
class Extractor final : ValueMaterializer {
public:
  Extractor(LiveModule &owner, Module &part, Reach reach)
      : owner(owner), part(part), reach(reach) {}

  void copy(ArrayRef<GlobalValue *> roots) {
    for (GlobalValue *root : roots)
      want(*root);
    for (GlobalValue *root : roots)
      map(root);
    for (size_t index = 0; index != to_define.size(); ++index)
      define(*to_define[index]);
    for (auto &[block, stand_in] : labels)
      stand_in->replaceAllUsesWith(BlockAddress::get(cast<BasicBlock>(copies[block])));
    labels.clear();
    reach = Reach::Nothing;
    copy_named_metadata();
  }

  ~Extractor() {
    for (auto &[block, stand_in] : labels)
      stand_in->replaceAllUsesWith(Constant::getNullValue(stand_in->getType()));
  }

private:
  /// Also takes what a definition cannot be without.
  void want(GlobalValue &global) {
    if (global.isDeclaration() || !wanted.insert(&global).second)
      return;
    if (isa<GlobalAlias, GlobalIFunc>(global))
      want_all_in(*cast<Constant>(global.getOperand(0)));
    if (auto *function = dyn_cast<Function>(&global))
      for (GlobalVariable *table : variables_with_labels_of(*function))
        want(*table);
    if (isa_and_nonnull<Function, GlobalVariable>(copies.lookup(&global)) &&
        isa<Function, GlobalVariable>(global))
      to_define.insert(&global); // It has been met, and only declared.
  }

  void want_all_in(Constant &constant) {
    if (auto *global = dyn_cast<GlobalValue>(&constant))
      return want(*global);
    for (Value *operand : constant.operand_values())
      if (auto *inner = dyn_cast<Constant>(operand))
        want_all_in(*inner);
  }

  bool is_in_reach(const GlobalValue &global) const {
    auto *variable = dyn_cast<GlobalVariable>(&global);
    return reach == Reach::All || (reach == Reach::LocalConstants && variable &&
                                   variable->isConstant() && variable->hasLocalLinkage());
  }

  Value *materialize(Value *value) override {
    // A block's address can be met before the block is copied.
    if (auto *label = dyn_cast<BlockAddress>(value)) {
      want(*label->getFunction());
      unmet.push_back(label->getFunction());
      return labels.emplace_back(label->getBasicBlock(), stand_in(label->getType())).second.get();
    }
    auto *global = dyn_cast<GlobalValue>(value);
    if (!global || !global->getParent())
      return nullptr;
    if (is_in_reach(*global))
      want(*global);
    if (wanted.contains(global))
      to_define.insert(global);
    return wanted.contains(global) && !isa<Function, GlobalVariable>(global) ? indirection(*global)
                                                                             : declaration(*global);
  }

  GlobalValue *declaration(GlobalValue &global) {
    auto linkage =
        global.hasExternalWeakLinkage() ? global.getLinkage() : GlobalValue::ExternalLinkage;
    GlobalValue *made;
    if (auto *type = dyn_cast<FunctionType>(global.getValueType())) {
      auto *function =
          Function::Create(type, linkage, global.getAddressSpace(), global.getName(), &part);
      if (auto *original = dyn_cast<Function>(&global)) {
        function->copyAttributesFrom(original);
        function->dropAllReferences(); // Its personality and the like.
      }
      made = function;
    } else {
      auto *original = dyn_cast<GlobalVariable>(&global);
      auto *variable = new GlobalVariable(
          part, global.getValueType(), original && original->isConstant(), linkage, nullptr,
          global.getName(), nullptr, global.getThreadLocalMode(), global.getAddressSpace());
      if (original)
        variable->copyAttributesFrom(original);
      made = variable;
    }
    made->setVisibility(global.hasLocalLinkage() ? GlobalValue::HiddenVisibility
                                                 : global.getVisibility());
    if (made->hasDLLExportStorageClass())
      made->setDLLStorageClass(GlobalValue::DefaultStorageClass);
    return made;
  }

  GlobalValue *indirection(GlobalValue &global) {
    if (auto *alias = dyn_cast<GlobalAlias>(&global)) {
      auto *made = GlobalAlias::create(global.getValueType(), global.getAddressSpace(),
                                       global.getLinkage(), global.getName(), &part);
      made->copyAttributesFrom(alias);
      return made;
    }
    auto *made = GlobalIFunc::create(global.getValueType(), global.getAddressSpace(),
                                     global.getLinkage(), global.getName(), nullptr, &part);
    made->copyAttributesFrom(cast<GlobalIFunc>(&global));
    return made;
  }

  template <class T> T *map(T *value) {
    return cast<T>(MapValue(value, copies, RF_None, nullptr, this));
  }
  MDNode *map(MDNode *node) { return MapMetadata(node, copies, RF_None, nullptr, this); }

  void define(GlobalValue &global) {
    auto &made = *cast<GlobalValue>(copies[&global]);
    if (auto *function = dyn_cast<Function>(&global))
      copy_body(*function, cast<Function>(made));
    else if (auto *variable = dyn_cast<GlobalVariable>(&made))
      variable->setInitializer(map(cast<Constant>(global.getOperand(0))));
    else
      made.setOperand(0, map(cast<Constant>(global.getOperand(0))));
    made.setVisibility(global.getVisibility());
    made.setLinkage(global.getLinkage());
    made.setDLLStorageClass(global.getDLLStorageClass());
    if (auto *object = dyn_cast<GlobalObject>(&global))
      copy_attachments(*object, cast<GlobalObject>(made));
    while (!unmet.empty())
      map(unmet.pop_back_val());
  }

  void copy_body(Function &function, Function &made) {
    require_valid(owner, function);
    for (Instruction &inst : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&inst);
          call && call->getIntrinsicID() == Intrinsic::localrecover)
        want_all_in(*cast<Constant>(call->getArgOperand(0)));
    Cloning lost_addresses(owner, &function);
    for (auto [parameter, copy] : zip(function.args(), made.args())) {
      copy.setName(parameter.getName());
      copies[&parameter] = &copy;
    }
    SmallVector<ReturnInst *> returns;
    CloneFunctionInto(&made, &function, copies, CloneFunctionChangeType::ClonedModule, returns, "",
                      nullptr, nullptr, this);
  }

  void copy_attachments(GlobalObject &object, GlobalObject &made) {
    if (const Comdat *comdat = object.getComdat()) {
      made.setComdat(part.getOrInsertComdat(comdat->getName()));
      made.getComdat()->setSelectionKind(comdat->getSelectionKind());
    }
    SmallVector<std::pair<unsigned, MDNode *>> attachments;
    if (!isa<Function>(object))
      object.getAllMetadata(attachments);
    for (auto [kind, node] : attachments)
      made.addMetadata(kind, *map(node));
  }

  /// Leaves out the entries that are about something else, as for NVIDIA's kernels.
  bool concerns_part(const MDNode &entry) {
    if (isa<DICompileUnit>(entry))
      return copies.getMappedMD(&entry).has_value();
    return none_of(entry.operands(), [&](const MDOperand &operand) {
      auto *global = mdconst::dyn_extract_or_null<GlobalValue>(operand);
      auto *key = dyn_cast_or_null<MDString>(operand);
      return (global && !to_define.contains(global)) || (key && key->getString() == "CG Profile");
    });
  }

  void copy_named_metadata() {
    NamedMDNode *units = owner.module->getNamedMetadata("llvm.dbg.cu");
    auto copy_list = [&](NamedMDNode &list) {
      for (MDNode *entry : list.operands())
        if (concerns_part(*entry))
          part.getOrInsertNamedMetadata(list.getName())->addOperand(map(entry));
    };
    for (NamedMDNode &list : owner.module->named_metadata())
      if (&list != units)
        copy_list(list);
    if (units) // Last, as the others may lead to one.
      copy_list(*units);
    describe_only_used_variables(part);
  }

  LiveModule &owner;
  Module &part;
  Reach reach;
  ValueToValueMapTy copies;
  SmallPtrSet<GlobalValue *, 8> wanted;
  SetVector<GlobalValue *> to_define;
  SmallVector<GlobalValue *> unmet; // Wanted for the addresses of their blocks.
  std::vector<std::pair<BasicBlock *, StandIn>> labels;
};

void extract(nb::handle blank, Reading module, nb::handle objects, unsigned reach) {
  auto roots =
      map_items(objects, [](nb::handle object) { return Live<GlobalValue>(object).value; });
  Module &part = *Adding(blank).owner.module;
  part.setSourceFileName(module->getSourceFileName());
  part.setTargetTriple(module->getTargetTriple());
  part.setDataLayout(module->getDataLayout());
  if (Reach(reach) == Reach::All)
    part.setModuleInlineAsm(module->getModuleInlineAsm());
  on_large_stack([&] { Extractor(module.owner, part, Reach(reach)).copy(roots); });
}

} // namespace

void bind_extracting(nb::module_ &m) { def(m, "extract", extract); }

} // namespace llforge
