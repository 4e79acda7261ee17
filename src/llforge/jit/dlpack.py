"""Tensors that speak DLPack, such as PyTorch's, as memory that JIT code can use."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from ..errors import OperandError

# The CPU's own memory, and that of it which CUDA or ROCm has pinned.
_HOST_DEVICES = (1, 3, 11)
_DEVICES = {2: "CUDA", 4: "OpenCL", 7: "Vulkan", 8: "Metal", 10: "ROCm", 13: "CUDA", 14: "oneAPI"}
_IS_READ_ONLY, _IS_COPY = 1, 2

# For each code of a type and each number of bits, the format that a buffer would have.
_FORMATS = {
    0: {8: "b", 16: "h", 32: "i", 64: "q"},
    1: {8: "B", 16: "H", 32: "I", 64: "Q"},
    2: {16: "e", 32: "f", 64: "d"},
    4: {16: "E"},
    5: {32: "Ze", 64: "Zf", 128: "Zd"},
    6: {8: "?"},
}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _on_capsules(name: str, result: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)((name, ctypes.pythonapi))


_is_capsule = _on_capsules("PyCapsule_IsValid", ctypes.c_int)
_pointer_in = _on_capsules("PyCapsule_GetPointer", ctypes.c_void_p)


class Imported(NamedTuple):
    """A tensor as the core reads it. It lasts as long as `capsule`, which is never consumed."""

    data: int
    format: str
    item_size: int
    is_read_only: bool
    shape: list[int]
    strides: list[int]
    """In bytes; none if it is contiguous."""
    capsule: object


def import_tensor(value: Any) -> Imported:
    """Raise unless its memory is the CPU's."""
    _require_host(*value.__dlpack_device__())
    try:
        try:
            capsule = value.__dlpack__(max_version=(1, 0), copy=False)
        except TypeError:  # That is how one from before version 1 answers.
            capsule = value.__dlpack__()
    except (BufferError, RuntimeError) as error:
        raise OperandError(f"this {type(value).__name__} cannot be shared: {error}") from None
    tensor, flags = _open(capsule)
    _require_host(*tensor.device)
    format = _FORMATS.get(tensor.code, {}).get(tensor.bits)
    if format is None:
        raise OperandError(f"IR has no type for DLPack's type {tensor.code} of {tensor.bits} bits")
    size = tensor.bits // 8 * tensor.lanes
    return Imported(
        tensor.data + tensor.byte_offset,
        format if tensor.lanes == 1 else f"{tensor.lanes}{format}",
        size,
        bool(flags & (_IS_READ_ONLY | _IS_COPY)),
        tensor.shape[: tensor.ndim],
        [size * stride for stride in tensor.strides[: tensor.ndim]] if tensor.strides else [],
        capsule,
    )


def _open(capsule: object) -> tuple[_Tensor, int]:
    if _is_capsule(capsule, b"dltensor"):
        return _Tensor.from_address(_pointer_in(capsule, b"dltensor")), 0
    if not _is_capsule(capsule, b"dltensor_versioned"):
        raise OperandError("its __dlpack__ returned no tensor")
    versioned = _VersionedTensor.from_address(_pointer_in(capsule, b"dltensor_versioned"))
    if versioned.version[0] != 1:
        raise OperandError(f"this tensor is of DLPack {versioned.version[0]}, and not of 1")
    return versioned.tensor, versioned.flags


def _require_host(device: int, number: int) -> None:
    if device not in _HOST_DEVICES:
        name = _DEVICES.get(device, f"of type {int(device)}")
        raise OperandError(
            f"this tensor is on another device ({name}, {number}); copy it to the CPU"
        )
