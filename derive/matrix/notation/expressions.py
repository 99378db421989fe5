"""The array that each kind of syntax stands for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from derive.errors import Unclear
from derive.expr.functions import FUNCTIONS
from derive.expr.tensor import OPERATIONS, Tensor, identity, ones
from derive.expr.term import ONE, PI, RELATIONS, Syntax, Term, call, fold, mul
from derive.matrix.graph import as_softmax
from derive.matrix.notation.calls import SPECTRAL, norm, of_call
from derive.matrix.notation.environment import MatrixEnvironment, Scope
from derive.matrix.notation.kronecker import kronecker
from derive.matrix.notation.operations import Operand
from derive.matrix.notation.reading import as_written, called
from derive.matrix.notation.subscripts import comparison, of_name, picked
from derive.matrix.notation.sums import extreme, over_an_index
from derive.parser.ast import ONES, base
from derive.parser.matrix_doubts import refuse_matrix_functions, refuse_unclear_transpose

MAX_POWER = 6
_ENTRYWISE = ("add", "neg", "div", "pow", "cases", "and", "or", *RELATIONS, *FUNCTIONS)
_AS_CALLS = {"total": "SUM", "mean": "MEAN", "softmax": "SOFTMAX", "diag": "DIAG"}


def value_of(env: MatrixEnvironment, term: Syntax, scope: Scope) -> Tensor:
    inner: Callable[[Syntax], Operand] = partial(env.operand, scope=scope)
    shapes = env.shapes
    match term:
        case Syntax("sym" | "sub"):
            return of_name(env, term, scope)
        case Term("num") | Term("pi"):
            return Tensor(term if term.op == "num" else PI)
        case Syntax("ones") | Syntax("transpose", (Term("num", value=1),)):
            return replace(ones(shapes.new()), is_row=term is not ONES)
        case Syntax("mul", factors):
            return _product(env, factors, scope)
        case Syntax("pick", (a, *subscripts)):
            return picked(env, inner(a), subscripts, scope)
        case Syntax("Sum" | "Prod"):
            return over_an_index(env, term, scope)
        case Syntax("maximum" | "minimum"):
            return extreme(env, term, scope)
        case Syntax("apply") if term.value:
            raise Unclear(f"write out the derivative {as_written(term)}")
        case Syntax("apply", (_, a, b)) if called(term, "MATRIXPOWER"):
            return _power(env, inner(a), inner(b))
        case Syntax("apply", (name, *arguments)):
            word = "_".join([base(name), *map(as_written, name.args[1:])])
            return of_call(env, word, arguments, scope)
        case Syntax(op, (a,)) if op in _AS_CALLS:
            return of_call(env, _AS_CALLS[op], [a], scope)
        case Syntax("trace" | "det", (a,)):
            result = shapes.of_square(term.op, inner(a))
            refuse_matrix_functions(a, partial(env.value, scope=scope), shapes)
            return result
        case Syntax(op, (a,)) if op in OPERATIONS:
            tensor = env.value(a, scope)
            if op == "transpose" and tensor.rank > 2:  # of each matrix in a stack
                return replace(tensor, axes=(*tensor.axes[:-2], *tensor.axes[:-3:-1]))
            if op == "transpose":
                refuse_unclear_transpose(term, tensor)
            if op == "norm2" and term.value == "2" and tensor.rank == 2:
                raise Unclear(SPECTRAL)
            return OPERATIONS[op][0](shapes, tensor)
        case Syntax("pow", (a, b)):
            if len(own := called(a, "NORM")) == 2 and not called(own[1], "AXIS"):
                _, order, raised = norm(env, inner(own[0]), own[1], None, scope)
                if order is env.value(b, scope).entry:
                    return raised
            return _power(env, inner(a), inner(b))
        case Syntax("==" | "!=") if (truth := comparison(env, term, scope)) is not None:
            return Tensor(call("==", truth, 1))
        case Syntax("indicator", (test,)) if (truth := comparison(env, test, scope)) is not None:
            return Tensor(truth)
        case Syntax("log", (a,)):
            return env.value(a, scope).map(partial(_log, env))
        case Syntax(op, args) if op in _ENTRYWISE:
            operands = [
                inner(a)._replace(text=as_written(-a if a.op == "neg" else a)) for a in args
            ]
            if op == "abs" and re.search(r"[|∣]|vert", env.text):
                if shapes.is_square(operands[0].tensor):
                    return shapes.of_square("det", operands[0])
            return shapes.combined(partial(call, op), as_written(term), *operands)
    raise Unclear(f"{as_written(term)} cannot be part of a matrix expression")


def _log(env: MatrixEnvironment, entry: Term) -> Term:
    """The log. It is taken before a label picks from a softmax, where it has a stable form."""
    match entry:
        case Term("sum", (Term("mul", (Term("indicator", (test,)) as chosen, share)), k)):
            if test.op == "==" and test.args[0] is k and as_softmax(env.seen_through(share)):
                if test.args[1].op != "index" and k.value not in test.args[1].names:
                    return call("sum", call("mul", chosen, call("log", share)), k)
    return call("log", entry)


def _power(env: MatrixEnvironment, base: Operand, exponent: Operand) -> Tensor:
    tensor, count = base.tensor, fold(exponent.tensor.entry).rational
    entry = tensor.entry
    if entry.op == "sqrt" and entry.args[0].op == "sum" and count == 2:  # a squared norm
        if _is_sum_of_squares(entry.args[0]):
            return tensor.map(lambda root: root.args[0])
    if tensor.rank < 2 or not (count == -1 or env.shapes.is_square(tensor)):
        return env.shapes.combined(partial(call, "pow"), "a power", base, exponent)
    if tensor.rank > 2:
        raise Unclear(f"{base.text} has no inverse, as it is no matrix; write 1/{base.text}")
    match env.seen_through(entry):
        case Term("mul", (Term("delta", pair) as delta, own)) if {*pair} == {*tensor.axes}:
            if not exponent.tensor.axes and pair[1].value not in own.names:  # a diagonal matrix
                raised = 1 / own if count == -1 else call("pow", own, exponent.tensor.entry)
                return replace(tensor, entry=call("mul", delta, raised))
    env.fix_parameters(exponent.tensor.entry)
    if count is None or count.denominator > 1 or abs(count) > MAX_POWER:
        raise Unclear(
            f"a power of the square matrix {base.text} must be an integer up to {MAX_POWER}, "
            "which may be given as in --param k=3. To raise its entries, write their indices"
        )
    if count < 0:
        base = base._replace(tensor=env.shapes.of_square("inverse", base))
    if not count:
        return identity(tensor.axes[0].args[0])
    return _chain(env, [("", base)] * abs(int(count))).tensor


def _product(env: MatrixEnvironment, signed: Sequence[Syntax], scope: Scope) -> Tensor:
    """Matrix products are taken first, then those with ⊙, and last Kronecker products."""
    for place, part in enumerate(signed):
        if called(part, "KRONECKER") and 1 < place < len(signed) - 2:  # it stands between two signs
            sides = (signed[: place - 1], signed[place + 2 :])
            return kronecker(*(_product(env, side, scope) for side in sides))
    runs: list[list[tuple[str, Operand]]] = [[]]
    sign = ""
    for part in signed:
        if part.op != "times":
            is_function = not sign and part.op in FUNCTIONS
            runs[-1].append(("function" if is_function else sign, env.operand(part, scope)))
        sign = part.value if part.op == "times" else ""
        if sign == "⊙":
            runs.append([])
    products = [_chain(env, run) for run in runs]
    if not runs[1:]:
        return products[0].tensor
    return env.shapes.combined(partial(call, "mul"), "a product with ⊙", *products)


def _chain(env: MatrixEnvironment, factors: list[tuple[str, Operand]]) -> Operand:
    def times(left: Operand, signed: tuple[str, Operand]) -> Operand:
        sign, right = signed
        column, text = Operand(ones(env.shapes.new()), "1"), f"{left.text} {right.text}"
        if sign in ("", "@"):  # the 1 of X 1 and of 1 b^T is a vector
            left = column if left.tensor == Tensor(ONE) and right.tensor.is_row else left
            right = column if right.tensor == Tensor(ONE) and left.tensor.axes else right
        if _is_entrywise(env, left, sign, right):
            return Operand(env.shapes.combined(mul, "a product", left, right), text)
        return Operand(env.shapes.product(left, sign, right), text)

    return reduce(times, factors[1:], factors[0][1])


def _is_entrywise(env: MatrixEnvironment, left: Operand, sign: str, right: Operand) -> bool:
    """Whether it is a product such as NumPy's x * y, or p log(q), which no matrix product fits."""
    a, b = env.shapes.of(left.tensor), env.shapes.of(right.tensor)
    if sign not in ("*", "function") or not a or not b or left.tensor.is_row or right.tensor.is_row:
        return False
    for own in (t for t in (left.tensor, right.tensor) if t.rank > 1 and t.entry is not ONE):
        repeated = (k for k in own.axes if k.value not in own.entry.names)
        if sign == "*" and not all(env.shapes.is_named(k.args[0]) for k in repeated):
            return True  # it has an axis from x[:, None] or keepdims
    if not all(map(env.shapes.is_named, (*a, *b))) or not (a[-len(b) :] == b or b[-len(a) :] == a):
        return False
    if a[-1] is b[-min(len(b), 2)] and len(a) + len(b) > 2:
        if sign == "*" and re.search(r"@|\b(?:j?np|torch)\.", env.text):
            raise Unclear(
                f"in NumPy's notation, {left.text} * {right.text} may be either product; "
                "write @ for the matrix product, or ⊙ to multiply entries"
            )
        return False
    if sign == "function" and a != b:
        return False
    if len(a) > 1 and sign == "*" and not re.search(r"@|\*\*|(?:sum|mean)\(", env.text):
        return False
    advice = "; write a^T b for the inner product, or a ⊙ b to multiply entries"
    env.doubt = env.shapes.misfit("a matrix product", (left, right), advice)
    return True


def _is_sum_of_squares(term: Term) -> bool:
    while term.op == "sum":
        term = term.args[0]
    return term.op == "pow" and term.args[1].rational == 2
