"""Distributions, and the life of a generator."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from compare import PYTENSOR_2, scan
from pytensor.ifelse import ifelse
from pytensor.tensor.random.type import random_generator_type
from pytensor.tensor.random.utils import RandomStream
from scipy import stats

from abreast.pytensor import compiled

COVARIANCE = np.array([[2.0, -0.9], [-0.9, 1.0]])
DISTRIBUTIONS = {
    "bernoulli": (0.3,),
    "beta": (0.7, 3.0),
    "betabinom": (12, 2.0, 3.0),
    "binomial": (40, 0.3),
    "categorical": ([0.2, 0.5, 0.3],),
    "cauchy": (1.0, 2.0),
    "dirichlet": ([0.3, 2.0, 5.0],),
    "exponential": (3.0,),
    "gengamma": (2.0, 1.5, 3.0),
    "geometric": (0.2,),
    "gumbel": (1.0, 2.0),
    "halfcauchy": (1.0, 2.0),
    "halfnormal": (1.0, 2.0),
    "hypergeometric": (7, 9, 5),
    "integers": (-2, 5),
    "invgamma": (3.0, 2.0),
    "laplace": (1.0, 2.0),
    "logistic": (1.0, 2.0),
    "lognormal": (1.0, 0.5),
    "multinomial": (9, [0.2, 0.5, 0.3]),
    "multivariate_normal": ([1.0, -1.0], COVARIANCE),
    "negative_binomial": (3, 0.4),
    "normal": (1.0, 2.0),
    "pareto": (3.0, 2.0),
    "poisson": (4.5,),
    "t": (3.0, 1.0, 2.0),
    "triangular": (-1.0, 0.0, 3.0),
    "truncexpon": (1.5, 1.0, 2.0),
    "uniform": (-1.0, 3.0),
    "vonmises": (1.0, 2.0),
    "wald": (2.0, 3.0),
    "weibull": (1.5,),
}


def function(inputs, outputs, **options):
    return pytensor.function(inputs, outputs, mode="ABREAST", **options)


def assert_distributed_alike(draw):
    ours, theirs = (pytensor.function([], draw, mode=mode)() for mode in ("ABREAST", "FAST_COMPILE"))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if ours.ndim == 2:
        ours, theirs = (np.column_stack([x, x[:, 0] + x[:, 1]]) for x in (ours, theirs))
    assert np.min(stats.ks_2samp(ours, theirs, method="asymp").pvalue) > 1e-4


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distribution(name):
    assert_distributed_alike(getattr(RandomStream(1), name)(*DISTRIBUTIONS[name], size=20_000))


def test_gamma_and_other_roots_of_a_covariance():
    assert_distributed_alike(RandomStream(1).gamma(0.6, scale=3.0, size=20_000))
    for method in ("svd", "eigh"):
        rng = pytensor.shared(np.random.default_rng(1))
        assert_distributed_alike(pt.random.multivariate_normal([0, 1], COVARIANCE, size=20_000, method=method, rng=rng))


def test_shapes_and_types():
    loc, stream = pt.matrix("loc"), RandomStream(1)
    draws = [
        stream.normal(),
        stream.normal(loc, dtype="float32"),
        stream.laplace(loc, [1, 2, 3]),
        stream.uniform(loc, 9, size=(4, *loc.shape)),
        stream.categorical(pt.special.softmax(loc + 1, axis=-1)),
        stream.dirichlet(loc + 1),
    ]
    results = function([loc], draws)(np.zeros((2, 3)))
    assert [x.shape for x in results] == [(), (2, 3), (2, 3), (4, 2, 3), (2,), (2, 3)]
    assert [x.dtype for x in results] == [draw.dtype for draw in draws]
    assert len(np.unique(results[2])) == 6


def test_calls_differ_and_reseeding_repeats_them():
    stream = RandomStream(1)
    f = function([], stream.normal(size=3))
    stream.seed(7)
    first = [f(), f()]
    assert len(np.unique(first)) == 6
    stream.seed(7)
    np.testing.assert_array_equal([f(), f()], first)
    stream.seed(8)
    assert not np.isin(f(), first).any()


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_a_generator_is_a_value(bits):
    rng = random_generator_type("rng")
    middle, first = pt.random.normal(rng=rng, size=2).owner.outputs
    end, second = pt.random.normal(rng=middle, size=2).owner.outputs
    f = function([rng], [first, second, end])
    start = np.random.Generator(bits(1))
    *draws, later = f(start)
    np.testing.assert_array_equal(f(start)[:2], draws)
    assert len(np.unique([draws, f(later)[:2]])) == 8
    assert start.random() == np.random.Generator(bits(1)).random()


def test_draws_in_a_loop_leave_it_parallel():
    stream, x = RandomStream(1), pt.vector("x")

    def path(x):
        walk, updates = pytensor.scan(lambda h: h + stream.normal(), outputs_info=x, n_steps=4)
        return walk[-1], updates

    ends, updates = pytensor.scan(path, x, name="paths")
    f = function([x], ends, updates=updates)
    first, second = f(np.zeros(5000)), f(np.zeros(5000))
    assert stats.kstest(first, stats.norm(0, 2).cdf).pvalue > 1e-4
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06
    assert "Loop paths:\n  - parallel" in compiled(f).explain()


def test_a_draw_in_a_branch():
    rng, flag = pytensor.shared(np.random.default_rng(1)), pt.bscalar("flag")
    later, draw = pt.random.normal(rng=rng).owner.outputs
    value, state = ifelse(flag, [draw, later], [np.float64(0), rng])
    f = function([flag], value, updates={rng: state})
    assert f(0) == 0
    assert f(1) != f(1)


def test_a_loop_that_does_not_update_its_generator_repeats_its_draw():
    rng, x = pytensor.shared(np.random.default_rng(1)), pt.vector("x")

    def row(x, rng):
        later, _ = pt.random.normal(rng=rng).owner.outputs
        return scan(lambda x: pt.random.normal(x, rng=later), x), later

    rows, _ = scan(lambda rng: row(x, rng), outputs_info=[None, rng], n_steps=4)
    noise = function([x], rows)([0.0, 1.0, 2.0]) - [0, 1, 2]
    np.testing.assert_allclose(noise, noise[:, :1] * np.ones(3), atol=1e-14)
    assert len(np.unique(noise[:, 0])) == 4


def test_draws_under_a_pushforward():
    x, tangent = pt.vectors("x", "tangent")
    stream = RandomStream(1)
    scaled = x * stream.normal(size=x.shape)
    walk, _ = pytensor.scan(lambda x, h: h + x * stream.normal(), x, pt.zeros(()))
    for y in (scaled, walk):
        if PYTENSOR_2:
            pushed = pytensor.gradient.Rop(y, x, tangent, use_op_rop_implementation=True)
        else:
            pushed = pytensor.gradient.pushforward(y, x, tangent, use_op_pushforward=True)
        value, slope = function([x, tangent], [y, pushed])([1.0, 2.0, 3.0], [2.0, 4.0, 6.0])
        np.testing.assert_allclose(slope, 2 * value)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("bernoulli", (1.5,)),
        ("bernoulli", (np.nan,)),
        ("beta", (0, 1)),
        ("binomial", (5, -0.1)),
        ("gamma", (-1, 1)),
        ("gumbel", (0, -1)),
        ("integers", (3, 3)),
        ("normal", (0, -1)),
        ("poisson", (-1,)),
        ("t", (0, 0, 1)),
        ("uniform", (3, 1)),
        ("wald", (0, 1)),
    ],
)
def test_parameters_out_of_range(name, parameters):
    inputs = [pt.scalar(dtype=np.asarray(x).dtype) for x in parameters]
    draw = getattr(RandomStream(1), name)
    for mode in ("FAST_COMPILE", "ABREAST"):
        with pytest.raises(ValueError):
            pytensor.function(inputs, draw(*inputs, size=2), mode=mode)(*parameters)
        with pytest.raises(ValueError):
            pytensor.function([], draw(*parameters), mode=mode)()


def test_shuffles():
    stream = RandomStream(1)
    draws = [stream.permutation(50), stream.choice(np.arange(4.0), size=3, replace=False, p=[0.5, 0, 0.25, 0.25])]
    order, chosen = function([], draws)()
    assert sorted(order) == list(range(50)) != order.tolist()
    assert sorted(chosen) == [0, 2, 3]
