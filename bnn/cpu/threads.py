"""Spreads calls that release the GIL over the cores.

Numba's own thread pools either cannot be entered from two threads at once, or do not survive a
fork, or need another package.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

import numba
import psutil

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def thread_count() -> int:
    """The cores that this process may use now, up to `NUMBA_NUM_THREADS`."""
    limit = vars(numba.config)["NUMBA_NUM_THREADS"]
    process = psutil.Process()
    return min(limit, len(process.cpu_affinity())) if hasattr(process, "cpu_affinity") else limit


def parallel_map(work: Callable[[_Part], _Result], parts: Sequence[_Part]) -> Iterator[_Result]:
    """The results, in order. `work` must do no harm if a part is run twice."""
    threads = thread_count()
    if threads > 1:
        try:
            return _pool(threads).map(work, parts)
        except RuntimeError:
            pass  # No thread can start, as when the interpreter is exiting.
    return map(work, parts)


@lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "bnn-cpu")


if hasattr(os, "register_at_fork"):
    # A child inherits the pool, but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
