"""Every coefficient of a model by name, and the constraints on them."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import scipy

from jaxirt import core
from jaxirt.core.parameters import FIXED
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.groups import spelled_as
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.tables import levels

# (item or factor, parameter, level, group). The last two may be left out, and None means every one.
Selector = Sequence
LATENT = ("mean", "variance", "covariance")


class Selection(NamedTuple):
    """Slots. `place` tells apart the levels of one item's parameter when none was named."""

    group: np.ndarray
    slot: np.ndarray
    place: np.ndarray


class Slots:
    """A group's slots are its items' coefficients, row by row, then the moments of its trait.

    Arrays by slot say what each one is: its `item` (-1 for the trait), `name`, `position` within
    that parameter, and `factor` (-1 for none; `other` is a covariance's second). Arrays by group
    and slot hold the constraints: slots with one `tie` are equal, and `pinned` ones keep `value`.
    `shifted` ones stand for infinite values, of which only the differences are estimated.
    """

    def __init__(
        self, coding: Coding, factors: Factors, template: core.Model, initial: tuple
    ) -> None:
        self.coding, self.factors, self.template = coding, factors, template
        coefficients, used, self.report = initial
        (n_items, self.width), dims = used.shape, len(factors)
        self.n_own = used.size

        fields = _fields(template.items)
        sizes = [leaf[0, 0].size for _, leaf in fields]
        field = np.arange(len(fields)).repeat(sizes)
        position = np.concatenate([np.arange(size) for size in sizes])
        names = [name.removeprefix("logit_") for name, _ in fields]
        sloped = np.array([name == "slope" for name in names])[field]
        row, column = np.nonzero(np.tri(dims))
        moments = ["mean"] * dims + ["variance" if same else "covariance" for same in row == column]
        none, never = np.full(len(moments), -1), np.zeros(len(moments), bool)

        def by_slot(by_column: np.ndarray, by_moment: Any) -> np.ndarray:
            return np.concatenate([by_column[None].repeat(n_items, 0).ravel(), by_moment])

        self.item = np.append(np.arange(n_items).repeat(self.width), none)
        self.name = by_slot(np.array(names)[field], moments)
        self.on_logit = by_slot(np.array([x.startswith("logit_") for x, _ in fields])[field], never)
        self.field, self.position = by_slot(field, none), by_slot(position, none)
        self.factor = by_slot(np.where(sloped, position % dims, -1), [*range(dims), *column])
        self.other = np.append(np.full(self.n_own + dims, -1), row)
        # An item's slope on each factor or, of a nominal item's slopes, those of the first step.
        self.first_slope = by_slot(sloped & (position < dims), never)
        # A slope of the whole item, unlike a nominal option's, says which way the item runs.
        self.item_slope = by_slot(sloped & np.array([x.ndim == 3 for _, x in fields])[field], never)

        self.padding = np.append(~used, never)
        outside = (self.name == "slope") & ~factors.pattern[self.item, self.factor]
        self.exists = ~self.padding & ~outside
        values = np.concatenate(
            [coefficients.ravel(), template.mean[0], template.covariance[0][row, column]]
        )
        self._release(np.repeat(values[None], len(coding.groups), axis=0))

    def released(self, values: np.ndarray) -> Slots:
        """The same slots without any constraint, starting from these values."""
        slots = copy.copy(self)
        vars(slots).pop("index", None)
        slots._release(values)
        return slots

    def _release(self, values: np.ndarray) -> None:
        self.value, self.start = values.copy(), values.copy()
        self.tie = np.arange(values.size).reshape(values.shape)
        self.pinned = np.repeat(~self.exists[None], len(values), axis=0)
        self.shifted = np.zeros_like(self.pinned)

    def select(self, selector: Selector) -> Selection:
        if isinstance(selector, str) or not 2 <= len(selector) <= 4:
            raise ValueError(
                f'Name a parameter as (item, parameter, level, group), such as ("q1", "slope"), '
                f"not {selector!r}."
            )
        owner, name, level, group = *selector, *[None] * (4 - len(selector))
        chosen = self.exists & (self.name == name)
        if not chosen.any():
            raise ValueError(
                f"{selector!r} names no parameter that can be constrained or tested. This model "
                f"has {listing(dict.fromkeys(self.name[self.exists].tolist()))}."
            )
        owners = self.factors.names if name in LATENT else self.coding.names
        groups = self.coding.groups
        group = group if group is None else spelled_as(groups, group)
        for given, known in ((owner, owners), (group, groups)):
            if given is not None and given not in known:
                raise ValueError(f"{selector!r} names {given!r}, but there are {listing(known)}.")
        if owner is not None and name not in LATENT:
            chosen &= self.item == owners.index(owner)
        slots = np.flatnonzero(chosen)
        if level is not None or name in LATENT:
            slots = slots[[self._is_labelled(slot, owner, level) for slot in slots]]
        if not slots.size:
            raise ValueError(
                f"{selector!r} matches no parameter. See the rows of fit.parameters()."
            )
        item = self.item[slots]
        numbered = level is None and name not in LATENT
        place = (np.arange(len(slots)) - np.searchsorted(item, item)) * numbered
        rows = np.arange(len(groups)) if group is None else np.array([groups.index(group)])
        return Selection(
            rows.repeat(len(slots)), np.tile(slots, len(rows)), np.tile(place, len(rows))
        )

    def sets(self, selectors: Sequence[Selector]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The groups and slots that one entry of `equal` makes equal, level by level."""
        if not len(selectors) or isinstance(selectors, str):
            raise ValueError(
                'equal takes lists of parameters: [[("q1", "slope"), ("q2", "slope")]].'
            )
        group, slot, place = map(np.concatenate, zip(*map(self.select, selectors), strict=True))
        if len(slot) < 2:
            raise ValueError(f"{selectors!r} is one parameter, which has nothing to equal.")
        return [(group[place == p], slot[place == p]) for p in np.unique(place)]

    def on_own_scale(self, selector: Selector, slots: Any, values: Any) -> np.ndarray:
        """Given values as the model holds them: asymptotes as logits."""
        values = np.asarray(values, float).ravel()
        if not np.isfinite(values).all() or len(values) != 1:
            raise ValueError(f"{selector!r} needs one finite number. Name each level separately.")
        if not self.on_logit[slots].any():
            return values
        if not 0 <= values[0] <= 1:
            raise ValueError(f"{selector!r} must lie between 0 and 1.")
        return scipy.special.logit(values).clip(-700, 700)

    def join(self, where: Any) -> None:
        """Make these slots, and all that are tied to them, equal."""
        ties = self.tie[where]
        if ties.size:
            self.tie[np.isin(self.tie, ties)] = ties.min()

    def pin(self, where: Any, value: Any) -> None:
        self.pinned[where], self.value[where] = True, value

    def settle(self) -> None:
        """Spread fixed values over their ties, and start free ties at their mean."""
        size = self.tie.size
        fixed = np.full(size, np.nan)
        fixed[self.tie[self.pinned]] = self.value[self.pinned]
        clash = self.pinned & (fixed[self.tie] != self.value) & self.exists
        if clash.any():
            raise ValueError(
                f"The {self.describe(np.nonzero(clash)[1][0])} is fixed, and also equal to a "
                "parameter that is fixed at another value. Check fixed=, equal= and invariant=."
            )
        ties = self.tie.ravel()
        members = np.maximum(np.bincount(ties, minlength=size), 1)
        mean = np.bincount(ties, self.value.ravel(), size) / members
        self.pinned |= np.isfinite(fixed)[self.tie]
        self.value = np.where(self.pinned, fixed[self.tie], mean[self.tie])

    @functools.cached_property
    def index(self) -> np.ndarray:
        """Each slot's place in the parameter vector, by group, once the constraints are settled."""
        index = np.full(self.tie.shape, FIXED)
        index[~self.pinned] = np.unique(self.tie[~self.pinned], return_inverse=True)[1]
        return index

    @property
    def n_free(self) -> int:
        return int(np.count_nonzero(np.bincount(self.tie[~self.pinned])))

    def parameters(self) -> tuple[core.ParameterMap, np.ndarray]:
        """The core's form of the constraints, and the starting vector."""
        index, n_items = self.index, len(self.coding.items)
        # Spare entries keep the vector's length when an option goes unused.
        u = np.zeros(-(-self.n_free // n_items) * n_items)
        u[index[~self.pinned]] = self.value[~self.pinned]
        own, latent = index[:, : self.n_own], index[:, self.n_own :]
        fields: list[Any] = [
            self.model(self.value),
            own.reshape(len(index), n_items, -1),
            latent if latent.max() > FIXED else latent[:, :0],
        ]
        return core.ParameterMap(*fields), u

    def values_at(self, u: np.ndarray) -> np.ndarray:
        """Values by group and slot, for one parameter vector or a stack of them."""
        return np.where(self.pinned, self.value, u[..., self.index])

    def model(self, values: np.ndarray) -> core.Model:
        """The model, with a group axis, that has these values by group and slot."""
        n_groups, dims = len(values), len(self.factors)
        own = values[:, : self.n_own].reshape(n_groups, -1, self.width)
        leaves, structure = jax.tree.flatten(self.template.items)
        floats = [n for n, leaf in enumerate(leaves) if eqx.is_inexact_array(leaf)]
        leaves = [np.repeat(x, n_groups, axis=0) if eqx.is_array(x) else x for x in leaves]
        for field, n in enumerate(floats):
            leaves[n] = own[..., self.field[: self.width] == field].reshape(leaves[n].shape)
        covariance, pairs = np.zeros((n_groups, dims, dims)), np.s_[self.n_own + dims :]
        first, second = self.factor[pairs], self.other[pairs]
        covariance[:, first, second] = covariance[:, second, first] = values[:, pairs]
        mean: Any = values[:, self.n_own : self.n_own + dims]
        return core.Model(jax.tree.unflatten(structure, leaves), mean, covariance)  # pyright: ignore

    def owners(self, chosen: np.ndarray) -> list:
        """The items or factors that the chosen slots, by group and slot, belong to."""
        return list(dict.fromkeys(self._owner(slot) for slot in np.flatnonzero(chosen.any(0))))

    def describe(self, slot: int | np.integer) -> str:
        return f"{self.name[slot]} of {self._owner(slot)!r}"

    def _owner(self, slot: int | np.integer) -> Any:
        item = self.item[slot]
        return self.factors.names[self.factor[slot]] if item < 0 else self.coding.names[item]

    def _is_labelled(self, slot: np.integer, owner: Any, level: Any) -> bool:
        return any(
            owner in (None, shown_owner) and (level is None or str(level) == shown_level)
            for shown_owner, shown_level in self._labels(slot)
        )

    def _labels(self, slot: int | np.integer) -> list[tuple]:
        """The owner and level by which tables show the slot; a covariance has two spellings."""
        if self.name[slot] == "covariance":
            pair = self._owner(slot), self.factors.names[self.other[slot]]
            return [pair, pair[::-1]]
        if self.item[slot] < 0:
            return [(self._owner(slot), "")]
        # The n-th field of a name is the n-th reported quantity of that name.
        namesakes = self.name[: self.width] == self.name[slot]
        fields = sorted(set(self.field[: self.width][namesakes]))
        quantities = [q for q in self.report if q.name == self.name[slot]]
        quantity = quantities[fields.index(self.field[slot])]
        shown = levels(quantity, self.coding.items[self.item[slot]], self.coding, self.factors)
        return [(self._owner(slot), shown[self.position[slot]])]


def _fields(items: core.Items) -> list[tuple[str, Any]]:
    """The names and values of the fields that hold coefficients."""
    return [
        (jax.tree_util.keystr(path[-1:], simple=True), leaf)
        for path, leaf in jax.tree.leaves_with_path(items)
        if eqx.is_inexact_array(leaf)
    ]
