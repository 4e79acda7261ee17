"""Puts a call that was written for llvmlite's `IRBuilder` into our form, for its error."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import TYPE_CHECKING

from ..data import Constant, Type
from ..errors import OperandError, SignatureError, describe, suggestion
from ..ir import Value

if TYPE_CHECKING:
    from inspect import Parameter

_BINARY = "add sub mul udiv sdiv urem srem shl lshr ashr and_ or_ xor fadd fsub fmul fdiv frem"
_CASTS = (
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast "
    "addrspacecast"
)
_CALL = "cconv:calling_convention{} fastmath:fast_math attrs:attributes arg_attrs:arg_attributes"

LLVMLITE_PARAMETERS = {
    **dict.fromkeys(_BINARY.split(), "lhs rhs name flags"),
    **dict.fromkeys(_CASTS.split(), "val:value typ:type name"),
    **dict.fromkeys(["neg", "not_"], "value name"),
    **dict.fromkeys(["if_", "if_else"], "pred:condition likely"),
    **dict.fromkeys(["position_before", "position_after"], "instr:instruction"),
    "br": "target:block",
    "cond_br": "cond:condition truebr:then falsebr:otherwise",
    "indirectbr": "addr:address",
    "fneg": "arg:value name flags",
    "icmp": "cmpop:predicate lhs rhs name",
    "fcmp": "cmpop:predicate lhs rhs name flags",
    "select": "cond:condition lhs:if_true rhs:if_false name flags",
    "phi": "typ:type name flags",
    "alloca": "typ:type size:count name",
    "load": "ptr:pointer name align typ:type",
    "store": "value ptr:pointer align",
    "gep": "ptr:pointer indices inbounds name source_etype:type",
    "fence": "ordering targetscope:sync_scope name",
    "atomicrmw": "op:operation ptr:pointer val:value ordering name",
    "cmpxchg": (
        "ptr:pointer cmp:expected val:replacement ordering failordering:failure_ordering name"
    ),
    "call": "fn:callee args name " + _CALL.format(" tail"),
    "invoke": "fn:callee args normal_to:normal unwind_to:unwind name " + _CALL.format(""),
    "landingpad": "typ:type name cleanup",
    "resume": "landingpad:value",
    "extractelement": "vector idx:index name",
    "insertelement": "vector value:element idx:index name",
    "shufflevector": "vector1:lhs vector2:rhs mask name",
    "extractvalue": "agg:aggregate idx:indices name",
    "insertvalue": "agg:aggregate value:element idx:indices name",
}
"""For each of our methods, llvmlite's parameters in order, as `theirs:ours` where they differ."""

_TYPE_FIRST = ("load", "gep")
_LIST_SECOND = ("phi", "landingpad")


def explain(
    method: FunctionType, error: BaseException, /, *arguments: object, **keywords: object
) -> SignatureError | None:
    """Return a better error than the one that this call raised, if there is one."""
    name, args = method.__name__, arguments[1:]
    if not isinstance(error, TypeError) and not (
        isinstance(error, OperandError) and _fits_by_chance(name, args)
    ):
        return None
    import inspect  # Slow to import, and needed only after a mistake.

    signature = inspect.signature(method)
    ours = dict(list(signature.parameters.items())[1:])
    if isinstance(error, TypeError):
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as misfit:
            fault = str(misfit)
        else:
            return None  # It comes from within the method.
    else:
        fault = str(error)

    reasons, given = _translate(name, ours, args, keywords)
    if reasons:
        return SignatureError(
            f"{name} was called as in llvmlite, but here {', and '.join(reasons)}; "
            f"write {name}({', '.join(_spell(ours, given))})"
        )
    form = inspect.Signature([each.replace(annotation=each.empty) for each in ours.values()])
    near = "".join(suggestion(keyword, ours) for keyword in keywords.keys() - ours.keys())
    return SignatureError(f"this call does not fit {name}{form}: {fault}{near}")


def _fits_by_chance(name: str, args: tuple[object, ...]) -> bool:
    """Whether llvmlite's arguments are as many as ours, as in `load(pointer, "name")`."""
    if name in _TYPE_FIRST:
        return bool(args) and isinstance(args[0], Value | Constant)
    return name in _LIST_SECOND and len(args) == 2 and isinstance(args[1], str)


def _translate(
    name: str, ours: Mapping[str, Parameter], args: tuple[object, ...], keywords: dict[str, object]
) -> tuple[list[str], dict[str, object]]:
    """Return how the call differs from ours, and its arguments by our names.

    There are no differences to report if the call is not llvmlite's either.
    """
    pairs = [each.split(":") for each in LLVMLITE_PARAMETERS[name].split()]
    renamed = {pair[0]: pair[-1] for pair in pairs}
    order = list(renamed.values())
    reasons = []
    if name in _TYPE_FIRST and args and isinstance(args[0], Type):
        order = ["type", *order[:-1]]
    elif name in _TYPE_FIRST and "type" not in keywords:
        reasons.append("the type comes first, as a pointer does not know what it points to")
    elif name in _LIST_SECOND and len(args) > 1 and not isinstance(args[1], str):
        order.insert(1, list(ours)[1])
    given = dict(zip(order, args, strict=False))
    given |= {renamed.get(keyword, keyword): value for keyword, value in keywords.items()}
    if len(given) != len(args) + len(keywords) or keywords.keys() - renamed - ours.keys():
        return [], {}
    if not isinstance(given.get("name", ""), str):
        return [], {}

    for each in order[: len(args)]:
        if each in ours and ours[each].kind is ours[each].KEYWORD_ONLY:
            reasons.append(f"{each} is a keyword")
    for keyword in keywords:
        if keyword not in ours and renamed[keyword] in ours:
            reasons.append(f"{keyword} is called {renamed[keyword]}")
    if "flags" in given:
        reasons.append("flags are keywords")
        given |= _as_keywords(given.pop("flags"), ours)
    for each in [each for each in given if each not in ours]:
        hint = " (set a branch's prof metadata)" if each == "likely" else ""
        reasons.append(f"it has no {each}{hint}")
    return reasons, given


def _as_keywords(flags: object, ours: Mapping[str, Parameter]) -> dict[str, object]:
    names = [str(flag) for flag in flags] if isinstance(flags, list | tuple | set) else [str(flags)]
    if "fast_math" in ours:
        return {"fast_math": "fast" in names or " ".join(names)}
    return dict.fromkeys(names, True)


def _spell(ours: Mapping[str, Parameter], given: Mapping[str, object]) -> Iterable[str]:
    """Yield the arguments of the right call: operands by their names, and settings as given."""
    for name, parameter in ours.items():
        value = given.get(name)
        if parameter.default is parameter.empty or (name == "args" and name in given):
            yield name
        elif name == "arg_attributes" and isinstance(value, Mapping):
            yield f"{name}=[a list for each argument]"
        elif isinstance(value, str | int | list | tuple):
            yield from [f"{name}={describe(value)}"] * bool(value)
        elif value is not None:
            yield f"{name}={name}"
