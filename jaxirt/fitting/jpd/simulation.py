"""New rows from a fitted density."""

from collections.abc import Sequence

import numpy as np
import scipy

from jaxirt.data.codes import whole_number
from jaxirt.fitting.jpd.columns import Column
from jaxirt.fitting.jpd.engine import Estimates, predictors
from jaxirt.fitting.jpd.families import DISPERSED, dispersion, zero_prob
from jaxirt.fitting.jpd.orders import Plan

# Rows that share a stream of random numbers.
CHUNK = 2048


def simulate(
    columns: Sequence[Column], estimates: Sequence[Estimates], plan: Plan, n: int, seed: int
) -> np.ndarray:
    """Each row follows an order of its own, and draws each column given those before it."""
    n = whole_number("n", n)
    p, chunks = len(columns), np.zeros((-(-n // CHUNK), CHUNK, len(columns)))
    for number, x in enumerate(chunks):
        random = np.random.default_rng([seed, number])
        terms = random.integers(plan.masks.shape[1], size=CHUNK)
        orders = random.random((CHUNK, p)).argsort(1) if plan.exact else plan.orders[terms]
        drawn = np.zeros((CHUNK, p), bool)
        for step in orders.T:
            for j, (column, found) in enumerate(zip(columns, estimates, strict=True)):
                rows = np.flatnonzero(step == j)
                term = terms[rows]
                if plan.exact:
                    term = np.delete(drawn[rows], j, 1) @ (1 << np.arange(p - 1))
                eta = (found.slopes[term] * predictors(columns, x[rows])).sum(1)
                x[rows, j] = draw(column, eta + found.intercept[term], found.extra[term], random)
                drawn[rows, j] = True
    return chunks.reshape(-1, p)[:n]


def draw(
    column: Column, eta: np.ndarray, extra: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A value for each linear predictor and row of extra parameters."""
    s = dispersion(column, extra).clip(min=1e-10)
    if column.family == "gaussian":
        return random.normal(eta, np.sqrt(s))
    if column.family == "bernoulli":
        return np.take(column.levels, random.random(len(eta)) < scipy.special.expit(eta))
    if column.family == "ordinal":
        return np.take(column.levels, (random.logistic(eta)[:, None] > extra).sum(1))
    # A log link makes each mean exponential in the draws before it, so one high draw would feed
    # the next without bound. An identity link can fall below zero instead.
    mean = np.exp(eta.clip(max=200)) if column.link == "log" else eta
    mean = mean.clip(1e-10, column.ceiling)
    if column.family == "gamma":
        return random.gamma(1 / s, mean * s).clip(min=1e-300)
    if column.family in DISPERSED:
        mean *= random.wald(1, 1 / s) if column.family == "pig" else random.gamma(1 / s, s)
    kept = ~(random.random(len(eta)) < zero_prob(column, extra))
    return random.poisson(mean.clip(0, 1e15)) * kept
