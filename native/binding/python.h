// Python's plain values in C++ and back. Whatever does not fit raises OperandError.
#pragma once

#include "binding/errors.h"
#include "binding/exports.h"

namespace llforge {

template <class... Fields> nb::object make(Export python_class, Fields &&...fields) {
  return exported(python_class)(std::forward<Fields>(fields)...);
}

inline bool is_a(nb::handle object, Export python_class) {
  return PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject *>(exported(python_class).ptr()));
}

/// None as a plain object, so that it can share a conditional with any other.
inline nb::object none() { return nb::none(); }

/// Takes over the result of a call to Python's C API.
inline nb::object owned(PyObject *result) {
  if (!result)
    nb::raise_python_error();
  return nb::steal(result);
}

// LLVM's strings are bytes. Those that are not UTF-8 travel as surrogate escapes, like paths.
std::string to_text(nb::handle object);
nb::object from_text(StringRef text);

/// For messages, which must be printable: what is not UTF-8 is written as an escape.
nb::object from_prose(StringRef text);

/// Text that can name a value or symbol.
std::string to_name(nb::handle object);

/// A view that lives as long as `object`.
StringRef to_bytes(nb::handle object);
inline nb::bytes from_bytes(StringRef bytes) { return nb::bytes(bytes.data(), bytes.size()); }

bool to_bool(nb::handle object);
int64_t to_signed(nb::handle object, int64_t least, int64_t most);
uint64_t to_unsigned(nb::handle object, uint64_t most);

template <std::integral T> T to_integer(nb::handle object) {
  if constexpr (std::is_signed_v<T>)
    return to_signed(object, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  else
    return to_unsigned(object, std::numeric_limits<T>::max());
}

/// Wraps around, so the caller checks the range.
APInt to_apint(nb::handle object, unsigned bits);
nb::object from_apint(const APInt &value, bool is_signed);

MaybeAlign to_align(nb::handle object);
nb::object from_align(MaybeAlign align);

/// The items of a tuple or list. Other iterables could run code, so Python unpacks those first.
nb::tuple to_tuple(nb::handle object);

/// The items of a tuple or list that must have `size` of them.
nb::tuple to_tuple(nb::handle object, size_t size);

/// The fields of a data class, in order, of which there must be at least `least`.
nb::tuple fields_of(nb::handle data, size_t least = 0);

/// For an instance of a base such as Constant, or of a user's class that derives from one.
[[noreturn]] void refuse_base(nb::handle data);

template <class Convert> auto map_items(nb::handle sequence, Convert convert) {
  SmallVector<decltype(convert(sequence)), 8> results;
  for (nb::handle item : to_tuple(sequence))
    results.push_back(convert(item));
  return results;
}

template <class Range, class Convert> nb::tuple tuple_of(Range &&range, Convert convert) {
  nb::list items;
  for (auto &&item : range)
    items.append(convert(item));
  return nb::tuple(items);
}

/// Python's position in a collection of `size`, counted from the end if negative.
size_t to_index(nb::handle index, size_t size);

/// One of LLVM's enums, by its spellings in IR.
template <class Enum> struct Spellings {
  const char *what;
  std::vector<std::pair<StringRef, Enum>> entries;

  Enum parse(nb::handle object) const {
    std::string text = PyUnicode_Check(object.ptr()) ? to_text(object) : "";
    auto value = find(text);
    return value ? *value : refuse_unknown(message(object), text);
  }

  /// The same for jobs, which cannot touch Python.
  Enum named(StringRef text) const {
    auto value = find(text);
    return value ? *value : refuse_unknown(message("'", text, "'"), text);
  }

  nb::object spell(Enum wanted) const {
    for (auto [spelling, value] : entries)
      if (value == wanted)
        return from_text(spelling);
    fail(ErrorKind::Other, "llforge has no name for ", what, " ", static_cast<int>(wanted));
  }

private:
  std::optional<Enum> find(StringRef text) const {
    for (auto [spelling, value] : entries)
      if (spelling == text)
        return value;
    return std::nullopt;
  }

  [[noreturn]] Enum refuse_unknown(StringRef shown, StringRef text) const {
    auto spellings = to_vector(make_first_range(entries));
    refuse("unknown ", what, " ", shown, "; choose from ", join(spellings, ", "),
           suggestion(text, spellings));
  }
};

/// For an enum whose values LLVM can spell itself.
template <class Enum, class Spell>
Spellings<Enum> spellings_from(const char *what, Enum first, Enum last, Spell spell) {
  Spellings<Enum> spellings{what, {}};
  for (int value = int(first); value <= int(last); ++value)
    spellings.entries.emplace_back(spell(Enum(value)), Enum(value));
  return spellings;
}

} // namespace llforge
