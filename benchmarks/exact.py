"""True maxima of marginal likelihoods."""

import dataclasses

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, logsumexp

THETA = np.linspace(-8, 8, 201)
LOG_WEIGHTS = -(THETA**2) / 2 - logsumexp(-(THETA**2) / 2)


def graded_maximum(answers):
    """Climb from jaxirt's estimates on a fine grid, with none of its code."""
    import jaxirt

    items = jaxirt.fit(answers).model.items
    start = np.column_stack([items.slope, items.intercept])
    (n, n_items), n_options = answers.shape, start.shape[1]
    columns = (answers + n_options * np.arange(n_items)).ravel()
    chosen = csr_array((np.ones(columns.size), (np.repeat(np.arange(n), n_items), columns)))

    def objective(x):
        x = start + x.reshape(start.shape) / np.sqrt(n)
        above = expit(x[:, :1, None] * THETA + x[:, 1:, None])
        p = -np.diff(above, axis=1, prepend=1, append=0) + 1e-300
        joint = chosen @ np.log(p).reshape(-1, len(THETA)) + LOG_WEIGHTS
        marginal = logsumexp(joint, axis=1, keepdims=True)
        counts = (chosen.T @ np.exp(joint - marginal)).reshape(p.shape)
        pull = np.diff(counts / p, axis=1) * above * (1 - above)
        gradient = np.column_stack([(pull * THETA).sum((1, 2)), pull.sum(2)])
        return -marginal.sum(), -gradient.ravel() / np.sqrt(n)

    options = {"ftol": 0, "gtol": 1e-5, "maxfun": 30}
    return -minimize(
        objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    ).fun


def refined_maximum(answers, **options):
    """For models that have no NumPy version here: jaxirt's own, on a grid of twice the density."""
    import jax

    from benchmarks.contenders import fitted
    from jaxirt.fitting import engine

    estimate = fitted(answers, **options).estimate
    with jax.enable_x64(True):
        plan = dataclasses.replace(estimate.plan, size=2 * estimate.plan.size)
        rule = plan.rule(estimate.step.model, estimate.problem.data)
    step = engine.run(dataclasses.replace(estimate.problem, rule=rule), estimate.u, 100)
    return float(step.penalty - step.solution.value)
