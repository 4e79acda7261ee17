// The table of metadata that to_data gives. Debug info is mostly references between nodes, and a
// handle for each would cost more than all the rest.
#include "data/metadata_reader.h"

namespace llforge {

namespace {

/// Numbers a module's nodes in the order in which they are first mentioned.
class MetadataNumbering {
public:
  explicit MetadataNumbering(nb::handle module) : module(nb::borrow(module)) {}

  nb::object reference(const NodeHandle &handle) {
    require_same(Reading(handle.module).owner);
    return reference(handle.node);
  }

  nb::tuple attachments(Live<Instruction> inst) {
    require_same(inst.owner);
    SmallVector<std::pair<unsigned, MDNode *>> found;
    inst->getAllMetadata(found);
    return tuple_of(found, [&](auto &attachment) {
      return nb::make_tuple(kind_name(inst.owner, attachment.first), reference(attachment.second));
    });
  }

  /// `convert` is applied to each operand that is a value.
  nb::list entries(nb::handle convert) {
    LiveModule &owner = Reading(module).owner;
    auto read = [&](const Metadata *operand) -> nb::object {
      if (auto *node = dyn_cast_or_null<MDNode>(operand))
        return reference(node);
      nb::object data = from_metadata(owner, operand);
      return !operand || isa<MDString>(operand) ? data : convert(data);
    };
    nb::list entries;
    // Reading a node appends those that it is the first to mention.
    for (size_t id = 0; id != nodes.size(); ++id) {
      const MDNode *node = nodes[id];
      nb::object data =
          isa<MDTuple>(node) ? tuple_of(node->operands(), read) : debug_node_to_data(node, read);
      entries.append(nb::make_tuple(id, data, node->isDistinct()));
    }
    return entries;
  }

private:
  void require_same(const LiveModule &owner) const {
    if (owner.self != module.ptr())
      refuse("this metadata belongs to another module");
  }

  /// An expression stands for itself, as in the text.
  nb::object reference(const MDNode *node) {
    if (auto found = references.find(node); found != references.end())
      return found->second;
    if (isa<DIExpression>(node) && !node->isDistinct()) {
      nb::object expression = debug_node_to_data(to_live_module(module), node);
      return references[node] = expression;
    }
    nb::object numbered = make(Export::MetadataRef, nodes.size());
    nodes.push_back(node);
    return references[node] = numbered;
  }

  nb::object kind_name(LiveModule &owner, unsigned kind) {
    if (kind >= kind_names.size()) {
      SmallVector<StringRef, 64> names;
      owner.llvm().getMDKindNames(names);
      kind_names = map_to_vector(names, from_text);
    }
    return kind_names[kind];
  }

  nb::object module;
  std::vector<const MDNode *> nodes;
  DenseMap<const MDNode *, nb::object> references;
  SmallVector<nb::object> kind_names;
};

} // namespace

void bind_metadata_numbering(nb::module_ &m) {
  nb::class_<MetadataNumbering>(m, "MetadataNumbering")
      .def(nb::init<nb::handle>())
      .def("reference",
           [](MetadataNumbering &numbering, const NodeHandle &node) {
             Call call;
             return numbering.reference(node);
           })
      .def("attachments",
           [](MetadataNumbering &numbering, nb::handle inst) {
             Call call;
             return numbering.attachments(Live<Instruction>(inst));
           })
      .def("entries", [](MetadataNumbering &numbering, nb::handle convert) {
        Call call;
        return numbering.entries(convert);
      });
}

} // namespace llforge
