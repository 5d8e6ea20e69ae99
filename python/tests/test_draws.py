"""Counts, truncated and circular draws and shuffles, against their exact distributions."""

import itertools
from collections import Counter

import numpy as np
import pytest
from backends import check_derivatives, compiled, on_compiled_backends, on_every_backend, run
from scipy import stats

import abreast as ab

COUNT = 200_000
# A right sampler fails one of this file's tests for about one seed in 1,000.
LEAST_CHANCE = 1e-5
TAIL = [1e-4, 1e-3, 0.01, 0.05]
LEVELS = [*TAIL, *np.linspace(0.1, 0.9, 17), *(1 - np.flip(TAIL))]


def assert_fits(sample, cdf, label):
    """By chi-squared, in bins that narrow towards both tails."""
    edges = np.unique(np.quantile(sample[: COUNT // 2], LEVELS, method="lower"))
    sample = sample[COUNT // 2 :]
    expected = np.diff([0, *cdf(edges), 1]) * len(sample)
    observed = np.bincount(np.searchsorted(edges, sample), minlength=len(expected))
    assert not observed[expected < 1e-6].any(), label
    kept = expected >= 1e-6
    if kept.sum() > 1:
        statistic = 2 * stats.entropy(observed[kept], expected[kept]) * len(sample)
        assert stats.chi2.sf(statistic, kept.sum() - 1) > LEAST_CHANCE, (label, observed, expected)


def normal_limit(mean, variance):
    return lambda k: stats.norm.cdf((k - int(mean) + 0.5) / variance**0.5)


CASES = {
    "poisson": (stats.poisson, [(0.0,), (1e-3,), (0.7,), (9.99,), (10.0,), (13.6,), (800.0,), (3e5,)]),
    "binomial": (
        stats.binom,
        [(0, 0.5), (1, 0.3), (7, 1.0), (20, 0.5), (19, 0.51), (45, 0.75), (10**6, 1e-6), (10**14, 2e-13), (10**9, 0.9)],
    ),
    "negative_binomial": (stats.nbinom, [(0.3, 0.01), (4.0, 0.6), (900.0, 0.2), (2.0, 1.0)]),
    "geometric": (stats.geom, [(0.999,), (0.4,), (1e-12,)]),
    "hypergeometric": (
        lambda good, bad, sample: stats.hypergeom(good + bad, good, sample),
        [
            (0, 4, 2),
            (3, 4, 7),
            (5, 9, 4),
            (20, 20, 20),
            (70, 30, 60),
            (30, 70, 80),
            (11, 900, 450),
            (4000, 90000, 3000),
        ],
    ),
    "vonmises": (lambda mu, kappa: stats.vonmises(kappa), [(0.0, 1e-9), (0.0, 0.8), (0.0, 30.0), (0.0, 1e14)]),
    "truncated_normal": (
        lambda low, high, loc, scale: stats.truncnorm((low - loc) / scale, (high - loc) / scale, loc, scale),
        [
            (-1.0, 2.0, 0.5, 3.0),
            (-np.inf, np.inf, 0, 1),
            (9, np.inf, 0, 1),
            (-np.inf, -37.3, 0, 1),
            (900, 900.001, 0, 1),
        ],
    ),
}
HUGE = {
    "poisson": [((1e18,), normal_limit(1e18, 1e18))],
    "binomial": [((4 * 10**18, 0.25), normal_limit(1e18, 7.5e17))],
    "hypergeometric": [((10**16, 10**16, 10**16), normal_limit(5e15, 1.25e15))],
}


@on_compiled_backends
@pytest.mark.parametrize("name", CASES)
def test_draws_fit_their_distributions(device, name):
    law, cases = CASES[name]
    draw = compiled(device, lambda *x: [getattr(ab.RandomStream(3), name)(*x, shape=COUNT)], *cases[0])
    for parameters, cdf in [(case, law(*case).cdf) for case in cases] + HUGE.get(name, []):
        assert_fits(draw(*parameters)[0], cdf, parameters)


def test_the_hat_covers_every_count():
    """The ratio of uniforms is exact only if its box holds the whole distribution."""
    poisson = [stats.poisson(mean) for mean in np.arange(10, 14, 0.05)]
    binomial = [stats.binom(n, mean / n) for mean in np.arange(10, 12, 0.1) for n in (24, 31, 90)]
    for law in poisson + binomial + [stats.hypergeom(40 + 2 * k, 20 + k, 20 + k) for k in range(9)]:
        k = np.arange(100)
        reach = np.maximum(abs(k - law.mean() - 0.5), abs(k - law.mean() + 0.5)) * np.sqrt(
            law.pmf(k) / law.pmf(k).max()
        )
        assert reach.max() <= np.sqrt(2 / np.e * (law.var() + 0.5)) + 1.5 - np.sqrt(3 / np.e)


@on_compiled_backends
def test_multinomial(device):
    weights = np.array([2, 0, 1e-4, 5, 3, 0])
    (counts,) = run(device, lambda n, w: [ab.RandomStream(4).multinomial(n, w, COUNT)], np.int64(500), weights)
    assert counts.shape == (COUNT, 6) and (counts.sum(1) == 500).all()
    for kinds in [[0], [1], [2], [3], [4], [5], [0, 4]]:
        assert_fits(counts[:, kinds].sum(1), stats.binom(500, weights[kinds].sum() / weights.sum()).cdf, kinds)


@on_compiled_backends
def test_shuffles_and_picks_in_a_step(device):
    weights = np.array([0.1, 0.6, 0, 0.3])

    def step(w, n):
        rng = ab.RandomStream(5)
        even = [rng.permutation(4), rng.choice(n, 3, replace=False), rng.choice(n, 2), rng.choice(17, 17, False)[-1:]]
        return [*even, rng.choice(4, 1, p=w), rng.choice(ab.arange(4), 2, replace=False, p=w)]

    def ordered(picks):
        return weights[picks[0]] * weights[picks[1]] / (1 - weights[picks[0]])

    exact = [
        dict.fromkeys(itertools.permutations(range(4)), 1 / 24),
        dict.fromkeys(itertools.permutations(range(5), 3), 1 / 60),
        dict.fromkeys(itertools.product(range(5), repeat=2), 1 / 25),
        {(k,): 1 / 17 for k in range(17)},
        {(k,): weights[k] for k in (0, 1, 3)},
        {picks: ordered(picks) for picks in itertools.permutations((0, 1, 3), 2)},
    ]
    results = run(device, lambda w, n: ab.map(lambda: step(w, n), n_steps=20_000), weights, np.int64(5))
    for rows, chances in zip(results, exact, strict=True):
        seen = Counter(map(tuple, rows.tolist()))
        assert seen.keys() == chances.keys()
        assert stats.chisquare([seen[k] for k in chances], [20_000 * p for p in chances.values()]).pvalue > LEAST_CHANCE


@on_every_backend
def test_picks_from_populations_of_any_size(device):
    def build(x, n):
        rng = ab.RandomStream(6)
        return rng.choice(n, 50, False), rng.choice(300, (20, 15), False), rng.permutation(x, 1), rng.choice(x, axis=1)

    x = np.arange(12.0).reshape(2, 6)
    few, every, shuffled, column = run(device, build, x, np.int64(10**15))
    assert len(set(few)) == 50 and 10**14 < few.max() < 10**15
    assert every.shape == (20, 15) and sorted(every.flat) == list(range(300))
    assert sorted(shuffled.T.tolist()) == x.T.tolist() and column.tolist() in x.T.tolist()


@on_compiled_backends
def test_counts_in_a_recurrence_are_the_interpreters(device):
    def epidemic(infected):
        rng = ab.RandomStream(7)
        return infected + rng.poisson(0.4 * infected) - rng.binomial(infected, 0.3)

    def build(start):
        return [ab.scan(epidemic, outputs_info=[start], n_steps=12)]

    start = np.array([0, 3, 20, 5000])
    np.testing.assert_array_equal(run(device, build, start), run("interpreter", build, start))


def test_derivatives_hold_the_noise_fixed():
    def build(low, loc, scale):
        rng = ab.RandomStream(8)
        return [rng.truncated_normal(low, low + 2, loc, scale), rng.truncated_normal(low, np.inf, loc, scale)]

    check_derivatives("interpreter", build, np.array([-3.0, 0.2, 40]), np.float64(0.3), np.float64(0.9))
    kappa = ab.scalar("kappa")
    with pytest.raises(ab.Error, match="concentration of a vonmises draw"):
        ab.grad(ab.RandomStream(8).vonmises(0, kappa), kappa)


def test_angles_wrap_and_empty_intervals_are_nan():
    rng = ab.RandomStream(9)
    angles, values = run(
        "interpreter", lambda x: [rng.vonmises(x, 1e9), rng.truncated_normal(x, 1)], np.float32([1, 7])
    )
    np.testing.assert_allclose(angles, np.float32([1, 7 - 2 * np.pi]), atol=1e-3, strict=True)
    np.testing.assert_array_equal(values, np.float32([1, np.nan]), strict=True)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda rng, x: rng.poisson(-x), "poisson: lam must be"),
        (lambda rng, x: rng.poisson(x * np.nan), "poisson: lam must be"),
        (lambda rng, x: rng.binomial(x, 0.5), "binomial: n must be a whole number"),
        (lambda rng, x: rng.binomial(3, x), "p from 0 to 1"),
        (lambda rng, x: rng.negative_binomial(x, 0), "negative_binomial: "),
        (lambda rng, x: rng.geometric(x), "geometric: p must be"),
        (lambda rng, x: rng.hypergeometric(1, 1, 2 * x), "nsample at most"),
        (lambda rng, x: rng.multinomial(3, x - 2), "multinomial: "),
        (lambda rng, x: rng.choice(x, 3, replace=False), "choice: it cannot pick 3 from 2 without replacement"),
        (lambda rng, x: rng.choice(x[:0]), "choice: it cannot pick 1 from 0"),
        (lambda rng, x: rng.choice(2, 2, False, x - 1.5), "enough weights above 0"),
        (lambda rng, x: rng.choice(3, p=x), "needs a weight for each of 3"),
    ],
)
def test_errors_name_their_cause(build, message):
    with pytest.raises(ab.Error, match=message):
        run("interpreter", lambda x: [build(ab.RandomStream(1), x)], np.array([1.5, 2.5]))
