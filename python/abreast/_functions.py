"""Functions whose arguments and results are structures, made from expressions or by tracing a Python function."""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from abreast import _core, _errors
from abreast._core import Expr, Function
from abreast._structures import LEAF, Structure, flatten, flatten_outputs, is_container
from abreast._types import DeviceLike, Pairs, Schedule

__all__ = ["Jitted", "function", "jit"]


class Layout(NamedTuple):
    """How a Function's arguments are taken apart, and its results put together. The bindings call it."""

    inputs: tuple[Structure, ...]
    outputs: Structure

    def arguments(self, given: Sequence[Any]) -> Sequence[Any]:
        if all(structure == LEAF for structure in self.inputs):
            return given
        if len(given) != len(self.inputs):
            raise _errors.TypeError(
                f"function: takes {len(self.inputs)} arguments by position, but was given {len(given)}"
            )
        parts = (structure.leaves_of(given[k], f"function: argument {k}") for k, structure in enumerate(self.inputs))
        return [leaf for part in parts for leaf in part]

    def results(self, leaves: list[Any]) -> Any:
        return self.outputs.rebuild(leaves)


def function(
    inputs: Iterable[Any],
    outputs: Any,
    *,
    device: DeviceLike = None,
    updates: Pairs | None = None,
    givens: Pairs | None = None,
    accumulate_in_f64: bool = False,
    disabled_passes: Sequence[str] = (),
    schedule: Schedule = "automatic",
    threads: int = 0,
    memory_limit: int = 0,
    check_finite: bool = False,
) -> Function:
    """Compiles one output, a list or a structure; a call gives the same kind. An input may be a structure too.

    device: where it runs. By default that of ABREAST_DEVICE, or else wherever each call will end soonest.
    updates: new values for shared variables, computed from the old ones and stored only if the call succeeds.
    givens: expressions, each with what stands for it in the outputs and updates.
    accumulate_in_f64: sums of float32 are accumulated in float64.
    disabled_passes: any of `pass_names()`.
    schedule: forces how many lanes serve a step of a parallel loop.
    threads: the most CPU threads for a call; 0 for one to each core.
    memory_limit: the most GPU memory for a call, in bytes; 0 for all that is free. Host data past it is streamed.
    check_finite: a call raises AssertionError at the first op that makes a NaN or an infinity.
    """
    compile_flat: Callable[..., Function] = functools.partial(
        _core._function,
        device=device,
        updates=updates,
        givens=givens,
        accumulate_in_f64=accumulate_in_f64,
        disabled_passes=disabled_passes,
        schedule=schedule,
        threads=threads,
        memory_limit=memory_limit,
        check_finite=check_finite,
    )
    if isinstance(inputs, Expr | dict) or not isinstance(inputs, Iterable):
        raise _errors.TypeError(f"function: expected a list of expressions or structures, not {type(inputs).__name__}")
    parts = [flatten(part) if is_container(part) else ([part], LEAF) for part in inputs]
    results, of_outputs = flatten_outputs(outputs)
    variables = [leaf for leaves, _ in parts for leaf in leaves]
    layout = Layout(tuple(structure for _, structure in parts), of_outputs)
    is_list = of_outputs.content is list and all(child is LEAF for child in of_outputs.children)
    if all(structure is LEAF for structure in layout.inputs) and (of_outputs is LEAF or is_list):
        return compile_flat(variables, outputs)
    compiled = compile_flat(variables, results)
    compiled._set_layout(layout)
    return compiled


_WEAK_TYPES = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64), complex: np.dtype(complex)}


class _Kind(NamedTuple):
    """What a graph is built for, of one array or number."""

    dtype: np.dtype[Any]
    lengths: tuple[int | None, ...]
    is_weak: bool = False

    def input(self, name: str) -> Expr:
        x = _core.tensor(name, self.dtype, self.lengths)
        return _core._weakened(x) if self.is_weak else x


def _names(names: str | Iterable[str]) -> set[str]:
    return {names} if isinstance(names, str) else set(names)


class Jitted:
    """A Python function that is traced and compiled for each kind of arguments that it meets: see `jit`.

    `explain`, `stats` and the other reports are those of the Function of its latest call.
    """

    def __init__(
        self, f: Callable[..., Any], static: set[str], fixed_shapes: set[str], options: dict[str, Any]
    ) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._static, self._fixed_shapes, self._options = f, static, fixed_shapes, options
        self._name: str = getattr(f, "__name__", "jit")
        self._signature = inspect.signature(f)
        self._compiled: dict[Any, tuple[Function, Structure]] = {}
        self._latest: Function | None = None
        parameters = self._signature.parameters
        is_plain = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values())
        self._positional = tuple(parameters) if is_plain else None
        for name in sorted((static | fixed_shapes) - set(parameters)):
            raise _errors.TypeError(f"jit: {self._name} has no parameter {name!r}; it has {', '.join(parameters)}")
        inspect.signature(function).bind([], [], **options)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        found = self._find(arguments, named)
        if found is None:
            return self._f(*arguments, **named)
        compiled, of_results, leaves = found
        return of_results.rebuild(compiled(*leaves))

    def function_for(self, /, *arguments: Any, **named: Any) -> Function:
        """What serves such a call. It takes the leaves of the arguments, and gives a list of those of the result."""
        found = self._find(arguments, named)
        if found is None:
            raise _errors.TypeError(f"{self._name}: function_for takes arrays, not expressions")
        return found[0]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Function, name):
            raise AttributeError(name)
        if self._latest is None:
            raise AttributeError(f"{name}: {self._name} has not been called yet; call it, or use function_for")
        return getattr(self._latest, name)

    def __reduce__(self) -> Any:
        path = getattr(self, "__qualname__", "")
        found: object = functools.reduce(
            lambda owner, name: getattr(owner, name, None), path.split("."), sys.modules.get(self.__module__)
        )
        return path if found is self else (Jitted, (self._f, self._static, self._fixed_shapes, self._options))

    def _by_name(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Defaults are left out, and so stay Python's own values."""
        if self._positional is not None and not named and len(arguments) == len(self._positional):
            return dict(zip(self._positional, arguments, strict=True))
        return self._signature.bind(*arguments, **named).arguments

    def _find(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Function, Structure, list[Any]] | None:
        """None if it is being called on expressions, as a part of a larger graph."""
        given = self._by_name(arguments, named)
        leaves: list[Any] = []
        key: list[Any] = []
        for name, value in given.items():
            if name in self._static:
                key.append((name, type(value), value))
                continue
            own, structure = flatten(value)
            if any(isinstance(leaf, Expr) for leaf in own):
                return None
            own = [self._as_array(leaf, name) for leaf in own]
            leaves += own
            key.append((name, structure, tuple(self._kind_of(leaf, name) for leaf in own)))
        try:
            found = self._compiled.get(tuple(key))
        except TypeError as error:
            raise _errors.TypeError(
                f"{self._name}: an argument that is static, or is no array or number, must be hashable ({error})"
            ) from None
        if found is None:
            found = self._compiled.setdefault(tuple(key), self._trace(key))
        self._latest = found[0]
        return *found, leaves

    def _as_array(self, leaf: Any, name: str) -> Any:
        if type(leaf) in _WEAK_TYPES or (type(leaf) is np.ndarray and leaf.dtype.isnative):
            return leaf
        try:
            return _core.Tensor(leaf)
        except _errors.Error as error:
            raise type(error)(str(error).replace("Tensor: it", f"{self._name}: {name}", 1)) from None

    def _kind_of(self, leaf: Any, name: str) -> _Kind:
        if type(leaf) in _WEAK_TYPES:
            return _Kind(_WEAK_TYPES[type(leaf)], (), is_weak=True)
        is_fixed = name in self._fixed_shapes
        return _Kind(leaf.dtype, leaf.shape if is_fixed else tuple([1 if n == 1 else None for n in leaf.shape]))

    def _trace(self, key: list[Any]) -> tuple[Function, Structure]:
        inputs: list[Expr] = []
        values = {}
        for name, structure, kinds in key:
            if name in self._static:
                values[name] = kinds
                continue
            own = [kind.input(path) for kind, path in zip(kinds, structure.paths(name), strict=True)]
            inputs += own
            values[name] = structure.rebuild(own)
        bound = inspect.BoundArguments(self._signature, values)
        results, of_results = flatten(self._f(*bound.args, **bound.kwargs))
        return self._compile(inputs, results), of_results

    def _compile(self, inputs: list[Expr], results: list[Any]) -> Function:
        return _core._function(inputs, results, **self._options)


@overload
def jit(f: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    f: Callable[..., Any] | None = None,
    /,
    *,
    static_argnames: str | Iterable[str] = (),
    static_argnums: int | Iterable[int] = (),
    fixed_shapes: str | Iterable[str] = (),
    **options: Any,
) -> Any:
    """Makes a function of expressions into one of arrays. It is traced once for each set of types and ranks.

    An axis of length 1 broadcasts, and other lengths are left open. Python's numbers are weak, and may change too.

    static_argnames, static_argnums: parameters that keep their Python values, with a trace for each.
    fixed_shapes: parameters whose lengths are fixed, as `range` needs, with a trace for each shape.
    options: those of `function`.
    """

    def decorate(f: Callable[..., Any]) -> Jitted:
        parameters = list(inspect.signature(f).parameters)
        positions = [static_argnums] if isinstance(static_argnums, int) else list(static_argnums)
        if any(not -len(parameters) <= position < len(parameters) for position in positions):
            raise _errors.TypeError(
                f"jit: static_argnums is {static_argnums}, but there are {len(parameters)} parameters"
            )
        static = _names(static_argnames) | {parameters[position] for position in positions}
        return Jitted(f, static, _names(fixed_shapes), options)

    return decorate if f is None else decorate(f)
