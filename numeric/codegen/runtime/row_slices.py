"""Runtime file: a run of X's rows, for the estimators and for modules that take many blocks."""

from __future__ import annotations

from typing import Any


def rows_of(X: Any, chosen: slice) -> Any:
    """X[chosen], which SciPy's own slicing finds more slowly than a product with it."""
    if not hasattr(X, "tocsr"):
        return X[chosen]
    ends = X.indptr[chosen.start : chosen.stop + 1]
    arrays = X.data[ends[0] : ends[-1]], X.indices[ends[0] : ends[-1]], ends - ends[0]
    return type(X)(arrays, (len(ends) - 1, X.shape[1]))
