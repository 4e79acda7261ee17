"""What llforge has in place of llvmlite's names and calls, for the errors that they raise."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

from msgspec import StructMeta

from .errors import SignatureError

Class = TypeVar("Class", bound=type)

PACKAGE = {
    "IRBuilder": "Builder",
    "HalfType": "f16",
    "DoubleType": "f64",
    "VoidType": "void",
    "LabelType": "label",
    "MetaDataType": "metadata",
    "LiteralStructType": "StructType(fields)",
    "IdentifiedStructType": "StructType(fields, name=name)",
    "Undefined": "Undef(type)",
    "CatchClause": "plain operands, for add_clause",
    "FilterClause": "plain arrays, for add_clause",
    "MetaDataString": "plain strings",
    "parse_assembly": "parse",
    "parse_bitcode": "parse",
    "create_context": "Context",
    "create_mcjit_compiler": "JIT",
    "create_lljit_compiler": "JIT",
    "create_pass_builder": "optimize",
    "create_pipeline_tuning_options": "passes.Default",
    "create_new_module_pass_manager": "Pipeline",
    "create_new_function_pass_manager": "Pipeline",
    "get_default_triple": "Target().triple",
    "get_process_triple": "Target().triple",
    "get_host_cpu_name": "Target.host().cpu",
    "get_host_cpu_features": "Target.host().features",
    "get_function_cfg": "analysis.control_flow",
    "add_symbol": "JIT.define",
    "load_library_permanently": "JIT.load_library",
    "set_option": "set_llvm_option",
    **dict.fromkeys(
        (
            "initialize",
            "initialize_all_targets",
            "initialize_all_asmprinters",
            "initialize_native_target",
            "initialize_native_asmprinter",
            "initialize_native_asmparser",
        ),
        "nothing, as LLVM is ready on import",
    ),
}
TYPE = {
    "as_pointer": "ptr, the one pointer type",
    "width": "bits",
    "pointee": "the type that is given to load or gep",
    "elements": "fields",
    "set_body": "StructType(fields, name=name)",
    "return_type": "result",
    "args": "params",
    "var_arg": "vararg",
    "get_abi_size": "Target().layout.size_of(type)",
}
MODULE = {
    "get_global": "get",
    "get_function": "functions[name]",
    "get_global_variable": "globals[name]",
    "global_variables": "globals",
    "struct_types": "structs",
    "declare_intrinsic": "Builder.intrinsic",
    "add_named_metadata": "named_metadata.add",
    "add_debug_info": "debuginfo.DebugInfo",
    "as_bitcode": "to_bitcode",
    "link_in": "link",
}
FUNCTION = {
    "append_basic_block": "append_block",
    "insert_basic_block": "insert_block",
    "basic_blocks": "blocks",
    "entry_basic_block": "entry",
    "arguments": "args",
    "ftype": "function_type",
    "return_value": "result_attributes",
    "set_metadata": "metadata[kind] = node",
}
VARIABLE = {"global_constant": "is_constant", "set_metadata": "metadata[kind] = node"}
ARGUMENT = {"add_attribute": "attributes.add"}
BLOCK = {"is_terminated": "terminator, or Builder.is_terminated", "parent": "function"}
BUILDER = {
    "branch": "br",
    "cbranch": "cond_br",
    "branch_indirect": "indirectbr",
    "icmp_signed": 'icmp, with a predicate such as "slt"',
    "icmp_unsigned": 'icmp, with a predicate such as "ult"',
    "fcmp_ordered": 'fcmp, with a predicate such as "olt"',
    "fcmp_unordered": 'fcmp, with a predicate such as "ult"',
    "load_atomic": "load, with ordering=",
    "store_atomic": "store, with ordering=",
    "atomic_rmw": "atomicrmw",
    "extract_value": "extractvalue",
    "insert_value": "insertvalue",
    "extract_element": "extractelement",
    "insert_element": "insertelement",
    "shuffle_vector": "shufflevector",
    "asm": "call, with an InlineAsm",
    "if_then": "if_",
    "goto_block": "at",
    "goto_entry_block": "at, or variable for a slot",
    "append_basic_block": "function.append_block",
    "basic_block": "block",
    "debug_metadata": "location",
    "remove": "Instruction.erase",
    "comment": "no comments; attach metadata",
    "convert_from_fp16": "fpext",
    "convert_to_fp16": "fptrunc",
    "load_reg": "call, with an InlineAsm",
    "store_reg": "call, with an InlineAsm",
    **{
        name: f'intrinsic("{name.replace("_", ".")}", args)'
        for name in (
            *("assume", "bitreverse", "bswap", "ctlz", "ctpop", "cttz", "fma"),
            *(f"{sign}{verb}_with_overflow" for sign in "su" for verb in ("add", "sub", "mul")),
        )
    },
}
TARGET = {"create_target_machine": "the Target itself", "target_data": "layout"}
JIT = {
    "add_module": "add",
    "remove_module": "remove, on what add returned",
    "add_object_file": "add_object",
    "get_function_address": "jit[name], or address",
    "get_global_value_address": "variable, or address",
    "finalize_object": "nothing, as a look-up links what was added",
    "run_static_constructors": "nothing, as a look-up runs them",
    "set_object_cache": "JIT(cache=directory)",
}


def no_attribute(holder: object, name: str, ours: Mapping[str, str], what: str = "") -> NoReturn:
    """Raise Python's usual error, with what `ours` has for the name."""
    message = f"{what or repr(type(holder).__name__) + ' object'} has no attribute {name!r}"
    if name in ours:
        raise AttributeError(f"{message}; that is llvmlite's name, and llforge has {ours[name]}")
    raise AttributeError(message, name=name, obj=holder)


def hinting(ours: Mapping[str, str]) -> Callable[[Class], Class]:
    """Give a class its hints. Type checkers do not see this `__getattr__`, so typos still show."""

    def decorate(cls: Class) -> Class:
        cls.__getattr__ = lambda self, name: no_attribute(self, name, ours)  # type: ignore[attr-defined]
        return cls

    return decorate


def made_by(advice: str) -> Callable[[Class], Class]:
    """Have a class of handles, which the core alone makes, give `advice` when it is called."""

    def refuse(cls: type, /, *args: object, **keywords: object) -> NoReturn:
        raise SignatureError(f"{cls.__name__} is a class of handles, and is not called; {advice}")

    def decorate(cls: Class) -> Class:
        cls.__new__ = staticmethod(refuse)  # type: ignore[method-assign]
        return cls

    return decorate


class Hintable(StructMeta):
    """The metaclass of a data class that `hint_calls` may be given."""


_construct = StructMeta.__call__


class _HintingCalls(StructMeta):
    _advice: str

    def __call__(cls, /, *args: object, **keywords: object) -> Any:
        try:
            return _construct(cls, *args, **keywords)
        except TypeError as error:
            is_from_within = error.__traceback__ and error.__traceback__.tb_next
            if is_from_within or "_advice" not in vars(cls):
                raise
            message = f"{cls.__name__} does not take these arguments ({error}); {cls._advice}"
        raise SignatureError(message)


def hint_calls(cls: type, advice: str) -> None:
    """Give `advice` when a data class is called with arguments that do not fit its fields.

    The subclasses that it has by now keep their metaclass, and so their speed.
    """
    cls._advice = advice  # type: ignore[attr-defined]
    cls.__class__ = _HintingCalls


class _Absent:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        no_attribute(instance, self._name, BUILDER, repr(owner.__name__))


class HintingBuilder(ABCMeta):
    """Gives `Builder` its hints. A `__getattr__` would slow each call under Python 3.11."""

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, object]) -> type:
        """Add a descriptor for each of llvmlite's names, and keep those out of `dir`."""
        if not any(isinstance(base, cls) for base in bases):
            members |= {name: _Absent(name) for name in BUILDER}
            members["__dir__"] = lambda self: [*dir(type(self)), *vars(self)]
        return super().__new__(cls, name, bases, members)

    def __dir__(cls) -> list[str]:
        return [name for name in super().__dir__() if name not in BUILDER or hasattr(cls, name)]
