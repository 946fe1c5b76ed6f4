"""Runs the rows whose names hold any of the given words, and prints a Markdown table."""

import importlib.metadata
import os
import platform
import sys

from benchmarks.contenders import available
from benchmarks.rows import ROWS
from benchmarks.timing import race, true_maximum


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def report(row):
    runs = {"jaxirt": row.ours} | {name: x for name, x in row.peers.items() if available(name)}
    results = race(runs, row.data, row.patience)
    truth = true_maximum(row.truth, row.data) if row.truth else None
    ours = results["jaxirt"]
    if row.stated and len(results) > 1:
        name, multiple = row.stated
        stand_in = results.popitem()[1]
        times = [multiple * seconds for seconds in stand_in.times]
        results[f"{name} (stated)"] = stand_in._replace(first=None, times=times, megabytes=None)
    ratios = {name: ours.speed_up_over(x) for name, x in results.items() if name != "jaxirt"}
    bound = ">" * bool(ratios and results[min(ratios, key=ratios.get)].stopped)
    for name, result in results.items():
        over = ">" * result.stopped
        if name != "jaxirt":
            ratio = f"{over}{ratios[name]:.1f}x"
        else:
            ratio = (
                f"**{bound}{min(ratios.values()):.1f}x** (target {row.target}x)" if ratios else ""
            )
        line(
            row.name if name == "jaxirt" else "",
            name,
            f"{result.first:.3g}" if result.first and not over else "",
            f"{over}{result.warm:.3g}",
            ratio,
            f"{result.megabytes:,.0f}" if result.megabytes else "",
            f"{result.loglik - truth:.2g}" if truth and not over else "",
        )


def main(words):
    # These slow a current NumPy, and a cache would hide the first call's compilation.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR"):
        os.environ.pop(variable, None)
    installed = {x.name: x.version for x in importlib.metadata.distributions()}
    versions = [f"{name} {installed.get(name, 'absent')}" for name in ("jax", "mirt", "theta-irt")]
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()},",
        end=" ",
    )
    print(", ".join(versions), end="\n\n")
    line("Work", "Library", "First call (s)", "Warm (s)", "Ratio", "Peak MB", "Log-lik. error")
    line("---", "---", *["--:"] * 5)
    for row in ROWS:
        if not words or any(word.lower() in row.name.lower() for word in words):
            report(row)


if __name__ == "__main__":
    main(sys.argv[1:])
