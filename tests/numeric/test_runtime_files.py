"""The files that lossproof both imports and includes in the modules that it writes."""

import ast
import inspect

import numpy as np
import pytest
from scipy import sparse

from derive.expr.term import Z
from derive.losses.spec import Request, read_loss
from numeric.codegen import runtime
from numeric.codegen.emit import emit, emit_saved_objective
from numeric.codegen.ir import Program
from numeric.codegen.runtime import (
    booster_curvature,
    booster_objective,
    gram,
    row_losses,
    row_slices,
    threads,
)
from proofs.verify.report import load


@pytest.mark.parametrize(
    "file",
    [booster_curvature, booster_objective, gram, row_losses, row_slices, threads],
    ids=lambda file: file.__name__,
)
def test_all_the_code_is_included_and_its_host_has_what_it_imports(file):
    _, *statements = ast.parse(inspect.getsource(file)).body
    imports = [s for s in statements if isinstance(s, ast.Import | ast.ImportFrom)]
    included = ast.parse(runtime.source(file.__name__.rpartition(".")[2])).body
    assert [*map(ast.dump, included)] == [ast.dump(s) for s in statements if s not in imports]
    backend = "numba" if file in (gram, row_slices, threads) else "numpy"
    text = emit(Program(read_loss(Request("squared")), (Z,) * 3, (), (), ()), backend)
    if backend == "numpy":
        text = emit_saved_objective({"source": text, "is_multiclass": False}, "safe", (), None)
    host = load(text, "host")
    names = {alias.asname or alias.name for s in imports for alias in s.names}
    only_for_annotations = {"annotations", "Any", "Array", "Callable"}
    for name in names - (only_for_annotations if backend == "numba" else set()):
        is_included = getattr(getattr(host, name), "__module__", None) == "host"
        assert is_included or getattr(host, name) == getattr(file, name)


@pytest.mark.parametrize("filled", [1.0, 0.3, 0.02], ids=["dense", "nearly dense", "sparse"])
@pytest.mark.parametrize("d", [3, 12, 40])
@pytest.mark.parametrize("unused", [0, 0.05, 0.9, 1])
def test_a_gram_matrix_is_the_textbook_one_by_every_route(filled, d, unused):
    random, n = np.random.default_rng(d), 5000
    X = (random.normal(size=(n, d)) * (random.random((n, d)) < filled)).astype(np.float32)
    weights = random.normal(size=(2, n)) * (random.random(n) >= unused)
    weights[0] = abs(weights[0])
    A, grams = np.column_stack([X, np.ones(n)]), np.ones((2, d + 1, d + 1))
    gram.add_grams(X if filled == 1 else sparse.csr_array(X), weights, grams)
    np.testing.assert_allclose(grams, [1 + A.T * h @ A for h in weights], rtol=1e-12, atol=1e-11)
    assert np.array_equal(grams, grams.swapaxes(1, 2))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("chosen", [slice(0, 2), slice(1, 2), slice(2, 4), slice(1, 99)])
def test_a_run_of_rows_is_the_slice(form, chosen):
    X = np.array([[1.0, 0, 2], [0, 0, 0], [0, 3, 0], [4, 5, 6]])
    rows = row_slices.rows_of(form(X), chosen)
    assert type(rows) is type(form(X))
    assert np.array_equal(rows @ np.eye(3), X[chosen])
