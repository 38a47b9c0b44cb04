"""Sixteen float32 lanes as one numba value, for loops that numba would not vectorise by itself."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_FUSED = ("contract",)  # a product and a sum may become one instruction


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


@intrinsic
def at(typing: Any, array: Any, place: Any) -> Any:
    """array.flat[place] of a C-ordered array, without numba's test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments))

    return array.dtype(array, place), generate


@intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    """array.flat[place : place + LANES] of a C-ordered float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, signature, arguments), _VECTOR.as_pointer())
        return builder.load(pointer, align=4)

    return (_lanes(array, place), generate) if array.dtype == types.float32 else None


@intrinsic
def store(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(_pointer(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(arguments[2], pointer, align=4)

    return types.none(array, place, value), generate


@intrinsic
def accumulate(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(_pointer(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=4), arguments[2], flags=_FUSED), pointer, align=4)

    return types.none(array, place, value), generate


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """A number stands for itself in every lane."""

    def spread(value: Any, kind: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return [
        value if kind == _lanes else spread(value, kind) for value, kind in zip(arguments, signature.args, strict=True)
    ]


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    return _lanes(number), lambda *call: _vectors(*call)[0]


@intrinsic
def above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if left > right, and else `otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, then, otherwise = _vectors(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _lanes(left, right, then, otherwise), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, width = arguments[0], LANES
        while width := width // 2:
            halves = [ir.VectorType(_INDEX, width)([*range(first, first + width)]) for first in (0, width)]
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
        return builder.extract_element(vector, _INDEX(0))

    return types.float32(value), generate


def _define(operation: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, arguments), flags=_FUSED)

    type_callable(operation)(lambda context: lambda left, right: _lanes if _lanes in (left, right) else None)
    for pair in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *pair)(generate)


for _each in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"), (operator.truediv, "fdiv")):
    _define(*_each)
