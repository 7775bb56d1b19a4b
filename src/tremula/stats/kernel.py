"""How compiled code is declared and spread over threads."""

import os
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")

# Starting a thread costs about as much as fitting this many genes.
_SMALLEST_PIECE = 500
_CACHED_VALUES = 8192


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk if there is a place for it, and run without the GIL."""
    return _compiled(function)


def bare_kernel(function: _Function) -> _Function:
    """A `kernel` that neither makes nor returns an array, and calls only its like.

    It counts no references to arrays, which would cost an atomic operation whenever one is passed on.
    """
    return _compiled(function, _nrt=False)


def vector_kernel(function: _Function) -> _Function:
    """A `bare_kernel` whose sums may be taken in any order, so that they can run on vectors."""
    return _compiled(function, _nrt=False, fastmath={"reassoc", "contract", "nsz"})


def inline_kernel(function: _Function) -> _Function:
    """A `bare_kernel` that becomes part of its caller's loop, and keeps the order of its own operations."""
    return _compiled(function, _nrt=False, forceinline=True, fastmath={"contract"})


def _compiled(function: _Function, **options: Any) -> _Function:
    # Numba renews its cache when a kernel's own file changes, but not when one that it calls does, or these options.
    function.__qualname__ += f"_{zlib.crc32(b''.join(map(_digest, sorted(_sources(function.__globals__))))):08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # neither the installation nor the home folder can be written to
            compiled.enable_caching()
    return cast(_Function, compiled)


def _sources(names: dict[str, Any]) -> set[str]:
    """This file, a module's own, and those of all kernels that it can reach."""
    own = names["__file__"]
    modules = {id(x.py_func.__globals__): x.py_func.__globals__ for x in names.values() if is_jitted(x)}
    return {__file__, own}.union(*(_sources(other) for other in modules.values() if other is not names))


@cache
def _digest(file: str) -> bytes:
    return zlib.crc32(Path(file).read_bytes()).to_bytes(4)


def available_threads() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[..., None], size: int, threads: int, *arguments: object) -> None:
    """Call ``function(start, stop, *arguments)`` on pieces that cover ``range(size)``.

    The function writes only to the elements of its piece, so no result depends on `threads`.
    """
    parts = min(4 * threads, size // _SMALLEST_PIECE)
    if threads == 1 or parts < 2:
        function(0, size, *arguments)
        return
    edges = np.linspace(0, size, parts + 1).astype(np.int64).tolist()
    each(lambda start, stop: function(start, stop, *arguments), edges[:-1], edges[1:], threads=threads)


def each(function: Callable[..., _Result], *arguments: Iterable[Any], threads: int) -> list[_Result]:
    """``map`` over threads, for work on arrays, during which numpy lets go of the GIL."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, *arguments))


def pieces(table: Array) -> list[slice]:
    """Runs of rows that are few enough for numpy's intermediate results to stay in the processor's cache."""
    rows = max(1, _CACHED_VALUES * len(table) // max(table.size, 1))
    return [slice(start, start + rows) for start in range(0, len(table), rows)]


def own_threads_only() -> AbstractContextManager[object]:
    """A block in which BLAS runs in the calling thread. Its matrices are small, and its idle threads spin."""
    return cast(AbstractContextManager[object], _libraries().limit(limits=1, user_api="blas"))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
