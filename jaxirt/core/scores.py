"""Trait estimates and their standard errors."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxirt.core.derivatives import derivatives, surprisals
from jaxirt.core.likelihood import tabulate
from jaxirt.core.linear import contract
from jaxirt.core.minima import find_minima
from jaxirt.core.model import Model, by_group
from jaxirt.core.modes import joint_modes
from jaxirt.core.patterns import Chunk, Patterns
from jaxirt.core.quadrature import Rule


class Scores(NamedTuple):
    theta: Float[Array, "persons dims"]
    se: Float[Array, "persons dims"]


def eap(model: Model, data: Patterns, rule: Rule) -> Scores:
    """Posterior means and standard deviations."""
    model = model.grouped()
    tables = tabulate(model, data, rule)

    def score(chunk: Chunk) -> Scores:
        mean, square = rule.moments(*chunk.own((model, tables)), chunk)
        return Scores(mean, jnp.sqrt(square - mean**2))

    return data.map(score)


def joint_modal_scores(model: Model, data: Patterns, method: Literal["map", "ml", "wle"]) -> Scores:
    """Scores on several factors at `joint_modes`, with errors from the curvature there.

    A factor along which the search ran away is infinite, and one that the answers leave open is
    NaN.
    """
    theta, precision, converged = joint_modes(model, data, method)
    ridge = 1e-12 * jnp.eye(theta.shape[1], dtype=theta.dtype)[None]
    variance = jnp.diagonal(jnp.linalg.inv(precision + ridge), axis1=1, axis2=2)
    found = converged[:, None] & (variance > 0) & (variance < 1e6)
    away = theta - model.grouped().mean[jnp.repeat(data.group, data.weights.shape[1])]
    lost = jnp.where(jnp.abs(away) > 2, jnp.inf, jnp.nan)
    return Scores(
        jnp.where(found, theta, jnp.sign(away) * lost),
        jnp.where(found, jnp.sqrt(jnp.abs(variance)), lost),
    )


def modal_scores(
    model: Model, data: Patterns, mesh: Float[Array, " nodes"], method: Literal["map", "ml", "wle"]
) -> Scores:
    """One-factor scores at the global optimum over a mesh, given in standard units of the trait.

    `"map"` is the posterior mode and `"ml"` the likelihood's; their standard errors come from the
    observed curvature. `"wle"` is Warm's root of `(ln L)' + J / 2I`, where `J = sum of P' P'' / P`,
    with standard error `I^-1/2`. An optimum at an end of the mesh is returned as infinite.
    """

    def prepare(group: Model) -> tuple:
        theta = group.trait(mesh[:, None])[:, 0]
        lookup = data.lookup(jnp.stack(surprisals(group.items, theta, 2), axis=2))
        if method == "map":
            prior = derivatives(
                lambda x: (x - group.mean) ** 2 / (2 * group.covariance[0]), theta, 2
            )
            lookup = lookup._replace(offset=lookup.offset + jnp.stack(prior))
        return theta, lookup, _warm_terms(group, theta) if method == "wle" else None

    prepared = by_group(prepare, model.grouped())

    def score(chunk: Chunk) -> Scores:
        theta, lookup, warm = chunk.own(prepared)
        if warm is None:
            best = find_minima(theta, chunk.total(lookup))
            precision = best.curvature
        else:
            info, d_info, skew, d_skew = chunk.total_by_item(warm)
            info = jnp.maximum(info, jnp.finfo(info.dtype).tiny ** 0.5)
            slope = -skew / (2 * info)
            curvature = -(d_skew / 2 + slope * d_info) / info
            best = find_minima(theta, chunk.total(lookup) + _integrate(theta, slope, curvature))
            precision = _interpolate(theta, info, d_info, best.place.T).T
        beyond = (best.place >= theta[-1]) | (best.place <= theta[0])
        return Scores(
            jnp.where(beyond, jnp.where(best.place > theta[0], jnp.inf, -jnp.inf), best.place),
            jnp.where(beyond, jnp.inf, jax.lax.rsqrt(jnp.where(beyond, 1, precision))),
        )

    return data.map(score)


def _warm_terms(model: Model, theta: Array) -> Float[Array, "items 4 nodes"]:
    """Each item's I, I', J and J'."""
    value, first, second, third = surprisals(model.items, theta, 3)
    p = jnp.exp(-value)
    terms = [
        first**2,
        first * (2 * second - first**2),
        first * (second - first**2),
        first**4 - 4 * first**2 * second + second**2 + first * third,
    ]
    return jnp.stack([(p * term).sum(1) for term in terms], axis=1)


def _integrate(mesh: Array, slope: Array, curvature: Array) -> Array:
    """A curve with these derivatives, by the trapezoid rule with its end correction."""
    h = jnp.diff(mesh)[:, None]
    pieces = h * (slope[1:] + slope[:-1]) / 2 - h**2 * jnp.diff(curvature, axis=0) / 12
    before = jnp.tri(len(mesh), len(mesh) - 1, -1, dtype=mesh.dtype)
    return jnp.stack([contract("qc,cn->qn", before, pieces), slope, curvature])


def _interpolate(mesh: Array, value: Array, slope: Array, x: Array) -> Array:
    """Each person's cubic Hermite interpolant at their own x."""
    cell = (x >= mesh[1:-1, None]).sum(0, keepdims=True)
    h = jnp.diff(mesh)[cell]
    t = (x - mesh[cell]) / h
    f0, g0, f1, g1 = (jnp.take_along_axis(y, cell + i, 0) for i in (0, 1) for y in (value, slope))
    chord = f1 - f0
    return f0 + t * chord + t * (1 - t) * ((1 - t) * (h * g0 - chord) - t * (h * g1 - chord))
