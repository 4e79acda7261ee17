// Calls Python from JIT code.
#include "jit/slots.h"

#include <cstdio>

namespace llforge {
namespace {

struct Callback {
  void call(Slot *slots) const {
    nb::object result = owned(
        PyObject_CallObject(function.ptr(), tuple_of(seq(parameters.size()), [&](size_t index) {
                                              return from_slot(slots[index], parameters[index]);
                                            }).ptr()));
    exported(Export::flush_output)();
    Loans loans;
    blaming([&] { return message("the result of the callback @", name); },
            [&] {
              for (auto [index, kind] : enumerate(results)) {
                nb::object value = gives_slots ? nb::object(result[index]) : result;
                slots[index] = to_slot(kept(value, kind), kind, loans);
              }
            });
  }

  /// The code goes on using the memory of an object that stands for a pointer.
  nb::object kept(nb::object value, const SlotKind &kind) const {
    if (kind.family != SlotKind::Pointer || value.is_none() || PyLong_Check(value.ptr()))
      return value;
    return keep(value, outermost_call().value_or(0));
  }

  std::string name;
  // Python keeps these alive, in a place where its garbage collector can see them.
  nb::handle function, keep;
  uint64_t tracker_id;
  SmallVector<SlotKind, 8> parameters, results;
  bool gives_slots; // The function returns a list with an item for each slot.
};

void dispatch(const Callback *callback, Slot *slots) {
  fflush(stdout);
  Outcome outcome =
      reenter(callback->tracker_id, callback->function.ptr(), [&] { callback->call(slots); });
  if (outcome == Outcome::Raised)
    abandon_call();
  if (outcome == Outcome::Reported)
    std::fill_n(slots, callback->results.size(), Slot{});
}

} // namespace

void bind_callbacks(nb::module_ &m) {
  nb::class_<Callback>(m, "Callback")
      .def("__init__",
           [](Callback *self, nb::str name, nb::handle function, nb::handle keep,
              CallTracker &tracker, nb::handle parameters, nb::handle results, bool gives_slots) {
             new (self) Callback{to_text(name),
                                 function,
                                 keep,
                                 tracker.id,
                                 map_items(parameters, SlotKind::from),
                                 map_items(results, SlotKind::from),
                                 gives_slots};
           })
      .def_prop_ro("address", [](Callback &self) { return reinterpret_cast<uintptr_t>(&self); })
      .def_prop_ro("dispatcher", [](Callback &) { return reinterpret_cast<uintptr_t>(dispatch); });
}

} // namespace llforge
