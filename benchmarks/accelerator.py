"""The work that is meant for a GPU, and some of the other rows. Run `make bench-gpu EXTRA=cuda`.

`python -m benchmarks.accelerator [WORD ...]` runs the rows whose names hold a word.
"""

import statistics
import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import contenders, workloads
from benchmarks.page import begin, line
from benchmarks.rows import ROWS, Row
from jaxirt import core

WARM_CALLS = 3
SHARED = (
    "Graded, 810",
    "Graded, 100,000",
    "Three factors",
    "Standard errors",
    "EAP scores",
    "Surprisal cycle, 10,000",
    "Marginal splines",
    "JPD, Gamma",
)


@partial(jax.jit, static_argnums=0)
def graded(shape, seed):
    """Five options, by the model of `data.graded`. NumPy would take longer than the benchmark."""
    keys, n_items = jax.random.split(jax.random.key(seed), 4), shape[-1]
    slope = jax.random.uniform(keys[0], (n_items,), minval=0.8, maxval=2.2)
    thresholds = jax.random.normal(keys[1], (n_items, 1)) / 2 + jnp.linspace(-1.5, 1.5, 4)
    theta = jax.random.normal(keys[2], (*shape[:-1], 1))
    felt = theta + jax.random.logistic(keys[3], shape) / slope
    return (felt[..., None] > thresholds).sum(-1, dtype=jnp.int8)


def on_host(shape, dtype, seed):
    return np.asarray(graded(shape, seed)).astype(dtype)


def core_fit(answers):
    """From answers on the device, with starting values, on 64 nodes that nothing verifies."""

    def call():
        with jax.enable_x64(True):
            assert _calibrated(answers, core.normal_grid(64)).converged

    return call


@jax.jit
def _calibrated(answers, grid):
    data = core.patterns(answers, 5, chunk_size=65_536)
    start = core.moment_start(data, jnp.ones((answers.shape[1], 5), bool))
    return core.calibrate(core.Model.standard(core.Graded.initial(start)), data, grid)[1]


def _own(name, data, ours, seconds=None):
    return Row(name, data, ours, {}, seconds)


LARGE, MANY = (10_000_000, 50), (10_000, 1_000, 20)
OWN = [
    _own("10,000,000 x 50 x 5, on the device", partial(graded, LARGE), core_fit, 2),
    _own("10,000,000 x 50 x 5, from NumPy", partial(on_host, LARGE, "i1"), contenders.jaxirt_fit),
    _own(
        "10,000 replications of 1,000 x 20 x 5", partial(on_host, MANY, int), workloads.fit_many, 3
    ),
]


def seconds(row, seed):
    call = row.ours(jax.block_until_ready(row.data(seed)))
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def main(words):
    begin()
    line("Work", "First call (s)", "Warm (s)", "Target (s)")
    line("---", *["--:"] * 3)
    for row in [*OWN, *(row._replace(target=None) for row in ROWS if row.name.startswith(SHARED))]:
        if not words or any(word in row.name for word in words):
            first, *warm = (seconds(row, seed) for seed in range(1 + WARM_CALLS))
            line(row.name, f"{first:.3g}", f"{statistics.median(warm):.3g}", f"{row.target or ''}")


if __name__ == "__main__":
    main(sys.argv[1:])
