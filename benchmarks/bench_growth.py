"""Ordinary loops at two sizes. Ten times the size should take about ten times as long.

`python -m benchmarks.bench_growth WORD...` shows every loop whose name has one of the words.
"""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import llforge as ll
from llforge import analysis, i8, i32, ptr, transform, void
from tests.support.jit import calling, returning

from .harness import Figure, fastest, large_bitcode_with_debug_info, times

MOST = 15
PROCEDURE = ll.FunctionType(void)
UNARY = ll.FunctionType(i32, [i32])


class Scene:
    """What a loop works on. `items` has one entry for each of its turns."""

    def __init__(self, items: Iterable[Any], **parts: Any) -> None:
        self.items = list(items)
        vars(self).update(parts)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class Loops(NamedTuple):
    """Operations by name. Each is called with a fresh `scene(n)` and each of its items in turn."""

    scene: Callable[[int], Scene]
    operations: dict[str, Callable[[Scene, Any], object]]
    size: int = 400


def lines(template: str, n: int) -> str:
    return "\n".join(template.replace("K1", str(k + 1)).replace("K", str(k)) for k in range(n))


def in_function(m: ll.Module, items: Callable[[ll.Function], Iterable[Any]]) -> Scene:
    """The function @f of `m`, and a builder in another."""
    f, other = m.functions["f"], m.add_function("other", UNARY)
    return Scene(items(f), m=m, f=f, x=f.args[0], b=ll.Builder(other.append_block()))


def empty(n: int) -> Scene:
    m = ll.Module()
    f = m.add_function("f", ll.FunctionType(void, [i32, ptr, ll.i1]))
    b = ll.Builder(f.append_block())
    return Scene(range(n), m=m, f=f, b=b, x=f.args[0], p=f.args[1], c=f.args[2])


def functions(n: int) -> Scene:
    body = """$fK = comdat any
    @gK = global i32 K
    define linkonce_odr void @fK() comdat {
      %1 = load i32, ptr @gK, !note !K
      call void @callee() cold
      ret void
    }
    !K = !{i32 K}"""
    m = ll.parse(lines(body, n) + "\ndeclare void @callee()")
    return Scene(list(m.functions)[:n], m=m)


def long_block(n: int) -> Scene:
    body = lines("%K1 = add i32 %x, K", n)
    m = ll.parse(f"define i32 @f(i32 %x) {{\n{body}\nret i32 %x\n}}")
    return in_function(m, lambda f: f.instructions[:n])


def positions(n: int) -> Scene:
    scene = long_block(n)
    return Scene(range(n), f=scene.f, x=scene.x, adds=scene.f.find("add"))


def dead_blocks(n: int) -> Scene:
    incoming = ",".join(f"[{k}, %{k + 1}]" for k in range(n))
    join = f"join:\n%p = phi i32 {incoming}\nret i32 %p"
    body = lines("K1:\nbr label %join", n)
    m = ll.parse(f"define i32 @f(i32 %x) {{\nret i32 0\n{body}\n{join}\n}}")
    scene = in_function(m, lambda f: f.blocks[1:-1])
    return Scene(scene.items, f=scene.f, phi=scene.f.instructions["p"])


def open_switch(n: int) -> Scene:
    scene = empty(n)
    end = scene.f.append_block()
    switch, phi = scene.b.switch(scene.x, end, {}), ll.Builder(end).phi(i32, [])
    return Scene(range(n), f=scene.f, end=end, switch=switch, phi=phi)


def full_switch(n: int) -> Scene:
    """Every other case has a block of its own, and the rest go straight to the phi."""
    scene = open_switch(n)
    for k in range(0, n, 2):
        add_arm(scene, k)
        scene.switch.add_case(k + 1, scene.end)
        scene.phi.add_incoming(0, scene.switch.block)
    return scene


def many_loops(n: int) -> Scene:
    loop = """bK:
      %iK = phi i32 [0, %aK], [%jK, %bK]
      %jK = add i32 %iK, 1
      store i32 %iK, ptr %p
      %cK = icmp ult i32 %jK, 9
      br i1 %cK, label %bK, label %aK1
    aK1:
      br label %bK1"""
    head = "define void @f(i32 %x, ptr %p) {\na0:\nbr label %b0"
    m = ll.parse(f"{head}\n{lines(loop, n)}\nb{n}:\nret void\n}}")
    scene = in_function(m, lambda f: f.blocks[1:-1:2])
    f = scene.f
    trees = {"tree": analysis.dominators(f), "post": analysis.post_dominators(f)}
    return Scene(**vars(scene), **trees, loops=analysis.loops(f), aa=analysis.alias_analysis(f))


def called(n: int) -> Scene:
    scene = functions(n)
    return Scene(scene.items, graph=analysis.call_graph(scene.m))


def parts(n: int) -> Scene:
    texts = (lines(f"define void @m{k}_K() {{\nret void\n}}", 50) for k in range(n))
    return Scene(map(ll.parse, texts), m=ll.Module())


def missing(find: Callable[[str], object], name: object) -> None:
    with suppress(KeyError):
        find(f"missing{name}")


def within(construct: Any, build: Callable[[], object]) -> None:
    with construct:
        build()


def define(m: ll.Module, name: str) -> ll.Function:
    function = m.add_function(name, PROCEDURE)
    ll.Builder(function.append_block()).ret_void()
    return function


def add_arm(s: Scene, value: int) -> None:
    block = s.f.append_block()
    ll.Builder(block).br(s.end)
    s.switch.add_case(value, block)
    s.phi.add_incoming(value, block)


def count_edge(s: Scene, block: ll.Block) -> None:
    ll.Builder.before(transform.split_edge(block, block).instructions[0]).store(s.x, s.f.args[1])


def split_and_merge(s: Scene, block: ll.Block) -> None:
    after = block.successors[1]
    transform.split_edge(block, after)
    transform.merge_into_predecessor(after)


def use_variable(s: Scene, block: ll.Block) -> None:
    if block == s.items[0]:
        s.variable = transform.SSAUpdater(i32)
        s.variable.define(block, block.instructions[1])
    store = block.instructions[2]
    store.operands[0] = s.variable.value_at(store)


def first(function: ll.Function) -> ll.Instruction:
    return function.instructions[0]


def to_add(make: Callable[[int], ll.Module]) -> Callable[[int], Scene]:
    def scene(n: int) -> Scene:
        jit = ll.JIT()
        jit.add(returning("base", 0))
        return Scene([make(k) for k in range(n)], jit=jit)

    return scene


def added(make: Callable[[int], ll.Module], **options: bool) -> Callable[[int], Scene]:
    def scene(n: int) -> Scene:
        s = to_add(make)(n)
        units = [s.jit.add(module, **options) for module in s.items]
        s.jit.address("base")
        return Scene(range(n), jit=s.jit, units=units)

    return scene


def lazy(n: int) -> Scene:
    unit = ll.JIT().add(ll.parse(lines("define i32 @fK() { ret i32 K }", 10 * n)), lazy=True)
    return Scene(range(n), unit=unit)


def in_vain(look_up: Callable[[str], object], name: str) -> None:
    with suppress(ll.LinkError):
        look_up(name)


def raise_if(s: Scene, k: int) -> None:
    with s.b.if_(s.c):
        ll.raise_exception(s.b, KeyError, str(k))


def caller(k: int) -> ll.Module:
    return calling(f"f{k}", "base")


TABLE = [
    Loops(empty, {
        "add": lambda s, k: s.b.add(s.x, k, name="sum"),
        "load and store": lambda s, k: s.b.store(s.b.load(i32, s.b.gep(i32, s.p, [k])), s.p),
        "call": lambda s, k: s.b.call(s.m.declare_function(f"g{k}", UNARY), [s.x]),
        "intrinsic": lambda s, k: s.b.intrinsic("smax", [s.x, s.x]),
        "global_string": lambda s, k: s.b.global_string(str(k)),
        "raise_exception": raise_if,
        "Array.view": lambda s, k: ll.Array(i32).view(s.b, s.p, checked=True).load(k),
        "malloc": lambda s, k: s.b.free(s.b.malloc(i32)),
        "variable": lambda s, k: s.b.variable(i32, k),
        "if_": lambda s, k: within(s.b.if_(s.c), lambda: s.b.variable(i32, k)),
        "if_ and return_": lambda s, k: within(s.b.if_(s.c), s.b.return_),
        "loop and break_": lambda s, k: within(s.b.loop(), s.b.break_),
        "for_range": lambda s, k: within(s.b.for_range(0, s.x), lambda: None),
        "logical_and": lambda s, k: s.b.logical_and(s.c, lambda: s.c),
        "str of each new instruction": lambda s, k: str(s.b.add(s.x, k)),
        "len of a growing block": lambda s, k: s.b.add(s.x, len(s.b.block.instructions)),
        "last of a growing block": lambda s, k: (s.b.add(s.x, k), s.b.block.instructions[-1]),
        "append_block, named by len": lambda s, k: s.f.append_block(f"b{len(s.f.blocks)}"),
        "add_function, named by len": lambda s, k: define(s.m, f"f{len(s.m.functions)}"),
        "add_global": lambda s, k: s.m.add_global(f"g{k}", i32, k),
        "add_alias": lambda s, k: s.m.add_alias(f"a{k}", PROCEDURE, s.f),
        "add_struct": lambda s, k: s.m.add_struct(ll.StructType([i32], name=f"s{k}")),
        "add_metadata": lambda s, k: s.m.add_metadata([str(k)]),
        "named_metadata.add": lambda s, k: s.m.named_metadata.add("rows", [str(k)]),
        "named_metadata.setdefault": lambda s, k: s.m.named_metadata.setdefault(f"n{k}", []),
        "define and add_constructor": lambda s, k: s.m.add_constructor(define(s.m, f"c{k}")),
    }),
    Loops(functions, {
        "str of a function": lambda s, f: str(f),
        "str of a block": lambda s, f: str(f.blocks[0]),
        "str of a global": lambda s, f: str(first(f).operands[0]),
        "str of metadata": lambda s, f: str(first(f).metadata["note"]),
        "repr of a function": lambda s, f: repr(f),
        "edit, then str of the instruction": lambda s, f: (first(f).update(align=1), str(first(f))),
        "edit, then str of the function": lambda s, f: (first(f).update(align=1), str(f)),
        "functions[name]": lambda s, f: s.m.functions[f.name],
        "functions[missing]": lambda s, f: missing(s.m.functions.__getitem__, f.name),
        "in functions": lambda s, f: f in s.m.functions,
        "rename a function": lambda s, f: setattr(f, "name", f.name + "x"),
        "attributes.add": lambda s, f: f.attributes.add("cold"),
        "attach metadata": lambda s, f: f.metadata.add("note", [f.name]),
        "add_constructor": lambda s, f: s.m.add_constructor(f),
        "add_destructor": lambda s, f: s.m.add_destructor(f),
        "Function.verify": lambda s, f: f.verify(),
        "Function.clone": lambda s, f: f.clone(f.name + "x"),
        "Function.erase": lambda s, f: f.erase(),
        "delete_body": lambda s, f: f.delete_body(),
        "drop_inferred_attributes": lambda s, f: f.drop_inferred_attributes(),
        "dominators of each function": lambda s, f: analysis.dominators(f),
        "control_flow of each function": lambda s, f: analysis.control_flow(f).to_dot(),
    }),
    Loops(functions, {
        "extract": lambda s, f: transform.extract(s.m, f.name),
        "add_parameter": lambda s, f: transform.add_parameter(f, i32, 0),
        "outline": lambda s, f: transform.outline(f.blocks, ""),
    }, 100),
    Loops(long_block, {
        "str of an instruction": lambda s, i: str(i),
        "update, then str": lambda s, i: (i.update(nsw=True), str(i)),
        "insert, then str": lambda s, i: (ll.Builder.before(i).add(s.x, 1), str(i)),
        "str, then erase": lambda s, i: (str(i), i.erase()),
        "name the previous, then str": lambda s, i: (setattr(i.previous or i, "name", "v"), str(i)),
        "edit elsewhere, then str": lambda s, i: (s.b.alloca(i8), str(i)),
        "data, users and neighbours": lambda s, i: (i.data, i.users, i.next, i.previous),
        "in instructions": lambda s, i: i in s.f.instructions,
        "truth of instructions": lambda s, i: (bool(i.block.instructions), i.erase()),
        "rename an instruction": lambda s, i: setattr(i, "name", "sum"),
        "set an operand": lambda s, i: i.operands.__setitem__(0, 1),
        "replace_all_uses_with": lambda s, i: i.replace_all_uses_with(s.x),
        "clone and insert": lambda s, i: ll.Builder.before(i).insert(i.clone()),
        "detach": lambda s, i: i.detach(),
        "move_before": lambda s, i: i.move_before(first(s.f)),
        "Instruction.erase": lambda s, i: i.erase(),
        "simplify, then erase": lambda s, i: (transform.simplify(i), i.erase()),
        "demote": lambda s, i: transform.demote(i),
    }),
    Loops(positions, {
        "instructions[k] and len": lambda s, k: (s.f.instructions[k], len(s.f.instructions)),
        "instructions[k], updated": lambda s, k: s.f.instructions[k].update(nsw=True),
        "instructions[-k]": lambda s, k: s.f.instructions[-k],
        "find(...)[k]": lambda s, k: s.adds[k],
    }),
    Loops(dead_blocks, {
        "Block.erase": lambda s, block: block.erase(),
        "remove_incoming": lambda s, block: s.phi.remove_incoming(block),
        "set_incoming": lambda s, block: s.phi.set_incoming(block, 0),
        "Block.move_after": lambda s, block: block.move_after(s.f.blocks[0]),
        "insert_block": lambda s, block: s.f.insert_block(block),
        "repr of a block": lambda s, block: repr(block),
        "successors and predecessors": lambda s, block: (block.successors, block.predecessors),
    }, 1000),
    Loops(open_switch, {
        "add_case": lambda s, k: s.switch.add_case(k, s.end),
        "add_case, with its block": add_arm,
    }, 2000),
    Loops(full_switch, {
        "remove_case": lambda s, k: s.switch.remove_case(k),
        "fields of a switch": lambda s, k: (s.switch.value, s.switch.default),
    }, 2000),
    Loops(many_loops, {
        "dominates": lambda s, b: (s.tree.dominates(s.items[0], b), s.post.dominates(b, b)),
        "dominates, edits elsewhere": lambda s, b: (s.tree.dominates(b, b), s.b.alloca(i8)),
        "frontier, new strings": lambda s, b: (s.tree.frontier(b), s.b.global_string("a")),
        "loop_of, edits elsewhere": lambda s, b: (s.loops.loop_of(b).exit_blocks, s.b.alloca(i8)),
        "trip_count": lambda s, b: s.loops.loop_of(b).trip_count,
        "known_bits": lambda s, b: analysis.known_bits(b.instructions[1]),
        "value_range": lambda s, b: analysis.value_range(b.instructions[1]),
        "mod_ref": lambda s, b: s.aa.mod_ref(b.instructions[2], s.f.args[1]),
        "Block.split": lambda s, b: b.split(b.instructions[1]),
        "split_edge, then count": count_edge,
        "split_edge, then merge": split_and_merge,
        "clone_blocks": lambda s, b: transform.clone_blocks([b]),
        "SSAUpdater": use_variable,
    }, 100),
    Loops(called, {
        "callers and callees": lambda s, f: (s.graph.callers(f), s.graph.callees(f)),
        "is_recursive": lambda s, f: s.graph.is_recursive(f),
    }),
    Loops(parts, {"link": lambda s, part: s.m.link(part)}, 30),
    Loops(to_add(caller), {
        "jit.add and a look-up": lambda s, m: (s.jit.add(m), s.jit.address("base")),
        "jit.add, replaceable": lambda s, m: s.jit.add(m, replaceable=True),
        "jit.add, private": lambda s, m: s.jit.add(m, private=True).section(".text"),
        "jit.define": lambda s, m: s.jit.define(m.functions[1].name, 4096),
    }, 60),
    Loops(to_add(lambda k: returning("f", k)), {
        "jit.add, replacing": lambda s, m: (s.jit.add(m, replaceable=True), s.jit["f"]()),
    }, 60),
    Loops(added(caller), {
        "JIT look-up and call": lambda s, k: s.jit[f"f{k}"](),
        "JIT look-up of an unknown name": lambda s, k: in_vain(s.jit.address, f"g{k}"),
        "JITUnit.remove": lambda s, k: s.units[k].remove(),
    }, 100),
    Loops(added(lambda k: returning("f", k), replaceable=True), {
        "JITUnit.remove, replaced": lambda s, k: s.units[k].remove(),
    }, 100),
    Loops(added(lambda k: calling(f"f{k}", f"f{k - 1}")), {
        "JIT look-up while units wait": lambda s, k: s.jit.address("base"),
        "JIT look-up of a unit that waits": lambda s, k: in_vain(s.jit.address, f"f{k}"),
    }, 100),
    Loops(lazy, {"JIT first call, lazy": lambda s, k: s.unit[f"f{k}"]()}, 30),
]  # fmt: skip


def seconds(scene: Scene, operation: Callable[[Scene, Any], object]) -> float:
    gc.collect()
    gc.disable()
    try:
        start = time.process_time()
        for item in scene.items:
            operation(scene, item)
        return time.process_time() - start
    finally:
        gc.enable()


def growth(words: Iterable[str] = ("",)) -> Iterator[Figure]:
    for scene, operations, size in TABLE:
        for name, operation in operations.items():
            if not any(word in name for word in words):
                continue
            small = large = float("inf")
            for attempt in range(5):  # Noise only adds time, so a miss is tried again.
                small = min(small, seconds(scene(size), operation))
                large = min(large, seconds(scene(10 * size), operation))
                if large > 2 or (attempt and large <= MOST * small):
                    break
            work = f"Ten times the turns of: {name}"
            yield Figure(work, large / small, "times as long", times(large, small), most=MOST)


def printing() -> Figure:
    m = ll.parse(large_bitcode_with_debug_info())

    def print_each() -> list[str]:
        m.name = m.name  # An edit, so that each round numbers the module again.
        return [str(function) for function in m.functions]

    each, whole = fastest(print_each, lambda: str(m), rounds=3)
    work = "`str` of each function of the large module with debug info, against `str(m)`"
    return Figure(work, each / whole, "times as long", times(each, whole), most=8)


def linking() -> Figure:
    import llvmlite.binding as llvmlite

    body = "define i64 @mN_K(i64 %x) {\n%y = mul i64 %x, K\nret i64 %y\n}"
    texts = [lines(body.replace("N", str(k)), 50) for k in range(300)]

    def link_all(parse: Callable[[str], Any], link: Callable[[Any, Any], object]) -> float:
        return seconds(Scene(map(parse, texts), m=parse("")), lambda s, part: link(s.m, part))

    def keep_source(m: Any, part: Any) -> None:
        m.link_in(part, preserve=True)

    ours = min(link_all(ll.parse, ll.Module.link) for _ in range(3))
    theirs = min(link_all(llvmlite.parse_assembly, keep_source) for _ in range(3))
    work = "Linking 300 modules one by one, against llvmlite"
    return Figure(work, ours / theirs, "times as long", times(ours, theirs), most=2)


def measure() -> Iterator[Figure]:
    figures = sorted(growth(), key=lambda figure: figure.value, reverse=True)
    yield from (figure for figure in figures if figure is figures[0] or not figure.meets_goal)
    yield printing()
    yield linking()


if __name__ == "__main__":
    for each in growth(sys.argv[1:] or [""]):
        print(
            f"{each.value:6.1f}{' !'[not each.meets_goal]} {each.work} ({each.detail})", flush=True
        )
