"""Sums over a person's answers, as a matrix product."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.forms.form import MISSING, Form, Lookup
from jaxirt.core.linear import contract, rows


class OneHot(Form):
    """Each column is an `item` and `option`, and holds its change from the item's first option.

    The columns must cover every other answer, missing ones too.
    """

    item: Int[AnyArray, " columns"]
    option: Int[AnyArray, " columns"]

    @property
    def n_columns(self) -> int:
        return len(self.item)

    def lookup(self, table: Float[Array, "items options *values"]) -> Lookup:
        # Last comes any answer that is no option: it takes back its share of the offset.
        first, last = table[:, :1], table.shape[1]
        changes = jnp.concatenate([table - first, -first], axis=1).reshape(-1, *table.shape[2:])
        option = jnp.where((self.option == MISSING) | (self.option > last), last, self.option)
        change = rows(changes, self.item * (last + 1) + option)
        # With the columns last, XLA's CPU backend gives the product to its faster kernels.
        return Lookup(table[:, 0].sum(0), jnp.moveaxis(change, 0, -1))

    def total(self, lookup: Lookup, answers: Int[Array, "items persons"]) -> tuple[Array, int]:
        # A column that everybody has puts the offset into the product, and spares a sweep.
        table = jnp.concatenate([lookup.change, lookup.offset[..., None]], axis=-1)
        chosen = self._chosen(answers, constant=True).astype(table.dtype)
        sums = _pick(table.reshape(lookup.offset.size, -1), chosen)
        return sums.reshape(*lookup.offset.shape, -1), -1

    def tally(
        self, values: Float[Array, "values persons"], answers: Int[Array, "items persons"]
    ) -> Lookup:
        chosen = self._chosen(answers).astype(values.dtype)
        return Lookup(values.sum(1), contract("vn,cn->vc", values, chosen))

    def _chosen(self, answers: Array, *, constant: bool = False) -> Array:
        """Columns by persons. With `constant`, a column of ones comes last."""
        item, option = (jnp.pad(x, (0, int(constant))) for x in (self.item, self.option))
        last = np.arange(len(item)) >= self.n_columns
        return (rows(answers, item) == option[:, None]) | last[:, None]


@jax.custom_jvp
def _pick(table: Float[Array, "values columns"], one_hot: Array) -> Float[Array, "values persons"]:
    return contract("vc,cn->vn", table, one_hot)


@_pick.defjvp
def _pick_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The gradient comes out with the columns first, and so XLA need not turn the one-hot round."""
    turned = jax.lax.optimization_barrier(tangents[0].T)
    return _pick(*primals), contract("cv,cn->vn", turned, primals[1])
