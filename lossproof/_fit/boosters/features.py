"""Features as every boosting library takes them: floats, with categories as codes."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils._missing import is_scalar_nan

from derive.errors import BadInput


def categorical_columns(X: Any, given: Any) -> list[int]:
    """The places of the columns given by name, place or mask, or else of those not of numbers."""
    names = list(getattr(X, "columns", []))
    if given is None:
        types = [str(dtype).lower() for dtype in getattr(X, "dtypes", [])]
        kinds = ("categor", "object", "str", "enum")
        return [j for j, name in enumerate(types) if name.startswith(kinds)]
    width, given = np.shape(X)[1], [given] if isinstance(given, str) else list(given)
    if len(given) == width and np.asarray(given).dtype == bool:
        return np.flatnonzero(given).tolist()
    for column in given:
        if column not in (names if isinstance(column, str) else range(width)):
            raise BadInput(f"categorical_features names {column!r}, which is not a column of X")
    return sorted({names.index(c) if isinstance(c, str) else int(c) for c in given})


def category_codes(X: Any, columns: list[int]) -> list[dict[Any, int]]:
    """The code of each category in these columns, as plain data for a pickle."""
    if columns and sparse.issparse(X):
        raise BadInput("a sparse matrix cannot have categorical columns; make it dense")
    found = OrdinalEncoder().fit(_categories(X, columns)).categories_ if columns else []
    return [{c: code for code, c in enumerate(own) if not is_scalar_nan(c)} for own in found]


def _categories(X: Any, columns: list[int]) -> Any:
    part = _safe_indexing(X, columns, axis=1)
    if hasattr(part, "iloc"):  # pandas has several kinds of missing value
        return part.astype(object).where(part.notna(), np.nan).to_numpy(object)
    return np.asarray(part, object)


def numeric_features(
    X: Any, columns: list[int], codes: list[dict[Any, int]], is_sparse: bool
) -> Any:
    """X as floats, and sparse only if the training rows were.

    XGBoost takes an entry that a sparse matrix leaves out as missing, and a stored 0 as a number.
    """
    allowed: Any = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}
    if columns:
        others = np.setdiff1d(np.arange(np.shape(X)[1]), columns).tolist()
        result = np.empty(np.shape(X))
        for j, values, own in zip(columns, _categories(X, columns).T, codes, strict=True):
            result[:, j] = [own.get(value, np.nan) for value in values]  # unseen counts as missing
        if others:
            result[:, others] = check_array(_safe_indexing(X, others, axis=1), **allowed)
        return result
    X = check_array(X, accept_sparse="csr", input_name="X", **allowed)
    if not is_sparse:
        return X.toarray() if sparse.issparse(X) else X
    X = sparse.csr_matrix(X)
    X = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape, copy=True)  # with 32-bit indices
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def refuse_extreme_columns(X: Any, least: float, greatest: float) -> None:
    """Raises `BadInput` for a column that a library would silently take for a constant."""
    if sparse.issparse(X):
        sizes = abs(X).nanmax(axis=0).toarray().ravel()
    else:
        sizes = np.fmax(np.fmax.reduce(X), -np.fmin.reduce(X))
    sizes = sizes.astype(float)
    for j in np.flatnonzero((sizes > greatest) | ((sizes > 0) & (sizes < least))):
        raise BadInput(
            f"the largest entry of column {j} of X is {sizes[j]:.0e}, which the library cannot "
            f"represent; rescale to a size from {least:.0e} to {greatest:.0e}"
        )
