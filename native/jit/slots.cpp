#include "jit/slots.h"

namespace llforge {

static const Spellings<SlotKind::Family> families{"kind of slot",
                                                  {{"integer", SlotKind::Integer},
                                                   {"unsigned", SlotKind::Unsigned},
                                                   {"float", SlotKind::Float},
                                                   {"double", SlotKind::Double},
                                                   {"pointer", SlotKind::Pointer},
                                                   {"buffer", SlotKind::Buffer},
                                                   {"array", SlotKind::Array},
                                                   {"object", SlotKind::Object}}};

SlotKind SlotKind::from(nb::handle object) {
  auto fields = nb::borrow<nb::tuple>(object);
  return {families.parse(fields[0]),
          to_integer<unsigned>(fields[1]),
          to_text(fields[2]),
          nb::object(fields[3]),
          to_bool(fields[4]),
          to_integer<uint64_t>(fields[5]),
          to_integer<unsigned>(fields[6])};
}

Loans::~Loans() {
  for (Py_buffer &view : views)
    PyBuffer_Release(&view);
  for (uint64_t call : calls)
    end_call(call);
}

/// Returns null if `object` is not a buffer.
Py_buffer *Loans::borrow_buffer(nb::handle object) {
  if (PyObject_GetBuffer(object.ptr(), &views.emplace_front(), PyBUF_RECORDS_RO) == 0)
    return &views.front();
  PyErr_Clear();
  views.pop_front();
  return nullptr;
}

static Slot to_integer_slot(nb::handle object, const SlotKind &kind) {
  if (Slot slot; take_plain_number(object.ptr(), kind, slot))
    return slot;
  return {.bits = to_integer<uint64_t>(
              make(Export::integer_bits, object, kind.size, kind.family == SlotKind::Unsigned))};
}

static double to_float_slot(nb::handle object) {
  double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    refuse("expected a float, not ", object);
  }
  return value;
}

static void *start_of(nb::handle object, Py_buffer &view, const SlotKind &kind, char order) {
  if (!PyBuffer_IsContiguous(&view, order))
    refuse("this buffer is not contiguous", order == 'C' ? " in C's order" : "",
           ", so no pointer can stand for it; pass a copy, such as numpy.ascontiguousarray makes");
  if (kind.writable && view.readonly && (view.len || kind.family == SlotKind::Buffer))
    refuse("expected a writable buffer, but this ", to_text(object.type().attr("__name__")),
           " is read-only");
  if (view.len && (reinterpret_cast<uintptr_t>(view.buf) & (kind.alignment - 1)))
    refuse("this buffer is not aligned to ", kind.alignment, " bytes, as the function needs; ",
           "pass an aligned copy");
  return view.buf;
}

static void *to_pointer_slot(nb::handle object, const SlotKind &kind, Loans &loans) {
  if (object.is_none())
    return nullptr;
  if (PyLong_Check(object.ptr()))
    return reinterpret_cast<void *>(to_integer<uintptr_t>(object));
  if (void *function = borrow_callable(object, loans))
    return function;
  Py_buffer *view = loans.borrow_buffer(object);
  // A buffer of a single item may itself be an address, as a ctypes pointer is.
  if (!view || view->ndim == 0)
    if (nb::object address = make(Export::address_in, object, view != nullptr);
        !address.is_none()) {
      if (PyCallable_Check(object.ptr()))
        loans.needs_gil |= to_bool(make(Export::points_into_python, object));
      return reinterpret_cast<void *>(to_integer<uintptr_t>(address));
    }
  return start_of(object, *view, kind, 'A');
}

static bool holds_elements(const SlotKind &kind, StringRef format, size_t item_size) {
  if (item_size != kind.size)
    return false;
  if (!kind.formats.empty()) {
    StringRef code = format.ltrim(endianness::native == endianness::little ? "@=<" : "@=>!");
    return code.size() == 1 && StringRef(kind.formats).contains(code);
  }
  if (format != kind.accepted_format &&
      !to_bool(make(Export::items_fit, kind.element, from_text(format))))
    return false;
  kind.accepted_format = format;
  return true;
}

void require_elements(nb::handle object, const SlotKind &kind, StringRef format, size_t item_size,
                      const char *what) {
  if (!kind.element.is_none() && !holds_elements(kind, format, item_size))
    refuse("expected ", what, " of ", to_text(nb::str(kind.element)), ", but this one holds ",
           to_text(make(Export::describe_items, object, from_text(format), item_size)));
}

static void *to_buffer_slot(nb::handle object, const SlotKind &kind, Loans &loans) {
  Py_buffer *view = loans.borrow_buffer(object);
  if (!view)
    refuse("expected a buffer, such as a NumPy array, not ", object);
  require_elements(object, kind, view->format ? view->format : "B", view->itemsize, "a buffer");
  return start_of(object, *view, kind, 'C');
}

static void *to_object_slot(nb::handle object, const SlotKind &kind) {
  // As in ctypes, a `py_object` stands for what it holds.
  if (PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(kind.element.ptr())))
    return reinterpret_cast<void *>(to_integer<uintptr_t>(make(Export::address_in, object, true)));
  return object.ptr();
}

Slot to_slot(nb::handle object, const SlotKind &kind, Loans &loans) {
  switch (kind.family) {
  case SlotKind::Float:
    return {.single = float(to_float_slot(object))};
  case SlotKind::Double:
    return {.number = to_float_slot(object)};
  case SlotKind::Pointer:
    return {.pointer = to_pointer_slot(object, kind, loans)};
  case SlotKind::Buffer:
    return {.pointer = to_buffer_slot(object, kind, loans)};
  case SlotKind::Array:
    return {.pointer = to_array_slot(object, kind, loans)};
  case SlotKind::Object:
    return {.pointer = to_object_slot(object, kind)};
  default:
    return to_integer_slot(object, kind);
  }
}

nb::object from_slot(Slot slot, const SlotKind &kind) {
  switch (kind.family) {
  case SlotKind::Integer:
    return kind.size == 1 ? nb::object(nb::bool_(slot.bits != 0)) : nb::int_(int64_t(slot.bits));
  case SlotKind::Unsigned:
    return nb::int_(slot.bits & maskTrailingOnes<uint64_t>(kind.size));
  case SlotKind::Float:
    return nb::float_(double(slot.single));
  case SlotKind::Double:
    return nb::float_(slot.number);
  case SlotKind::Object:
    return nb::steal(static_cast<PyObject *>(slot.pointer));
  default:
    return nb::int_(slot.bits);
  }
}

} // namespace llforge
