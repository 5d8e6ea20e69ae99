"""Elemwise, and the scalar ops that it applies."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Variable

import abreast as ab
from abreast.pytensor._loops import for_each
from abreast.pytensor._scope import Scope, dtype_of, kind_of, translates


def _round_half_away(x: ab.Expr) -> ab.Expr:
    whole = ab.trunc(x)
    return ab.where(ab.abs(x - whole) >= 0.5, whole + ab.sign(x), whole)


def _x_times(x: ab.Expr, logarithm: ab.Expr) -> ab.Expr:
    return ab.where(x == 0, 0, x * logarithm)


def _ndtri_exp(y: ab.Expr) -> ab.Expr:
    """Where exp(y) underflows, Newton's method improves on the tail's leading terms."""
    far = -ab.sqrt(-2 * y - ab.log(-4 * math.pi * y))
    for _ in range(2):
        far = far - (ab.log_ndtr(far) - y) * math.sqrt(math.pi / 2) * ab.erfcx(-far / math.sqrt(2))
    near = ab.where(y > -0.5, -ab.ndtri(-ab.expm1(y)), ab.ndtri(ab.exp(y)))
    return ab.where((y < -80) & (y > -math.inf), far, near)


# The operands of these are first cast to the type of the result.
_IN_RESULT_TYPE: dict[str, Any] = {
    "Abs": ab.abs,
    "Add": lambda *terms: reduce(ab.add, terms),
    "AND": lambda *terms: reduce(ab.bitwise_and, terms),
    "ArcCos": ab.acos,
    "ArcCosh": ab.acosh,
    "ArcSin": ab.asin,
    "ArcSinh": ab.asinh,
    "ArcTan": ab.atan,
    "ArcTan2": ab.atan2,
    "ArcTanh": ab.atanh,
    "BetaInc": ab.betainc,
    "BetaIncInv": ab.betaincinv,
    "Cast": lambda x: x,
    "Ceil": ab.ceil,
    "Clip": lambda x, low, high: ab.where(x < low, low, ab.where(x > high, high, x)),
    "Conj": lambda x: x,
    "Cos": ab.cos,
    "Cosh": ab.cosh,
    "Deg2Rad": lambda x: x * (math.pi / 180),
    "Erf": ab.erf,
    "Erfc": ab.erfc,
    "Erfcinv": ab.erfcinv,
    "Erfcx": ab.erfcx,
    "Erfinv": ab.erfinv,
    "Exp": ab.exp,
    "Exp2": lambda x: ab.power(2, x),
    "Expm1": ab.expm1,
    "Floor": ab.floor,
    "Gamma": ab.gamma,
    "GammaInc": ab.gammainc,
    "GammaIncC": ab.gammaincc,
    "GammaIncCInv": ab.gammainccinv,
    "GammaIncInv": ab.gammaincinv,
    "GammaL": lambda a, x: ab.gammainc(a, x) * ab.gamma(a),
    "GammaLn": ab.lgamma,
    "GammaU": lambda a, x: ab.gammaincc(a, x) * ab.gamma(a),
    "I0": lambda x: ab.i0e(x) * ab.exp(ab.abs(x)),
    "I0e": ab.i0e,
    "I1e": ab.i1e,
    "I1": lambda x: ab.i1e(x) * ab.exp(ab.abs(x)),
    "Identity": lambda x: x,
    "IntDiv": ab.floor_divide,
    "Invert": ab.invert,
    "Iv": lambda v, x: ab.ive(v, x) * ab.exp(ab.abs(x)),
    "Ive": ab.ive,
    "J0": ab.j0,
    "J1": ab.j1,
    "Kve": ab.kve,
    "Log": ab.log,
    "Log10": ab.log10,
    "Log1mexp": ab.log1mexp,
    "Log1p": ab.log1p,
    "Log2": ab.log2,
    "Maximum": ab.maximum,
    "Minimum": ab.minimum,
    "Mod": ab.remainder,
    "Mul": lambda *factors: reduce(ab.multiply, factors),
    "NdtriExp": _ndtri_exp,
    "Neg": ab.negative,
    "OR": lambda *terms: reduce(ab.bitwise_or, terms),
    "Owens_t": ab.owens_t,
    "PolyGamma": lambda n, x: ab.where(n == 0, ab.digamma(x), ab.polygamma(n, x)),
    "Pow": ab.power,
    "Psi": ab.digamma,
    "Rad2Deg": lambda x: x * (180 / math.pi),
    "Reciprocal": lambda x: 1 / x,
    "RoundHalfAwayFromZero": _round_half_away,
    "RoundHalfToEven": ab.round,
    "Second": lambda model, x: ab.where(True, x, model),
    "Sigmoid": ab.sigmoid,
    "Sign": ab.sign,
    "Sin": ab.sin,
    "Sinh": ab.sinh,
    "Softplus": ab.softplus,
    "Sqr": ab.square,
    "Sqrt": ab.sqrt,
    "Sub": ab.subtract,
    "Tan": ab.tan,
    "Tanh": ab.tanh,
    "TriGamma": ab.trigamma,
    "TrueDiv": ab.divide,
    "Trunc": ab.trunc,
    "XlogX": lambda x: _x_times(x, ab.log(x)),
    "XlogY0": lambda x, y: _x_times(x, ab.log(y)),
    "XOR": lambda *terms: reduce(ab.bitwise_xor, terms),
}

_IN_OPERAND_TYPES: dict[str, Callable[..., ab.Expr]] = {
    "EQ": ab.equal,
    "GE": ab.greater_equal,
    "GT": ab.greater,
    "IsInf": ab.isinf,
    "IsNan": ab.isnan,
    "LE": ab.less_equal,
    "LT": ab.less,
    "NEQ": ab.not_equal,
    "Switch": ab.where,
}

_SCALAR_OPS = dict.fromkeys([*_IN_RESULT_TYPE, *_IN_OPERAND_TYPES, "Composite", "ScalarLoop"])


def _broadcast_shape(operands: Sequence[ab.Expr]) -> tuple[ab.Expr, ...]:
    return reduce(ab.logical_or, operands).shape if len(operands) > 1 else operands[0].shape


class _ScalarScope(Scope):
    """The graph inside a Composite, whose scalar variables stand for whole tensors."""

    def _bind(self, variables: Sequence[Variable], values: Sequence[ab.Expr]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.values[variable] = ab.cast(value, dtype_of(variable))


def _scalar_loop(scope: Scope, op: Any, operands: list[ab.Expr]) -> list[ab.Expr]:
    """Each element has a loop of its own. One with a condition also gives whether that ended it."""
    states = len(op.outputs) - op.is_while

    def one_element(n_steps: ab.Expr, *values: ab.Expr) -> list[ab.Expr]:
        def step(*carried: ab.Expr) -> Any:
            results = _ScalarScope(scope.notes).evaluate(op.inputs, [*carried[:states], *values[states:]], op.outputs)
            return ab.until(results[-1], results) if op.is_while else results

        if op.is_while:
            return ab.foldl(step, [], [*values[:states], ab.constant(False)], n_steps=ab.maximum(n_steps, 0))
        return ab.foldl(step, [], values[:states], n_steps=n_steps)

    rank = max(x.ndim for x in operands)
    return for_each(one_element, [ab.expand_dims(x, list(range(rank - x.ndim))) for x in operands], rank)


@translates("Elemwise", *_SCALAR_OPS)
def _elementwise(scope: Scope, node: Apply) -> list[ab.Expr]:
    op = getattr(node.op, "scalar_op", node.op)
    kind = kind_of(op, _SCALAR_OPS)
    if kind == "ScalarLoop":
        return _scalar_loop(scope, op, scope.operands(node))
    if kind == "Composite":
        operands = scope.operands(node)
        results = _ScalarScope(scope.notes).evaluate(op.inputs, operands, op.outputs)
        return [ab.broadcast_to(result, _broadcast_shape(operands)) for result in results]
    if kind in _IN_OPERAND_TYPES:
        return [_IN_OPERAND_TYPES[kind](*scope.operands(node))]
    dtype: np.dtype[Any] = dtype_of(node.outputs[0])
    return [_IN_RESULT_TYPE[kind](*(scope.cast(operand, dtype) for operand in node.inputs))]
