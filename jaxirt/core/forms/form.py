"""What every way of adding up a person's answers supplies."""

import abc
from typing import Any, NamedTuple

import equinox as eqx
from jaxtyping import Array, Float

MISSING = -1


class Lookup(NamedTuple):
    """A table by item and option, as its form adds it up: `offset`, plus a `change` an answer."""

    offset: Float[Array, "*values"]
    change: Float[Array, "..."]


class Form(eqx.Module):
    """A linear map from a table to a sum for each person. `answers` are those of one chunk."""

    @property
    @abc.abstractmethod
    def n_columns(self) -> int:
        """How many pairs of item and option it tells apart."""

    @abc.abstractmethod
    def lookup(self, table: Float[Array, "items options *values"]) -> Lookup:
        """The part of the work that all chunks share."""

    @abc.abstractmethod
    def total(self, lookup: Lookup, answers: Any) -> tuple[Array, int]:
        """Each person's sum as it comes, and the axis that has the persons."""

    @abc.abstractmethod
    def tally(self, values: Float[Array, "values persons"], answers: Any) -> Lookup:
        """The transpose of `total`."""
