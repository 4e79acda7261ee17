// Plain structs whose fields can be listed, so that they can go to Python and to workers.
#pragma once

#include "binding/prelude.h"

/// Goes last in a struct, and names it and all of its fields. A field that is left out or misspelt
/// does not compile.
#define LLFORGE_RECORD(Name, ...)                                                                  \
  static constexpr const char *record_name = #Name;                                                \
  static constexpr const char *field_names = #__VA_ARGS__;                                         \
  auto fields() { return std::tie(__VA_ARGS__); }                                                  \
  auto fields() const { return std::tie(__VA_ARGS__); }                                            \
  static void require_all_fields(Name &record) { [[maybe_unused]] auto &[__VA_ARGS__] = record; }

namespace llforge {

template <class T>
concept Record = requires(T record) { record.fields(); };

template <Record T> void for_each_field(T &record, auto visit) {
  std::apply([&](auto &...field) { (visit(field), ...); }, record.fields());
}

/// Python's `bytes`. A plain `std::string` is its `str`.
struct Bytes : std::string {
  Bytes(std::string content = {}) : std::string(std::move(content)) {}
  Bytes(StringRef content) : std::string(content) {}
};

/// Text to be shown to people, in which what is not UTF-8 is written as an escape.
struct Prose : std::string {
  Prose(std::string content = {}) : std::string(std::move(content)) {}
};

template <class T, template <class...> class Template> constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
constexpr bool is_instance<Template<Arguments...>, Template> = true;

} // namespace llforge
