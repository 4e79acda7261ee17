"""Compiles an arithmetic expression to a native function, and calls it.

    python examples/calculator.py "sqrt(x*x + y*y) if x > 0 else -y" 3 4

The expression is written as in Python. Its variables, in alphabetical order, are the function's
parameters, and any function that it calls comes from the C library.
"""

import ast
import sys

import llforge as ll
from llforge import f64

ARITHMETIC = {
    ast.Add: ll.Builder.fadd,
    ast.Sub: ll.Builder.fsub,
    ast.Mult: ll.Builder.fmul,
    ast.Div: ll.Builder.fdiv,
}
COMPARISONS = {ast.Lt: "olt", ast.LtE: "ole", ast.Gt: "ogt", ast.GtE: "oge", ast.Eq: "oeq"}


def build(b: ll.Builder, node: ast.expr, variables: dict[str, ll.Argument]) -> ll.Operand:
    """Build the code for `node`, and return its value."""
    match node:
        case ast.Constant(int() | float() as number):
            return ll.const(f64, number)
        case ast.Name(name):
            return variables[name]
        case ast.UnaryOp(ast.USub(), operand):
            return b.fneg(build(b, operand, variables))
        case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
            lhs, rhs = build(b, left, variables), build(b, right, variables)
            return ARITHMETIC[type(operator)](b, lhs, rhs)
        case ast.Call(ast.Name(name), args, []):
            callee = b.module.declare_function(name, ll.FunctionType(f64, [f64] * len(args)))
            return b.call(callee, [build(b, arg, variables) for arg in args])
        case ast.IfExp(ast.Compare(left, [test], [right]), yes, no) if type(test) in COMPARISONS:
            lhs, rhs = build(b, left, variables), build(b, right, variables)
            holds = b.fcmp(COMPARISONS[type(test)], lhs, rhs)
            return b.select(holds, build(b, yes, variables), build(b, no, variables))
    raise SyntaxError(f"cannot compile {ast.unparse(node)}")


def compile_expression(source: str) -> ll.Module:
    """Return a module with the function `expression`."""
    tree = ast.parse(source, mode="eval").body
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = sorted({n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called})

    module = ll.Module("calculator")
    function = module.add_function("expression", ll.FunctionType(f64, [f64] * len(names)))
    variables = dict(zip(names, function.args, strict=True))
    for name, argument in variables.items():
        argument.name = name
    b = ll.Builder(function.append_block("entry"))
    b.ret(build(b, tree, variables))
    ll.optimize(module)
    return module


def main(source: str = "sqrt(x*x + y*y)", *numbers: str) -> None:
    module = compile_expression(source)
    print(module.functions["expression"])
    jit = ll.JIT()
    jit.add(module)
    print(f"{source} = {jit['expression'](*map(float, numbers))}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:] or ["sqrt(x*x + y*y)", "3", "4"])
    except (ll.Error, SyntaxError, ValueError) as error:
        sys.exit(f"calculator: {error}")
