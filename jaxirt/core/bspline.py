"""B-splines on the score index, 0 to 100, with equally spaced clamped knots."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float


class Basis(eqx.Module):
    """`size` B-splines of an order, which is their degree plus one.

    >>> import jax.numpy as jnp
    >>> Basis(size=3, order=3)(jnp.array([0.0, 50.0])).tolist()
    [[1.0, 0.0, 0.0], [0.25, 0.5, 0.25]]
    """

    size: int = eqx.field(static=True)
    order: int = eqx.field(static=True)

    def __check_init__(self) -> None:
        if not 2 <= self.order <= self.size:
            raise ValueError(
                f"A spline basis needs 2 <= order <= n_basis, but order is {self.order} and "
                f"n_basis is {self.size}."
            )

    def breaks(self) -> np.ndarray:
        """The distinct knots."""
        return np.linspace(0, 100, self.size - self.order + 2)

    def __call__(self, index: Float[Array, " nodes"]) -> Float[Array, "nodes basis"]:
        """Every spline at every index, by the Cox-de Boor recursion."""
        breaks, x = self.breaks().astype(index.dtype), index[:, None]
        knots = np.pad(breaks, self.order - 1, mode="edge")[None]
        interval = self.order - 1 + (x >= breaks[None, 1:-1]).sum(1, keepdims=True)
        values = (interval == np.arange(knots.size - 1)[None]).astype(index.dtype)
        for degree in range(1, self.order):
            width = knots[:, degree:] - knots[:, :-degree]
            rising = (x - knots[:, :-degree]) / np.where(width > 0, width, np.inf) * values
            values = rising[:, :-1] + (values - rising)[:, 1:]
        return values

    def mesh(self, n_cells: int) -> np.ndarray:
        """About so many cells over the index, within each of which every curve is smooth.

        An inner knot has a node just to either side, since derivatives may jump there.
        """
        breaks = self.breaks()
        starts, ends = breaks[:-1].copy(), breaks[1:].copy()
        starts[1:] += 1e-5
        ends[:-1] -= 1e-5
        return np.linspace(starts, ends, -(-n_cells // len(starts)) + 1, axis=1).ravel()
