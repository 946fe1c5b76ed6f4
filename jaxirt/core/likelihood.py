"""The marginal likelihood."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxirt.core.linear import contract
from jaxirt.core.model import Model, by_group
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.quadrature import Rule


def tabulate(model: Model, data: Patterns, rule: Rule) -> Any:
    """The rule's tables for every group."""
    return by_group(lambda group: rule.tables(group, data), model.grouped())


def log_likelihoods(model: Model, data: Patterns, rule: Rule) -> Float[Array, " persons"]:
    """Each pattern's marginal log-likelihood, in nats."""
    return _by_person(tabulate(model, data, rule), data, rule)


def log_likelihood(model: Model, data: Patterns, rule: Rule) -> Float[Array, ""]:
    """The weighted sum of `log_likelihoods`. Its gradient needs no memory per person."""
    return _total(tabulate(model, data, rule), data, rule)


def expected_counts(tables: Any, data: Patterns, rule: Rule) -> tuple[Float[Array, ""], Any]:
    """The log-likelihood and its gradient by the tables, which is the E step's expected counts."""

    def total(tables: Any, chunk: Chunk) -> Array:
        return contract("n,n->", chunk.weights, rule.log_marginal(chunk.own(tables), chunk))

    return data.sum(lambda chunk: eqx.filter_value_and_grad(total)(tables, chunk))


def _by_person(tables: Any, data: Patterns, rule: Rule) -> Array:
    return data.map(lambda chunk: rule.log_marginal(chunk.own(tables), chunk))


@eqx.filter_custom_jvp
def _total(tables: Any, data: Patterns, rule: Rule) -> Array:
    return contract("n,n->", data.weights.ravel(), _by_person(tables, data, rule))


@_total.def_jvp
def _total_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Autodiff sees the tables and the expected counts, and never the data."""
    d_tables, d_data, _ = tangents
    value, counts = expected_counts(*primals)
    # A table that does not depend on what is being varied has no tangent.
    counts = jax.tree.map(
        lambda d, count: None if d is None else count, d_tables, counts, is_leaf=lambda d: d is None
    )
    change = jnp.asarray(optax.tree.vdot(counts, d_tables), value.dtype)
    if d_data.weights is not None:
        change += contract("n,n->", d_data.weights.ravel(), _by_person(*primals))
    return value, change
