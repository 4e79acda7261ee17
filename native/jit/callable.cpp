// Calls JIT code from Python. Each signature has a compiled trampoline that takes the arguments
// from an array of 64-bit slots and leaves the result there, so no ABI is written down here.
#include "binding/call.h"

#include <cstdio>
#include <cxxabi.h>
#include <structmember.h>

namespace llforge {
namespace {

/// Shared by a unit's functions: says whether they may be called, and how many calls are running.
struct Gate {
  const char *why_closed() const { return reason.empty() ? nullptr : reason.c_str(); }

  std::string reason;
  unsigned running = 0;
  bool may_print = false;
};

// A slot's kind is one of these, or else the width of an integer.
constexpr int pointer_slot = 0, float_slot = -1;

union Slot {
  uint64_t bits;
  double number;
  void *pointer;
};

struct Plan {
  std::string name;
  void *address;
  void (*trampoline)(void *function, Slot *slots);
  SmallVector<int> parameters, results;
  nb::object gate_object;
  Gate *gate;
  nb::object flatten, assemble; // Python's help for what takes more than a slot; or None.
};

struct Callable {
  PyObject_HEAD vectorcallfunc call;
  PyObject *details; // Holds the attributes, and keeps the JIT alive.
  Plan *plan;
};

/// Keeps buffers in place while the code runs.
struct Buffers {
  ~Buffers() {
    for (auto &view : views)
      PyBuffer_Release(view.get());
  }
  SmallVector<std::unique_ptr<Py_buffer>, 4> views;
};

uint64_t to_integer_slot(nb::handle object, unsigned bits) {
  int overflow = 1;
  int64_t value =
      PyLong_CheckExact(object.ptr()) ? PyLong_AsLongLongAndOverflow(object.ptr(), &overflow) : 0;
  if (!overflow && (value < 0 ? isIntN(bits, value) : isUIntN(bits, value)))
    return value;
  return to_integer<uint64_t>(make("const", make("IntType", bits), object).attr("unsigned"));
}

double to_float_slot(nb::handle object) {
  double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    refuse("expected a float, not ", object);
  }
  return value;
}

void *to_pointer_slot(nb::handle object, Buffers &buffers) {
  if (object.is_none())
    return nullptr;
  if (PyLong_Check(object.ptr()))
    return reinterpret_cast<void *>(to_integer<uintptr_t>(object));
  nb::object pointee = make("resolve_pointer", object);
  if (PyLong_Check(pointee.ptr()))
    return reinterpret_cast<void *>(to_integer<uintptr_t>(pointee));
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(pointee.ptr(), view.get(), PyBUF_STRIDES) != 0)
    nb::raise_python_error();
  buffers.views.push_back(std::move(view));
  if (!PyBuffer_IsContiguous(buffers.views.back().get(), 'A'))
    refuse("this buffer is not contiguous, so no pointer can stand for it; pass a copy, such as "
           "numpy.ascontiguousarray makes");
  return buffers.views.back()->buf;
}

nb::object from_slot(Slot slot, int kind) {
  if (kind == float_slot)
    return nb::float_(slot.number);
  if (kind == pointer_slot)
    return nb::int_(slot.bits);
  return kind == 1 ? nb::object(nb::bool_(slot.bits != 0)) : nb::int_(int64_t(slot.bits));
}

void run(Plan &plan, Slot *slots) {
  Gate &gate = *plan.gate;
  if (gate.may_print)
    exported("flush_output")();
  if (const char *reason = gate.why_closed())
    fail("StaleHandleError", "cannot call @", plan.name, ": ", reason);
  bool threw = false;
  ++gate.running;
  PyThreadState *state = PyEval_SaveThread();
  try {
    plan.trampoline(plan.address, slots);
  } catch (abi::__forced_unwind &) {
    throw;
  } catch (...) {
    threw = true;
  }
  if (gate.may_print)
    fflush(stdout);
  PyEval_RestoreThread(state);
  --gate.running;
  if (threw)
    fail("Error", "@", plan.name, " let a C++ exception escape");
}

nb::object call_with(Plan &plan, ArrayRef<PyObject *> arguments) {
  nb::tuple flat;
  SmallVector<PyObject *, 8> flat_items;
  if (!plan.flatten.is_none()) {
    flat = to_tuple(owned(
        PyObject_Vectorcall(plan.flatten.ptr(), arguments.data(), arguments.size(), nullptr)));
    for (nb::handle item : flat)
      flat_items.push_back(item.ptr());
    arguments = flat_items;
  }
  if (arguments.size() != plan.parameters.size())
    refuse("@", plan.name, " takes ", plan.parameters.size(),
           plan.parameters.size() == 1 ? " argument" : " arguments", " but got ", arguments.size());

  SmallVector<Slot, 16> slots;
  slots.resize_for_overwrite(std::max(arguments.size(), plan.results.size()));
  Buffers buffers;
  for (auto [index, kind] : enumerate(plan.parameters))
    try {
      if (kind == float_slot)
        slots[index].number = to_float_slot(arguments[index]);
      else if (kind == pointer_slot)
        slots[index].pointer = to_pointer_slot(arguments[index], buffers);
      else
        slots[index].bits = to_integer_slot(arguments[index], kind);
    } catch (Failure &failure) {
      refuse("argument ", index + 1, " of @", plan.name, ": ", failure.message);
    } catch (nb::python_error &error) {
      if (!error.matches(exported("OperandError")))
        throw;
      refuse("argument ", index + 1, " of @", plan.name, ": ", to_text(nb::str(error.value())));
    }

  run(plan, slots.data());
  if (!plan.assemble.is_none())
    return plan.assemble(tuple_of(seq(plan.results.size()), [&](size_t index) {
      return from_slot(slots[index], plan.results[index]);
    }));
  return plan.results.empty() ? none() : from_slot(slots[0], plan.results[0]);
}

PyObject *call(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords) {
  try {
    Plan &plan = *reinterpret_cast<Callable *>(self)->plan;
    if (keywords && PyTuple_Size(keywords))
      refuse("@", plan.name, " takes its arguments by position");
    return call_with(plan, {arguments, size_t(PyVectorcall_NARGS(count))}).release().ptr();
  } catch (const Failure &failure) {
    set_python_error(failure);
  } catch (nb::python_error &error) {
    error.restore();
  }
  return nullptr;
}

PyObject *details_of(PyObject *self) { return reinterpret_cast<Callable *>(self)->details; }

void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  delete reinterpret_cast<Callable *>(self)->plan;
  Py_DECREF(details_of(self));
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

PyTypeObject *create_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, call), READONLY, nullptr}, {}};
  getter forward = [](PyObject *self, void *name) {
    return PyObject_GetAttrString(details_of(self), static_cast<char *>(name));
  };
  auto attribute = [&](const char *name, const char *doc) {
    return PyGetSetDef{name, forward, nullptr, doc, const_cast<char *>(name)};
  };
  static PyGetSetDef attributes[] = {
      attribute("name", "The function's name."),
      attribute("type", "The function's type in the IR."),
      attribute("address", "Where the code lies, for as long as this object and its unit live."),
      attribute("ctypes", "The function as a ctypes function pointer, which keeps the JIT alive."),
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char *>(
                      "A compiled function. It runs without the GIL, and keeps its JIT alive.")},
      {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
      {Py_tp_traverse, reinterpret_cast<void *>(+[](PyObject *self, visitproc visit, void *arg) {
         return details_of(self) ? visit(details_of(self), arg) : 0;
       })},
      {Py_tp_repr,
       reinterpret_cast<void *>(+[](PyObject *self) { return PyObject_Repr(details_of(self)); })},
      {Py_tp_call, reinterpret_cast<void *>(PyVectorcall_Call)},
      {Py_tp_members, members},
      {Py_tp_getset, attributes},
      {0, nullptr}};
  static PyType_Spec spec = {"llforge.JITFunction", sizeof(Callable), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  return reinterpret_cast<PyTypeObject *>(owned(PyType_FromSpec(&spec)).release().ptr());
}

} // namespace

void bind_callables(nb::module_ &m) {
  nb::class_<Gate>(m, "Gate")
      .def(nb::init<>())
      .def_ro("running", &Gate::running)
      .def_rw("may_print", &Gate::may_print)
      .def("close", [](Gate &gate, nb::str reason) { gate.reason = to_text(reason); });

  static PyTypeObject *type = create_type();
  m.attr("JITFunction") = nb::handle(reinterpret_cast<PyObject *>(type));
  def(m, "make_callable",
      [](nb::handle details, nb::handle gate, uintptr_t trampoline, nb::handle parameters,
         nb::handle results, nb::handle flatten, nb::handle assemble) {
        auto plan = std::make_unique<Plan>(Plan{
            to_text(details.attr("name")),
            reinterpret_cast<void *>(to_integer<uintptr_t>(details.attr("address"))),
            reinterpret_cast<void (*)(void *, Slot *)>(trampoline),
            map_items(parameters, to_integer<int>), map_items(results, to_integer<int>),
            nb::borrow(gate), nb::inst_ptr<Gate>(gate), nb::borrow(flatten), nb::borrow(assemble)});
        nb::object object = owned(PyType_GenericAlloc(type, 0));
        auto *callable = reinterpret_cast<Callable *>(object.ptr());
        callable->call = call;
        callable->details = details.inc_ref().ptr();
        callable->plan = plan.release();
        return object;
      });
}

} // namespace llforge
