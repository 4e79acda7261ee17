// The base of llforge.Operands. A walk makes one for each instruction, and only to iterate it.
#include "ir/ir.h"

#include <structmember.h>

namespace llforge {
namespace {

struct OperandList {
  PyObject header;
  PyObject *user;
};

PyObject *iterate(PyObject *self) {
  nb::object operands;
  succeeds([&] {
    Call call;
    Live<Value> user(reinterpret_cast<OperandList *>(self)->user);
    unsigned count = operand_count(user);
    nb::object items = owned(PyTuple_New(count));
    for (unsigned index : seq(count))
      PyTuple_SetItem(items.ptr(), index,
                      from_value(user.owner, cast<User>(*user).getOperand(index)).release().ptr());
    operands = items;
  });
  return operands ? PyObject_GetIter(operands.ptr()) : nullptr;
}

/// Each is of a class written in Python, and so has the header of a collected object.
void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  Py_DECREF(reinterpret_cast<OperandList *>(self)->user);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

} // namespace

void bind_operand_lists(nb::module_ &m) {
  static PyMemberDef members[] = {
      {"_user", T_OBJECT, offsetof(OperandList, user), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_iter, reinterpret_cast<void *>(iterate)},
                                {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
                                {Py_tp_members, members},
                                {0, nullptr}};
  static PyType_Spec spec = {
      "llforge._core.OperandList", sizeof(OperandList), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  m.attr("OperandList") = owned(PyType_FromSpec(&spec));
  def_untyped<nb::handle, nb::handle>(m, "operand_list", [](nb::handle type, nb::handle user) {
    // Like its handle, it cannot be part of a cycle, so the collector is not told of it.
    nb::object list =
        owned(PyObject_GC_New(PyObject, reinterpret_cast<PyTypeObject *>(type.ptr())));
    reinterpret_cast<OperandList *>(list.ptr())->user = user.inc_ref().ptr();
    return list;
  });
}

} // namespace llforge
