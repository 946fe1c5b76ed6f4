"""Contenders for whole jobs: replications, sparse data, reading a file, and fresh processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.contenders import Timed, mirt_model, silent

BASELINE = "import jax, equinox, optax, pandas; jax.jit(lambda x: x + 1)(1.0)"
FIRST_FIT = "import jaxirt, pandas; assert jaxirt.fit(pandas.read_csv('x.csv')).converged"
# A peer fits one replication in so many, and its time is scaled up.
EVERY = 10

_scratch = tempfile.TemporaryDirectory()


def replications(seed):
    return np.stack([data.graded(1000, 20, 5, (seed, r)) for r in range(500)])


def fit_many(stack):
    import jaxirt

    def call():
        assert jaxirt.fit_many(stack).converged.all()

    return call


def mirt_many(stack):
    mirt_model(stack[1])

    def call():
        began = time.perf_counter()
        for answers in stack[::EVERY]:
            mirt_model(answers)
        return Timed(EVERY * (time.perf_counter() - began), None)

    return call


def sparse_answers(seed):
    """Each of 20,000 people answers 50 of 20,000 Rasch items."""
    random = np.random.default_rng(seed)
    item = np.concatenate([random.choice(20_000, 50, replace=False) for _ in range(20_000)])
    person, (theta, ease) = np.arange(20_000).repeat(50), random.normal(size=(2, 20_000))
    right = theta[person] + ease[item] / 2 + random.logistic(size=len(item)) > 0
    return pd.DataFrame({"id": person, "item": item, "resp": right.astype(int)})


def fit_sparse(table):
    import jaxirt

    def call():
        assert jaxirt.fit(jaxirt.Responses.from_long(table), "rasch").converged

    return call


def digits(n_persons, n_items, n_options, seed):
    return np.random.default_rng(seed).integers(n_options, size=(n_persons, n_items), dtype=np.int8)


def read(answers):
    import jaxirt

    path = _as_csv(answers)
    return silent(lambda: jaxirt.read(path))


def read_csv(answers):
    path = _as_csv(answers)
    return silent(lambda: pd.read_csv(path))


def python(answers, arguments):
    """A fresh process beside the answers in `x.csv`. The command line gets an empty cache."""
    folder = _as_csv(answers).parent
    settings = {"cwd": folder, "env": os.environ | {"XDG_CACHE_HOME": str(folder)}}
    command = [sys.executable, *arguments]
    return silent(lambda: subprocess.run(command, check=True, capture_output=True, **settings))


def _as_csv(answers):
    """Single digits, written as bytes because `to_csv` would take longer than the benchmark."""
    text = np.full((*answers.shape, 2), ord(","), np.uint8)
    text[..., 0], text[:, -1, 1] = answers + ord("0"), ord("\n")
    header = ",".join(f"q{j + 1}" for j in range(answers.shape[1])) + "\n"
    path = Path(_scratch.name, "x.csv")
    path.write_bytes(header.encode() + text.tobytes())
    return path
