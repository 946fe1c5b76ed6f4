"""Least-squares smoothing of binned surprisals (Ramsay et al., section 2.4.1)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxirt.core.bspline import Basis
from jaxirt.core.derivatives import derivatives, surprisals
from jaxirt.core.families.spline import Spline
from jaxirt.core.linear import contract
from jaxirt.core.optimize import minimize


def binned_surprisals(
    counts: Float[Array, "items options bins"], mask: Bool[Array, "items options"]
) -> Float[Array, "items options bins"]:
    """Minus the log of each option's share of its bin, in nats; NaN for a bin without answers.

    An empty cell takes the smaller of `ln(2 * mean bin count)` and the item's largest other value.
    """
    total = counts.sum(1, keepdims=True)
    chosen, occupied = counts > 1e-9, total > 1e-9
    finite = -jnp.log(jnp.where(chosen, counts / total, 1))
    mean_count = total.sum(2, keepdims=True) / occupied.sum(2, keepdims=True)
    cap = jnp.minimum(jnp.log(2 * mean_count), finite.max((1, 2), keepdims=True))
    # Where every bin is unanimous the largest value is 0, which would make all options certain.
    cap = jnp.where(cap > 0, cap, jnp.log(2 * mean_count))
    return jnp.where(occupied & mask[..., None], jnp.where(chosen, finite, cap), jnp.nan)


def smooth_surprisals(
    values: Float[Array, "items options bins"],
    centres: Float[Array, " bins"],
    mask: Bool[Array, "items options"],
    basis: Basis,
    *,
    penalty: Float[Array, ""] | float = 0.0,
    weights: Float[Array, " bins"] | None = None,
) -> tuple[Spline, Bool[Array, " items"]]:
    """Fit curves to surprisals in nats, skipping NaN, and say which items reached their optimum.

    Each item minimises its weighted squared error plus `penalty` times the integral of its logits'
    squared second derivatives, taken over the index scaled to [0, 1].
    """
    design = basis(centres)
    root_weights = jnp.ones_like(centres) if weights is None else jnp.sqrt(weights)
    n_cells = 16 * (len(basis.breaks()) - 1)
    middles = (jnp.arange(n_cells, dtype=centres.dtype) + 0.5) * 100 / n_cells
    curvature = derivatives(lambda x: basis(x).T, middles, 2)[2] * 100**2
    roughness = penalty * contract("aq,bq->ab", curvature, curvature) / n_cells
    n_steps = mask.shape[1] - 1
    roughness_by_step = jnp.kron(jnp.eye(n_steps, dtype=design.dtype), roughness)

    def one_item(values: Array, mask: Array) -> tuple[Array, Array]:
        seen = ~jnp.isnan(values)
        values, root = jnp.where(seen, values, 0), seen * root_weights[None]

        def residuals(x: Array) -> Array:
            item = Spline(x.reshape(1, n_steps, -1), mask[None], basis)
            return (root * (surprisals(item, centres)[0][0] - values)).ravel()

        def objective(x: Array) -> Array:
            # A sum of squares keeps its digits under a heavy penalty; the quadratic form does not.
            bends = contract("sb,bq->sq", x.reshape(n_steps, -1), curvature)
            return ((residuals(x) ** 2).sum() + penalty * (bends**2).mean(1).sum()) / 2

        def gauss_newton(x: Array) -> Array:
            jacobian = jax.jacfwd(residuals)(x)
            return contract("ra,rb->ab", jacobian, jacobian) + roughness_by_step

        # Logits are minus surprisals up to a constant, so a linear fit to those is a close start.
        rows = design * root[0][:, None]
        normal = contract("qa,qb->ab", rows, rows) + roughness + 1e-8 * jnp.eye(basis.size)
        linear = jnp.linalg.solve(normal, contract("qa,kq->ak", rows, -root * values))
        start = Spline.from_logit_coefficients(linear[None], mask[None], basis.order).contrast
        tolerance = jnp.maximum(1e-10, 10 * jnp.finfo(design.dtype).eps * seen.sum())
        best = minimize(
            objective, gauss_newton, start.ravel(), tolerance=tolerance, max_evaluations=200
        )
        return best.x.reshape(n_steps, -1), best.converged

    contrast, converged = jax.vmap(one_item)(values, mask)
    return Spline(contrast, mask, basis), converged
