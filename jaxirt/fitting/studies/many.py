"""`fit_many`: one model fitted to each of many data sets."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.archive import write_archive
from jaxirt.data.columns import Table, columns_of
from jaxirt.data.notices import notify, quietly
from jaxirt.data.responses import ByItem, Responses, nominal_words
from jaxirt.fitting import families as named
from jaxirt.fitting import tables
from jaxirt.fitting.calibration import fit
from jaxirt.fitting.factors import by_factor
from jaxirt.fitting.precision import Precision, float64
from jaxirt.fitting.specification import Specification
from jaxirt.fitting.studies.batch import Batch
from jaxirt.fitting.studies.loop import Loop
from jaxirt.fitting.studies.outcomes import Outcomes, Recorded
from jaxirt.fitting.studies.stacks import Hardware
from jaxirt.fitting.tables import Printable

# Up to so many answers in all, compiling takes longer than fitting.
BRIEF = 20_000_000


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ManyFits(Printable):
    """The result of `fit_many`. Arrays have an entry for each replication."""

    outcomes: Outcomes

    @property
    def loglik(self) -> np.ndarray:
        """NaN where nothing could be fitted."""
        return self.outcomes.loglik

    @property
    def converged(self) -> np.ndarray:
        return self.outcomes.trouble == ""

    @property
    def status(self) -> pd.DataFrame:
        """`converged`, `loglik`, `n_parameters`, `unused_options` and, in words, any `trouble`."""
        return self.outcomes.status()

    @float64
    def parameters(self, *, errors: bool = True, confidence: float | None = None) -> pd.DataFrame:
        """Each replication's `fit.parameters()`, and those of its trait that are not standard."""
        with quietly():
            table = long_table(*self.outcomes.estimates(errors=errors))
        table["converged"] = self.converged[table["replication"]]
        return tables.with_tests(table, confidence)

    @float64
    def score(self) -> pd.DataFrame:
        """EAP scores and their errors, indexed by replication and row."""
        with quietly():
            theta, se, _, factors = self.outcomes.scores()
        rows = pd.MultiIndex.from_product(
            list(map(range, theta.shape[:2])), names=["replication", "row"]
        )
        columns = by_factor(factors, "theta", "se")
        return pd.DataFrame(np.stack([theta, se], axis=3).reshape(len(rows), -1), rows, columns)

    @float64
    def save(self, path: str | os.PathLike) -> None:
        """Keep the statuses, estimates and standard errors, but no answers or scores."""
        with quietly():
            write_archive(path, "many", *self.outcomes.to_archive(errors=True))

    @classmethod
    def from_archive(cls, meta: dict, arrays: dict[str, np.ndarray]) -> ManyFits:
        return cls(Recorded.from_archive(meta, arrays))

    def __len__(self) -> int:
        return len(self.loglik)

    def __repr__(self) -> str:
        lines = [f"{len(self):,} replications, {self.converged.sum():,} converged"]
        if unused := (self.outcomes.unused_options > 0).sum():
            lines.append(f"{unused:,} left an option unused, and were fitted without it")
        troubles = pd.Series(self.outcomes.trouble[~self.converged]).value_counts().head(5)
        return "\n".join([*lines, *(f"{n:,} NOT CONVERGED: {why}" for why, n in troubles.items())])


@float64
def fit_many(
    data: Any,
    model: named.Family | Mapping = "graded",
    *,
    group: Any = None,
    missing: ByItem = (),
    categories: ByItem | None = None,
    reverse: Sequence = (),
    key: Mapping | None = None,
    precision: Precision = "float64",
    devices: Sequence | None = None,
    batch_size: int | None = None,
    **options: Any,
) -> ManyFits:
    """Fit a model to each of many data sets, as a loop of `fit` would, but in one program.

    A replication that cannot be fitted, or does not converge, gets its reason in `status`.

    Args:
        data: An array of replications by persons by items, in which NaN is missing, or a list of
            tables with the same columns.
        model: As in `fit`, whose further `options` apply too, but for `algorithm`.
        group: A label for each person, or the tables' group column: the same in every replication.
        missing: As in `Responses`.
        categories: As in `Responses`.
        reverse: As in `Responses`.
        key: As in `Responses`.
        precision: As in `fit`.
        devices: The devices to share the replications among; by default all of this process's.
        batch_size: How many replications a device works on side by side. By default an accelerator
            takes as many as suit its memory, and each core of a CPU takes one.
    """
    table, count = _pooled(data)
    if np.ndim(group) == 1:
        if len(group) * count != len(table.ids):
            raise ValueError(
                f"group needs a label for each of the {len(table.ids) // count} people."
            )
        labels, group = pd.Categorical(group), "(group)"
        table.cells[group] = labels.take(np.tile(np.arange(len(labels)), count))
    coded = {"missing": missing, "categories": categories, "reverse": reverse, "key": key}
    words = [] if categories else [x for x in nominal_words(table.cells, model) if x != group]
    try:
        responses = Responses(table, group=group, unordered=words, **coded)
    except ValueError as error:
        note = f" Rows count on through the replications, {len(table.ids) // count:,} to each."
        raise ValueError(f"{error}{note * ('row' in str(error))}") from None
    if (
        responses.membership is not None
        and np.ptp(responses.membership.reshape(count, -1), axis=0).any()
    ):
        raise ValueError("Every replication must have the same group in the same row.")
    hardware = Hardware.of(devices, batch_size, precision)
    hardware = hardware._replace(brief=responses.answers.size <= BRIEF)
    many = ManyFits(fit_blocks(responses, count, {"model": model} | options, hardware))
    require_any(many.outcomes)
    if failed := (~many.converged).sum():
        notify(f"{failed:,} of {count:,} replications have not converged. `status` says why.")
    return many


def fit_blocks(data: Responses, count: int, options: dict, hardware: Hardware) -> Outcomes:
    """Fit each of so many equal blocks of rows."""
    model = Specification.of(data.items, **options)
    with quietly():
        if len(model.factors) == 1:
            return Batch(data, count, model, hardware)
        return Loop(data, count, functools.partial(fit, **options, precision=hardware.precision))


def require_any(outcomes: Outcomes) -> None:
    if np.isnan(outcomes.n_parameters).all():
        raise ValueError(f"No replication could be fitted. The first: {outcomes.trouble[0]}")


def long_table(values: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """A row for each estimate that exists, less the trait's moments that are always standard."""
    labels, kind = values.columns.to_frame(index=False), values.columns.get_level_values(-2)
    moment = kind.str.fullmatch("(spline_)?(mean|variance|covariance)")
    standard = (
        moment
        & ((values == kind.str.fullmatch("(spline_)?variance") * 1.0) | values.isna())
        .all()
        .to_numpy()
    )
    row, column = np.nonzero(values.notna().to_numpy() & ~standard)
    table = labels.iloc[column].reset_index(drop=True).infer_objects()
    table.insert(0, "replication", row)
    return table.assign(estimate=values.to_numpy()[row, column], se=errors.to_numpy()[row, column])


def _pooled(data: Any) -> tuple[Table, int]:
    """All replications in one table. Shorter ones are filled up with rows of no answers."""
    if not isinstance(data, list | tuple):
        shape = np.shape(data)
        if len(shape) != 3 or not all(shape):
            raise ValueError(f"Expected replications by persons by items, but got shape {shape}.")
        return columns_of(np.asanyarray(data).reshape(-1, shape[2])), shape[0]
    frames = [pd.DataFrame(columns_of(table).cells).reset_index(drop=True) for table in data]
    if not frames or any(set(frame) != set(frames[0]) for frame in frames):
        raise ValueError("Give at least one table, and the same columns in each.")
    rows = range(max(map(len, frames)))
    pooled = pd.concat([frame.reindex(rows) for frame in frames], ignore_index=True)
    return columns_of(pooled), len(frames)
