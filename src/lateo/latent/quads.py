"""Four floats in one SIMD register, for kernels.

numba vectorises long loops only, and a step of a chain is a handful of short ones. LLVM lowers these
operations to whatever the processor has. Arrays are contiguous, and nothing checks their bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_LANES = [ir.Constant(ir.IntType(32), lane) for lane in range(WIDTH)]


class _Quad(types.Type):  # type: ignore[misc]
    pass


_QUAD = _Quad("quad")
register_model(_Quad)(lambda manager, quad: models.PrimitiveModel(manager, quad, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of the quad at (flat array, index)."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer())


def _column(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Each lane's address for (matrix, top, column, height). Lanes below the matrix name its last row."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    top, column, height = values[1:4]
    last, stride = builder.sub(height, top.type(1)), builder.extract_value(matrix.shape, 1)
    rows = [builder.add(top, top.type(lane)) for lane in range(WIDTH)]
    rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
    return [builder.gep(matrix.data, [builder.add(builder.mul(row, stride), column)]) for row in rows]


def _packed(builder: Any, floats: list[Any]) -> Any:
    quad = ir.Constant(_VECTOR, None)
    for lane, value in zip(_LANES, floats, strict=True):
        quad = builder.insert_element(quad, value, lane)
    return quad


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(function)
    return compiled


@_operation
def load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), typ=_VECTOR, align=8)

    return _QUAD(array, types.intp), emit


@_operation
def store(typing: Any, array: Any, index: Any, quad: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(array, types.intp, _QUAD), emit


@_operation
def load_column(typing: Any, matrix: Any, top: Any, column: Any, height: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _packed(builder, [builder.load(at) for at in _column(context, builder, signature, values)])

    return _QUAD(matrix, types.intp, types.intp, types.intp), emit


@_operation
def store_column(typing: Any, matrix: Any, top: Any, column: Any, height: Any, quad: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        # From the bottom up, so that the last row ends with its own lane.
        for lane, at in reversed(
            list(zip(_LANES, _column(context, builder, signature, values), strict=True))
        ):
            builder.store(builder.extract_element(values[4], lane), at)

    return types.void(matrix, types.intp, types.intp, types.intp, _QUAD), emit


@_operation
def repeated(typing: Any, value: Any) -> Any:
    return _QUAD(types.float64), lambda context, builder, signature, values: _packed(
        builder, [*values] * WIDTH
    )


@_operation
def multiply(typing: Any, one: Any, other: Any) -> Any:
    return _QUAD(_QUAD, _QUAD), lambda context, builder, signature, values: builder.fmul(*values)


@_operation
def multiply_add(typing: Any, one: Any, other: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, "llvm.fmuladd.v4f64"), values
        )

    return _QUAD(_QUAD, _QUAD, _QUAD), emit


@_operation
def any_below(typing: Any, quad: Any, floor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_QUAD, _QUAD), emit


@_operation
def quad_total(typing: Any, quad: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = (builder.extract_element(values[0], lane) for lane in _LANES)
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(_QUAD), emit
