// Records as Python classes, which are made by keyword and cannot be changed.
#pragma once

#include "binding/call.h"

namespace llforge {

/// A field is a number, a string, bytes, a record; or an optional, a pair or a vector of such.
template <class T> nb::object to_python(const T &value) {
  if constexpr (std::is_same_v<T, Bytes>)
    return from_bytes(value);
  else if constexpr (std::is_same_v<T, Prose>)
    return from_prose(value);
  else if constexpr (std::is_same_v<T, std::string>)
    return from_text(value);
  else if constexpr (std::is_same_v<T, Diagnostic>)
    return from_diagnostic(value);
  else if constexpr (is_instance<T, std::optional>)
    return value ? to_python(*value) : none();
  else if constexpr (is_instance<T, std::pair>)
    return nb::make_tuple(to_python(value.first), to_python(value.second));
  else if constexpr (is_instance<T, std::vector>)
    return tuple_of(value, to_python<typename T::value_type>);
  else
    return nb::cast(value, nb::rv_policy::copy);
}

template <Record T> struct Argument<const T &> {
  static const T &from(nb::handle object) {
    if (!nb::isinstance<T>(object) || !nb::inst_ready(object))
      refuse("expected ", T::record_name, ", not ", object);
    return *nb::inst_ptr<T>(object);
  }
};

template <class T> T from_python(nb::handle object) {
  if constexpr (std::is_same_v<T, Bytes>)
    return to_bytes(object);
  else if constexpr (std::is_base_of_v<std::string, T>)
    return to_text(object);
  else if constexpr (std::is_same_v<T, double>)
    return nb::cast<double>(object);
  else if constexpr (is_instance<T, std::optional>)
    return object.is_none() ? T() : T(from_python<typename T::value_type>(object));
  else if constexpr (is_instance<T, std::pair>)
    return {from_python<typename T::first_type>(to_tuple(object, 2)[0]),
            from_python<typename T::second_type>(object[1])};
  else if constexpr (is_instance<T, std::vector>) {
    T items;
    for (nb::handle item : to_tuple(object))
      items.push_back(from_python<typename T::value_type>(item));
    return items;
  } else if constexpr (Record<T>)
    return Argument<const T &>::from(object);
  else
    return Argument<T>::from(object);
}

/// The type as `_core.pyi` must write it.
template <class T> std::string annotation_of() {
  if constexpr (std::is_void_v<T>)
    return "None";
  else if constexpr (std::is_same_v<T, Bytes>)
    return "bytes";
  else if constexpr (std::is_base_of_v<std::string, T>)
    return "str";
  else if constexpr (is_instance<T, std::optional>)
    return annotation_of<typename T::value_type>() + " | None";
  else if constexpr (is_instance<T, std::pair>)
    return "tuple[" + annotation_of<typename T::first_type>() + ", " +
           annotation_of<typename T::second_type>() + "]";
  else if constexpr (is_instance<T, std::vector>)
    return "tuple[" + annotation_of<typename T::value_type>() + ", ...]";
  else if constexpr (Record<T>)
    return T::record_name;
  else
    return std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float";
}

template <Record T> nb::class_<T> def_record(nb::module_ &m);

/// Binds the records that a `T` is or holds, unless they are bound already.
template <class T> void def_records_in(nb::module_ &m) {
  if constexpr (is_instance<T, std::optional> || is_instance<T, std::vector>)
    def_records_in<typename T::value_type>(m);
  else if constexpr (Record<T> && !std::is_same_v<T, Diagnostic>)
    if (!nb::type<T>().is_valid())
      def_record<T>(m);
}

template <Record T> nb::class_<T> def_record(nb::module_ &m) {
  static const auto names =
      map_to_vector(split(T::field_names, ','), [](StringRef name) { return name.trim().str(); });
  auto for_each_named = [](auto &record, auto visit) {
    size_t index = 0;
    for_each_field(record, [&](auto &field) { visit(names[index++].c_str(), field); });
  };
  nb::class_<T> python_class(m, T::record_name);
  python_class.def("__init__", [=](T *self, nb::kwargs given) {
    T record{};
    auto is_given = [&](const std::string &name) { return given.contains(name.c_str()); };
    if (given.size() != names.size() || !all_of(names, is_given))
      refuse(T::record_name, " takes just these fields: ", T::field_names);
    for_each_named(record, [&]<class Field>(const char *name, Field &field) {
      field = from_python<Field>(given[name]);
    });
    new (self) T(std::move(record));
  });
  python_class.def("__repr__", [=](const T &self) {
    SmallVector<std::string> shown;
    for_each_named(self, [&](const char *name, const auto &field) {
      shown.push_back(message(name, "=", to_text(nb::repr(to_python(field)))));
    });
    return from_text(message(T::record_name, "(", join(shown, ", "), ")"));
  });
  python_class.def_static("_annotations", [=] {
    nb::dict annotations;
    T example{};
    for_each_named(example, [&]<class Field>(const char *name, Field &) {
      annotations[name] = from_text(annotation_of<Field>());
    });
    return annotations;
  });
  T example{};
  for_each_named(example, [&]<class Field>(const char *name, Field &field) {
    def_records_in<Field>(m);
    ptrdiff_t offset = reinterpret_cast<char *>(&field) - reinterpret_cast<char *>(&example);
    python_class.def_prop_ro(name, [offset](const T &self) {
      auto *start = reinterpret_cast<const char *>(&self);
      return to_python(*reinterpret_cast<const Field *>(start + offset));
    });
  });
  return python_class;
}

} // namespace llforge
