"""The functions of arrays that a formula may call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce

from derive.errors import Misshapen, Unclear
from derive.expr.tensor import OPERATIONS, Tensor, identity, ones, pick
from derive.expr.term import INFINITY, ONE, Syntax, Term, as_term, call, fresh_index, mul, subterms
from derive.matrix.notation.environment import MatrixEnvironment, Scope
from derive.matrix.notation.kronecker import kronecker, vec
from derive.matrix.notation.operations import Operand
from derive.matrix.notation.reading import Clause, Reader, as_written, called, loose_letters
from derive.matrix.notation.subscripts import extreme_over
from derive.matrix.notation.sums import of_eigenvalues

SPECTRAL = "the spectral norm is not known; norm(A) and ‖A‖_F are the Frobenius norm"
_ALONG_AN_AXIS = ("sum", "mean", "var", "std", "softmax", "logsoftmax", "logsumexp", "norm")
# Each function that is only a formula, with PyTorch's default for its last parameter.
_DEFINED = {
    "gelu": ("f(x) = x ⊙ Phi(x)", ""),
    "silu": ("f(x) = x ⊙ sigmoid(x)", ""),
    "mish": ("f(x) = x ⊙ tanh(softplus(x))", ""),
    "softsign": ("f(x) = x/(1 + abs(x))", ""),
    "elu": ("f(x, a) = max(0, x) + a ⊙ (exp(min(0, x)) - 1)", "1"),
    "leakyrelu": ("f(x, a) = max(0, x) + a ⊙ min(0, x)", "0.01"),
    "huber": ("f(x, a) = where(abs(x) <= a, x ⊙ x/2, a (abs(x) - a/2))", "1"),
    "entropy": ("f(p) = -sum(p ⊙ log(p))", ""),
    "divergence": ("f(p, q) = sum(p ⊙ (log(p) - log(q)))", ""),
    "cossim": ("f(u, v) = u^T v/(norm(u) norm(v))", ""),
    "normalize": ("f(x) = x/norm(x, axis=-1)", ""),
    "normal": (
        "f(x, m, S) = exp(-((x - m)^T inv(S) (x - m) + logdet(S) + len(x) log(2 pi))/2)",
        "",
    ),
}


@cache
def _read(text: str) -> Clause:
    return Reader([text], [*"xapquvmS"], []).clauses([text])[0]


def of_call(env: MatrixEnvironment, name: str, arguments: Sequence[Syntax], scope: Scope) -> Tensor:
    word, (first, *rest) = name.lower(), arguments or [ONE]
    if not name.isupper() or not name[2:]:
        if own := env.applied(name, [env.value(a, scope) for a in arguments]):
            return own
    if name in ("sigma", "phi", "Phi", "Gamma") and not rest:
        return env.value(call(name.replace("sigma", "sigmoid"), first), scope)
    if word in ("sum", "prod") and not rest and (spectral := of_eigenvalues(word, first)):
        return env.value(spectral, scope)
    if word == "eig":
        raise Unclear("of the eigenvalues, only their sum and their product are known")
    axes = [called(a, "AXIS")[0].rational for a in rest if called(a, "AXIS")]
    rest = [a for a in rest if not called(a, "AXIS")]
    axis = int(axes[0] or 0) if axes else None
    if any(called(a, "KEEP") for a in rest):  # the axis stays, to be repeated to any length
        reduced = of_call(env, name, [a for a in arguments if not called(a, "KEEP")], scope)
        kept = [*reduced.axes]
        if kept and axis is not None:
            kept.insert(axis % (len(kept) + 1), fresh_index(env.shapes.new()))
        return Tensor(reduced.entry, tuple(kept))
    if word in ("max", "min") and rest and not axes:
        return env.value(reduce(partial(call, word), rest, first), scope)
    if word == "norm" and len(rest) == 1 >= len(axes):
        return norm(env, env.operand(first, scope), rest[0], axis, scope)[0]
    if word == "einsum":
        return _einsum(env, arguments, scope)
    if word in (*_ALONG_AN_AXIS, "prod", "max", "min", "cumsum") and not rest and not axes[1:]:
        return _along(env, word, _summand(env, word, first, scope), axis)
    operands = [env.operand(a, scope) for a in (first, *rest)]
    if not axes and (found := _plain(env, word, operands) or _defined(env, word, operands)):
        return found
    raise Unclear(f"{word} cannot take these arguments: {', '.join(map(as_written, arguments))}")


def _summand(env: MatrixEnvironment, word: str, term: Syntax, scope: Scope) -> Operand:
    """The array that is reduced. Indices that nothing binds, as in sum(x_i), are its axes."""
    if word in ("sum", "mean") and term.op == "pow" and term.args[1].rational != -1:
        is_plain = not loose_letters(term) - scope.letters.keys()
        if is_plain and env.shapes.is_square((base := env.operand(term.args[0], scope)).tensor):
            if "**" not in env.text:
                raise Unclear(
                    f"{as_written(term)} is a power of a square matrix, which is seldom summed; "
                    "write A ⊙ A for the squares of entries, or A A for the matrix product"
                )
            power = _plain(env, "power", [base, env.operand(term.args[1], scope)])
            return Operand(power or base.tensor, as_written(term))
    binds = word in ("sum", "mean", "prod") and not any(called(t, "LIMITS") for t in subterms(term))
    loose = sorted(loose_letters(term) - scope.letters.keys(), key=repr) * binds
    own = env.new_letters([k for k in loose if not env.lookup(k.value, scope)])
    tensor = env.value(term, scope.binding(own))
    axes = (*(letter.index for letter in own.values()), *tensor.axes)
    return Operand(replace(tensor, axes=axes), as_written(term))


def _along(env: MatrixEnvironment, word: str, operand: Operand, axis: int | None) -> Tensor:
    if word in _ALONG_AN_AXIS:
        return env.shapes.along(word, operand, axis)
    tensor = operand.tensor.renewed()
    env.shapes.along("sum", operand, axis)  # it refuses an axis that is not there
    chosen, entry = tensor.axes if axis is None else (tensor.axes[axis],), tensor.entry
    if word == "cumsum":
        if chosen[1:]:
            raise Unclear("say along which axis cumsum runs, as in cumsum(X, axis=0)")
        end = fresh_index(chosen[0].args[0])
        entry = call(
            "sum", call("mul", call("indicator", call(">=", end, *chosen)), entry), *chosen
        )
        return Tensor(entry, tuple(end if k in chosen else k for k in tensor.axes), tensor.is_row)
    for k in reversed(chosen):
        entry = call("prod", entry, k) if word == "prod" else extreme_over(f"arg{word}", entry, k)
    return Tensor(entry, tuple(k for k in tensor.axes if k not in chosen))


def norm(
    env: MatrixEnvironment, operand: Operand, order: Syntax, axis: int | None, scope: Scope
) -> tuple[Tensor, Term, Tensor]:
    """A norm, the power of it that takes no root, and the value of that power."""
    is_matrix = operand.tensor.rank > 1 and axis is None
    sizes = operand._replace(tensor=operand.tensor.map(partial(call, "abs")))
    if order is INFINITY:
        if is_matrix:
            raise Unclear("write max(abs(A)) for a matrix's largest entry, or sum its rows first")
        return (largest := _along(env, "max", sizes, axis)), ONE, largest
    weight = env.operand(order, scope)
    if weight.tensor.rank == 2 and operand.tensor.is_column:
        row = operand._replace(tensor=replace(operand.tensor.renewed(), is_row=True))
        weighted = Operand(env.shapes.product(weight, "", operand), operand.text)
        form = env.shapes.product(row, "", weighted)
        return form.map(partial(call, "sqrt")), as_term(2), form
    p = weight.tensor.entry
    if weight.tensor.axes or (p.rational is not None and p.rational <= 0):
        raise Unclear(f"a norm cannot have the order {weight.text}")
    if p.rational == 2:
        if is_matrix:
            raise Unclear(SPECTRAL)
        length = env.shapes.along("norm", operand, axis)
        return length, p, length.map(lambda root: root.args[0])
    raised = env.shapes.along("sum", sizes._replace(tensor=sizes.tensor.map(lambda x: x**p)), axis)
    return raised.map(lambda total: total ** (1 / p)), p, raised


def _plain(env: MatrixEnvironment, word: str, operands: Sequence[Operand]) -> Tensor | None:
    shapes, tensors = env.shapes, [operand.tensor for operand in operands]
    match word, tensors:
        case "group", [a]:
            return a
        case "abs", [a]:
            return a.map(partial(call, "abs"))
        case "ones", _ if all(size.entry in env.sizes for size in tensors):
            return Tensor(ONE, tuple(k for size in tensors for k in ones(size.entry).axes))
        case "eye", [size] if size.entry in env.sizes:
            return identity(size.entry)
        case "len", [a]:
            return Tensor(mul(*shapes.of(a)[:1]))
        case "diag", [a]:
            if a.rank == 1:
                return OPERATIONS["diag"][0](shapes, a)
            return shapes.of_square("diagonal", operands[0])
        case "tril" | "triu", [a] if a.rank == 2:
            kept = call("indicator", call(">=" if word == "tril" else "<=", *a.axes))
            return a.map(lambda entry: call("mul", kept, entry))
        case "vec", [a]:
            return vec(a)
        case "kron", [a, b]:
            return kronecker(a, b)
        case "outer", [a, b] if a.rank == b.rank == 1:
            return Tensor(call("mul", a.entry, (b := b.renewed()).entry), (*a.axes, *b.axes))
        case "inner", [a, b] if a.rank == b.rank:
            entry = pick(shapes, b, a.axes).entry
            product = a.map(lambda own: call("mul", own, entry))
            return shapes.checked(OPERATIONS["total"][0](shapes, product), "⟨·, ·⟩", *operands)
        case "power", [_, _]:
            return shapes.combined(partial(call, "pow"), "a power", *operands)
    return None


def _defined(env: MatrixEnvironment, word: str, operands: Sequence[Operand]) -> Tensor | None:
    if word not in _DEFINED:
        return None
    (text, default), tensors = _DEFINED[word], [operand.tensor for operand in operands]
    clause = _read(text)
    if default and len(tensors) < len(clause.parameters):
        tensors.append(env.value(_read(default).body, Scope()))
    if len(tensors) != len(clause.parameters):
        return None
    if word == "normal" and tensors[2].rank != 2 * tensors[0].rank:
        raise env.shapes.misfit("a normal density", [operands[0], operands[2]])
    if word == "cossim" and {tensor.rank for tensor in tensors} != {1}:
        raise env.shapes.misfit("a cosine, which is of two vectors", operands)
    return env.value(clause.body, Scope({}, dict(zip(clause.parameters, tensors, strict=True))))


def _einsum(env: MatrixEnvironment, arguments: Sequence[Syntax], scope: Scope) -> Tensor:
    lists = [called(a, "LETTERS")[1:] for a in arguments if called(a, "LETTERS")]
    operands = [env.operand(a, scope) for a in arguments[len(lists) :]]
    indices = {k: fresh_index(env.shapes.new()) for own in lists[:-1] for k in own}
    is_sound = lists and len({*lists[-1]} & indices.keys()) == len(lists[-1])
    if not is_sound or [len(own) for own in lists[:-1]] != [o.tensor.rank for o in operands]:
        raise Misshapen("einsum needs a letter for each axis, as in einsum('ij,jk->ik', A, B)")
    factors = (
        pick(env.shapes, operand.tensor, [indices[k] for k in own]).entry
        for operand, own in zip(operands, lists, strict=False)
    )
    entry = mul(*factors)
    for k in (k for k in reversed(indices) if k not in lists[-1]):
        entry = call("sum", entry, indices[k])
    result = Tensor(entry, tuple(indices[k] for k in lists[-1]))
    return env.shapes.checked(result, "einsum", *operands)
