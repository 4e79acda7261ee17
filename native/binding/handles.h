// Checked references to LLVM's values.
#pragma once

#include "binding/owner.h"

namespace llforge {

/// The base of llforge.Value. One is made for each instruction built or visited, so it is a bare
/// Python object: nanobind would also enter each in its table of instances.
struct Handle {
  PyObject_HEAD Owner *owner;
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
nb::object handle_to(Owner &owner, Value *value);

/// The function that an instruction, block or argument belongs to; null for any other value.
Function *function_of(const Owner &owner, const Value *value);

template <class T> constexpr const char *noun = "a value of another kind";
template <> inline constexpr const char *noun<Value> = "a value";
template <> inline constexpr const char *noun<Instruction> = "an instruction";
template <> inline constexpr const char *noun<BasicBlock> = "a block";
template <> inline constexpr const char *noun<Function> = "a function";

/// A value as a parameter: alive, and a `T`.
template <class T, bool Editing = false> struct Live {
  explicit Live(nb::handle object) : Live(object, as_handle(object)) {}

  T *operator->() const { return value; }
  T &operator*() const { return *value; }
  operator T *() const { return value; }

  T *value;
  Owner &owner;

private:
  Live(nb::handle object, Handle *handle) : value(checked(object, handle)), owner(*handle->owner) {
    owner.enter(Editing);
  }

  static T *checked(nb::handle object, Handle *handle) {
    T *value = handle ? dyn_cast<T>(handle->get()) : nullptr;
    if (!value)
      refuse("expected ", noun<T>, ", not ", object);
    return value;
  }
};

template <class T> using Edit = Live<T, true>;

} // namespace llforge
