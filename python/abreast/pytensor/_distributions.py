"""How each random variable of PyTensor and PyMC is drawn, and which parameters it refuses."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import abreast as ab
from abreast.pytensor._sizes import Size, known

Stream = ab.RandomStream
Shape = list[Size]


class Distribution(NamedTuple):
    # Takes a stream, the shape of the batch, PyTensor's parameters, and the op's `options` by name.
    draw: Callable[..., ab.Expr]
    # A call raises ValueError, with the rule, unless this holds of the parameters. NumPy's let NaN through.
    is_valid: Callable[..., ab.Expr] | None = None
    rule: str = ""
    parameter_type: Any = None
    options: tuple[str, ...] = ()


def _dirichlet(stream: Stream, shape: Shape, alpha: ab.Expr) -> ab.Expr:
    # In logarithms, since a gamma variate with a small alpha underflows.
    shape = [*shape, alpha.shape[-1]]
    return ab.softmax(ab.log(stream.gamma(alpha + 1, 1, shape)) - stream.exponential(1, shape) / alpha)


def _multivariate_normal(stream: Stream, shape: Shape, mean: ab.Expr, covariance: ab.Expr, method: str) -> ab.Expr:
    if method == "cholesky":
        root = ab.cholesky(covariance)
    else:
        values, vectors = ab.eigh(covariance)
        root = vectors * ab.sqrt(ab.abs(values) if method == "svd" else values)[..., None, :]
    return mean + (root @ stream.normal(0, 1, [*shape, mean.shape[-1], 1]))[..., 0]


def _matrix_normal(stream: Stream, shape: Shape, mean: ab.Expr, rows: ab.Expr, columns: ab.Expr) -> ab.Expr:
    return mean + rows @ stream.normal(0, 1, [*shape, rows.shape[-1], columns.shape[-1]]) @ columns.mT


def _autoregressive(
    stream: Stream, shape: Shape, mean: ab.Expr, neighbours: ab.Expr, alpha: ab.Expr, tau: ab.Expr, _: ab.Expr
) -> ab.Expr:
    order = neighbours.shape[-1]
    precision = ab.eye(order) * neighbours.sum(-1, keepdims=True) - alpha[..., None, None] * neighbours
    factor, noise = ab.cholesky(tau[..., None, None] * precision), stream.normal(0, 1, [*shape, order, 1])
    return mean + ab.solve_triangular(factor, noise, lower=True, trans=True)[..., 0]


def _wishart(stream: Stream, shape: Shape, nu: ab.Expr, scale: ab.Expr) -> ab.Expr:
    """By Bartlett's decomposition."""
    order = scale.shape[-1]
    diagonal = ab.sqrt(stream.gamma((nu[..., None] - ab.arange(order)) / 2, 2, [*shape, order]))
    root = ab.cholesky(scale) @ (
        ab.tril(stream.normal(0, 1, [*shape, order, order]), -1) + ab.eye(order) * diagonal[..., None]
    )
    return root @ root.mT


def _stick_breaking(stream: Stream, shape: Shape, alpha: ab.Expr, sticks: ab.Expr) -> ab.Expr:
    log_left = -stream.exponential(1, [*shape, known(ab.cast(sticks, ab.i64).reshape(()))]) / alpha[..., None]
    before = ab.exp(ab.cumsum(ab.concatenate([ab.zeros([*shape, 1]), log_left], -1), -1))
    return before * ab.concatenate([-ab.expm1(log_left), ab.ones([*shape, 1])], -1)


def _wald(stream: Stream, shape: Shape, mean: ab.Expr, scale: ab.Expr, shift: Any = 0) -> ab.Expr:
    """By Michael, Schucany and Haas's two roots, whose product is the mean's square."""
    y = mean * stream.normal(0, 1, shape) ** 2 / (2 * scale)
    ratio = 1 + y + ab.sqrt(y * (y + 2))
    return mean * ab.where(stream.uniform(0, 1, shape) * (1 + ratio) < 1, ratio, 1 / ratio) + shift


def _triangular(stream: Stream, shape: Shape, left: ab.Expr, mode: ab.Expr, right: ab.Expr) -> ab.Expr:
    part = stream.uniform(0, right - left, shape)
    falling = right - ab.sqrt((right - left - part) * (right - mode))
    return ab.where(part < mode - left, left + ab.sqrt(part * (mode - left)), falling)


def _skew_normal(stream: Stream, shape: Shape, mean: ab.Expr, sigma: ab.Expr, alpha: ab.Expr) -> ab.Expr:
    return mean + sigma * (alpha * ab.abs(stream.normal(0, 1, shape)) + stream.normal(0, 1, shape)) / ab.hypot(1, alpha)


def _skew_student_t(stream: Stream, shape: Shape, a: ab.Expr, b: ab.Expr, mean: ab.Expr, sigma: ab.Expr) -> ab.Expr:
    """Jones and Faddy's."""
    x, y = stream.gamma(a, 1, shape), stream.gamma(b, 1, shape)
    return mean + sigma * ab.sqrt(a + b) * (x - y) / (2 * ab.sqrt(x * y))


def _interpolated(stream: Stream, shape: Shape, *tables: ab.Expr) -> ab.Expr:
    """Inverts the distribution function, which is quadratic between points."""
    points, density, cumulative = (x.reshape(x.shape[-1]) for x in tables)
    p = stream.uniform(0, 1, shape)
    k = ab.clip(ab.searchsorted(cumulative, p) - 1, 0, points.size - 2)
    slope, mass = (density[k + 1] - density[k]) / (points[k + 1] - points[k]), p - cumulative[k]
    return points[k] + 2 * mass / (density[k] + ab.sqrt(ab.maximum(density[k] ** 2 + 2 * slope * mass, 0)))


def _logit(u: ab.Expr) -> ab.Expr:
    return ab.log(u) - ab.log1p(-u)


def _clipped_beta(stream: Stream, shape: Shape, a: ab.Expr, b: ab.Expr) -> ab.Expr:
    return ab.clip(stream.beta(a, b, shape), np.finfo(a.dtype).tiny, 1 - np.finfo(a.dtype).epsneg)


def _is_chance(p: ab.Expr) -> ab.Expr:
    return (p >= 0) & (p <= 1)


def _scaled(draw: Callable[..., ab.Expr]) -> Distribution:
    """One whose last parameter is a scale."""
    return Distribution(draw, lambda *parameters: ~(parameters[-1] < 0), "the scale cannot be negative")


def _shaped(draw: Callable[..., ab.Expr], shapes: int) -> Distribution:
    """One that begins with so many parameters that must be positive. If any follow, the last is a scale."""

    def is_valid(*parameters: ab.Expr) -> ab.Expr:
        faults = [x <= 0 for x in parameters[:shapes]] + [x < 0 for x in parameters[shapes:][-1:]]
        return ~ab.any([ab.any(fault) for fault in faults])

    return Distribution(draw, is_valid, "its shape parameters must be above 0, and a scale cannot be negative")


DISTRIBUTIONS: dict[str, Distribution] = {
    "BernoulliRV": Distribution(lambda s, n, p: s.bernoulli(p, n), _is_chance, "p must be from 0 to 1"),
    "BetaBinomialRV": Distribution(
        lambda s, n, trials, a, b: s.binomial(trials, s.beta(a, b, n), n),
        lambda trials, a, b: (trials >= 0) & (a > 0) & (b > 0),
        "n cannot be negative, and a and b must be above 0",
    ),
    "BetaClippedRV": _shaped(_clipped_beta, 2),
    "BetaRV": _shaped(lambda s, n, a, b: s.beta(a, b, n), 2),
    "BinomialRV": Distribution(
        lambda s, n, trials, p: s.binomial(trials, p, n),
        lambda trials, p: (trials >= 0) & _is_chance(p),
        "n cannot be negative, and p must be from 0 to 1",
    ),
    "CARRV": Distribution(
        _autoregressive,
        lambda mean, neighbours, alpha, tau, is_adjacency: (is_adjacency != 0) & (ab.abs(alpha) < 1),
        "W must be an adjacency matrix, and alpha between -1 and 1",
    ),
    "CategoricalRV": Distribution(lambda s, n, p: s.categorical(p, n)),
    "CauchyRV": _scaled(lambda s, n, loc, scale: s.cauchy(loc, scale, n)),
    "DirichletRV": Distribution(_dirichlet, lambda alpha: ~(alpha < 0), "alpha cannot be negative"),
    "DiscreteUniformRV": Distribution(
        lambda s, n, low, high: s.integers(low, high + 1, n), ab.less_equal, "lower cannot be above upper", ab.i64
    ),
    "ExponentialRV": _scaled(lambda s, n, scale: s.exponential(scale, n)),
    "GammaRV": Distribution(
        lambda s, n, alpha, scale: s.gamma(alpha, scale, n),
        lambda alpha, scale: ~((alpha < 0) | (scale < 0)),
        "the shape and the scale cannot be negative",
    ),
    "GenGammaRV": _shaped(lambda s, n, alpha, p, scale: scale * s.gamma(alpha / p, 1, n) ** (1 / p), 2),
    "GeometricRV": Distribution(
        lambda s, n, p: s.geometric(p, n), lambda p: (p > 0) & (p <= 1), "p must be above 0, and at most 1"
    ),
    "GumbelRV": _scaled(lambda s, n, loc, scale: loc - scale * ab.log(s.exponential(1, n))),
    "HalfCauchyRV": _scaled(lambda s, n, loc, scale: loc + ab.abs(s.cauchy(0, scale, n))),
    "HalfNormalRV": _scaled(lambda s, n, loc, scale: loc + ab.abs(s.normal(0, scale, n))),
    "HyperGeometricRV": Distribution(
        lambda s, n, good, bad, sample: s.hypergeometric(good, bad, sample, n),
        lambda good, bad, sample: (good >= 0) & (bad >= 0) & (sample >= 0) & (sample <= good + bad),
        "no count can be negative, nor nsample above ngood + nbad",
    ),
    "IntegersRV": Distribution(
        lambda s, n, low, high: s.integers(low, high, n), ab.less, "low must be less than high", ab.i64
    ),
    "InterpolatedRV": Distribution(_interpolated),
    "InvGammaRV": _shaped(lambda s, n, alpha, scale: scale / s.gamma(alpha, 1, n), 1),
    "LaplaceRV": _scaled(lambda s, n, loc, scale: loc + s.exponential(scale, n) - s.exponential(scale, n)),
    "LogisticRV": _scaled(lambda s, n, loc, scale: loc + scale * _logit(s.uniform(0, 1, n))),
    "LogNormalRV": _scaled(lambda s, n, mean, sigma: ab.exp(s.normal(mean, sigma, n))),
    "MatrixNormalRV": Distribution(_matrix_normal),
    "MoyalRV": _scaled(lambda s, n, loc, scale: loc - 2 * scale * ab.log(ab.abs(s.normal(0, 1, n)))),
    "MultinomialRV": Distribution(
        lambda s, n, trials, p: s.multinomial(trials, p, n),
        lambda trials, p: (trials >= 0) & _is_chance(p).all(-1),
        "n cannot be negative, and each of pvals must be from 0 to 1",
    ),
    "MvNormalRV": Distribution(_multivariate_normal, options=("method",)),
    "NegBinomialRV": Distribution(
        lambda s, n, successes, p: s.negative_binomial(successes, p, n),
        lambda successes, p: (successes > 0) & (p > 0) & (p <= 1),
        "n and p must be above 0, and p at most 1",
    ),
    "NormalRV": _scaled(lambda s, n, loc, scale: s.normal(loc, scale, n)),
    "ParetoRV": _shaped(lambda s, n, b, scale: scale * ab.exp(s.exponential(1, n) / b), 1),
    "PoissonRV": Distribution(
        lambda s, n, lam: s.poisson(lam, n), lambda lam: (lam >= 0) & (lam <= 9e18), "lam must be from 0 to 9e18"
    ),
    "RiceRV": Distribution(
        lambda s, n, b, scale: scale * ab.hypot(s.normal(b, 1, n), s.normal(0, 1, n)),
        lambda b, scale: (b >= 0) & (scale >= 0),
        "b and sigma cannot be negative",
    ),
    "SkewNormalRV": Distribution(_skew_normal, lambda mean, sigma, alpha: sigma >= 0, "sigma cannot be negative"),
    "SkewStudentTRV": _shaped(_skew_student_t, 2),
    "StickBreakingWeightsRV": _shaped(_stick_breaking, 1),
    "StudentTRV": _shaped(lambda s, n, df, loc, scale: s.student_t(df, loc, scale, n), 1),
    "TriangularRV": Distribution(
        _triangular,
        lambda left, mode, right: ~((left > mode) | (mode > right) | (left == right)),
        "left, mode and right must be in order, and left less than right",
    ),
    "TruncatedNormalRV": Distribution(
        lambda s, n, mean, sigma, low, high: s.truncated_normal(low, high, mean, sigma, n),
        lambda mean, sigma, low, high: (sigma > 0) & (low < high),
        "sigma must be above 0, and lower less than upper",
    ),
    "TruncExponentialRV": _shaped(
        lambda s, n, b, loc, scale: loc - scale * ab.log1p(s.uniform(0, 1, n) * ab.expm1(-b)), 1
    ),
    "UniformRV": Distribution(
        lambda s, n, low, high: s.uniform(low, high, n),
        lambda low, high: (low <= high) & (high - low < math.inf),
        "low cannot be above high, and both must be finite",
    ),
    "VonMisesRV": Distribution(
        lambda s, n, mu, kappa: s.vonmises(mu, kappa, n), lambda mu, kappa: ~(kappa < 0), "kappa cannot be negative"
    ),
    # PyMC's has a shift as well.
    "WaldRV": Distribution(
        _wald, lambda mean, scale, *_: ~((mean <= 0) | (scale <= 0)), "the mean and the scale must be above 0"
    ),
    "WeibullRV": Distribution(
        lambda s, n, a: s.exponential(1, n) ** (1 / a), lambda a: ~(a < 0), "a cannot be negative"
    ),
    "WishartRV": Distribution(_wishart),
}
