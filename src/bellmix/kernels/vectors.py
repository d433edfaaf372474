"""A SIMD vector type for compiled code: one lane for each row of data.

A vector spans several registers, so that every operation gives the processor independent work.
LLVM splits it into whatever the target has (AVX-512, AVX2 or NEON).
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bellmix.kernels.registers import REGISTER_BYTES, REGISTERS

VECTOR_BYTES = REGISTER_BYTES * REGISTERS // 8
# The lanes of a short vector, for where they run over components and not over rows.
SHORT = max(4, REGISTER_BYTES // 8)
FUSE = ("contract",)
INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype = dtype
        self.lanes = lanes or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype} x {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make an operation for compiled code from a function that emits its LLVM instructions.

    `result` maps argument types to the result's type. The emitter is called with the context, the
    builder, the argument types and then the arguments.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            return emit(context, builder, signature.args[0].types, *values)

        def operation(typing_context: Any, *kinds: Any) -> Any:
            return result(*kinds)(types.StarArgTuple.from_types(kinds)), lower

        operation.__name__ = emit.__name__
        return intrinsic(operation)

    return define


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))


def repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * lanes)


def address(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    """Where an element is, with no bounds check and no negative indices."""
    view = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, view, list(index))


def as_lanes(builder: Any, pointer: Any, lanes: int) -> Any:
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, lanes).as_pointer())


def _as_vectors(context: Any, builder: Any, kinds: Any, *values: Any) -> list[Any]:
    """The values, with each scalar among them repeated in every lane."""
    vector = _first_vector(*kinds)
    return [
        value
        if isinstance(kind, Vector)
        else repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _define_operator(function: Any, instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _as_vectors(context, builder, signature.args, *arguments)
        return getattr(builder, instruction)(*operands, flags=FUSE)

    type_callable(function)(lambda context: lambda left, right: _first_vector(left, right))
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.isub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _vector_of(array: Any, *_: Any) -> Vector:
    return Vector(array.dtype)


@primitive(lambda array: types.intp)
def lanes_of(context: Any, builder: Any, kinds: Any, array: Any) -> Any:
    """How many of the array's elements a vector holds."""
    return INT64(Vector(kinds[0].dtype).lanes)


@primitive(_vector_of)
def filled(context: Any, builder: Any, kinds: Any, array: Any, value: Any) -> Any:
    """A vector of the array's element type with `value` in every lane."""
    return _as_vectors(context, builder, (Vector(kinds[0].dtype), kinds[1]), None, value)[1]


@primitive(_vector_of)
def load(context: Any, builder: Any, kinds: Any, array: Any, *index: Any) -> Any:
    """The elements from `array[index]` onwards."""
    pointer = address(context, builder, kinds[0], array, *index)
    return builder.load(as_lanes(builder, pointer, Vector(kinds[0].dtype).lanes), align=1)


@primitive(lambda array, *_: Vector(array.dtype, SHORT))
def load_short(context: Any, builder: Any, kinds: Any, array: Any, *index: Any) -> Any:
    pointer = address(context, builder, kinds[0], array, *index)
    return builder.load(as_lanes(builder, pointer, SHORT), align=1)


@primitive(_vector_of)
def spread(context: Any, builder: Any, kinds: Any, array: Any, *index: Any) -> Any:
    """`array[index]` in every lane."""
    value = builder.load(address(context, builder, kinds[0], array, *index))
    return repeat(builder, value, Vector(kinds[0].dtype).lanes)


@primitive(lambda *_: types.none)
def store(context: Any, builder: Any, kinds: Any, vector: Any, array: Any, *index: Any) -> Any:
    """Write the lanes from `array[index]` onwards."""
    pointer = address(context, builder, kinds[1], array, *index)
    builder.store(vector, as_lanes(builder, pointer, vector.type.count), align=1)
    return context.get_dummy_value()


@primitive(_first_vector)
def if_less(context: Any, builder: Any, kinds: Any, *values: Any) -> Any:
    """`if_less(a, b, then, otherwise)`, lane by lane. NaN takes `otherwise`."""
    left, right, then, otherwise = _as_vectors(context, builder, kinds, *values)
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        low = shuffle(builder, vector, vector, list(range(half)))
        vector = combine(low, shuffle(builder, vector, vector, list(range(half, 2 * half))))
    return builder.extract_element(vector, INT32(0))


@primitive(lambda vector: vector.dtype)
def total(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _fold(builder, vector, builder.fadd)


@primitive(lambda vector: vector.dtype)
def lowest(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """The least of the lanes."""
    return _fold(
        builder, vector, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@primitive(lambda *_: types.int64)
def lanes_above(context: Any, builder: Any, kinds: Any, *values: Any) -> Any:
    """`lanes_above(vector, limit)`: an integer with a bit set for each such lane."""
    above = builder.fcmp_ordered(">", *_as_vectors(context, builder, kinds, *values))
    return builder.zext(builder.bitcast(above, ir.IntType(above.type.count)), INT64)


@primitive(lambda bits: types.int64)
def count_bits(context: Any, builder: Any, kinds: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@primitive(lambda bits: types.int64)
def lowest_bit(context: Any, builder: Any, kinds: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.true_bit)


@primitive(lambda counter: types.int64)
def claim(context: Any, builder: Any, kinds: Any, counter: Any) -> Any:
    """Take the next task number from a counter that threads share."""
    pointer = address(context, builder, kinds[0], counter, INT64(0))
    return builder.atomic_rmw("add", pointer, INT64(1), "monotonic")
