"""How kernels are compiled, cached and called."""

import contextlib
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, typeof, types
from numba.core import boxing, caching, compiler
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.extending import NativeValue, models, register_model, unbox

from w2v_hs.errors import log

CPU_FEATURES: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# Without Numba's runtime there are no reference counts, which all threads would fight over.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Sums may be reordered, so that loops vectorise, but NaN and infinity keep their meaning.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}
_announce = cache(log.info)  # each message once
_UNWRITABLE = "Compiling on every run, for want of a writable folder. Set NUMBA_CACHE_DIR to one."


def kernel[Function: Callable[..., Any]](function: Function, fastmath: Any = _REORDER_SUMS) -> Function:
    """Compile and cache an entry point. It releases the GIL, allocates nothing and checks no bounds."""
    # Numba watches only a function's own file. The fingerprint in the name covers the helpers
    # and constants that it takes from this package, and the other kernels that it calls.
    function.__qualname__ += f"_{_fingerprint()}"
    compiled = njit(nogil=True, fastmath=fastmath, **_OPTIONS)(function)
    compiled._cache = _ForgivingCache(function)
    return compiled


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` whose floating-point operations happen exactly as written."""
    return kernel(function, fastmath=False)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call, into each of its callers, whose arithmetic it shares."""
    compiled = njit(forceinline=True, no_cpython_wrapper=True, pipeline_class=_Inlined, **_OPTIONS)(function)
    typed = compiled.get_call_template  # Numba would compile again for each constant argument
    compiled.get_call_template = lambda kinds, keywords: typed([*map(types.unliteral, kinds)], keywords)
    return compiled


def compile_aside(last: Any, job: Callable[[], None]) -> None:
    """Unless its `last` kernel is cached, run a small job in another process, which caches its kernels."""
    index = Path(last._cache._cache_file._index_path)
    has_python = sys.executable and not hasattr(sys, "frozen")
    if has_python and not index.exists() and os.access(index.parent, os.W_OK):
        code = f"import sys; sys.path = {sys.path}; import {job.__module__} as it; it.{job.__name__}()"
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        Thread(target=subprocess.run, args=[[sys.executable, "-c", code]], kwargs=quiet, daemon=True).start()


class _Inlined(compiler.Compiler):  # type: ignore[misc]
    """A helper is optimised and assembled within each kernel. Numba would first do both for it alone."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unassembled(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


class _Unassembled(JITCodeLibrary):  # type: ignore[misc]
    codegen = SimpleNamespace(set_env=lambda *_: None)
    _optimize_final_module = lambda _: None  # noqa: E731

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _fingerprint() -> str:
    digest = hashlib.sha256(f"{config.CPU_NAME} {CPU_FEATURES} {config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        digest.update(source if path.parent.name == "kernels" or b"kernels.jit" in source else b"")
    return digest.hexdigest()[:12]


class _WarmFolder(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Numba passes over a folder that it cannot write to, even if the kernel is there."""

    def __init__(self, function: Any) -> None:
        usual = caching.UserProvidedCacheLocator if config.CACHE_DIR else caching.InTreeCacheLocator
        locator = usual(function, function.__code__.co_filename)
        is_warm = any(Path(locator.get_cache_path()).glob(f"*.{function.__qualname__}-*.nbi"))
        last_resort = SimpleNamespace(from_function=lambda *_: locator)
        self._locator_classes = [*([] if is_warm else super()._locator_classes), last_resort]
        super().__init__(function)


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, except that a damaged entry or a full disk costs a compilation, not the run."""

    _impl_class = _WarmFolder

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The public method first imports Numba's whole NumPy support, which takes longer than
        # counting a 100 MB corpus and which code without the runtime does not need.
        load = self._load_overload  # outside the `try`, which would hide that a release has renamed it
        try:
            compiled = load(signature, context)
        except Exception:  # unpickling a file that was cut short can raise anything
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        # Two first runs at once can file different signatures under one name.
        if compiled is not None and tuple(compiled.signature.args) == tuple(signature):
            return compiled
        _announce("Compiling for this CPU. Later runs skip this step.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            _announce(_UNWRITABLE)


class Pinned:
    """A tuple that only the first call of a kernel unpacks. For many arrays, that takes microseconds."""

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
