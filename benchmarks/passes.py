"""A likelihood pass as a share of the machine's matrix peak. Run `python -m benchmarks.passes`."""

import timeit

import jax
import numpy as np

import jaxirt
from benchmarks import data
from benchmarks.page import line
from jaxirt.fitting import engine

SHAPES = [(10_000, 20, 5), (100_000, 40, 5), (100_000, 50, 2), (1_000_000, 50, 5)]


def seconds(function, *arguments):
    return min(
        timeit.repeat(lambda: jax.block_until_ready(function(*arguments)), number=1, repeat=4)
    )


def peak():
    """Operations a second in a large float64 product, by the faster of JAX and NumPy."""
    square = np.random.default_rng(0).random((2048, 2048))
    with jax.enable_x64(True):
        on_device = seconds(jax.jit(jax.numpy.matmul), *[jax.device_put(square)] * 2)
    return 2 * 2048**3 / min(on_device, seconds(np.matmul, square, square))


def main():
    best = peak()
    print(f"Matrix peak: {best / 1e9:.0f} GFLOP/s\n")
    line("Shape", "Nodes", "Passes in a fit", "One pass (ms)", "Share of peak")
    line("---", *["--:"] * 4)
    for shape in SHAPES:
        estimate = jaxirt.fit(data.graded(*shape, 0)).estimate
        # From this far out no run converges, and the difference leaves out the metric.
        one, three = (seconds(engine.run, estimate.problem, estimate.u / 2, n) for n in (1, 3))
        each, nodes = (three - one) / 2, estimate.plan.size
        work = 4 * shape[0] * estimate.problem.data.column_item.size * nodes
        cells = nodes, estimate.passes, f"{1e3 * each:.3g}", f"{work / each / best:.0%}"
        line(" x ".join(f"{n:,}" for n in shape), *map(str, cells))


if __name__ == "__main__":
    main()
