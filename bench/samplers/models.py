"""Eight PyMC models, on data drawn from themselves."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

Random = np.random.Generator


def _scan(*arguments: Any, **options: Any) -> Any:
    return pytensor.scan(*arguments, **options, return_updates=False)


def hierarchical(random: Random) -> None:
    """Radon's shape: 919 rows in 85 groups, each with its own intercept and slope."""
    groups, rows = 85, 919
    group, x = random.integers(groups, size=rows), random.normal(size=rows)
    y = random.normal(1, 0.4, groups)[group] + random.normal(0.5, 0.2, groups)[group] * x + random.normal(0, 0.7, rows)
    a, b = (
        pm.Normal(f"mean_{k}", 0, 5) + pm.HalfNormal(f"spread_{k}", 2) * pm.Normal(k, shape=groups) for k in ("a", "b")
    )
    pm.Normal("y", a[group] + b[group] * x, pm.HalfCauchy("noise", 2), observed=y)


def logistic(random: Random) -> None:
    rows, columns = 100_000, 20
    x = random.normal(size=(rows, columns))
    y = random.logistic(x @ random.normal(0, 0.3, columns)) > 0
    pm.Bernoulli("y", logit_p=pm.Normal("intercept", 0, 2) + pt.dot(x, pm.Normal("w", shape=columns)), observed=y)


def negative_binomial(random: Random) -> None:
    rows, columns = 2000, 6
    x = random.normal(size=(rows, columns))
    y = random.poisson(random.gamma(3, np.exp(1 + x @ random.normal(0, 0.3, columns)) / 3))
    mean = pt.exp(pm.Normal("intercept", 0, 2) + pt.dot(x, pm.Normal("w", shape=columns)))
    pm.NegativeBinomial("y", mu=mean, alpha=pm.Exponential("alpha", 0.2), observed=y)


def gaussian_process(random: Random) -> None:
    x = np.sort(random.uniform(0, 10, 60))
    kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("length", 2, 1))
    y = np.sin(x) + random.normal(0, 0.3, x.size)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x[:, None], y, pm.HalfNormal("noise", 1))


def stochastic_volatility(random: Random) -> None:
    days = 500
    returns = np.exp(np.cumsum(random.normal(0, 0.1, days))) * random.standard_t(8, days)
    walk = pm.Normal("start") + pm.Exponential("step", 10) * pt.cumsum(pm.Normal("shocks", shape=days))
    pm.StudentT("returns", nu=pm.Gamma("nu", 2, 0.1), sigma=pt.exp(walk), observed=returns)


def state_space(random: Random) -> None:
    """A damped trend, through a Kalman filter."""
    steps, observe = 200, np.array([1.0, 0.0])
    slopes = np.convolve(random.normal(0, 0.2, steps), 0.8 ** np.arange(steps))[:steps]
    data = np.cumsum(slopes + random.normal(0, 0.3, steps)) + random.normal(0, 0.5, steps)
    move = pt.stack([pt.ones(2), pt.stack([0.0, pm.Beta("damping", 2, 2)])])
    shocks, noise = pt.diag(pm.LogNormal("shocks", -1, 0.5, shape=2) ** 2), pm.HalfNormal("noise", 1)

    def step(y: Any, mean: Any, covariance: Any, move: Any, shocks: Any, noise: Any) -> Any:
        mean, covariance = move @ mean, move @ covariance @ move.T + shocks
        error, variance = y - observe @ mean, observe @ covariance @ observe + noise**2
        gain = covariance @ observe / variance
        term = -(pt.log(variance) + error**2 / variance) / 2
        return mean + gain * error, covariance - pt.outer(gain, gain) * variance, term

    pm.Potential("y", _scan(step, pt.as_tensor(data), [pt.zeros(2), pt.eye(2), None], [move, shocks, noise])[2].sum())


def hidden_markov(random: Random) -> None:
    steps, states = 300, 3
    path = np.cumsum(random.choice(states, steps, p=[0.8, 0.1, 0.1])) % states
    data = random.normal(3.0 * path - 3, 0.8)
    moves = pm.Dirichlet("moves", np.ones((states, states)))
    means = pm.Normal("means", [-3, 0, 3], 1, transform=pm.distributions.transforms.ordered, initval=[-3, 0, 3])
    emissions = pm.logp(pm.Normal.dist(means, pm.HalfNormal("noise", 1)), data[:, None])

    def step(emission: Any, forward: Any, log_moves: Any) -> Any:
        return pt.logsumexp(forward[:, None] + log_moves, axis=0) + emission

    pm.Potential("y", pt.logsumexp(_scan(step, emissions[1:], emissions[0], pt.log(moves))[-1]))


def ode(random: Random) -> None:
    """Predators and prey, by 60 steps of Runge and Kutta's method."""
    steps, dt = 60, 0.2

    def step(state: Any, rates: Any, stack: Callable[..., Any] = pt.stack) -> Any:
        def slope(x: Any) -> Any:
            return stack([x[0] * (rates[0] - rates[1] * x[1]), x[1] * (rates[2] * x[0] - rates[3])])

        a = slope(state)
        b = slope(state + dt / 2 * a)
        c = slope(state + dt / 2 * b)
        return state + dt / 6 * (a + 2 * b + 2 * c + slope(state + dt * c))

    truth = [np.array([1.5, 0.7])]
    for _ in range(steps):
        truth.append(step(truth[-1], [0.55, 0.5, 0.45, 0.5], np.stack))
    rates, start = pm.LogNormal("rates", np.log(0.5), 0.2, shape=4), pm.LogNormal("start", 0, 0.5, shape=2)
    path = _scan(step, None, start, rates, n_steps=steps)
    pm.Normal("counts", path, pm.HalfNormal("noise", 1), observed=random.normal(truth[1:], 0.2))


MODELS: dict[str, Callable[[Random], None]] = {
    define.__name__: define
    for define in (
        hierarchical,
        logistic,
        negative_binomial,
        gaussian_process,
        stochastic_volatility,
        state_space,
        hidden_markov,
        ode,
    )
}


def build(name: str) -> pm.Model:
    with pm.Model() as model:
        MODELS[name](np.random.default_rng(1))
    return model
