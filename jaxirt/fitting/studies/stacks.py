"""Running one compiled function over a stack of data sets, on every device."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxirt import core
from jaxirt.data.codes import whole_number
from jaxirt.data.packing import Packed, pack
from jaxirt.data.threads import CORES, threaded
from jaxirt.fitting.precision import Precision, float64, is_single
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.spreading import Spread

# A CPU's call takes this many data sets in turn, and each core makes calls of its own.
IN_TURN = 8


class Hardware(NamedTuple):
    """This process's devices, how many data sets each fits side by side, and in what precision.

    A `brief` job would spend longer on a thorough compilation than that would save.
    """

    devices: tuple
    batch_size: int | None
    precision: Precision
    brief: bool = False

    @classmethod
    def of(cls, devices: Sequence | None, batch_size: int | None, precision: Precision) -> Hardware:
        own = jax.local_devices() if devices is None else Spread.of(devices).own
        size = None if batch_size is None else whole_number("batch_size", batch_size)
        is_single(precision)
        return cls(tuple(own), size, precision)

    def __reduce__(self) -> tuple:
        """Devices belong to their process, so a copy takes those of the one that it arrives in."""
        return Hardware.of, (None, self.batch_size, self.precision)

    @property
    def on_cpu(self) -> bool:
        return self.devices[0].platform == "cpu"

    def side_by_side(self, n_sets: int, bytes_each: float) -> int | None:
        """An accelerator takes as many as fit in a quarter of its memory, and a CPU one."""
        if self.batch_size or self.on_cpu:
            return self.batch_size
        room = (self.devices[0].memory_stats() or {}).get("bytes_limit", 8e9) / 4
        return 2 ** int(np.log2(max(1, min(room / bytes_each, 2 * n_sets / len(self.devices) - 1))))


@dataclasses.dataclass(frozen=True)
class Stack:
    """Option numbers by replication, item and person. Every replication has the same groups."""

    options: np.ndarray
    weights: np.ndarray
    n_options: np.ndarray
    membership: np.ndarray | None
    hardware: Hardware

    def packed(self, rows: np.ndarray) -> Packed:
        n_groups = 1 if self.membership is None else self.membership.max() + 1
        options, weights = self.options[rows], self.weights[rows]
        packed = pack(
            options, self.n_options, weights, membership=self.membership, n_groups=n_groups
        )
        return packed._replace(
            patterns=dataclasses.replace(packed.patterns, single=is_single(self.hardware.precision))
        )

    @float64
    def map(
        self,
        function: Callable,
        rows: np.ndarray,
        own: Callable[[np.ndarray], Any],
        shared: Any,
        then: Callable[[np.ndarray, Any], Any] = lambda _, results: results,
    ) -> Any:
        """Stack `function(patterns, wanted, own(row), shared)` over the rows.

        Calls all have one size, so the last is filled up with rows that are not `wanted`. `then`
        reduces a call's results on the host. `float64` here holds BLAS to one thread between the
        calls too, which overlap.
        """
        devices, on_cpu = self.hardware.devices, self.hardware.on_cpu
        width = self.hardware.side_by_side(len(self.options), self._bytes_each())
        size, mesh = len(devices) * (width or IN_TURN), Mesh(np.array(devices), "replications")

        def call(first: int) -> Any:
            wanted = rows[first : first + size]
            filled = np.resize(wanted, size)
            patterns = self.packed(filled).patterns
            stacked, common = eqx.partition(patterns, lambda x: x.ndim > 1)
            each = stacked, np.arange(size) < len(wanted), own(filled)
            results = _PROGRAMS[self.hardware.brief](function, mesh, width, each, (common, shared))
            return then(wanted, jax.tree.map(lambda x: x[: len(wanted)], results))

        # On an accelerator, one thread packs while the other's call runs. Side by side on a CPU,
        # a call uses every core itself, and two at once can deadlock in XLA's batched LAPACK.
        threads = 2 if not on_cpu else 1 if width else CORES // len(devices)
        parts = list(threaded(call, range(0, len(rows), size), threads=threads))
        return jax.tree.map(lambda *x: np.concatenate(x), *parts)

    def _bytes_each(self) -> float:
        """Roughly, for the hungriest function: the observed information."""
        (_, n_items, n_persons), width = self.options.shape, int(self.n_options.max())
        size = n_items * width
        return 8.0 * (
            min(n_persons, 2048) * (size * (width + 4) + 800) + size * (8 * size + 600 * width)
        )


def _mapped(function: Callable, mesh: Mesh, width: int | None, each: Any, common: Any) -> Any:
    def on_device(each: Any, common: Any) -> Any:
        def one(arguments: Any) -> Any:
            data: core.Patterns = eqx.combine(arguments[0], common[0])
            return function(data, *arguments[1:], common[1])

        return jax.lax.map(one, each) if width is None else jax.vmap(one)(each)

    split = PartitionSpec("replications")
    specs = {"in_specs": (split, PartitionSpec()), "out_specs": split}
    return jax.shard_map(on_device, mesh=mesh, check_vma=False, **specs)(each, common)


_PROGRAMS = {brief: compiled(_mapped, hot=not brief) for brief in (False, True)}
