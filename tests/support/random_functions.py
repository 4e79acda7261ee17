"""Random functions of the kind that `prove` models."""

from random import Random

FLAGS = {
    **dict.fromkeys(["add", "sub", "mul", "shl"], ("nsw", "nuw", "nuw nsw")),
    **dict.fromkeys(["udiv", "sdiv", "lshr", "ashr"], ("exact",)),
    **dict.fromkeys(["and", "xor", "urem", "srem"], ("",)),
    "or": ("disjoint",),
}
# Division is rarer, since it leaves most inputs undefined.
OPCODES = [*FLAGS, *["add", "sub", "and", "or", "xor", "mul", "shl", "lshr", "ashr"] * 2]
PREDICATES = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
INTRINSICS = {
    **dict.fromkeys(["ctpop", "bitreverse"], "x"),
    **dict.fromkeys(["abs", "ctlz", "cttz"], "xf"),
    **dict.fromkeys(["smin", "smax", "umin", "umax", "scmp", "ucmp"], "xx"),
    **{f"{s}{name}.sat": "xx" for s in "su" for name in ("add", "sub", "shl")},
    **dict.fromkeys(["fshl", "fshr"], "xxx"),
}


def random_function(seed, width=8):
    """Return the text of `@f`, with branches, flags and intrinsics. One in five works on vectors."""
    return _Writer(Random(seed), width).function()


class _Writer:
    def __init__(self, random, width):
        self.random, self.width, self.lines, self.count = random, width, [], 0
        self.is_vector = random.random() < 0.2
        self.type, self.truth, self.block = self.of(width), self.of(1), "entry"

    def of(self, width):
        return f"<2 x i{width}>" if self.is_vector else f"i{width}"

    def emit(self, text):
        self.count += 1
        self.lines.append(f"  %v{self.count} = {text}")
        return f"%v{self.count}"

    def number(self):
        random, half = self.random, 1 << self.width - 1
        edges = [0, 1, 1, 2, 3, 4, -1, -2, self.width - 1, half - 1, -half]
        return random.choice(edges) if random.random() < 0.75 else random.randrange(-half, half)

    def constant(self):
        if not self.is_vector:
            return self.number()
        if self.random.random() < 0.7:
            return f"splat (i{self.width} {self.number()})"
        second = self.random.choice([self.number(), self.number(), "poison"])
        return f"<i{self.width} {self.number()}, i{self.width} {second}>"

    def value(self, values):
        return self.random.choice(values[-2:] if self.random.random() < 0.6 else values)

    def operand(self, values):
        return self.constant() if self.random.random() < 0.4 else self.random.choice(values)

    def sometimes(self, *words, chance=0.3):
        return self.random.choice(words) if self.random.random() < chance else ""

    def comparison(self, values):
        test = f"{self.sometimes('samesign', chance=0.1)} {self.random.choice(PREDICATES)}"
        return self.emit(f"icmp {test} {self.type} {self.value(values)}, {self.operand(values)}")

    def scalar(self, value, width):
        lane = self.random.randrange(2)
        text = f"extractelement {self.of(width)} {value}, i32 {lane}"
        return self.emit(text) if self.is_vector else value

    def instruction(self, values):
        random, emit, t, x = self.random, self.emit, self.type, self.value(values)
        kinds = (
            ["binary"] * 10 + ["select", "intrinsic"] * 3 + ["cast", "overflow", "freeze", "flag"]
        )
        match random.choice(kinds + ["shuffle", "reduce", "bitcast"] * self.is_vector):
            case "binary":
                opcode = random.choice(OPCODES)
                return emit(
                    f"{opcode} {self.sometimes(*FLAGS[opcode])} {t} {x}, {self.operand(values)}"
                )
            case "select":
                test = self.comparison(values)
                return emit(f"select {self.truth} {test}, {t} {x}, {t} {self.operand(values)}")
            case "intrinsic":
                name = random.choice(list(INTRINSICS))
                rest = [
                    f", {t} {self.operand(values)}"
                    if kind == "x"
                    else f", i1 {random.randrange(2)}"
                    for kind in INTRINSICS[name][1:]
                ]
                return emit(f"call {t} @llvm.{name}({t} {x}{''.join(rest)})")
            case "cast":
                half = self.of(self.width // 2)
                narrow = emit(f"trunc {self.sometimes('nsw', 'nuw')} {t} {x} to {half}")
                return emit(
                    f"{random.choice(['sext', 'zext', 'zext nneg'])} {half} {narrow} to {t}"
                )
            case "overflow":
                name = random.choice("su") + random.choice(["add", "sub", "mul"])
                pair, y = f"{{{t}, {self.truth}}}", self.operand(values)
                both = emit(f"call {pair} @llvm.{name}.with.overflow({t} {x}, {t} {y})")
                result, flag = (emit(f"extractvalue {pair} {both}, {n}") for n in (0, 1))
                return emit(f"select {self.truth} {flag}, {t} {self.operand(values)}, {t} {result}")
            case "freeze":
                return emit(f"freeze {t} {x}")
            case "flag":
                a, b, i1 = self.comparison(values), self.comparison(values), self.truth
                forms = [f"{op} {i1} {a}, {b}" for op in ("and", "or", "xor")]
                joined = emit(
                    random.choice([*forms, f"select {i1} {a}, {i1} {b}, {i1} zeroinitializer"])
                )
                return emit(f"{random.choice(['sext', 'zext'])} {i1} {joined} to {t}")
            case "shuffle":
                mask = ", ".join(
                    f"i32 {random.choice([0, 1, 2, 3, 0, 1, 'poison'])}" for _ in range(2)
                )
                return emit(
                    f"shufflevector {t} {x}, {t} {self.operand(values)}, <2 x i32> <{mask}>"
                )
            case "reduce":
                name = random.choice(["add", "mul", "and", "or", "xor", "smin", "umax"])
                total = emit(f"call i{self.width} @llvm.vector.reduce.{name}({t} {x})")
                return emit(
                    f"insertelement {t} {x}, i{self.width} {total}, i32 {random.randrange(2)}"
                )
            case "bitcast":
                wide = f"i{2 * self.width}"
                shifted = emit(f"lshr {wide} {emit(f'bitcast {t} {x} to {wide}')}, {self.width}")
                return emit(f"bitcast {wide} {shifted} to {t}")

    def straight(self, values, least, most):
        values = list(values)
        for _ in range(self.random.randint(least, most)):
            values.append(self.instruction(values))
        return values

    def branches(self, values):
        """Emit a branch or a switch, and return the phi that joins its arms."""
        random, join = self.random, f"join{self.count}"
        arms = [f"arm{self.count}.{n}" for n in range(random.choice([2, 2, 3]))]
        if len(arms) == 2:
            test = self.scalar(self.comparison(values), 1)
            self.lines.append(f"  br i1 {test}, label %{arms[0]}, label %{arms[1]}")
        else:
            t, key = f"i{self.width}", self.scalar(self.value(values), self.width)
            pairs = zip(random.sample(range(-4, 8), 3), [*arms[1:], arms[1]], strict=True)
            cases = " ".join(f"{t} {case}, label %{arm}" for case, arm in pairs)
            self.lines.append(f"  switch {t} {key}, label %{arms[0]} [{cases}]")
        edges = []
        for arm in arms:
            self.lines.append(f"{arm}:")
            result = self.straight(values, 0, 2)[-1]
            early = self.sometimes(
                "unreachable", f"ret {self.type} {result}", chance=0.2 * bool(edges)
            )
            self.lines.append(f"  {early or f'br label %{join}'}")
            edges += [f"[{result}, %{arm}]"] * (not early)
        self.lines.append(f"{join}:")
        return self.emit(f"phi {self.type} {', '.join(edges)}")

    def attributes(self):
        lower, upper = self.random.sample(range(-8, 8), 2)
        limits = self.sometimes(f"range(i{self.width} {lower}, {upper})", chance=0.1)
        return f"{self.sometimes('noundef', chance=0.15)} {limits}"

    def function(self):
        values = ["%a", "%b", "%c"][: self.random.randint(1, 3)]
        params = ", ".join(f"{self.type} {self.attributes()} {name}" for name in values)
        if self.random.random() < 0.1:
            self.lines.append(
                f"  call void @llvm.assume(i1 {self.scalar(self.comparison(values), 1)})"
            )
        values = self.straight(values, 1, 4)
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            values.append(self.branches(values))
        result = self.straight(values, 1, 3)[-1]
        head = f"define {self.sometimes('noundef', chance=0.1)} {self.type} @f({params}) {{"
        return "\n".join([head, "entry:", *self.lines, f"  ret {self.type} {result}", "}"])
