"""Each sampler, from a model to draws of its free variables. As a program, it runs one and prints its figures."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import arviz
import numpy as np
import pymc as pm

from bench.samplers import models

#: Of a larger variable, only so many elements are judged, evenly spread.
_JUDGED_ELEMENTS = 32


class Setting(NamedTuple):
    device: str
    chains: int
    tune: int
    draws: int


class Run(NamedTuple):
    #: By name, then by chain and draw.
    draws: dict[str, Any]
    #: With the warm-up, and without compiling.
    seconds: float


def _abreast(model: pm.Model, setting: Setting) -> Run:
    import abreast.pymc

    data = abreast.pymc.sample(
        **setting._asdict(), model=model, random_seed=1, progressbar=False, compute_convergence_checks=False
    )
    return Run({x.name: data.posterior[x.name] for x in model.free_RVs}, data.posterior.attrs["sampling_time"])


def _nutpie(model: pm.Model, setting: Setting, on_abreast: bool = False) -> Run:
    import nutpie

    if on_abreast:
        from abreast.pymc import compile_for_nutpie
    compiled = compile_for_nutpie(model) if on_abreast else nutpie.compile_pymc_model(model, backend="numba")
    began = time.perf_counter()
    data = nutpie.sample(
        compiled, draws=setting.draws, tune=setting.tune, chains=setting.chains, seed=1, progress_bar=False
    )
    return Run({x.name: data.posterior[x.name] for x in model.free_RVs}, time.perf_counter() - began)


def _numpyro(model: pm.Model, setting: Setting) -> Run:
    """The whole run is one XLA program. On the CPU each chain has a thread, and on a GPU they are vectorised."""
    import numpyro

    numpyro.set_platform(setting.device)
    numpyro.set_host_device_count(setting.chains)
    import jax
    from pymc.sampling.jax import get_jaxified_graph, get_jaxified_logp

    kernel = numpyro.infer.NUTS(potential_fn=get_jaxified_logp(model, negative_logp=False))
    named = {x.name: x for x in model.unobserved_value_vars}
    values_of = get_jaxified_graph(model.value_vars, [named[x.name] for x in model.free_RVs])
    is_gpu = setting.device == "cuda"
    options = {"num_chains": setting.chains, "chain_method": "vectorized"} if is_gpu else {}

    def run(key: Any, start: Any) -> Any:
        sampler = numpyro.infer.MCMC(
            kernel, num_warmup=setting.tune, num_samples=setting.draws, progress_bar=False, **options
        )
        sampler.run(key, init_params=start)
        return jax.vmap(values_of)(*sampler.get_samples())

    random, centre, key = np.random.default_rng(1), model.initial_point(), jax.random.PRNGKey(1)
    starts = [x + random.uniform(-1, 1, (setting.chains, *x.shape)) for x in (centre[v.name] for v in model.value_vars)]
    arguments = (key if is_gpu else jax.random.split(key, setting.chains), starts)
    compiled = (jax.jit(run) if is_gpu else jax.pmap(run)).lower(*arguments).compile()
    began = time.perf_counter()
    draws = [np.asarray(x) for x in compiled(*arguments)]
    seconds, leading = time.perf_counter() - began, (setting.chains, setting.draws)
    shaped = [x.reshape(*leading, -1) for x in draws]
    return Run({x.name: values for x, values in zip(model.free_RVs, shaped, strict=True)}, seconds)


CONTENDERS: dict[str, Callable[[pm.Model, Setting], Run]] = {
    "abreast": _abreast,
    "nutpie": _nutpie,
    "numpyro": _numpyro,
    "nutpie+abreast": partial(_nutpie, on_abreast=True),
}


def _figures(name: str, contender: str, setting: Setting) -> dict[str, Any]:
    model = models.build(name)
    began = time.perf_counter()
    run = CONTENDERS[contender](model, setting)
    total = time.perf_counter() - began
    arrays = [np.asarray(x).reshape(setting.chains, setting.draws, -1) for x in run.draws.values()]
    judged = np.concatenate([x[..., :: -(-x.shape[-1] // _JUDGED_ELEMENTS)] for x in arrays], axis=-1)
    sizes = [float(arviz.ess(judged[..., k], method="bulk")) for k in range(judged.shape[-1])]
    means, deviations = judged.mean(axis=(0, 1)).tolist(), judged.std(axis=(0, 1)).tolist()
    return {"total": total, "seconds": run.seconds, "sizes": sizes, "means": means, "deviations": deviations}


if __name__ == "__main__":
    print(json.dumps(_figures(sys.argv[1], sys.argv[2], Setting(sys.argv[3], *map(int, sys.argv[4:])))))
