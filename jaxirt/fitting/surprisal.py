"""Spline surprisal curves."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxirt import core
from jaxirt.core.families.spline import bend_knots
from jaxirt.data import packing
from jaxirt.data.codes import listing, whole_number
from jaxirt.data.notices import notify
from jaxirt.data.responses import as_responses
from jaxirt.data.screening import calibration_coding
from jaxirt.fitting import orientation, records, tables
from jaxirt.fitting.axes import IndexAxis, NormalAxis
from jaxirt.fitting.cycles import Bins, bin_table, run_cycles
from jaxirt.fitting.factors import parse_factors
from jaxirt.fitting.penalised import fit_penalised
from jaxirt.fitting.precision import float64
from jaxirt.fitting.results import Fit


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class SurprisalFit(Fit):
    """The result of `fit_surprisal`.

    `edf` holds each item's effective degrees of freedom, whose sum is `n_parameters`; for the
    cycle, its number of coefficients. `trace` has a row for each round of the penalty search or,
    for the cycle, mean F in nats and scope in bits after each round.
    """

    penalty: pd.Series
    edf: pd.Series
    trace: pd.DataFrame
    cycles: Bins | None

    def score(self, data: Any = None, *, method: str = "index") -> pd.DataFrame:
        """The global minimum of F, the summed surprisal of a person's answers.

        The columns are `index`; `se`, its root mean squared distance from an index distributed as
        the likelihood; `arc_length` in bits, within `scope_interval`; `expected_score`;
        `surprisal`, which is F in nats; and `n_minima`. The methods of `ParametricFit.score` work
        too.
        """
        return self._score(data, method)

    def bins(self) -> pd.DataFrame:
        """The binned proportions and surprisals behind the cycle's curves."""
        if self.cycles is None:
            raise ValueError('Only method="cycle" fits its curves to bins.')
        return bin_table(self.coding, self.cycles)

    @property
    def basis(self) -> core.Basis:
        """The B-splines of the curves."""
        items: Any = self.grouped.items
        return items.bend.basis if self.cycles is None else items.basis

    def summary(self) -> str:
        if self.cycles is None:
            lines = self._heading("Surprisal curves")
            lines.append("Parameters are effective degrees of freedom (edf)")
        else:
            lines = [
                f"Surprisal curves after {len(self.trace)} cycles: {self.n_persons:,.0f} people, "
                f"{len(self.edf)} items"
                + (f", NOT CONVERGED: {self.trouble}" * bool(self.trouble)),
                f"Mean F {self.trace['mean_surprisal'].iloc[-1]:.3f} nats",
            ]
        text = tables.as_text(pd.DataFrame({"scope": self.item_scopes(), "edf": self.edf}))
        return "\n".join([*lines, self._scope_line(), "", text])

    def _contents(self) -> records.Contents:
        return records.surprisal_contents(self)

    def _item_parameters(self, groups: slice = np.s_[:]) -> np.ndarray:
        return self.edf.to_numpy()


@float64
def fit_surprisal(
    data: Any,
    *,
    method: Literal["marginal", "cycle"] = "marginal",
    n_basis: int | None = None,
    order: int | None = None,
    penalty: float | None = None,
    key: Mapping | None = None,
    option_weights: Mapping | None = None,
    missing: Literal["ignore", "option"] = "ignore",
    n_bins: int | None = None,
    cycles: int | None = None,
    seed: int = 0,
    start: ArrayLike | None = None,
) -> SurprisalFit:
    """Fit a B-spline surprisal curve to every option of every item.

    Args:
        data: `Responses`, a DataFrame or an array.
        method: "marginal" bends the graded model's curves (the nominal model's, for unordered
            options) by penalised marginal likelihood. "cycle" is the method of Ramsay et al.
        n_basis: The number of B-splines: by default 8, and 4 for the cycle.
        order: Their order: by default cubic, or as high as `n_basis` allows.
        penalty: The weight of roughness: by default chosen for each item, and 0 for the cycle.
        key: The right answer of each multiple-choice item, as in `Responses`.
        option_weights: `{item: {code: weight}}`, what options add to a sum score. The default is
            the numeric code, or 1 for a key and 0 for its distractors.
        missing: "option" gives an item's missing answers a curve of their own.
        n_bins: The cycle's number of bins; by default, the paper's rule.
        cycles: How many cycles to run; by default 10.
        seed: Breaks the ties between the cycle's starting sum scores.
        start: An index for each row, for the cycle to start from instead.
    """
    if method not in ("marginal", "cycle") or missing not in ("ignore", "option"):
        raise ValueError(
            f'method must be "marginal" or "cycle", and missing "ignore" or "option", not '
            f"{method!r} and {missing!r}. Missing codes are declared in read or Responses."
        )
    marginal = method == "marginal"
    if marginal and any(option is not None for option in (n_bins, cycles, start)):
        raise ValueError('n_bins, cycles and start are options of method="cycle".')
    if penalty is not None and not (0 < penalty < np.inf or (penalty == 0 and not marginal)):
        raise ValueError(f"penalty must be positive (or 0, for the cycle), not {penalty}.")
    n_bins = None if n_bins is None else whole_number("n_bins", n_bins)
    cycles = 10 if cycles is None else whole_number("cycles", cycles)
    n_basis = (8 if marginal else 4) if n_basis is None else whole_number("n_basis", n_basis)
    basis = core.Basis(n_basis, min(4, n_basis) if order is None else whole_number("order", order))
    data = as_responses(data, key=key)
    coding = calibration_coding(data, missing_option=missing == "option")
    coding = coding.with_scores(option_weights or {})
    if len(coding.items) < 3:
        raise ValueError(
            f"Curves need at least three items, but there are {listing(coding.names)}."
        )

    if marginal:
        estimate, penalties, edf, trace, against = fit_penalised(data, coding, basis, penalty)
        model = estimate.step.model
        axis, trouble, bins = NormalAxis(0.0, 1.0, bend_knots(basis)), estimate.trouble, None
        n_persons = packing.n_persons(estimate.problem.data)
    else:
        penalty = penalty or 0.0
        settings = {"n_bins": n_bins, "cycles": cycles, "penalty": penalty, "seed": seed}
        run = run_cycles(data, coding, basis, start=start, **settings)
        model, shares, bins, n_persons, trace, trouble, against = run
        axis, estimate = IndexAxis(basis, shares), None
        penalties, edf = np.full(len(coding.items), penalty), (coding.n_options - 1.0) * n_basis
    if trouble:
        notify(f"The fit has not converged: {trouble}.")
    orientation.notice_reversed(against)
    return SurprisalFit(
        grouped=model,
        factors=parse_factors(1, coding.names),
        plan=None,
        coding=coding,
        data=data,
        axis=axis,
        n_persons=n_persons,
        n_parameters=float(edf.sum()),
        stopped=trouble,
        estimate=estimate,
        penalty=pd.Series(penalties, coding.index(), name="penalty"),
        edf=pd.Series(edf, coding.index(), name="edf"),
        trace=trace,
        cycles=bins,
    )
