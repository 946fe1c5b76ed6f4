"""Sums over a person's answers, by looking up a few items at a time.

Three items of five options have only 125 patterns. With their sums in a table, a person costs one
addition for each such bundle, where a one-hot product costs one for nearly every option.
"""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxirt.core.forms.form import Form, Lookup
from jaxirt.core.forms.one_hot import OneHot

# A bundle's table is built for each chunk. Each item in a row costs so many persons' lookups, and
# there is a row for every so many persons at most.
PERSONS_A_DIGIT, PERSONS_A_ROW = 1.3, 4
# On a CPU, looking up a bundle takes about as long as so many columns of a product.
COLUMNS_A_BUNDLE = 5


class Bundles(Form):
    """Each has `length` of the items, whose answers are digits in a `base`.

    With `gaps`, the digit 0 is a missing answer.
    """

    n_items: int = eqx.field(static=True)
    length: int = eqx.field(static=True)
    base: int = eqx.field(static=True)
    gaps: bool = eqx.field(static=True)

    @property
    def n_columns(self) -> int:
        return self.n_items * (self.base - self.gaps)

    def lookup(self, table: Float[Array, "items options *values"]) -> Lookup:
        """A row for each digit, with zeros for those that are no option."""
        widths = [(0, 0)] * table.ndim
        widths[1] = int(self.gaps), self.base
        return Lookup(jnp.zeros_like(table[0, 0]), jnp.pad(table, widths)[:, : self.base])

    def total(self, lookup: Lookup, answers: Int[Array, "items persons"]) -> tuple[Array, int]:
        return self._joined(jnp.add, lookup, answers), 0

    def product(
        self, lookup: Lookup, answers: Int[Array, "items persons"]
    ) -> Float[Array, "persons *values"]:
        """`total`, but multiplying the entries."""
        return self._joined(jnp.multiply, lookup, answers)

    def tally(
        self, values: Float[Array, "values persons"], answers: Int[Array, "items persons"]
    ) -> Lookup:
        blank = Lookup(
            values[:, 0], jnp.zeros((self.n_items, self.base, len(values)), values.dtype)
        )
        return jax.vjp(lambda lookup: self.total(lookup, answers)[0], blank)[1](values.T)[0]

    def _joined(self, join: Any, lookup: Lookup, answers: Array) -> Array:
        start, digits = lookup
        tables = self._by_place(digits.reshape(self.n_items, self.base, -1), join.identity)
        chosen = self._by_place((answers.astype(jnp.int32) + self.gaps).clip(0, self.base - 1), 0)
        rows, patterns = tables[0], chosen[0]
        for table, digit in zip(tables[1:], chosen[1:], strict=True):
            rows = join(rows[:, :, None], table[:, None]).reshape(len(rows), -1, start.size)
            patterns = patterns * self.base + digit

        def step(joined: Array, bundle: tuple[Array, Array]) -> tuple[Array, None]:
            row = bundle[0].at[bundle[1]].get(mode="promise_in_bounds", wrap_negative_indices=False)
            return join(joined, row), None

        # A loop works in place, which is faster than joining all the lookups at once.
        first = jnp.broadcast_to(start.ravel(), (answers.shape[1], start.size))
        return jax.lax.scan(step, first, (rows, patterns))[0].reshape(-1, *start.shape)

    def _by_place(self, by_item: Array, filler: Any) -> tuple[Array, ...]:
        """The first item of every bundle, then the second, and so on. The last may need filling."""
        widths = [(0, -len(by_item) % self.length), *[(0, 0)] * (by_item.ndim - 1)]
        filled = jnp.pad(by_item, widths, constant_values=filler)
        return jnp.unstack(filled.reshape(-1, self.length, *by_item.shape[1:]), axis=1)


def fastest_form(shape: tuple[int, ...], n_options: int, product: OneHot, *, gaps: bool) -> Form:
    """Bundles for chunks of this shape, unless the `product` is faster."""
    (n_items, n_persons), base = shape[-2:], max(2, n_options + gaps)

    def cost(length: int) -> float:
        return math.ceil(n_items / length) * (n_persons + PERSONS_A_DIGIT * length * base**length)

    longest = max(1, int(math.log(n_persons / PERSONS_A_ROW, base)))
    length = min(range(1, longest + 1), key=cost)
    count = math.ceil(n_items / length)
    if jax.default_backend() != "cpu" or COLUMNS_A_BUNDLE * count > product.n_columns:
        return product
    return Bundles(n_items, length, base, gaps)
