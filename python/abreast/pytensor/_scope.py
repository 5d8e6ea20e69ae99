"""The walk over a PyTensor graph, and the table of translations that it consults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar.basic import ScalarType
from pytensor.tensor.type import TensorType

import abreast as ab


@dataclass(frozen=True)
class Trace:
    """A fed-back output of a Scan: its initial rows, then a row for each step. Most graphs read only a part."""

    initial: ab.Expr
    steps: ab.Expr
    last: ab.Expr
    whole: ab.Expr


# An Expr, a Trace or a generator; None for what has no value of its own, such as a slice.
Value = Any
Translation = Callable[["Scope", Apply], Value | Sequence[Value]]


@dataclass
class Notes:
    """What the scopes of one translation share."""

    # Whether an index array or an increment broadcasts along any axis that turns out to be 1, as NumPy's do.
    stretches: bool = False
    # Whether that would make a difference.
    could_stretch: bool = False
    # For the text of each of Abreast's failed checks, the class and text of the error that PyTensor raises.
    checks: dict[str, tuple[type[Exception], str]] = field(default_factory=dict)


_translations: dict[str, Translation] = {}


def translates(*names: str) -> Callable[[Translation], Translation]:
    """Registers a translation by the names of its op classes, whose modules differ between releases."""

    def register(translation: Translation) -> Translation:
        _translations.update(dict.fromkeys(names, translation))
        return translation

    return register


def unsupported(op: object, detail: str = "") -> NotImplementedError:
    name = type(op).__name__
    described = name if str(op).startswith(name) else f"{name} ({op})"
    return NotImplementedError(f"Abreast cannot translate the op {described}{' ' if detail else ''}{detail}")


def kind_of(op: object, known: dict[str, Any]) -> str:
    """The nearest known class of an op. A subclass that computes something of its own does not count as its base."""
    for base in type(op).__mro__:
        if base.__name__ in known and base.__module__.partition(".")[0] in ("pytensor", "pymc"):
            return base.__name__
        if not {"perform", "impl", "rng_fn", "rng_fn_scipy"}.isdisjoint(vars(base)):
            break
    raise unsupported(op)


def is_numeric(variable: Variable) -> bool:
    """Whether it is a dense tensor or a scalar. Sparse types derive from TensorType."""
    return type(variable.type) in (TensorType, ScalarType)


def dtype_of(variable: Variable) -> np.dtype[Any]:
    dtype = np.dtype(variable.type.dtype)
    if dtype.kind == "c" or dtype == np.float16:
        made_by = f" from {variable.owner.op}" if variable.owner else ""
        raise NotImplementedError(f"The mode has no {dtype}, which is the type of {variable}{made_by}")
    return dtype


def constant(variable: Constant, dtype: np.dtype[Any]) -> ab.Expr:
    """PyTensor folds an Alloc of fixed shape into an array, which becomes one value again here."""
    data = np.asarray(variable.data).astype(dtype, copy=False)
    bits = data.view(f"u{data.itemsize}")
    if data.ndim > 0 and data.size > 0 and bits.min() == bits.max():
        return ab.broadcast_to(ab.constant(data.flat[0]), data.shape)
    return ab.constant(data)


def _holds_counts(variable: Variable) -> bool:
    """PyTensor calls a running sum of bools bool, and any part of one, but holds the counts."""
    while variable.owner and variable.type.dtype == "bool":
        name = type(variable.owner.op).__name__
        if not name.endswith(("DimShuffle", "Reshape", "Subtensor", "Subtensor1")):
            return name == "CumOp"
        variable = variable.owner.inputs[0]
    return False


def as_declared(x: ab.Expr, variable: Variable) -> ab.Expr:
    """With the variable's dtype, since PyTensor promotes differently, and its fixed lengths, which broadcast."""
    if not _holds_counts(variable):
        x = ab.cast(x, dtype_of(variable))
    declared = getattr(variable.type, "shape", ())
    if any(length not in (None, known) for length, known in zip(declared, x.static_shape, strict=True)):
        return ab.specify_shape(x, declared)
    return x


class Scope:
    """The values of one graph's variables. An inner graph has a scope of its own."""

    def __init__(self, notes: Notes, loops: int = 0) -> None:
        self.notes = notes
        # How many loops enclose this graph.
        self.loops = loops
        self.values: dict[Variable, Value] = {}
        self._casts: dict[tuple[Variable, np.dtype[Any]], ab.Expr] = {}

    def inner(self, loops: int = 0) -> "Scope":
        return Scope(self.notes, self.loops + loops)

    def evaluate(
        self, inputs: Sequence[Variable], arguments: Sequence[Value], outputs: Sequence[Variable]
    ) -> list[Value]:
        self._bind(inputs, arguments)
        for node in toposort(outputs, blockers=inputs):
            self.translate(node)
        return [self[output] for output in outputs]

    def translate(self, node: Apply) -> None:
        """Raises NotImplementedError if it cannot."""
        results = _translations[kind_of(node.op, _translations)](self, node)
        self._bind(node.outputs, results if isinstance(results, list | tuple) else [results])

    def _bind(self, variables: Sequence[Variable], values: Sequence[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.values[variable] = as_declared(value, variable) if isinstance(value, ab.Expr) else value

    def __getitem__(self, variable: Variable) -> Value:
        if variable not in self.values:
            self.values[variable] = self._constant(variable)
        value = self.values[variable]
        if isinstance(value, NotImplementedError):
            raise value
        return value.whole if isinstance(value, Trace) else value

    def _constant(self, variable: Variable) -> ab.Expr | None:
        if is_numeric(variable):
            return constant(variable, dtype_of(variable))
        if variable.data is None:
            return None
        raise NotImplementedError(f"Abreast cannot translate the constant {variable}, of type {variable.type}")

    def operands(self, node: Apply) -> list[Value]:
        return [self[variable] for variable in node.inputs]

    def cast(self, variable: Variable, dtype: np.dtype[Any]) -> ab.Expr:
        """The same expression each time, so that sizes which are made from it cancel."""
        key = (variable, dtype)
        if key not in self._casts:
            folds = isinstance(variable, Constant) and (dtype.kind == "f" or dtype_of(variable).kind != "f")
            self._casts[key] = constant(variable, dtype) if folds else ab.cast(self[variable], dtype)
        return self._casts[key]

    def check(self, x: ab.Expr, condition: ab.Expr, error: type[Exception], message: str) -> ab.Expr:
        text = f"{error.__module__}.{error.__qualname__}: {message}"
        self.notes.checks[f"check: {text}"] = (error, message)
        return ab.check(x, condition, text)
