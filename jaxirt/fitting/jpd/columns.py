"""One indicator: from its cells to the numbers that its family models, and back."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from jaxirt.data.codes import as_code, find_codes, is_number, listing
from jaxirt.data.missing_codes import codes_beyond

COUNTS = ("poisson", "negbin", "pig", "zip", "zinb")
LEVELLED = ("bernoulli", "ordinal")
# Beyond this, sums of squares overflow.
LARGEST = 1e100


@dataclasses.dataclass(frozen=True)
class Column:
    """How an indicator is read and modelled.

    `codes` gives the number of each declared code. A reversed value is `mirror` less the value.
    `levels` are the values of a binary or ordinal column. A `logged` one predicts as `log1p`.
    No row is simulated from a mean above the `ceiling`. The fitted cells lie within the `bounds`.
    """

    name: Hashable
    missing: tuple = ()
    codes: dict | None = None
    mirror: float | None = None
    family: str = "gaussian"
    link: str = "identity"
    shift: float = 0.0
    levels: tuple[float, ...] = ()
    logged: bool = False
    ceiling: float = np.inf
    bounds: tuple[float, ...] = ()

    def read(self, cells: Any) -> np.ndarray:
        """Numbers, reversed but not yet shifted, with NaN where missing."""
        cells = pd.Series(cells)
        if self.codes is None and cells.dtype.kind in "iufb":
            values = cells.to_numpy(float, na_value=np.nan)
            values = np.where(np.isin(values, [*filter(is_number, self.missing)]), np.nan, values)
        else:
            positions, found, answers = find_codes(
                self.name, cells, categories=self.codes, missing=self.missing
            )
            number = {code: code if self.codes is None else self.codes[code] for code in answers}
            values = np.array([*(number.get(code, np.nan) for code in found), np.nan])[positions]
        self._refuse(np.abs(values) > LARGEST, values, "which is too large to be a measurement")
        return self.mirrored(values)

    def mirrored(self, values: Any) -> Any:
        """Reverses the values of a reversed column, or restores them."""
        return values if self.mirror is None else self.mirror - values

    def possible(self, values: np.ndarray) -> np.ndarray:
        """Which values, as `read` gives them, the family can produce."""
        if self.family in COUNTS:
            return (values >= 0) & (values == values.round())
        if self.levels:
            return np.isin(values, self.levels)
        return values + self.shift > (0 if self.family == "gamma" else -np.inf)

    def check(self, values: np.ndarray) -> None:
        """Refuse what the family cannot produce, and codes for a missing answer in new rows."""
        cells, cure = self.mirrored(values), "If it marks a missing answer, list it in missing="
        why = "a count is a whole number of zero or more"
        if self.family == "gamma":
            why = "Gamma needs positive values. Give a shift= or choose another family"
        elif self.levels:
            why = f"the model knows only {listing(self.decode(np.array(self.levels)).tolist())}"
            cure += ". If the column is a count, fit it with a count family" * (not self.codes)
        self._refuse(~np.isnan(values) & ~self.possible(values), cells, f"but {why}. {cure}")
        if self.bounds and self.codes is None:
            why = f"far from every fitted value. {cure}. If not, fit with that row"
            self._refuse(codes_beyond(cells, *self.bounds), cells, why)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `read`."""
        if self.codes is not None:
            codes = {self.mirrored(number): code for code, number in self.codes.items()}
            return pd.Series(values).map(codes).to_numpy()
        values = self._restored(values)
        if self.levels and not all(float(x).is_integer() for x in (*self.levels, self.mirror or 0)):
            return values
        return values.astype(int) if self.family in COUNTS + LEVELLED else values

    def used_codes(self) -> list:
        """The codes behind the `levels`, from lowest to highest."""
        if self.codes is None:
            return [as_code(x) for x in sorted(self._restored(np.array(self.levels)))]
        return [code for code, number in self.codes.items() if self.mirrored(number) in self.levels]

    def _restored(self, values: np.ndarray) -> np.ndarray:
        """`mirrored`, less the noise that two subtractions leave in a decimal such as 0.1."""
        noisy = self.mirrored(values)
        rounded = noisy.round(10)
        return np.where(self.mirrored(rounded) == values, rounded, noisy)

    def _refuse(self, bad: np.ndarray, values: np.ndarray, why: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise ValueError(f"Column {self.name!r} holds {values[row]:g} in row {row + 1}, {why}.")
