"""Loops and branches whose sequences, states and outputs may be structures."""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, overload

from abreast import _core, _errors
from abreast._core import Expr, Tapped
from abreast._structures import (
    LEAF,
    Structure,
    flatten,
    flatten_outputs,
    is_container,
    is_numbers,
    is_operand,
    is_sequence,
    is_stack,
    outermost,
)
from abreast._types import Operand, Operands

__all__ = ["Until", "cond", "foldl", "foldr", "map", "reduce", "scan", "until", "while_loop"]

T = TypeVar("T")
Step = Callable[..., object]


@dataclass(frozen=True)
class Until:
    """A step's outputs, with the condition that ends the loop: see `until`."""

    condition: Operand
    outputs: Any


def until(condition: Operand, outputs: Any) -> Until:
    """Returned by a step, ends the loop after the first step whose condition is true."""
    return Until(condition, outputs)


def _parameters(f: Callable[..., object]) -> list[str] | None:
    """The names of those that it needs, unless it takes any number."""
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:
        return None
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return None
    return [p.name for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]


def _labelled(leaves: list[Any], structure: Structure, name: str) -> list[Any]:
    """Those with no name take one from their place."""
    pairs = zip(leaves, structure.paths(name), strict=True)
    return [leaf if getattr(leaf, "name", "") else _core._labelled(leaf, path) for leaf, path in pairs]


class _Entry:
    """One entry of `sequences`, `outputs_info` or `non_sequences`."""

    def __init__(self, value: Any, theano_key: str, stacks_tuples: bool) -> None:
        is_theano = isinstance(value, dict) and bool(theano_key) and ("taps" in value or set(value) <= {theano_key})
        is_stacked = is_stack(value) and (stacks_tuples or isinstance(value, list))
        self.value = value
        self.is_plain = is_theano or is_stacked or not is_container(value)
        self.leaves, self.structure = ([value], LEAF) if self.is_plain else flatten(value)
        #: How many of the step's arguments it gives.
        self.arguments = 0 if value is None else 1
        if isinstance(value, Tapped):
            self.arguments = len(value.taps or [])
        elif is_theano:
            self.arguments = 0 if value.get(theano_key) is None else len(value.get("taps") or [0])

    def take(self, flat: Iterator[Expr]) -> list[Any]:
        return [self.structure.rebuild(flat) for _ in range(self.arguments)]


class _TraceAgainError(Exception):
    """What the step returned has shown how an entry of `outputs_info` was meant."""


class _FlatStep:
    """The user's step, as the bindings call it: on leaves, giving leaves."""

    def __init__(self, op: str, step: Step, sequences: Any, outputs_info: Any, non_sequences: Any) -> None:
        self._op, self._step = op, step
        self._names = _parameters(step)
        given = [sequences, outputs_info, non_sequences]
        self._groups = [
            [_Entry(value, key, stacks_tuples=True) for value in _as_entries(entries)]
            for entries, key in zip(given, ["input", "initial", ""], strict=True)
        ]
        if self._names is not None and not getattr(step, "__defaults__", None):
            self._join_tuples(given, len(self._names))
        self.structure = LEAF

    def arity(self) -> int | None:
        """For the bindings to check, if it is a plain function of plain entries that takes exactly so many."""
        is_exact = inspect.isfunction(self._step) and not self._step.__defaults__ and self._names is not None
        return len(self._names or []) if is_exact and all(entry.is_plain for entry in self._entries()) else None

    def leaves(self) -> list[list[Any]]:
        """Of the sequences, the outputs and the non-sequences."""
        takers = [entry for entry in self._entries() for _ in range(entry.arguments)]
        if self._names is not None and len(self._names) == len(takers):
            for entry, name in zip(takers, self._names, strict=True):
                is_state = entry in self._groups[1] and (is_operand(entry.value) or is_stack(entry.value))
                if name != "_" and (is_state or not entry.is_plain):
                    entry.leaves = _labelled(entry.leaves, entry.structure, name)
        return [[leaf for entry in group for leaf in entry.leaves] for group in self._groups]

    def __call__(self, leaves: list[Expr]) -> tuple[Operand | None, list[Any]]:
        """The condition that ends the loop, if any, and the outputs."""
        flat = iter(leaves)
        returned = self._step(*[argument for entry in self._entries() for argument in entry.take(flat)])
        outputs = returned.outputs if isinstance(returned, Until) else returned
        if outputs is None:
            raise _errors.TypeError(f"{self._op}: the step returned None, not its outputs")
        results, self.structure = self._match(outputs) if self._groups[1] else flatten_outputs(outputs)
        return returned.condition if isinstance(returned, Until) else None, results

    def _entries(self) -> Iterator[_Entry]:
        return itertools.chain(*self._groups)

    def _join_tuples(self, given: list[Any], arity: int) -> None:
        """A tuple of entries is one structure, if the step takes one argument for it."""
        surplus = sum(entry.arguments for entry in self._entries()) - arity
        tuples = [k for k in (1, 0, 2) if isinstance(given[k], tuple) and len(given[k]) > 1]
        for chosen in [*itertools.combinations(tuples, 1), *itertools.combinations(tuples, 2), tuple(tuples)]:
            if sum(len(given[k]) - 1 for k in chosen) == surplus:
                for k in chosen:
                    self._groups[k] = [_Entry(given[k], "", stacks_tuples=False)]
                return

    def _match(self, outputs: Any) -> tuple[list[Any], Structure]:
        """Takes the outputs apart as `outputs_info` says."""
        states = self._groups[1]
        first = states[0]
        is_listed = isinstance(outputs, list | tuple) and len(outputs) == len(states)
        if len(states) == 1 and not is_listed and (not is_sequence(outputs) or not first.is_plain):
            return self._match_one(first, outputs, "the step's result")
        if len(states) == 1 and not is_listed and isinstance(first.value, tuple):
            states[0] = _Entry(first.value, "", stacks_tuples=False)
            raise _TraceAgainError
        if not is_listed:
            count = len(outputs) if isinstance(outputs, list | tuple) else 1
            raise _errors.Error(
                f"{self._op}: the step returns {count} outputs, but outputs_info has {len(states)} entries"
            )
        parts = [self._match_one(state, outputs[k], f"output {k}") for k, state in enumerate(states)]
        outer = outermost(list(outputs) if is_sequence(outputs) else outputs)[0]
        return [leaf for leaves, _ in parts for leaf in leaves], outer._replace(children=tuple(s for _, s in parts))

    def _match_one(self, state: _Entry, output: Any, label: str) -> tuple[list[Any], Structure]:
        if state.arguments > 0 or is_stack(output) or not is_container(output):
            return state.structure.leaves_of(output, f"{self._op}: {label}"), state.structure
        leaves, structure = flatten(output)
        if len(leaves) != len(state.leaves):
            state.leaves = [None] * len(leaves)
            raise _TraceAgainError
        return leaves, structure


def _as_entries(entries: Any) -> list[Any]:
    """A lone entry needs no list."""
    if entries is None:
        return []
    return list(entries) if isinstance(entries, list | tuple) else [entries]


class Loop(Protocol):
    def __call__(
        self,
        step: Step,
        sequences: Any = None,
        outputs_info: Any = None,
        non_sequences: Any = None,
        n_steps: Operand | None = None,
        go_backwards: bool = False,
        *,
        truncate_gradient: int = 0,
        checkpoint: bool = False,
        must_be_parallel: bool = False,
        name: str = "",
    ) -> Any: ...


def _loop(op: str, doc: str) -> Loop:
    def loop(
        step: Step,
        sequences: Any = None,
        outputs_info: Any = None,
        non_sequences: Any = None,
        n_steps: Operand | None = None,
        go_backwards: bool = False,
        *,
        truncate_gradient: int = 0,
        checkpoint: bool = False,
        must_be_parallel: bool = False,
        name: str = "",
    ) -> Any:
        if not callable(step):
            raise _errors.TypeError(f"{op}: its first argument is the step, a function, not {type(step).__name__}")
        flat = _FlatStep(op, step, sequences, outputs_info, non_sequences)
        while True:
            flat_sequences, states, others = flat.leaves()
            with contextlib.suppress(_TraceAgainError):
                results = _core._loop(
                    op,
                    flat,
                    flat.arity(),
                    flat_sequences,
                    states,
                    others,
                    n_steps,
                    go_backwards,
                    truncate_gradient,
                    checkpoint,
                    must_be_parallel,
                    name,
                )
                return flat.structure.rebuild(results)

    loop.__name__ = loop.__qualname__ = op
    loop.__doc__ = doc
    return loop


scan = _loop(
    "scan",
    """Each output of every step, stacked along a new first axis.

`step` is called while the expression is built, with the sequences' taps, then the fed-back outputs' taps, then the
non-sequences. It returns an expression, a list or a structure, or one of those through `until`; the loop gives the
same kind. Each entry below may be a dict, a dataclass or a tuple of values too.

sequences: tensors that are read a row at each step, each plain or `Tapped`.
outputs_info: for each output, its initial value, plain or `Tapped`, or None if it is not fed back.
n_steps: by default, as many as the shortest sequence allows.
go_backwards: reads each sequence from its end.
truncate_gradient: if positive, gradients flow through only this many of the last steps.
checkpoint: the gradient keeps about the square root of the states, and recomputes the rest.
must_be_parallel: compiling fails, with the reason, if the steps would run one after another.
name: for errors and `explain`.""",
)
map = _loop("map", "A `scan` with no output fed back.")
reduce = _loop("reduce", "A `scan` that gives each output's last value; with no steps, its initial one.")
foldl = _loop("foldl", "`reduce` from the first element.")
foldr = _loop("foldr", "`reduce` from the last element.")


def while_loop(condition: Step, step: Step, initial: Any, *, checkpoint: bool = False, name: str = "") -> Any:
    """`while condition(state): state = step(state)`, which gives the last state. The condition is a scalar.

    The state is a value or a structure. A function that takes as many arguments as a tuple has items gets them apart.
    As in `scan`, a Python number takes the type and shape that the step gives it.
    """
    leaves, structure = flatten(initial, lambda part: part is not initial and is_numbers(part))
    count = len(initial) if isinstance(initial, list | tuple) else 0

    def call(f: Step, flat: list[Expr]) -> Any:
        state = structure.rebuild(flat)
        result = f(*state) if count > 1 and len(_parameters(f) or []) == count else f(state)
        if result is None:
            raise _errors.TypeError(f"while_loop: the {'step' if f is step else 'condition'} returned None")
        return result

    names = _parameters(step) or ["state"]
    if count > 1 and len(names) == count:
        parts = [_labelled(*flatten(part), part_name) for part, part_name in zip(initial, names, strict=True)]
        leaves = list(itertools.chain(*parts))
    last = _core._while_loop(
        lambda flat: [call(condition, flat)],
        lambda flat: structure.leaves_of(call(step, flat), "while_loop: the step's result"),
        _labelled(leaves, structure, names[0]),
        checkpoint,
        name,
    )
    return structure.rebuild(last)


@overload
def cond(condition: Operand, if_true: Expr | float, if_false: Expr | float) -> Expr: ...
@overload
def cond(condition: Operand, if_true: Operands, if_false: Operands) -> list[Expr]: ...
@overload
def cond(condition: Operand, if_true: T, if_false: T) -> T: ...
def cond(condition: Operand, if_true: Any, if_false: Any) -> Any:
    """Chooses by a scalar between two expressions, lists or structures. Only the branch taken is evaluated."""
    leaves, structure = flatten_outputs(if_true)
    if is_sequence(if_true) != is_sequence(if_false):
        raise _errors.TypeError("cond: one branch is a list, and the other is not")
    return structure.rebuild(_core._cond(condition, leaves, structure.leaves_of(if_false, "cond: the false branch")))
