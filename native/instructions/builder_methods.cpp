// Methods of the builder that can explain a call which does not fit their signature.
//
// Python raises that TypeError before the function has a frame, so only something around the
// function can improve it, and a wrapper in Python would slow every call. This one binds the
// arguments faster than Python does, which pays for its own cost. Whatever it cannot bind goes to
// the plain function, so that Python alone decides which calls are right.
#include "binding/call.h"

#include <structmember.h>

namespace llforge {
namespace {

constexpr size_t most_parameters = 16;

/// Made once for each method of the class. What it refers to is never released.
struct Method {
  PyObject header;
  vectorcallfunc call;
  PyObject *function;
  PyObject *target;    // Takes all parameters by position.
  PyObject *attribute; // If not None, `target` takes this attribute of `self` in its place.
  PyObject *explain;
  size_t count, positional_count;
  PyObject *names[most_parameters];
  PyObject *defaults[most_parameters]; // Null where there is none.
};

PyObject *bound_method_class;

Method &method_of(PyObject *self) { return *reinterpret_cast<Method *>(self); }

/// Keywords are compared by identity, as those in source code are interned.
bool bind(const Method &method, PyObject *const *arguments, size_t given, PyObject *keywords,
          PyObject **bound) {
  if (given > method.positional_count)
    return false;
  for (size_t place = 0; place != method.count; ++place)
    bound[place] = place < given ? arguments[place] : method.defaults[place];
  for (Py_ssize_t index = 0, end = keywords ? Py_SIZE(keywords) : 0; index != end; ++index) {
    auto names = ArrayRef(method.names, method.count).drop_front(given);
    auto *name = find(names, PyTuple_GetItem(keywords, index));
    if (name == names.end())
      return false;
    bound[name - method.names] = arguments[given + index];
  }
  for (size_t place = given; place != method.count; ++place)
    if (!bound[place])
      return false;
  return true;
}

/// Replaces the error that is set by what `explain(error, *arguments)` returns, unless None.
[[gnu::cold, gnu::noinline]] void improve_error(const Method &method, PyObject *const *arguments,
                                                size_t given, PyObject *keywords) {
  nb::python_error error;
  SmallVector<PyObject *, most_parameters> all{error.value().ptr()};
  all.append(arguments, arguments + given + (keywords ? Py_SIZE(keywords) : 0));
  nb::object better =
      nb::steal(PyObject_Vectorcall(method.explain, all.data(), given + 1, keywords));
  if (better.is_none())
    error.restore();
  else if (better)
    PyErr_SetObject(better.type().ptr(), better.ptr());
}

PyObject *call(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords) {
  const Method &method = method_of(self);
  size_t given = count & ~PY_VECTORCALL_ARGUMENTS_OFFSET;
  PyObject *bound[most_parameters];
  PyObject *result = nullptr;
  if (!bind(method, arguments, given, keywords, bound)) {
    result = PyObject_Vectorcall(method.function, arguments, count, keywords);
  } else if (method.attribute == Py_None) {
    result = PyObject_Vectorcall(method.target, bound, method.count, nullptr);
  } else if ((bound[0] = PyObject_GetAttr(bound[0], method.attribute))) {
    result = PyObject_Vectorcall(method.target, bound, method.count, nullptr);
    Py_DECREF(bound[0]);
  }
  if (!result)
    improve_error(method, arguments, given, keywords);
  return result;
}

/// The class shows the plain function.
PyObject *get(PyObject *self, PyObject *instance, PyObject *) {
  if (!instance || instance == Py_None)
    return Py_NewRef(method_of(self).function);
  return PyObject_CallFunctionObjArgs(bound_method_class, self, instance, nullptr);
}

/// To `inspect` and `help`, it is that function.
PyObject *get_attribute(PyObject *self, PyObject *name) {
  return PyObject_GetAttr(method_of(self).function, name);
}

PyTypeObject *make_class() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Method, call), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(PyVectorcall_Call)},
                                {Py_tp_descr_get, reinterpret_cast<void *>(get)},
                                {Py_tp_getattro, reinterpret_cast<void *>(get_attribute)},
                                {Py_tp_members, members},
                                {0, nullptr}};
  // With these flags, the interpreter calls it as it calls a function: without a bound method.
  static PyType_Spec spec = {"llforge._core.BuilderMethod", sizeof(Method), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE |
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  return reinterpret_cast<PyTypeObject *>(owned(PyType_FromSpec(&spec)).release().ptr());
}

nb::object make_method(nb::handle function, nb::handle target, nb::handle attribute,
                       nb::handle explain, nb::handle name_objects, size_t positional_count,
                       nb::handle defaults) {
  static PyTypeObject *python_class = make_class();
  nb::tuple names = to_tuple(name_objects);
  if (names.empty() || names.size() > most_parameters || positional_count > names.size())
    refuse("a method of the builder has from 1 to ", most_parameters, " parameters");
  nb::object object = owned(PyType_GenericAlloc(python_class, 0));
  Method &method = method_of(object.ptr());
  method.call = call;
  method.function = function.inc_ref().ptr();
  method.target = target.inc_ref().ptr();
  method.attribute = attribute.inc_ref().ptr();
  method.explain = explain.inc_ref().ptr();
  method.count = names.size();
  method.positional_count = positional_count;
  for (size_t place : seq(names.size())) {
    method.names[place] = Py_NewRef(names[place].ptr());
    method.defaults[place] = Py_XNewRef(PyDict_GetItem(defaults.ptr(), method.names[place]));
  }
  return object;
}

} // namespace

void bind_builder_methods(nb::module_ &m) {
  bound_method_class = nb::object(nb::module_::import_("types").attr("MethodType")).release().ptr();
  def(m, "builder_method", make_method);
}

} // namespace llforge
