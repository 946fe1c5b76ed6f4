"""What the checks need to know of a fit."""

import dataclasses
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxirt import core
from jaxirt.data.coding import Coding
from jaxirt.data.responses import Responses
from jaxirt.fitting import scoring
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.programs import compiled

MAX_BYTES = 2e9


@dataclasses.dataclass(frozen=True)
class Subject:
    """A model with a group axis, and the data to check it on.

    `grid` integrates over the population, and `rule` over given people's posteriors. `estimate`
    and `item_parameters` say what was estimated from these very data: None and zeros if nothing
    was. A count of NaN is unknown. `unit` is the trait's, for T-scores.
    """

    model: core.Model
    coding: Coding
    factors: tuple[str, ...]
    normal: bool
    given: Responses | None
    grid: core.Grid
    people: Callable[[], scoring.People]
    rule: Callable[[scoring.People], core.Rule]
    estimate: Estimate | None
    item_parameters: np.ndarray
    unit: float = 1.0

    @property
    def data(self) -> Responses:
        if self.given is None:
            raise ValueError(scoring.NO_DATA)
        return self.given

    @property
    def points(self) -> np.ndarray:
        """What each option counts for: its rank, or 1 for a key and 0 for its distractors."""
        table = self.coding.ranks
        table = np.arange(self.coding.mask.shape[1]) if table is None else table.clip(min=0)
        return table * self.coding.mask

    def scored(self) -> tuple[scoring.People, core.Scores]:
        """Everyone, with their EAP scores in the order of the patterns."""
        persons = self.people()
        return persons, _eap(self.model, persons.patterns, self.rule(persons))

    def complete(self, wanted: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each group's rows that answer every item: their options, items by rows, and counts."""
        if self.data.weights is not None:
            raise ValueError(f"{wanted} has no chi-squared distribution under sampling weights.")
        options, counts = self.coding.options(self.data), self.data.counts()
        kept, membership = (options.min(0) >= 0) & (counts > 0), self.coding.membership(self.data)
        groups = (
            [kept]
            if membership is None
            else [kept & (membership == g) for g in range(len(self.coding.groups))]
        )
        return [
            (options, counts) if rows.all() else (options.compress(rows, 1), counts[rows])
            for rows in groups
        ]


def totals(
    coding: Coding, points: np.ndarray, options: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points of complete answers, items by rows, and each row's sum."""
    if (points != np.arange(points.shape[1]))[coding.mask].any():
        options = np.array(
            [row.astype(np.int32)[x] for row, x in zip(points, options, strict=True)]
        )
    # Sums within the options' own type are several times as quick.
    step = np.iinfo(options.dtype).max // max(int(points.max()), 1)
    parts = [options[j : j + step].sum(0, options.dtype) for j in range(0, len(options), step)]
    return options, np.array(parts).sum(0, np.int32)


@compiled
def _eap(model: core.Model, data: core.Patterns, rule: core.Rule) -> core.Scores:
    """A grid's scores are good to 1e-5 in single precision, which is ample for a check."""
    if not isinstance(rule, core.Grid):
        return core.eap(model, data, rule)
    single = jax.tree.map(
        lambda x: x.astype(jnp.float32) if eqx.is_inexact_array(x) else x, (model, data, rule)
    )
    return jax.tree.map(lambda x: x.astype(jnp.float64), core.eap(*single))


def require_room(wanted: str, n_numbers: float) -> None:
    """Refuse work that would hold more than so many doubles at once."""
    if 8 * n_numbers > MAX_BYTES:
        raise ValueError(
            f"{wanted} would need about {8e-9 * n_numbers:,.1f} GB, and the limit is "
            f"{MAX_BYTES / 1e9:g} GB. Check fewer items at a time."
        )
