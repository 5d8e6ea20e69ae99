"""The linker, which makes a thunk of a whole graph and raises the errors that PyTensor would."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NoReturn

from pytensor.graph.fg import FunctionGraph
from pytensor.link.basic import Container, PerformLinker
from pytensor.link.utils import map_storage

import abreast as ab
from abreast.pytensor import _rewrites
from abreast.pytensor._program import Program
from abreast.pytensor._scope import Notes

# PyTensor keeps each value in a list of one element.
Cell = list[Any]

_OUR_ADVICE = re.compile(r"Only an axis known to be 1 .*")
_THEIR_ADVICE = (
    "Runtime broadcasting is not allowed: only an axis whose static length is 1 broadcasts. "
    "Declare it so, as in pt.matrix(shape=(1, None)), or use pt.specify_broadcastable"
)


class HostOpWarning(UserWarning):
    """Some op has no translation, and runs through its own `perform`."""


class SpecifiedShapeError(ab.ShapeError, AssertionError):
    """PyTensor's SpecifyShape raises AssertionError, and its other ops raise ValueError."""


def as_pytensor_raises(error: ab.Error, notes: Notes) -> Exception:
    text = str(error)
    if text in notes.checks:
        kind, message = notes.checks[text]
        return kind(message)
    if text.startswith("specify_shape: "):
        return SpecifiedShapeError(text)
    return type(error)(_OUR_ADVICE.sub(_THEIR_ADVICE, text))


class Stages:
    """Stands for the Function of a graph that needs several, with ops on the host between them."""

    def __init__(self, program: Program) -> None:
        self.functions = program.functions
        self._faults = "; ".join(dict.fromkeys(program.faults))
        self._why_no_function = f"this function runs Python code, which cannot be saved: {self._faults}"

    def explain(self) -> str:
        return "\n".join([f"Some ops run on the host: {self._faults}", *(f.explain() for f in self.functions)])

    def ir(self, optimised: bool = True) -> str:
        return "\n".join(f.ir(optimised) for f in self.functions)

    def kernels(self) -> str:
        return "\n".join(f.kernels() for f in self.functions)

    def stats(self) -> ab.Stats:
        """Those of the last, which every call runs."""
        return self.functions[-1].stats()

    def __reduce__(self) -> NoReturn:
        raise ab.Error(f"pickle: {self._why_no_function}")


def _thunk(fgraph: FunctionGraph, options: dict[str, Any], cells: Sequence[Cell], output_cells: Sequence[Cell]) -> Any:
    notes = Notes()
    try:
        program = Program(fgraph, notes, options)
    except ab.Error as error:
        raise as_pytensor_raises(error, notes) from None
    if program.faults:
        message = f"{'; '.join(dict.fromkeys(program.faults))}. That runs on the host, and the rest stays compiled."
        warnings.warn(message, HostOpWarning, stacklevel=2)
    run, content = program.runner(), itemgetter(0)

    @cache
    def stretching() -> Callable[..., list[Any]]:
        """Its gathers would slow the usual call, so it is made only when lengths have failed to match."""
        return Program(fgraph, Notes(stretches=True, checks=notes.checks), options).runner()

    def run_again(error: ab.Error) -> list[Any]:
        try:
            if notes.could_stretch and isinstance(error, ab.ShapeError):
                return stretching()(*map(content, cells))
        except ab.Error as later:
            error = later
        raise as_pytensor_raises(error, notes) from None

    def thunk() -> list[Any]:
        try:
            results = run(*map(content, cells))
        except ab.Error as error:
            results = run_again(error)
        # A Function takes what is returned, but an op that runs an inner function reads the cells.
        for cell, result in zip(output_cells, results):  # noqa: B905 (the keyword would slow every call)
            cell[0] = result
        return results

    vars(thunk)["abreast_function"] = Stages(program) if program.faults else program.functions[0]
    return thunk


class AbreastLinker(PerformLinker):
    """Runs a PyTensor graph with Abreast. Keyword arguments, such as `device="cpu"`, go to `abreast.function`."""

    required_rewrites = _rewrites.REQUIRED
    incompatible_rewrites = _rewrites.EXCLUDED

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._options = options

    def __repr__(self) -> str:
        return f"AbreastLinker({', '.join(f'{name}={value!r}' for name, value in self._options.items())})"

    def accept(self, fgraph: FunctionGraph, no_recycling: Any = None, profile: Any = None) -> "AbreastLinker":
        linker = self.clone()
        linker.fgraph = fgraph
        return linker

    def make_all(self, input_storage: Any = None, output_storage: Any = None, storage_map: Any = None) -> Any:
        fgraph = self.fgraph
        nodes = self.schedule(fgraph)
        cells, output_cells, storage_map = map_storage(fgraph, nodes, input_storage, output_storage, storage_map)
        thunk = _thunk(fgraph, self._options, cells, output_cells)
        thunk.allow_gc, thunk.storage_map = self.allow_gc, storage_map
        inputs = [Container(variable, cell) for variable, cell in zip(fgraph.inputs, cells, strict=True)]
        outputs = [Container(x, cell, readonly=True) for x, cell in zip(fgraph.outputs, output_cells, strict=True)]
        return thunk, inputs, outputs, [thunk], nodes


def compiled(function: Any) -> ab.Function | Stages:
    """The Abreast function behind a PyTensor function, for its `explain()`, `ir()`, `kernels()` and `stats()`."""
    found = getattr(getattr(function, "vm", None), "abreast_function", None)
    if not isinstance(found, ab.Function | Stages):
        raise TypeError(f'compiled: {function!r} is not a PyTensor function made with mode="ABREAST"')
    return found
