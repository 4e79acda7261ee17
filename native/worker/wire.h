// Records as bytes. Both ends of a pipe are the same build, so there are no tags or versions.
#pragma once

#include "binding/errors.h"

namespace llforge::wire {

template <class T> void put(std::string &out, const T &value) {
  if constexpr (std::is_scalar_v<T>) {
    out.append(reinterpret_cast<const char *>(&value), sizeof value);
  } else if constexpr (std::is_base_of_v<std::string, T>) {
    put(out, value.size());
    out += value;
  } else if constexpr (is_instance<T, std::optional>) {
    put(out, value.has_value());
    if (value)
      put(out, *value);
  } else if constexpr (is_instance<T, std::pair>) {
    put(out, value.first);
    put(out, value.second);
  } else if constexpr (is_instance<T, std::vector>) {
    put(out, value.size());
    for (const auto &item : value)
      put(out, item);
  } else {
    for_each_field(value, [&](const auto &field) { put(out, field); });
  }
}

template <class... Values> std::string encode(const Values &...values) {
  std::string out;
  (put(out, values), ...);
  return out;
}

/// Bad input may have corrupted a worker's memory, so no size is taken on trust.
inline StringRef take_bytes(StringRef &in, size_t size) {
  if (size > in.size())
    fail(ErrorKind::Other, "a worker's reply is damaged");
  StringRef bytes = in.take_front(size);
  in = in.drop_front(size);
  return bytes;
}

/// Reads a value off the front of `in`.
template <class T> T take(StringRef &in) {
  T value{};
  if constexpr (std::is_scalar_v<T>) {
    memcpy(&value, take_bytes(in, sizeof value).data(), sizeof value);
  } else if constexpr (std::is_base_of_v<std::string, T>) {
    size_t size = take<size_t>(in);
    value.assign(take_bytes(in, size).data(), size);
  } else if constexpr (is_instance<T, std::optional>) {
    if (take<bool>(in))
      value = take<typename T::value_type>(in);
  } else if constexpr (is_instance<T, std::pair>) {
    value.first = take<typename T::first_type>(in);
    value.second = take<typename T::second_type>(in);
  } else if constexpr (is_instance<T, std::vector>) {
    for (size_t left = take<size_t>(in); left; --left)
      value.push_back(take<typename T::value_type>(in));
  } else {
    for_each_field(value, [&]<class Field>(Field &field) { field = take<Field>(in); });
  }
  return value;
}

} // namespace llforge::wire
