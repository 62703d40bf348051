"""A small vector language over LLVM, so that SIMD code reads like the maths.

A function decorated with `emitted` runs once, at compile time, and emits machine code. In it, Python
loops and lists unroll into straight-line code and registers, while `Emitter.loop` runs at run time.
"""

import inspect
import math
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from w2v_hs.kernels.jit import CPU_FEATURES

LANES = 16 if "+avx512f" in CPU_FEATURES else 8 if "+avx2" in CPU_FEATURES else 4
REGISTERS = 32 if LANES == 16 or platform.machine().lower() in ("arm64", "aarch64") else 16

FLOAT = ir.FloatType()
BYTE = ir.IntType(8)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[Value, Operand], Value]:
    def operator(self: Value, other: Operand) -> Value:
        left, right = self.matched(other)
        if self.is_float:  # "contract" lets a multiplication and an addition fuse
            return self.new(getattr(self.builder, on_floats)(left, right, flags=("contract",)))
        return self.new(getattr(self.builder, on_integers)(left, right))

    return operator


def _comparison(symbol: str) -> Callable[[Value, Operand], Value]:
    def operator(self: Value, other: Operand) -> Value:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self.new(compare(symbol, *self.matched(other)))

    return operator


@dataclass(eq=False)
class Value:
    """A number or a vector of numbers. A scalar that meets a vector is broadcast."""

    builder: Any
    llvm: Any

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub", "fsub")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __truediv__ = _arithmetic("", "fdiv")
    __and__ = _arithmetic("and_")
    __or__ = _arithmetic("or_")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("lshr")
    __lt__ = _comparison("<")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")

    def __neg__(self) -> Value:
        return self.new(self.builder.fneg(self.llvm))

    @property
    def is_vector(self) -> bool:
        return isinstance(self.llvm.type, ir.VectorType)

    @property
    def is_float(self) -> bool:
        return self.llvm.type in (FLOAT, FLOATS)

    def new(self, llvm: Any) -> Value:
        return Value(self.builder, llvm)

    def matched(self, other: Operand) -> tuple[Any, Any]:
        """This value and the other as LLVM values of one type."""
        if not isinstance(other, Value):
            return self.llvm, ir.Constant(self.llvm.type, [other] * LANES if self.is_vector else other)
        if self.is_vector or other.is_vector:
            return self.broadcast().llvm, other.broadcast().llvm
        return self.llvm, other.llvm

    def broadcast(self) -> Value:
        if self.is_vector:
            return self
        scalar = self.llvm if self.is_float else self.builder.trunc(self.llvm, INT32)
        empty = ir.Constant(FLOATS if self.is_float else INTS, None)
        first = self.new(self.builder.insert_element(empty, scalar, INT32(0)))
        return first.shuffle(first, [0] * LANES)

    def shuffle(self, other: Value, lanes: Sequence[int]) -> Value:
        """Pick lanes from this vector followed by the other."""
        return self.new(self.builder.shuffle_vector(self.llvm, other.llvm, ir.Constant(INTS, list(lanes))))

    def lane(self, index: int) -> Value:
        return self.new(self.builder.extract_element(self.llvm, INT32(index)))

    def reinterpret(self) -> Value:
        """The bits of a float vector as integers, or the reverse."""
        return self.new(self.builder.bitcast(self.llvm, INTS if self.is_float else FLOATS))

    def choose(self, if_true: Value, if_false: Operand) -> Value:
        """Select by this condition, lane by lane."""
        return self.new(self.builder.select(self.llvm, *if_true.matched(if_false)))


Operand = Value | int | float


@dataclass(eq=False)
class Pointer:
    """An address. For an array that a kernel passed in, also its `length` and the `width` of its items."""

    builder: Any
    llvm: Any
    kind: Any
    length: Any = None
    width: int = 1

    def __add__(self, offset: Value | int) -> Pointer:
        index = offset.llvm if isinstance(offset, Value) else INT64(offset)
        return Pointer(self.builder, self.builder.gep(self.llvm, [index], source_etype=self.kind), self.kind)

    def __getitem__(self, index: Value | int) -> Value:
        """One element. Integers widen to 64 bits, unsigned."""
        item = self._load(index, self.kind, align=1)
        return item if item.is_float else item.new(self.builder.zext(item.llvm, INT64))

    def __setitem__(self, index: Value | int, value: Value) -> None:
        """Store one element, or a vector of them."""
        self.builder.store(value.llvm, self._cast(index, value.llvm.type), align=4)

    def vector(self, index: Value | int) -> Value:
        return self._load(index, FLOATS, align=4)

    def eight_bytes(self, index: Value | int) -> Value:
        return self._load(index, INT64, align=1)

    def prefetch(self, for_writing: bool) -> None:
        arguments = [self._cast(0, BYTE), INT32(int(for_writing)), INT32(3), INT32(1)]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(function, arguments)

    def _cast(self, index: Value | int, kind: Any) -> Any:
        return self.builder.bitcast((self + index).llvm, kind.as_pointer())

    def _load(self, index: Value | int, kind: Any, align: int) -> Value:
        return Value(self.builder, self.builder.load(self._cast(index, kind), align=align, typ=kind))


class Variable:
    """A value that changes from one turn of a run-time loop to the next. It lives in a register."""

    def __init__(self, initial: Value) -> None:
        self._builder = initial.builder
        self._slot = cgutils.alloca_once(self._builder, initial.llvm.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        self._builder.store(value.llvm, self._slot)


@dataclass
class Emitter:
    """Constants, stack memory and run-time control flow."""

    builder: Any

    def integer(self, value: Value | int) -> Value:
        return value if isinstance(value, Value) else Value(self.builder, INT64(value))

    def floats(self, value: float) -> Value:
        return Value(self.builder, ir.Constant(FLOATS, [value] * LANES))

    def lane_numbers(self) -> Value:
        return Value(self.builder, ir.Constant(INTS, list(range(LANES))))

    def stack(self, kind: Any, length: int) -> Pointer:
        with self.builder.goto_entry_block():  # cgutils.alloca_once would clear it on every use
            memory = self.builder.alloca(ir.ArrayType(kind, length))
        memory.align = 64
        return Pointer(self.builder, self.builder.bitcast(memory, kind.as_pointer()), kind)

    def when(self, condition: Value) -> AbstractContextManager[None]:
        return self.builder.if_then(condition.llvm)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """A loop over range(start, stop, step). Callers unroll by hand, so LLVM is told not to."""
        index = Variable(self.integer(start))
        test, body, after = (self.builder.append_basic_block(name) for name in ("test", "body", "after"))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch((index.value < stop).llvm, body, after)
        self.builder.position_at_end(body)
        yield index.value
        index.value += step
        self.builder.branch(test).set_metadata("llvm.loop", self._no_unrolling())
        self.builder.position_at_end(after)

    def _no_unrolling(self) -> Any:
        module = self.builder.module
        hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
        identity = ir.MDValue(module, [], name=str(len(module.metadata)))
        identity.operands = (identity, hint)  # LLVM wants a loop's metadata to begin with itself
        return identity


def emitted(result: str) -> Callable[[Callable[..., Value | None]], Callable[..., Any]]:
    """Make `function(emitter, *arguments)` callable from kernels as `function(*arguments)`.

    `result` names the Numba type that it returns. Arrays arrive as `Pointer`, named tuples keep their
    class, and numbers arrive as 64-bit integer or 32-bit float `Value`.
    """

    def decorate(function: Callable[..., Value | None]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [_wrap(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True)]
            value = function(Emitter(builder), *values)
            return context.get_dummy_value() if value is None else value.llvm

        def declare(typing_context: Any, *argument_types: Any) -> Any:
            return getattr(types, result)(*argument_types), generate

        declare.__name__ = function.__name__
        declare.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        return intrinsic(declare)

    return decorate


@intrinsic  # type: ignore[untyped-decorator]
def part(typing_context: Any, array: Any, start: Any, stop: Any) -> Any:
    """array[start:stop] in a kernel, without the dozen branches that Python's slicing rules take."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.data = builder.gep(view.data, [arguments[1]])
        view.nitems = builder.sub(arguments[2], arguments[1])
        view.shape = cgutils.pack_array(builder, [view.nitems])
        return view._getvalue()

    return array(array, types.int64, types.int64), generate


def _wrap(context: Any, builder: Any, kind: Any, llvm: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, llvm)
        length = Value(builder, builder.extract_value(array.shape, 0))
        if isinstance(kind.dtype, types.Record):  # rows of floats, whose width is part of their type
            floats = builder.bitcast(array.data, FLOAT.as_pointer())
            return Pointer(builder, floats, FLOAT, length, kind.dtype.size // 4)
        return Pointer(builder, array.data, context.get_data_type(kind.dtype), length)
    if isinstance(kind, types.BaseNamedTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, llvm), strict=True)
        return kind.instance_class(*(_wrap(context, builder, *member) for member in members))
    wide = types.float32 if isinstance(kind, types.Float) else types.int64
    return Value(builder, context.cast(builder, llvm, kind, wide))


@emitted("void")
def prefetch(emit: Emitter, array: Pointer, index: Value) -> None:
    """Start loading an element of an array, counted as if it were flat. Any index is harmless."""
    (array + index).prefetch(for_writing=False)


def lane_sums(vectors: Sequence[Value]) -> Value:
    """Lane i of the result is the sum of the lanes of vectors[i]. Further lanes hold leftovers."""
    for stage in range(LANES.bit_length() - 1):
        even, odd = _halves(stage)
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [first.shuffle(second, even) + first.shuffle(second, odd) for first, second in pairs]
    return vectors[0]


def _halves(stage: int) -> tuple[list[int], list[int]]:
    """The lanes to add at one stage: first within groups of four lanes, which is cheap, then whole groups."""
    if stage < 2:
        even = [group + lane for group in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
        return even, [lane + 1 for lane in even]
    even = [group + lane for group in range(0, 2 * LANES, 8) for lane in range(4)]
    return even, [lane + 4 for lane in even]


def absolute(x: Value) -> Value:
    return (x.reinterpret() & 0x7FFFFFFF).reinterpret()


def exp_of_minus(x: Value) -> Value:
    """exp(-x), held between 2**-60 and 2**60: denormal numbers are slow."""
    power = x * -math.log2(math.e)
    power = (power > -60.0).choose(power, -60.0)
    power = (power < 60.0).choose(power, 60.0)
    shift = 1.5 * 2**23  # adding this rounds to an integer, and leaves that integer in the low bits
    whole = power + shift
    mantissa = _polynomial(power - (whole - shift), np.exp2, domain=(-0.5, 0.5), degree=5)
    return (mantissa.reinterpret() + (whole.reinterpret() << 23)).reinterpret()


def log1p(x: Value) -> Value:
    """log(1 + x) for x from 0 to 1."""
    return x * _polynomial(x, lambda t: np.log1p(t) / t, domain=(0, 1), degree=7)


def _polynomial(x: Value, function: Callable, domain: tuple[float, float], degree: int) -> Value:
    """Emit the function's Chebyshev interpolant, by Horner's rule in x squared to halve the latency."""
    fit = np.polynomial.Chebyshev.interpolate(function, degree, domain)
    coefficients = fit.convert(kind=np.polynomial.Polynomial).coef.astype(np.float32).tolist()
    *terms, result = (x * odd + even for even, odd in zip(coefficients[::2], coefficients[1::2], strict=True))
    square = x * x
    for term in reversed(terms):
        result = result * square + term
    return result
