"""Sixteen rows as one value, for kernels. Lanes take + − × with each other and with floats.

numba's own vectoriser handles only innermost loops, so a formula that loops over columns would pass through
memory at every step. LLVM lowers lanes to whatever registers the processor has. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _VECTOR))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    )


def _widened(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(ir.Constant(_VECTOR, None), value, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * LANES)


def _emitter(instructions: Callable[..., Any]) -> Callable[..., Any]:
    """`instructions(builder, *values)` gets all floats, or all lanes if any argument is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = signature.return_type == _LANES
        return instructions(builder, *(_widened(builder, each) if wide else each for each in values))

    return emit


def _signature(*given: Any) -> Any:
    result = _LANES if _LANES in given else types.float64
    return result(*(each if each == _LANES else types.float64 for each in given))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _signature(a, b) if _LANES in (a, b) else None)
    emit = _emitter(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for pair in (_Lanes, _Lanes), (_Lanes, types.float64), (types.float64, _Lanes):
        lower_builtin(operation, *pair)(emit)


for _operation, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
}.items():
    _define(_operation, _instruction)


def _primitive(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(function)
    return compiled


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    name = f"llvm.{name}.{f'v{LANES}' if kind == _VECTOR else ''}f64"
    shape = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, values[1:3])
    return builder.bitcast(first, _VECTOR.as_pointer())


@_primitive
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The entries of a C-contiguous matrix's row, from `column` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), typ=_VECTOR, align=8)

    return (_LANES(matrix, types.intp, types.intp), emit) if matrix.layout == "C" else None


@_primitive
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=8)

    return (types.void(matrix, types.intp, types.intp, _LANES), emit) if matrix.layout == "C" else None


@_primitive
def filled(typing: Any, value: Any) -> Any:
    return _LANES(types.float64), _emitter(lambda builder, lanes: lanes)


@_primitive
def lane_sum(typing: Any, lanes: Any) -> Any:
    def halve(builder: Any, vector: Any) -> Any:
        while half := vector.type.count // 2:
            low, high = (_shuffled(builder, vector, list(range(at, at + half))) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_LANES), _emitter(halve)


# The rest take floats as well as lanes.


@_primitive
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, which no compiler flag regroups."""
    return _signature(a, b, c), _emitter(lambda builder, *values: _call(builder, "fmuladd", *values))


@_primitive
def floor(typing: Any, value: Any) -> Any:
    return _signature(value), _emitter(lambda builder, each: _call(builder, "floor", each))


@_primitive
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`"""

    def select(builder: Any, *values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return _signature(a, b, then, otherwise), _emitter(select)


@_primitive
def power_of_two(typing: Any, exponent: Any) -> Any:
    """For a whole exponent from −1022 to 1023."""

    def shift(builder: Any, whole: Any) -> Any:
        # Adding 2⁵² leaves the biased exponent in the lowest bits.
        biased = builder.fadd(whole, whole.type(2.0**52 + 1023), flags=["contract"])
        bits = ir.VectorType(ir.IntType(64), LANES) if whole.type == _VECTOR else ir.IntType(64)
        return builder.bitcast(builder.shl(builder.bitcast(biased, bits), bits(52)), whole.type)

    return _signature(exponent), _emitter(shift)
