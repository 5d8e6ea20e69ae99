"""A PyMC model as functions of Abreast's expressions, with its data as they are now."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fns_per_chain
from pymc.logprob.utils import CheckParameterValue
from pymc.util import get_default_varnames
from pytensor.compile.mode import get_mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs

import abreast as ab
import abreast.pytensor
from abreast.pytensor._scope import Notes, Scope, is_numeric

#: The free variables on their unbounded scales, by name.
Point = dict[str, Any]


def _frozen(variable: SharedVariable) -> Variable:
    if not is_numeric(variable) and not hasattr(variable.type, "dims"):
        raise NotImplementedError(f"Abreast cannot take {variable}, whose type is {variable.type}")
    return variable.type.make_constant(variable.get_value(), name=variable.name)


def _unchecked(term: Variable, conditions: list[Variable]) -> Variable:
    """Moves the tests of a distribution's parameters to the list."""
    while term.owner and isinstance(term.owner.op, CheckParameterValue) and term.owner.op.can_be_replaced_by_ninf:
        term, *tests = term.owner.inputs
        conditions += tests
    return term


class Model:
    def __init__(self, model: pm.Model | None, initvals: Any, chains: int, rng: np.random.Generator) -> None:
        self.model = model = pm.modelcontext(model)
        if not model.free_RVs:
            raise pm.exceptions.SamplingError("Cannot sample from the model, since it has no free variables")
        if discrete := [model.values_to_rvs[x].name for x in model.discrete_value_vars]:
            raise pm.exceptions.SamplingError(
                f"NUTS cannot sample discrete variables: {', '.join(discrete)}. "
                'Sum them out of the model, or call pm.sample(compile_kwargs={"mode": "ABREAST"})'
            )
        self.notes = Notes()
        with pytensor.config.change_flags(cxx=""):
            makers = make_initial_point_fns_per_chain(model=model, overrides=initvals, jitter_rvs=set(), chains=chains)
        self.make_start = makers[0]
        # With thousands of chains it pays to make one start for all, unless they are to differ.
        is_drawn = any(isinstance(x, str) for x in model.rvs_to_initial_values.values())
        makers = makers[:1] if initvals is None and not is_drawn else makers
        self.starts: list[Point] = [make(int(rng.integers(2**30))) for make in makers]

    def log_density(self) -> Callable[[Point], ab.Expr]:
        """A parameter out of its range makes the whole -inf, so the gradient need not wait for such tests."""
        conditions: list[Variable] = []
        terms = [_unchecked(term, conditions).sum() for term in self.model.logp(sum=False)]
        compute = self._translator([sum(terms), *(conditions if self.model.check_bounds else [])])

        def log_density(point: Point) -> ab.Expr:
            total, *holds = compute(point)
            return total + ab.where(ab.all(holds), ab.zeros_like(total), -np.inf) if holds else total

        return log_density

    def recorder(self, var_names: Sequence[str] | None) -> Callable[[Point], dict[str, ab.Expr]]:
        """Gives the free variables and Deterministics, or those named."""
        known = {x.name: x for x in self.model.unobserved_value_vars}
        names = list(get_default_varnames(known, include_transformed=False) if var_names is None else var_names)
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"var_names: the model has no {', '.join(unknown)}; it has {', '.join(known)}")
        compute = self._translator([known[name] for name in names])
        return lambda point: dict(zip(names, compute(point), strict=True))

    def _translator(self, outputs: list[Variable]) -> Callable[[Point], list[ab.Expr]]:
        """Raises NotImplementedError, then or later, if some op has no translation."""
        inputs, start = self.model.value_vars, self.starts[0]
        shaped = [x.type.clone(shape=np.shape(start[x.name]))(x.name) for x in inputs]
        data = {x: _frozen(x) for x in graph_inputs(outputs) if isinstance(x, SharedVariable)}
        outputs = clone_replace(outputs, dict(zip(inputs, shaped, strict=True)) | data, rebuild_strict=False)
        graph = FunctionGraph(shaped, outputs, clone=True)
        bounds = "local_check_parameter_to_ninf_switch" if self.model.check_bounds else "local_remove_check_parameter"
        mode = graph._compile_mode = get_mode("ABREAST").including(bounds)
        # Folding a constant would otherwise run a C compiler.
        with pytensor.config.change_flags(cxx="", mode=mode):
            mode.optimizer.rewrite(graph)
        return lambda point: Scope(self.notes, loops=1).evaluate(
            graph.inputs, [point[x.name] for x in inputs], graph.outputs
        )
