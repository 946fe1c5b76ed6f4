"""Independent NumPy and SciPy versions of the mathematics, written for clarity."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm

# Bock and Lieberman (1970), Psychometrika 35, 179-197: the counts of 00000, 00001, ..., 11111.
LSAT7 = "12 19 1 7 3 19 3 17 10 5 3 7 7 23 8 28 7 39 11 34 14 51 15 90 6 25 7 35 18 136 32 308"


class Simulated(NamedTuple):
    table: pd.DataFrame
    theta: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray


def lsat7():
    patterns = [[int(bit) for bit in f"{number:05b}"] for number in range(32)]
    return pd.DataFrame(patterns, columns=list("abcde")).assign(n=list(map(int, LSAT7.split())))


def graded(slope, intercept, theta):
    """One item's probabilities, options by points."""
    above = expit(slope * np.atleast_1d(theta) + np.asarray(intercept)[:, None])
    return -np.diff(above, axis=0, prepend=1, append=0)


def draw(probabilities, random):
    """An option for each person, from probabilities by option and person."""
    return (random.random(probabilities.shape[1]) > probabilities.cumsum(0)[:-1]).sum(0)


def simulate(n_persons, n_items, n_options, *, seed, slopes=(1.0, 2.4), shift=0.0):
    random = np.random.default_rng(seed)
    slope, theta = random.uniform(*slopes, n_items), random.normal(size=n_persons)
    steps = np.linspace(-1, 1, n_options - 1) * (n_options > 2)
    intercept = -slope[:, None] * (random.normal(shift, 0.4, (n_items, 1)) + steps)
    columns = [draw(graded(a, d, theta), random) for a, d in zip(slope, intercept, strict=True)]
    table = pd.DataFrame({f"q{j + 1}": column for j, column in enumerate(columns)})
    return Simulated(table, theta, slope, intercept)


def likelihood(slope, intercept, pattern, theta):
    """Of one pattern at each point; a negative or NaN answer is missing."""
    answered = [(a, d, int(x)) for a, d, x in zip(slope, intercept, pattern, strict=True) if x >= 0]
    terms = [graded(a, d, theta)[x] for a, d, x in answered]
    return np.prod([np.ones(np.size(theta)), *terms], axis=0)


def moment(slope, intercept, pattern, power=0):
    """The integral of theta^power times likelihood and prior, by adaptive quadrature."""

    def integrand(t):
        return t**power * likelihood(slope, intercept, pattern, t)[0] * norm.pdf(t)

    return quad(integrand, -9, 9, points=np.arange(-3, 4), epsabs=0, epsrel=1e-9)[0]


def jacobian(function, x, step=1e-5):
    """Central differences, with the parameter on the last axis."""
    changes = [function(x + step * e) - function(x - step * e) for e in np.eye(len(x))]
    return np.stack(changes, axis=-1) / (2 * step)


def simulate_factors(n_persons, slope, covariance, *, seed, mean=None, probit=False):
    """Graded items of three options, whose intercepts are 1 and -1."""
    random = np.random.default_rng(seed)
    theta = random.multivariate_normal(mean or np.zeros(len(covariance)), covariance, n_persons)
    noise = (random.normal if probit else random.logistic)(size=(n_persons, len(slope)))
    answers = np.digitize(theta @ slope.T + noise, [-1, 1])
    table = pd.DataFrame(answers, columns=[f"q{j + 1}" for j in range(len(slope))])
    return Simulated(table, theta, slope, np.tile([1.0, -1.0], (len(slope), 1)))
