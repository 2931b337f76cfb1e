"""Codes for values, regression and correlation, in NumPy."""

import numpy as np
import polars as pl


def codes(values: pl.Series) -> np.ndarray:
    """A number for each distinct value, from 0. A missing value is one of them."""
    ranks = values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return ranks - ranks.min(initial=1)


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the same space."""
    scaled = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-12)
    sizes, directions = np.linalg.eigh(scaled.T @ scaled)
    return scaled @ (directions[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9]))


def beyond(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The residuals of a regression on the columns of `known`."""
    basis = orthonormal(known)
    return values - basis @ (values @ basis)


def pearson(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / max(np.sqrt((one @ one) * (other @ other)), 1e-12))
