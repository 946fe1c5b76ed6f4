"""Every public call at three sizes, first and warm, beside Python mirt where that has the like.

Run `make sweep`, or `python -m benchmarks.sweep [WORD ...]` for some calls.
"""

import statistics
import sys
import tempfile
import time
import warnings
from functools import partial

from benchmarks.calls import CALLS, Scene, answers
from benchmarks.contenders import available
from benchmarks.page import begin, line
from benchmarks.timing import fresh_process, race

# People, and whether answers are missing and option counts uneven.
SETTINGS = [(n, ragged) for n in (300, 20_000, 1_000_000) for ragged in (False, True)]
# A call that is quicker than this many seconds is repeated; a peer is stopped after the second.
QUICK, PATIENCE = 0.3, 3


def ours(names, n_persons, ragged):
    """In one process, as a user works: each call's first and warm time, and programs compiled."""
    import jax

    warnings.simplefilter("ignore")
    events, results = [], {}
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(4 if n_persons < 100_000 else 2)
        scenes = [Scene(answers(n_persons, ragged, seed), folder) for seed in seeds]
        for name in names:
            call, times = CALLS[name], []
            for scene in scenes:
                getattr(scene, call.needs)
                events.clear()
                began = time.perf_counter()
                call.ours(scene)
                times.append(time.perf_counter() - began)
                if len(times) == 1:
                    programs = sum("backend_compile" in event for event in events)
                elif times[-1] > QUICK:
                    break
            results[name] = times[0], statistics.median(times[1:]), programs
    return results


def cell(name, setting, first, warm, programs):
    text, peer = f"{first:.2g} ({programs}) / {warm:.2g}", CALLS[name].peer
    if peer is None or not available("Python mirt"):
        return text
    try:
        theirs = race({"peer": peer}, partial(answers, *setting), PATIENCE, QUICK)["peer"]
    except (ValueError, RuntimeError):
        return f"{text}; peer fails"
    return f"{text}; **{'>' * theirs.stopped}{theirs.warm / warm:.1f}x**"


def main(words):
    begin()
    names = [name for name in CALLS if not words or any(word in name for word in words)]
    cells = {}
    for setting in SETTINGS:
        # The commands take a minute, and run on complete data alone.
        wanted = [
            name
            for name in names
            if setting[0] <= CALLS[name].most and not (setting[1] and name.startswith("jaxirt"))
        ]
        with fresh_process() as pool:
            results = pool.submit(ours, wanted, *setting).result()
        cells |= {(name, setting): cell(name, setting, *x) for name, x in results.items()}
        print(f"Done: {setting}", file=sys.stderr)
    line("Call", *(f"{n:,}" + ", ragged" * ragged for n, ragged in SETTINGS))
    line("---", *["--:"] * len(SETTINGS))
    for name in names:
        line(name, *(cells.get((name, setting), "") for setting in SETTINGS))


if __name__ == "__main__":
    main(sys.argv[1:])
