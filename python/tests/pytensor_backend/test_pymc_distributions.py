"""Each of PyMC's distributions: its draws, log-density and gradient, against PyTensor's Python code."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from compare import assert_same
from scipy import stats

PLAIN = "FAST_COMPILE"
COVARIANCE = np.array([[2.0, -0.6], [-0.6, 1.0]])
RING = np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0)
# Some release of PyMC has no density for a batch of these.
ONE_AT_A_TIME = {"Interpolated", "LKJCorr", "MatrixNormal", "Wishart"}
WEIGHTS = np.array([0.2, 0.5, 0.3])


def start():
    return pm.Normal.dist(0, 1)


def pair():
    return pm.MvNormal.dist(0, np.eye(2))


# Each gives the arguments of the class of that name, from a number near 1 by which the gradient is taken.
CASES = {
    "AR": lambda a: {"rho": [0.5 * a, 0.2], "init_dist": pm.Normal.dist(shape=2), "steps": 3},
    "AsymmetricLaplace": lambda a: (2 * a, 1, a),
    "Bernoulli": lambda a: (0.3 * a,),
    "Beta": lambda a: (2 * a, 3),
    "BetaBinomial": lambda a: (2 * a, 3, 9),
    "Binomial": lambda a: (9, 0.3 * a),
    "Categorical": lambda a: {"logit_p": a * WEIGHTS},
    "Cauchy": lambda a: (a, 2 * a),
    "Censored": lambda a: (pm.Normal.dist(a, 2), 0, 3),
    "Censored gamma": lambda a: (pm.Gamma.dist(2 * a, a), 1, 3),
    "Censored t": lambda a: (pm.StudentT.dist(4 * a, a), 0, None),
    "ChiSquared": lambda a: (3 * a,),
    "DiracDelta": lambda a: (2.0,),
    "Dirichlet": lambda a: (9 * a * WEIGHTS,),
    "DirichletMultinomial": lambda a: (7, 9 * a * WEIGHTS),
    "DiscreteUniform": lambda a: (-2, 5),
    "DiscreteWeibull": lambda a: (0.8, a),
    "EulerMaruyama": lambda a: {
        "dt": 0.1,
        "sde_fn": lambda x, rate: (-rate * x, 1.0),
        "sde_pars": [a],
        "init_dist": start(),
        "steps": 3,
    },
    "ExGaussian": lambda a: {"mu": a, "sigma": a, "nu": 2 * a},
    "Exponential": lambda a: (a,),
    "Gamma": lambda a: (2 * a, a),
    "GARCH11": lambda a: {"omega": a, "alpha_1": 0.2, "beta_1": 0.3 * a, "initial_vol": np.float64(1), "steps": 3},
    "GaussianRandomWalk": lambda a: {"mu": a, "sigma": a, "init_dist": start(), "steps": 3},
    "Geometric": lambda a: (0.3 * a,),
    "Gumbel": lambda a: (a, 2 * a),
    "HalfCauchy": lambda a: (a,),
    "HalfNormal": lambda a: (a,),
    "HalfStudentT": lambda a: (3 * a, a),
    "HurdleGamma": lambda a: (0.6, 2 * a, a),
    "HurdleLogNormal": lambda a: (0.6, a, a),
    "HurdleNegativeBinomial": lambda a: (0.6, 3 * a, 2 * a),
    "HurdlePoisson": lambda a: (0.6, 3 * a),
    "HyperGeometric": lambda a: (20, 7, 9),
    "Interpolated": lambda a: (np.array([0.0, 1, 2, 4]), np.array([0.0, 2, 2, 0.5])),
    "InverseGamma": lambda a: (3 * a, a),
    "KroneckerNormal": lambda a: (np.ones(4), [a * COVARIANCE, COVARIANCE]),
    "Kumaraswamy": lambda a: (2 * a, 3),
    "Laplace": lambda a: (a, 2 * a),
    "LKJCorr": lambda a: (3, 2.0),
    "Logistic": lambda a: (a, 2 * a),
    "LogitNormal": lambda a: (a, a),
    "LogNormal": lambda a: (a, a),
    "MatrixNormal": lambda a: {"mu": np.ones((2, 2)), "rowcov": a * COVARIANCE, "colcov": COVARIANCE + 1},
    "Mixture": lambda a: ([0.3, 0.7], [pm.Poisson.dist(a), pm.Poisson.dist(6)]),
    "Moyal": lambda a: (a, 2 * a),
    "Multinomial": lambda a: (7, pt.special.softmax(a * WEIGHTS, axis=-1)),
    "MvGaussianRandomWalk": lambda a: {"mu": np.ones(2), "cov": a * COVARIANCE, "init_dist": pair(), "steps": 2},
    "MvNormal": lambda a: (a, a * COVARIANCE),
    "MvStudentT": lambda a: {"nu": 4 * a, "scale": a * COVARIANCE},
    "MvStudentTRandomWalk": lambda a: {"nu": 4 * a, "mu": 0, "scale": COVARIANCE, "init_dist": pair(), "steps": 2},
    "NegativeBinomial": lambda a: (3 * a, 2 * a),
    "Normal": lambda a: (a, 2 * a),
    "NormalMixture": lambda a: (WEIGHTS, a * np.array([-2, 0, 3]), a),
    "OrderedLogistic": lambda a: (a, np.array([0, 1.5])),
    "OrderedMultinomial": lambda a: (a, np.array([0, 1.5]), 7),
    "OrderedProbit": lambda a: (a, np.array([0, 1.5])),
    "Pareto": lambda a: (3 * a, 2),
    "Poisson": lambda a: (30 * a,),
    "RandomWalk": lambda a: (start(), pm.Laplace.dist(0, a), 3),
    "Rice": lambda a: (2 * a, a),
    "SkewNormal": lambda a: (3 * a, 1, a),
    "SkewStudentT": lambda a: {"a": 2 * a, "b": 4, "mu": 1, "sigma": a},
    "StickBreakingWeights": lambda a: (2 * a, 3),
    "StudentT": lambda a: {"nu": 3 * a, "mu": 1, "sigma": a},
    "Triangular": lambda a: (0, 3, a),
    "Truncated": lambda a: (pm.Exponential.dist(a), 1, 3),
    "Truncated gamma": lambda a: (pm.Gamma.dist(2 * a, a), 1, 3),
    "Truncated counts": lambda a: (pm.Poisson.dist(3 * a), 2, 6),
    "TruncatedNormal": lambda a: {"mu": a, "sigma": a, "lower": 2, "upper": 5},
    "Uniform": lambda a: (0, 2 * a),
    "VonMises": lambda a: (a, 2 * a),
    "Wald": lambda a: {"mu": 2 * a, "lam": 3, "alpha": 0.5},
    "Weibull": lambda a: (2 * a, a),
    "Wishart": lambda a: (4, COVARIANCE),
    "ZeroInflatedBinomial": lambda a: (0.6, 9, 0.3 * a),
    "ZeroInflatedNegativeBinomial": lambda a: (0.6, 3 * a, 2 * a),
    "ZeroInflatedPoisson": lambda a: (0.6, 3 * a),
    "ZeroSumNormal": lambda a: {"sigma": a, "support_shape": [3]},
}


def distribution(case, a, **options):
    make, arguments = getattr(pm, case.split()[0]).dist, CASES[case](a)
    return make(**arguments, **options) if isinstance(arguments, dict) else make(*arguments, **options)


def density_and_gradients(variable, a, value, mode):
    point = variable.type()
    density = pm.logp(variable, point)
    by = [a, point] if value.dtype.kind == "f" else [a]
    gradients = pytensor.grad(density.sum(), by, disconnected_inputs="ignore", null_gradients="return")
    gradients = [x for x in gradients if isinstance(x.type, pt.TensorType)]
    return pm.compile([a, point], [density, *gradients], mode=mode, on_unused_input="ignore")(1.1, value)


@pytest.mark.filterwarnings("ignore:The Wishart distribution")
@pytest.mark.parametrize("case", CASES)
def test_draws_and_density(case):
    a = pt.scalar("a")
    many = distribution(case, a, size=3000)
    ours, theirs = (pm.compile([a], many, 1, mode, on_unused_input="ignore")(1.1) for mode in ("ABREAST", PLAIN))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    columns = (x.reshape(len(x), -1).round(10) for x in (ours, theirs))
    first, second = (np.column_stack([x, x[:, 0] * x[:, -1]]) for x in columns)
    assert np.min(stats.ks_2samp(first, second, method="asymp").pvalue) > 1e-5

    few, value = (
        (distribution(case, a), ours[0]) if case in ONE_AT_A_TIME else (distribution(case, a, size=8), ours[:8])
    )
    results, expected = (density_and_gradients(few, a, value, mode) for mode in ("ABREAST", PLAIN))
    assert np.isfinite(results[0]).all()
    assert_same(results, expected, 1e-7)


def test_draws_of_a_conditional_autoregression_have_the_covariance_of_its_density():
    draws = pm.draw(pm.CAR.dist(np.ones(4), RING, 0.8, 3.0, size=40_000), random_seed=1, mode="ABREAST")
    np.testing.assert_allclose(np.cov(draws.T), np.linalg.inv(3 * (2 * np.eye(4) - 0.8 * RING)), atol=0.012)
    np.testing.assert_allclose(draws.mean(axis=0), 1, atol=0.012)


def spatial():
    pm.CAR("car", np.zeros(4), RING, pm.Uniform("alpha", 0, 0.9), pm.HalfNormal("tau"))
    pm.ICAR("icar", RING, pm.HalfNormal("sigma"))
    pm.Potential("sum", -((pm.Flat("flat") + pm.HalfFlat("half")) ** 2))


def periodic():
    kernel = pm.gp.cov.Periodic(1, period=2, ls=pm.LogNormal("length"))
    f = pm.gp.HSGPPeriodic(m=6, scale=pm.HalfNormal("scale"), cov_func=kernel).prior("f", np.linspace(0, 5, 9)[:, None])
    pm.Bernoulli("y", pm.math.invprobit(f + pm.math.probit(pm.Beta("rate", 2, 2))), observed=np.arange(9) % 2)


def adstock():
    spend = np.linspace(0, 1, 24).reshape(2, 12) ** 2
    carried = pt.signal.convolve1d(spend, pm.Beta("decay", 2, 2, shape=(2, 1)) ** np.arange(4), mode="valid")
    effect = pt.interp(carried, np.array([0, 0.3, 1, 3]), pt.cumsum(pm.HalfNormal("rises", shape=4)))
    pm.Normal("y", effect.sum(0), observed=np.arange(9.0))


def stationary_filter():
    move = 0.3 * pt.tanh(pm.Normal("move", shape=(2, 2)))
    shocks = pm.LKJCholeskyCov("shocks", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0]
    covariance = pt.linalg.solve_discrete_lyapunov(move, shocks @ shocks.T)
    pm.MvNormal("y", 0, covariance, observed=[0.5, -1])


@pytest.mark.parametrize("define", [spatial, periodic, adstock, stationary_filter])
def test_models(define):
    with pm.Model() as model:
        define()
    random = np.random.default_rng(1)
    point = {name: x + random.normal(0, 0.3, x.shape) for name, x in model.initial_point().items()}
    outputs = [model.logp(), model.dlogp()]
    assert_same(*(model.compile_fn(outputs, mode=mode)(point) for mode in ("ABREAST", PLAIN)), 1e-9)
