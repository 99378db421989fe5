"""Sums, products and maxima over an index, with their limits and conditions."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

from derive.errors import Unclear
from derive.expr.indices import free_indices
from derive.expr.tensor import Tensor
from derive.expr.term import ONE, ZERO, Syntax, Term, call, fresh_index, mul, subterms
from derive.matrix.conditions import on_the_diagonal
from derive.matrix.notation.environment import Letter, MatrixEnvironment, Scope
from derive.matrix.notation.reading import as_written, called
from derive.matrix.notation.subscripts import extreme_over
from derive.parser.ast import UNSTATED


def over_an_index(env: MatrixEnvironment, term: Syntax, scope: Scope) -> Tensor:
    body, letter, first, last, *excluded = term.args
    if spectral := of_eigenvalues(term.op.lower(), body):
        return env.value(spectral, scope)
    tests = [call("indicator", call("!=", letter, other)) for other in excluded]
    if ranged := called(last, "LIMITS"):
        last, tests = UNSTATED if ranged[0] is ZERO else ranged[0], [*ranged[1:]]
    if {*subterms(last)} & scope.letters.keys() - {letter} and not env.lookup(
        last.value or "", scope
    ):
        last, tests = UNSTATED, [*tests, call("indicator", call("<=", letter, last))]
    # A sum over i < j runs over each of the two that has no meaning yet.
    others = [k for k in subterms(*tests) if k.op == "sym" and k not in scope.letters]
    others = [k for k in others if k is not letter and not env.lookup(k.value, scope)]
    letters = [letter] * (letter not in scope.letters or not others) + others
    own = {k: _letter(env, term, first, last, scope) for k in letters}
    inside = scope.binding(own)
    tensor = env.value(body, inside)
    if first is ZERO:  # then the i of j <= i counts from 0 too
        inside = inside.binding(
            {k: replace(v, first=v.first or ZERO) for k, v in scope.letters.items()}
        )
    compared = [k for t in subterms(*tests) if t.op in ("<", "<=", ">", ">=") for k in t.args]
    kept = mul(*(env.value(test, inside).entry for test in tests))
    for k in (k for k in compared if k in scope.letters and k not in own):
        # If nothing else gives its range, the i of j <= i runs as far as j may.
        size = inside.letters[letters[0]].index.args[0]
        env.shapes.unite(scope.letters[k].index.args[0], size, must=False)
    entry, op = tensor.entry, term.op.lower()
    if tests:
        entry = call("mul", kept, entry) if op == "sum" else 1 + call("mul", kept, entry - 1)
    if op == "prod" and tensor.axes:
        raise Unclear(f"the factors of {as_written(term)} must be numbers")
    for bound in reversed(own.values()):
        entry = call(op, entry, bound.index)
    return replace(tensor, entry=entry)


def _letter(
    env: MatrixEnvironment, term: Syntax, first: Syntax, last: Syntax, scope: Scope
) -> Letter:
    start = env.value(first, scope).entry
    if last is UNSTATED:
        if start not in (ZERO, ONE):
            raise Unclear(f"say where {as_written(term)} ends")
        return Letter(fresh_index(env.shapes.new()), None if start is ONE else start)
    end = env.value(last, scope).entry
    env.fix_parameters(end)
    is_whole = (
        part.value.denominator == 1 if part.op == "num" else part.op in ("add", "neg", "mul")
        for part in subterms(end)
        if part not in env.sizes
    )
    if not all(is_whole):
        raise Unclear(f"a sum must end at a declared size, or near one, unlike {as_written(term)}")
    size = env.size_of(end - start + 1)
    if size in env.derived and (env.derived[size].rational or 0) < (not env.derived[size].names):
        raise Unclear(f"{as_written(term)} has no terms")
    return Letter(fresh_index(size), start)


def extreme(env: MatrixEnvironment, term: Syntax, scope: Scope) -> Tensor:
    body, *letters = term.args
    if any(k.op != "sym" for k in letters):
        raise Unclear(f"a maximum or minimum runs over all values of an index: {as_written(term)}")
    own = env.new_letters(letters)
    tensor = env.value(body, scope.binding(own))
    for k in reversed(own.values()):
        tensor = replace(tensor, entry=extreme_over(f"arg{term.op[:3]}", tensor.entry, k.index))
    return tensor


def of_eigenvalues(op: str, body: Syntax) -> Syntax | None:
    """The trace or determinant that equals a sum or a product over all the eigenvalues."""
    if matrix := called(body, "EIG"):
        return call("trace" if op == "sum" else "det", matrix[0])
    if op == "sum" and body.args and (matrix := called(body.args[0], "EIG")):
        if body.op == "log":
            return call("log", call("det", matrix[0]))
        if body.op == "pow":
            return call("trace", call("pow", matrix[0], body.args[1]))
    return None


def off_the_diagonal(
    env: MatrixEnvironment, term: Term, masked: frozenset[Term] = frozenset()
) -> Term:
    """The same value, with no kink or pole where two indices are equal.

    If u_ii is 0, then |u_ij| = (1 − δ_ij) |u_ij + δ_ij|, and likewise for a root. Where the terms
    with i = j are left out anyway, any function of u may take u + δ in its place.
    """
    if term.op == "mul":
        masked |= {delta for factor in term.args if (delta := _left_out_by(factor))}
    if term.op in ("at", "index", "delta") or not term.args:
        return term
    args = [off_the_diagonal(env, arg, masked) for arg in term.args]
    keeps_zero = term.op in ("abs", "sqrt") or (term.op == "max" and ZERO in args)
    is_root = term.op == "pow" and args[1].rational not in range(9)
    if not (keeps_zero or (masked and (is_root or term.op in ("log", "div")))):
        return term.with_args(tuple(args))
    place = int(term.op == "div" or args[0] is ZERO)
    for i, j in combinations(free_indices(args[place]), 2):
        delta = call("delta", *sorted((i, j), key=repr))
        if i.args == j.args and (keeps_zero or delta in masked):
            if on_the_diagonal(args[place], i, j, env.steps) is ZERO:
                args[place] += delta
                shifted = term.with_args(tuple(args))
                return shifted if delta in masked else call("mul", 1 - delta, shifted)
    return term.with_args(tuple(args))


def _left_out_by(factor: Term) -> Term | None:
    """δ_ij, if the factor is 0 wherever i = j."""
    match factor:
        case Term("add", (one, Term("neg", (Term("delta", pair),)))) if one is ONE:
            return call("delta", *sorted(pair, key=repr))
        case Term("indicator", (Term("<" | ">", (Term("index"), Term("index")) as pair),)):
            return call("delta", *sorted(pair, key=repr))
        case Term("indicator", (Term(">=", (j, Term("add", (i, one)))),)) if one is ONE:
            return _left_out_by(call("indicator", call(">", j, i)))
        case Term("indicator", (Term("and", tests),)):
            return next(filter(None, (_left_out_by(call("indicator", t)) for t in tests)), None)
    return None
