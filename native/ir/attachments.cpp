// Metadata that hangs on instructions, globals and modules.
#include "data/data.h"

namespace llforge {

unsigned to_metadata_kind(LiveModule &owner, nb::handle name) {
  std::string text = to_name(name);
  if (text.empty())
    refuse("a kind of metadata needs a name");
  return owner.llvm().getMDKindID(text);
}

MDNode *to_attachment(LiveModule &owner, const Value *holder, unsigned kind, nb::handle object) {
  if (kind == LLVMContext::MD_DIAssignID)
    return to_node_of<DIAssignID>(owner, object, "DIAssignID");
  if (kind != LLVMContext::MD_dbg)
    return to_node(owner, object);
  if (isa<Instruction>(holder))
    return to_node_of<DILocation>(owner, object, "DILocation");
  if (isa<Function>(holder))
    return to_node_of<DISubprogram>(owner, object, "DISubprogram");
  return to_node_of<DIGlobalVariableExpression>(owner, object, "DIGlobalVariableExpression");
}

static GlobalObject &as_global_holder(Value *holder) {
  auto *global = dyn_cast<GlobalObject>(holder);
  if (!global)
    refuse("nothing can be attached to ", holder,
           ", which is neither an instruction nor a global object");
  return *global;
}

static nb::tuple get_attachments(Live<Value> holder) {
  SmallVector<std::pair<unsigned, MDNode *>> attachments;
  if (auto *inst = dyn_cast<Instruction>(holder.value))
    inst->getAllMetadata(attachments);
  else
    as_global_holder(holder).getAllMetadata(attachments);
  if (attachments.empty())
    return nb::tuple();
  SmallVector<StringRef, 64> kinds;
  holder.owner.llvm().getMDKindNames(kinds);
  return tuple_of(attachments, [&](auto &attachment) {
    return nb::make_tuple(from_text(kinds[attachment.first]),
                          from_metadata(holder.owner, attachment.second));
  });
}

/// Replaces all attachments of one kind. Only globals can have several.
static void attach(EditInPlace<Value> holder, nb::handle name, nb::handle objects) {
  unsigned kind = to_metadata_kind(holder.owner, name);
  auto nodes = map_items(objects, [&](nb::handle object) {
    return to_attachment(holder.owner, holder, kind, object);
  });
  if (auto *inst = dyn_cast<Instruction>(holder.value)) {
    if (nodes.size() > 1)
      refuse("an instruction holds one node of each kind, and ", inst, " has ", name, " already");
    return inst->setMetadata(kind, nodes.empty() ? nullptr : nodes[0]);
  }
  auto &global = as_global_holder(holder);
  global.eraseMetadata(kind);
  for (MDNode *node : nodes)
    global.addMetadata(kind, *node);
}

/// LLVM reads these two lists without looking, even while it verifies.
static void check_named_operand(StringRef list, MDNode *node, nb::handle object) {
  if (list == "llvm.dbg.cu" && !isa<DICompileUnit>(node))
    refuse("llvm.dbg.cu lists DICompileUnit nodes, not ", object);
  Module::ModFlagBehavior behavior;
  if (list == "llvm.module.flags" &&
      !(node->getNumOperands() == 3 &&
        Module::isValidModFlagBehavior(node->getOperand(0), behavior) &&
        isa_and_nonnull<MDString>(node->getOperand(1)) && node->getOperand(2)))
    refuse("a module flag is a behaviour, a name and a value, not ", object);
}

static std::string to_list_name(nb::handle object) {
  std::string name = to_name(object);
  if (name.empty())
    refuse("named metadata needs a name");
  return name;
}

static void add_named_metadata(Adding module, nb::handle name_object, nb::handle object) {
  LiveModule &owner = module.owner;
  std::string name = to_list_name(name_object);
  MDNode *node = to_node(owner, object);
  check_named_operand(name, node, object);
  if (name == "llvm.module.flags") // Analyses read them.
    owner.enter(/*editing=*/true);
  owner.module->getOrInsertNamedMetadata(name)->addOperand(node);
}

static void set_named_metadata(LiveModule &owner, nb::handle name_object, nb::handle objects) {
  std::string name = to_list_name(name_object);
  if (objects.is_none())
    return owner.module->getOrInsertNamedMetadata(name)->eraseFromParent();
  auto nodes = map_items(objects, [&](nb::handle object) {
    MDNode *node = to_node(owner, object);
    check_named_operand(name, node, object);
    return node;
  });
  NamedMDNode *list = owner.module->getOrInsertNamedMetadata(name);
  list->clearOperands();
  for (MDNode *node : nodes)
    list->addOperand(node);
}

void bind_attachments(nb::module_ &m) {
  def(m, "attachments", get_attachments);
  def(m, "attach", attach);
  def(m, "location_of", [](Live<Instruction> inst) {
    return from_metadata(inst.owner, inst->getDebugLoc().getAsMDNode());
  });

  def(m, "add_named_metadata", add_named_metadata);
  def(m, "has_named_metadata",
      [](Reading module, std::string name) { return bool(module->getNamedMetadata(name)); });
  def(m, "named_metadata_names", [](Reading module) {
    return tuple_of(module->named_metadata(),
                    [](NamedMDNode &list) { return from_text(list.getName()); });
  });
  def_setting(
      m, "named_metadata",
      [](Reading module, std::string name) -> nb::object {
        NamedMDNode *list = module->getNamedMetadata(name);
        if (!list)
          return none();
        return tuple_of(list->operands(),
                        [&](MDNode *node) { return from_metadata(module.owner, node); });
      },
      set_named_metadata);
}

} // namespace llforge
