"""The result of a parametric fit."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from scipy.special import chdtrc

from jaxirt import core
from jaxirt.core.families.links import LOGIT_SCALE, Link
from jaxirt.core.rotation import METHODS
from jaxirt.data.codes import as_code, listing
from jaxirt.data.coding import Item
from jaxirt.data.notices import notify
from jaxirt.fitting import families as named
from jaxirt.fitting import records, tables, uncertainty, unseen
from jaxirt.fitting.axes import NormalAxis
from jaxirt.fitting.checks.subject import Subject
from jaxirt.fitting.engine import Estimate
from jaxirt.fitting.factors import Factors
from jaxirt.fitting.programs import compiled
from jaxirt.fitting.results import Fit
from jaxirt.fitting.slots import Selector

_rotate = compiled(core.rotate)


class Anchor(NamedTuple):
    item: Item
    family: named.Family
    values: dict[Selector, float]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ParametricFit(Fit):
    """The result of `fit` or `from_parameters`."""

    families: list[named.Family]
    link: Link
    # The trait's standard deviation for T-scores: 1, unless unit slopes left it free.
    unit: float = 1.0
    # For a rotated fit, the estimate behind it; for it or one group's, its items' parameter counts.
    origin: Estimate | None = None
    counts: np.ndarray | None = None

    def score(self, data: Any = None, *, method: str = "eap") -> pd.DataFrame:
        """Columns `theta` and `se`, by "eap", "map", "ml" or "wle". An ML score can be infinite.

        With several factors they are `theta_F1`, `se_F1` and so on. "index" gives the columns of
        `SurprisalFit.score`.
        """
        return self._score(data, method)

    @property
    def log_prior(self) -> float:
        """The log density of the priors at the estimates, which `loglik` leaves out."""
        if self.record is not None and self.record.log_prior is not None:
            return self.record.log_prior
        return 0.0 - float(self._marginal("A prior").step.penalty)

    def item_table(self, form: Literal["difficulty", "intercept"] = "difficulty") -> pd.DataFrame:
        """A row per item, and group if there are several, with standard errors as `se_...`.

        Several factors have no difficulties, so there both forms give intercepts.
        """
        tidy = self._in_form(self.parameters(), form)
        estimates, errors = (tables.wide_table(tidy, self.factors, x) for x in ("estimate", "se"))
        return estimates.join(errors.add_prefix("se_"))

    def latent(self, *, confidence: float | None = None) -> pd.DataFrame:
        """Each group's factor means, variances and covariances, laid out like `parameters`."""
        if self.record is not None and "latent" in self.record.tables:
            return tables.with_tests(self.record.tables["latent"].copy(), confidence)
        errors = None
        if self.estimate is not None and self.estimate.problem.parameters.latent.size:
            index = np.asarray(self.estimate.problem.parameters.latent)
            errors = uncertainty.known(np.sqrt(self._covariance()[index, index]) * (index >= 0))
        table = tables.latent_table(self.coding, self.factors, self.grouped, errors)
        return tables.with_tests(table, confidence)

    def wald_test(
        self, *, fixed: Mapping[Selector, float] | None = None, equal: Sequence = ()
    ) -> pd.Series:
        """Test constraints, written as for `fit`, jointly and without refitting."""
        estimate = self._marginal("A Wald test")
        covariance, slots, contrasts, gaps = (
            self._covariance(whole=True),
            estimate.setup.slots,
            [],
            [],
        )
        values = slots.values_at(estimate.u)
        # A fixed slot's index, -1, picks the row of zeros.
        rows, index = np.eye(len(estimate.u) + 1, len(estimate.u)), slots.index
        for selector, value in (fixed or {}).items():
            where = slots.select(selector)[:2]
            if slots.on_logit[where[1]].any() and value in (0, 1):
                raise ValueError(
                    f"A Wald test cannot put {selector!r} on its bound. Compare the AIC of a fit "
                    "without it."
                )
            contrasts.extend(rows[index[where]])
            gaps.extend(values[where] - slots.on_own_scale(selector, where[1], value))
        for where in (where for selectors in equal for where in slots.sets(selectors)):
            contrasts.extend(np.diff(rows[index[where]], axis=0))
            gaps.extend(np.diff(values[where]))
        if not np.any(contrasts):
            raise ValueError("The test names no constraint that the fit does not have already.")
        df, contrasts = np.linalg.matrix_rank(np.array(contrasts)), np.array(contrasts)
        variance = contrasts @ covariance @ contrasts.T
        statistic = gaps @ np.linalg.pinv(variance, 1e-12, hermitian=True) @ gaps
        if contrasts[:, estimate.uncertainty.lost].any():
            statistic = np.nan
        return pd.Series({"statistic": statistic, "df": df, "p": chdtrc(df, statistic)})

    def group(self, label: Any) -> "ParametricFit":
        """One group's model on its own: for its curves, or to score people as its members."""
        groups, label = self.coding.groups, as_code(label)
        if label not in groups:
            raise ValueError(f"There is no group {label!r}. There are {listing(groups)}.")
        number, data = groups.index(label), self.data
        if data is not None and data.membership is not None:
            data = data.take(data.membership == number)
        roles = {role: name for role, name in self.coding.roles.items() if role != "group"}
        grouped = jax.tree.map(lambda x: x[number : number + 1], self.grouped)
        absent = tuple((0, j, k) for g, j, k in self.coding.unseen if g == number)
        return self._derived(
            grouped=grouped,
            coding=dataclasses.replace(self.coding, roles=roles, groups=(label,), unseen=absent),
            record=None,
            data=data,
            n_parameters=self.n_parameters if len(groups) == 1 else np.nan,
            counts=self._item_parameters(np.s_[number : number + 1]),
            origin=None,
            axis=NormalAxis.of(grouped),
            n_persons=np.nan if data is None else data.counts() @ (data.n_answers() > 0),
        )

    def rotate(
        self, method: "str | ParametricFit" = "oblimin", *, normalize: bool = False
    ) -> "ParametricFit":
        """The same exploratory model on rotated factors: its loadings, correlations and scores.

        `method` is "varimax", "quartimax", "oblimin", "promax" or "geomin", and `normalize` is
        Kaiser's. Given another fit instead, the slopes come as near to its slopes as they can under
        its factors' covariance. The first group's rotation serves every group. There are no
        standard errors.
        """
        unknown = isinstance(method, str) and method not in METHODS
        if not self.factors.exploratory or unknown or "nominal" in self.families:
            raise ValueError(
                f"Rotation needs exploratory factors, no nominal item, and one of "
                f"{listing(METHODS)}."
            )
        # An oblique solution is first made orthogonal again.
        root, factors = np.linalg.cholesky(np.asarray(self.grouped.covariance)[0]), self.factors
        if isinstance(method, str):
            matrix, converged = _rotate(self._loadings()[0] @ root, method, normalize=normalize)
            if not converged:
                notify(f"The {method} rotation has not converged.")
        else:
            matrix = self._procrustes(root, method)
            factors = dataclasses.replace(factors, names=method.factors.names)
        matrix = root @ matrix
        inverse: Any = np.linalg.inv(matrix)

        def turned(path: tuple, leaf: np.ndarray) -> np.ndarray:
            return (
                leaf @ matrix if jax.tree_util.keystr(path[-1:], simple=True) == "slope" else leaf
            )

        items = jax.tree.map_with_path(turned, self.grouped.items)
        covariance = inverse @ self.grouped.covariance @ inverse.T
        return self._derived(
            grouped=core.Model(items, self.grouped.mean @ inverse.T, covariance),
            factors=factors,
            origin=self.estimate or self.origin,
            record=self.record and dataclasses.replace(self.record, tables={}),
            counts=self._item_parameters(),
        )

    def loadings(self, rotation: str | None = None, *, normalize: bool = False) -> pd.DataFrame:
        """The first group's standardised loadings, and each item's communality.

        A loading is `slope sd / sqrt(c^2 + slope' cov slope)`, with c 1.702 for the logit link and
        1 for the probit. `rotation` is short for `rotate(rotation).loadings()`.
        """
        if rotation is not None:
            return self.rotate(rotation, normalize=normalize).loadings()
        loadings, communality = self._loadings()
        if np.isnan(communality).all():
            raise ValueError("A nominal item has a slope for each option, and so no loading.")
        table = pd.DataFrame(loadings, self.coding.index(), list(self.factors.names))
        return table.assign(communality=communality)

    def correlations(self) -> pd.DataFrame:
        """The first group's factor correlations."""
        covariance, names = np.asarray(self.grouped.covariance)[0], list(self.factors.names)
        sd = np.sqrt(np.diag(covariance))
        return pd.DataFrame(covariance / np.outer(sd, sd), names, names)

    def summary(self) -> str:
        title = named.title(self.families) + ", probit link" * (self.link == "probit")
        lines = self._heading(title)
        table = tables.wide_table(self._in_form(self._estimates(), "difficulty"), self.factors)
        if (self.estimate or (self.record and self.record.log_prior)) and self.log_prior:
            lines.append(f"Log prior {self.log_prior:,.3f}")
        if len(self.factors) == 1:
            lines.append(self._scope_line())
            table = (
                table.assign(scope=self.item_scopes()) if len(self.coding.groups) == 1 else table
            )
        elif self.estimate or (self.record and self.record.integration_error is not None):
            lines.append(f"Integration error {self.integration_error:.1g}")
        shown = [table]
        latent = tables.latent_table(self.coding, self.factors, self.grouped, None)
        if (latent["estimate"] != (latent["parameter"] == "variance")).any():
            shown.append(tables.wide_table(latent.rename(columns={"factor": "item"}), self.factors))
        return "\n\n".join(["\n".join(lines), *map(tables.as_text, shown)])

    def as_anchors(self, items: list, link: Link, factors: tuple) -> dict[Any, Anchor]:
        """What `fit` needs to hold those of this model's items that are among `items`."""
        if (link, len(factors), len(self.coding.groups)) != (self.link, len(self.factors), 1):
            raise ValueError(
                f"Anchors need the same link and number of factors as the new fit ({self.link!r} "
                f"and {len(self.factors)} here), and one group, which anchors.group(label) selects."
            )
        partial = {self.coding.names[j] for _, j, _ in self.coding.unseen}
        anchors = {
            item.name: Anchor(item, named.base(family), {})
            for item, family in zip(self.coding.items, self.families, strict=True)
            if item.name in items and item.name not in partial
        }
        if not anchors:
            raise ValueError(f"The data have none of the anchors: {listing(self.coding.names)}.")
        # Factors are matched by name if the names are the same, and otherwise in order.
        ours = self.factors.names
        renamed = {} if set(ours) == set(factors) else dict(zip(ours, factors, strict=True))
        for _, name, parameter, level, value, _ in self._estimates().itertuples(index=False):
            if name in anchors and parameter != "difficulty":
                *option, factor = level.split(":")
                if parameter == "slope" and factor in renamed:
                    level = ":".join([*option, renamed[factor]])
                anchors[name].values[name, parameter, level] = value
        return anchors

    @classmethod
    def from_archive(cls, meta: dict, arrays: dict[str, np.ndarray]) -> Self:
        shared, builder = (
            cls._read_shared(meta, arrays),
            named.Builder.of(meta["families"], meta["link"]),
        )
        factors = Factors(tuple(meta["factors"]), arrays["pattern"], meta["exploratory"])
        grouped = records.read_model(
            arrays,
            records.folders(builder),
            builder,
            shared["coding"],
            len(factors),
            builder.choice,
        )
        return cls(
            **shared,
            grouped=grouped,
            factors=factors,
            axis=NormalAxis(*meta["axis"]),
            plan=records.read_plan(meta["rule"], factors),
            families=meta["families"],
            link=meta["link"],
            unit=meta["unit"],
        )

    def _contents(self) -> tuple[str, dict, dict[str, np.ndarray]]:
        names = {family: records.family_name(family) for family in self.families}
        own = [name for family, name in names.items() if family not in named.NAMED]
        if len(set(own) - {"", *named.NAMED}) < len(own):
            raise ValueError("To be saved, each family of your own needs a __name__ of its own.")
        assert isinstance(self.axis, NormalAxis)
        meta = {
            "families": [names[family] for family in self.families],
            "link": self.link,
            "factors": list(self.factors.names),
            "exploratory": self.factors.exploratory,
            "rule": records.plan_entries(self.plan),
            "axis": [self.axis.mean, self.axis.sd],
            "unit": self.unit,
        }
        places = records.folders(named.Builder.of(self.families, self.link))
        arrays = records.model_arrays(self.grouped, places)
        return "parametric", meta, arrays | {"pattern": self.factors.pattern}

    def _record(self, standard_errors: bool) -> records.Record:
        record = super()._record(standard_errors)
        if self.estimate is None:
            return record
        own = record.tables and record.tables | {"latent": self.latent()}
        return dataclasses.replace(record, log_prior=self.log_prior, tables=own)

    def _report(self) -> list[core.Quantity]:
        report = super()._report()
        return unseen.blanked(report, self.coding, self.families) if self.coding.unseen else report

    def _item_parameters(self, groups: slice = np.s_[:]) -> np.ndarray:
        return super()._item_parameters(groups) if self.counts is None else self.counts

    def _subject(self, data: Any) -> Subject:
        subject = super()._subject(data)
        estimate = subject.estimate or (self.origin if subject.item_parameters.any() else None)
        return dataclasses.replace(subject, estimate=estimate, unit=self.unit)

    def _derived(self, **changes: Any) -> "ParametricFit":
        """Another view of the same estimates. It keeps their trouble, but no standard errors."""
        return dataclasses.replace(self, estimate=None, stopped=self.trouble, **changes)

    def _in_form(self, tidy: pd.DataFrame, form: str) -> pd.DataFrame:
        if form not in ("difficulty", "intercept"):
            raise ValueError(f'form must be "difficulty" or "intercept", not {form!r}.')
        has_both = tidy["item"].isin(tidy["item"][tidy["parameter"] == "difficulty"])
        other = "intercept" if form == "difficulty" else "difficulty"
        return tidy[~has_both | (tidy["parameter"] != other)]

    def _slopes(self) -> np.ndarray:
        """The first group's, by item and factor; NaN for a nominal item."""
        slope = np.full(self.factors.pattern.shape, np.nan)
        for quantity in self._report():
            if (quantity.name, quantity.axis) == ("slope", "dims"):
                slope = np.where(quantity.exists[0], quantity.value[0], slope)
        return slope

    def _procrustes(self, root: np.ndarray, target: "ParametricFit") -> np.ndarray:
        """From the uncorrelated factors behind `root` to the target's; items match by name."""
        theirs = pd.DataFrame(target._slopes(), target.coding.index()).reindex(self.coding.index())
        both = np.isfinite(theirs.to_numpy().sum(1) + self._slopes().sum(1))
        if len(target.factors) != len(root) or both.sum() < len(root):
            raise ValueError("A target needs the same number of factors, and items in common.")
        their_root = np.linalg.cholesky(np.asarray(target.grouped.covariance)[0])
        product = (self._slopes()[both] @ root).T @ theirs.to_numpy()[both] @ their_root
        left, _, right = np.linalg.svd(product)
        return left @ right @ np.linalg.inv(their_root)

    def _loadings(self) -> tuple[np.ndarray, np.ndarray]:
        slope = self._slopes()
        covariance = np.asarray(self.grouped.covariance)[0]
        probit = [self.link == "probit" and named.base(f) != "gpcm" for f in self.families]
        common = (slope @ covariance * slope).sum(1)
        total = common + np.where(probit, 1, LOGIT_SCALE**2)
        return slope * np.sqrt(np.diag(covariance) / total[:, None]), common / total
