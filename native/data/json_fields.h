// What codec/json_format.py says of each class and field, in a form that is quick to consult.
#pragma once

#include "binding/python.h"

#include <unordered_map>

namespace llforge::stored {

struct FieldType {
  bool allows(PyTypeObject *type) const {
    return PySet_Contains(exact.ptr(), reinterpret_cast<PyObject *>(type)) == 1;
  }
  bool allows_items(size_t count) const { return items || (count && row.size() == count); }
  const FieldType &of_item(size_t index) const { return items ? *items : *row[index]; }

  nb::object original, exact;
  nb::tuple keywords;
  const FieldType *items = nullptr;
  std::vector<const FieldType *> row;
};

struct Field {
  nb::object name, default_value;
  std::string text;
  const FieldType *type;
};

struct Class {
  nb::object original;
  std::string name;
  std::vector<Field> fields;
  nb::dict positions;
};

/// Looks at a class when a document first has it. What it returns stays where it is.
class Format {
public:
  explicit Format(nb::handle fields_of) : fields_of(nb::borrow(fields_of)) {}

  const FieldType &field_type(nb::handle original) {
    auto [entry, is_new] = field_types.try_emplace(original.ptr());
    FieldType &type = entry->second;
    if (is_new) {
      type.original = nb::borrow(original);
      type.exact = owned(PyFrozenSet_New(original.attr("exact").ptr()));
      type.keywords = to_tuple(original.attr("keywords"));
      if (nb::object items = original.attr("items"); !items.is_none())
        type.items = &field_type(items);
      for (nb::handle item : to_tuple(original.attr("row")))
        type.row.push_back(&field_type(item));
    }
    return type;
  }

  const Class &data_class(nb::handle original) {
    if (auto found = classes.find(original.ptr()); found != classes.end())
      return found->second;
    Class made{nb::borrow(original), to_text(original.attr("__name__")), {}, {}};
    nb::object fields = fields_of(original);
    for (nb::handle name : to_tuple(original.attr("__struct_fields__"))) {
      nb::object field = fields[name];
      made.positions[name] = made.fields.size();
      made.fields.push_back({nb::borrow(name), field.attr("default"), to_text(name),
                             &field_type(field.attr("type"))});
    }
    return classes.try_emplace(original.ptr(), std::move(made)).first->second;
  }

private:
  nb::object fields_of;
  std::unordered_map<PyObject *, FieldType> field_types;
  std::unordered_map<PyObject *, Class> classes;
};

/// Nothing for a string that holds a surrogate.
inline std::optional<StringRef> utf8_of(nb::handle string) {
  Py_ssize_t size;
  if (const char *text = PyUnicode_AsUTF8AndSize(string.ptr(), &size))
    return StringRef(text, size);
  PyErr_Clear();
  return std::nullopt;
}

} // namespace llforge::stored
