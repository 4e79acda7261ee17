"""Compiled code that takes and returns Python's objects, through CPython's API.

    python examples/python_api.py

It builds `tabulate(function, count)`, which means `[function(i) for i in range(count)]`. The call
keeps the GIL, since the code can reach the API.
"""

from ctypes import py_object

import llforge as ll
from llforge import i32, i64, ptr, void

module = ll.Module("python_api")
built = module.add_function("tabulate", ll.FunctionType(ptr, [ptr, i64]))
function, count = built.args
b = ll.Builder(built.append_block("entry"))


def api(name: str, result: ll.Type, *args: ll.Value) -> ll.Value:
    type = ll.FunctionType(result, [arg.type for arg in args])
    return b.call(module.declare_function(name, type), args)


def checked(result: ll.Value, *owned: ll.Value) -> ll.Value:
    """The API says by null that it has set an error. Returning null in turn raises that."""
    with b.if_(b.icmp("eq", result, None)):
        for each in owned:
            api("Py_DecRef", void, each)
        b.return_(None)
    return result


results = checked(api("PyList_New", ptr, count))
with b.for_range(0, count) as i:
    number = checked(api("PyLong_FromSsize_t", ptr, i), results)
    item = api("PyObject_CallOneArg", ptr, function, number)
    api("Py_DecRef", void, number)
    api("PyList_SetItem", i32, results, i, checked(item, results))
b.return_(results)

# An argument is borrowed, and the result is a new reference.
tabulate = ll.JIT().add(module).function("tabulate", [py_object, i64], py_object)

if __name__ == "__main__":
    print(tabulate(bin, 4))
    try:
        tabulate(lambda i: 1 / i, 4)
    except ZeroDivisionError as error:
        print(error)
