// The one way in from Python for whatever touches live IR.
#pragma once

#include "binding/python.h"

namespace llforge {

/// Spans a call from Python. The core calls back into Python to make data, and Python may then
/// switch threads or run a finaliser; this keeps both away from the pointers that the call holds.
class Call {
public:
  Call();
  ~Call();
  Call(const Call &) = delete;

  /// Registers how to take back a change, should the call fail later on.
  static void on_failure(std::function<void()> undo);

  /// Records that this call works in `context`, and refuses to edit one that an outer call uses.
  static void enter(const void *context, bool editing);

  void succeed() { succeeded = true; }

  /// Makes this a transaction: the calls in `context` that succeed directly inside it are taken
  /// back if it fails.
  void cover(const void *context) { covered = context; }

  /// Whether the current call is a step of a transaction, so that even its last change may have to
  /// be taken back.
  static bool is_covered();

  /// Drops what would be taken back, for when the context is gone.
  void forget_undos() { undos.clear(); }

  /// Lets users' code run in the middle of a call, which must then look after itself.
  class Pause {
  public:
    Pause();
    ~Pause();

  private:
    Call *paused;
  };

private:
  static void wait_for_other_threads();

  Call *outer;
  const void *context = nullptr;
  const void *covered = nullptr;
  std::vector<std::function<void()>> undos;
  bool succeeded = false;
};

/// How a parameter of a core function is made from its Python argument.
template <class T> struct Argument {
  static T from(nb::handle object) {
    if constexpr (std::is_same_v<T, bool>)
      return to_bool(object);
    else if constexpr (std::is_integral_v<T>)
      return to_integer<T>(object);
    else if constexpr (std::is_same_v<T, std::string>)
      return to_text(object);
    else if constexpr (std::is_same_v<T, MaybeAlign>)
      return to_align(object);
    else
      return T(object);
  }
};

template <class> using Untyped = nb::handle;

using FastCall = PyObject *(*)(PyObject *self, PyObject *const *arguments, Py_ssize_t count);

/// Adds one of CPython's own built-in functions, which it calls faster than any other kind.
void add_builtin(nb::module_ &m, const char *name, size_t arity, FastCall call, PyObject *self);

/// For a handler of `std::exception`: sets the error that nanobind would.
void set_error_from_exception();

/// Binds `body` so that it takes any objects: a wrong one then gets llforge's error, not
/// nanobind's.
template <class... Parameters, class Body>
void def_untyped(nb::module_ &m, const char *name, Body body) {
  struct Closure {
    PyObject header;
    Body body;
  };
  FastCall call = [](PyObject *self, PyObject *const *arguments, Py_ssize_t count) -> PyObject * {
    try {
      if (count != sizeof...(Parameters))
        throw nb::type_error("a function of the core got the wrong number of arguments");
      return [&]<size_t... index>(std::index_sequence<index...>) {
        return reinterpret_cast<Closure *>(self)->body(nb::handle(arguments[index])...);
      }(std::index_sequence_for<Parameters...>())
                 .release()
                 .ptr();
    } catch (const Failure &failure) {
      set_python_error(failure);
    } catch (const std::exception &) {
      set_error_from_exception();
    }
    return nullptr;
  };
  add_builtin(m, name, sizeof...(Parameters), call, &(new Closure{{}, body})->header);
}

template <class Result, class... Parameters>
void def(nb::module_ &m, const char *name, Result (*function)(Parameters...)) {
  def_untyped<std::decay_t<Parameters>...>(m, name, [function](Untyped<Parameters>... arguments) {
    Call call;
    // Braces convert from left to right.
    std::tuple<Parameters...> converted{Argument<Parameters>::from(arguments)...};
    nb::object result = none();
    if constexpr (std::is_void_v<Result>)
      std::apply(function, std::move(converted));
    else
      result = nb::cast(std::apply(function, std::move(converted)));
    call.succeed();
    return result;
  });
}

template <class Lambda>
  requires std::is_class_v<Lambda>
void def(nb::module_ &m, const char *name, Lambda lambda) {
  def(m, name, +lambda);
}

/// Binds get_<name> and set_<name>.
template <class Get, class Set> void def_setting(nb::module_ &m, StringRef name, Get get, Set set) {
  def(m, ("get_" + name).str().c_str(), get);
  def(m, ("set_" + name).str().c_str(), set);
}

/// Bounds recursion over types, constants and metadata.
class Nesting {
public:
  Nesting();
  ~Nesting();
};

} // namespace llforge
