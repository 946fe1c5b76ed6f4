"""A test whose items come from several families."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxirt.core.items import Items, Quantity


class Mixed(Items):
    """Item j follows `parts[choice[j]]`.

    Every part has a row for every item. The assignment is then data, and the spare rows cost
    little: tables are small beside a pass over the answers.
    """

    parts: tuple[Items, ...]
    choice: Int[Array, " items"]
    mask: Bool[Array, "items options"]

    def log_probabilities(
        self, theta: Float[Array, "nodes dims"]
    ) -> Float[Array, "items options nodes"]:
        chosen = [self._chosen(number)[..., None] for number in range(len(self.parts))]
        return jnp.select(chosen, [part.log_probabilities(theta) for part in self.parts])

    def used(self) -> Bool[Array, "items width"]:
        used = [part.used() & self._chosen(number) for number, part in enumerate(self.parts)]
        return jnp.concatenate(used, axis=1)

    def report(self) -> list[Quantity]:
        return [
            dataclasses.replace(quantity, exists=quantity.exists & self._chosen(number))
            for number, part in enumerate(self.parts)
            for quantity in part.report()
        ]

    def _chosen(self, number: int) -> Bool[Array, "items 1"]:
        return jnp.asarray(self.choice == number)[:, None]
