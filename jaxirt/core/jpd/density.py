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
        mean, variance = all_orders(terms, jnp.concatenate([g.columns for g in model.groups]))
        n_orders = math.factorial(len(terms))
    else:
        mean, variance, n_orders = terms.sum(0).mean(0), terms.sum(0).var(0), terms.shape[1]
    # The square root has no gradient at zero, where all the orders agree.
    spread = jnp.sqrt(jnp.where(variance > 0, variance, 1) * (n_orders / max(n_orders - 1, 1)))
    return Score(mean, jnp.where(variance > 0, spread, variance))


def all_orders(
    terms: Float[Array, "columns subsets rows"], columns: Int[Array, " columns"]
) -> tuple[Float[Array, " rows"], Float[Array, " rows"]]:
    """The mean and variance of the chain rule's sum over all orders, in `p 2^p` operations.

    `terms[i, s]` is the log density of column `columns[i]` given subset `s` of the others. Each
    member of a set S comes last equally often, so with `t_j = M(S - j) + l(j | S - j)`,

        M(S) = mean of t_j,    V(S) = mean of V(S - j) + (t_j - M(S))^2.
    """
    bits, each = 1 << columns, jnp.arange(len(terms))

    def visit(subset: int, moments: tuple[Array, Array]) -> tuple[Array, Array]:
        means, variances = moments
        member, rest = (subset & bits) > 0, subset & ~bits
        others = (rest & (bits - 1)) | (rest >> (columns + 1) << columns)
        share = (member / member.sum()).astype(terms.dtype)[:, None]
        totals = jnp.where(member[:, None], means[rest] + terms[each, others], 0)
        mean = (share * totals).sum(0)
        variance = (share * (variances[rest] + (totals - mean[None]) ** 2)).sum(0)
        return means.at[subset].set(mean), variances.at[subset].set(variance)

    zeros = jnp.zeros((2 * terms.shape[1], terms.shape[2]), terms.dtype)
    means, variances = jax.lax.fori_loop(1, len(zeros), visit, (zeros, zeros))
    return means[-1], variances[-1]
