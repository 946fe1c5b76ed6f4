"""Local dependence of item pairs."""

import functools

import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy
from jaxtyping import Array

from jaxirt import core
from jaxirt.core.linear import contract
from jaxirt.core.model import by_group
from jaxirt.data.codes import listing
from jaxirt.data.notices import notify
from jaxirt.fitting.checks.memory import require_room
from jaxirt.fitting.checks.multiplicity import false_discovery
from jaxirt.fitting.checks.selection import CAUSE, selected
from jaxirt.fitting.checks.subject import Subject, scores
from jaxirt.fitting.programs import compiled


def local_dependence(subject: Subject) -> pd.DataFrame:
    coding = subject.coding
    require_room("Local dependence", 5 * len(coding.groups) * coding.mask.size**2)
    persons, rule = subject.persons()
    matrices = _pairs(subject.model, persons.patterns, rule, subject.points, subject.grid)
    # XLA works on those meanwhile.
    pairs, (unlike, _) = coding.pairs(), selected(subject)
    i, j = np.triu_indices(len(coding.items), 1)
    size, q3, x2, observed, expected = (np.asarray(x)[..., i, j] for x in matrices)
    df = (size > 0).sum(0) * (coding.n_options[i] - 1) * (coding.n_options[j] - 1)
    if unlike.any():
        names = listing(coding.index()[unlike].tolist())
        notify(f"LD-X2 is left out for pairs with {names}, whose respondents {CAUSE}.")
    x2 = np.where((df > 0) & ~unlike[i] & ~unlike[j], x2, np.nan)
    p = scipy.special.chdtrc(df, x2) if subject.data.weights is None else np.full(len(x2), np.nan)
    columns = {
        "q3": q3,
        "q3_centred": q3 - np.nanmean(q3),
        "ld_x2": x2,
        "df": df,
        "p": p,
        "p_adjusted": false_discovery(p),
        "mutual_entropy": observed,
        "expected_mutual_entropy": expected,
        "n": size.sum(0),
    }
    return pd.DataFrame(columns, pairs)


@functools.partial(compiled, wait=False)
def _pairs(
    model: core.Model, data: core.Patterns, rule: core.Rule, points: Array, grid: core.Grid
) -> tuple:
    def table(group: core.Model) -> Array:
        p = group.items.probabilities(group.trait(grid.nodes))
        return contract("jkq,lmq->jklm", p * jnp.exp(grid.log_weights)[None, None], p)

    membership = jnp.repeat(data.group, data.weights.shape[1])
    seen = core.pair_counts(data, points.shape[1], membership, len(data.size))
    size = seen.sum((2, 4), keepdims=True)
    expected = size * by_group(table, model)
    x2 = jnp.where(expected > 0, (seen - expected) ** 2 / expected, 0).sum((0, 2, 4))
    mutual = core.pair_entropies(jnp.stack([seen.sum(0), expected.sum(0)])).mutual
    theta = scores(model, data, rule).theta
    q3 = core.residual_correlations(model, data, theta, points.astype(float))
    return size[:, :, 0, :, 0], q3, x2, *mutual
