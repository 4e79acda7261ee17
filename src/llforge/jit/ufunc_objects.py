"""Making a `numpy.ufunc`, which only NumPy's C API can do. Its table and layout are stable."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_void_p, py_object
from importlib import import_module
from typing import Any

import numpy

from .. import _core
from ..errors import OperandError, describe

_CONSTRUCTOR = 42  # PyUFunc_FromFuncAndDataAndSignatureAndIdentity
_NO_IDENTITY, _GIVEN_IDENTITY = -1, -3


class _Ufunc(ctypes.Structure):
    """The start of `PyUFuncObject`, up to the reference that it holds for its maker."""

    _fields_ = (
        ("header", ctypes.c_char * object.__basicsize__),
        ("counts_and_identity", c_int * 4),
        ("functions_and_data", c_void_p * 2),
        ("loop_count_and_reserved", c_int * 2),
        ("name_types_doc_and_memory", c_void_p * 4),
        ("obj", c_void_p),
    )


def _python_api(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def _constructor() -> Any:
    core = "numpy.core" if numpy.__version__.startswith("1.") else "numpy._core"
    capsule = import_module(f"{core}._multiarray_umath")._UFUNC_API
    table = _python_api("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)(capsule, None)
    params = *[c_void_p] * 3, *[c_int] * 4, c_char_p, c_char_p, c_int, c_char_p, py_object
    return ctypes.PYFUNCTYPE(py_object, *params)(
        ctypes.cast(table, ctypes.POINTER(c_void_p))[_CONSTRUCTOR]
    )


def make_ufunc(
    name: str,
    loops: Sequence[_core.UfuncLoop],
    dtypes: Sequence[str],
    input_count: int,
    identity: object,
    owner: object,
) -> numpy.ufunc:
    """`dtypes` are those of each loop in turn, and `owner` keeps their code in memory."""
    if not isinstance(identity, int | float | numpy.number | numpy.bool_ | None):
        raise OperandError(f"the identity is a number or None, not {describe(identity)}")
    runners = (c_void_p * len(loops))(*(loop.runner for loop in loops))
    data = (c_void_p * len(loops))(*(loop.address for loop in loops))
    types = bytes(numpy.dtype(each).num for each in dtypes)
    label = name.encode(errors="replace")
    counts = len(loops), input_count, len(dtypes) // len(loops) - input_count
    start = _NO_IDENTITY if identity is None else _GIVEN_IDENTITY
    made: numpy.ufunc = _constructor()(
        runners, data, types, *counts, start, label, None, 0, None, identity
    )
    # NumPy copies none of these.
    kept = runners, data, types, label, loops, owner
    _python_api("Py_IncRef", None, py_object)(kept)
    _Ufunc.from_address(id(made)).obj = id(kept)
    return made
