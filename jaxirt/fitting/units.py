"""Units of surprisal."""

import math
from typing import Literal

import numpy as np

Base = float | Literal["M", "e"]


def nats_per_item_unit(base: Base, n_options: np.ndarray) -> np.ndarray:
    """The size of each item's unit: bits for base 2, nats for "e", and M-bits for "M"."""
    if base == "M":
        return np.log(n_options)
    if base != "e" and not (isinstance(base, int | float | np.number) and 1 < base < math.inf):
        raise ValueError(f'base must be a number above 1, "e" or "M", not {base!r}.')
    return np.full(len(n_options), 1.0 if base == "e" else math.log(base))


def nats_per_unit(base: Base, n_options: np.ndarray) -> float:
    """The size of the unit in which items are combined."""
    units = nats_per_item_unit(base, n_options)
    if np.ptp(units):
        raise ValueError(
            f"The items have {n_options.min()} to {n_options.max()} options, so their M-bits are "
            "different units and cannot be combined. Give a number as base, such as 2."
        )
    return float(units[0])
