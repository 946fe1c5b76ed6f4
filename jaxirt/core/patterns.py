"""Answers in chunks, laid out for quick sums over each person's answers."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.bundles import Bundles, choose_bundles
from jaxirt.core.linear import contract, rows

MISSING = -1


class Lookup(NamedTuple):
    """A table by item and option, in the form that its patterns can add up.

    For a one-hot product, that is differences from everyone choosing the first options.
    """

    offset: Float[Array, "*values"]
    # With the columns last, XLA's CPU backend gives the product to its faster kernels.
    change: Float[Array, "..."]


class Entries(NamedTuple):
    """Answers as a list: each one's column, and its person's place in the chunk.

    A place past the chunk's end marks padding. Every option has a column, and `Lookup.change` has
    the columns first.
    """

    column: Int[AnyArray, "*chunks entries"]
    person: Int[AnyArray, "*chunks entries"]


class Chunk(eqx.Module):
    """Some persons of one group. `number` is the chunk's place among the patterns.

    `answers` is items by persons, or `Entries`.
    """

    answers: Any
    weights: Float[Array, " persons"]
    group: Int[Array, ""]
    number: Int[Array, ""]
    column_item: Int[Array, " columns"]
    column_option: Int[Array, " columns"]
    single: bool = eqx.field(static=True, default=False)
    bundles: Bundles | None = eqx.field(static=True, default=None)

    def one_hot(self, *, constant: bool = False) -> Float[Array, "columns persons"]:
        """With `constant`, a column of ones comes last."""
        item, option = (
            jnp.pad(x, (0, int(constant))) for x in (self.column_item, self.column_option)
        )
        last = np.arange(len(item)) >= len(self.column_item)
        chosen = (rows(self.answers, item) == option[:, None]) | last[:, None]
        return chosen.astype(jnp.float32 if self.single else self.weights.dtype)

    def total(self, lookup: Lookup) -> Float[Array, "... persons"]:
        """For each person, the sum of the table's entries for the options that they chose."""
        return jnp.moveaxis(*self._total(lookup), -1)

    def each[T](self, function: Callable[[Array], T], lookup: Lookup) -> T:
        """A function of each person's `total`, with the persons first. It turns no array round."""
        totals, axis = self._total(lookup)
        return jax.vmap(function, axis)(totals)

    def total_by_item(
        self, values: Float[Array, "items *values"]
    ) -> Float[Array, "*values persons"]:
        """For each person, the sum over the items that they answered."""
        if isinstance(self.answers, Entries):
            totals = self._by_person(values[self.column_item[self.answers.column]])
            return jnp.moveaxis(totals, 0, -1)
        return contract("j...,jn->...n", values, (self.answers != MISSING).astype(values.dtype))

    def by_entry(self, values: Float[Array, "persons *values"]) -> Float[Array, "entries *values"]:
        """The value of each entry's person, or zero for padding."""
        return values.at[self.answers.person].get(mode="fill", fill_value=0)

    def tally(self, values: Float[Array, "values persons"]) -> Lookup:
        """The transpose of `total`: weighted sums of values over the persons in each column."""
        values = values * self.weights[None]
        if isinstance(self.answers, Entries):
            columns = self.answers.column, len(self.column_item)
            return Lookup(values.sum(1), jax.ops.segment_sum(self.by_entry(values.T), *columns))
        if self.bundles:
            total = functools.partial(self.bundles.total, answers=self.answers)
            digits = jnp.zeros((len(self.answers), self.bundles.base, len(values)), values.dtype)
            return Lookup(*jax.vjp(total, values[:, 0], digits)[1](values.T))
        return Lookup(values.sum(1), contract("vn,cn->vc", values, self.one_hot()))

    def own[T](self, by_group: T) -> T:
        """This chunk's slice of arrays that have a group axis."""
        return jax.tree.map(lambda x: rows(x, self.group), by_group)

    def _total(self, lookup: Lookup) -> tuple[Array, int]:
        """The totals as they come, and the axis that has the persons."""
        offset, change = (x.astype(jnp.float32) if self.single else x for x in lookup)
        if isinstance(self.answers, Entries):
            return offset[None] + self._by_person(change[self.answers.column]), 0
        if self.bundles:
            return self.bundles.total(offset, change, self.answers), 0
        # A column that everybody has puts the offset into the product, and spares a sweep.
        change = jnp.concatenate([change, offset[..., None]], axis=-1)
        sums = _pick(change.reshape(offset.size, -1), self.one_hot(constant=True))
        return sums.reshape(*offset.shape, -1), -1

    def _by_person(self, by_entry: Array) -> Array:
        return jax.ops.segment_sum(by_entry, self.answers.person, len(self.weights), True)


@jax.custom_jvp
def _pick(table: Float[Array, "values columns"], one_hot: Array) -> Float[Array, "values persons"]:
    return contract("vc,cn->vn", table, one_hot)


@_pick.defjvp
def _pick_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The gradient comes out with the columns first, and so XLA need not turn the one-hot round."""
    turned = jax.lax.optimization_barrier(tangents[0].T)
    return _pick(*primals), contract("cv,cn->vn", turned, primals[1])


class Patterns(eqx.Module):
    """Response patterns with their weights. Build them with `patterns`.

    `answers` is chunks by items by persons or, where few items are answered, `Entries`. Options
    count from 0, and -1 is a missing answer. Each chunk belongs to one group. A chunk of group -1
    is skipped at no cost, so data sets of many sizes can share one compiled program. The one-hot
    expansion has a column for each listed pair of item and option; these must cover every answer,
    missing ones too, other than an item's first option. `bundles` replace that expansion, and
    must cover every answer too. With `single`, a chunk is worked through in float32, and the chunks
    are added up in the precision of the weights.
    """

    answers: Any
    weights: Float[AnyArray, "*replications chunks persons"]
    group: Int[AnyArray, " chunks"]
    column_item: Int[AnyArray, " columns"]
    column_option: Int[AnyArray, " columns"]
    size: Float[AnyArray, "*replications groups"]
    answered: Float[AnyArray, "*replications groups items"]
    single: bool = eqx.field(static=True, default=False)
    bundles: Bundles | None = eqx.field(static=True, default=None)

    @property
    def rounding(self) -> float:
        """The relative error to expect of a sum over everyone."""
        return 2.5e-7 if self.single else 16 * float(jnp.finfo(self.weights.dtype).eps)

    @property
    def sparse(self) -> bool:
        return isinstance(self.answers, Entries)

    def lookup(self, table: Float[Array, "items options *values"]) -> Lookup:
        """Prepare a table for `Chunk.total`."""
        if self.sparse:
            return Lookup(jnp.zeros_like(table[0, 0]), table[self.column_item, self.column_option])
        if self.bundles:
            return Lookup(jnp.zeros_like(table[0, 0]), self.bundles.digits(table))
        # Last comes any answer that is no option: it takes back its share of the offset.
        first, option, last = table[:, :1], self.column_option, table.shape[1]
        changes = jnp.concatenate([table - first, -first], axis=1).reshape(-1, *table.shape[2:])
        option = jnp.where((option == MISSING) | (option > last), last, option)
        change = rows(changes, self.column_item * (last + 1) + option)
        return Lookup(table[:, 0].sum(0), jnp.moveaxis(change, 0, -1))

    def by_option(self, sums: Lookup, n_options: int) -> Float[Array, "items options *values"]:
        """The transpose of `lookup`: turn sums by one-hot column into sums by item and option."""
        shape = (self.answered.shape[1], n_options, *sums.offset.shape)
        table = jax.ShapeDtypeStruct(shape, sums.offset.dtype)
        return jax.linear_transpose(self.lookup, table)(sums)[0]

    def sum[T](self, function: Callable[..., T], *by_person: Array) -> T:
        """Add up `function(chunk, *that chunk's part of by_person)` over the chunks."""
        return self._scan(function, by_person, add=True)

    def map[T](self, function: Callable[..., T], *by_person: Array) -> T:
        """Like `sum`, but join the results, whose first axis is persons."""
        results = self._scan(function, by_person, add=False)
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results)

    def _scan(self, function: Callable[..., Any], by_person: tuple, *, add: bool) -> Any:
        extras = [x.reshape(*self.weights.shape, *x.shape[1:]) for x in by_person]
        stacks = jax.tree.map(jnp.asarray, [self.answers, self.weights, self.group, *extras])

        @jax.jit
        def numbered(index: Array) -> Any:
            answers, weights, group, *extra = jax.tree.map(lambda x: rows(x, index), stacks)
            columns = self.column_item, self.column_option
            chunk = Chunk(answers, weights, group, index, *columns, self.single, self.bundles)
            return function(chunk, *extra)

        def step(total: Any, index: Array) -> tuple[Any, Any]:
            def work() -> Any:
                return jax.tree.map(jnp.add, total, numbered(index)) if add else numbered(index)

            result = jax.lax.cond(rows(stacks[2], index) < 0, lambda: total, work)
            return (result, None) if add else (total, result)

        numbers: Any = np.arange(len(self.group))
        zero = jax.tree.map(jnp.zeros_like, numbered.eval_shape(numbers[0]))
        return jax.lax.scan(step, zero, numbers)[0 if add else 1]


def patterns(
    answers: Int[ArrayLike, "persons items"],
    n_options: int,
    *,
    weights: Float[ArrayLike, " persons"] | None = None,
    chunk_size: int = 2048,
) -> Patterns:
    """Chunk one group's answers. Results by person keep their order, with padding at the end.

    Answers run from 0 to `n_options - 1`, and -1 is missing. Nothing checks that under `jit`, and
    any other number gives an arbitrary result.

    >>> patterns(jnp.array([[0, 1], [2, -1], [1, 1]]), 3).answered.tolist()
    [[3.0, 2.0]]
    """
    answers = jnp.asarray(answers, jnp.int8)
    n_persons, n_items = answers.shape
    weights = jnp.ones(n_persons) if weights is None else jnp.asarray(weights)
    n_chunks = -(-n_persons // chunk_size)
    padding = -n_persons % n_chunks
    options = np.array([MISSING, *range(1, n_options)], np.int8)
    chunks = jnp.pad(answers, ((0, padding), (0, 0))).reshape(n_chunks, -1, n_items).mT
    return Patterns(
        answers=chunks,
        weights=jnp.pad(weights, (0, padding)).reshape(n_chunks, -1),
        group=jnp.zeros(n_chunks, int),
        column_item=jnp.repeat(jnp.arange(n_items), n_options),
        column_option=jnp.tile(options, n_items),
        size=weights.sum()[None],
        answered=contract("n,nj->j", weights, (answers != MISSING).astype(weights.dtype))[None],
        bundles=choose_bundles(chunks.shape, n_options, n_items * n_options, gaps=True),
    )
