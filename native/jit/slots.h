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
  enum Family { Integer, Unsigned, Float, Double, Pointer, Buffer };

  static SlotKind from(nb::handle fields);

  Family family;
  unsigned size;       // An integer's bits; or the bytes of a buffer's items, with 0 for any.
  std::string formats; // The `struct` codes that a buffer's items may have; empty to ask Python.
  nb::object element;  // What they are; None for anything.
  bool writable;
  uint64_t alignment;                       // Of a buffer's start.
  mutable std::string accepted_format = {}; // The last for which Python said yes.
};

/// Keeps what pointers point to in place while the code runs: buffers, and other JIT functions.
class Loans {
public:
  ~Loans();
  Py_buffer *borrow_buffer(nb::handle object);
  void borrow_function(CallTracker &tracker, StringRef name) {
    calls.push_back(tracker.begin_call(name));
  }

private:
  std::forward_list<Py_buffer> views;
  SmallVector<uint64_t, 2> calls;
};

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
