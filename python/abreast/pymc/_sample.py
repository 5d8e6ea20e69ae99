"""`pm.sample`, by way of `abreast.mcmc`."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import arviz
import numpy as np
import pymc as pm
from pymc.backends.arviz import coords_and_dims_for_inferencedata, find_constants, find_observations
from pymc.stats.convergence import log_warnings, run_convergence_checks
from pytensor.compile.mode import Mode

import abreast as ab
from abreast import mcmc
from abreast.pymc._model import Model
from abreast.pytensor import AbreastLinker, HostOpWarning
from abreast.pytensor._linker import as_pytensor_raises


def _inference_data(samples: mcmc.Samples, model: pm.Model, tune: int) -> Any:
    coords, dims = coords_and_dims_for_inferencedata(model)
    data = {"observed_data": find_observations(model), "constant_data": find_constants(model)}
    groups = {"posterior": samples.draws, "sample_stats": samples.stats} | {name: x for name, x in data.items() if x}
    with warnings.catch_warnings():
        # ArviZ takes more chains than draws for a sign of swapped axes, but that is how a GPU is best used.
        warnings.filterwarnings("ignore", "Found chain dimension to be longer|More chains")
        if arviz.__version__.startswith("0."):
            result = arviz.from_dict(**groups, coords=coords, dims=dims)
        else:
            result = arviz.from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])
    for group in ("posterior", "sample_stats"):
        result[group].attrs.update(
            inference_library="abreast",
            inference_library_version=ab.__version__,
            sampling_time=samples.seconds["tune"] + samples.seconds["sample"],
            compile_time=samples.seconds["compile"],
            tuning_steps=tune,
        )
    return result


def _bad_start(error: mcmc.StartError, model: pm.Model) -> Exception:
    terms = model.point_logps(error.point, mode="FAST_COMPILE")
    faults = [f"{name} is {value}" for name, value in terms.items() if not np.isfinite(value)]
    detail = f": that of {', and of '.join(faults)}" if faults else ""
    made: Exception = pm.exceptions.SamplingError(f"{error}{detail}. Try other `initvals`, or call model.debug()")
    return made


def sample(
    draws: int = 1000,
    *,
    tune: int = 1000,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    target_accept: float = 0.8,
    max_treedepth: int = 10,
    metric: Literal["diagonal", "dense"] = "diagonal",
    initvals: Any = None,
    var_names: Sequence[str] | None = None,
    thin: int = 1,
    progressbar: bool = True,
    compute_convergence_checks: bool = True,
    device: Any = None,
    model: pm.Model | None = None,
) -> Any:
    """Draws from the posterior with NUTS, and gives ArviZ data, as `pm.sample` does. Ctrl-C gives the draws so far.

    chains: by default one for each core, from 2 to 4.
    cores: the most CPU threads.
    metric: the form of the mass matrix, which all chains share.
    var_names: the variables and Deterministics to keep.
    thin: keeps the first of every so many draws.
    device: as for `abreast.function`.
    """
    if chains is None:
        chains = max(2, min(4, cores or os.cpu_count() or 1))
    rng = np.random.default_rng(random_seed)
    source = Model(model, initvals, max(chains, 1), rng)
    options: dict[str, Any] = {"device": device, "threads": cores or 0}
    shared: dict[str, Any] = {"tune": tune, "chains": chains, "random_seed": rng, "progressbar": progressbar}
    tree: dict[str, Any] = {"target_accept": target_accept, "max_treedepth": max_treedepth}
    try:
        samples = mcmc.sample(
            source.log_density(),
            source.starts[0] if len(source.starts) == 1 else source.starts.__getitem__,
            draws,
            metric=metric,
            thin=thin,
            record=source.recorder(var_names),
            **shared | tree | options,
        )
    except mcmc.StartError as error:
        raise _bad_start(error, source.model) from None
    except ab.Error as error:
        raise as_pytensor_raises(error, source.notes) from None
    except NotImplementedError as error:
        warnings.warn(f"{error}. So PyMC's own sampler runs the model, on Abreast's gradient.", HostOpWarning, 2)
        with warnings.catch_warnings(action="ignore", category=HostOpWarning):
            return pm.sample(
                draws,
                cores=cores,
                init="jitter+adapt_full" if metric == "dense" else "jitter+adapt_diag",
                initvals=initvals,
                var_names=var_names,
                compute_convergence_checks=compute_convergence_checks,
                compile_kwargs={"mode": Mode(AbreastLinker(**options), "fast_run")},
                model=source.model,
                nuts=tree,
                **shared,
            ).isel(draw=slice(None, None, thin), missing_dims="ignore")
    result = _inference_data(samples, source.model, tune)
    if compute_convergence_checks:
        log_warnings(run_convergence_checks(result, source.model))
    return result
