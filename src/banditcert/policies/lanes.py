"""A numba type for 32 floats that stay in vector registers.

numba vectorises long loops well, but not the many 32-long ones of a propensity kernel. LLVM lowers this type to
whatever vector instructions the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("lanes")
register_model(_LanesType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, value_type, types.float32), _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 32 floats of a contiguous float32 array that start at a flat offset. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def full(_: Any, value: Any) -> Any:
    return _lanes(value), lambda context, builder, signature, arguments: _vector(context, builder, arguments[0], value)


@intrinsic
def total(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(_FLOAT, [_FLOAT, _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(reduce, [_FLOAT(0), *arguments], fastmath=("reassoc", "nsz"))

    return types.float32(_lanes), generate


def _elementwise(emit: Any) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_vector(context, builder, *operand) for operand in operands))

        return _lanes(left, right), generate

    return apply


def _define(python_operator: Any, instruction: str) -> None:
    apply = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    overload(python_operator)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
