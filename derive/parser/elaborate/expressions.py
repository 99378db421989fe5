"""The value of an expression, by its outermost operation."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from derive.errors import Misshapen, Unclear
from derive.expr.tensor import OPERATIONS, Tensor, entrywise, pick, softmax, total
from derive.expr.term import (
    NOTATION,
    ONE,
    RELATIONS,
    Syntax,
    Term,
    call,
    connect,
    has,
    subterms,
    symbol,
)
from derive.parser.ast import (
    BIG,
    DERIVATIVES,
    ONES,
    base,
    is_curved,
    listing,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.calls import of_call, opaque
from derive.parser.elaborate.derivatives import of_derivative
from derive.parser.elaborate.expectations import as_expectations, of_expectation
from derive.parser.elaborate.grids import of_grid, of_list
from derive.parser.elaborate.products import determinant_of, matrix_power, of_product
from derive.parser.elaborate.quantities import of_name
from derive.parser.elaborate.state import Bindings, Elaboration, with_arguments
from derive.parser.elaborate.subscripts import (
    big_operator,
    index_of,
    is_index,
    is_label,
    kronecker,
    new_axis,
)
from derive.parser.elaborate.unknown_functions import reached
from derive.parser.elaborate.unstated_sizes import COUNTS
from derive.parser.matrix_doubts import refuse_matrix_functions, refuse_unclear_transpose
from derive.printing.statement_echo import shown

ROW_BESIDE_COLUMN = "is a column, and stands beside a row"


def of_expression(state: Elaboration, term: Syntax, bindings: Bindings) -> Tensor:
    match term:
        case Syntax("sym" | "sub"):
            return of_name(state, term, bindings)
        case Syntax("apply") if moments := as_expectations(state, term):
            return state.value(moments, bindings)
        case Syntax("apply", (name, *arguments)):
            return of_call(state, name, arguments, term.value, bindings)
        case Syntax("mul", factors):
            return of_product(state, factors, bindings)
        case Syntax("List"):
            return of_list(state, term, bindings)
        case Syntax("collection"):
            return opaque(state, term, bindings, f"{shown(term)} is not a number")
        case Syntax("expected"):
            return of_expectation(state, term, bindings)
        case Syntax(op) if op in BIG:
            return big_operator(state, term, bindings)
        case Syntax(op, (body, variable)) if op in DERIVATIVES:
            return of_derivative(state, term, body, variable, bindings)
        case Syntax("evaluated", (body, variable, place)):
            return state.value(
                body, with_arguments(bindings, {variable: state.value(place, bindings)})
            )
        case Syntax("lim", (body, variable, point)):
            if variable.value in COUNTS and has(body, *BIG, "total", "mean", "norm1", "norm2"):
                raise Unclear("a limit in the number of terms is not evaluated")
            names = names_in(*state.environment.with_bodies([body]))
            if any(variable in n.args or variable.value in base(n).split("_")[1:] for n in names):
                raise Unclear("the limit of a sequence is not evaluated")
            own = symbol(f"{variable.value}#limit{len(bindings.arguments)}")
            inner = state.value(body, with_arguments(bindings, {variable: Tensor(own)}))
            if reached(state, inner.entry) & (state.calls.keys() | state.unknown.keys()):
                raise Unclear("the limit of a function that is not defined is not known")
            limit = Term("lim", (inner.entry, own, state.value(point, bindings).entry), term.value)
            return replace(inner, entry=limit)
        case Syntax("pick", (body, *letters)):
            whole = state.value(body, bindings)
            if len(letters) > len(whole.axes):
                raise Unclear(f"{shown(body)} has no entry {shown(term)}")
            return pick(state.sizes, whole, [index_of(state, k, bindings) for k in letters])
        case Syntax("diag", (body,)) if loose_indices(body) and not loose_indices(term):
            (letter,) = loose_indices(body)
            axis = new_axis(state)  # diag(p_i) lists its entries by their index
            inner = state.value(body, replace(bindings, indices={**bindings.indices, letter: axis}))
            return _operation(state, term, [inner if inner.axes else Tensor(inner.entry, (axis,))])
        case Syntax("argmin" | "argmax" | "maximum" | "minimum"):
            return opaque(state, term, bindings, f"{term.op} is not evaluated")
        case Syntax("==" | "!=", (i, j)) if is_index(state, i, bindings) and is_index(
            state, j, bindings
        ):
            return Tensor(call(term.op, kronecker(state, i, j, bindings), 1))
        case Syntax("indicator", (Syntax("==" | "!=", (i, j)) as test,)) if all(
            is_index(state, k, bindings) for k in (i, j)
        ) or is_label(state, i, j, bindings):
            delta = kronecker(state, i, j, bindings)
            return Tensor(delta if test.op == "==" else 1 - delta)
        case Syntax("cases", (a, Syntax("==" | "!=", (i, j)) as test, b)) if all(
            is_index(state, k, bindings) for k in (i, j)
        ):
            first = call("indicator", test)
            return state.value(
                call("add", call("mul", first, a), call("mul", 1 - first, b)), bindings
            )
        case Syntax("cases", (a, Syntax("and", (first, *later)), b)) if any(
            has(test, "log", "div", "sqrt") for test in later
        ):  # a later test is made only where the first holds
            inner_cases = call("cases", a, connect("and", *later), b)
            return state.value(call("cases", inner_cases, first, b), bindings)
        case Syntax("trace" | "det", (matrix,)):
            if not (inner := state.value(matrix, bindings)).axes and has(matrix, "transpose"):
                return inner
            result = _operation(state, term, [inner])
            refuse_matrix_functions(matrix, lambda a: state.value(a, bindings), state.sizes)
            return result
        case Syntax("grid", entries):
            return of_grid(state, [state.value(entry, bindings) for entry in entries], term.value)
        case _ if term is ONES:
            return Tensor(ONE, (new_axis(state),))
        case Term(_, ()):
            return Tensor(term)
        case Syntax(op) if op in NOTATION:
            raise Unclear(f"cannot tell what {shown(term)} means here")
    return _operation(state, term, [state.value(arg, bindings) for arg in term.args])


def _operation(state: Elaboration, term: Syntax, operands: list[Tensor]) -> Tensor:
    first = operands[0]
    if term.op == "transpose":
        refuse_unclear_transpose(term, first)
    match term.op:
        case "abs" if first.rank == 2 and _is_a_determinant(state, term):
            if term.args[0].value not in {"Sigma", *state.environment.symmetric}:
                state.doubts.append(f"say if {shown(term.args[0])} is symmetric, or write det")
            return determinant_of(state, term.args[0], first)
        case "diag" | "abs" if first.rank == 2:
            raise Unclear(f"cannot tell what {shown(term)} means")
        case "det":
            return determinant_of(state, term.args[0], first)
        case "norm1" if first.rank == 2:
            if state.environment.is_literal and not state.environment.has_entrywise_norms:
                raise Unclear("authors differ on this norm of a matrix; write it as a sum")
            state.conventions.append(f"{shown(term)} sums over all entries")
            return OPERATIONS["norm1"][0](state.sizes, first)
        case "norm2" if first.rank == 2 and term.value == "2":
            raise Unclear("authors differ on this norm of a matrix; write ‖A‖_F, or a sum")
        case "softmax" if first.rank == 2:
            state.doubts.append("the softmax of a matrix is taken row by row")
            row = softmax(Tensor(first.entry, first.axes[1:]))
            return replace(first, entry=row.entry)
        case op if op in OPERATIONS:
            operation, rank = OPERATIONS[op]
            if rank not in (None, first.rank):
                raise Unclear(f"{shown(term.args[0])} has the wrong shape for {op}")
            return operation(state.sizes, first)
        case "pow" if term.args[0].op == "norm2" and term.args[1].rational == 2:
            return Tensor(first.entry.args[0])
        case "pow" if first.rank == 2 and term.value == "entrywise":
            state.conventions.append(f"{shown(term)} is taken entry by entry")
        case "pow" if first.rank == 2:
            return matrix_power(state, term, first)
        case _ if is_curved(term) and any(o.axes[1:] for o in operands):
            raise Unclear(f"cannot tell what {shown(term)} means here")
        case "!=" if first.axes:
            gap = entrywise(state.sizes, lambda a, b: call("pow", a - b, 2), *operands)
            return Tensor(call(">", total(gap).entry, 0))
        case op if op in (*RELATIONS, "add") and any(o.axes for o in operands):
            numbers = [t for t, o in zip(term.args, operands, strict=True) if not o.axes]
            if op != "add" and any(number.rational is None for number in numbers):
                state.doubts.append("one side is a number and the other a vector")
            if op == "add" and any(o.rank == 2 for o in operands) and any(n.names for n in numbers):
                state.doubts.append("a number that is added to a matrix may stand for that times I")
            _refuse_row_beside_column(state, term, operands)
            fixed = [o for o in operands if o.rank == 1 and not o.is_derivative]
            if op == "add" and fixed:  # ∇f + xᵀ can only be a row
                whole = entrywise(state.sizes, partial(call, op), *operands)
                return replace(whole, is_row=fixed[0].is_row, is_derivative=False)
    return entrywise(state.sizes, partial(call, term.op), *operands)


def _is_a_determinant(state: Elaboration, bars: Syntax) -> bool:
    """Whether |A| is of a covariance, or of a matrix whose inverse stands beside it."""
    matrix = bars.args[0].args[0] if bars.args[0].op == "pow" else bars.args[0]
    inverses = (t.args[0] for t in state.parts if t.op == "pow" and t.args[1].rational == -1)
    is_inverted = any(matrix in (inverted, *inverted.args) for inverted in inverses)
    return is_inverted or matrix.value in {"Sigma", *state.environment.definite}


def _refuse_row_beside_column(state: Elaboration, term: Syntax, operands: list[Tensor]) -> None:
    """Only a derivative or a list may be either, and not both at once."""
    lists = [part for part in subterms(term) if listing(part)]
    if any(part.op == "transpose" and part.args[0].value > 1 for part in lists):
        for part in (part for part in lists if part.value == 0):
            raise Unclear(f"{shown(part)} is a row, if its like is transposed to make a column")
    columns = {t: o for t, o in zip(term.args, operands, strict=True) if o.is_column}
    if columns and any(operand.is_row for operand in operands):
        transposed = {part.args[0] for part in subterms(term) if part.op == "transpose"}
        for written, column in columns.items():
            if not column.is_derivative or written in transposed:
                raise Misshapen(f"{shown(written)} {ROW_BESIDE_COLUMN}")
            state.conventions.append(f"{shown(written)} is a row")
