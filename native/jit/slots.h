// Values on their way between Python and compiled code. Each signature has a compiled adapter that
// moves them between an array of 64-bit slots and their registers, so no ABI is written down here.
#pragma once

#include "jit/running.h"

#include <forward_list>

namespace llforge {

union Slot {
  uint64_t bits;
  float single;
  double number;
  void *pointer;
};

/// What a slot holds. Mirrors llforge.jit.slots.SlotKind.
struct SlotKind {
  enum Family { Integer, Unsigned, Float, Double, Pointer, Buffer, Array, Object };

  static SlotKind from(nb::handle fields);

  Family family;
  unsigned size;       // An integer's bits; or the bytes of a buffer's items, with 0 for any.
  std::string formats; // The `struct` codes that a buffer's items may have; empty to ask Python.
  nb::object element;  // What they are; None for anything. For an object, `ctypes.py_object`.
  bool writable;
  uint64_t alignment; // Of a buffer's start.
  unsigned rank;      // An array's.
  // The last for which Python said yes.
  mutable std::string accepted_format = {};
  mutable nb::object accepted_class = {}, accepted_dtype = {};
};

/// Keeps what pointers point to in place while the code runs: buffers, and other JIT functions.
class Loans {
public:
  ~Loans();
  Py_buffer *borrow_buffer(nb::handle object);
  void borrow_function(CallTracker &tracker, StringRef name) {
    calls.push_back(tracker.begin_call(name));
  }
  void keep(nb::object object) { objects.push_back(std::move(object)); }

  int64_t *allocate(size_t count) {
    if (used + count > std::size(room))
      return more_room.emplace_front(count).data();
    return room + std::exchange(used, used + count);
  }

  bool needs_gil = false; // A function on loan may reach CPython's API.

private:
  std::forward_list<Py_buffer> views;
  int64_t room[32];
  size_t used = 0;
  std::forward_list<std::vector<int64_t>> more_room;
  SmallVector<uint64_t, 2> calls;
  SmallVector<nb::object, 0> objects;
};

/// Raises unless the items of `object` are the slot's elements. `what` is "a buffer" or the like.
void require_elements(nb::handle object, const SlotKind &kind, StringRef format, size_t item_size,
                      const char *what);

/// The address of a descriptor: the data, then the shape, then the strides in bytes.
void *to_array_slot(nb::handle object, const SlotKind &kind, Loans &loans);

/// Converts an `int` that fits or a `float`, if that is what the slot holds. Never raises.
inline bool take_plain_number(PyObject *object, const SlotKind &kind, Slot &slot) {
  if (kind.family == SlotKind::Float || kind.family == SlotKind::Double) {
    if (!PyFloat_CheckExact(object))
      return false;
    double value = PyFloat_AsDouble(object);
    slot = kind.family == SlotKind::Float ? Slot{.single = float(value)} : Slot{.number = value};
    return true;
  }
  if (!PyLong_CheckExact(object))
    return false;
  int overflow;
  int64_t value = slot.bits = PyLong_AsLongLongAndOverflow(object, &overflow);
  return !overflow && (value < 0 ? kind.family == SlotKind::Integer && isIntN(kind.size, value)
                                 : isUIntN(kind.size, value));
}

Slot to_slot(nb::handle object, const SlotKind &kind, Loans &loans);
nb::object from_slot(Slot slot, const SlotKind &kind);

/// Runs `convert`, and puts what `place` returns before any complaint about a value.
template <class Convert, class Place> void blaming(Place place, Convert convert) {
  try {
    convert();
  } catch (Failure &failure) {
    fail(failure.kind, place(), ": ", failure.message);
  } catch (nb::python_error &error) {
    if (!error.matches(exported(Export::OperandError)))
      throw;
    refuse(place(), ": ", to_text(nb::str(error.value())));
  }
}

/// The address of a JITFunction, which is then on loan; null for any other object.
void *borrow_callable(nb::handle object, Loans &loans);

} // namespace llforge
