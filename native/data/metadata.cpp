#include "data/data.h"
#include "ir/inspecting.h"
#include "ir/numbering.h"

#include <llvm/IR/TrackingMDRef.h>

namespace llforge {

static const NodeHandle *as_node_handle(nb::handle object) {
  return nb::isinstance<NodeHandle>(object) && nb::inst_ready(object)
             ? nb::inst_ptr<NodeHandle>(object)
             : nullptr;
}

static MDNode *create_node(LiveModule &owner, nb::handle data, bool distinct,
                           MetadataMaker make_operand) {
  Nesting nesting;
  owner.context->may_hold_metadata = true;
  if (is_a(data, Export::DebugNode))
    return debug_node_from_data(owner, data, distinct, make_operand);
  auto operands = map_items(data, make_operand);
  return distinct ? MDTuple::getDistinct(owner.llvm(), operands)
                  : MDTuple::get(owner.llvm(), operands);
}

static bool is_node_data(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()) ||
         is_a(object, Export::DebugNode);
}

static ValueAsMetadata *wrap_value(LiveModule &owner, Function *function, nb::handle object) {
  Value *value = to_value(owner, function, object);
  if (isa<MetadataAsValue, BasicBlock>(value))
    refuse("metadata cannot hold ", object);
  return ValueAsMetadata::get(value);
}

Metadata *to_metadata(LiveModule &owner, nb::handle object, Function *function) {
  if (object.is_none())
    return nullptr;
  owner.context->may_hold_metadata = true;
  if (PyUnicode_Check(object.ptr()))
    return MDString::get(owner.llvm(), to_text(object));
  if (const NodeHandle *handle = as_node_handle(object)) {
    if (&Reading(handle->module).owner != &owner)
      refuse("the metadata ", object, " belongs to another module");
    return handle->node;
  }
  if (is_node_data(object))
    return create_node(owner, object, false,
                       [&](nb::handle part) { return to_metadata(owner, part); });
  if (function && is_a(object, Export::DIArgList))
    return DIArgList::get(owner.llvm(), map_items(object.attr("args"), [&](nb::handle argument) {
                            return wrap_value(owner, function, argument);
                          }));
  return wrap_value(owner, function, object);
}

MDNode *to_node(LiveModule &owner, nb::handle object) {
  return to_node_of<MDNode>(owner, object, "metadata node, such as a tuple of operands");
}

nb::object from_metadata(LiveModule &owner, const Metadata *metadata) {
  if (!metadata)
    return none();
  if (auto *string = dyn_cast<MDString>(metadata))
    return from_text(string->getString());
  if (auto *value = dyn_cast<ValueAsMetadata>(metadata))
    return from_value(owner, value->getValue());
  if (auto *list = dyn_cast<DIArgList>(metadata))
    return make(Export::DIArgList, tuple_of(list->getArgs(), [&](Metadata *part) {
                  return from_metadata(owner, part);
                }));
  nb::object handle =
      nb::inst_alloc(exported(isa<DILocation>(metadata) ? Export::Location : Export::Metadata));
  new (nb::inst_ptr<NodeHandle>(handle))
      NodeHandle{nb::borrow(owner.self), const_cast<MDNode *>(cast<MDNode>(metadata))};
  nb::inst_mark_ready(handle);
  return handle;
}

/// Makes nodes that name each other by id, in the order given. A node that is named before it is
/// made has a temporary stand in for it, as in LLVM's parser.
static nb::tuple add_metadata_table(LiveModule &owner, nb::handle entries) {
  std::map<uint64_t, TempMDTuple> awaited;
  std::map<uint64_t, TrackingMDNodeRef> made;
  std::function<Metadata *(nb::handle)> resolve = [&](nb::handle object) -> Metadata * {
    if (is_node_data(object))
      return create_node(owner, object, false, resolve);
    if (!is_a(object, Export::MetadataRef))
      return to_metadata(owner, object);
    static const nb::handle id_field = owned(PyUnicode_InternFromString("id")).release();
    uint64_t id = to_integer<uint64_t>(object.attr(id_field));
    if (auto found = made.find(id); found != made.end())
      return found->second;
    TempMDTuple &temporary = awaited[id];
    if (!temporary)
      temporary = MDTuple::getTemporary(owner.llvm(), {});
    return temporary.get();
  };

  auto ids = map_items(entries, [&](nb::handle entry) {
    nb::tuple f = to_tuple(entry, 3);
    uint64_t id = to_integer<uint64_t>(f[0]);
    try {
      MDNode *node = create_node(owner, f[1], to_bool(f[2]), resolve); // It may name itself.
      made[id].reset(node);
    } catch (Failure &failure) {
      failure.message = message("in metadata !", id, ": ", failure.message);
      throw;
    }
    if (auto temporary = awaited.extract(id))
      on_large_stack([&] { temporary.mapped()->replaceAllUsesWith(made[id]); });
    return id;
  });
  if (!awaited.empty())
    refuse("there is no metadata !", awaited.begin()->first);
  for (auto &[id, node] : made)
    if (!node->isResolved())
      on_large_stack([&] { node->resolveCycles(); });
  return tuple_of(ids, [&](uint64_t id) { return from_metadata(owner, made[id]); });
}

/// A node as a parameter.
template <bool Editing> struct LiveNode {
  explicit LiveNode(nb::handle object) : LiveNode(checked(object)) {}
  MDNode *operator->() const { return node; }

  LiveModule &owner;
  MDNode *node;

private:
  explicit LiveNode(const NodeHandle &handle)
      : owner(to_live_module(handle.module)), node(handle.node) {
    owner.enter(Editing);
    owner.context->node_edits += Editing;
  }

  static const NodeHandle &checked(nb::handle object) {
    if (!as_node_handle(object))
      refuse("expected metadata from Module.add_metadata, not ", object);
    return *as_node_handle(object);
  }
};

static nb::tuple operands_of(LiveNode<false> node) {
  return tuple_of(node->operands(),
                  [&](const MDOperand &operand) { return from_metadata(node.owner, operand); });
}

/// Gives a debug node the operands that `data` has. LLVM cannot change its other fields.
static void update_debug_node(LiveNode<true> node, nb::handle data) {
  LiveModule &owner = node.owner;
  MDNode *wanted = to_node(owner, data);
  auto take_operands = [&](MDNode *target) {
    for (unsigned index = 0; index != wanted->getNumOperands(); ++index)
      target->replaceOperandWith(index, wanted->getOperand(index));
  };
  if (!node->isDistinct())
    refuse("only a distinct debug node can be updated; make it with distinct=True");
  if (wanted->getMetadataID() == node->getMetadataID() &&
      wanted->getNumOperands() == node->getNumOperands()) {
    TempMDNode trial = node->clone();
    take_operands(trial.get());
    if (debug_node_to_data(owner, trial.get()).equal(debug_node_to_data(owner, wanted)))
      return take_operands(node.node);
  }
  refuse("LLVM cannot make this change in place, only one to a node's strings and references; make "
         "a new node");
}

void bind_metadata(nb::module_ &m) {
  nb::class_<NodeHandle>(m, "NodeHandle");
  m.def("node_identity", [](const NodeHandle &handle) {
    return nb::make_tuple(handle.module, reinterpret_cast<uintptr_t>(handle.node));
  });

  def(m, "add_metadata", [](Adding module, nb::handle data, bool distinct) {
    LiveModule &owner = module.owner;
    if (!is_node_data(data))
      refuse("a metadata node is a tuple of operands or a debug node, not ", data);
    return from_metadata(owner, create_node(owner, data, distinct, [&](nb::handle part) {
                           return to_metadata(owner, part);
                         }));
  });
  def(m, "add_metadata_table", add_metadata_table);
  def(m, "node_is_distinct", [](LiveNode<false> node) { return node->isDistinct(); });
  def(m, "node_operands", operands_of);
  def(m, "node_data", [](LiveNode<false> node) -> nb::object {
    return isa<MDTuple>(node.node) ? operands_of(node) : debug_node_to_data(node.owner, node.node);
  });
  def(m, "node_operand_count", [](LiveNode<false> node) { return node->getNumOperands(); });
  def(m, "node_operand", [](LiveNode<false> node, nb::handle index) {
    return from_metadata(node.owner, node->getOperand(to_index(index, node->getNumOperands())));
  });
  def(m, "set_node_operand", [](LiveNode<true> node, nb::handle index, nb::handle operand) {
    if (!isa<MDTuple>(node.node))
      refuse("a debug node's operands are set by name, with update()");
    node->replaceOperandWith(to_index(index, node->getNumOperands()),
                             to_metadata(node.owner, operand));
  });
  def(m, "update_debug_node", update_debug_node);
  def(m, "print_node", [](LiveNode<false> node) {
    return from_text(print_safely([&](raw_ostream &out) {
      node->print(out, module_slots(node.owner), node.owner.module.get());
    }));
  });
}

} // namespace llforge
