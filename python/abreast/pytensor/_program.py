"""A graph as Abreast functions. That is one, unless some ops have no translation and must run between them."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.scalar.basic import ScalarType
from pytensor.tensor.random.type import RandomGeneratorType

import abreast as ab
from abreast.pytensor import _random
from abreast.pytensor._scope import Notes, Scope, Trace, Value, dtype_of, is_numeric

# What is known so far in a call.
Values = dict[Variable, Any]


def _input(variable: Variable, name: str) -> Value:
    """What Abreast cannot hold is an error, which any translation that reads it raises."""
    if isinstance(variable.type, RandomGeneratorType):
        return _random.Generator(variable, _random.words_input(name))
    if not is_numeric(variable):
        return NotImplementedError(f"Abreast cannot take {name}, whose type is {variable.type}")
    try:
        return ab.tensor(name, dtype_of(variable), getattr(variable.type, "shape", ()))
    except NotImplementedError as error:
        return error


class _Compiled:
    """A function, which takes generators as their words and gives only the numeric outputs."""

    def __init__(self, inputs: Values, outputs: Values, options: dict[str, Any]) -> None:
        self._inputs, self._outputs = inputs, outputs
        self.function = ab.function(
            [x.words if isinstance(x, _random.Generator) else x for x in inputs.values()],
            [x for x in outputs.values() if isinstance(x, ab.Expr)],
            **options,
        )

    def __call__(self, values: Values) -> Values:
        arguments = [
            _random.words_of(values[variable]) if isinstance(x, _random.Generator) else values[variable]
            for variable, x in self._inputs.items()
        ]
        arrays = iter(self.function(*arguments))
        return {
            variable: _random.advanced(values[x.source], x.draws)
            if isinstance(x, _random.Generator)
            else next(arrays)[() if isinstance(variable.type, ScalarType) else ...]
            for variable, x in self._outputs.items()
        }


class _OnHost:
    """An op's own Python code."""

    def __init__(self, node: Apply) -> None:
        self._node = node
        variables = (*node.inputs, *node.outputs)
        self._cells: dict[Variable, list[Any]] = {x: [x.data if isinstance(x, Constant) else None] for x in variables}
        self._thunk = node.op.make_thunk(node, self._cells, {x: [True] for x in variables}, [], impl="py")

    def __call__(self, values: Values) -> Values:
        # An op may write to its inputs, which other stages still read.
        overwritten = {k for positions in self._node.op.destroy_map.values() for k in positions}
        for k, variable in enumerate(self._node.inputs):
            value = variable.data if isinstance(variable, Constant) else values[variable]
            self._cells[variable][0] = copy.deepcopy(value) if k in overwritten else value
        for variable in self._node.outputs:
            self._cells[variable][0] = None
        self._thunk()
        return {variable: _as_typed(self._cells[variable][0], variable) for variable in self._node.outputs}


def _as_typed(value: Any, variable: Variable) -> Any:
    return np.asarray(value, variable.type.dtype) if is_numeric(variable) else value


class Program:
    def __init__(self, fgraph: FunctionGraph, notes: Notes, options: dict[str, Any]) -> None:
        self._fgraph, self._options, self._scope = fgraph, options, Scope(notes)
        self._stages: list[Callable[[Values], Values]] = []
        self.functions: list[ab.Function] = []
        # Why each op that runs on the host does.
        self.faults: list[str] = []
        self._inputs: Values = {}
        self._take(fgraph.inputs)
        nodes = fgraph.toposort()
        while True:
            on_host, nodes = self._translate_what_is_ready(nodes)
            if not on_host:
                break
            self._run_on_host(on_host, nodes)
        self._compile(fgraph.outputs, is_last=True)

    def __call__(self, *arguments: Any) -> list[Any]:
        values = dict(zip(self._fgraph.inputs, arguments, strict=True))
        for stage in self._stages:
            values |= stage(values)
        return [x.data if isinstance(x, Constant) and x not in values else values[x] for x in self._fgraph.outputs]

    def runner(self) -> Callable[..., list[Any]]:
        """The function itself if that will do, since a small model's call takes only a few microseconds."""
        inputs, outputs = self._fgraph.inputs, self._fgraph.outputs
        are_arrays = all(isinstance(self._scope.values.get(x), ab.Expr) for x in inputs) and all(
            is_numeric(x) and not isinstance(x.type, ScalarType) for x in outputs
        )
        is_plain = are_arrays and len(self._stages) == 1 and len(set(outputs)) == len(outputs)
        return self.functions[0].__call__ if is_plain else self

    def _take(self, variables: Sequence[Variable]) -> None:
        for variable in variables:
            value = self._scope.values[variable] = _input(variable, variable.name or f"input {len(self._inputs)}")
            if not isinstance(value, NotImplementedError):
                self._inputs[variable] = value

    def _translate_what_is_ready(self, nodes: list[Apply]) -> tuple[list[Apply], list[Apply]]:
        """Gives the nodes that have no translation, and those that wait for them."""
        on_host, waiting, unknown = [], [], set[Variable]()
        for node in nodes:
            if not unknown.isdisjoint(node.inputs):
                waiting.append(node)
            else:
                try:
                    self._scope.translate(node)
                    continue
                except NotImplementedError as error:
                    self.faults.append(str(error))
                    on_host.append(node)
            unknown.update(node.outputs)
        return on_host, waiting

    def _run_on_host(self, nodes: list[Apply], later: list[Apply]) -> None:
        # A slice is no value to Abreast, so the host makes that too.
        slices = [x.owner for node in nodes for x in node.inputs if x.owner and self._scope.values[x] is None]
        nodes = [*dict.fromkeys(slices), *nodes]
        # Floats are handed on. Integers are mostly sizes, which cost nothing to work out again.
        read_later = dict.fromkeys([*(x for node in later for x in node.inputs), *self._fgraph.outputs])
        handed_on = [x for x in read_later if x.owner and x not in self._inputs and self._is_float(x)]
        self._compile([*handed_on, *(x for node in nodes for x in node.inputs if not isinstance(x, Constant))])
        self._stages += map(_OnHost, nodes)
        self._take([*handed_on, *(x for node in nodes for x in node.outputs)])

    def _is_float(self, variable: Variable) -> bool:
        value = self._scope.values.get(variable)
        return isinstance(value, ab.Expr | Trace) and dtype_of(variable).kind == "f"

    def _compile(self, wanted: Sequence[Variable], is_last: bool = False) -> None:
        """The last stage copies even what the call has already, so that no output is an argument."""
        outputs = {}
        for variable in wanted:
            with suppress(NotImplementedError):
                if self._scope[variable] is not None and (is_last or variable not in self._inputs):
                    outputs[variable] = self._scope[variable]
        if outputs or is_last:
            stage = _Compiled(dict(self._inputs), outputs, self._options)
            self._stages.append(stage)
            self.functions.append(stage.function)
