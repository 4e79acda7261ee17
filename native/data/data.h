// Between LLVM's objects and the values of llforge.data.
#pragma once

#include "binding/handles.h"

namespace llforge {

Type *to_type(LiveModule &owner, nb::handle data);
nb::object from_type(LiveModule &owner, Type *type);

/// A value of this module, from a handle or from data. A plain Python value becomes a constant of
/// `hint`, and so does None if that is a pointer. `function` is where the value is to be used, and
/// null where only a constant will do.
Value *to_value(LiveModule &owner, Function *function, nb::handle object, Type *hint = nullptr);

/// As `to_value`, where any type will do. None is then the null pointer, as it is to ctypes.
Value *to_value_or_null(LiveModule &owner, Function *function, nb::handle object);

/// Whether `object` says its own type, as a handle does and a number does not.
bool has_own_type(nb::handle object);

/// A constant, which must be of `type` unless that is null.
Constant *to_constant(LiveModule &owner, nb::handle object, Type *type);

/// Has a transaction that fails erase `made`, which is a new instruction or global.
void erase_on_failure(User *made);

/// Data for what has no identity, a handle for all else, and None for null.
nb::object from_value(LiveModule &owner, Value *value);

Constant *constant_from_data(LiveModule &owner, nb::handle data);
nb::object constant_to_data(LiveModule &owner, Constant *constant);

/// Whether `constant` is `wanted` or is made of it; with no `wanted`, of any global or block.
bool refers_to(const Constant *constant, const Value *wanted = nullptr);

enum class AttributePlace { Function, Result, Parameter, Variable };

/// `type` is that of the result or parameter.
AttributeSet to_attributes(LiveModule &owner, nb::handle data, AttributePlace place,
                           Type *type = nullptr);
nb::tuple from_attributes(LiveModule &owner, AttributeSet attributes);

unsigned to_calling_convention(nb::handle data);

/// The base of llforge.Metadata. A finished node lives as long as its context, and never moves.
struct NodeHandle {
  nb::object module;
  MDNode *node;
};

/// Metadata from a handle or data, and null from None. It may name values of `function`.
Metadata *to_metadata(LiveModule &owner, nb::handle object, Function *function = nullptr);
MDNode *to_node(LiveModule &owner, nb::handle object);
nb::object from_metadata(LiveModule &owner, const Metadata *metadata);

template <class Node> Node *to_node_of(LiveModule &owner, nb::handle object, const char *expected) {
  auto *node = dyn_cast_or_null<Node>(to_metadata(owner, object));
  if (!node)
    refuse("expected a ", expected, ", not ", object);
  return node;
}

/// Makes the nodes that a debug node's fields refer to.
using MetadataMaker = function_ref<Metadata *(nb::handle)>;

MDNode *debug_node_from_data(LiveModule &owner, nb::handle data, bool distinct, MetadataMaker make);
nb::object debug_node_to_data(LiveModule &owner, const MDNode *node);

/// The node to attach to `holder` under `kind`, which is checked where LLVM would just cast it.
MDNode *to_attachment(LiveModule &owner, const Value *holder, unsigned kind, nb::handle object);
unsigned to_metadata_kind(LiveModule &owner, nb::handle name);

struct DeleteRecord {
  void operator()(DbgRecord *record) const { record->deleteRecord(); }
};
using OwnedRecord = std::unique_ptr<DbgRecord, DeleteRecord>;

OwnedRecord to_debug_record(LiveModule &owner, Function *function, nb::handle data);

} // namespace llforge
