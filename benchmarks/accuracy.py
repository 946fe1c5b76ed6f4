"""The figures of accuracy in the manual. Run `python -m benchmarks.accuracy`."""

import warnings

import jaxirt
from benchmarks import data
from benchmarks.page import line


def coverage():
    study = jaxirt.study(jaxirt.fit(data.graded(10_000, 20, 5, 0)), 1000, 500)
    print(study.convergence(), study.summary().groupby("parameter")["coverage"].mean(), sep="\n")


def single_precision():
    line("Shape", "Log-likelihood", "Largest estimate", "Largest standard error")
    line("---", *["--:"] * 3)
    for shape in [(810, 9, 4), (10_000, 20, 5), (100_000, 40, 5)]:
        fits = [jaxirt.fit(data.graded(*shape, 0), precision=x) for x in ("float64", "float32")]
        double, single = (fit.parameters()[["estimate", "se"]] for fit in fits)
        errors = abs(fits[0].loglik - fits[1].loglik), *(double - single).abs().max()
        line(" x ".join(f"{n:,}" for n in shape), *(f"{error:.1g}" for error in errors))


if __name__ == "__main__":
    warnings.simplefilter("error", jaxirt.FitWarning)
    coverage()
    single_precision()
