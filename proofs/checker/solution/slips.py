"""Makes one usual slip in the solution's code at a time, to find the one that a student made.

To add one, write a function that yields the slipped forms of a node, and give it a row in `SLIPS`.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from proofs.checker.consistency.derivative_mistakes import Mistake
from proofs.checker.inputs.routines import Routine, definition
from proofs.checker.load.stand_ins import adapted

_MOST = 400  # slips that are tried on one output
_ACTIVATIONS = ("1 / (1 + {np}.exp(-({})))", "{np}.tanh({})", "{np}.maximum({}, 0)")
_REDUCTIONS = {"sum": "mean", "mean": "sum"}
Forms = Iterator[str]  # each is the code that would stand in the node's place
Slips = dict[Callable[[ast.AST], Forms], Mistake]
_text = ast.unparse


def _overwritten(node: ast.AST) -> Forms:
    match node:
        case ast.For(body=body):
            stored = _stored(body)
            for added in (n for statement in body for n in ast.walk(statement)):
                match added:
                    case ast.AugAssign(target, ast.Add(), value):
                        yield _with(node, added, f"{_text(target)} = {_text(value)}")
                    case ast.BinOp(ast.Name(total), ast.Add(), value) if total in stored:
                        yield _with(node, added, _text(value))


def _not_carried(node: ast.AST) -> Forms:
    if isinstance(node, ast.For):
        for name in sorted(_stored(node.body)):
            loop = copy.copy(node)
            loop.body = [*ast.parse(f"{name} = _first").body, *node.body]
            yield f"_first = {name}\n{_text(loop)}"


def _repeated_indices(node: ast.AST) -> Forms:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(attr="add"), "at"), [a, i, terms])):
            yield f"{_text(a)}[{_text(i)}] += {_text(terms)}"


def _off_by_one(node: ast.AST) -> Forms:
    match node:
        case ast.Subscript(slice=index):
            for own in index.elts if isinstance(index, ast.Tuple) else [index]:
                if isinstance(own, ast.Name | ast.BinOp):
                    yield from (_with(node, own, f"{_text(own)} {k}") for k in ("- 1", "+ 1"))
        case ast.Call(ast.Name("range"), [stop]):
            yield from (f"range({_text(stop)} - 1)", f"range(1, {_text(stop)})")


def _other_order(node: ast.AST) -> Forms:
    match node:
        case ast.Call(ast.Name("reversed"), [items]):
            yield _text(items)
        case ast.Subscript(items, ast.Slice(None, None, ast.UnaryOp())):
            yield _text(items)


def _other_activation(node: ast.AST) -> Forms:
    match node:
        case ast.Call(function, arguments) if any(
            word in _text(function).lower()
            for word in ("tanh", "sigmoid", "expit", "relu", "maximum")
        ):
            for score in (_text(a) for a in arguments if not isinstance(a, ast.Constant)):
                yield from (form.format(score, np="__import__('numpy')") for form in _ACTIVATIONS)


def _without_a_term(node: ast.AST) -> Forms:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            yield from (_text(left), f"{'-' * isinstance(sign, ast.Sub)}({_text(right)})")
        case ast.AugAssign(op=ast.Add() | ast.Sub()):
            yield "pass"


def _other_sign(node: ast.AST) -> Forms:
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.AugAssign(op=ast.Add() | ast.Sub()):
            other = copy.copy(node)
            other.op = ast.Sub() if isinstance(node.op, ast.Add) else ast.Add()
            yield _text(other)
        case ast.UnaryOp(ast.USub(), operand) if not isinstance(operand, ast.Constant):
            yield _text(operand)


def _without_a_factor(node: ast.AST) -> Forms:
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            yield from (_text(left), _text(right))
        case ast.BinOp(left, ast.Div()):
            yield _text(left)
        case ast.AugAssign(op=ast.Mult() | ast.Div()):
            yield "pass"


def _other_power(node: ast.AST) -> Forms:
    match node:
        case ast.BinOp(base, ast.Pow()):
            yield _text(base)
        case ast.Call(ast.Attribute(attr="sqrt" | "square"), [base]):
            yield _text(base)


def _other_reduction(node: ast.AST) -> Forms:
    match node:
        case ast.Attribute(owner, name) if name in _REDUCTIONS:
            yield f"({_text(owner)}).{_REDUCTIONS[name]}"


def _other_axis(node: ast.AST) -> Forms:
    for axis in (k.value for k in getattr(node, "keywords", ()) if k.arg == "axis"):
        yield from (_with(node, axis, other) for other in ("0", "1", "-1", "None"))


def _turned(node: ast.AST) -> Forms:
    match node:
        case ast.Attribute(matrix, "T"):
            yield _text(matrix)
        case ast.BinOp(left, ast.MatMult(), right):
            yield from (_with(node, own, f"({_text(own)}).T") for own in (left, right))


# Where two give the same numbers, the earlier is named. No wording quotes the solution.
SLIPS: Slips = {
    _repeated_indices: Mistake("repeated-indices", "adds only once where an index is repeated"),
    _overwritten: Mistake("overwritten", "keeps only the last term of a total over a loop"),
    _not_carried: Mistake("not-carried", "starts each pass of a loop from the first value again"),
    _other_activation: Mistake("wrong-activation", "is made with another activation"),
    _other_order: Mistake("wrong-order", "goes through its steps in the opposite order"),
    _off_by_one: Mistake("off-by-one", "has an index or a range that is off by one"),
    _other_sign: Mistake("sign", "has a term with the wrong sign"),
    _without_a_term: Mistake("missing-term", "leaves out a term"),
    _other_reduction: Mistake("wrong-divisor", "takes a sum for a mean, or a mean for a sum"),
    _without_a_factor: Mistake("missing-factor", "leaves out a factor or a divisor"),
    _other_power: Mistake("exponent", "leaves out a power or a root"),
    _other_axis: Mistake("wrong-axis", "is taken over the wrong axis"),
    _turned: Mistake("transposed", "has a matrix the wrong way round"),
}


SUM_FOR_MEAN: Slips = {_other_reduction: SLIPS[_other_reduction]}


def slip_that(
    is_reproduced: Callable[[], bool], routine: Routine, slips: Slips = SLIPS
) -> Mistake | None:
    """The first under which the routine gives the values in question. Its code is put back."""
    for function, code, mistake in islice(_slipped(routine, slips), _MOST):
        original, function.__code__ = function.__code__, code
        try:
            if is_reproduced():
                return mistake
        finally:
            function.__code__ = original
    return None


def _slipped(routine: Routine, slips: Slips) -> Iterator[tuple[FunctionType, CodeType, Mistake]]:
    for function in (own for own in routine.reached if not own.__code__.co_freevars):
        tree = definition(function, routine.submission)
        nodes = [n for s in tree.body for n in ast.walk(s)] if isinstance(tree.body, list) else []
        for forms, mistake in slips.items():
            for node, form in ((own, form) for own in nodes for form in forms(own)):
                with suppress(SyntaxError, ValueError):  # such as a difference that is assigned to
                    slipped = adapted(ast.parse(_with(tree, node, form)).body[0])
                    module = compile(ast.Module([slipped], []), "<slip>", "exec")
                    codes = (c for c in module.co_consts if isinstance(c, CodeType))
                    yield function, [*codes][-1], mistake


def _with(tree: ast.AST, old: ast.AST, form: str) -> str:
    """The tree's code, with a form in place of one of its nodes."""
    new: Any = ast.parse(form, mode="eval").body if isinstance(old, ast.expr) else None
    if new is None:  # a block, since the form may be several statements
        new = ast.If(ast.Constant(True), ast.parse(form).body, [])
    return _text(copy.deepcopy(tree, {id(old): new}))


def _stored(body: Sequence[ast.stmt]) -> set[str]:
    names = (n for statement in body for n in ast.walk(statement) if isinstance(n, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
