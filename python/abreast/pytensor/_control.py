"""Branches, checks, ops that hold a graph, and ops that change nothing."""

from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.tensor.basic import constant
from pytensor.tensor.elemwise import DimShuffle

import abreast as ab
from abreast.pytensor import _linalg
from abreast.pytensor._loops import for_each
from abreast.pytensor._random import Generator, latest
from abreast.pytensor._rewrites import inner_graph
from abreast.pytensor._scope import Scope, Value, translates


@translates(
    "CpuContiguous",
    "DeepCopyOp",
    "DiracDelta",
    "ScalarFromTensor",
    "SpecifyAssumptions",
    "TensorFromScalar",
    "TypeCastingOp",
)
def _identity(scope: Scope, node: Apply) -> Value:
    return scope[node.inputs[0]]


@translates("CheckAndRaise")
def _check(scope: Scope, node: Apply) -> ab.Expr:
    x, *conditions = scope.operands(node)
    for condition in conditions:
        x = scope.check(x, condition, node.op.exc_type, node.op.msg)
    return x


@translates("IfElse")
def _if_else(scope: Scope, node: Apply) -> list[Value]:
    condition, *branches = scope.operands(node)
    pairs = list(zip(branches[: node.op.n_outs], branches[node.op.n_outs :], strict=True))
    tensors = [pair for pair in pairs if not isinstance(pair[0], Generator)]
    if scope.loops == 0:
        # The branches may differ in shape. In a loop, that would make sizes depend on the step.
        taken = ab.cast(condition != 0, ab.i64)
        shapes = [[n + taken * (m - n) for m, n in zip(a.shape, b.shape, strict=True)] for a, b in tensors]
        tensors = [(ab.specify_shape(a, s), ab.specify_shape(b, s)) for (a, b), s in zip(tensors, shapes, strict=True)]
    chosen = iter(ab.cond(condition, [a for a, _ in tensors], [b for _, b in tensors]))
    return [latest(node, a, b) if isinstance(a, Generator) else next(chosen) for a, b in pairs]


@translates("OpFromGraph")
def _op_from_graph(scope: Scope, node: Apply) -> list[Value]:
    inputs, outputs = inner_graph(node)
    return scope.inner().evaluate(inputs, scope.operands(node), outputs)


def _core_input(variable: Variable, batch_axes: int) -> Variable:
    """A constant scalar stays one, since it may be an axis or a length."""
    source = variable.owner.inputs[0] if variable.owner and isinstance(variable.owner.op, DimShuffle) else variable
    if isinstance(source, Constant) and source.data.size == 1 and variable.type.ndim == batch_axes:
        return constant(source.data.reshape(()))
    return variable.type.clone(shape=variable.type.shape[batch_axes:])()


@translates("Blockwise")
def _blockwise(scope: Scope, node: Apply) -> Value:
    op = node.op.core_op
    if type(op).__name__ in _linalg.BATCHED:
        return _linalg.batched(scope, node)
    axes = node.op.batch_ndim(node)
    inputs = [_core_input(variable, axes) for variable in node.inputs]
    core = op.make_node(*inputs)
    core.tag = node.tag

    def item(*operands: ab.Expr) -> list[ab.Expr]:
        return scope.inner(loops=axes).evaluate(inputs, operands, core.outputs)

    return for_each(item, scope.operands(node), axes)
