"""An exponential that compiles to SIMD instructions, which numba's own does not without Intel's SVML."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from lateo.jit import inline_kernel

_LOG2_E = 1 / math.log(2)
# ln 2 in two parts. The first is short, so its product with an exponent is exact (Cody and Waite 1980).
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6
_UNDERFLOW = -708.0
# Taylor's series, whose remainder is under 2e-16 for |x| ≤ ln 2 / 2.
_C = tuple(1 / math.factorial(power) for power in range(13))


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = ir.DoubleType()
        shape = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], shape), values)

    return types.float64(types.float64, types.float64, types.float64), emit


@inline_kernel
def exp(x: float) -> float:
    """e to the x for x ≤ 709, to within 4e-16. It is 0 below -708, and NaN for NaN."""
    exponent = np.floor((x if x > _UNDERFLOW else _UNDERFLOW) * _LOG2_E + 0.5)
    r = _multiply_add(exponent, -_LN2_LOW, _multiply_add(exponent, -_LN2_HIGH, x))
    square = r * r
    # Even and odd powers apart make two short chains, which the processor overlaps.
    even = _multiply_add(_multiply_add(_multiply_add(_C[12], square, _C[10]), square, _C[8]), square, _C[6])
    even = _multiply_add(_multiply_add(even, square, _C[4]), square, _C[2])
    odd = _multiply_add(_multiply_add(_multiply_add(_C[11], square, _C[9]), square, _C[7]), square, _C[5])
    odd = _multiply_add(odd, square, _C[3])
    series = 1.0 + _multiply_add(_multiply_add(odd, r, even), square, r)
    power_of_two = np.int64((np.int32(exponent) + 1023) << 52).view(np.float64)
    return 0.0 if x < _UNDERFLOW else series * power_of_two
