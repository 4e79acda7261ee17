// Checked references to LLVM's values.
//
// A handle keeps its LiveModule alive, and that its context, so Python never frees IR under a
// handle. LLVM can: by an edit, by a pass, or when the module is closed. The handle's WeakVH then
// goes null, or its LiveModule has no module, and `get` raises. So a `Value *` comes only out of
// `get`, and is held only inside a Call, which keeps other threads and Python's finalisers from
// editing meanwhile. Making or dropping a WeakVH writes to the context, so handles need the GIL.
#pragma once

#include "binding/live_module.h"

namespace llforge {

/// The base of llforge.Value. One is made for each instruction built or visited, so it is a bare
/// Python object: nanobind would also enter each in its table of instances.
struct Handle {
  PyObject_HEAD LiveModule *owner;
  WeakVH value;
  const void *identity; // Keeps the hash steady after the value is gone.

  Value *get() const {
    if (!value || !owner->module)
      raise_stale();
    return value;
  }
  [[noreturn]] void raise_stale() const;
};

extern PyTypeObject *handle_type;
/// The classes of most operands, which are known without a search through their bases.
extern PyTypeObject *instruction_type, *argument_type;

inline Handle *as_handle(nb::handle object) {
  PyTypeObject *type = Py_TYPE(object.ptr());
  bool is_handle =
      type == instruction_type || type == argument_type || PyType_IsSubtype(type, handle_type);
  return is_handle ? reinterpret_cast<Handle *>(object.ptr()) : nullptr;
}

/// A handle of the Python class that suits `value`, or None for null.
nb::object handle_to(LiveModule &owner, Value *value);

/// The function that an instruction, block or argument belongs to; null for any other value.
Function *function_of(const LiveModule &owner, const Value *value);

template <class T> constexpr const char *noun = "a value of another kind";
template <> inline constexpr const char *noun<Value> = "a value";
template <> inline constexpr const char *noun<Instruction> = "an instruction";
template <> inline constexpr const char *noun<BasicBlock> = "a block";
template <> inline constexpr const char *noun<Function> = "a function";

/// A value as a parameter: alive, and a `T`.
template <class T, bool Editing = false> struct Live {
  explicit Live(nb::handle object, Change change = Change::Instructions)
      : Live(object, as_handle(object), change) {}

  T *operator->() const { return value; }
  T &operator*() const { return *value; }
  operator T *() const { return value; }

  T *value;
  LiveModule &owner;

private:
  Live(nb::handle object, Handle *handle, Change change)
      : value(checked(object, handle)), owner(*handle->owner) {
    if (isa<Constant>(static_cast<Value *>(value)))
      owner.enter(false);
    owner.enter_part(Editing);
    if (Editing)
      owner.count_edit(value, change);
  }

  static T *checked(nb::handle object, Handle *handle) {
    T *value = handle ? dyn_cast<T>(handle->get()) : nullptr;
    if (!value)
      refuse("expected ", noun<T>, ", not ", object);
    return value;
  }
};

template <class T> using Edit = Live<T, true>;

/// For an edit that adds, removes, moves and renumbers no instruction or block.
template <class T> struct EditInPlace : Edit<T> {
  explicit EditInPlace(nb::handle object) : Edit<T>(object, Change::InPlace) {}
};

/// A function as the parameter of a call that does not look at its uses, and counts its own edit.
struct FunctionToEdit {
  explicit FunctionToEdit(nb::handle object);
  Function *function;
  LiveModule *owner;
};

} // namespace llforge
