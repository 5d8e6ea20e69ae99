"""NUTS on targets with known answers."""

import _thread
import threading

import numpy as np
import pytest
from scipy import stats

import abreast as ab
from abreast import mcmc
from abreast.mcmc import _sampler


def sample(log_density, initial, draws=1000, **options):
    return mcmc.sample(
        log_density, initial, draws, **{"random_seed": 1, "progressbar": False, "device": "cpu"} | options
    )


def standard_normal(x):
    return -(x * x).sum() / 2


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if not ab.Device.named(request.param).available():
        pytest.skip("no GPU")
    return request.param


def assert_mean_is(values, expected):
    """Within five standard errors, which come from the spread of the chains' means."""
    means = values.mean(axis=1)
    error = means.std(axis=0, ddof=1) / len(means) ** 0.5
    np.testing.assert_array_less(np.abs(means.mean(axis=0) - expected), 5 * error)


def test_moments_and_tails(device):
    scales = np.geomspace(1e-3, 1e3, 7)

    def log_density(p):
        gamma = 2.5 * p["log_gamma"] - ab.exp(p["log_gamma"])
        return standard_normal((p["normal"] - 3) / scales) + gamma - 3 * ab.log1p(p["t"] ** 2 / 5)

    result = sample(log_density, {"normal": np.zeros(7), "log_gamma": 0.0, "t": 0.0}, 4000, chains=64, device=device)
    z = (result.draws["normal"] - 3) / scales
    assert z.shape == (64, 4000, 7)
    assert_mean_is(z, 0)
    assert_mean_is(z**2, 1)
    targets = [(z, stats.norm), (np.exp(result.draws["log_gamma"]), stats.gamma(2.5)), (result.draws["t"], stats.t(5))]
    for draws, distribution in targets:
        for p in (0.002, 0.05, 0.5, 0.95, 0.998):
            assert_mean_is(draws < distribution.ppf(p), p)
    assert result.stats["acceptance_rate"].mean() == pytest.approx(0.82, abs=0.06)
    assert result.stats["n_steps"].mean() < 12


def test_a_dense_metric_undoes_correlations(device):
    covariance = 0.99 ** np.abs(np.subtract.outer(*[np.arange(12)] * 2)) * np.outer(*[np.geomspace(0.1, 10, 12)] * 2)
    root = np.linalg.inv(np.linalg.cholesky(covariance))
    steps = {}
    for metric in ("diagonal", "dense"):
        result = sample(lambda x: standard_normal(root @ x), np.zeros(12), chains=32, metric=metric, device=device)
        z = result.draws @ root.T
        assert_mean_is(z[..., :, None] * z[..., None, :3], np.eye(12, 3))
        steps[metric] = result.stats["n_steps"].mean()
    assert 3 * steps["dense"] < steps["diagonal"]


def test_simulation_based_calibration():
    """For data drawn from the prior, the true value's rank among the draws is uniform. The fits are one model here."""
    random, fits = np.random.default_rng(3), 400
    mean, log_scale = random.normal(size=(2, fits))
    y = random.normal(mean, np.exp(log_scale / 2), (6, fits))

    def log_density(p):
        fit = standard_normal((y - p[0]) * ab.exp(-p[1] / 2)) - len(y) * p[1].sum() / 2
        return standard_normal(p) + fit

    draws = sample(log_density, np.zeros((2, fits)), 396, tune=500, chains=1, thin=4).draws[0]
    assert len(draws) == 99
    for ranks in (draws < [mean, log_scale]).sum(axis=0):
        assert stats.chisquare(np.bincount(ranks // 10)).pvalue > 1e-3


def test_neals_funnel_diverges_and_its_other_form_does_not():
    def centred(p):
        return standard_normal(p[0] / 3) + standard_normal(p[1:] * ab.exp(-p[0] / 2)) - 4.5 * p[0]

    assert sample(centred, np.zeros(10), 4000).stats["diverging"].sum() > 10
    assert sample(standard_normal, np.zeros(10), 4000).stats["diverging"].sum() == 0


def test_statistics():
    result = sample(standard_normal, np.zeros(10), 500, max_treedepth=2, target_accept=0.99)
    found = result.stats
    np.testing.assert_allclose(found["lp"], -(result.draws**2).sum(axis=-1) / 2)
    assert (found["energy"] + found["lp"]).mean() == pytest.approx(5, abs=0.3)
    assert found["reached_max_treedepth"].mean() > 0.9
    assert (found["n_steps"].max(), found["tree_depth"].max()) == (3, 2)
    assert (np.ptp(found["step_size"], axis=1) == 0).all()


def test_a_seed_repeats_a_run_however_it_is_cut_into_calls_or_thinned(monkeypatch):
    first = sample(standard_normal, np.zeros(10), 100, tune=100).draws
    assert len(np.unique(first[:, 0])) == 40
    assert not np.isin(sample(standard_normal, np.zeros(10), 100, tune=100, random_seed=2).draws, first).any()
    monkeypatch.setattr(_sampler, "_CALL_SECONDS", 0)
    recorded = sample(standard_normal, np.zeros(10), 100, tune=100, thin=7, record=lambda x: {"twice": 2 * x[:2]})
    np.testing.assert_array_equal(recorded.draws["twice"], 2 * first[:, ::7, :2])


def test_single_precision():
    draws = sample(standard_normal, np.zeros(3, np.float32), chains=32).draws
    assert draws.dtype == np.float32
    assert_mean_is(draws**2, 1)


def test_ctrl_c_gives_the_draws_so_far(monkeypatch, capsys):
    add = _sampler._Rows.add

    def interrupt_once_sampling(rows, counts, values):
        add(rows, counts, values)
        if len(rows) > 100:
            monkeypatch.undo()
            threading.Timer(0.05, _thread.interrupt_main).start()

    monkeypatch.setattr(_sampler._Rows, "add", interrupt_once_sampling)
    result = sample(standard_normal, np.zeros(10), 10**7, tune=100, progressbar=True)
    assert 100 < result.draws.shape[1] < 10**7
    np.testing.assert_allclose(result.stats["lp"], -(result.draws**2).sum(axis=-1) / 2)
    assert "Sampling [" in capsys.readouterr().err


def test_starts_that_will_not_do():
    def log_density(p):
        return ab.log(p["a"]) - p["a"] - ab.sqrt(ab.maximum(p["b"], 0) * p["b"])

    assert (sample(log_density, {"a": 0.5, "b": 2.0}, 10, tune=0, chains=16).draws["a"] > 0).all()
    with pytest.raises(mcmc.StartError, match="the log-density is nan at the start of chain 2") as caught:
        sample(log_density, lambda chain: {"a": -5.0 if chain == 2 else 5.0, "b": 2.0})
    assert caught.value.point["a"] < 0
    with pytest.raises(mcmc.StartError, match=r"the gradient by \['b'\] is not finite"):
        sample(lambda p: p["a"] + ab.sqrt(p["b"]), {"a": 1.0, "b": 0.0}, jitter=0)


@pytest.mark.parametrize(
    "options, text",
    [
        ({"draws": 0}, "draws must be an integer of at least 1"),
        ({"chains": 2.5}, "chains must be an integer"),
        ({"target_accept": 1}, "target_accept must be between 0 and 1"),
        ({"max_treedepth": 21}, "at most 20"),
        ({"metric": "full"}, '"diagonal" or "dense"'),
        ({"initial": {}}, "holds no numbers"),
        ({"log_density": lambda x: x}, "must give a scalar"),
    ],
)
def test_bad_arguments(options, text):
    with pytest.raises(ValueError, match=text):
        sample(**{"log_density": standard_normal, "initial": np.zeros(2)} | options)


def test_a_stream_that_ignores_steps_depends_on_its_counter_alone():
    counters = ab.constant([5, 6, 5])
    draws = ab.map(lambda k: ab.RandomStream(1, k, by_step=False).multinomial(1000, [0.3, 0.3, 0.4]), counters)
    first, second, third = ab.function([], draws)().tolist()
    assert first == third != second
