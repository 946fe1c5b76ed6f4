"""`study` and `bootstrap`: blocks of replications, each made, fitted, scored and checkpointed."""

import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np

from jaxirt.data.archive import intact, read_archive, write_archive
from jaxirt.data.codes import whole_number
from jaxirt.data.notices import notify, quietly
from jaxirt.fitting.precision import Precision, float64
from jaxirt.fitting.progress import progress
from jaxirt.fitting.results import Fit
from jaxirt.fitting.spreading import Spread, from_each_process
from jaxirt.fitting.studies import conditions, recovery
from jaxirt.fitting.studies.conditions import Condition
from jaxirt.fitting.studies.loop import estimates_of
from jaxirt.fitting.studies.many import require_any
from jaxirt.fitting.studies.outcomes import Recorded
from jaxirt.fitting.studies.stacks import Hardware
from jaxirt.fitting.studies.summaries import Cell, Study

# A block holds at most this many answers, and by default this many replications, unless an
# accelerator fits them side by side.
MAX_ANSWERS, BLOCK = 50_000_000, 100


def study(
    truth: Any,
    n: Any = 1000,
    replications: int = 500,
    *,
    model: Any = None,
    trait: Any = None,
    missing: Any = 0.0,
    statistic: Callable[[Fit], Any] | None = None,
    errors: bool = True,
    seed: int = 0,
    folder: str | os.PathLike | None = None,
    block: int | None = None,
    precision: Precision = "float64",
    devices: Sequence | None = None,
    **options: Any,
) -> Study:
    """Simulate, fit and score, over every combination of the conditions.

    Each of `truth`, `n`, `model`, `trait` and `missing` can be a list of levels, or a dict of named
    levels. Replication r of a condition is `simulate(truth, n, seed=(seed, r), ...)`, so all the
    fitted models see the same data.

    Args:
        truth: The parametric or surprisal fit to simulate from.
        n: As in `simulate`.
        replications: How many data sets each condition gets.
        model: What is fitted: a model as in `fit`, "surprisal", or a function from `Responses` to a
            fit. By default, the truth's own model. Further `options` go to each.
        trait: As in `simulate`.
        missing: As in `simulate`.
        statistic: A function of a fit that gives a number or a table, such as its scope, to be
            studied in place of the parameters.
        errors: Whether to compute standard errors, which coverage needs and which take most time.
        seed: Sets all the data.
        folder: Each finished block is kept here, and a second call goes on from them.
        block: The number of replications between checkpoints.
        precision: As in `fit`.
        devices: As in `fit_many`. If they belong to several processes, each takes its share of the
            blocks, and all must see the same `folder`.
    """
    cells = conditions.grid(truth, n, model, trait, missing, seed, statistic, options)
    return _run(cells, replications, errors, folder, block, precision, devices)


def bootstrap(
    fit: Fit,
    replications: int = 500,
    *,
    method: Literal["nonparametric", "parametric"] = "nonparametric",
    statistic: Callable[[Fit], Any] | None = None,
    seed: int = 0,
    folder: str | os.PathLike | None = None,
    block: int | None = None,
    precision: Precision = "float64",
    devices: Sequence | None = None,
    **options: Any,
) -> Study:
    """Refit a model to resampled people, or to answers simulated from it.

    In the result's `summary()`, `truth` is the fit's own estimate, `sd` its standard error, and
    `lower` and `upper` the percentile interval. Groups keep their sizes, and the parametric method
    keeps the pattern of missing answers. The other arguments are those of `study`.
    """
    if method not in ("nonparametric", "parametric"):
        raise ValueError(f'method must be "nonparametric" or "parametric", not {method!r}.')
    if not isinstance(fit, Fit) or fit.data is None:
        raise ValueError("The bootstrap needs a parametric or surprisal fit that has its data.")
    data = fit.data.unrolled()
    data = data.take((data.n_answers() > 0) & (data.row_weights() > 0))
    if method == "nonparametric":
        source = conditions.resampled(fit, data, seed)
    elif data.weights is not None:
        raise ValueError("Simulated people have no sampling weights. Use the nonparametric method.")
    else:
        membership = fit.coding.membership(data)
        membership = np.zeros(len(data), int) if membership is None else membership
        source = conditions.simulated(fit, membership, seed, None, fit.coding.options(data).T < 0)
    cell = Condition({}, fit, source, conditions.fitter(fit, None, options), statistic)
    return _run([cell], replications, False, folder, block, precision, devices)


@float64
def _run(
    cells: list[Condition],
    replications: int,
    errors: bool,
    folder: str | os.PathLike | None,
    block: int | None,
    precision: Precision,
    devices: Sequence | None,
) -> Study:
    hardware = Hardware.of(devices, None, precision)
    replications = whole_number("replications", replications)
    shared = devices is not None and Spread.of(devices).shared
    if shared and folder is None:
        raise ValueError("A study over several processes needs a folder that all of them see.")
    block = None if block is None else whole_number("block", block)
    # A statistic that cannot be computed should stop the study before the work, and not after.
    with quietly():
        truths = [estimates_of(cell.truth, False, cell.statistic)["estimate"] for cell in cells]
    names = ["" if folder is None else cell.fingerprint(errors, precision) for cell in cells]
    if shared and any(other != names for other in from_each_process(names)):
        raise ValueError("Every process must ask for the same study.")
    share = -(-replications // (jax.process_count() if shared else 1))
    work = [
        (number, rows)
        for number, cell in enumerate(cells)
        for rows in _cut(cell, replications, block or _usual_block(cell, share, hardware))
    ]

    def checkpoint(number: int, rows: range) -> Path:
        return Path(folder or "", f"{names[number]}-{rows.start}-{rows.stop}.jaxirt")

    if folder is not None:
        Path(folder).mkdir(parents=True, exist_ok=True)
    own, done = work[jax.process_index() :: jax.process_count()] if shared else work, {}
    with quietly(), progress("Replications", sum(len(rows) for _, rows in own)) as bar:
        for number, rows in own:
            if folder is None:
                done[number, rows] = _block(cells[number], rows, errors, hardware)
            elif not (path := checkpoint(number, rows)).exists():
                write_archive(path, "checkpoint", *_block(cells[number], rows, errors, hardware))
            bar.update(len(rows))
    if shared:
        from_each_process("finished")
    results = []
    for number, cell in enumerate(cells):
        parts, sums = [], []
        for key in (key for key in work if key[0] == number):
            meta, arrays = done[key] if folder is None else read_archive(checkpoint(*key))[1:]
            with intact(checkpoint(*key)):
                parts.append(Recorded.from_archive(meta, arrays))
                sums.append(arrays["sums"])
        outcomes, factors = Recorded.joined(parts), cell.truth.factors.names
        results.append(Cell(cell.labels, truths[number], factors, outcomes, np.concatenate(sums)))
    require_any(Recorded.joined([cell.outcomes for cell in results]))
    if failed := sum((cell.outcomes.trouble != "").sum() for cell in results):
        notify(
            f"{failed:,} of {replications * len(cells):,} replications have not converged, and are "
            "left out of the summaries. `status()` says why."
        )
    return Study(results)


def _usual_block(cell: Condition, share: int, hardware: Hardware) -> int:
    return share if cell.stacked and not hardware.on_cpu else min(share, BLOCK)


def _cut(cell: Condition, replications: int, most: int) -> list[range]:
    """Blocks of nearly equal size, none with too many replications or answers."""
    most = max(1, min(most, MAX_ANSWERS // cell.source(range(1))[0].answers.size))
    ends = np.linspace(0, replications, 1 + -(-replications // most)).round().astype(int)
    return [range(*pair) for pair in itertools.pairwise(ends)]


def _block(cell: Condition, rows: range, errors: bool, hardware: Hardware) -> tuple[dict, dict]:
    data, theta = cell.source(rows)
    outcomes = cell.fit(data, len(rows), hardware)
    meta, arrays = outcomes.to_archive(errors=errors)
    rebased = recovery.rebased(cell.truth, data, len(rows), meta["labels"])
    arrays |= {name: np.where(rebased, np.nan, arrays[name]) for name in ("estimates", "errors")}
    if theta is None:
        return meta, arrays | {"sums": np.zeros(0)}
    return meta, arrays | {"sums": recovery.error_sums(cell.truth, data, theta, outcomes.scores())}
