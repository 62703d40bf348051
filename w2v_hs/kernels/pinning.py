"""Passing many arrays to a kernel at no cost. Numba would take microseconds to unpack them on every call."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import boxing
from numba.extending import NativeValue, models, register_model, unbox


class Pinned:
    """To a kernel, the tuple itself. The first call unpacks it, and later ones reuse the result."""

    def __init__(self, value: tuple[Any, ...]) -> None:
        self.value, self._memory = value, np.zeros(1024, np.int64)
        self.address, self._numba_type_ = self._memory.ctypes.data, _PinnedTuple(list(map(typeof, value)))


class _PinnedTuple(types.Tuple):  # type: ignore[misc]
    def __new__(cls, *_: Any) -> Any:
        return object.__new__(cls)


@unbox(_PinnedTuple)  # type: ignore[untyped-decorator]
def _unpack(kind: Any, pinned: Any, call: Any) -> Any:
    builder, python = call.builder, call.pyapi
    address, value = (python.object_getattr_string(pinned, name) for name in ("address", "value"))
    layout = ir.LiteralStructType([ir.IntType(1), call.context.get_value_type(kind)])  # a flag, and the tuple
    slot = builder.bitcast(python.long_as_voidptr(address), layout.as_pointer())
    with builder.if_then(builder.not_(builder.extract_value(builder.load(slot), 0))):
        unpacked = boxing.unbox_tuple(kind, value, call).value
        builder.store(builder.insert_value(layout([1, ir.Undefined]), unpacked, 1), slot)
    python.decref(address)
    python.decref(value)
    return NativeValue(builder.extract_value(builder.load(slot), 1))


register_model(_PinnedTuple)(models.TupleModel)
