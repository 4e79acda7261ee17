// The hot path of codec/json_reading.py, which defines the format and words all errors. This reads
// the values that plainly fit their place, and hands that file each of the others.
#include "data/json_fields.h"

namespace llforge::stored {
namespace {

class JsonReader {
public:
  JsonReader(nb::dict classes, nb::handle fields_of, nb::list shared, nb::object read_other)
      : format(fields_of), classes(classes), shared(shared), read_other(read_other) {}

  nb::object read(nb::handle written, nb::handle type) {
    return value(written, format.field_type(type), 0);
  }

private:
  /// Far below the format's limit, so that Python does all the deep recursion.
  static constexpr unsigned deepest = 32;

  nb::object value(nb::handle written, const FieldType &type, unsigned depth) {
    nb::object result = depth > deepest ? nb::object() : plain_value(written, type, depth);
    return result.is_valid() ? result : read_other(written, type.original, depth);
  }

  // These give null for what they leave to Python.

  nb::object plain_value(nb::handle written, const FieldType &type, unsigned depth) {
    PyTypeObject *kind = Py_TYPE(written.ptr());
    if (kind == &PyDict_Type) {
      nb::handle name = PyDict_GetItem(written.ptr(), class_key.ptr());
      return name.is_valid() ? instance(written, name, type, depth) : reference(written, type);
    }
    if (kind == &PyList_Type)
      return items(written, type, depth);
    bool fits = type.allows(kind) && (kind != &PyUnicode_Type || is_plain_text(written, type));
    return fits ? nb::borrow(written) : nb::object();
  }

  static bool is_plain_text(nb::handle written, const FieldType &type) {
    auto text = utf8_of(written);
    return text && !text->contains('\\') &&
           (type.keywords.empty() || PySequence_Contains(type.keywords.ptr(), written.ptr()) == 1);
  }

  nb::object items(nb::handle written, const FieldType &type, unsigned depth) {
    size_t count = PyList_Size(written.ptr());
    if (!type.allows_items(count))
      return {};
    nb::object tuple = owned(PyList_AsTuple(written.ptr()));
    for (size_t index = 0; index != count; ++index) {
      nb::object item = value(PyTuple_GetItem(tuple.ptr(), index), type.of_item(index), depth + 1);
      if (PyTuple_SetItem(tuple.ptr(), index, item.release().ptr()))
        nb::raise_python_error();
    }
    return tuple;
  }

  nb::object reference(nb::handle written, const FieldType &type) {
    PyObject *number = PyDict_GetItem(written.ptr(), ref_key.ptr());
    if (!number || !PyLong_CheckExact(number) || PyDict_Size(written.ptr()) != 1)
      return {};
    int overflow;
    long index = PyLong_AsLongAndOverflow(number, &overflow);
    if (overflow || index < 0 || size_t(index) >= shared.size())
      return {};
    nb::object entry = shared[index];
    return type.allows(Py_TYPE(entry.ptr())) ? entry : nb::object();
  }

  nb::object instance(nb::handle written, nb::handle name, const FieldType &type, unsigned depth) {
    PyObject *original =
        PyUnicode_CheckExact(name.ptr()) ? PyDict_GetItem(classes.ptr(), name.ptr()) : nullptr;
    if (!original || !type.allows(reinterpret_cast<PyTypeObject *>(original)))
      return {};
    const Class &data_class = format.data_class(original);

    SmallVector<std::pair<const Field *, nb::handle>, 16> given;
    PyObject *key, *content;
    for (Py_ssize_t cursor = 0; PyDict_Next(written.ptr(), &cursor, &key, &content);)
      if (PyObject *position = PyDict_GetItem(data_class.positions.ptr(), key))
        given.emplace_back(&data_class.fields[PyLong_AsSize_t(position)], content);
    // No class has a field "class", so any further key is unknown.
    if (given.size() + 1 != size_t(PyDict_Size(written.ptr())))
      return {};

    nb::object names = owned(PyTuple_New(given.size()));
    for (auto [index, entry] : enumerate(given))
      PyTuple_SetItem(names.ptr(), index, entry.first->name.inc_ref().ptr());
    SmallVector<nb::object, 16> values;
    SmallVector<PyObject *, 16> arguments;
    for (auto [field, content] : given) {
      values.push_back(value(content, *field->type, depth + 1));
      arguments.push_back(values.back().ptr());
    }
    return owned(
        PyObject_Vectorcall(original, arguments.data(), 0, given.empty() ? nullptr : names.ptr()));
  }

  Format format;
  nb::dict classes;
  nb::list shared;
  nb::object read_other;
  nb::str class_key{"class"}, ref_key{"ref"};
};

} // namespace
} // namespace llforge::stored

namespace llforge {

void bind_json_reading(nb::module_ &m) {
  nb::class_<stored::JsonReader>(m, "JsonReader")
      .def(nb::init<nb::dict, nb::handle, nb::list, nb::object>())
      .def("read", &stored::JsonReader::read, nb::arg().none(), nb::arg());
}

} // namespace llforge
