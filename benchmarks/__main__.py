"""Runs the rows whose names hold any of the given words, and prints a Markdown table."""

import sys

from benchmarks.contenders import available
from benchmarks.page import begin, line, times_as_fast
from benchmarks.rows import ROWS
from benchmarks.timing import race, true_maximum


def report(row):
    runs = {"jaxirt": row.ours} | {name: x for name, x in row.peers.items() if available(name)}
    results = race(runs, row.data, row.patience, row.seconds)
    truth = true_maximum(row.truth, row.data) if row.truth else None
    ours = results["jaxirt"]
    if row.stated and len(results) > 1:
        name, multiple = row.stated
        stand_in = results.popitem()[1]
        times = [multiple * seconds for seconds in stand_in.times]
        results[f"{name} (stated)"] = stand_in._replace(first=None, times=times, megabytes=None)
    counted = ours._replace(times=[ours.first]) if row.cold else ours
    ratios = {name: counted.speed_up_over(x) for name, x in results.items() if name != "jaxirt"}
    bound = ">" * bool(ratios and results[min(ratios, key=ratios.get)].stopped)
    for name, result in results.items():
        over = ">" * result.stopped
        if name != "jaxirt":
            ratio = f"{over}{times_as_fast(ratios[name])}"
        else:
            ratio = (
                f"**{bound}{times_as_fast(min(ratios.values()))}** (target {row.target:.3g}x)"
                if ratios
                else ""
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
    begin()
    line("Work", "Library", "First call (s)", "Warm (s)", "Ratio", "Peak MB", "Log-lik. error")
    line("---", "---", *["--:"] * 5)
    for row in ROWS:
        if not words or any(word.lower() in row.name.lower() for word in words):
            report(row)


if __name__ == "__main__":
    main(sys.argv[1:])
