#include "binding/python.h"

namespace llforge {

std::string to_text(nb::handle object) {
  if (!PyUnicode_Check(object.ptr()))
    refuse("expected a string, not ", object);
  Py_ssize_t size;
  if (const char *text = PyUnicode_AsUTF8AndSize(object.ptr(), &size))
    return std::string(text, size);
  PyErr_Clear();
  nb::object bytes = nb::steal(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) {
    PyErr_Clear();
    refuse(object, " holds a lone surrogate, which has no encoding");
  }
  return to_bytes(bytes).str();
}

static nb::object decode(StringRef text, const char *errors) {
  return owned(PyUnicode_DecodeUTF8(text.empty() ? "" : text.data(), text.size(), errors));
}

nb::object from_text(StringRef text) { return decode(text, "surrogateescape"); }
nb::object from_prose(StringRef text) { return decode(text, "backslashreplace"); }

std::string to_name(nb::handle object) {
  static PyObject *const empty = from_text("").release().ptr(); // Python has but one.
  if (object.ptr() == empty)
    return {};
  std::string name = to_text(object);
  if (name.find('\0') != std::string::npos)
    refuse("a name cannot hold a NUL, as ", object, " does");
  return name;
}

StringRef to_bytes(nb::handle object) {
  char *data;
  Py_ssize_t size;
  if (!PyBytes_Check(object.ptr()))
    refuse("expected bytes, not ", object);
  PyBytes_AsStringAndSize(object.ptr(), &data, &size);
  return StringRef(data, size);
}

bool to_bool(nb::handle object) {
  if (object.ptr() == Py_False || object.ptr() == Py_True)
    return object.ptr() == Py_True;
  // A string or a value here is an argument in the wrong place, not a truth.
  if (!object.is_none() && !PyNumber_Check(object.ptr()))
    refuse("expected True or False, not ", object);
  return bool(nb::bool_(object));
}

static nb::object to_int(nb::handle object) {
  if (!PyIndex_Check(object.ptr()))
    refuse("expected an integer, not ", object);
  return owned(PyNumber_Index(object.ptr()));
}

int64_t to_signed(nb::handle object, int64_t least, int64_t most) {
  int overflow;
  int64_t value = PyLong_AsLongLongAndOverflow(to_int(object).ptr(), &overflow);
  if (overflow || value < least || value > most)
    refuse("expected an integer from ", least, " to ", most, ", not ", object);
  return value;
}

uint64_t to_unsigned(nb::handle object, uint64_t most) {
  uint64_t value = PyLong_AsUnsignedLongLong(to_int(object).ptr());
  if (PyErr_Occurred() || value > most) {
    PyErr_Clear();
    refuse("expected an integer from 0 to ", most, ", not ", object);
  }
  return value;
}

APInt to_apint(nb::handle object, unsigned bits) {
  nb::object value = to_int(object);
  if (bits <= 64)
    return APInt(64, PyLong_AsUnsignedLongLongMask(value.ptr())).zextOrTrunc(bits);
  SmallVector<uint64_t> words(APInt::getNumWords(bits));
  value = value & ((nb::int_(1) << nb::int_(bits)) - nb::int_(1));
  nb::object bytes = value.attr("to_bytes")(words.size_in_bytes(), "little");
  memcpy(words.data(), to_bytes(bytes).data(), words.size_in_bytes());
  return APInt(bits, words);
}

nb::object from_apint(const APInt &value, bool is_signed) {
  if (value.getBitWidth() <= 64)
    return is_signed ? nb::int_(value.getSExtValue()) : nb::int_(value.getZExtValue());
  unsigned bits = value.getNumWords() * 64;
  APInt whole = is_signed ? value.sext(bits) : value.zext(bits);
  return nb::handle(reinterpret_cast<PyObject *>(&PyLong_Type))
      .attr("from_bytes")(nb::bytes(whole.getRawData(), bits / 8), "little",
                          nb::arg("signed") = is_signed);
}

MaybeAlign to_align(nb::handle object) {
  if (object.is_none())
    return std::nullopt;
  int64_t bytes = to_integer<int64_t>(object);
  if (!isPowerOf2_64(bytes) || uint64_t(bytes) > Value::MaximumAlignment)
    refuse("an alignment is a power of two up to 2**32, not ", object);
  return Align(bytes);
}

nb::object from_align(MaybeAlign align) { return align ? nb::int_(align->value()) : none(); }

nb::tuple to_tuple(nb::handle object) {
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr()))
    refuse("expected a list or tuple, not ", object);
  return nb::tuple(object);
}

nb::tuple to_tuple(nb::handle object, size_t size) {
  nb::tuple items = to_tuple(object);
  if (items.size() != size)
    refuse("expected ", size, " items, not ", object);
  return items;
}

nb::tuple fields_of(nb::handle data, size_t least) {
  nb::tuple fields = to_tuple(exported(Export::astuple)(data));
  if (fields.size() < least)
    refuse_base(data);
  return fields;
}

void refuse_base(nb::handle data) {
  refuse(data, " means nothing to LLVM; use one of the classes of llforge.data that derive from ",
         "its base");
}

size_t to_index(nb::handle index, size_t size) {
  Py_ssize_t position = PyNumber_AsSsize_t(to_int(index).ptr(), nullptr);
  if (position < -Py_ssize_t(size) || position >= Py_ssize_t(size))
    fail(ErrorKind::OutOfRange, "index ", index, " is out of range for ", size, " items");
  return position < 0 ? position + size : position;
}

} // namespace llforge
