"""The chain rule, averaged over orders (Noorbaloochi et al., equations 3 and 4)."""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.arrays import AnyArray
from jaxirt.core.jpd.families import Family
from jaxirt.core.linear import contract


class Conditionals(eqx.Module):
    """The regressions of the `columns` that share a family.

    The response of a binary or ordinal column is the number of its `cuts` that it exceeds.
    """

    family: Family
    columns: Int[AnyArray, " columns"]
    intercept: Float[AnyArray, "columns terms"]
    slopes: Float[AnyArray, "columns terms predictors"]
    extra: Float[AnyArray, "columns terms extras"]
    cuts: Float[AnyArray, "columns cuts"]

    def log_prob(
        self, x: Float[Array, "rows predictors"], predictors: Float[Array, "rows predictors"]
    ) -> Float[Array, "columns terms rows"]:
        y = x.T[self.columns]
        if self.cuts.shape[1]:
            y = (y[:, None] > self.cuts[:, :, None]).sum(1).astype(x.dtype)
        eta = contract("ctp,rp->ctr", self.slopes, predictors) + self.intercept[:, :, None]
        return jax.vmap(jax.vmap(self.family.log_prob, (None, 0, 0)))(y, eta, self.extra)


class Density(eqx.Module):
    """A joint density. Columns that are `logged` enter as `log1p` where they are predictors.

    If `exact`, a column has a term for each subset of the others: the bits of the term's number
    say which. Otherwise it has a term for each of some orders.
    """

    groups: tuple[Conditionals, ...]
    logged: Bool[AnyArray, " predictors"]
    exact: bool = eqx.field(static=True)


class Score(NamedTuple):
    """The mean of the chain rule's sum over orders, and its standard deviation (divisor n - 1)."""

    log_density: Float[Array, " rows"]
    order_sd: Float[Array, " rows"]


def log_density(model: Density, x: Float[Array, "rows predictors"]) -> Score:
    """Score complete rows. Memory grows as rows times regressions, so map over chunks of many."""
    predictors = jnp.where(model.logged[None], jnp.log1p(x * model.logged[None]), x)
    terms = jnp.concatenate([group.log_prob(x, predictors) for group in model.groups])
    if model.exact:
        p, n_orders = len(terms), math.factorial(len(terms))
        # A column follows a given k others in this share of the orders.
        shares = [1 / (p * math.comb(p - 1, subset.bit_count())) for subset in range(1 << p - 1)]
        mean = contract("t,tr->r", jnp.array(shares * p, terms.dtype), terms.reshape(-1, len(x)))
        variance = order_variance(terms, jnp.concatenate([g.columns for g in model.groups]))
    else:
        mean, variance, n_orders = terms.sum(0).mean(0), terms.sum(0).var(0), terms.shape[1]
    # The square root has no gradient at zero, where all the orders agree.
    spread = jnp.sqrt(jnp.where(variance > 0, variance, 1) * (n_orders / max(n_orders - 1, 1)))
    return Score(mean, jnp.where(variance > 0, spread, variance))


def order_variance(
    terms: Float[Array, "columns subsets rows"], columns: Int[Array, " columns"]
) -> Float[Array, " rows"]:
    """The variance of the chain rule's sum over all orders, in `p 2^p` operations.

    `terms[i, s]` is the log density of column `columns[i]` given subset `s` of the others. Each
    member j of a set S comes last equally often, so the mean sum M(S) over the orders of S is the
    mean of `t_j = M(S - j) + l(j | S - j)`. By the law of total variance, each S then adds the
    variance of its `t_j`, times the share of the orders that begin with S.
    """
    p, half, n = terms.shape
    terms, subsets, columns = terms.reshape(-1, n), jnp.arange(1, 2 * half), columns[None]
    # A set is a number with a bit for each column. `rest` is the set without each member.
    bits = 1 << columns
    member, rest = (subsets[:, None] & bits) > 0, subsets[:, None] & ~bits
    # A column numbers its terms without its own bit, so the higher bits move down by one.
    term = (rest & (bits - 1)) + (rest >> (columns + 1) << columns) + half * jnp.arange(p)[None]
    last = (member / member.sum(1, keepdims=True)).astype(terms.dtype)
    begins = jnp.array([1 / math.comb(p, k) for k in range(p + 1)], terms.dtype)[member.sum(1)]

    def visit(means: Array, step: tuple) -> tuple[Array, Array]:
        subset, rest, term, last = step
        totals = means[rest] + terms[term]
        mean = contract("c,cr->r", last, totals)
        return means.at[subset].set(mean), contract("c,cr->r", last, (totals - mean[None]) ** 2)

    zeros = jnp.zeros((2 * half, n), terms.dtype)
    return contract("s,sr->r", begins, jax.lax.scan(visit, zeros, (subsets, rest, term, last))[1])
