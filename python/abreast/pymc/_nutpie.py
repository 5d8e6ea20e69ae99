"""A model in the form that nutpie gives those it compiles with Numba: two C callbacks and a table of variables."""

import ctypes
import dataclasses
import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas
import pymc as pm
from pymc.backends.arviz import coords_and_dims_for_inferencedata

import abreast as ab
from abreast._core import _Callbacks
from abreast.mcmc._layout import Layout
from abreast.pymc._model import Model


def compile_for_nutpie(
    model: pm.Model | None = None, *, initvals: Any = None, var_names: Sequence[str] | None = None
) -> Any:
    """What `nutpie.sample` takes in place of the result of `nutpie.compile_pymc_model`. It holds the present data."""
    from nutpie.compile_pymc import CompiledPyMCModel  # only this needs it

    source = Model(model, initvals, 1, np.random.default_rng(0))
    layout = Layout(source.starts[0])
    position, start = ab.vector("position", ab.f64, layout.length), layout.pack(source.starts[0]).astype(np.float64)
    # nutpie has a thread for each chain.
    options: dict[str, Any] = {"device": "cpu", "threads": 1}
    density = ab.cast(source.log_density()(layout.unpack(position)), ab.f64)
    of_density = ab.function([position], [density, ab.grad(density, position)], **options)
    recorded = source.recorder(var_names)(layout.unpack(position))
    joined = ab.concatenate([ab.cast(x, ab.f64).ravel() for x in recorded.values()])
    of_values = ab.function([position], joined, **options)
    lengths = iter(
        ab.function([position], [n for x in recorded.values() for n in x.shape], device="interpreter")(start)
    )
    shapes = {name: tuple(int(next(lengths)) for _ in x.shape) for name, x in recorded.items()}
    # A callback cannot raise an error, so any comes from here.
    of_density(start)
    of_values(start)

    def jittered_start(seed: int | None) -> Any:
        return layout.pack(source.make_start(seed)) + np.random.default_rng(seed).uniform(-1, 1, layout.length)

    callbacks = _Callbacks(of_density, of_values)
    coords, dims = coords_and_dims_for_inferencedata(source.model)
    fields = {
        "compiled_logp_func": SimpleNamespace(address=callbacks.density, owner=callbacks),
        "compiled_expand_func": SimpleNamespace(address=callbacks.values),
        "user_data": np.ctypeslib.as_array((ctypes.c_uint8 * 1).from_address(callbacks.user_data)),
        "logp_func": of_density,
        "expand_func": of_values,
        "initial_point_func": jittered_start,
        "shared_data": {},
        "shared_var_keys": {},
        "n_expanded": sum(map(math.prod, shapes.values())),
        "shape_info": (list(shapes), None, list(shapes.values())),
        "_n_dim": layout.length,
        "_shapes": shapes,
        "_coords": {name: pandas.Index(values) for name, values in coords.items()},
        "dims": {name: tuple(dims[name]) for name in shapes if name in dims and None not in dims[name]},
        "reparameterized_names": [],
    }
    # Its releases differ in which of these they have.
    return CompiledPyMCModel(
        **{x.name: fields[x.name] for x in dataclasses.fields(CompiledPyMCModel) if x.name in fields}
    )
