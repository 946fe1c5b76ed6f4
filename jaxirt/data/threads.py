"""Work in pieces that are too small for NumPy or XLA to spread over the cores themselves."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

CORES = min(os.process_cpu_count() or 1, 16)


def threaded(function: Callable, *arguments: Iterable, threads: int = CORES) -> Iterator:
    """`map` on several threads. After an error or an interrupt, no further piece is begun."""
    pool = ThreadPoolExecutor(max(threads, 1))
    try:
        yield from pool.map(function, *arguments)
    finally:
        pool.shutdown(cancel_futures=True)


def mapper(n_rows: int) -> Callable[..., Iterator]:
    """`threaded` for work on a long table. On a short one, `map` is done before a thread starts."""
    return threaded if n_rows >= 50_000 else map
