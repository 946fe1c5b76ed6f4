"""Every public call, for the sweep."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import checks, contenders, data

N_ITEMS = 14


class Call(NamedTuple):
    """`ours` takes a `Scene` whose attribute `needs` is ready.

    A `heavy` call makes many fits, and so takes up to minutes on a million people.
    """

    ours: Callable
    needs: str = "table"
    peer: Callable | None = None
    heavy: bool = False


def answers(n_persons, kind, seed):
    """Items of six options, or if "uneven" two to six. If "missing", a tenth of answers are -1."""
    x = data.graded(n_persons, N_ITEMS, 6, seed)
    if kind == "uneven":
        x = x * np.resize([2, 3, 4, 5, 6], N_ITEMS) // 6
    if kind == "missing":
        x[np.random.default_rng(seed).random(x.shape) < 0.1] = -1
    return x


class Scene:
    """One data set, and the fits that calls start from."""

    def __init__(self, x, folder):
        import jaxirt

        self.jaxirt, self.folder = jaxirt, Path(tempfile.mkdtemp(dir=folder))
        self.array = np.where(x < 0, np.nan, x) if x.min() < 0 else x
        self.table = pd.DataFrame(self.array).add_prefix("q")
        self.few = self.table.iloc[:, :5]

    @functools.cached_property
    def fit(self):
        return self.jaxirt.fit(self.table)

    @functools.cached_property
    def curves(self):
        return self.jaxirt.fit_surprisal(self.table)

    @functools.cached_property
    def jpd(self):
        return self.jaxirt.fit_jpd(self.few)

    @functools.cached_property
    def file(self):
        self.table.astype("Int8").to_csv(self.folder / "x.csv", index=False)
        return self.folder / "x.csv"

    @functools.cached_property
    def model_and_file(self):
        self.fit.save(self.folder / "graded.jaxirt")
        return self.folder / "graded.jaxirt", self.file

    def command(self, *arguments):
        """A fresh process, with a cache that every scene shares."""
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder.parent)}
        command = [sys.executable, "-m", "jaxirt", *arguments]
        subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, check=True)


def _plain(name, heavy=False):
    return Call(lambda s: getattr(s.jaxirt, name)(s.table), heavy=heavy)


def _check(name):
    return Call(lambda s: getattr(s.fit, name)(), "fit", partial(checks.python_mirt, check=name))


def _scores(method):
    peer = partial(contenders.mirt_scores, method=method)
    return Call(lambda s: s.fit.score(s.array, method=method), "fit", peer)


def _saved(s):
    s.fit.save(s.folder / "m.jaxirt")
    s.jaxirt.load(s.folder / "m.jaxirt")


def _halves(s):
    return s.table.assign(half=np.arange(len(s.table)) % 2)


CALLS = {
    "read": Call(lambda s: s.jaxirt.read(s.file), "file"),
    "fit, graded": Call(lambda s: s.fit, peer=contenders.mirt_fit),
    "fit, gpcm": Call(
        lambda s: s.jaxirt.fit(s.table, "gpcm"), peer=partial(contenders.mirt_fit, model="GPCM")
    ),
    "parameters": Call(lambda s: s.fit.parameters(), "fit", contenders.mirt_errors),
    **{f"score, {method}": _scores(method) for method in ("eap", "map", "ml", "wle")},
    "plausible_values": Call(lambda s: s.fit.plausible_values(), "fit"),
    "log_likelihood": Call(lambda s: s.fit.log_likelihood(s.table), "fit"),
    "information, scope, bands": Call(
        lambda s: (s.fit.information([0.0]), s.fit.scope(), s.fit.bands()), "fit"
    ),
    **{
        name: _check(name)
        for name in (
            "model_fit",
            "item_fit",
            "person_fit",
            "local_dependence",
            "reliability",
            "sum_score_table",
        )
    },
    "save and load": Call(_saved, "fit"),
    "simulate": Call(lambda s: s.jaxirt.simulate(s.fit, len(s.table)), "fit"),
    **{
        name: _plain(name)
        for name in (
            "item_statistics",
            "option_counts",
            "polychoric",
            "eigenvalues",
            "internal_consistency",
            "kmo",
            "bartlett",
            "factor_scores",
            "mutual_entropy",
        )
    },
    "polyserial": Call(lambda s: s.jaxirt.polyserial(s.table, s.table.sum(axis=1))),
    "parallel_analysis": _plain("parallel_analysis", heavy=True),
    "dif": Call(lambda s: s.jaxirt.dif(_halves(s), group="half"), heavy=True),
    "fit_surprisal": Call(lambda s: s.curves, heavy=True),
    "fit_surprisal, cycle": Call(lambda s: s.jaxirt.fit_surprisal(s.table, method="cycle")),
    "score, index": Call(lambda s: s.fit.score(method="index"), "fit"),
    "cross_validate": _plain("cross_validate", heavy=True),
    "mutual_entropy_test, 99 draws": Call(
        lambda s: s.jaxirt.mutual_entropy_test(s.table, by=s.fit, replications=99),
        "fit",
        heavy=True,
    ),
    "fit_jpd, 5 columns": Call(lambda s: s.jpd.score()),
    "compare_scores": Call(
        lambda s: s.jaxirt.compare_scores({"sum": s.few.sum(axis=1), "fit": s.fit.score()}, s.few),
        "fit",
    ),
    "study, 16 replications": Call(
        lambda s: s.jaxirt.study(s.fit, len(s.table), 16), "fit", heavy=True
    ),
    "bootstrap, 16 replications": Call(lambda s: s.jaxirt.bootstrap(s.fit, 16), "fit", heavy=True),
    "plot.probability": Call(lambda s: s.jaxirt.plot.probability(s.fit), "fit"),
    "jaxirt analyze": Call(
        lambda s: s.command("analyze", "x.csv", "--out", "a"), "file", heavy=True
    ),
    "jaxirt score": Call(
        lambda s: s.command("score", *s.model_and_file), "model_and_file", heavy=True
    ),
    "jaxirt jpd": Call(
        lambda s: s.command("jpd", "x.csv", "--items", "q0,q1,q2,q3,q4", "--out", "j"),
        "file",
        heavy=True,
    ),
}
