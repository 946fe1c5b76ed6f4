"""`simulate`: answers drawn from a model."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.forms.form import MISSING
from jaxirt.data.codes import is_number, listing, require, whole_number
from jaxirt.data.coding import Item
from jaxirt.data.groups import spelled_as
from jaxirt.fitting.axes import NormalAxis
from jaxirt.fitting.factors import by_factor
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.results import Fit

Seed = int | Sequence[int]
# The people in one call, for few people and for many. Each size is compiled separately.
SMALL_CHUNK, LARGE_CHUNK = 1024, 16_384


class Sample(NamedTuple):
    """Option numbers, items by persons, and the trait values behind them."""

    options: np.ndarray
    theta: np.ndarray


def simulate(
    model: Any,
    n: int | Mapping,
    *,
    seed: Seed = 0,
    trait: Any = None,
    missing: Any = 0.0,
    return_trait: bool = False,
    chunk_size: int | None = None,
) -> Any:
    """A DataFrame of simulated answers, in the codes of the model's own data.

    Args:
        model: A parametric, surprisal or JPD fit.
        n: The number of people, which groups share as in the calibration, or `{group: number}`.
        seed: The same seed gives the same data, whatever the chunk size or the device.
        trait: Replaces the model's own population, on the model's scale: an array with a row per
            person, a frozen SciPy distribution, a function `(generator, n)`, or `{group: ...}`.
        missing: The chance that an answer is missing: a number, `{item: chance}`, an array of
            persons by items, or a function of the trait that returns one of those.
        return_trait: Also return a DataFrame of the true trait values.
        chunk_size: How many people are drawn at a time.

    >>> import jaxirt
    >>> model = jaxirt.from_parameters({"a": [1.0, 2.0], "b": [0.0, 0.5]}, "2pl")
    >>> simulate(model, 100, missing=0.1).shape
    (100, 2)
    """
    if not isinstance(model, Fit):
        if not hasattr(model, "sample") or isinstance(model, pd.DataFrame | pd.Series):
            raise ValueError(f"simulate needs a fitted model, not a {type(model).__name__}.")
        if trait is not None or return_trait:
            raise ValueError("A JPD model has no trait.")
        table = model.sample(whole_number("n", n), seed=seed)
        lost = _lost(missing, list(table), np.zeros((len(table), 1)), _streams(seed)[1])
        return table.mask(lost.T)
    membership = members(model, n)
    options, theta = draw(model, membership, seed, trait, missing, chunk_size)
    coding = model.coding
    # Joining columns takes as long as making them, but pandas warns of a hundred separate ones.
    columns = dict(enumerate(map(_column, coding.items, options, strict=True)))
    table = pd.DataFrame(columns, copy=len(columns) > 50)
    table.columns = coding.index().rename(None)
    if len(coding.groups) > 1:
        labels = pd.Series(pd.Categorical.from_codes(membership, pd.Index(coding.groups)))
        table.insert(0, str(coding.roles["group"]), labels)
    names = by_factor(model.factors.names, "theta")
    return (table, pd.DataFrame(theta, columns=names)) if return_trait else table


def members(model: Fit, n: int | Mapping) -> np.ndarray:
    """Each simulated person's group."""
    groups = model.coding.groups
    if isinstance(n, Mapping):
        sizes = {spelled_as(groups, label): whole_number("n", size) for label, size in n.items()}
        if set(sizes) != set(groups):
            raise ValueError(f"n must give a number for each of the groups {listing(groups)}.")
        return np.arange(len(groups)).repeat([sizes[label] for label in groups])
    shares = np.ones(len(groups))
    if len(groups) > 1 and model.data is not None:
        shares = np.bincount(np.asarray(model.data.membership), model.data.row_weights())
    ends = np.rint(whole_number("n", n) * shares.cumsum() / shares.sum()).astype(int)
    return np.arange(len(groups)).repeat(np.diff(ends, prepend=0))


def draw(
    model: Fit,
    membership: np.ndarray,
    seed: Seed,
    trait: Any = None,
    missing: Any = 0.0,
    chunk_size: int | None = None,
) -> Sample:
    traits, omissions, answers = _streams(seed)
    key = answers.integers(2**32, size=2, dtype=np.uint32)
    few = jax.default_backend() == "cpu" and len(membership) < 4 * LARGE_CHUNK
    size = SMALL_CHUNK if few else LARGE_CHUNK
    size = size if chunk_size is None else whole_number("chunk_size", chunk_size)
    theta = _traits(model, membership, trait, traits)
    options, first = np.empty((len(model.coding.items), len(membership)), np.int8), 0
    for number in range(len(model.coding.groups)):
        items, rows = model.grouped.group(number).items, np.flatnonzero(membership == number)
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            filled = np.resize(theta[chunk], (size, theta.shape[1]))
            drawn = _sample(items, filled, key, np.array(first))
            options[:, chunk], first = drawn[: len(chunk)].T, first + len(chunk)
    if np.ndim(missing) or missing:
        options[_lost(missing, model.coding.names, theta, omissions)] = MISSING
    return Sample(options, theta)


def _streams(seed: Seed) -> list[np.random.Generator]:
    """One each for traits, omissions and answers, so that changing one leaves the others alone."""
    return np.random.default_rng(seed).spawn(3)


def _traits(
    model: Fit, membership: np.ndarray, trait: Any, random: np.random.Generator
) -> np.ndarray:
    groups, dims = model.coding.groups, len(model.factors)
    if trait is not None and not isinstance(trait, Mapping):
        return _chosen(model, trait, len(membership), random)
    given = {spelled_as(groups, label): chosen for label, chosen in (trait or {}).items()}
    if unknown := [label for label in given if label not in groups]:
        raise ValueError(f"trait names {listing(unknown)}, but the groups are {listing(groups)}.")
    theta = np.empty((len(membership), dims))
    for number, label in enumerate(groups):
        n = int((rows := membership == number).sum())
        if label in given:
            theta[rows] = _chosen(model, given[label], n, random)
        elif isinstance(model.axis, NormalAxis):
            root = np.linalg.cholesky(model.grouped.covariance[number])
            theta[rows] = model.grouped.mean[number] + random.normal(size=(n, dims)) @ root.T
        else:
            theta[rows] = model.axis.quantile(100 * random.random((n, 1)))
    return theta


def _chosen(model: Fit, trait: Any, n: int, random: np.random.Generator) -> np.ndarray:
    if hasattr(trait, "rvs"):
        trait = trait.rvs(size=n, random_state=random)
    theta = np.asarray(trait(random, n) if callable(trait) else trait, float)
    dims = len(model.factors)
    # SciPy's distributions drop the axis of a single factor, and that of a single person.
    if [size for size in theta.shape if size != 1] != [size for size in (n, dims) if size != 1]:
        raise ValueError(f"trait must give {n} people by {dims} factors, not shape {theta.shape}.")
    low, high = model.axis.quantile(np.array([0.0, 100.0]))
    if not (np.isfinite(theta) & (theta >= low) & (theta <= high)).all():
        raise ValueError(f"trait must give finite numbers between {low:g} and {high:g}.")
    return theta.reshape(n, dims)


def _lost(missing: Any, names: list, theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Which answers are missing, items by persons."""
    by_person = callable(missing)
    chance: Any = missing(theta[:, 0] if theta.shape[1] == 1 else theta) if by_person else missing
    if isinstance(chance, pd.Series) and not by_person:
        chance = chance.to_dict()
    if isinstance(chance, Mapping):
        require("missing= names no item", chance, names)
        chance = np.column_stack(np.broadcast_arrays(*(chance.get(name, 0.0) for name in names)))
    chance, shape = np.asarray(chance, float), (len(theta), len(names))
    chance = chance[:, None] if by_person and chance.ndim == 1 else chance
    fits = chance.ndim <= 2 and all(
        a in (1, b) for a, b in zip(chance.shape[::-1], shape[::-1], strict=False)
    )
    if not fits or not ((chance >= 0) & (chance <= 1)).all():
        raise ValueError(
            f"missing must give chances from 0 to 1, for {shape[0]} people by {shape[1]} items."
        )
    return (random.random(shape) < chance).T


def _column(item: Item, options: np.ndarray) -> Any:
    """Numbers as they are, and words as a categorical. Of several wrong answers, the first."""
    code = {option: code for code, option in reversed(item.option.items()) if code is not None}
    codes = [code[option] for option in sorted(code, reverse=item.reversed)]
    places = [codes.index(code[k]) if k in code else MISSING for k in range(len(item.labels))]
    place = np.array([*places, MISSING], np.int8).take(options)
    if not all(map(is_number, codes)):
        return pd.Categorical.from_codes(place, pd.Index(codes), ordered=item.ordered)
    return np.array(codes if place.min() >= 0 else [*codes, np.nan]).take(place)


@functools.partial(compiled, hot=True)
def _sample(items: core.Items, theta: Array, key: Array, first: Array) -> Array:
    key = jax.random.wrap_key_data(key, impl="threefry2x32")
    return core.sample(items, theta, key=key, first=first)
