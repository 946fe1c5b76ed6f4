"""Sums over a person's answers, from a list of those that were given."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.forms.form import Form, Lookup


class Entries(NamedTuple):
    """Each answer's column, and its person's place in the chunk. Past its end lies padding."""

    column: Int[AnyArray, "*chunks entries"]
    person: Int[AnyArray, "*chunks entries"]

    def spread(self, values: Float[Array, "persons *values"]) -> Float[Array, "entries *values"]:
        """The value of each entry's person, or zero for padding."""
        return values.at[self.person].get(mode="fill", fill_value=0)


class Listed(Form):
    """For `Entries`, in chunks of `n_persons`. Every `item` and `option` has a column."""

    item: Int[AnyArray, " columns"]
    option: Int[AnyArray, " columns"]
    n_persons: int = eqx.field(static=True)

    @property
    def n_columns(self) -> int:
        return len(self.item)

    def lookup(self, table: Float[Array, "items options *values"]) -> Lookup:
        return Lookup(jnp.zeros_like(table[0, 0]), table[self.item, self.option])

    def total(self, lookup: Lookup, answers: Entries) -> tuple[Array, int]:
        chosen = lookup.change[answers.column]
        sums = jax.ops.segment_sum(chosen, answers.person, self.n_persons, indices_are_sorted=True)
        return lookup.offset[None] + sums, 0

    def tally(self, values: Float[Array, "values persons"], answers: Entries) -> Lookup:
        sums = jax.ops.segment_sum(answers.spread(values.T), answers.column, self.n_columns)
        return Lookup(values.sum(1), sums)
