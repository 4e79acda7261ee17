// Arrays of any shape and strides, as the descriptors that JIT code reads.
#include "jit/slots.h"

namespace llforge {
namespace {

/// What a buffer and a tensor have in common.
struct ArrayView {
  char *data;
  bool is_read_only;
  ArrayRef<Py_ssize_t> shape, strides; // With no strides, it is contiguous in C's order.
};

/// The start of NumPy's `PyArrayObject`, which its ABI fixes. Its buffer is slow to make.
struct NumPyArray {
  static constexpr unsigned writable = 0x400, warns_on_write = 1u << 31;

  ArrayView view() const {
    return {data,
            (flags & (writable | warns_on_write)) != writable,
            {shape, size_t(rank)},
            {strides, size_t(rank)}};
  }

  PyObject header;
  char *data;
  int rank;
  Py_ssize_t *shape, *strides;
  PyObject *base, *dtype;
  unsigned flags;
};

int64_t *describe(nb::handle object, const ArrayView &view, const SlotKind &kind, Loans &loans) {
  size_t rank = view.shape.size();
  if (rank != kind.rank)
    refuse("expected an array of rank ", kind.rank, " (ndim=", kind.rank, "), but this one has ",
           rank, rank == 1 ? " dimension" : " dimensions");
  if (kind.writable && view.is_read_only)
    refuse("expected a writable array, but this ", to_text(object.type().attr("__name__")),
           " is read-only");

  int64_t *descriptor = loans.allocate(1 + 2 * rank);
  int64_t *shape = descriptor + 1, *strides = shape + rank;
  uint64_t offsets = descriptor[0] = reinterpret_cast<intptr_t>(view.data);
  bool is_empty = is_contained(view.shape, 0);
  uint64_t dense = kind.size;
  for (size_t axis : reverse(seq(rank))) {
    shape[axis] = view.shape[axis];
    // An exporter may put anything in a stride that is never taken.
    bool is_taken = !is_empty && shape[axis] > 1;
    strides[axis] = view.strides.empty() || !is_taken ? dense : view.strides[axis];
    offsets |= strides[axis];
    dense *= shape[axis];
  }
  if (!is_empty && (offsets & (kind.alignment - 1)))
    refuse("this array is not aligned to ", kind.alignment,
           " bytes, as its elements must be; pass an aligned copy");
  return descriptor;
}

/// For what has no buffer, and may speak DLPack.
int64_t *describe_tensor(nb::handle object, const SlotKind &kind, Loans &loans) {
  nb::tuple fields = to_tuple(make(Export::import_tensor, object), 7);
  loans.keep(fields);
  auto shape = map_items(fields[4], to_integer<Py_ssize_t>);
  auto strides = map_items(fields[5], to_integer<Py_ssize_t>);
  require_elements(object, kind, to_text(fields[1]), to_integer<size_t>(fields[2]), "an array");
  auto *data = reinterpret_cast<char *>(to_integer<uintptr_t>(fields[0]));
  return describe(object, {data, to_bool(fields[3]), shape, strides}, kind, loans);
}

} // namespace

void *to_array_slot(nb::handle object, const SlotKind &kind, Loans &loans) {
  static PyObject *ndarray = nullptr;
  auto *array = reinterpret_cast<const NumPyArray *>(object.ptr());
  if (object.type().ptr() == ndarray && array->dtype == kind.accepted_dtype.ptr())
    return describe(object, array->view(), kind, loans);
  if (!object.type().is(kind.accepted_class)) {
    if (to_bool(make(Export::check_array_class, object.type())))
      ndarray = object.type().ptr();
    kind.accepted_class = nb::borrow(object.type());
  }
  Py_buffer *buffer = loans.borrow_buffer(object);
  if (!buffer)
    return describe_tensor(object, kind, loans);
  require_elements(object, kind, buffer->format ? buffer->format : "B", buffer->itemsize,
                   "an array");
  if (object.type().ptr() == ndarray)
    kind.accepted_dtype = nb::borrow(array->dtype);
  size_t rank = buffer->ndim;
  ArrayView view{static_cast<char *>(buffer->buf),
                 buffer->readonly != 0,
                 {buffer->shape, rank},
                 {buffer->strides, buffer->strides ? rank : 0}};
  return describe(object, view, kind, loans);
}

} // namespace llforge
