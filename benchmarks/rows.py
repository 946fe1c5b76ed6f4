"""What is timed. To add a row, append it to `ROWS`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import contenders as c
from benchmarks import data, exact


class Row(NamedTuple):
    """`target` is the wanted ratio to the fastest peer; `truth` gives the true maximum.

    A peer that cannot be installed is `stated`: its name, and its time as a multiple of the peer's
    that is run in its place.
    """

    name: str
    data: Callable
    ours: Callable
    peers: dict[str, Callable]
    target: float
    truth: Callable | None = None
    stated: tuple[str, float] | None = None


def _row(work, shape, *args, **kwargs):
    name = f"{work}, " + " x ".join(f"{size:,}" for size in shape)
    return Row(name, partial(data.graded, *shape), *args, **kwargs)


def _graded(shape, target):
    peers = {"Python mirt": c.mirt_fit, "R mirt": c.r_fit}
    if shape[2] == 2:
        peers |= {"Python mirt": partial(c.mirt_fit, model="2PL"), "theta-irt": c.theta_fit}
    work = "Graded" if shape[2] > 2 else "2PL"
    return _row(work, shape, c.jaxirt_fit, peers, target, exact.graded_maximum)


def _scores(method, target):
    ours, peer = (partial(scores, method=method) for scores in (c.jaxirt_scores, c.mirt_scores))
    return _row(f"{method.upper()} scores", LARGE, ours, {"Python mirt": peer}, target)


def _surprisal(work, shape, target, multiple, **options):
    ours, peers = partial(c.jaxirt_surprisal, **options), {"Python mirt": c.mirt_fit}
    return _row(work, shape, ours, peers, target, stated=("TestGardener", multiple))


SMALL, MEDIUM, LARGE = (810, 9, 4), (10_000, 20, 5), (100_000, 40, 5)
CYCLE = {"method": "cycle", "n_basis": 4, "n_bins": 16, "cycles": 10}

ROWS = [
    _graded(SMALL, 5),
    _graded((8_889, 7, 11), 5),
    _graded(MEDIUM, 10),
    _graded(LARGE, 50),
    _graded((100_000, 50, 2), 10),
    _row("Standard errors", LARGE, c.jaxirt_errors, {"Python mirt": c.mirt_errors}, 10),
    _scores("map", 10),
    _scores("eap", 2),
    # TestGardener 3.2.6 took 2.9 s and 29 s where Python mirt's graded fit took 0.054 s and 0.40 s.
    _surprisal("Surprisal cycle", SMALL, 100, 54, **CYCLE),
    _surprisal("Surprisal cycle", MEDIUM, 100, 70, **CYCLE),
    _surprisal("Marginal splines", MEDIUM, 20, 70),
]
