"""A likelihood pass as a share of the machine's matrix peak. Run `python -m benchmarks.passes`.

The work counted is that of the two one-hot products, even where bundles do it in fewer operations.
"""

import time
import timeit
from functools import partial

import jax
import numpy as np

import jaxirt
from benchmarks import data
from benchmarks.page import line
from jaxirt.fitting import engine

SHAPES = [(10_000, 20, 5), (100_000, 40, 5), (100_000, 50, 2), (1_000_000, 50, 5)]
SECONDS = 5


def fastest(*calls):
    """Each call's least time. They take turns, so that a slow spell hits them all."""
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < 4 or time.perf_counter() < end:
        times.append([timeit.timeit(call, number=1) for call in calls])
    return np.min(times, axis=0)


def peak():
    """Operations a second in a large float64 product, by the faster of JAX and NumPy."""
    square = np.random.default_rng(0).random((2048, 2048))
    with jax.enable_x64(True):
        product, held = jax.jit(jax.numpy.matmul), jax.device_put(square)
        (on_device,) = fastest(lambda: product(held, held).block_until_ready())
    return 2 * 2048**3 / min(on_device, *fastest(lambda: square @ square))


def main():
    best = peak()
    print(f"Matrix peak: {best / 1e9:.0f} GFLOP/s\n")
    line("Shape", "Nodes", "Passes in a fit", "One pass (ms)", "Share of peak")
    line("---", *["--:"] * 4)
    for shape in SHAPES:
        estimate = jaxirt.fit(data.graded(*shape, 0)).estimate
        # From this far out no run converges, and the difference leaves out the metric.
        run = partial(engine.run, estimate.problem, estimate.u / 2, first=False)
        one, four = fastest(partial(run, 1), partial(run, 4))
        assert run(4).solution.evaluations == 4
        each, nodes = (four - one) / 3, estimate.plan.size
        work = 4 * shape[0] * shape[1] * (shape[2] - 1) * nodes
        cells = nodes, estimate.passes, f"{1e3 * each:.3g}", f"{work / each / best:.0%}"
        line(" x ".join(f"{n:,}" for n in shape), *map(str, cells))


if __name__ == "__main__":
    main()
