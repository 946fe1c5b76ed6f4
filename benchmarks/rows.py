"""What is timed. To add a row, append it to `ROWS`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import checks, data, exact
from benchmarks import contenders as c


class Row(NamedTuple):
    """`target` is the wanted ratio to the fastest peer; `truth` gives the true maximum.

    A peer that cannot be installed is `stated`: its name, and its time as a multiple of the peer's
    that is run in its place. With `patience`, a peer is stopped after that many seconds.
    """

    name: str
    data: Callable
    ours: Callable
    peers: dict[str, Callable]
    target: float
    truth: Callable | None = None
    stated: tuple[str, float] | None = None
    patience: float | None = None


def _row(work, shape, *args, kind=None, **kwargs):
    name = f"{work}, " + " x ".join(f"{size:,}" for size in shape)
    return Row(name, partial(data.graded, *shape, **kind or {}), *args, **kwargs)


def _graded(shape, target):
    peers = {"Python mirt": c.mirt_fit, "R mirt": c.r_fit}
    if shape[2] == 2:
        peers |= {"Python mirt": partial(c.mirt_fit, model="2PL"), "theta-irt": c.theta_fit}
    work = "Graded" if shape[2] > 2 else "2PL"
    return _row(work, shape, c.jaxirt_fit, peers, target, exact.graded_maximum, patience=120)


def _model(work, shape, target, options, r_call, peers, **kind):
    ours, truth = (partial(x, **options) for x in (c.jaxirt_fit, exact.refined_maximum))
    peers = peers | {"R mirt": partial(c.r_fit, call=r_call[:-1] + ", verbose = FALSE)")}
    return _row(work, shape, ours, peers, target, truth, kind=kind, patience=40)


def _family(work, model, shape, r_options="", **kind):
    peers = {"Python mirt": partial(c.mirt_fit, model={"nominal": "NRM"}.get(model, model.upper()))}
    if model == "3pl":
        peers["theta-irt"] = partial(c.theta_fit, model="3PL")
    r_call = f"mirt(x, {r_options or 1}, '{model.replace('pl', 'PL')}')"
    return _model(work, shape, 5, {"model": model}, r_call, peers, **kind)


def _factors(work, shape, n):
    size = shape[1] // n
    lines = [f"F{d + 1} = {d * size + 1}-{(d + 1) * size}" for d in range(n)]
    spec = "\n".join([*lines, "COV = " + "*".join(line.split()[0] for line in lines)])
    peers = {"Python mirt": partial(c.mirt_factors, n_factors=n)}
    return _model(
        work, shape, 10, {"n_factors": n}, f"mirt(x, '{spec}', 'graded')", peers, n_factors=n
    )


def _scores(method, target):
    ours, peer = (partial(scores, method=method) for scores in (c.jaxirt_scores, c.mirt_scores))
    return _row(f"{method.upper()} scores", LARGE, ours, {"Python mirt": peer}, target)


def _surprisal(work, shape, target, multiple, **options):
    ours, peers = partial(c.jaxirt_surprisal, **options), {"Python mirt": c.mirt_fit}
    return _row(work, shape, ours, peers, target, stated=("TestGardener", multiple))


def _check(check, shape, target):
    peers = {"R psych" if check == "polychoric" else "R mirt": checks.r}
    # Python mirt has no polychorics, and item-rest correlations and alpha for binary items only.
    if check not in ("polychoric", "item_statistics"):
        peers["Python mirt"] = checks.python_mirt
    peers = {name: partial(peer, check=check) for name, peer in peers.items()}
    patience = 90 if (check, shape) == ("dif", LARGE) else 10
    return _row(
        f"Check {check}", shape, partial(checks.ours, check=check), peers, target, patience=patience
    )


SMALL, MEDIUM, LARGE = (810, 9, 4), (10_000, 20, 5), (100_000, 40, 5)
CYCLE = {"method": "cycle", "n_basis": 4, "n_bins": 16, "cycles": 10}
R_GROUPS = """multipleGroup(x, 1, factor(seq_len(nrow(x)) %% 2 == 0), 'graded',
    invariance = c(colnames(x), 'free_means', 'free_var'))"""

ROWS = [
    _graded(SMALL, 5),
    _graded((8_889, 7, 11), 5),
    _graded(MEDIUM, 10),
    _graded(LARGE, 50),
    _graded((100_000, 50, 2), 10),
    _factors("Two factors", (5_000, 12, 5), 2),
    _factors("Three factors", (5_000, 18, 5), 3),
    _family(
        "3PL", "3pl", (10_000, 20, 2), "'F = 1-20\nPRIOR = (1-20, g, expbeta, 5, 17)'", guessing=0.2
    ),
    _family("GPCM", "gpcm", MEDIUM),
    _family("Nominal", "nominal", MEDIUM),
    _model(
        "Two groups",
        MEDIUM,
        5,
        {"n_groups": 2},
        R_GROUPS,
        {"Python mirt": c.mirt_groups},
        shift=0.5,
    ),
    _row("Standard errors", LARGE, c.jaxirt_errors, {"Python mirt": c.mirt_errors}, 10),
    _scores("map", 10),
    _scores("eap", 2),
    # TestGardener 3.2.6 took 2.9 s and 29 s where Python mirt's graded fit took 0.054 s and 0.40 s.
    _surprisal("Surprisal cycle", SMALL, 100, 54, **CYCLE),
    _surprisal("Surprisal cycle", MEDIUM, 100, 70, **CYCLE),
    _surprisal("Marginal splines", MEDIUM, 20, 70),
    *(_check(name, (1_000, 20, 5), 1) for name in checks.R_CALLS),
    *(_check(name, LARGE, 5) for name in checks.R_CALLS),
]
