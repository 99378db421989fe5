"""Makes one usual slip in the solution's code at a time, which gives a mutant of it.

Mutants name the slip that a student made, and show whether the questions would notice one.

To add one, write a function that yields the slipped forms of a node, and give it a row in `SLIPS`.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from types import CodeType, FunctionType
from typing import Any

from proofs.checker.consistency.derivative_mistakes import REPEATED_INDICES, Mistake
from proofs.checker.consistency.rewriting import code_of, running
from proofs.checker.inputs.routines import Routine, definition
from proofs.checker.load.assignments import scatter

_MOST = 400  # slips that are tried on one output
_ACTIVATIONS = ("1 / (1 + {np}.exp(-({})))", "{np}.tanh({})", "{np}.maximum({}, 0)")
_REDUCTIONS = {"sum": "mean", "mean": "sum"}
_EXTREMES = {"argmax": "argmin", "argmin": "argmax"}
BOUNDS = {"min", "max", "minimum", "maximum", "clip", "clamp", "relu", "abs"}
_STRICTNESS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
Forms = Iterator[str]  # each is the code that would stand in the node's place
Slip = Callable[[ast.AST], Forms]
Slips = Collection[Slip]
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
    if isinstance(node, ast.Expr) and (scattered := scatter(node.value)):
        array, indices, terms = map(_text, scattered)
        yield f"{array}[{indices}] {'+' if '.add.' in _text(node) else '-'}= {terms}"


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


def _one_case(node: ast.AST) -> Forms:
    """A test that always goes one way."""
    match node:
        case ast.If(test) | ast.IfExp(test):
            yield from (_with(node, test, fixed) for fixed in ("True", "False"))
        case ast.Compare(ops=[op]) if not isinstance(op, ast.Is | ast.IsNot):
            yield from (f"({_text(node)}) {fixed}" for fixed in ("| True", "& False"))


def _zero_for_none(node: ast.AST) -> Forms:
    match node:
        case ast.Compare(value, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            yield f"{'not ' * isinstance(op, ast.Is)}({_text(value)})"


def _other_strictness(node: ast.AST) -> Forms:
    match node:
        case ast.Compare(left, [op], right) if type(op) in _STRICTNESS:
            yield _text(ast.Compare(left, [_STRICTNESS[type(op)]()], right))


def _unbounded(node: ast.AST) -> Forms:
    """One side of a maximum, a minimum or a clip, whichever is due."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name) as function, given) if (
            name in BOUNDS and (given[1:] or name not in ("min", "max"))
        ):
            owner = [getattr(function, "value", function)] * (name in ("clip", "clamp", "relu"))
            yield from map(_text, given + owner)


def _other_extreme(node: ast.AST) -> Forms:
    match node:
        case ast.Attribute(owner, name) if name in _EXTREMES:
            yield f"({_text(owner)}).{_EXTREMES[name]}"


def _not_reshaped(node: ast.AST) -> Forms:
    match node:
        case ast.Call(ast.Attribute(owner, "reshape" | "view" | "flatten" | "ravel"), given):
            yield _text(given[0] if _text(owner) in ("np", "jnp", "torch") and given else owner)


def _not_detached(node: ast.AST) -> Forms:
    match node:
        case ast.Call(ast.Attribute(owner, "detach"), []):
            yield _text(owner)
        case ast.Call(ast.Attribute(attr="stop_gradient"), [value]):
            yield _text(value)
        case ast.With([item], body) if "no_grad" in _text(item):
            yield "\n".join(map(_text, body))


def _misplaced_guard(node: ast.AST) -> Forms:
    match node:
        case ast.BinOp(ast.Call(ast.Attribute(attr="sqrt") as root, [value]), ast.Add(), guard):
            yield f"{_text(root)}({_text(value)} + {_text(guard)})"
        case ast.Call(ast.Attribute(attr="sqrt") as root, [ast.BinOp(value, ast.Add(), guard)]):
            yield f"{_text(root)}({_text(value)}) + {_text(guard)}"


def _at_its_default(node: ast.AST) -> Forms:
    match node:
        case ast.FunctionDef(args=ast.arguments(args=names, defaults=defaults)):
            for name, default in zip(names[::-1], defaults[::-1], strict=False):
                held = copy.copy(node)
                held.body = [*ast.parse(f"{name.arg} = {_text(default)}").body, *node.body]
                yield _text(held)
        case ast.Call(ast.Attribute(table, "get" | "setdefault"), [key, default]):
            yield _text(default)
            yield f"{_text(table)}.update({{{_text(key)}: {_text(default)}}})"


def _other_size(node: ast.AST) -> Forms:
    """The same axis of another argument, or a neighbour in a shape that was unpacked."""
    if not isinstance(node, ast.FunctionDef):
        return
    for own in ast.walk(node):
        match own:
            case ast.Subscript(ast.Attribute(ast.Name(name) as array, "shape")):
                others = (other.arg for other in node.args.args if other.arg not in (name, "self"))
                yield from (_with(node, array, other) for other in others)
            case ast.Assign([ast.Tuple(sizes)], value) if ".shape" in _text(value):
                for first, second in pairwise(sizes):
                    for old, new in ((first, second), (second, first)):
                        yield _with(node, own, f"{_text(own)}\n{_text(old)} = {_text(new)}")


def _other_guard(node: ast.AST) -> Forms:
    """No mistake: a number that stands for infinity, or for next to nothing, may be any such."""
    match node:
        case ast.Constant(float(size)) if size >= 1e4:
            yield "float('inf')"
        case ast.Constant(float(size)) if 0 < size <= 1e-5:
            yield repr(size / 100)


# Where two give the same numbers, the earlier is named. No wording quotes the solution.
SLIPS: dict[Slip, Mistake] = {
    _repeated_indices: REPEATED_INDICES,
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
    _misplaced_guard: Mistake("misplaced-bracket", "adds a term on the wrong side of a root"),
    _at_its_default: Mistake("parameter", "ignores an optional argument or a setting"),
    _one_case: Mistake("wrong-branch", "treats two cases alike"),
    _zero_for_none: Mistake("wrong-branch", "treats 0 as if nothing were given"),
    _other_strictness: Mistake("wrong-branch", "is wrong where the sides of a test are equal"),
    _unbounded: Mistake("wrong-branch", "leaves out one side of a maximum or a minimum"),
    _other_extreme: Mistake("wrong-order", "takes the least for the greatest, or the reverse"),
    _not_detached: Mistake("chain-rule", "flows through something that should be held constant"),
    _other_size: Mistake("wrong-divisor", "takes one size for another"),
}

# The mutants that tell whether inputs are adequate, by the kind of input that may expose them.
SUM_FOR_MEAN: Slips = (_other_reduction,)
OF_CASES: Slips = (_one_case, _unbounded)
OF_SIZES: Slips = (_other_size,)
OF_REPEATS: Slips = (_repeated_indices,)
OF_LAYOUT: Slips = (_not_reshaped,)
PROBES: Slips = (
    *OF_CASES,
    *SUM_FOR_MEAN,
    _other_extreme,
    *OF_LAYOUT,
    *OF_SIZES,
    *OF_REPEATS,
    _without_a_factor,
)
HARMLESS: Slips = (_other_guard,)


@dataclass(frozen=True, eq=False)
class Mutant:
    function: FunctionType
    code: CodeType
    slip: Slip
    line: int

    def applied(self) -> AbstractContextManager[None]:
        return running(self.function, self.code)


def slip_that(is_reproduced: Callable[[], bool], routine: Routine) -> Mistake | None:
    """The first under which the routine gives the values in question."""
    for mutant in islice(mutants(routine, SLIPS), _MOST):
        with mutant.applied():
            if is_reproduced():
                return SLIPS[mutant.slip]
    return None


def mutants(
    routine: Routine, slips: Slips, among: Collection[object] | None = None
) -> Iterator[Mutant]:
    """Of its own function and those that it may call, or of those of them that are `among` some."""
    functions = (own for own in routine.reached if among is None or own in among)
    for function in (own for own in functions if not own.__code__.co_freevars):
        tree = definition(function, routine.submission)
        if not isinstance(tree, ast.FunctionDef):
            continue
        nodes: list[Any] = [tree, *(n for statement in tree.body for n in ast.walk(statement))]
        for slip in slips:
            for node, form in ((own, form) for own in nodes for form in slip(own)):
                with suppress(SyntaxError, ValueError):  # such as a difference that is assigned to
                    text = form if node is tree else _with(tree, node, form)
                    code = code_of(ast.parse(text).body[0], "<slip>")
                    yield Mutant(function, code, slip, node.lineno)


def _with(tree: ast.AST, old: ast.AST, form: str) -> str:
    """The tree's code, with a form in place of one of its nodes."""
    new: Any = ast.parse(form, mode="eval").body if isinstance(old, ast.expr) else None
    if new is None:  # a block, since the form may be several statements
        new = ast.If(ast.Constant(True), ast.parse(form).body, [])
    return _text(copy.deepcopy(tree, {id(old): new}))


def _stored(body: Sequence[ast.stmt]) -> set[str]:
    names = (n for statement in body for n in ast.walk(statement) if isinstance(n, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
