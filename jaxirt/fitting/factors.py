"""Which items measure which factors."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxirt.data.codes import listing, require

MAX_FACTORS = 15


@dataclasses.dataclass(frozen=True)
class Factors:
    """`pattern` is items by factors, true where an item has a slope."""

    names: tuple[str, ...]
    pattern: np.ndarray
    exploratory: bool = False

    def __len__(self) -> int:
        return len(self.names)


def by_factor(factors: Sequence[str], *columns: str) -> list[str]:
    """The columns of each factor in turn. With several factors, their names end in its name."""
    return [name + f"_{factor}" * (len(factors) > 1) for factor in factors for name in columns]


def parse_factors(factors: Any, items: list) -> Factors:
    """A number of exploratory factors, or `{factor: [items]}`."""
    count = len(factors) if isinstance(factors, Mapping) else factors
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_FACTORS:
        raise ValueError(
            f"factors must be a number, or {{factor: [items]}}, with 1 to {MAX_FACTORS} factors."
        )
    if not isinstance(factors, Mapping):
        names = tuple(f"F{number + 1}" for number in range(count))
        return Factors(names, np.ones((len(items), count), bool), exploratory=bool(count > 1))
    for name, members in factors.items():
        if isinstance(members, str) or not len(members):
            raise ValueError(f"Factor {name!r} needs a list of items.")
        require(f"Factor {name!r} names no item", members, items)
    sets = [set(members) for members in factors.values()]
    pattern = np.array([[item in members for members in sets] for item in items])
    if idle := [item for item, row in zip(items, pattern, strict=True) if not row.any()]:
        raise ValueError(
            f"No factor lists {listing(idle)}. Add it to one, or leave it out of items=."
        )
    return Factors(tuple(map(str, factors)), pattern)
