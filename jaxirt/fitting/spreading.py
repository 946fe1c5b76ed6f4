"""The people of one fit, spread over devices and processes."""

import copy
import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxirt import core
from jaxirt.core.forms.form import MISSING
from jaxirt.data.codes import in_order
from jaxirt.data.coding import Coding
from jaxirt.data.packing import pack
from jaxirt.data.responses import Responses


def from_each_process(value: Any) -> list:
    """Every process's value, which JSON must be able to hold."""
    raw = np.frombuffer(json.dumps(value).encode(), np.uint8)
    sizes = np.ravel(multihost_utils.process_allgather(np.array(len(raw))))
    padded = multihost_utils.process_allgather(np.pad(raw, (0, sizes.max() - len(raw))))
    return [json.loads(row[:size].tobytes()) for row, size in zip(padded, sizes, strict=True)]


@dataclasses.dataclass(frozen=True)
class Spread:
    """Each device works on its own share of its process's rows, and the sums are joined."""

    mesh: Mesh

    @classmethod
    def of(cls, devices: Sequence) -> Spread:
        if not len(devices) or not all(isinstance(device, jax.Device) for device in devices):
            raise ValueError("devices must be a list of JAX devices, such as jax.devices().")
        ordered = sorted(set(devices), key=lambda device: (device.process_index, device.id))
        spread = cls(Mesh(np.array(ordered), "persons"))
        if not spread.own or (spread.shared and len(ordered) < jax.device_count()):
            raise ValueError("devices must be this process's own, or all of jax.devices().")
        return spread

    @property
    def own(self) -> list:
        """This process's devices."""
        return [x for x in self.mesh.devices.flat if x.process_index == jax.process_index()]

    @property
    def shared(self) -> bool:
        """Whether other processes take part."""
        return len(self.own) < self.mesh.devices.size

    def witnesses(self, data: Responses) -> Responses:
        """A few rows in which each group gives every answer that it gives in any process.

        All processes decide on options and constraints from these, and so decide alike.
        """
        if not self.shared:
            return data
        counted, membership = data.row_weights() > 0, _membership(data)
        chosen = [
            [label, j, data.codes[name][number]]
            for g, label in enumerate(data.groups or [None])
            for j, name in enumerate(data.items)
            for number in np.unique(data.answers[j, counted & (membership == g)])
            if number != MISSING
        ]
        declared = data.items, data.roles, data.categories, data.reverse, data.key
        reports = self._gather([repr(declared), chosen])
        if len({report[0] for report in reports}) > 1:
            raise ValueError("Every process must read the same items, with the same options.")
        rows = list({tuple(row) for _, own in reports for row in own})
        few = copy.copy(data)
        few.frequency = few.weights = None
        few.codes = {
            name: in_order({code for _, i, code in rows if i == j}, data.categories.get(name))
            for j, name in enumerate(data.items)
        }
        few.ids, few.answers = (
            data.ids[[0] * len(rows)],
            np.full((len(data.items), len(rows)), -1, np.int8),
        )
        for row, (_, j, code) in enumerate(rows):
            few.answers[j, row] = few.codes[data.items[j]].index(code)
        if data.groups:
            orders = {tuple(order) for order in self._gather(data.groups)}
            few.groups = data.groups if len(orders) == 1 else in_order(set().union(*orders))
            few.membership = np.array([few.groups.index(label) for label, _, _ in rows])
        return few

    def patterns(
        self, coding: Coding, data: Responses, *, narrow: bool
    ) -> tuple[core.Patterns, Any]:
        """Everyone's patterns, sharded by person, and their squared sampling weights if any."""
        options, weights = coding.options(data), data.row_weights(total=self._total)
        membership, n_groups = coding.membership(data), len(coding.groups)
        membership = np.zeros(len(data), int) if membership is None else membership
        n_shares = len(self.own)
        by_group = [
            np.array_split(np.flatnonzero(membership == g), n_shares) for g in range(n_groups)
        ]
        # Rows of no weight give every share the same layout and the same one-hot columns.
        lengths: Any = 1 + np.max(self._gather([len(shares[0]) for shares in by_group]), axis=0)
        filler = np.min(self._gather(options.min(1).clip(max=0).tolist()), axis=0)
        options, weights = np.column_stack([options, filler.astype(np.int8)]), np.append(weights, 0)
        squares, parts, squared = weights**2 / np.append(data.counts(), 1).clip(min=1), [], []
        for share in zip(*by_group, strict=True):
            rows = np.concatenate(
                [
                    np.pad(x, (0, n - len(x)), constant_values=-1)
                    for x, n in zip(share, lengths, strict=True)
                ]
            )
            part, position = pack(
                options[:, rows],
                coding.n_options,
                weights[rows],
                membership=np.arange(n_groups).repeat(lengths),
                n_groups=n_groups,
                merge=False,
                narrow=narrow,
            )
            parts.append(part)
            squared.append(np.bincount(position, squares[rows], part.weights.size))
        patterns = dataclasses.replace(
            parts[0],
            answers=self._sharded([part.answers for part in parts]),
            weights=self._sharded([part.weights for part in parts]),
            size=self._total(sum(part.size for part in parts)),
            answered=self._total(sum(part.answered for part in parts)),
        )
        if data.weights is None:
            return patterns, None
        return patterns, self._sharded([x.reshape(parts[0].weights.shape) for x in squared])

    def _sharded(self, parts: list) -> jax.Array:
        """Join arrays along their last axis, each part on its own device."""
        sharding = NamedSharding(self.mesh, PartitionSpec(*[None] * (parts[0].ndim - 1), "persons"))
        shape = (*parts[0].shape[:-1], parts[0].shape[-1] * self.mesh.size)
        placed = jax.device_put(parts, self.own)
        return jax.make_array_from_single_device_arrays(shape, sharding, placed)

    def _total(self, values: Any) -> Any:
        return np.sum(self._gather(np.asarray(values).tolist()), axis=0)

    def _gather(self, value: Any) -> list:
        return from_each_process(value) if self.shared else [value]


def _membership(data: Responses) -> np.ndarray:
    return np.zeros(len(data), int) if data.membership is None else data.membership
