"""Which rule integrates a model, at what size, and what comes next if it is too coarse."""

import abc
import dataclasses
import functools
import math
from typing import Any

import equinox as eqx
import jax
import numpy as np
import scipy
from jaxtyping import Array
lazy from scipy.stats import qmc

from jaxirt import core
from jaxirt.core.quadrature import span
from jaxirt.data.packing import n_persons
from jaxirt.fitting import grids
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.slots import Slots

# Nodes along each axis when there are several, and the most nodes of each kind of product.
AXIS_SIZES = (12, 16, 20, 24, 32, 48, 64, 96, 128)
MAX_PRODUCT, MAX_FACTORISED = 120_000, 3_500_000
MAX_POINTS = 2048


class Plan(abc.ABC):
    """`size` is the number of nodes along an axis, or of points for each person."""

    dims: int
    size: int

    @abc.abstractmethod
    def rule(self, model: core.Model, data: core.Patterns, *, twin: bool = False) -> core.Rule:
        """The rule or its twin, which has the same shape and other errors."""

    @abc.abstractmethod
    def finer(self, model: core.Model) -> Plan | None:
        """What to try when the rule and its twin disagree."""

    def agreement(
        self, value: Any, check: core.Solution, data: core.Patterns, n_free: int
    ) -> tuple[Any, Any]:
        """The log-likelihood's error, given a pass on the twin, and whether the rule will do."""
        error = np.abs(check.value - value) / 2
        max_error, max_gain = self.tolerances(n_persons(data), n_free)
        # Errors of opposite sign can cancel in the value, but not in every entry of the gradient.
        return error, (error <= max_error + data.rounding * np.abs(value)) & (
            check.gain <= max_gain
        )

    def tolerances(self, n: float, n_free: int) -> tuple[float, float]:
        """The accepted error of the log-likelihood, and gain of a step on the twin, in nats."""
        if self.dims <= 3:
            return 0.004, min(0.004, 1e-7 * n * self.dims**3)
        # A gain of 0.002 a parameter is a move of a sixteenth of its standard error.
        return max(0.25, 0.005 * math.sqrt(n)), 0.002 * n_free

    def probe(self) -> core.Grid:
        """Points for the optimiser's metric."""
        if self.dims == 1:
            return grids.grid(min(self.size * 5 // 12 + 4, 64), 0.0, 5.0)
        return _symmetric_points(64, self.dims)


@dataclasses.dataclass(frozen=True)
class Line(Plan):
    """`longest` is the most items that anybody answered, if that is far from all."""

    size: int
    longest: int | None = None
    dims = 1

    def rule(self, model: core.Model, data: core.Patterns, *, twin: bool = False) -> core.Rule:
        return grids.grid(self.size, twin / 2)

    def finer(self, model: core.Model) -> Plan | None:
        informed = grids.informed_size(grids.item_information(model), self.longest)
        size = max(grids.finer_size(self.size), informed)
        return Line(size, self.longest) if size > self.size else None


@dataclasses.dataclass(frozen=True)
class Product(Plan):
    """A product of axes: factorised if every item has one factor."""

    pattern: np.ndarray
    dims: int
    size: int

    def rule(self, model: core.Model, data: core.Patterns, *, twin: bool = False) -> core.Rule:
        settings = {"limit": _limit(self.dims), "shift": twin / 2}
        if _simple(self.pattern):
            return core.Factorised.of(self.pattern, self.size, **settings)
        return core.normal_grid(self.size, self.dims, **settings)

    def finer(self, model: core.Model) -> Plan | None:
        return _product_or_sampling(self.pattern, self.size + 1)


@dataclasses.dataclass(frozen=True)
class Sampling(Plan):
    """`settled` is false while the points are still those of the starting values."""

    dims: int
    size: int = 128
    settled: bool = False

    def rule(self, model: core.Model, data: core.Patterns, *, twin: bool = False) -> core.Rule:
        return self.seeded(model, data, int(twin))

    def seeded(self, model: core.Model, data: core.Patterns, seed: int) -> core.Sampled:
        return _adapted(model, data, _net(self.size, self.dims), np.array(seed))

    def for_scoring(self, model: core.Model, data: core.Patterns) -> core.Sampled:
        """One net for everyone, so that equal answers get equal scores, and a finer one."""
        rule = Sampling(self.dims, max(self.size, 512)).rule(model, data)
        return eqx.tree_at(lambda x: x.shift, rule, replace_fn=np.zeros_like)

    def finer(self, model: core.Model) -> Plan | None:
        size = self.size * (2 if self.settled else 1)
        return Sampling(self.dims, size, settled=True) if size <= MAX_POINTS else None

    def tolerances(self, n: float, n_free: int) -> tuple[float, float]:
        return max(0.25, 0.01 * math.sqrt(n)), 0.002 * n_free


def first_plan(slots: Slots, data: core.Patterns, longest: int | None = None) -> Plan:
    dims, pattern, n_options = len(slots.factors), slots.factors.pattern, slots.coding.n_options
    rates = np.asarray(data.answered).reshape(-1, len(n_options)).sum(0) / np.sum(data.size)
    information = grids.usual_information(n_options, rates)
    # Guessing of a fifth costs an item a third of its information.
    information[slots.item[slots.on_logit & slots.exists]] *= 2 / 3
    if dims == 1:
        return Line(grids.first_size(information.sum()), longest)
    most = (information @ (pattern / pattern.sum(1, keepdims=True))).max()
    wanted = span(_limit(dims)) * math.sqrt(5 + most) / {2: 0.95, 3: 1.15}.get(dims, 1.45)
    return _product_or_sampling(pattern, wanted)


def _product_or_sampling(pattern: np.ndarray, wanted: float) -> Plan:
    dims, size = pattern.shape[1], next((n for n in AXIS_SIZES if n >= wanted), None)
    if size and size**dims <= (MAX_FACTORISED if _simple(pattern) else MAX_PRODUCT):
        return Product(pattern, dims, size)
    return Sampling(dims)


def _simple(pattern: np.ndarray) -> bool:
    return bool((pattern.sum(1) == 1).all())


def _limit(dims: int) -> float:
    return 6.0 if dims <= 3 else 5.0


@functools.cache
def _net(size: int, dims: int) -> np.ndarray:
    return (qmc.Sobol(dims, bits=32, rng=0).random(size) * 2**32).astype(np.uint32)


@functools.cache
@float64
def population_grid(dims: int) -> core.Grid:
    """For means over a population of several factors, which are far smoother than a likelihood."""
    return core.normal_grid(24, dims, limit=6.0) if dims <= 3 else _symmetric_points(4096, dims)


@functools.cache
@float64
def _symmetric_points(half: int, dims: int) -> core.Grid:
    """Their covariance is exactly the identity, which keeps the optimiser's metric positive."""
    z = scipy.special.ndtri((_net(half, dims) + 0.5) / 2**32)
    z = np.concatenate([z, -z])
    z = z @ np.linalg.inv(np.linalg.cholesky(z.T @ z / len(z))).T
    return core.Grid(*jax.device_put((z, np.full(len(z), -np.log(len(z))))))


@compiled
def _adapted(model: core.Model, data: core.Patterns, net: Array, seed: Array) -> core.Sampled:
    return core.Sampled.adapted(model, data, net, key=jax.random.key(seed))
