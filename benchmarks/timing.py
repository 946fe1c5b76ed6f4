"""Timing contenders, one at a time."""

import contextlib
import itertools
import multiprocessing
import os
import resource
import signal
import statistics
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from benchmarks.contenders import Timed

# The contenders take turns, so that a slow spell of the machine hits them all. A turn is this many
# warm calls, each on new data, and a contender retires once it has spent this many seconds.
TURNS, CALLS, SECONDS = 8, 5, 4
# Past this many seconds a first call is as good as a warm one.
SLOW = 12


_prepared = []


class Result(NamedTuple):
    """`times` are of the warm calls, on seeds 1, 2, ...; `loglik` is of the first, on seed 0.

    A peer whose first call outlasts `SLOW` is not called again. One that was `stopped` took
    longer than its time says.
    """

    first: float
    times: list[float]
    megabytes: float
    loglik: float | None
    stopped: bool = False

    @property
    def warm(self):
        return statistics.median(self.times)

    def speed_up_over(self, other):
        """The median ratio over the data sets that both were timed on."""
        if len(other.times) == 1:
            return other.warm / self.warm
        return statistics.median(b / a for a, b in zip(self.times, other.times, strict=False))


def race(contenders, data, patience=None, seconds=SECONDS):
    """Each contender's `Result`, from a process of its own. Peers get `patience` seconds a call."""
    with contextlib.ExitStack() as stack:
        pools = {name: stack.enter_context(fresh_process()) for name in contenders}

        def run(name, seed):
            limit = None if name == "jaxirt" else patience
            pid = pools[name].submit(_prepare, contenders[name], data, seed).result()
            try:
                # R reads its data and sets up within the call, so it keeps the limit itself.
                return (
                    pools[name]
                    .submit(_time, limit)
                    .result(None if name.startswith("R ") else limit)
                )
            except TimeoutError:
                os.kill(pid, signal.SIGKILL)
                return Timed(limit, None, stopped=True)

        firsts = {name: run(name, 0) for name in contenders}
        slow = {
            name
            for name, x in firsts.items()
            if x.stopped or (x.seconds > SLOW and name != "jaxirt")
        }
        times, spent = {name: [] for name in contenders}, dict.fromkeys(contenders, 0.0)
        for _, name in itertools.product(range(TURNS), contenders):
            if spent[name] < seconds and name not in slow:
                began, left = time.perf_counter(), seconds - spent[name]
                times[name] += (
                    pools[name]
                    .submit(_turn, contenders[name], data, len(times[name]) + 1, left)
                    .result()
                )
                spent[name] += time.perf_counter() - began
        return {
            name: Result(
                first.seconds,
                times[name] or [first.seconds],
                None if first.stopped else pools[name].submit(_peak).result(),
                first.loglik,
                first.stopped,
            )
            for name, first in firsts.items()
        }


def true_maximum(truth, data):
    with fresh_process() as pool:
        return pool.submit(_on_first, truth, data).result()


def _on_first(function, data):
    """Data made in the parent would count towards the peak memory of every later child."""
    return function(data(0))


def fresh_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _peak():
    everyone = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(who).ru_maxrss for who in everyone)
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def _turn(contender, data, seed, seconds):
    """Warm calls back to back, as in a simulation study."""
    times, began = [], time.perf_counter()
    while len(times) < CALLS and time.perf_counter() - began < seconds:
        _prepare(contender, data, seed + len(times))
        times.append(_time(None).seconds)
    return times


def _prepare(contender, data, seed):
    warnings.simplefilter("ignore")
    _prepared[:] = [contender(data(seed))]
    return os.getpid()


def _time(limit):
    os.environ["SECONDS_ALLOWED"] = str(limit or "Inf")
    began = time.perf_counter()
    result = _prepared.pop()()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - began, result)
