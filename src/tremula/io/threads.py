"""A limit on the threads that libraries start, such as scipy's reader of MatrixMarket."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def at_most(threads: int | None) -> Iterator[None]:
    """Limit the threads of the libraries that are loaded. For one that loads later, enter this again with None."""
    from threadpoolctl import threadpool_limits

    token = _threads.set(threads or _threads.get())
    try:
        with threadpool_limits(_threads.get()) if _threads.get() else nullcontext():
            yield
    finally:
        _threads.reset(token)
