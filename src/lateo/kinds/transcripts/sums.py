"""Sparse products and grouped sums, with the types that SciPy's and NumPy's own signatures lose."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from lateo.arrays import Bools, Floats, Ints

Matrix: TypeAlias = "sparse.csr_array[np.float64]"


def times(matrix: Matrix, values: Floats | Bools) -> Floats:
    return np.asarray(matrix @ values)


def sum_by(labels: Ints, values: Floats, count: int = 0) -> Floats:
    return np.asarray(np.bincount(labels, values, count), np.float64)
