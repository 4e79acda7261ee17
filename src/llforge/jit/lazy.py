"""Modules whose functions are compiled when they are first called."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .. import _core
from ..errors import LinkError
from ..ir import Module
from ..target.compiling import Product
from ..target.parts import SeparableFunction, private_prefix, separable_functions, tag_of
from .compiler import Compiler
from .host import tell_perf
from .interfaces import Interface
from .objects import ObjectSymbols, Strength
from .resolver import Resolver, explain_missing
from .units import Linked, Unit


class LazyUnit(Unit):
    """Its own object holds the variables, and the few functions that cannot wait."""

    def __init__(
        self,
        name: str,
        module: Module,
        bitcode: bytes,
        interface: Interface,
        product: Product,
        compiler: Compiler,
    ) -> None:
        tag = tag_of(bitcode)
        waiting = {f.position: f for f in separable_functions(module, tag) if f.can_wait}
        rest = _core.Part(
            tag=tag,
            is_rest=True,
            functions=tuple(waiting),
            anchor="",
            next_anchor="",
            reads_all=_core.takes_block_addresses(module),
        )
        declarations = _core.used_declarations(module)
        objects = (compiler.compile(bitcode, product, rest),)
        symbols = _with_functions(ObjectSymbols.of(objects), waiting.values(), declarations)
        super().__init__(name, objects, symbols.without_private(private_prefix(tag)), interface)
        self._source: _core.LazySource | None = _core.LazySource(bitcode, tag, tuple(waiting))
        self._compiler = compiler
        self._symbol_at = {position: function.symbol for position, function in waiting.items()}
        self._position_of = {symbol: position for position, symbol in self._symbol_at.items()}
        self._bindings: Mapping[str, _core.Definition] = {}
        self._pieces: dict[int, _core.Image] = {}
        self._jumps: dict[int, _core.Stub] = {}
        for position, symbol in self._symbol_at.items():
            jump = self._jumps[position] = _core.Stub()
            jump.compile_on_call(self, self.tracker, position)
            self.addresses[symbol] = _core.Definition(jump.address)

    def prepare(self, resolver: Resolver) -> None:
        """Remember whom to ask for symbols later."""
        self._resolver = resolver

    def finish_link(self, linked: Linked, bindings: Mapping[str, _core.Definition]) -> None:
        """Keep the bindings, so that each function sees the symbols that the rest does."""
        super().finish_link(linked, bindings)
        self._bindings = bindings

    def compile(self, position: int) -> int:
        """Return the code of a function. The core calls this, on any thread and with no lock."""
        address = self._code_at(position).address
        self._jumps[position].point(address)
        return address

    def _code_at(self, position: int) -> _core.Definition:
        if position not in self._pieces:
            assert self._source
            code = self._compiler.compile(self._source.extract(position), "jit with stubs")
            self._pieces.setdefault(position, self._load(code))
        definition = self._pieces[position].find(self._symbol_at[position])
        assert definition
        return definition

    def _load(self, code: bytes) -> _core.Image:
        assert self.linked
        image, symbols = _core.Image((code,)), ObjectSymbols.of((code,))
        image.bind("__dso_handle", _core.Definition(self.linked.dso_handle))
        for name in symbols.defined.keys() & self._bindings.keys():
            image.bind(name, self._bindings[name])
        for name, is_required in symbols.needed.items():
            known = self._bindings.get(name) or self.linked.image.find(name)
            definition = known or self._resolver.resolve_late(self, name)
            if is_required and not definition:
                raise LinkError(explain_missing(self, [name]))
            image.bind(name, definition or _core.Definition(0))
        try:
            _core.load_together([image])
        except LinkError as error:
            raise LinkError(f"cannot link {self.name}: {error}") from None
        if self._compiler.for_perf:
            tell_perf(image.list_functions())
        return image

    def code_of(self, name: str) -> _core.Definition | None:
        """Compile the function, if it is still waiting."""
        position = self._position_of.get(name)
        return super().code_of(name) if position is None else self._code_at(position)

    def images(self) -> list[_core.Image]:
        """Add the functions that are compiled so far."""
        return [*super().images(), *self._pieces.values()]

    def free(self) -> None:
        """Free the functions too."""
        super().free()
        self._source, self._bindings, self._pieces, self._jumps = None, {}, {}, {}


def _with_functions(
    rest: ObjectSymbols, waiting: Collection[SeparableFunction], declarations: Mapping[str, bool]
) -> ObjectSymbols:
    """Return the symbols that the whole module would have."""
    comdat_of = {function.symbol: function.comdat for function in waiting if function.comdat}
    strengths = {f.symbol: Strength.WEAK if f.is_weak else Strength.STRONG for f in waiting}
    # What is missing is reported at look-up, rather than in the middle of a call.
    needed = {name: not is_optional for name, is_optional in declarations.items()}
    return rest._replace(
        defined={**rest.defined, **strengths},
        needed={**needed, **rest.needed},
        comdats=(*rest.comdats, *comdat_of.values()),
        comdat_of={**rest.comdat_of, **comdat_of},
    )
