"""Two fits in a fresh process, under the compiler options that users get. Prints them as JSON."""

import json
import sys

import jax
import jax.numpy as jnp
import pandas as pd

import jaxirt


def described(fit):
    estimates = fit.parameters(errors=False).set_index("parameter")["estimate"]
    return fit.converged, fit.loglik, estimates["slope"].tolist(), estimates["intercept"].tolist()


def cauchit():
    class Cauchit(jaxirt.core.Items):
        slope: jax.Array
        intercept: jax.Array
        mask: jax.Array

        @classmethod
        def initial(cls, start):
            return cls(start.slope, start.intercept, start.mask)

        def log_probabilities(self, theta):
            turn = jnp.arctan(self.slope @ theta.T + self.intercept) / jnp.pi
            return jnp.log(jnp.stack([0.5 - turn, 0.5 + turn], axis=1))

    return Cauchit


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    own, loaded = described(jaxirt.fit(table)), sorted(sys.modules)
    print(json.dumps([loaded, own, described(jaxirt.fit(table, cauchit()))]))
