"""Eight float32 values side by side, for the loops that the compiler cannot vectorise unaided.

These work only inside compiled functions. They are Numba intrinsics over LLVM's generic vectors,
which become AVX on x86 and NEON on ARM. Each lane is rounded exactly as a single float32 is.
Arrays must be contiguous, and as in any compiled loop, no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
EVERY_LANE = (1 << LANES) - 1
"""What `lanes_above` gives where it holds of all lanes."""


class _Lanes(types.Type):
    """Numba's type for one vector."""


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), LANES))


_VECTOR, _FLOATS = _Lanes("Lanes"), types.float32[::1]
_READABLE = _FLOATS.copy(readonly=True)


def _instruction(signature: Any, emit: Callable[..., Any]) -> Any:
    """Make a function for compiled code, for which `emit(builder, *arguments)` writes the code."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        plain = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        result = emit(builder, *plain)
        return context.get_dummy_value() if signature.return_type == types.void else result

    # Numba reads the number of arguments from the function that it is given.
    by_count = {
        1: lambda context, a: (signature, generate),
        2: lambda context, a, b: (signature, generate),
        3: lambda context, a, b, c: (signature, generate),
        6: lambda context, a, b, c, d, e, f: (signature, generate),
    }
    return intrinsic(by_count[len(signature.args)])


def _address(builder: Any, floats: Any, index: Any, width: int = LANES) -> Any:
    vector = ir.VectorType(ir.FloatType(), width)
    return builder.bitcast(builder.gep(floats, [index]), vector.as_pointer())


def _shuffled(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
    return builder.shuffle_vector(first, second, mask)


def _load(builder: Any, floats: Any, index: Any, width: int = LANES) -> Any:
    return builder.load(_address(builder, floats, index, width), align=4)


def _store(builder: Any, floats: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, floats, index, vector.type.count), align=4)


def _repeated(builder: Any, value: Any) -> Any:
    single = ir.Constant(ir.VectorType(ir.FloatType(), 1), ir.Undefined)
    single = builder.insert_element(single, value, ir.IntType(32)(0))
    return _shuffled(builder, single, single, [0] * LANES)


def _above(builder: Any, first: Any, second: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", first, second), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _chooser(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _transpose(
    builder: Any, source: Any, first: Any, step: Any, target: Any, place: Any, stride: Any
) -> None:
    def index(start: Any, apart: Any, row: int) -> Any:
        return builder.add(start, builder.mul(apart, apart.type(row)))

    rows = [_load(builder, source, index(first, step, row), 4) for row in range(4)]
    # Interleaving the first half of the rows with the second, twice over, transposes them.
    for _ in range(2):
        rows = [
            _shuffled(builder, rows[row], rows[row + 2], places)
            for row in (0, 1)
            for places in ([0, 4, 1, 5], [2, 6, 3, 7])
        ]
    for row, vector in enumerate(rows):
        _store(builder, target, index(place, stride, row), vector)


_INDEX, _OF_TWO = types.int64, _VECTOR(_VECTOR, _VECTOR)

load = _instruction(_VECTOR(_READABLE, _INDEX), _load)
"""`load(array, index)` gives the values from that index on."""
store = _instruction(types.void(_FLOATS, _INDEX, _VECTOR), _store)
"""`store(array, index, vector)` writes them there."""
repeated = _instruction(_VECTOR(types.float32), _repeated)
"""One number in every lane."""
greater = _instruction(_OF_TWO, _chooser(">"))
"""The greater of each pair of lanes, or the second if either is NaN."""
lesser = _instruction(_OF_TWO, _chooser("<"))
lanes_above = _instruction(_INDEX(_VECTOR, _VECTOR), _above)
"""A number with a bit set for each lane in which the first vector exceeds the second."""
lowest_bit = _instruction(
    _INDEX(_INDEX), lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0))
)
transpose_four = _instruction(
    types.void(_READABLE, _INDEX, _INDEX, _FLOATS, _INDEX, _INDEX), _transpose
)
"""Copy four rows of four values as columns. Each array is followed by an index and a row length."""


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    instruction = _instruction(_OF_TWO, emit)

    @overload(operation)
    def of_vectors(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return instruction(a, b)

        return apply if a == b == _VECTOR else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.mul, ir.IRBuilder.fmul)
