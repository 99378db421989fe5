"""Kronecker products and vec. An axis of theirs runs over pairs, until its sums are taken apart.

pair    size, size      the size of such an axis
part    index           its first or second half, by the value 0 or 1
both    index, index    what is put in for it
"""

from __future__ import annotations

from derive.errors import Unclear
from derive.expr.tensor import Tensor
from derive.expr.term import Term, call, fresh_index, has, rewrite, substitute
from derive.matrix.notation.environment import MatrixEnvironment
from derive.matrix.notation.subscripts import selection


def _paired(entry: Term, slow: Term | None, fast: Term | None) -> tuple[Term, Term | None]:
    if not (slow and fast):
        return entry, slow or fast
    k = fresh_index(call("pair", slow.args[0], fast.args[0]))
    return substitute(entry, {slow: Term("part", (k,), 0), fast: Term("part", (k,), 1)}), k


def kronecker(left: Tensor, right: Tensor) -> Tensor:
    right = right.renewed()
    rows, columns = zip(left.as_matrix, right.as_matrix, strict=True)
    entry, row = _paired(call("mul", left.entry, right.entry), *rows)
    entry, column = _paired(entry, *columns)
    return Tensor(entry, (*filter(None, (row, column)),), bool(column and not row))


def vec(matrix: Tensor) -> Tensor:
    """The columns, one below another."""
    entry, axis = _paired(matrix.entry, *matrix.as_matrix[::-1])
    return Tensor(entry, (axis,) if axis else ())


def _halves(size: Term) -> tuple[Term, list[Term], Term, Term]:
    """For an axis of this size: what to put in, its plain indices, their place, and its length."""
    if size.op != "pair":
        return (k := fresh_index(size)), [k], k, size
    (a, slow, row, rows), (b, fast, place, length) = map(_halves, size.args)
    return call("both", a, b), [*slow, *fast], (row - 1) * length + place, rows * length


def flattened(env: MatrixEnvironment, tensor: Tensor) -> Tensor:
    """The array with one index that counts through each axis of pairs."""
    entry, axes = tensor.entry, [*tensor.axes]
    for position, (axis, size) in enumerate(zip(axes, env.shapes.of(tensor), strict=True)):
        if size.op == "pair":
            both, indices, place, length = _halves(size)
            axes[position] = fresh_index(env.size_of(length))
            entry = call("mul", selection(axes[position], place), substitute(entry, {axis: both}))
            for k in reversed(indices):
                entry = call("sum", entry, k)
    return Tensor(entry, tuple(axes), tensor.is_row)


def without_pairs(term: Term) -> Term:
    def split(part: Term) -> Term:
        if part.op != "sum" or part.args[1].args[0].op != "pair":
            return part
        both, indices, _, _ = _halves(part.args[1].args[0])
        body = substitute(part.args[0], {part.args[1]: both})
        for k in reversed(indices):
            body = call("sum", body, k)
        return body

    def resolve(part: Term) -> Term:
        match part:
            case Term("part", (Term("both", halves),)):
                return halves[part.value]
            case Term("delta", (Term("both", a), Term("both", b))):
                return call("mul", *(resolve(call("delta", *k)) for k in zip(a, b, strict=True)))
            case Term("pair", sizes):
                return call("mul", *sizes)
        return part

    if not has(term, "pair", "both"):
        return term
    term = rewrite(rewrite(term, split), resolve)
    if has(term, "part", "both"):
        raise Unclear(
            "a Kronecker product may be added, multiplied and summed; write its inverse as "
            "inv(A) ⊗ inv(B), and its determinant with powers of det(A) and det(B)"
        )
    return term
