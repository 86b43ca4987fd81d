"""Several floats as one value, for kernels. Vectors take + − × / with each other and with floats.

numba vectorises only long innermost loops. So a formula that loops over columns takes sixteen rows at once,
as lanes, and a step of a chain takes four states, as a quad. A row has a lane for each bit of a 32-bit word,
in its array's precision. LLVM lowers all to whatever registers the processor has. Arrays are C-contiguous,
and nothing checks their bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES, QUAD, ROW = 16, 4, 32


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, element: Any = types.float64) -> None:
        super().__init__(f"vector{width}_{element}")
        self.width, self.element = width, element

    @property
    def lowered(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.element == types.float32 else ir.DoubleType(), self.width)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.lowered))


def _width(value: Any) -> int:
    """0 for a float."""
    return getattr(value.type, "count", 0)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    places = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, places)


def _packed(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), None)
    for place, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(place))
    return vector


def _repeated(builder: Any, value: Any, width: int) -> Any:
    return _shuffled(builder, _packed(builder, [value]), [0] * width)


def _emitter(instructions: Callable[..., Any]) -> Callable[..., Any]:
    """`instructions(builder, *values)` gets floats as vectors if it is to return one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(vector := signature.return_type, _Vector):
            values = [
                _repeated(builder, context.cast(builder, each, kind, vector.element), vector.width)
                if isinstance(kind, types.Float)
                else each
                for each, kind in zip(values, signature.args, strict=True)
            ]
        return instructions(builder, *values)

    return emit


def _signature(*given: Any) -> Any:
    arguments = [each if isinstance(each, _Vector) else types.float64 for each in given]
    return next((each for each in given if isinstance(each, _Vector)), types.float64)(*arguments)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(
        lambda _: lambda a, b: _signature(a, b) if _Vector in (type(a), type(b)) else None
    )
    emit = _emitter(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for pair in (_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector):
        lower_builtin(operation, *pair)(emit)


for _operation, _instruction in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define(_operation, _instruction)


def _primitive(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(function)
    return compiled


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind, width = values[0].type, _width(values[0])
    name = f"llvm.{name}.{f'v{width}' if width else ''}f64"
    shape = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, width: int = 0) -> Any:
    """Of the float at `index`, or of the vector that begins there."""
    first = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), index
    )
    return (
        builder.bitcast(first, ir.VectorType(context.get_value_type(kind.dtype), width).as_pointer())
        if width
        else first
    )


def _loading(width: int, array: Any) -> Any:
    vector = _Vector(width, array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1:], width)
        return builder.load(address, typ=vector.lowered, align=array.dtype.bitwidth // 8)

    return (vector(array, *[types.intp] * array.ndim), emit) if array.layout == "C" else None


def _storing(array: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1:-1], vector.width)
        builder.store(values[-1], address, align=array.dtype.bitwidth // 8)

    return (types.void(array, *[types.intp] * array.ndim, vector), emit) if array.layout == "C" else None


def _column(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """A quad's addresses for (matrix, top, column, height). Those below the matrix name its last row."""
    matrix, top, column, height = values[:4]
    last = builder.sub(height, top.type(1))
    rows = [builder.add(top, top.type(place)) for place in range(QUAD)]
    rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
    return [_address(context, builder, signature.args[0], matrix, [row, column]) for row in rows]


@_primitive
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    return _loading(LANES, matrix)


@_primitive
def store(typing: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    return _storing(matrix, lanes)


@_primitive
def filled(typing: Any, value: Any) -> Any:
    return _Vector(LANES)(types.float64), _emitter(lambda builder, lanes: lanes)


@_primitive
def load_row(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    return _loading(ROW, matrix)


@_primitive
def if_bit(typing: Any, word: Any, then: Any, otherwise: Any) -> Any:
    """In each lane of a row, `then` if the word has that lane's bit."""

    def select(builder: Any, bits: Any, *values: Any) -> Any:
        return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), ROW)), *values)

    row = _signature(then, otherwise)
    return row.return_type(types.uint32, *row.args), _emitter(select)


@_primitive
def bit_column(typing: Any, words: Any, row: Any, column: Any, bit: Any) -> Any:
    """One bit from each of a row of 32-bit words, as a word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, mask = ir.VectorType(ir.IntType(32), ROW), builder.shl(ir.IntType(32)(1), values[3])
        loaded = builder.load(
            _address(context, builder, words, values[0], values[1:3], ROW), typ=kind, align=4
        )
        bits = builder.icmp_unsigned("!=", builder.and_(loaded, _repeated(builder, mask, ROW)), kind(None))
        return builder.bitcast(bits, ir.IntType(32))

    return types.uint32(words, types.intp, types.intp, types.uint32), emit


@_primitive
def load_quad(typing: Any, array: Any, index: Any) -> Any:
    return _loading(QUAD, array)


@_primitive
def store_quad(typing: Any, array: Any, index: Any, quad: Any) -> Any:
    return _storing(array, quad)


@_primitive
def filled_quad(typing: Any, value: Any) -> Any:
    return _Vector(QUAD)(types.float64), _emitter(lambda builder, quad: quad)


@_primitive
def load_column(typing: Any, matrix: Any, top: Any, column: Any, height: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _packed(builder, [builder.load(at) for at in _column(context, builder, signature, values)])

    return _Vector(QUAD)(matrix, types.intp, types.intp, types.intp), emit


@_primitive
def store_column(typing: Any, matrix: Any, top: Any, column: Any, height: Any, quad: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        # From the bottom up, so that the last row ends with its own value.
        for place, at in reversed(list(enumerate(_column(context, builder, signature, values)))):
            builder.store(builder.extract_element(values[4], ir.IntType(32)(place)), at)

    return types.void(matrix, types.intp, types.intp, types.intp, quad), emit


@_primitive
def lane_sum(typing: Any, vector: Any) -> Any:
    def halve(builder: Any, rest: Any) -> Any:
        while half := _width(rest) // 2:
            rest = builder.fadd(*(_shuffled(builder, rest, list(range(at, at + half))) for at in (0, half)))
        return builder.extract_element(rest, ir.IntType(32)(0))

    return types.float64(vector), _emitter(halve)


@_primitive
def any_below(typing: Any, vector: Any, floors: Any) -> Any:
    def compare(builder: Any, *values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *values), ir.IntType(vector.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector, vector), _emitter(compare)


# The rest take floats as well as vectors.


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
        bits = ir.VectorType(ir.IntType(64), width) if (width := _width(whole)) else ir.IntType(64)
        return builder.bitcast(builder.shl(builder.bitcast(biased, bits), bits(52)), whole.type)

    return _signature(exponent), _emitter(shift)
