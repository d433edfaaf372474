"""Reading the user's array in compiled code, whatever its float type and memory order.

The array goes in as an address and strides, so one compilation serves every layout with no copy.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bellmix.core.arrays import Floats
from bellmix.kernels.vectors import INT32, INT64, address, as_lanes, primitive, repeat

Table: TypeAlias = tuple[int, int, int, int]
ROWS_AT_ONCE = 8
_DOUBLE = ir.DoubleType()


def table_of(values: Floats) -> Table:
    """Describe an (n, d) float32 or float64 array, which the caller must keep alive."""
    return (values.ctypes.data, values.strides[0], values.strides[1], values.itemsize)


def _for_each_type(builder: Any, table: Any, emit: Any) -> None:
    """Call `emit(read)` in a branch for each element type; `read(i, j)` gives that cell."""
    start, row_stride, column_stride, itemsize = cgutils.unpack_tuple(builder, table)

    def reader(element: Any) -> Any:
        def read(i: Any, j: Any) -> Any:
            offset = builder.add(builder.mul(i, row_stride), builder.mul(j, column_stride))
            pointer = builder.inttoptr(builder.add(start, offset), element.as_pointer())
            return builder.load(pointer, align=1)

        return read

    with builder.if_else(builder.icmp_signed("==", itemsize, INT64(8))) as branches:
        for branch, element in zip(branches, (_DOUBLE, ir.FloatType()), strict=True):
            with branch:
                emit(reader(element))


@primitive(lambda *_: types.float64)
def cell(context: Any, builder: Any, kinds: Any, table: Any, i: Any, j: Any) -> Any:
    """`table[i, j]` as float64."""
    value = cgutils.alloca_once(builder, _DOUBLE)
    _for_each_type(
        builder, table, lambda read: builder.store(builder.fpext(read(i, j), _DOUBLE), value)
    )
    return builder.load(value)


@primitive(lambda *_: types.none)
def transpose(context: Any, builder: Any, kinds: Any, *arguments: Any) -> Any:
    """`transpose(table, picks, t, frame, block)`, for ROWS_AT_ONCE values of t and every j:

    block[j, t] = (table[picks[t], j] - frame[0, j]) * frame[1, j], rounded only at the end.
    """
    table, picks, t, frame, block = arguments
    rows = [
        builder.load(address(context, builder, kinds[1], picks, builder.add(t, INT64(lane))))
        for lane in range(ROWS_AT_ONCE)
    ]
    n_columns = builder.extract_value(
        context.make_array(kinds[3])(context, builder, frame).shape, 1
    )

    def copy_columns(read: Any) -> None:
        with cgutils.for_range(builder, n_columns) as loop:
            j = loop.index
            cells = [read(row, j) for row in rows]
            values = ir.VectorType(cells[0].type, ROWS_AT_ONCE)(ir.Undefined)
            for lane, value in enumerate(cells):
                values = builder.insert_element(values, value, INT32(lane))
            values = builder.fpext(values, ir.VectorType(_DOUBLE, ROWS_AT_ONCE))
            for part, apply in enumerate((builder.fsub, builder.fmul)):
                operand = builder.load(address(context, builder, kinds[3], frame, INT64(part), j))
                values = apply(values, repeat(builder, operand, ROWS_AT_ONCE))
            target = as_lanes(builder, address(context, builder, kinds[4], block, j, t), len(rows))
            builder.store(builder.fptrunc(values, target.type.pointee), target, align=1)

    _for_each_type(builder, table, copy_columns)
    return context.get_dummy_value()
