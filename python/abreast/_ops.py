"""Functions as ops of another framework: traced on its arrays, with their shapes, gradients and batched forms."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import abreast as ab
from abreast import _core
from abreast._functions import Jitted, _Kind
from abreast._structures import Structure, flatten

Shape = tuple[int, ...]
Choice = tuple[bool, ...]


class Op:
    """A function of flat lists that the bindings can call by its number, on any device."""

    def __init__(self, function: ab.Function, options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self._inputs, self._outputs = function.inputs(), function.outputs()
        self._ties = _core._tied_lengths(function)
        self._fixed_lengths = [output.static_shape for output in self._outputs]
        self._shapes_by_search = functools.lru_cache(256)(self._search_shapes)
        self._derived: dict[Any, Op] = {}
        self.number = _core._add_op(function)
        self.dtypes = [output.dtype for output in self._outputs]

    def shapes(self, arguments: Sequence[Any]) -> tuple[Shape, ...]:
        """Of the outputs, for arrays and Python's numbers. A length that is an argument's own may be symbolic."""
        shapes = tuple(
            tuple(length if tie is None else arguments[tie[0]].shape[tie[1]] for length, tie in zip(*axes, strict=True))
            for axes in zip(self._fixed_lengths, self._ties, strict=True)
        )
        if not any(length is None for shape in shapes for length in shape):
            return shapes  # type: ignore[return-value]
        return self._shapes_by_search(
            tuple(x if isinstance(x, int) else tuple(map(int, getattr(x, "shape", ()))) for x in arguments)
        )

    def backward(self, wanted: Choice, seeded: Choice, conjugates: bool = False) -> "Op":
        """From the arguments and the cotangents of the seeded outputs, to those of the wanted arguments."""

        def turn(z: ab.Expr) -> ab.Expr:
            return ab.conj(z) if conjugates and z.dtype.kind == "c" else z

        def build() -> tuple[list[ab.Expr], list[ab.Expr]]:
            outputs = _chosen(self._function.apply(*self._inputs), seeded)
            cotangents = [ab.tensor("cotangent", y.dtype, y.static_shape) for y in outputs]
            variables = _chosen(self._inputs, wanted)
            gradients = ab.vjp(outputs, variables, [turn(c) for c in cotangents], zero_if_disconnected=True)
            return self._inputs + cotangents, [turn(gradient) for gradient in gradients]

        return self._derive((wanted, seeded, conjugates), build)

    def batched(self, mapped: Choice) -> "Op":
        """A map over a new first axis of the mapped arguments."""

        def build() -> tuple[list[ab.Expr], list[ab.Expr]]:
            inputs = [
                ab.tensor(x.name, x.dtype, (None,) * is_mapped + x.static_shape)
                for x, is_mapped in zip(self._inputs, mapped, strict=True)
            ]

            def step(*items: ab.Expr) -> Any:
                rest = iter(items)
                return self._function.apply(*(next(rest) if m else x for x, m in zip(inputs, mapped, strict=True)))

            return inputs, ab.map(step, _chosen(inputs, mapped))

        return self._derive(mapped, build)

    def _derive(self, key: Any, build: Callable[[], tuple[list[ab.Expr], list[ab.Expr]]]) -> "Op":
        if key not in self._derived:
            self._derived[key] = Op(_core._function(*build(), **self._options), self._options)
        return self._derived[key]

    def _search_shapes(self, known: tuple[int | Shape, ...]) -> tuple[Shape, ...]:
        absent = [number for number, x in enumerate(known) if isinstance(x, tuple)]
        stand_ins = [
            np.broadcast_to(np.zeros((), variable.dtype), x) if isinstance(x, tuple) else x
            for variable, x in zip(self._inputs, known, strict=True)
        ]
        return tuple(map(tuple, _core._output_shapes("wrap", self._function, stand_ins, absent)))


def _chosen(items: Sequence[Any], choice: Choice) -> list[Any]:
    return [item for item, is_chosen in zip(items, choice, strict=True) if is_chosen]


class Tracer(Jitted):
    """Traces as `jit` does, for a framework's arrays."""

    def __init__(self, f: Any, options: dict[str, Any]) -> None:
        if isinstance(f, ab.Function):
            f = _applying(f)
        if isinstance(f, Jitted) and options:
            raise ab.TypeError("wrap: give the options to jit or to wrap, not to both")
        if not callable(f):
            raise ab.TypeError(f"wrap: expected a Function or a function of expressions, not {type(f).__name__}")
        model = f if isinstance(f, Jitted) else ab.jit(f, **options)
        super().__init__(model._f, model._static, model._fixed_shapes, model._options | {"device": "cpu"})
        self._ops: dict[ab.Function, Op] = {}

    def op_for(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Op, Structure, list[Any]]:
        """With the structure of its results, and the leaves that it takes."""
        found = self._find(arguments, named)
        if found is None:
            raise ab.TypeError(f"{self._name}: it was wrapped to take arrays, but was given an expression")
        function, of_results, leaves = found
        if function not in self._ops:
            self._ops[function] = Op(function, self._options)
        return self._ops[function], of_results, leaves

    def describe(self, leaf: Any) -> tuple[np.dtype[Any], Sequence[Any], bool]:
        """Its type, its shape, and whether it is weak."""
        raise NotImplementedError

    def result_type(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype

    def _as_array(self, leaf: Any, name: str) -> Any:
        return leaf

    def _kind_of(self, leaf: Any, name: str) -> _Kind:
        dtype, shape, is_weak = self.describe(leaf)
        if name in self._fixed_shapes:
            return _Kind(dtype, tuple(map(int, shape)), is_weak)
        return _Kind(dtype, tuple([1 if length == 1 else None for length in shape]), is_weak)

    def _compile(self, inputs: list[ab.Expr], results: list[Any]) -> ab.Function:
        outputs = [ab.asarray(result) for result in results]
        function = super()._compile(inputs, [y.astype(self.result_type(y.dtype)) for y in outputs])
        for variable in function.shared_variables():
            raise ab.Error(f'wrap: an op has no state, so pass the shared variable "{variable.name}" as an argument')
        return function


def _applying(f: ab.Function) -> Callable[..., Any]:
    """Its arguments are widened where that loses nothing, as those of a call are."""

    def widened(x: ab.Expr, wanted: ab.Expr) -> ab.Expr:
        return x.astype(wanted.dtype) if np.can_cast(x.dtype, wanted.dtype) else x

    def function(*arguments: Any) -> Any:
        leaves, structure = flatten(arguments)
        if len(leaves) == len(f.inputs()):
            arguments = structure.rebuild(map(widened, leaves, f.inputs()))
        return f.apply(*arguments)

    return function
