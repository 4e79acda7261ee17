"""The members of archives, and objects, that are bitcode or have some embedded."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ..errors import CompileError, Error, LinkError, ParseError, VerifyError
from ..ir import Module, parse
from ..ir.containers import BITCODE, Piece, members_of
from .compiler import Compiler
from .foreign import ForeignUnit
from .interfaces import Interface
from .objects import ObjectSymbols, Strength
from .prepare import Mode, prepare
from .units import Unit

if TYPE_CHECKING:
    from .resolver import Resolver

_PLAIN = Mode(lazy=False, replaceable=False, private=False, optimize=None)
_NOT_OFFERED = ("private", "internal", "available_externally", "appending")


def archive_units(path: str, content: bytes, compiler: Compiler) -> list[Unit]:
    """Return a unit for each member."""
    members = members_of(Piece(path, content), path, compiler.isolate, LinkError)
    names = (f"{each.name[len(path) + 1 : -1]} of {path}" for each in members)
    return [object_unit(n, each.content, compiler) for n, each in zip(names, members, strict=True)]


def object_unit(name: str, content: bytes, compiler: Compiler) -> Unit:
    """Return a unit for what a compiler's `-c` has made."""
    if content.startswith(BITCODE):
        return BitcodeUnit(name, content, compiler)
    if any(magic in content for magic in BITCODE):
        return DescribedUnit(name, content, compiler.isolate)
    return ForeignUnit(name, content, compiler.isolate)


class BitcodeUnit(Unit):
    """It offers the names in its IR, and is compiled when it enters the JIT."""

    def __init__(self, name: str, bitcode: bytes, compiler: Compiler) -> None:
        super().__init__(name, (), ObjectSymbols(), Interface({}))
        try:
            with parse(bitcode, name=name, isolate=compiler.isolate) as module:
                self._bitcode = compiler.bitcode_of(module)
                self.symbols = ObjectSymbols(dict.fromkeys(_offered_by(module), Strength.STRONG))
                if module.asm:  # Only its object shows what that defines.
                    self.symbols = prepare(module, compiler, (), _PLAIN).symbols
        except (ParseError, VerifyError, CompileError) as error:
            raise LinkError(f"cannot add {name}: {error.message}") from None

    def complete(self, resolver: Resolver) -> None:
        """Compile it."""
        try:
            with parse(self._bitcode, name=self.name, isolate=False) as module:
                unit = prepare(module, resolver.compiler, resolver.stubs, _PLAIN)
        except CompileError as error:
            raise LinkError(f"cannot compile {self.name}: {error}") from None
        self.objects, self.interface = unit.objects, unit.interface
        self.symbols, self.own_names = unit.symbols, unit.own_names


class DescribedUnit(ForeignUnit):
    """Machine code whose embedded IR tells the types of what it defines."""

    def complete(self, resolver: Resolver) -> None:
        """Read the types. The code is good without them, so IR that cannot be read is no error."""
        compiler = resolver.compiler
        with (
            suppress(Error),
            parse(self.objects[0], name=self.name, isolate=compiler.isolate) as module,
        ):
            described = Interface.of(module, compiler.target).defined
            own = {name: each for name, each in described.items() if name in self.symbols.defined}
            self.interface = self.interface._replace(defined=own)


def _offered_by(module: Module) -> list[str]:
    return [
        value.name.removeprefix("\1")
        for value in (*module.functions, *module.globals, *module.aliases, *module.ifuncs)
        if value.name and not value.is_declaration and value.linkage not in _NOT_OFFERED
    ]
