"""Answers in chunks, laid out for quick sums over each person's answers."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.forms.bundles import fastest_form
from jaxirt.core.forms.form import MISSING, Form, Lookup
from jaxirt.core.forms.listed import Listed
from jaxirt.core.forms.one_hot import OneHot
from jaxirt.core.linear import contract, rows


class Chunk(eqx.Module):
    """Some persons of one group. `number` is the chunk's place among the patterns.

    `answers` is items by persons, or `Entries`.
    """

    answers: Any
    weights: Float[Array, " persons"]
    group: Int[Array, ""]
    number: Int[Array, ""]
    form: Form
    single: bool = eqx.field(static=True, default=False)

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
        if isinstance(self.form, Listed):
            return self.total(Lookup(jnp.zeros_like(values[0]), values[self.form.item]))
        return contract("j...,jn->...n", values, (self.answers != MISSING).astype(values.dtype))

    def tally(self, values: Float[Array, "values persons"]) -> Lookup:
        """The transpose of `total`: weighted sums of values over the persons in each column."""
        return self.form.tally(values * self.weights[None], self.answers)

    def own[T](self, by_group: T) -> T:
        """This chunk's slice of arrays that have a group axis."""
        return jax.tree.map(lambda x: rows(x, self.group), by_group)

    def _total(self, lookup: Lookup) -> tuple[Array, int]:
        if self.single:
            lookup = Lookup(*(x.astype(jnp.float32) for x in lookup))
        return self.form.total(lookup, self.answers)


class Patterns(eqx.Module):
    """Response patterns with their weights. Build them with `patterns`.

    `answers` is chunks by items by persons or, where few items are answered, `Entries`. Options
    count from 0, and -1 is a missing answer. Each chunk belongs to one group. A chunk of group -1
    is skipped at no cost, so data sets of many sizes can share one compiled program. The `form`
    adds up tables over the answers, and must cover every one. With `single`, a chunk is worked
    through in float32, and the chunks are added up in the precision of the weights.
    """

    answers: Any
    weights: Float[AnyArray, "*replications chunks persons"]
    group: Int[AnyArray, " chunks"]
    form: Form
    size: Float[AnyArray, "*replications groups"]
    answered: Float[AnyArray, "*replications groups items"]
    single: bool = eqx.field(static=True, default=False)

    @property
    def rounding(self) -> float:
        """The relative error to expect of a sum over everyone."""
        return 2.5e-7 if self.single else 16 * float(jnp.finfo(self.weights.dtype).eps)

    @property
    def sparse(self) -> bool:
        return isinstance(self.form, Listed)

    def lookup(self, table: Float[Array, "items options *values"]) -> Lookup:
        """Prepare a table for `Chunk.total`."""
        return self.form.lookup(table)

    def by_option(self, sums: Lookup, n_options: int) -> Float[Array, "items options *values"]:
        """The transpose of `lookup`: turn sums by column into sums by item and option."""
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
            chunk = Chunk(answers, weights, group, index, self.form, self.single)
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
    product = OneHot(jnp.repeat(jnp.arange(n_items), n_options), jnp.tile(options, n_items))
    return Patterns(
        answers=chunks,
        weights=jnp.pad(weights, (0, padding)).reshape(n_chunks, -1),
        group=jnp.zeros(n_chunks, int),
        form=fastest_form(chunks.shape, n_options, product, gaps=True),
        size=weights.sum()[None],
        answered=contract("n,nj->j", weights, (answers != MISSING).astype(weights.dtype))[None],
    )
