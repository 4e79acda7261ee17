"""Hands the core the Python classes that it makes, and the functions that it calls."""

from msgspec.structs import astuple

from .. import _core, data, errors
from ..data.calling_conventions import calling_convention_number
from ..data.enums import FAST_MATH_BY_MASK, fast_math_mask
from ..data.instructions.base import INSTRUCTION_CLASSES
from ..data.types import SIMPLE_TYPES
from . import functions, globals, instructions, metadata, values

_core.export_ir(
    {
        **{name: getattr(data, name) for name in data.__all__},
        **{name: getattr(errors, name) for name in errors.__all__},
        # Where a handle class shares its name with a data class, the core means the handle.
        **{
            name: getattr(handles, name)
            for handles in (values, instructions, functions, globals, metadata)
            for name in handles.__all__
        },
        "Operand": data.Operand,
        "InstructionData": data.Instruction,
        "INSTRUCTION_CLASSES": INSTRUCTION_CLASSES,
        "FAST_MATH_BY_MASK": FAST_MATH_BY_MASK,
        "SIMPLE_TYPES": SIMPLE_TYPES,
        "astuple": astuple,
        "calling_convention_number": calling_convention_number,
        "describe": errors.describe,
        "fast_math_mask": fast_math_mask,
        "make_constant": data.const,
    }
)
