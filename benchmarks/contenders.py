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
    loglik: float | None
    stopped: bool = False


def available(name):
    if name.startswith("R "):
        check = ["Rscript", "-e", f"library({name[2:]})"]
        return shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode
    module = {"Python mirt": "mirt", "theta-irt": "theta", "statsmodels": "statsmodels"}.get(
        name, "jaxirt"
    )
    return importlib.util.find_spec(module) is not None


def jaxirt_fit(answers, **options):
    import jaxirt  # noqa: F401  (imported before the clock starts)

    return lambda: fitted(answers, **options).loglik


def fitted(answers, *, n_factors=1, n_groups=1, **options):
    import jaxirt

    if n_factors > 1:
        blocks = np.split(np.array([f"item{j + 1}" for j in range(answers.shape[1])]), n_factors)
        options["factors"] = {f"F{d + 1}": block.tolist() for d, block in enumerate(blocks)}
    if n_groups > 1:
        table = np.column_stack([answers, np.arange(len(answers)) % n_groups])
        answers = jaxirt.Responses(table, group=f"item{table.shape[1]}")
    fit = jaxirt.fit(answers, **options)
    assert fit.converged
    return fit


def jaxirt_surprisal(answers, **options):
    import jaxirt

    def call():
        assert jaxirt.fit_surprisal(answers, **options).converged

    return call


def jaxirt_errors(answers):
    import jaxirt

    return silent(jaxirt.fit(answers).parameters)


def jaxirt_scores(answers, method):
    import jaxirt

    fit = jaxirt.fit(answers[:20_000])
    return silent(lambda: fit.score(answers, method=method))


def mirt_fit(answers, model="GRM"):
    from mirt.estimation.priors import BetaPrior

    options = {"priors": {"guessing": BetaPrior(5, 17)}} if model == "3PL" else {}
    return lambda: mirt_model(answers, model, **options).log_likelihood


def mirt_factors(answers, n_factors):
    """At its default of 21 points a factor: 61 would take minutes."""
    import mirt  # noqa: F401

    size, names = answers.shape[1] // n_factors, [f"F{d + 1}" for d in range(n_factors)]
    lines = [f"{name} = {d * size + 1}-{(d + 1) * size}" for d, name in enumerate(names)]
    spec = "\n".join([*lines, "COV = " + "*".join(names)])
    return lambda: mirt_model(answers, spec=spec, n_quadpts=21).log_likelihood


def mirt_groups(answers):
    from mirt.multigroup import fit_multigroup

    groups = np.arange(len(answers)) % 2
    return lambda: fit_multigroup(answers, groups, "GRM", "strict", n_quadpts=61).log_likelihood


def mirt_errors(answers):
    """It computes them inside the fit, so this is one EM step with them less one without."""
    start = mirt_model(answers[:5000]).model.parameters

    def call():
        seconds = []
        for errors in (False, True):
            began = time.perf_counter()
            mirt_model(answers, start_values=start, max_iter=1, compute_standard_errors=errors)
            seconds.append(time.perf_counter() - began)
        return Timed(seconds[1] - seconds[0], None)

    return call


def mirt_scores(answers, method):
    import mirt

    fit = mirt_model(answers[:5000])
    return silent(lambda: mirt.fscores(fit, answers, method=method.upper(), n_quadpts=61))


def theta_fit(answers, model="2PL"):
    import theta

    return lambda: float(theta.fit(answers, model, priors=theta.Priors(c_a=5, c_b=17)).loglik)


def r_fit(answers, call="mirt(x, 1, 'graded', verbose = FALSE)"):
    return r_call(answers, f"extract.mirt({call}, 'logLik')")


def r_call(answers, call, setup=""):
    """Times the call inside R, after a small fit that loads its code."""
    script = f"""
        suppressMessages(library(mirt)); x <- read.csv("x.csv", header = FALSE)
        invisible(mirt(Science, 1, verbose = FALSE)); {setup}
        allowed <- as.numeric(Sys.getenv("SECONDS_ALLOWED"))
        seconds <- system.time(result <- try(local({{
            setTimeLimit(elapsed = allowed, transient = TRUE); {call}
        }}), silent = TRUE))[["elapsed"]]
        failed <- inherits(result, "try-error")
        if (failed && seconds < allowed) stop(result)
        cat(sprintf("\\n%f %f %d", seconds, if (is.numeric(result)) result[1] else 0, failed))"""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "x.csv"), answers, "%d", ",")
            Path(folder, "call.R").write_text(script)
            done = subprocess.run(["Rscript", "call.R"], cwd=folder, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        seconds, value, stopped = map(float, done.stdout.split()[-3:])
        return Timed(seconds, value, bool(stopped))

    return run


def mirt_model(answers, model="GRM", **options):
    import mirt

    settings = {"n_quadpts": 61, "accelerate": "squarem", "compute_standard_errors": False}
    return mirt.fit_mirt(answers, model, **settings | options)


def silent(function):
    def call():
        function()

    return call
