"""Modules, and the contexts that they live in."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn, Self

from .. import _core, errors, hints
from ..data import FunctionType, Linkage, StructType, Type
from ..data.arguments import as_tuple
from ..errors import CompileError, OperandError, counted, describe
from .files import StrPath, as_path, has_suffix, write_file
from .functions import Function
from .globals import Alias, GlobalValue, GlobalVariable, IFunc
from .highlighting import highlighted
from .metadata import Metadata, ModuleFlags, NamedMetadata, NodeLike
from .settings import Setting
from .transactions import Transaction
from .triples import TargetLike, triple_and_layout
from .values import Operand
from .views import Members, NamedView

__all__ = ["Context", "Module"]


def _holds(kind: type[GlobalValue]) -> Callable[[Module, object], bool]:
    return lambda module, item: isinstance(item, kind) and item.module is module


_FUNCTIONS = Members(
    "function", _core.list_functions, _core.count_functions, _core.pick_functions, _holds(Function)
)
_VARIABLES = Members(
    "global variable",
    _core.list_globals,
    _core.count_globals,
    _core.pick_globals,
    _holds(GlobalVariable),
)
_ALIASES = Members(
    "alias", _core.list_aliases, _core.count_aliases, _core.pick_aliases, _holds(Alias)
)
_IFUNCS = Members("ifunc", _core.list_ifuncs, _core.count_ifuncs, _core.pick_ifuncs, _holds(IFunc))

_DEFAULT_PRIORITY = 65535


class Context(_core.Context):
    """Owns the types, constants and metadata of the modules in it.

    Each module has its own unless it is given one. Modules that share a context share the names of
    their structs, and the context's memory is freed when the last of them has gone.
    """

    __slots__ = ()

    def close(self) -> None:
        """Close all modules in the context, and free it."""
        _core.close_context(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Context at {id(self):#x}>"


@hints.hinting(hints.MODULE)
class Module(_core.Module):
    """Functions and global variables: the unit that is optimised and compiled. `str` gives its IR.

    It is laid out for the host, or for `target`: a triple or a `Target`, which then is the default
    of `optimize` and others.

    Examples:
        >>> m = ll.Module("demo", target="aarch64-linux-gnu")
        >>> f = m.add_function("abs", ll.FunctionType(ll.i32, [ll.i32]))
        >>> print(str(f).strip())
        declare i32 @abs(i32)
    """

    __slots__ = ("_target",)

    name = Setting[str, str](
        _core.get_module_name, _core.set_module_name, "The module's id, for messages."
    )
    source_filename = Setting[str, str](
        _core.get_source_filename,
        _core.set_source_filename,
        "The file that the module was compiled from.",
    )
    data_layout = Setting[str, str](
        _core.get_data_layout, _core.set_data_layout, "The data layout string, or empty."
    )
    asm = Setting[str, str](_core.get_module_asm, _core.set_module_asm, "Module-level assembly.")

    def __init__(
        self,
        name: str = "",
        target: str | TargetLike | None = None,
        *,
        context: Context | None = None,
    ) -> None:
        super().__init__(Context() if context is None else context, name)
        self.target = target

    @classmethod
    def _blank(cls, name: str, context: Context | None) -> Self:
        """Make a module with no target, for the core to fill."""
        module = cls.__new__(cls)
        _core.Module.__init__(module, Context() if context is None else context, name)
        module._target = None
        return module

    @property
    def triple(self) -> str:
        """The target triple, or empty. A layout that was the old triple's own follows a change."""
        return _core.get_triple(self)

    @triple.setter
    def triple(self, triple: str) -> None:
        with Transaction(self), suppress(CompileError):
            old = self.triple
            _core.set_triple(self, triple)
            # Passes would lay data out for one machine, and code generation for the other.
            if old and triple and self.data_layout == triple_and_layout(old)[1]:
                self.data_layout = triple_and_layout(triple)[1]

    @property
    def target(self) -> TargetLike | None:
        """The `Target` that the module was given, if any. Setting it sets the triple and layout."""
        return self._target if self._target and self._target.triple == self.triple else None

    @target.setter
    def target(self, target: str | TargetLike | None) -> None:
        if target is None or isinstance(target, str):
            (triple, layout), target = triple_and_layout(target), None
        elif hasattr(target, "triple") and hasattr(target, "layout"):
            triple, layout = target.triple, str(target.layout)
            _core.check_name(triple)
        else:
            raise OperandError(f"expected a triple or a Target, not {describe(target)}")
        with Transaction(self):
            self.data_layout = layout
            _core.set_triple(self, triple)
            self._target: TargetLike | None = target

    @property
    def context(self) -> Context:
        """The context that the module lives in."""
        return _core.context_of(self)

    @property
    def functions(self) -> NamedView[Function]:
        """The functions, declared and defined."""
        return NamedView(self, _FUNCTIONS, _core.find_global, Function)

    @property
    def globals(self) -> NamedView[GlobalVariable]:
        """The global variables."""
        return NamedView(self, _VARIABLES, _core.find_global, GlobalVariable)

    @property
    def aliases(self) -> NamedView[Alias]:
        """The aliases."""
        return NamedView(self, _ALIASES, _core.find_global, Alias)

    @property
    def ifuncs(self) -> NamedView[IFunc]:
        """The ifuncs."""
        return NamedView(self, _IFUNCS, _core.find_global, IFunc)

    @property
    def structs(self) -> tuple[StructType, ...]:
        """The named and numbered structs that the module uses."""
        return _core.used_structs(self)

    @property
    def named_metadata(self) -> NamedMetadata:
        """The named lists of metadata."""
        return NamedMetadata(self)

    @property
    def flags(self) -> ModuleFlags:
        """The module flags."""
        return ModuleFlags(self)

    def get(self, name: str) -> GlobalValue | None:
        """Return the function, variable, alias or ifunc with this name, if there is one."""
        return _core.find_global(self, name)

    def get_struct(self, name: str | int) -> StructType | None:
        """Return the struct with this name or number, if there is one."""
        return _core.find_struct(self, name)

    def add_struct(self, type: StructType) -> StructType:
        """Make a named struct known, or give an opaque one its body. Any use does that too."""
        known: StructType = _core.add_type(self, type)
        return known

    def add_function(
        self,
        name: str,
        type: FunctionType,
        *,
        linkage: str = Linkage.EXTERNAL,
        address_space: int | None = None,
    ) -> Function:
        """Add a function under a name that is still free."""
        return _core.add_function(self, name, type, linkage, address_space)

    def declare_function(self, name: str, type: FunctionType) -> Function:
        """Return the function with this name and type, adding it if it is not there."""
        known = self.functions.get(name)
        if known is None:
            with Transaction(self):  # Another thread may be declaring it too.
                known = self.functions.get(name)
                if known is None:
                    return self.add_function(name, type)
        if str(known.function_type) != str(type):
            raise OperandError(f"@{name} has the type {known.function_type} already, not {type}")
        return known

    def add_global(
        self,
        name: str,
        type: Type,
        initializer: object = None,
        *,
        linkage: str = Linkage.EXTERNAL,
        constant: bool = False,
        address_space: int | None = None,
    ) -> GlobalVariable:
        """Add a variable; `initializer` is whatever `const` takes, and without one it is declared.

        A name that is taken raises, unless one of the two is private: that one gets a suffix.
        """
        return _core.add_variable(self, name, type, initializer, linkage, constant, address_space)

    def add_alias(
        self, name: str, type: Type, aliasee: Operand, *, linkage: str = Linkage.EXTERNAL
    ) -> Alias:
        """Add another name for a global, or for an address within one."""
        return _core.add_alias(self, name, type, aliasee, linkage)

    def add_ifunc(
        self, name: str, type: FunctionType, resolver: Operand, *, linkage: str = Linkage.EXTERNAL
    ) -> IFunc:
        """Add a function whose address `resolver` returns when the program is loaded."""
        return _core.add_ifunc(self, name, type, resolver, linkage)

    def add_metadata(self, data: NodeLike, distinct: bool = False) -> Metadata:
        """Make a node from a list of operands or a debug node, and return a handle to it."""
        return _core.add_metadata(self, data, distinct)

    def add_metadata_table(
        self, entries: Iterable[tuple[int, NodeLike, bool]]
    ) -> tuple[Metadata, ...]:
        """Make nodes that name each other by `MetadataRef`, from (id, data, distinct) triples.

        References may point forwards and form cycles. Returns the handles in the same order.
        """
        return _core.add_metadata_table(self, as_tuple(entries, "entries"))

    def add_constructor(self, function: Function, priority: int = _DEFAULT_PRIORITY) -> None:
        """Have `function` run when the program starts; lower priorities run first."""
        self._add_structor("llvm.global_ctors", function, priority)

    def add_destructor(self, function: Function, priority: int = _DEFAULT_PRIORITY) -> None:
        """Have `function` run when the program ends; lower priorities run last."""
        self._add_structor("llvm.global_dtors", function, priority)

    def _add_structor(self, list_name: str, function: Function, priority: int) -> None:
        if not isinstance(function, Function):
            raise OperandError(f"expected a function of type void (), not {describe(function)}")
        _core.add_structor(self, list_name, function, priority)

    def verify(self) -> None:
        """Raise `VerifyError` unless the module is valid."""
        _core.verify(self)

    def to_bitcode(self, *, summary: bool = False) -> bytes:
        """Return the module, which must be valid, as bitcode.

        With `summary`, it is an object for ThinLTO, as from `clang -c -flto=thin`. Its unnamed
        globals then get names, and if it has no target it gets this machine's.
        """
        if summary:
            from .summaries import bitcode_with_summary

            return bitcode_with_summary(self)
        return _core.write_bitcode(self, True)

    def save(self, path: StrPath, *, summary: bool = False) -> None:
        """Write bitcode if `path` ends in `.bc`, in any letter case, and text otherwise.

        With `summary`, write bitcode for ThinLTO, as `to_bitcode` does, under any name but `.ll`.
        """
        if summary and has_suffix(as_path(path), ".ll"):
            raise OperandError(f"only bitcode has a summary; name {as_path(path)} with .bc or .o")
        if summary or has_suffix(as_path(path), ".bc"):
            write_file(path, self.to_bitcode(summary=summary))
        else:
            write_file(path, str(self).encode(errors="surrogateescape"))

    def clone(self, *, context: Context | None = None) -> Module:
        """Return a copy, in the same context or in `context`.

        Only a valid module can be copied to another context; any other raises `VerifyError`. A
        struct whose name is taken there gets a suffix, as it does in `parse`.
        """
        if context is None or context is self.context:
            copy = Module._blank(self.name, self.context)
            _core.clone_module(copy, self)
        else:
            bitcode = self.to_bitcode()
            copy = Module._blank(self.name, context)
            _core.second_reading(copy, bitcode, False, True)
        copy._target = self._target
        return copy

    def link(self, *others: Module, only_needed: bool = False, consume: bool = False) -> None:
        """Link in copies of `others`, which may be of any context. If it fails, nothing changes.

        Handles to declarations that get a definition go stale. With `only_needed`, only what this
        module refers to is taken; with `consume`, the others are closed afterwards.

        Raises `LinkError` if two of the modules define one name, and warns if their targets differ.

        Examples:
            >>> m = ll.parse("declare i32 @f()")
            >>> m.link(ll.parse("define i32 @f() { ret i32 1 }"))
            >>> m.functions["f"].is_declaration
            False
        """
        with Transaction(self):
            _core.link(self, others, only_needed, consume)
            for other in others if consume else ():
                other.close()
            warnings = _core.take_warnings(self)
        errors.warn(warnings)

    @property
    def is_closed(self) -> bool:
        """Whether the module has been closed."""
        return _core.is_closed(self)

    def close(self) -> None:
        """Free the module now, rather than when its last handle goes."""
        _core.close_module(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __str__(self) -> str:
        return _core.print_module(self)

    def __repr__(self) -> str:
        if self.is_closed:
            return "<Module (closed)>"
        functions, variables = len(self.functions), len(self.globals)
        contents = f"{counted(functions, 'function')}, {counted(variables, 'global')}"
        return f"<Module {self.name!r}: {contents}>"

    def _repr_html_(self) -> str | None:
        return highlighted(self)

    def __reduce__(self) -> NoReturn:
        raise OperandError("a live module cannot be copied or pickled; use clone or to_bitcode")
