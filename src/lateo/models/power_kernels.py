"""Powers and exponentials of many small matrices, with their derivatives.

Arrays are (vector, order, from, to, kind of step). Order 0 is a matrix A. Where there is an order 1, it is a
direction E, and comes back as the derivative along it: f(A + εE) = f(A) + ε × that.
"""

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.compiled.jit import kernel, vector_kernel

_LANES = 32  # matrices at a time, which then stay in cache
# At this norm, so many terms of Taylor's series are exact to rounding. Larger matrices are halved first.
_NORM, _TERMS, _MOST_HALVINGS = 0.125, 9, 62


@kernel
def powers(matrices: Floats, exponents: Ints) -> Floats:
    out = np.empty_like(matrices)
    base, result, spare = _tile(matrices), _tile(matrices), _tile(matrices)
    for vector in range(len(matrices)):
        for first in range(0, len(exponents), _LANES):
            own = exponents[first : first + _LANES]
            _copy(matrices[vector], first, base, 0, len(own))
            _raise(base, own, result, spare)
            _copy(result, 0, out[vector], first, len(own))
    return out


@kernel
def exponentials(generators: Floats, times: Floats) -> Floats:
    """exp(time × generator), by scaling and squaring. Each generator's rows, or its columns, sum to 0."""
    out, states = np.empty_like(generators), generators.shape[2]
    base, result, spare = _tile(generators), _tile(generators), _tile(generators)
    exponents, factors = np.empty(_LANES, np.int64), np.empty(_LANES)
    for vector in range(len(generators)):
        for first in range(0, len(times), _LANES):
            lanes = min(_LANES, len(times) - first)
            _copy(generators[vector], first, base, 0, lanes)
            for n in range(lanes):
                norm, halvings = 0.0, 0
                for i in range(states):
                    norm = max(norm, -2 * times[first + n] * base[0, i, i, n])
                while norm > _NORM and halvings < _MOST_HALVINGS:
                    norm, halvings = norm / 2, halvings + 1
                exponents[n] = 1 << halvings
                factors[n] = times[first + n] / exponents[n] if norm <= _NORM else np.nan
            _identity(result)
            for term in range(_TERMS, 0, -1):
                _multiply(base, result, spare, lanes)
                _horner(spare, factors, term, result, lanes)
            _raise(result, exponents[:lanes], base, spare)
            _copy(base, 0, out[vector], first, lanes)
    return out


@kernel
def _tile(matrices: Floats) -> Floats:
    _, orders, states, _, _ = matrices.shape
    return np.empty((orders, states, states, _LANES))


@kernel
def _raise(base: Floats, exponents: Ints, result: Floats, spare: Floats) -> None:
    """By repeated squaring, which overwrites `base`."""
    (orders, states, _, _), lanes, bits, bit = base.shape, len(exponents), 0, 1
    for exponent in exponents:
        bits |= exponent
    _identity(result)
    while bits:
        if bits & 1:
            _multiply(result, base, spare, lanes)
            for p in range(orders):
                for i in range(states):
                    for j in range(states):
                        for n in range(lanes):
                            result[p, i, j, n] = (
                                spare[p, i, j, n] if exponents[n] & bit else result[p, i, j, n]
                            )
        bits, bit = bits >> 1, bit << 1
        if bits:
            _multiply(base, base, spare, lanes)
            base, spare = spare, base


@vector_kernel
def _multiply(left: Floats, right: Floats, out: Floats, lanes: int) -> None:
    orders, states, _, _ = out.shape
    out.fill(0.0)
    for p in range(orders):
        for q in range(p + 1):
            for i in range(states):
                for m in range(states):
                    for j in range(states):
                        for n in range(lanes):
                            out[p, i, j, n] += left[q, i, m, n] * right[p - q, m, j, n]


@vector_kernel
def _horner(product: Floats, factors: Floats, term: int, out: Floats, lanes: int) -> None:
    """The identity, plus `product` × `factors` / `term`."""
    (orders, states, _, _), share = out.shape, 1 / term
    for p in range(orders):
        for i in range(states):
            for j in range(states):
                one = 1.0 if p == 0 and i == j else 0.0
                for n in range(lanes):
                    out[p, i, j, n] = one + product[p, i, j, n] * factors[n] * share


@kernel
def _identity(out: Floats) -> None:
    out.fill(0.0)
    for i in range(out.shape[1]):
        for n in range(_LANES):
            out[0, i, i, n] = 1.0


@kernel
def _copy(source: Floats, first: int, target: Floats, at: int, lanes: int) -> None:
    orders, states, _, _ = source.shape
    for p in range(orders):
        for i in range(states):
            for j in range(states):
                for n in range(lanes):
                    target[p, i, j, np.uint64(at + n)] = source[p, i, j, np.uint64(first + n)]
