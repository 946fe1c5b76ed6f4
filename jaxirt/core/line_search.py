"""The backtracking line search of every optimiser here, at one evaluation for each step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

# Armijo's rule: a step must give this share of the fall that the slope promises.
SUFFICIENT = 1e-4
SHORTENING = 3


class Search(NamedTuple):
    """A search from `point`, the best so far, against `direction`.

    `gain` is half the product of the gradient and `direction`: the fall that a quadratic model
    predicts for a step of `length` 1. `state` is that of the optimiser, at `point`.
    """

    point: Float[Array, " parameters"]
    value: Float[Array, ""]
    direction: Float[Array, " parameters"]
    gain: Float[Array, ""]
    length: Float[Array, ""]
    state: Any
    evaluations: Int[Array, ""]

    @classmethod
    def towards(cls, start: Array, refuge: Array, state: Any, evaluations: Array) -> "Search":
        """Tries `start` and then, until the objective is finite, points ever nearer `refuge`."""
        zero = jnp.zeros((), start.dtype)
        return cls(refuge, zero + jnp.inf, refuge - start, zero, zero + 1, state, evaluations)

    def trial(self) -> Float[Array, " parameters"]:
        """Where to evaluate next."""
        return self.point - self.length * self.direction

    def judge(
        self, value: Array, direction: Array, gain: Array, room: Array, state: Any, rounding: float
    ) -> "Search":
        """Go on from `trial()` if its `value` is finite and low enough; else shorten the step.

        `room` is the greatest length that the next step may have, and `rounding` the objective's
        relative error, within which a rise is forgiven.
        """
        enough = self.value - 2 * SUFFICIENT * self.length * self.gain + rounding * jnp.abs(value)
        better = Search(
            self.trial(), value, direction, gain, jnp.minimum(1, room), state, self.evaluations
        )
        # One branch compiles faster than a selection for each array.
        return jax.lax.cond(
            (value <= enough) & jnp.isfinite(value + gain),
            lambda: better,
            lambda: self._replace(length=self.length / SHORTENING),
        )._replace(evaluations=self.evaluations + 1)
