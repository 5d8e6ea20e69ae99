"""Ops along axes: reductions, softmax, running totals and sorting."""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np
from pytensor.graph.basic import Apply

import abreast as ab
from abreast.pytensor._scope import Scope, dtype_of, translates, unsupported
from abreast.pytensor._sizes import axis_and_operands, elements, is_short

_OF_NUMBERS: dict[str, Callable[..., ab.Expr]] = {
    "Add": ab.sum,
    "Maximum": ab.max,
    "Minimum": ab.min,
    "Mul": ab.prod,
    # The product of the nonzero elements, or 0 if there is none.
    "MulWithoutZeros": lambda x, axis: ab.prod(ab.where(x == 0, 1, x), axis) * ab.any(x, axis),
}
_OF_BOOLS = {**_OF_NUMBERS, "AND": ab.all, "OR": ab.any, "XOR": lambda x, axis: ab.sum(x, axis) % 2}


@translates("CAReduce", "NonZeroDimsCAReduce")
def _reduce(scope: Scope, node: Apply) -> ab.Expr:
    op, [x] = node.op, node.inputs
    name = type(op.scalar_op).__name__
    accumulator = np.dtype(op.acc_dtype or dtype_of(node.outputs[0]))
    if name == "Mul" and accumulator == ab.i64 and op.axis != () and is_short(scope, x):
        return ab.constant(1, ab.i64) * math.prod(elements(scope, x))  # as in x.size
    function = (_OF_BOOLS if dtype_of(x) == ab.boolean else _OF_NUMBERS).get(name)
    if function is None:
        raise unsupported(op, f"on {dtype_of(x)}")
    result = ab.cast(function(scope.cast(x, accumulator), op.axis), accumulator)
    if not getattr(op, "initial", False):
        return result
    # This maximum or minimum of nothing is no error.
    lengths = [n for axis, n in enumerate(scope[x].shape) if op.axis is None or axis in op.axis]
    identity = ab.constant(np.array(op.initial_value(accumulator), accumulator))
    return ab.cond(math.prod(lengths) > 0, result, ab.broadcast_to(identity, result.shape))


@translates("Argmax")
def _argmax(scope: Scope, node: Apply) -> ab.Expr:
    return ab.argmax(scope[node.inputs[0]], node.op.axis)


@translates("Softmax")
def _softmax(scope: Scope, node: Apply) -> ab.Expr:
    return ab.softmax(scope[node.inputs[0]], node.op.axis)


@translates("LogSoftmax")
def _log_softmax(scope: Scope, node: Apply) -> ab.Expr:
    return ab.log_softmax(scope[node.inputs[0]], node.op.axis)


@translates("LogSumExp")
def _log_sum_exp(scope: Scope, node: Apply) -> ab.Expr:
    return ab.logsumexp(scope.cast(node.inputs[0], dtype_of(node.outputs[0])), node.op.axis)


@translates("SoftmaxGrad")
def _softmax_grad(scope: Scope, node: Apply) -> ab.Expr:
    cotangent, softmax = scope.operands(node)
    return softmax * (cotangent - ab.sum(cotangent * softmax, node.op.axis, keepdims=True))


@translates("CumOp")
def _running_total(scope: Scope, node: Apply) -> ab.Expr:
    return (ab.cumsum if node.op.mode == "add" else ab.cumprod)(scope[node.inputs[0]], node.op.axis)


@translates("SortOp")
def _sort(scope: Scope, node: Apply) -> ab.Expr:
    axis, [x] = axis_and_operands(scope, node, 1)
    return ab.sort(scope[x], axis)


@translates("ArgSortOp")
def _argsort(scope: Scope, node: Apply) -> ab.Expr:
    axis, [x] = axis_and_operands(scope, node, 1)
    return ab.argsort(scope[x], axis)


@translates("SearchsortedOp")
def _searchsorted(scope: Scope, node: Apply) -> ab.Expr:
    keys, values, *order = scope.operands(node)
    return ab.searchsorted(keys[order[0]] if order else keys, values, node.op.side)


@translates("Unique")
def _unique(scope: Scope, node: Apply) -> list[ab.Expr]:
    op, x = node.op, scope[node.inputs[0]]
    if op.axis is not None and x.ndim > 1:
        raise unsupported(op, "along one axis of several")
    wanted = (True, op.return_index, op.return_inverse, op.return_counts)
    return list(compress(ab.unique_all(x.ravel()), wanted))
