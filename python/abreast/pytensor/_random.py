"""Random variables. A NumPy generator gives a Philox key and counter at each call, and draws count on from there."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pytensor.graph.basic import Apply

import abreast as ab
from abreast.pytensor._scope import Scope, Value, dtype_of, kind_of, translates, unsupported
from abreast.pytensor._sizes import Size, elements

_WORDS = 2


@dataclass(frozen=True)
class Generator:
    """A generator's state, which is known at translation but for its words, so that no loop need carry it."""

    # Which of the function's inputs it comes from.
    source: int
    words: ab.Expr
    draws: int = 0
    # How many of the enclosing loops feed it back. Abreast mixes the index of each into a draw.
    loops: int = 0


def words_input(name: str) -> ab.Expr:
    return ab.vector(name, ab.u64, _WORDS)


def words_of(generator: np.random.Generator) -> np.ndarray:
    """The next words that it would give."""
    bits = generator.bit_generator
    state = bits.state
    words = generator.integers(2**64, size=_WORDS, dtype=np.uint64)
    bits.state = state
    return words


def advanced(generator: np.random.Generator, draws: int) -> np.random.Generator:
    later = copy.deepcopy(generator)
    later.integers(2**64, size=_WORDS * draws, dtype=np.uint64)
    return later


def latest(node: Apply, a: Generator, b: Generator) -> Generator:
    """A state that is past both."""
    if a.source != b.source:
        raise unsupported(node.op, "where it chooses between generators")
    return replace(a, draws=max(a.draws, b.draws))


def _dirichlet(stream: ab.RandomStream, shape: list[Size], alpha: ab.Expr) -> ab.Expr:
    # In logarithms, since a gamma variate with a small alpha underflows.
    shape = [*shape, alpha.shape[-1]]
    return ab.softmax(ab.log(stream.gamma(alpha + 1, 1, shape)) - stream.exponential(1, shape) / alpha)


def _multivariate_normal(stream: ab.RandomStream, shape: list[Size], mean: ab.Expr, root: ab.Expr) -> ab.Expr:
    return mean + (root @ stream.normal(0, 1, [*shape, mean.shape[-1], 1]))[..., 0]


def _square_root(covariance: ab.Expr, method: str) -> ab.Expr:
    if method == "cholesky":
        return ab.cholesky(covariance)
    values, vectors = ab.eigh(covariance)
    return vectors * ab.sqrt(ab.abs(values) if method == "svd" else values)[..., None, :]


def _logit(u: ab.Expr) -> ab.Expr:
    return ab.log(u) - ab.log1p(-u)


# Each takes a stream, the shape of the batch and PyTensor's parameters.
_DRAWS: dict[str, Callable[..., ab.Expr]] = {
    "BernoulliRV": lambda s, n, p: s.bernoulli(p, n),
    "BetaClippedRV": lambda s, n, a, b: ab.clip(s.beta(a, b, n), np.finfo(a.dtype).tiny, 1 - np.finfo(a.dtype).epsneg),
    "BetaRV": lambda s, n, a, b: s.beta(a, b, n),
    "BinomialRV": lambda s, n, trials, p: s.binomial(trials, p, n),
    "CategoricalRV": lambda s, n, p: s.categorical(p, n),
    "CauchyRV": lambda s, n, loc, scale: s.cauchy(loc, scale, n),
    "DirichletRV": _dirichlet,
    "ExponentialRV": lambda s, n, scale: s.exponential(scale, n),
    "GammaRV": lambda s, n, alpha, scale: s.gamma(alpha, scale, n),
    "GeometricRV": lambda s, n, p: s.geometric(p, n),
    "GumbelRV": lambda s, n, loc, scale: loc - scale * ab.log(s.exponential(1, n)),
    "HalfCauchyRV": lambda s, n, loc, scale: loc + ab.abs(s.cauchy(0, scale, n)),
    "HalfNormalRV": lambda s, n, loc, scale: loc + ab.abs(s.normal(0, scale, n)),
    "HyperGeometricRV": lambda s, n, good, bad, sample: s.hypergeometric(good, bad, sample, n),
    "IntegersRV": lambda s, n, low, high: s.integers(low, high, n),
    "InvGammaRV": lambda s, n, alpha, scale: scale / s.gamma(alpha, 1, n),
    "LaplaceRV": lambda s, n, loc, scale: loc + s.exponential(scale, n) - s.exponential(scale, n),
    "LogisticRV": lambda s, n, loc, scale: loc + scale * _logit(s.uniform(0, 1, n)),
    "LogNormalRV": lambda s, n, mean, sigma: ab.exp(s.normal(mean, sigma, n)),
    "MultinomialRV": lambda s, n, trials, p: s.multinomial(trials, p, n),
    "MvNormalRV": _multivariate_normal,
    "NegBinomialRV": lambda s, n, successes, p: s.negative_binomial(successes, p, n),
    "NormalRV": lambda s, n, loc, scale: s.normal(loc, scale, n),
    "ParetoRV": lambda s, n, b, scale: scale * ab.exp(s.exponential(1, n) / b),
    "PoissonRV": lambda s, n, lam: s.poisson(lam, n),
    "StudentTRV": lambda s, n, df, loc, scale: s.student_t(df, loc, scale, n),
    "UniformRV": lambda s, n, low, high: s.uniform(low, high, n),
    "VonMisesRV": lambda s, n, mu, kappa: s.vonmises(mu, kappa, n),
    "WeibullRV": lambda s, n, a: s.exponential(1, n) ** (1 / a),
}


def _batch_shape(scope: Scope, node: Apply) -> list[Size]:
    _, size, *parameters = node.inputs
    if scope[size] is not None:
        return elements(scope, size)
    total = ab.constant(0)
    for parameter, core_axes in zip(parameters, node.op.ndims_params, strict=True):
        total = total + ab.zeros(scope[parameter].shape[: parameter.type.ndim - core_axes])
    return list(total.shape)


@translates(*_DRAWS)
def _draw(scope: Scope, node: Apply) -> list[Value]:
    generator, kind, dtype = scope[node.inputs[0]], kind_of(node.op, _DRAWS), dtype_of(node.outputs[1])
    if generator.loops != scope.loops:
        raise unsupported(node.op, "in a scan that does not update its generator")
    parameter_type = ab.i64 if kind == "IntegersRV" else dtype if dtype.kind == "f" else ab.f64
    parameters = [scope.cast(parameter, parameter_type) for parameter in node.inputs[2:]]
    if kind == "MvNormalRV":
        parameters[1] = _square_root(parameters[1], node.op.method)
    stream = ab.RandomStream(generator.words[0], generator.words[1] + generator.draws)
    values = _DRAWS[kind](stream, _batch_shape(scope, node), *parameters)
    return [replace(generator, draws=generator.draws + 1), values]
