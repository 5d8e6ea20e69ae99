"""Derivatives by structures, of functions at a point, by the user's own rules, and of the solutions of equations."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

from abreast import _core, _errors
from abreast._core import Expr
from abreast._structures import LEAF, Structure, flatten, flatten_outputs
from abreast._types import Operand

__all__ = [
    "as_root",
    "at_point",
    "custom_derivative",
    "fixed_point",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "root",
    "value_and_grad",
    "vjp",
]

Traced = Callable[..., Any]
Positions = int | tuple[int, ...]


def at_point(f: Traced, *point: Any) -> Any:
    """f(*point). But f is given independent variables, so the derivatives that it takes by them are partial ones."""
    leaves, structure = flatten(point)
    returned: list[Structure] = []

    def on_leaves(variables: list[Expr]) -> list[Any]:
        results, of_results = flatten(f(*structure.rebuild(variables)))
        returned.append(of_results)
        return results

    results = _core._at_point(on_leaves, leaves)
    return returned[0].rebuild(results)


def _is_positions(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, tuple) and all(isinstance(x, int) for x in value))


def _of_function(take: Callable[[Any, Any], Any], f: Traced, point: Any, argnums: Positions) -> Any:
    """`take(f(x), x)` at the point; or, with none, a function that does so for the arguments at `argnums`."""
    if point is not None and not _is_positions(point):
        return at_point(lambda x: take(f(x), x), point)
    chosen = argnums if point is None else point
    positions = (chosen,) if isinstance(chosen, int) else chosen

    @functools.wraps(f, updated=())
    def derivative(*arguments: Any, **named: Any) -> Any:
        if any(not -len(arguments) <= position < len(arguments) for position in positions):
            raise _errors.TypeError(f"grad: argnums is {chosen}, but {len(arguments)} arguments are given by position")

        def at(*variables: Any) -> Any:
            given = list(arguments)
            for position, variable in zip(positions, variables, strict=True):
                given[position] = variable
            return take(f(*given, **named), variables[0] if isinstance(chosen, int) else variables)

        return at_point(at, *(arguments[position] for position in positions))

    return derivative


def _by(take: Callable[[list[Any]], list[Expr]], wrt: Any) -> Any:
    """Of variables that are given as they stand, where a sequence gives a list."""
    if wrt is None:
        raise _errors.TypeError("grad: give the variable too, as in grad(cost, x); or give a function")
    variables, structure = flatten_outputs(wrt)
    return structure.rebuild(take(variables))


def _gradient(cost: Operand, x: Any) -> Any:
    variables, structure = flatten(x)
    return structure.rebuild(_core._grad(_operand(cost), variables, zero_if_disconnected=True))


def _jacobian(outputs: Any, x: Any) -> Any:
    (values, of_outputs), (variables, of_x) = flatten(outputs), flatten(x)
    blocks = (_core._jacobian(y, variables, zero_if_disconnected=True) for y in values)
    return of_outputs.rebuild(of_x.rebuild(row) for row in blocks)


def _operand(value: Any) -> Any:
    if isinstance(value, tuple):
        raise _errors.TypeError("grad: the function returns a tuple; if that is (cost, more), set has_aux=True")
    return value


def _value_and_gradient(has_aux: bool) -> Callable[[Any, Any], tuple[Any, Any]]:
    return lambda result, x: (result, _gradient(result[0] if has_aux else result, x))


@overload
def grad(cost: Expr, wrt: Expr, *, zero_if_disconnected: bool = False) -> Expr: ...
@overload
def grad(cost: Expr, wrt: Sequence[Expr], *, zero_if_disconnected: bool = False) -> list[Expr]: ...
@overload
def grad(cost: Expr, wrt: Any, *, zero_if_disconnected: bool = False) -> Any: ...
@overload
def grad(cost: Traced, wrt: Any = None, *, argnums: Positions = 0, has_aux: bool = False) -> Any: ...
def grad(
    cost: Any, wrt: Any = None, *, zero_if_disconnected: bool = False, argnums: Positions = 0, has_aux: bool = False
) -> Any:
    """The gradient of a scalar by one float expression, or by each of a list or a structure.

    A variable that the cost does not depend on is an error, unless `zero_if_disconnected`.

    `grad(f, x)` is that of a function by its own argument, with all else held fixed. `grad(f)` is a function that gives
    it, by the arguments at `argnums`. With `has_aux`, f returns (cost, more) and the result is (gradient, more).
    """
    if not callable(cost):
        return _by(lambda variables: _core._grad(cost, variables, zero_if_disconnected=zero_if_disconnected), wrt)
    if has_aux:
        return _of_function(lambda result, x: (_gradient(result[0], x), result[1]), cost, wrt, argnums)
    return _of_function(_gradient, cost, wrt, argnums)


def value_and_grad(f: Traced, x: Any = None, *, argnums: Positions = 0, has_aux: bool = False) -> Any:
    """As `grad` of a function, but gives (what f returns, the gradient)."""
    return _of_function(_value_and_gradient(has_aux), f, x, argnums)


@overload
def jacobian(output: Expr, wrt: Expr, *, zero_if_disconnected: bool = False) -> Expr: ...
@overload
def jacobian(output: Expr, wrt: Sequence[Expr], *, zero_if_disconnected: bool = False) -> list[Expr]: ...
@overload
def jacobian(output: Expr, wrt: Any, *, zero_if_disconnected: bool = False) -> Any: ...
@overload
def jacobian(output: Traced, wrt: Any = None, *, argnums: Positions = 0) -> Any: ...
def jacobian(output: Any, wrt: Any = None, *, zero_if_disconnected: bool = False, argnums: Positions = 0) -> Any:
    """The derivatives, with the axes of the output and then those of the variable. Of a function, as in `grad`."""
    if callable(output):
        return _of_function(_jacobian, output, wrt, argnums)
    return _by(lambda variables: _core._jacobian(output, variables, zero_if_disconnected=zero_if_disconnected), wrt)


@overload
def hessian(cost: Expr, wrt: Expr, *, zero_if_disconnected: bool = False) -> Expr: ...
@overload
def hessian(cost: Traced, wrt: Any = None, *, argnums: Positions = 0) -> Any: ...
def hessian(cost: Any, wrt: Any = None, *, zero_if_disconnected: bool = False, argnums: Positions = 0) -> Any:
    """The Jacobian of a scalar's gradient, with the variable's axes twice. Of a function, as in `grad`."""
    if callable(cost):
        return _of_function(lambda value, x: _jacobian(_gradient(value, x), x), cost, wrt, argnums)
    return _core._hessian(cost, wrt, zero_if_disconnected=zero_if_disconnected)


def _seeds(structure: Structure, seeds: Any, label: str) -> Any:
    """The bindings count and check those of a plain list or of one value."""
    is_flat = structure is LEAF or (structure.content is list and all(child is LEAF for child in structure.children))
    return seeds if is_flat else structure.leaves_of(seeds, label)


@overload
def jvp(outputs: Expr, wrt: Any, tangents: Any, *, zero_if_disconnected: bool = False) -> Expr: ...
@overload
def jvp(outputs: Sequence[Expr], wrt: Any, tangents: Any, *, zero_if_disconnected: bool = False) -> list[Expr]: ...
@overload
def jvp(outputs: Any, wrt: Any, tangents: Any, *, zero_if_disconnected: bool = False) -> Any: ...
def jvp(outputs: Any, wrt: Any, tangents: Any, *, zero_if_disconnected: bool = False) -> Any:
    """Theano's Rop: how each output changes as the variables move along their tangents.

    `jvp(f, x, tangent)` is that of a function by its own argument.
    """
    if callable(outputs):

        def change(x: Any) -> Any:
            (values, of_outputs), (variables, of_x) = flatten(outputs(x)), flatten(x)
            seeds = of_x.leaves_of(tangents, "jvp: the tangent")
            return of_outputs.rebuild(_core._jvp(values, variables, seeds, zero_if_disconnected=True))

        return at_point(change, wrt)
    (values, of_outputs), (variables, of_wrt) = flatten_outputs(outputs), flatten_outputs(wrt)
    seeds = _seeds(of_wrt, tangents, "jvp: the tangent")
    return of_outputs.rebuild(_core._jvp(values, variables, seeds, zero_if_disconnected=zero_if_disconnected))


@overload
def vjp(outputs: Any, wrt: Expr, cotangents: Any, *, zero_if_disconnected: bool = False) -> Expr: ...
@overload
def vjp(
    outputs: Operand, wrt: Sequence[Expr], cotangents: Any, *, zero_if_disconnected: bool = False
) -> list[Expr]: ...
@overload
def vjp(outputs: Any, wrt: Any, cotangents: Any, *, zero_if_disconnected: bool = False) -> Any: ...
def vjp(outputs: Any, wrt: Any, cotangents: Any, *, zero_if_disconnected: bool = False) -> Any:
    """Theano's Lop: the gradient of the sum of outputs * cotangents, with the cotangents held fixed.

    `vjp(f, x, cotangent)` is that of a function by its own argument.
    """
    if callable(outputs):

        def pulled(x: Any) -> Any:
            (values, of_outputs), (variables, of_x) = flatten(outputs(x)), flatten(x)
            seeds = of_outputs.leaves_of(cotangents, "vjp: the cotangent")
            return of_x.rebuild(_core._vjp(values, variables, seeds, zero_if_disconnected=True))

        return at_point(pulled, wrt)
    values, of_outputs = flatten_outputs(outputs)
    seeds = _seeds(of_outputs, cotangents, "vjp: the cotangent")
    return _by(lambda variables: _core._vjp(values, variables, seeds, zero_if_disconnected=zero_if_disconnected), wrt)


def custom_derivative(f: Traced, *, jvp: Traced | None = None, vjp: Traced | None = None, orders: int = 3) -> Traced:
    """A function like f, whose derivatives come from the rules. One by anything but its arguments is an error.

    jvp: takes (arguments, result, tangents), with a tangent for each argument, and gives the result's tangent.
    vjp: takes (arguments, result, cotangent), and gives a tuple with each argument's cotangent, or None for a zero.
    orders: the highest order of derivative, if a rule calls the function itself.

    Either rule serves both modes, if it is linear in its last argument.
    """
    name = getattr(f, "__name__", "<lambda>").replace("<lambda>", "custom_derivative")
    if jvp is None and vjp is None:
        raise _errors.TypeError(f"{name}: it needs a jvp or a vjp")

    @functools.wraps(f, updated=())
    def with_rules(*arguments: Any) -> Any:
        leaves, of_arguments = flatten(arguments)
        of_result = LEAF

        def on_leaves(values: list[Expr]) -> list[Any]:
            nonlocal of_result
            results, of_result = flatten(f(*of_arguments.rebuild(values)))
            return results

        def forward(values: list[Expr], results: list[Expr], seeds: list[Expr]) -> list[Any]:
            assert jvp is not None
            answer = jvp(of_arguments.rebuild(values), of_result.rebuild(results), of_arguments.rebuild(seeds))
            return of_result.leaves_of(answer, f"{name}: what its jvp gives", may_be_none=True)

        def reverse(values: list[Expr], results: list[Expr], seeds: list[Expr]) -> list[Any]:
            assert vjp is not None
            answer = vjp(of_arguments.rebuild(values), of_result.rebuild(results), of_result.rebuild(seeds))
            is_bare = len(arguments) == 1 and not (isinstance(answer, tuple) and len(answer) == 1)
            return of_arguments.leaves_of(
                (answer,) if is_bare else answer, f"{name}: what its vjp gives", may_be_none=True
            )

        results = _core._custom_derivative(on_leaves, leaves, jvp and forward, vjp and reverse, orders, name)
        return of_result.rebuild(results)

    return with_rules


def _solved(op: str, solve: Callable[[Traced, Any], Expr], f: Traced, initial: Any) -> Any:
    """The leaves of a structure are joined into one vector of unknowns."""
    leaves, structure = flatten(initial)
    if structure is LEAF:
        return solve(f, initial)

    def joined(parts: list[Any]) -> Expr:
        return _core.concatenate([_core.flatten(part) for part in parts])

    def apart(x: Expr) -> Any:
        start: Any = 0
        parts = []
        for model in map(_core.zeros_like, leaves):
            parts.append(_core.slice(x, 0, start, model.size).reshape(model.shape))
            start = start + model.size
        return structure.rebuild(parts)

    label = f"{op}: the function's result"
    return apart(solve(lambda x: joined(structure.leaves_of(f(apart(x)), label)), joined(leaves)))


def root(residual: Traced, initial: Any, *, tolerance: float | None = None, max_steps: int | None = None) -> Any:
    """An x with residual(x) = 0, by Newton's method with a dense Jacobian and a line search; or NaN.

    Its derivatives, by whatever the function uses, come from the equation and not from the steps taken.
    It ends at a step of `tolerance`, relative to x: by default 1.5e-8, or 3e-4 in float32. `max_steps` is 100.
    """
    return _solved("root", lambda f, x: _core._root(f, x, tolerance, max_steps), residual, initial)


def fixed_point(step: Traced, initial: Any, *, tolerance: float | None = None, max_steps: int | None = None) -> Any:
    """An x with step(x) = x, by taking that step until it settles; or NaN.

    Its derivatives, by whatever the function uses, come from the equation and not from the steps taken.
    It ends at a step of `tolerance`, relative to x: by default 1e-12, or 1e-5 in float32. `max_steps` is 10,000.
    """
    return _solved("fixed_point", lambda f, x: _core._fixed_point(f, x, tolerance, max_steps), step, initial)


def as_root(residual: Traced, solution: Any) -> Any:
    """`solution`, which was found in any way, with the derivatives of a root of `residual`."""
    return _solved("as_root", _core._as_root, residual, solution)
