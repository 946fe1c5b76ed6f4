"""What a fitted item model says about people."""

import functools
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpy.typing import ArrayLike

from jaxirt import core
from jaxirt.data.responses import Responses
from jaxirt.fitting import grids, index_scores, scoring
from jaxirt.fitting.axes import Axis, IndexAxis, NormalAxis
from jaxirt.fitting.curves import Curves, index_rows
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.factors import Factors, by_factor
from jaxirt.fitting.plans import Plan, Sampling
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled, padded
from jaxirt.fitting.progress import progress

_eap = compiled(core.eap)
_log_likelihoods = compiled(core.log_likelihoods)
_joint_modal_scores = compiled(core.joint_modal_scores)
_modal_scores = compiled(core.modal_scores)
# How many standard deviations out each mode is sought. Beyond that it is called infinite.
LIMITS = {"map": 12.0, "ml": 200.0, "wle": 200.0}
# Plausible values that one call draws for each person.
AT_ONCE = 5


class Persons(Curves):
    """Methods with a row for each person. `data` may be a table, `Responses` or a file's path."""

    grouped: core.Model
    factors: Factors
    data: Responses | None
    axis: Axis
    estimate: Estimate | None
    plan: Plan | None

    @float64
    def log_likelihood(self, data: Any = None) -> pd.Series:
        """Each row's marginal log-likelihood, in nats."""
        persons = self._people(data)
        values = _log_likelihoods(self.grouped, persons.patterns, self._rule(persons))
        values = np.where(persons.silent, 0, persons.by_row(values))
        return pd.Series(values, persons.ids, name="log_likelihood")

    @float64
    def plausible_values(self, data: Any = None, *, draws: int = 5, seed: int = 0) -> pd.DataFrame:
        """Independent draws from each row's posterior: columns `pv1`, `pv2`, ..., by factor.

        They take the item parameters as known. A row without answers draws from its population.
        """
        self._require_normal_trait("Drawing plausible values")
        if draws < 1:
            raise ValueError(f"draws must be at least 1, not {draws}.")
        dims = len(self.factors)
        persons = scoring.people(
            self.coding, self.responses(data), narrow=dims > 1, merge=False, sparse=True
        )
        rule_seeds, seeds = np.random.default_rng(seed).integers(2**31, size=(draws, 2)).T
        # A grid's posteriors serve several draws. Sampled points serve one, or draws would repeat.
        size, values = AT_ONCE if dims == 1 else 1, []
        grid = grids.drawing_grid(self._sharpness, persons.longest) if dims == 1 else None
        with progress("Drawing", -(-draws // size)) as bar:
            for first in range(0, draws, size):
                rule = grid or Sampling(dims, 512).seeded(
                    self.grouped, persons.patterns, int(rule_seeds[first])
                )
                own = np.resize(seeds[first:], size)
                values.extend(_plausible(self.grouped, persons.patterns, rule, own))
                bar.update()
        columns = {}
        for number, x in enumerate(values[:draws], 1):
            columns |= self._by_factor(**{f"pv{number}": persons.by_row(x)})
        return pd.DataFrame(columns, persons.ids)

    def minima(self, data: Any = None) -> pd.DataFrame:
        """Every minimum of F for the people who have several, lowest first.

        `above_best` is the minimum's height over the lowest one, and `depth` how far F must rise
        from it to reach a lower one; both in nats. `row` is the position in the data, from 0.
        """
        return index_scores.minima_table(*self.common_curves(), self.coding, self.responses(data))

    def person_curves(self, data: Any = None, *, index: ArrayLike | None = None) -> pd.DataFrame:
        """F, the summed surprisal of the chosen options in nats: a row per person."""
        (items, axis), rows, persons = self.common_curves(), index_rows(index), self._people(data)
        curves = index_scores.summed_surprisal(
            items, persons.patterns, padded(axis.trait(rows.to_numpy()))
        )
        return pd.DataFrame(persons.by_row(curves[:, : len(rows)]), persons.ids, rows)

    def one_factor(self) -> tuple[core.Items, Axis]:
        if len(self.factors) > 1:
            raise ValueError("Curves, scopes and the score index need a model with one factor.")
        return self.grouped.group(0).items, self.axis

    def common_curves(self) -> tuple[core.Items, Axis]:
        """`one_factor`, if those curves hold for everyone."""
        if any((x != x[:1]).any() for x in jax.tree.leaves(self.grouped.items)):
            raise ValueError("The groups' items differ. Choose one with fit.group(label).")
        return self.one_factor()

    def responses(self, data: Any = None) -> Responses:
        """The data as this model reads them."""
        if data is not None:
            return self.coding.responses(data)
        if self.data is None:
            raise ValueError(scoring.NO_DATA)
        return self.data

    def _line_grid(self, longest: int | None = None) -> core.Grid:
        """One factor's rule for the population, and for people who answer up to `longest` items."""
        if isinstance(self.axis, IndexAxis):
            return self.axis.grid()
        return grids.scoring_grid(self._sharpness, longest)

    def _people(self, data: Any, *, sparse: bool = True) -> scoring.People:
        if data is None and self.estimate and (sparse or not self.estimate.setup.people.longest):
            return self.estimate.setup.people
        narrow = len(self.factors) > 1
        return scoring.people(self.coding, self.responses(data), narrow=narrow, sparse=sparse)

    def _rule(self, persons: scoring.People) -> core.Rule:
        if self.plan is not None and len(self.factors) > 1:
            return self.plan.rule(self.grouped, persons.patterns)
        return self._line_grid(persons.longest)

    @functools.cached_property
    def _sharpness(self) -> Array:
        return grids.item_information(self.grouped)

    def _by_factor(self, **columns: Any) -> dict[str, np.ndarray]:
        """Split arrays of persons by factors."""
        parts = [values[:, d] for d in range(len(self.factors)) for values in columns.values()]
        return dict(zip(by_factor(self.factors.names, *columns), parts, strict=True))

    @float64
    def _score(self, data: Any, method: str) -> pd.DataFrame:
        if method not in ("eap", "index", *LIMITS):
            raise ValueError(
                f'method must be "eap", "map", "ml", "wle" or "index", not {method!r}.'
            )
        if method == "index":
            return self._index_scores(self._people(data))
        if len(self.factors) == 1 and isinstance(self.axis, NormalAxis):
            _ = self._sharpness  # One core works on it while the other reads the data.
        persons = self._people(data)
        if method == "eap":
            if isinstance(self.plan, Sampling):
                rule = self.plan.for_scoring(self.grouped, persons.patterns)
            else:
                rule = self._rule(persons)
            scores = _eap(self.grouped, persons.patterns, rule)
        else:
            scores = self._modes(persons.patterns, method)
        return persons.table(self._by_factor(**persons.by_row(scores)._asdict()))

    def _modes(self, patterns: core.Patterns, method: str) -> core.Scores:
        self._require_normal_trait(f"Scoring by {method!r}")
        if len(self.factors) > 1:
            return _joint_modal_scores(self.grouped, patterns, method)
        mesh = grids.search_mesh(self._sharpness, LIMITS[method])
        return _modal_scores(self.grouped, patterns, mesh, method)

    def _index_scores(self, persons: scoring.People) -> pd.DataFrame:
        items, axis = self.common_curves()
        search = index_scores.index_mesh(items, axis)
        best, moments = index_scores.index_minima(items, axis, persons, search)
        trait = best.place[:, 0]
        index, mesh = axis.index(trait), axis.mesh(1000)
        expected = self.expected_score(axis.index(mesh)).to_numpy()
        index_scores.notice_fold(expected)
        squared_error = moments[:, 1] - 2 * index * moments[:, 0] + index**2
        table = persons.table(
            {
                "index": index,
                "se": np.sqrt(squared_error.clip(min=0)),
                "arc_length": self.cumulative_scope(index).to_numpy(),
                "expected_score": np.interp(trait, mesh, expected.sum(1)),
                "surprisal": best.value[:, 0],
            }
        )
        return table.assign(n_minima=best.found * ~persons.silent)

    def _require_normal_trait(self, wanted: str) -> None:
        if not isinstance(self.axis, NormalAxis):
            raise ValueError(f"{wanted} needs a normal trait, which the cycle does not have.")


@compiled
def _plausible(model: core.Model, data: core.Patterns, rule: Any, seeds: Array) -> Array:
    draw = functools.partial(core.plausible_values, model, data, rule)
    return jax.vmap(lambda seed: draw(key=jax.random.key(seed)))(seeds)
