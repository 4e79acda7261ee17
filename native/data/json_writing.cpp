// The hot path of codec/json_writing.py, which defines the format and words all errors. This writes
// the values that plainly fit their place and stand in it, and hands that file each of the others.
#include "data/json_fields.h"

#include <charconv>

namespace llforge::stored {
namespace {

class JsonWriter {
public:
  JsonWriter(nb::handle fields_of, nb::handle stands_in_place, nb::handle write_other,
             unsigned deepest, int64_t largest_number)
      : format(fields_of), stands_in_place(stands_in_place), write_other(write_other),
        deepest(deepest), largest_number(largest_number) {}

  nb::bytes write(nb::handle root) {
    instance(root, 0);
    return from_bytes(out);
  }

private:
  /// `holder` is the class of the object in whose field `data` lies.
  void value(nb::handle data, const FieldType &type, nb::handle holder, unsigned depth) {
    PyTypeObject *kind = Py_TYPE(data.ptr());
    auto by_python = [&] { return write_other(data, type.original, holder, depth); };
    bool fits =
        kind == &PyTuple_Type ? type.allows_items(PyTuple_Size(data.ptr())) : type.allows(kind);
    if (!fits || depth > deepest) {
      out += to_bytes(by_python());
    } else if (kind == &PyTuple_Type) {
      items(data, type, holder, depth);
    } else if (scalar(data)) {
      return;
    } else if (is_in_place(data.type(), holder)) {
      instance(data, depth);
    } else {
      nb::object &text = written_by_python[data.ptr()];
      if (!text.is_valid())
        text = by_python();
      out += to_bytes(text);
    }
  }

  void items(nb::handle tuple, const FieldType &type, nb::handle holder, unsigned depth) {
    out += '[';
    for (size_t index = 0, count = PyTuple_Size(tuple.ptr()); index != count; ++index) {
      if (index)
        out += ',';
      value(PyTuple_GetItem(tuple.ptr(), index), type.of_item(index), holder, depth + 1);
    }
    out += ']';
  }

  /// Writes `data` if it is a scalar that needs no escape and no wrapper.
  bool scalar(nb::handle data) {
    if (data.is_none() || PyBool_Check(data.ptr())) {
      out += data.is_none() ? "null" : data.ptr() == Py_True ? "true" : "false";
      return true;
    }
    if (PyLong_CheckExact(data.ptr())) {
      int overflow;
      int64_t number = PyLong_AsLongLongAndOverflow(data.ptr(), &overflow);
      if (overflow || number < -largest_number || number > largest_number)
        return false;
      char digits[24];
      out.append(digits, std::to_chars(digits, std::end(digits), number).ptr);
      return true;
    }
    auto text = PyUnicode_Check(data.ptr()) ? utf8_of(data) : std::nullopt;
    if (!text || !all_of(*text, [](char c) { return isPrint(c) && c != '"' && c != '\\'; }))
      return false;
    quoted(*text);
    return true;
  }

  void instance(nb::handle data, unsigned depth) {
    const Class &data_class = format.data_class(data.type());
    nb::tuple values = fields_of(data, data_class.fields.size());
    out += "{\"class\":";
    quoted(data_class.name);
    for (auto [index, field] : enumerate(data_class.fields)) {
      nb::handle content = PyTuple_GetItem(values.ptr(), index);
      if (content.is(field.default_value) ||
          (content.type().is(field.default_value.type()) && content.equal(field.default_value)))
        continue;
      out += ',';
      quoted(field.text);
      out += ':';
      value(content, *field.type, data_class.original, depth + 1);
    }
    out += '}';
  }

  void quoted(StringRef text) {
    out += '"';
    out.append(text.data(), text.size());
    out += '"';
  }

  bool is_in_place(nb::handle kind, nb::handle holder) {
    auto [answer, is_new] = placements.try_emplace({kind.ptr(), holder.ptr()});
    if (is_new)
      answer->second = to_bool(stands_in_place(kind, holder));
    return answer->second;
  }

  Format format;
  nb::handle stands_in_place, write_other;
  unsigned deepest;
  int64_t largest_number;
  std::string out;
  // By address, which is safe since the root keeps all its parts alive.
  DenseMap<PyObject *, nb::object> written_by_python;
  DenseMap<std::pair<PyObject *, PyObject *>, bool> placements;
};

} // namespace
} // namespace llforge::stored

namespace llforge {

void bind_json_writing(nb::module_ &m) {
  m.def("write_json", [](nb::handle root, nb::handle fields_of, nb::handle stands_in_place,
                         nb::handle write_other, unsigned deepest, int64_t largest_number) {
    return stored::JsonWriter(fields_of, stands_in_place, write_other, deepest, largest_number)
        .write(root);
  });
}

} // namespace llforge
