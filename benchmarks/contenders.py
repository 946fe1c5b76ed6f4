"""Each library's public call, at its fastest accurate setting, with standard errors off.

A contender takes the data, does whatever is not to be timed, and returns the call that is. That
call returns a log-likelihood, or None, or a `Timed` if it kept its own clock.
"""

import importlib.util
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Timed(NamedTuple):
    seconds: float
    loglik: float


def available(name):
    if name == "R mirt":
        check = ["Rscript", "-e", "library(mirt)"]
        return shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode
    module = {"Python mirt": "mirt", "theta-irt": "theta"}.get(name, "jaxirt")
    return importlib.util.find_spec(module) is not None


def jaxirt_fit(answers, **options):
    import jaxirt

    def call():
        fit = jaxirt.fit(answers, **options)
        assert fit.converged
        return fit.loglik

    return call


def jaxirt_surprisal(answers, **options):
    import jaxirt

    def call():
        assert jaxirt.fit_surprisal(answers, **options).converged

    return call


def jaxirt_errors(answers):
    import jaxirt

    return _silent(jaxirt.fit(answers).parameters)


def jaxirt_scores(answers, method):
    import jaxirt

    fit = jaxirt.fit(answers[:20_000])
    return _silent(lambda: fit.score(answers, method=method))


def mirt_fit(answers, model="GRM"):
    import mirt  # noqa: F401  (imported before the clock starts)

    return lambda: _mirt(answers, model).log_likelihood


def mirt_errors(answers):
    """It computes them inside the fit, so this is one EM step with them less one without."""
    start = _mirt(answers[:5000]).model.parameters

    def call():
        seconds = []
        for errors in (False, True):
            began = time.perf_counter()
            _mirt(answers, start_values=start, max_iter=1, compute_standard_errors=errors)
            seconds.append(time.perf_counter() - began)
        return Timed(seconds[1] - seconds[0], None)

    return call


def mirt_scores(answers, method):
    import mirt

    fit = _mirt(answers[:5000])
    return _silent(lambda: mirt.fscores(fit, answers, method=method.upper(), n_quadpts=61))


def theta_fit(answers):
    import theta

    return lambda: float(theta.fit(answers, "2PL").loglik)


def r_fit(answers, call="mirt(x, 1, 'graded', verbose = FALSE)"):
    """Times the call inside R, after a small fit that loads its code."""
    script = f"""
        suppressMessages(library(mirt)); x <- read.csv(commandArgs(TRUE)[1], header = FALSE)
        invisible(mirt(Science, 1, verbose = FALSE))
        seconds <- system.time(fit <- {call})[["elapsed"]]
        cat(sprintf("\\n%f %f", seconds, extract.mirt(fit, "logLik")))"""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "x.csv"), answers, "%d", ",")
            Path(folder, "fit.R").write_text(script)
            printed = subprocess.check_output(["Rscript", "fit.R", "x.csv"], cwd=folder, text=True)
        return Timed(*map(float, printed.split()[-2:]))

    return run


def _mirt(answers, model="GRM", **options):
    import mirt

    settings = {"n_quadpts": 61, "accelerate": "squarem", "compute_standard_errors": False}
    return mirt.fit_mirt(answers, model, **settings | options)


def _silent(function):
    def call():
        function()

    return call
