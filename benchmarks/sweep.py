"""Every public call at three sizes, first and warm, beside Python mirt where that has the like.

Run `make sweep`, or `python -m benchmarks.sweep [WORD ...]` for some calls.
"""

import math
import statistics
import sys
import tempfile
import time
import warnings
from functools import cache, partial

from benchmarks.calls import CALLS, Scene, answers
from benchmarks.contenders import available
from benchmarks.page import begin, line
from benchmarks.timing import fresh_process, race

LARGEST = 1_000_000
SIZES, KINDS = (300, 20_000, LARGEST), ("complete", "missing", "uneven")
# How many data sets each size has. The first is for the first call.
DATA_SETS = {300: 10, 20_000: 4, LARGEST: 2}
# In seconds: a quick call is repeated, a peer gets at least this patience, and on the largest data
# a slow first call is the only one, as compiling is a small part of it.
QUICK, PATIENCE, SLOW = 0.1, 3, 15


@cache
def _scenes(n_persons, kind, folder):
    """A process's data sets, and the list of its JAX events."""
    import jax

    warnings.simplefilter("ignore")
    events, seeds = [], range(DATA_SETS[n_persons])
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    return [Scene(answers(n_persons, kind, seed), folder) for seed in seeds], events


def ours(name, n_persons, kind, folder):
    """A call's first and warm time, and the programs that it compiled."""
    (scenes, events), call, times = _scenes(n_persons, kind, folder), CALLS[name], []
    for scene in scenes:
        getattr(scene, call.needs)
        events.clear()
        began = time.perf_counter()
        call.ours(scene)
        times.append(time.perf_counter() - began)
        if len(times) == 1:
            programs = sum("backend_compile" in event for event in events)
        if times[-1] > (QUICK if times[1:] else SLOW if n_persons >= LARGEST else math.inf):
            break
    return times[0], statistics.median(times[1:] or times), programs


def cell(name, setting, first, warm, programs):
    shown = [f"{float(f'{seconds:.2g}'):g}" for seconds in (first, warm)]
    text, peer = f"{shown[0]} ({programs}) / {shown[1]}", CALLS[name].peer
    if peer is None or not available("Python mirt"):
        return text
    try:
        patience = max(PATIENCE, 3 * warm)
        theirs = race({"peer": peer}, partial(answers, *setting), patience, 3 * QUICK)["peer"]
    except ValueError, RuntimeError:
        return f"{text}; peer fails"
    return f"{text}; **{'>' * theirs.stopped}{theirs.warm / warm:.1f}x**"


def main(words):
    begin()
    names = [name for name in CALLS if not words or any(word in name for word in words)]
    for n_persons in SIZES:
        cells = {}
        for kind in KINDS:
            wanted = [name for name in names if kind == "complete" or not _long(name, n_persons)]
            # The calls share a process, as a user's do, and the peer's turn follows each at once.
            with tempfile.TemporaryDirectory() as folder, fresh_process() as pool:
                for name in wanted:
                    result = pool.submit(ours, name, n_persons, kind, folder).result()
                    cells[name, kind] = cell(name, (n_persons, kind), *result)
        line(f"{n_persons:,} people", *map(str.capitalize, KINDS))
        line("---", *["--:"] * len(KINDS))
        for name in names:
            line(name, *(cells.get((name, kind), "") for kind in KINDS))
        print()


def _long(name, n_persons):
    """These run on complete data alone."""
    return name.startswith("jaxirt") or (CALLS[name].heavy and n_persons >= LARGEST)


if __name__ == "__main__":
    main(sys.argv[1:])
