"""Special functions whose first two derivatives are cheap, accurate and quick to compile."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

# The Bessel function is a finite sum up to this degree, and an expansion in 1 / order beyond it.
DEGREE = 15


@jax.custom_jvp
@jax.jit
def _logarithm(x: Array, less_one: Array) -> Array:
    """By the series of artanh, which XLA vectorises. Its own float64 log is ten times as slow."""
    (mantissa, exponent), near = jnp.frexp(x), jnp.abs(less_one) < 0.29
    z = jnp.where(near, less_one, mantissa - 0.5**0.5) / jnp.where(near, x + 1, mantissa + 0.5**0.5)
    series = z * polynomial(z * z, tuple(2 / k for k in range(1, 22, 2)))
    twos = jnp.where(near, 0, exponent.astype(x.dtype) - 0.5)
    return jnp.where(x > 0, series + twos * math.log(2), jnp.nan)


_logarithm.defjvp(lambda primals, tangents: (_logarithm(*primals), tangents[0] / primals[0]))


def log(x: Array) -> Array:
    return _logarithm(x, x - 1)


def log1p(x: Array) -> Array:
    return _logarithm(1 + x, x)


@jax.custom_jvp
def softplus_sum(*terms: Array) -> Array:
    """The sum of `log(1 + exp(x))` over a few terms, with one logarithm."""
    product = functools.reduce(jnp.multiply, (1 + jnp.exp(-jnp.abs(x)) for x in terms))
    return sum(jnp.maximum(x, 0) for x in terms) + log(product)


@softplus_sum.defjvp
def _softplus_sum_jvp(terms: tuple, tangents: tuple) -> tuple:
    slopes = (_sigmoid(x) * t for x, t in zip(terms, tangents, strict=True))
    return softplus_sum(*terms), functools.reduce(jnp.add, slopes)


@jax.custom_jvp
def _sigmoid(x: Array) -> Array:
    """Shares its exponential with `softplus_sum`."""
    small = jnp.exp(-jnp.abs(x))
    return jnp.where(x > 0, 1, small) / (1 + small)


_sigmoid.defjvps(lambda tangent, value, _: tangent * (value * (1 - value)))


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
@functools.partial(jax.jit, static_argnums=1)
def stirling(x: Array, order: int = 0) -> Array:
    """`log Gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2`, or a derivative of it.

    The series is taken at `x + 6`, and carried back by the recurrence.
    """
    far, steps = 1 / (x + 6), range(1, 6)
    series = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360])
    for k in range(order):
        series = -series * (np.arange(1, 12, 2) + k)
    tail = far ** (order + 1) * polynomial(far**2, tuple(series.tolist()))
    if order == 0:
        back = functools.reduce(jnp.multiply, ((x + k) * far for k in steps))
        return tail + (x + 0.5) * log1p(6 / x) - 6 - log(back)
    # The derivatives of (x + 11/2) log(x + 6) - (x + 1/2) log x - sum of log(x + k).
    poles = sum((x + k) ** -order for k in steps) + (x**-order + far**order) / 2
    if order == 1:
        return tail + log1p(6 / x) - poles
    logs = math.factorial(order - 2) * (far ** (order - 1) - x ** (1 - order))
    return tail + (-1) ** order * (logs + math.factorial(order - 1) * poles)


@stirling.defjvp
def _stirling_jvp(order: int, primals: tuple, tangents: tuple) -> tuple:
    return stirling(*primals, order), stirling(*primals, order + 1) * tangents[0]


def log_bessel(count: Array, w: Array) -> Array:
    """`log(K(c) exp(c) sqrt(2 c / pi))` of order `count - 1/2` at `c = 1 / w`, in constant time.

    Small orders have a finite sum (DLMF 10.49.12) and large ones Debye's expansion (10.41.4),
    which is right to 1e-8. Both are polynomials, so each row just picks its coefficients.
    """
    exact, debye = (jnp.asarray(table, w.dtype) for table in _bessel_tables())
    small, n = count <= DEGREE + 1, jnp.maximum(count - 1, 0)
    order = n + 0.5
    expansion = polynomial(
        1 / order[..., None], jnp.expand_dims(debye, tuple(range(1, order.ndim + 1)))
    )
    table = jnp.where(small[..., None], exact[jnp.minimum(n, DEGREE).astype(int)], expansion)
    coefficients = jnp.moveaxis(table, -1, 0)
    z = jnp.where(small, 0, order) * w
    root = jnp.sqrt(1 + z**2)
    bend = z / (1 + root)
    series = _polynomial(jnp.where(small, w / (2 + w), z / root), coefficients)
    growth = jnp.where(small, n, order) * log1p(jnp.where(small, w / 2, z + z * bend))
    return growth - order * bend + log(series / jnp.sqrt(root))


def polynomial(x: Array, coefficients: tuple | Array) -> Array:
    """Horner's rule, from coefficients in rising order."""
    return functools.reduce(lambda total, c: total * x + c, reversed(list(coefficients)))


# The coefficients are constants, so a derivative is one more polynomial.
_polynomial = jax.custom_jvp(jax.jit(polynomial))


@_polynomial.defjvp
def _polynomial_jvp(primals: tuple, tangents: tuple) -> tuple:
    x, coefficients = primals
    powers = jnp.arange(1, len(coefficients), dtype=x.dtype)
    derivative = (
        coefficients[1:].T * jnp.expand_dims(powers, tuple(range(coefficients.ndim - 1)))
    ).T
    return _polynomial(x, coefficients), _polynomial(x, derivative) * tangents[0]


@functools.cache
def _bessel_tables() -> tuple[np.ndarray, np.ndarray]:
    """The finite sums in powers of `w / (2 + w)`, which cannot overflow; Debye's polynomials."""
    exact, debye = np.zeros((DEGREE + 1, DEGREE + 1)), np.zeros((DEGREE // 3 + 1, DEGREE + 1))
    for n, j in zip(*(x.tolist() for x in np.tril_indices(DEGREE + 1)), strict=True):
        terms = ((-1) ** (j - k) * math.comb(j, k) * math.perm(n + k, k) for k in range(j + 1))
        exact[n, j] = math.comb(n, j) * sum(terms)
    u, p = np.polynomial.Polynomial([1]), np.polynomial.Polynomial([0, 1])
    for k, row in enumerate(debye):
        row[: len(u.coef)] = (-1) ** k * u.coef
        u = p**2 * (1 - p**2) * u.deriv() / 2 + ((1 - 5 * p**2) * u).integ() / 8
    return exact, debye
