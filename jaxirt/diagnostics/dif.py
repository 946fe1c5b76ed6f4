"""Differential item functioning, by likelihood-ratio tests."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.families.links import Link
from jaxirt.core.linear import contract
from jaxirt.core.model import by_group
from jaxirt.data.codes import listing
from jaxirt.data.coding import Coding
from jaxirt.data.notices import notify, quietly
from jaxirt.data.responses import Responses
from jaxirt.data.screening import calibration_coding
from jaxirt.fitting import constraints, faults, unseen
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.checks.memory import require_room
from jaxirt.fitting.checks.multiplicity import false_discovery
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.precision import float64
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.progress import progress
from jaxirt.fitting.slots import Slots

MODELS = ("graded", "2pl", "1pl", "rasch", "gpcm", "pcm")
MAX_ROUNDS = 6


@float64
def dif(
    data: Any,
    model: str = "graded",
    *,
    group: Any = None,
    anchors: Sequence | None = None,
    alpha: float = 0.05,
    link: Link = "logit",
) -> pd.DataFrame:
    """Test whether each item's parameters are the same in every group.

    Given `anchors` hold the groups on one scale, and every other item is tested against them.
    Without any, each item is first tested against all the others; flagged ones are then dropped
    from the anchors, and the tests are repeated until the anchors stay the same.

    Args:
        data: `Responses` with groups, or a table.
        model: "graded", "2pl", "1pl", "rasch", "gpcm" or "pcm".
        group: A table's group column.
        anchors: Items known to be invariant.
        alpha: The false discovery rate at which items are flagged.
        link: "logit" or "probit".

    Returns:
        A row per item: `statistic`, `df`, `p`, `p_adjusted`, `flagged`, `anchor` and the effect
        sizes. `signed` and `unsigned` are the mean difference, and mean absolute difference,
        between the focal and the reference group's expected item score, over the focal population.
        `standardised` is `signed` over the SD of those expected scores. Of several focal groups,
        the one with the largest `unsigned` is shown.
    """
    data = data if isinstance(data, Responses) else Responses(data, group=group)
    items = list(data.items)
    twice = group not in (None, data.roles.get("group"))
    if len(data.groups) < 2 or twice or data.weights is not None:
        raise ValueError(
            "DIF tests need two or more groups, declared once, and no sampling weights."
        )
    if str(model).lower() not in MODELS or not 0 < alpha < 1:
        raise ValueError(f"model must be one of {listing(MODELS)}, and alpha between 0 and 1.")
    given = constraints.invariant_items([] if anchors is None else anchors, items)
    if anchors is not None and (given.all() or not given.any()):
        raise ValueError("anchors must list at least one item, and leave at least one to test.")
    size = len(data.groups) * len(items) * max(map(len, data.codes.values()))
    require_room("DIF testing", 6.0 * size**2 + 4 * size * len(items))
    with quietly():
        coding = dataclasses.replace(
            calibration_coding(data, right_wrong=items), groups=data.groups
        )
    chosen = unseen.chosen(coding, data)
    kept = given | _comparable(coding, chosen, given)

    def screen(kept: np.ndarray) -> _Round:
        pooled = fit(data.without(coding.index()[~kept].tolist()), model, link=link)
        if pooled.estimate is None or not pooled.converged:
            raise ValueError(f"DIF tests need a fit that converges, but {pooled.trouble}.")
        empty = np.argwhere((coding.mask & ~chosen)[:, kept]).tolist()
        return _purify(_Refits(pooled.estimate, pooled.families, empty), given[kept], alpha)

    last = screen(kept)
    if steep := last.steep:
        # Tied, such an item can spoil the other tests, and free it stops them. But on a short
        # scale, others may run away without it.
        with contextlib.suppress(ValueError), quietly():
            reduced = screen(kept & ~coding.index().isin(steep))
            last = last if reduced.failed else reduced
        if not last.failed:
            notify(f"{listing(steep)} cannot be tested: a group's slope grows without bound.")
    if not last.settled:
        notify(
            "Purification did not settle on one set of anchors. These are the last round's tests."
        )
    if last.failed:
        why = f": {last.fault}" * bool(last.fault)
        notify(f"The test of {listing(last.failed)} is missing, as a fit has not converged{why}.")
    table = last.table.reindex(coding.index())
    return table.assign(flagged=table["flagged"].eq(True), anchor=table["anchor"].eq(True))


class _Round(NamedTuple):
    """Tests, the items whose test failed or whose slope ran away, and in words whatever did."""

    table: pd.DataFrame
    failed: list
    steep: list
    fault: str
    settled: bool = True


def _purify(refits: _Refits, given: np.ndarray, alpha: float) -> _Round:
    """The last round of tests, which is the only one if anchors are `given`."""
    anchor, seen = given | ~given.any(), []
    with progress("Testing items", MAX_ROUNDS) as bar:
        while True:
            table = (last := refits.tests(anchor, ~given)).table
            table.insert(4, "flagged", table["p_adjusted"] < alpha)
            table.insert(5, "anchor", anchor)
            seen.append(anchor.tolist())
            bar.update()
            purified = anchor if given.any() else _purified(table)
            if purified.tolist() in seen or len(seen) == MAX_ROUNDS:
                return last._replace(settled=np.array_equal(purified, anchor))
            anchor = purified


def _comparable(coding: Coding, chosen: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The items that every group answered, and that vary within some group."""
    if given.any() and (apart := unseen.unlinked(coding, chosen[:, given])):
        raise ValueError(
            f"No anchor links group {listing(apart)} to group {coding.groups[0]!r}: none has "
            "answers that vary in both."
        )
    comparable = chosen.any(2).all(0) & (chosen.sum(2) > 1).any(0)
    if not (comparable & ~given).any():
        raise ValueError("No item is left to test: none varies and was answered in every group.")
    if skipped := coding.index()[~comparable & ~given].tolist():
        notify(f"{listing(skipped)} cannot be tested: a group gave no answer, or each only one.")
    return comparable


def _purified(table: pd.DataFrame) -> np.ndarray:
    """The items not flagged and, whatever happens, the quarter with the least evidence of DIF."""
    evidence = (table["statistic"] / table["df"]).fillna(np.inf).rank(method="first").to_numpy()
    return ~table["flagged"].to_numpy() | (evidence <= max(2, len(table) // 4))


@dataclasses.dataclass
class _Refits:
    """Refits that differ only in their constraints, and so share one compiled program.

    `empty` lists the group, item and option of each option that a group never chose.
    """

    pooled: Estimate
    families: list
    empty: list

    def __post_init__(self) -> None:
        self.values = self.pooled.setup.slots.values_at(self.pooled.u)

    def tests(self, anchor: np.ndarray, testable: np.ndarray) -> _Round:
        """Fit the baseline, and for each item the model in which it alone changes sides."""
        sets = np.vstack([anchor, anchor ^ np.eye(len(anchor), dtype=bool)])
        every, sizes = zip(*map(self._slots, sets), strict=True)
        wanted = np.append(True, testable) & sets.any(1)
        index = np.array([slots.index for slots in every])
        starts = np.zeros((len(sets), self.values.size))
        for start, slots, own in zip(starts, every, index, strict=True):
            start[own[own >= 0]] = slots.value[own >= 0]
        plan, problem, coding = self.pooled.plan, self.pooled.problem, every[0].coding
        templates = jax.tree.map(lambda *x: np.stack(x), *(x.model(x.value) for x in every))
        grids = problem.rule, plan.rule(self.pooled.step.model, problem.data, twin=True)
        u, value, converged, effects = _batch(
            (templates, index, starts, wanted), problem.data, *grids, np.nan_to_num(coding.scores)
        )
        runaway = np.array(list(map(faults.runaway, every, u, strict=True)), object)
        steep = np.array(list(map(faults.too_steep, every, u, strict=True)))[wanted].any((0, 1))
        converged = converged & wanted & (runaway == "")
        if converged[0]:
            # Coefficients at their limits would be a bad start for an item that is tied again.
            limited = np.isin(every[0].item, [item for _, item, _ in self.empty])
            self.values = np.where(limited, self.values, every[0].values_at(u[0]))

        good, rows = converged[1:] & converged[0], np.arange(len(anchor))
        gain = (value[0] - value[1:]) * np.where(anchor, 1, -1)
        statistic = np.where(good, 2 * gain.clip(min=0), np.nan)
        df = np.where(good, np.abs(np.subtract(sizes[1:], sizes[0])), np.nan)
        p = scipy.special.chdtrc(df, statistic)
        # The effects come from whichever of the two models leaves the item free.
        effects = np.where(good, effects[np.where(anchor, rows + 1, 0), :, rows].T, np.nan)
        columns = {"statistic": statistic, "df": df, "p": p, "p_adjusted": false_discovery(p)}
        columns |= dict(zip(("signed", "unsigned", "standardised"), effects, strict=True))
        names, fault = coding.index(), next(filter(None, runaway[wanted]), "")
        failed, steep = (names[testable & x] for x in (~good, np.isin(rows, every[0].item[steep])))
        return _Round(pd.DataFrame(columns, names), list(failed), list(steep), fault)

    def _slots(self, invariant: np.ndarray) -> tuple[Slots, int]:
        """A model, and its size. An empty option is evidence too, so its parameters count."""
        slots = self.pooled.setup.slots.released(self.values)
        constraints.constrain(slots, families=self.families, invariant=invariant)
        size = slots.n_free
        own = tuple(tuple(cell) for cell in self.empty if not invariant[cell[1]])
        slots.coding = dataclasses.replace(slots.coding, unseen=own)
        unseen.settle(slots, self.families)
        return slots, size


@compiled
def _batch(
    cases: tuple[core.Model, Array, Array, Array],
    data: core.Patterns,
    grid: core.Grid,
    twin: core.Grid,
    scores: Array,
) -> tuple:
    """For each case's fixed values, index of constraints and start, the fit if it is wanted."""

    def refit(case: tuple[core.Model, Array, Array, Array]) -> tuple:
        template, index, start, wanted = case
        parameters = core.ParameterMap(
            template, index[:, :-2].reshape(len(index), len(scores), -1), index[:, -2:]
        )
        best = core.fit_marginal(
            core.Problem(parameters, data, grid), start, max_evaluations=200 * wanted
        )
        model = parameters(best.x)
        # The mean over the grid and its twin is the value on a grid of twice the density.
        value = (best.value - core.log_likelihood(model, data, twin)) / 2
        converged = best.converged & (jnp.abs(value - best.value) < 0.05)
        return best.x, value, converged, _effects(model, grid, scores)

    return jax.lax.map(refit, cases)


def _effects(model: core.Model, grid: core.Grid, scores: Array) -> Array:
    """Meade's (2010) expected-score differences: three by items."""
    w = jnp.exp(grid.log_weights)

    def focal(group: core.Model) -> Array:
        theta = group.trait(grid.nodes)
        p = jnp.stack([x.items.probabilities(theta) for x in (group, model.group(0))])
        both = contract("jk,gjkq->gjq", scores, p)
        mean, square = contract("gjq,q->gj", both, w), contract("gjq,q->gj", both**2, w)
        signed, unsigned = mean[0] - mean[1], contract("jq,q->j", jnp.abs(both[0] - both[1]), w)
        return jnp.stack([signed, unsigned, signed / jnp.sqrt((square - mean**2).mean(0))])

    each = by_group(focal, model)
    return jnp.take_along_axis(each, each[:, 1].argmax(0)[None, None], axis=0)[0]
