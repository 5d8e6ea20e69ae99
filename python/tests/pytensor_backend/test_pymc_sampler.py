"""`abreast.pymc`, beside exact answers and PyMC's own sampler."""

import arviz
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import pytest

import abreast.pymc
from abreast.pytensor import HostOpWarning

QUIET = {"random_seed": 1, "progressbar": False, "compute_convergence_checks": False}
SCHOOLS = list("ABCDEFGH")


@pytest.fixture(scope="module")
def schools():
    with pm.Model(coords={"school": SCHOOLS}) as model:
        noise = pm.Data("noise", [15.0, 10, 16, 11, 9, 11, 10, 18], dims="school")
        effect = pm.Normal("mean", 0, 5) + pm.HalfCauchy("spread", 5) * pm.Normal("z", dims="school")
        effect = pm.Deterministic("effect", effect, dims="school")
        pm.Normal("y", effect, noise, observed=[28, 8, -3, 7, -1, 1, 18, 12], dims="school")
    return model


@pytest.fixture(scope="module")
def ours(schools):
    with schools:
        return abreast.pymc.sample(4000, chains=4, target_accept=0.9, **QUIET)


def assert_same_posterior(a, b):
    for name in ("mean", "spread", "effect"):
        for statistic in (np.log if name == "spread" else lambda x: x, lambda x: 1.0 * (x > 9)):
            first, second = (statistic(x.posterior[name]).to_dataset(name=name) for x in (a, b))
            error = np.hypot(arviz.mcse(first)[name], arviz.mcse(second)[name])
            assert (abs(first.mean(["chain", "draw"]) - second.mean(["chain", "draw"]))[name] < 5 * error).all()


def test_it_agrees_with_pymcs_own_sampler(schools, ours):
    with schools:
        theirs = pm.sample(1500, tune=500, cores=1, target_accept=0.9, compile_kwargs={"mode": "ABREAST"}, **QUIET)
    assert_same_posterior(ours, theirs)
    assert set(ours.posterior.data_vars) == set(theirs.posterior.data_vars)
    assert set(ours.sample_stats.data_vars) <= set(theirs.sample_stats.data_vars)
    assert ours.observed_data["y"].equals(theirs.observed_data["y"])
    assert ours.constant_data["noise"].equals(theirs.constant_data["noise"])
    assert ours.posterior["effect"].dims == ("chain", "draw", "school")
    assert ours.posterior["school"].values.tolist() == SCHOOLS


def test_nutpie_runs_on_its_gradient(schools, ours):
    compiled = abreast.pymc.compile_for_nutpie(schools)
    theirs = nutpie.sample(compiled, draws=4000, chains=4, seed=1, target_accept=0.9, progress_bar=False)
    assert_same_posterior(ours, theirs)
    assert theirs.posterior["school"].values.tolist() == SCHOOLS


def test_var_names_and_thinning_keep_part_of_the_same_run(schools, ours):
    options = {"chains": 4, "target_accept": 0.9, "model": schools} | QUIET
    part = abreast.pymc.sample(100, var_names=["spread"], thin=10, **options)
    assert list(part.posterior.data_vars) == ["spread"]
    np.testing.assert_array_equal(part.posterior["spread"], ours.posterior["spread"][:, :100:10])
    with pytest.raises(ValueError, match="the model has no spraed; it has"):
        abreast.pymc.sample(var_names=["spraed"], **options)


def test_a_count_model_from_new_data_to_its_posterior_predictive():
    with pm.Model():
        counts = pm.Data("counts", [1, 1, 1, 1])
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=counts)
        pm.set_data({"counts": [7, 9, 4, 8]})
        data = abreast.pymc.sample(2000, random_seed=1, progressbar=False)
        predicted = pm.sample_posterior_predictive(data, random_seed=1, compile_kwargs={"mode": "ABREAST"})
    assert float(data.posterior["rate"].mean()) == pytest.approx(6, abs=0.12)
    assert float(predicted.posterior_predictive["y"].var()) == pytest.approx(7.2, abs=0.5)


def test_what_cannot_be_sampled_is_named():
    with pm.Model(), pytest.raises(pm.exceptions.SamplingError, match="discrete variables: switch"):
        pm.Normal("x", pm.Bernoulli("switch", 0.5))
        abreast.pymc.sample(**QUIET)
    with pm.Model(), pytest.raises(pm.exceptions.SamplingError, match="that of waits is -inf"):
        pm.Exponential("waits", pm.HalfNormal("rate"), observed=[1, -1])
        abreast.pymc.sample(**QUIET)


def test_an_op_on_the_host_goes_to_pymcs_sampler():
    with pm.Model(), pytest.warns(HostOpWarning, match="Jv.*PyMC's own sampler"):
        x = pm.Normal("x", 3, 0.1)
        pm.Potential("bend", 0.01 * pt.jv(2.5, x))
        data = abreast.pymc.sample(200, tune=100, cores=1, thin=2, **QUIET)
    assert data.posterior["x"].shape == (2, 100)
    assert float(data.posterior["x"].mean()) == pytest.approx(3, abs=0.05)
