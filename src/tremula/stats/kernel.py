"""How compiled code is declared and spread over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")

# Starting a thread costs about as much as fitting this many genes.
_SMALLEST_PIECE = 500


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


def _compiled(function: _Function, **options: Any) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # neither the installation nor the home folder can be written to
            compiled.enable_caching()
    return cast(_Function, compiled)


def available_threads() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[..., None], size: int, threads: int, *arguments: object) -> None:
    """Call ``function(start, stop, *arguments)`` on pieces that cover ``range(size)``.

    The function writes only to the elements of its piece, so no result depends on `threads`.
    """
    pieces = min(4 * threads, size // _SMALLEST_PIECE)
    if threads == 1 or pieces < 2:
        function(0, size, *arguments)
        return
    edges = np.linspace(0, size, pieces + 1).astype(np.int64).tolist()
    each(lambda start, stop: function(start, stop, *arguments), edges[:-1], edges[1:], threads=threads)


def each(function: Callable[..., _Result], *arguments: Iterable[Any], threads: int) -> list[_Result]:
    """``map`` over threads, for work on arrays, during which numpy lets go of the GIL."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, *arguments))


def own_threads_only() -> AbstractContextManager[object]:
    """A block in which BLAS runs in the calling thread. Its matrices are small, and its idle threads spin."""
    return cast(AbstractContextManager[object], _libraries().limit(limits=1, user_api="blas"))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
