// Calls JIT code from Python.
#include "binding/call.h"
#include "jit/slots.h"

#include <structmember.h>

namespace llforge {
namespace {

struct Plan {
  /// Whether a call keeps the GIL, whatever its arguments.
  bool needs_gil() const { return gil.value_or(tracker->needs_gil); }

  std::string name;
  void *address;
  void (*trampoline)(void *function, void *slots);
  SmallVector<SlotKind, 8> parameters, results;
  CallTracker *tracker;         // The details keep it alive, and the trampoline too.
  nb::object flatten, assemble; // Python's help for what takes more than a slot; or None.
  std::optional<bool> gil;      // Without one, the tracker and the arguments decide.
  CallOptions options;
  bool takes_numbers = false; // Few, and nothing else.
};

struct Callable {
  PyObject_HEAD vectorcallfunc call;
  PyObject *details; // Holds the attributes, and keeps the JIT alive.
  Plan *plan;
};

PyTypeObject *callable_type;

constexpr size_t few = 8;

nb::object run(Plan &plan, Slot *slots, bool arguments_need_gil) {
  bool keeps_gil =
      plan.gil.value_or(plan.options.is_brief || plan.tracker->needs_gil || arguments_need_gil);
  run_code(*plan.tracker, plan.name, plan.trampoline, plan.address, slots, plan.options, keeps_gil);
  if (!plan.assemble.is_none())
    return plan.assemble(tuple_of(seq(plan.results.size()), [&](size_t index) {
      return from_slot(slots[index], plan.results[index]);
    }));
  if (plan.results.empty())
    return none();
  if (plan.results[0].family == SlotKind::Object && !slots[0].pointer) {
    if (PyErr_Occurred())
      nb::raise_python_error();
    fail(ErrorKind::Other, "@", plan.name, " returned null for an object, and set no error");
  }
  return from_slot(slots[0], plan.results[0]);
}

[[gnu::noinline]] nb::object convert_and_run(Plan &plan, ArrayRef<PyObject *> arguments) {
  nb::object flat;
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
  Loans loans;
  for (size_t index = 0; index < arguments.size(); ++index)
    blaming([&] { return message(flat ? "value " : "argument ", index + 1, " of @", plan.name); },
            [&] { slots[index] = to_slot(arguments[index], plan.parameters[index], loans); });
  return run(plan, slots.data(), loans.needs_gil);
}

nb::object call_with(Plan &plan, ArrayRef<PyObject *> arguments) {
  if (!plan.takes_numbers || arguments.size() != plan.parameters.size())
    return convert_and_run(plan, arguments);
  Slot slots[few];
  for (size_t index = 0; index < arguments.size(); ++index)
    if (!take_plain_number(arguments[index], plan.parameters[index], slots[index]))
      return convert_and_run(plan, arguments);
  return run(plan, slots, false);
}

PyObject *call(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords) {
  PyObject *result = nullptr;
  succeeds([&] {
    Plan &plan = *reinterpret_cast<Callable *>(self)->plan;
    if (keywords && PyTuple_Size(keywords))
      refuse("@", plan.name, " takes its arguments by position");
    result = call_with(plan, {arguments, size_t(PyVectorcall_NARGS(count))}).release().ptr();
  });
  return result;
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
      attribute("function_type", "The function's signature in the IR."),
      attribute("address", "Where the code lies, for as long as this object and its unit live."),
      attribute("ctypes", "The function as a ctypes function pointer, which keeps the JIT alive."),
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char *>("A compiled function, which keeps its JIT alive.")},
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

void *borrow_callable(nb::handle object, Loans &loans) {
  if (Py_TYPE(object.ptr()) != callable_type)
    return nullptr;
  Plan &plan = *reinterpret_cast<Callable *>(object.ptr())->plan;
  loans.borrow_function(*plan.tracker, plan.name);
  loans.needs_gil |= plan.needs_gil();
  return plan.address;
}

void bind_callables(nb::module_ &m) {
  callable_type = create_type();
  m.attr("JITFunction") = nb::handle(reinterpret_cast<PyObject *>(callable_type));
  def(m, "make_callable",
      [](nb::handle details, uintptr_t trampoline, nb::handle parameters, nb::handle results,
         nb::handle flatten, nb::handle assemble) {
        nb::object gil = details.attr("gil"), timeout = details.attr("timeout");
        auto plan = std::make_unique<Plan>(
            Plan{to_text(details.attr("name")),
                 reinterpret_cast<void *>(to_integer<uintptr_t>(details.attr("address"))),
                 reinterpret_cast<void (*)(void *, void *)>(trampoline),
                 map_items(parameters, SlotKind::from),
                 map_items(results, SlotKind::from),
                 &nb::cast<CallTracker &>(details.attr("tracker")),
                 nb::borrow(flatten),
                 nb::borrow(assemble),
                 gil.is_none() ? std::nullopt : std::optional(to_bool(gil)),
                 {CallKind::FromPython, to_bool(details.attr("is_brief")),
                  timeout.is_none() ? 0 : nb::cast<double>(timeout)}});
        plan->takes_numbers =
            flatten.is_none() && assemble.is_none() && plan->parameters.size() <= few &&
            all_of(plan->parameters,
                   [](SlotKind &kind) { return kind.family < SlotKind::Pointer; });
        nb::object object = owned(PyType_GenericAlloc(callable_type, 0));
        auto *callable = reinterpret_cast<Callable *>(object.ptr());
        callable->call = call;
        callable->details = details.inc_ref().ptr();
        callable->plan = plan.release();
        return object;
      });
}

} // namespace llforge
