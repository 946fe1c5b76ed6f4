"""Each person's mode over several factors."""

from typing import Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.forms.form import MISSING
from jaxirt.core.implicit import constant, stationary
from jaxirt.core.information import information
from jaxirt.core.model import Model
from jaxirt.core.optimize import minimize
from jaxirt.core.patterns import Chunk, Patterns


class Modes(NamedTuple):
    theta: Float[Array, "persons dims"]
    precision: Float[Array, "persons dims dims"]
    converged: Bool[Array, " persons"]


def joint_modes(model: Model, data: Patterns, method: Literal["map", "ml", "wle"]) -> Modes:
    """Climb from the population's mean to the nearest mode, and give the curvature there.

    `"map"` weights the likelihood by the population's density, and `"wle"` by Jeffreys's prior;
    for that the precision is the Fisher information.
    """
    model = model.grouped()

    def fisher(group: Model, answers: Array, theta: Array) -> Array:
        by_item = information(group.items, theta[None])[:, 0]
        return ((answers != MISSING)[:, None, None] * by_item).sum(0)

    def objective(group: Model, answers: Array, theta: Array) -> Array:
        value = -group.items.log_chosen(theta[None, None], answers[:, None]).sum()
        if method == "wle":
            ridge = 1e-12 * jnp.eye(len(theta))
            value -= jnp.linalg.slogdet(fisher(group, answers, theta) + ridge)[1] / 2
        return value - group.log_density(theta) if method == "map" else value

    def metric(group: Model, answers: Array, theta: Array) -> Array:
        return fisher(group, answers, theta) + (method == "map") * jnp.linalg.inv(group.covariance)

    def person(group: Model, answers: Array) -> tuple[Array, Array, Array]:
        held, own = constant(group), eqx.Partial(objective, group, answers)
        best = minimize(
            constant(own),
            eqx.Partial(metric, held, answers),
            held.mean,
            tolerance=jnp.maximum(1e-11, jnp.finfo(group.mean.dtype).eps),
            max_evaluations=150,
        )
        theta = stationary(own, best).x
        precision = fisher(group, answers, theta) if method == "wle" else jax.hessian(own)(theta)
        return theta, precision, best.converged

    def score(chunk: Chunk) -> Modes:
        return Modes(*jax.vmap(person, (None, 1))(chunk.own(model), chunk.answers))

    return data.map(score)
