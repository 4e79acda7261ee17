// Failures, which become llforge's exceptions on their way into Python.
#pragma once

#include "binding/fields.h"

namespace llforge {

/// Mirrors llforge.errors.Diagnostic. A line or column of 0 is unknown.
struct Diagnostic {
  std::string kind;
  std::string message;
  std::string filename = "";
  unsigned line = 0;
  unsigned column = 0;
  std::string source_line = "";
  LLFORGE_RECORD(Diagnostic, kind, message, filename, line, column, source_line)
};

/// Which class of llforge.errors a failure becomes. `Other` is their base.
enum class ErrorKind {
  Other,
  Operand,
  OutOfRange,
  StaleHandle,
  Parse,
  Verify,
  Compile,
  Link,
  File,
  Transform
};

struct Failure {
  ErrorKind kind;
  std::string message;
  std::vector<Diagnostic> diagnostics = {};
  LLFORGE_RECORD(Failure, kind, message, diagnostics)
};

nb::object from_diagnostic(const Diagnostic &diagnostic);

/// Makes `failure` the current Python exception.
void set_python_error(const Failure &failure);

/// Runs `work`, and returns false with Python's error set if it throws.
template <class Work> bool succeeds(Work &&work) {
  try {
    work();
    return true;
  } catch (const Failure &failure) {
    set_python_error(failure);
  } catch (nb::python_error &error) {
    error.restore();
  }
  return false;
}

// How things are named in a message: a value as "%x", a type as in IR, a Python object by repr.
void describe(raw_ostream &out, const Value *value);
void describe(raw_ostream &out, const Type *type);
void describe(raw_ostream &out, nb::handle object);
void describe(raw_ostream &out, const Twine &text);
void describe(raw_ostream &out, std::integral auto number) { out << number; }

template <class... Parts> std::string message(const Parts &...parts) {
  std::string text;
  raw_string_ostream out(text);
  (describe(out, parts), ...);
  return text;
}

/// "%x is i32"
std::string with_type(const Value *value);

/// "; did you mean 'x'?", or nothing if no candidate is near.
std::string suggestion(StringRef wrong, ArrayRef<StringRef> candidates);

template <class... Parts> [[noreturn, gnu::cold]] void fail(ErrorKind kind, const Parts &...parts) {
  throw Failure{kind, message(parts...)};
}

template <class... Parts> [[noreturn, gnu::cold]] void refuse(const Parts &...parts) {
  fail(ErrorKind::Operand, parts...);
}

/// Raises `kind` with LLVM's own message if `error` holds one.
inline void check(Error error, ErrorKind kind, const Twine &context = "") {
  if (error)
    fail(kind, context, toString(std::move(error)));
}

template <class T> T check(Expected<T> result, ErrorKind kind, const Twine &context = "") {
  check(result.takeError(), kind, context);
  return std::move(*result);
}

} // namespace llforge
