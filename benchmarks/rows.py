"""What is timed. To add a row, append it to `ROWS`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import checks, data, exact, jpd, workloads
from benchmarks import contenders as c
from benchmarks.timing import SECONDS


class Row(NamedTuple):
    """`target` is the wanted ratio to the fastest peer; `truth` gives the true maximum.

    A peer that cannot be installed is `stated`: its name, and its time as a multiple of the peer's
    that is run in its place. With `patience`, a peer is stopped after that many seconds. A
    `cold` row's ratio is that of jaxirt's first call.
    """

    name: str
    data: Callable
    ours: Callable
    peers: dict[str, Callable]
    target: float | None
    truth: Callable | None = None
    stated: tuple[str, float] | None = None
    patience: float | None = None
    cold: bool = False
    seconds: float = SECONDS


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
    peers = {"R psych" if check in checks.PSYCH else "R mirt": checks.r}
    # Python mirt has item-rest correlations and alpha for binary items only, and nothing of psych.
    if check not in (*checks.PSYCH, "item_statistics"):
        peers["Python mirt"] = checks.python_mirt
    peers = {name: partial(peer, check=check) for name, peer in peers.items()}
    ours, patience = partial(checks.ours, check=check), PATIENCE.get((check, shape), 4)
    return _row(f"Check {check}", shape, ours, peers, target, patience=patience)


def _python(*arguments):
    return partial(workloads.python, arguments=arguments)


SMALL, MEDIUM, LARGE = (810, 9, 4), (10_000, 20, 5), (100_000, 40, 5)
PATIENCE = {("dif", LARGE): 90, ("parallel_analysis", LARGE): 35}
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
    Row(
        "JPD, Gamma, 8,889 x 7",
        jpd.pain,
        partial(jpd.ours, **jpd.GAMMA),
        {"statsmodels": jpd.statsmodels},
        30,
        seconds=20,
    ),
    Row(
        "JPD with 50 bootstrap samples, against one plain run",
        jpd.pain,
        partial(jpd.ours, resamples=50, **jpd.GAMMA),
        {"statsmodels": jpd.statsmodels},
        0.5,
    ),
    Row(
        "JPD, PIG and binary, 912 x 6",
        jpd.service_use,
        partial(jpd.ours, **jpd.MIXED),
        {"R gamlss": jpd.gamlss},
        50,
    ),
    Row(
        "500 replications of 1,000 x 20 x 5, first call",
        workloads.replications,
        workloads.fit_many,
        {"Python mirt": workloads.mirt_many},
        15,
        cold=True,
    ),
    _row("Scale: graded", (100_000, 50, 5), c.jaxirt_fit, {}, None),
    _row("Scale: graded", (1_000_000, 50, 5), c.jaxirt_fit, {}, None),
    _row("Scale: graded", (10_000, 50, 5), c.jaxirt_fit, {}, None),
    _row("Scale: graded", (10_000, 500, 5), c.jaxirt_fit, {}, None),
    Row(
        "Scale: Rasch, a million answers to 20,000 items",
        workloads.sparse_answers,
        workloads.fit_sparse,
        {},
        None,
    ),
    _row("Scale: JPD, all orders", (10_000, 12, 5), jpd.ours, {}, None),
    Row(
        "Reading a CSV file, 1,000,000 x 50",
        partial(workloads.digits, 1_000_000, 50, 5),
        workloads.read,
        {"pandas.read_csv": workloads.read_csv},
        1 / 1.5,
        # The cost of fresh memory varies widely from call to call.
        seconds=20,
    ),
    _row(
        "Cold start: a process with one fit",
        SMALL,
        _python("-c", workloads.FIRST_FIT),
        {"Imports and one addition": _python("-c", workloads.BASELINE)},
        1 / 1.75,
        seconds=75,
    ),
    _row(
        "Cold start: jaxirt analyze",
        (3_000, 10, 5),
        _python("-m", "jaxirt", "analyze", "x.csv", "--out", "out", "--overwrite"),
        {},
        None,
    ),
    *(_check(name, (1_000, 20, 5), 1) for name in checks.R_CALLS),
    *(_check(name, LARGE, 5) for name in checks.R_CALLS),
]
