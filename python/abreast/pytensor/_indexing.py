"""Subtensor, with its advanced and increment forms."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.tensor.subtensor import indices_from_subtensor
from pytensor.tensor.type_other import MakeSlice, NoneTypeT, SliceType

import abreast as ab
from abreast.pytensor._loops import for_each
from abreast.pytensor._scope import Scope, Trace, translates, unsupported
from abreast.pytensor._sizes import elements, is_short, known, size


def _entry(scope: Scope, node: Apply, entry: Any) -> Any:
    """One entry of an index, or one bound of a slice, with Python integers for constants."""
    if isinstance(entry, slice):
        return slice(*(_entry(scope, node, bound) for bound in (entry.start, entry.stop, entry.step)))
    if not isinstance(entry, Variable):
        return entry if entry is None else int(entry)
    if isinstance(entry.type, NoneTypeT):
        return None
    if isinstance(entry.type, SliceType):
        if isinstance(entry, Constant):
            return _entry(scope, node, entry.data)
        if entry.owner is None or not isinstance(entry.owner.op, MakeSlice):
            raise unsupported(node.op, "with a slice that is an input")
        return _entry(scope, node, slice(*entry.owner.inputs))
    if entry.type.dtype == "int32" and is_short(scope, entry) and (positions := elements(scope, entry)):
        return ab.stack(positions)
    return size(scope, entry) if entry.type.ndim == 0 else scope[entry]


def _index(scope: Scope, node: Apply, variables: Sequence[Variable]) -> list[Any]:
    layout = getattr(node.op, "idx_list", None)
    entries = indices_from_subtensor(variables, layout) if layout else variables
    return _broadcast_arrays(scope, [_entry(scope, node, entry) for entry in entries])


def _stretched(scope: Scope, x: ab.Expr, shape: Sequence[ab.Expr]) -> ab.Expr:
    """Ready to broadcast to the shape, though some of its lengths turn out to be 1 only at the call."""
    for axis in range(-min(x.ndim, len(shape)), 0):
        own, wanted = x.shape[axis], shape[axis]
        spare = known(wanted - own)
        if x.static_shape[axis] is not None or (isinstance(spare, int) and spare == 0):
            continue
        scope.notes.could_stretch = True
        if scope.notes.stretches:
            message = "shape mismatch: index arrays, and the values that are set or added, must broadcast together"
            x = scope.check(x, (own == 1) | (own == wanted), ValueError, message)
            x = ab.take(x, ab.minimum(ab.arange(wanted), own - 1), axis)
    return x


def _broadcast_arrays(scope: Scope, index: list[Any]) -> list[Any]:
    arrays = {k: x for k, x in enumerate(index) if isinstance(x, ab.Expr) and x.ndim > 0 and x.dtype != ab.boolean}
    if len(arrays) < 2:
        return index
    shape = []
    for axis in range(-max(x.ndim for x in arrays.values()), 0):
        lengths = [x.shape[axis] for x in arrays.values() if x.ndim >= -axis]
        shape.append(reduce(ab.maximum, lengths) * ab.minimum(reduce(ab.minimum, lengths), 1))
    return [_stretched(scope, x, shape) if k in arrays else x for k, x in enumerate(index)]


def _is_whole(entry: Any) -> bool:
    return isinstance(entry, slice) and entry.start is entry.stop is entry.step is None


def _has_symbolic_step(entry: Any) -> bool:
    return isinstance(entry, slice) and isinstance(entry.step, ab.Expr)


def _positions(entry: slice, length: ab.Expr) -> ab.Expr:
    """What a slice selects, for a step that is known only at the call."""
    backwards = ab.cast(entry.step < 0, ab.i64)
    least, most = -backwards, length - backwards

    def position(bound: Any, if_forwards: ab.Expr, if_backwards: ab.Expr) -> ab.Expr:
        if bound is None:
            return ab.where(backwards, if_backwards, if_forwards)
        return ab.clip(ab.where(bound < 0, bound + length, bound), least, most)

    return ab.arange(position(entry.start, least, most), position(entry.stop, most, least), entry.step)


def _read(x: ab.Expr, index: list[Any]) -> ab.Expr:
    axis = 0
    for entry in index:
        if _has_symbolic_step(entry):
            x = ab.take(x, _positions(entry, x.shape[axis]), axis)
        axis += entry.ndim if isinstance(entry, ab.Expr) and entry.dtype == ab.boolean else entry is not None
    return x[tuple(slice(None) if _has_symbolic_step(entry) else entry for entry in index)]


def _part_of_trace(trace: Trace, first: Any) -> ab.Expr | None:
    """The last row or the steps' rows, which a loop can give without joining them to the initial ones."""
    if isinstance(first, int):
        return trace.last if first == -1 else None
    if isinstance(first, slice) and first.stop is None and first.step is None and isinstance(first.start, int):
        return trace.steps if first.start == trace.initial.static_shape[0] else None
    return None


@translates("Subtensor")
def _subtensor(scope: Scope, node: Apply) -> ab.Expr:
    x, *variables = node.inputs
    index = _index(scope, node, variables)
    trace = scope.values.get(x)
    if index and isinstance(trace, Trace) and (part := _part_of_trace(trace, index[0])) is not None:
        return _read(part, index[1:] if isinstance(index[0], int) else [slice(None), *index[1:]])
    if index and isinstance(index[0], int) and is_short(scope, x):
        lengths = elements(scope, x)
        if -len(lengths) <= index[0] < len(lengths):
            return ab.cast(lengths[index[0]], ab.i64)
    return _read(scope[x], index)


@translates("AdvancedSubtensor", "AdvancedSubtensor1")
def _advanced_subtensor(scope: Scope, node: Apply) -> ab.Expr:
    return _read(scope[node.inputs[0]], _index(scope, node, node.inputs[1:]))


def _add_fixed_window(x: ab.Expr, axis: int, bounds: slice, y: ab.Expr) -> ab.Expr | None:
    """x[i : i + w] += y, with y padded to the same length whether or not the slice clamps."""
    if bounds.step is not None or not isinstance(bounds.start, ab.Expr) or bounds.stop is None:
        return None
    most = known(bounds.stop - bounds.start)
    if not isinstance(most, int) or most <= 0:
        return None
    length, shape = x.shape[axis], x[(slice(None),) * axis + (bounds,)].shape
    first = length - x[(slice(None),) * axis + (slice(bounds.start, None),)].shape[axis]
    width = ab.minimum(most, length)
    offset = ab.minimum(first, length - width)
    zeros = ab.zeros([*shape[:axis], width, *shape[axis + 1 :]], x.dtype)
    patch = ab.set_subtensor(ab.slice(zeros, axis, first - offset, shape[axis]), y)
    return ab.inc_subtensor(ab.slice(x, axis, offset, width), patch)


def _add_patch(x: ab.Expr, index: list[Any], y: ab.Expr) -> ab.Expr | None:
    """The gradient of a window or a gather on one axis, in the form that Abreast can sum over parallel steps.

    That is a patch of fixed shape, added to the tensor itself and not to its transpose.
    """
    indexed = [(axis, entry) for axis, entry in enumerate(index) if not _is_whole(entry)]
    if len(indexed) != 1:
        return None
    [(axis, entry)] = indexed
    if isinstance(entry, slice):
        return _add_fixed_window(x, axis, entry, y)
    if axis == 0 or not isinstance(entry, ab.Expr) or entry.ndim == 0 or entry.dtype == ab.boolean:
        return None
    rank = axis + entry.ndim
    before = [ab.expand_dims(ab.arange(x.shape[k]), list(range(1, rank - k))) for k in range(axis)]
    return ab.inc_subtensor(x[(*before, entry)], y)


@translates("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")
def _inc_subtensor(scope: Scope, node: Apply) -> ab.Expr:
    x, index = scope[node.inputs[0]], _index(scope, node, node.inputs[2:])
    y = scope.cast(node.inputs[1], x.dtype)
    adds_all = not node.op.set_instead_of_inc and not getattr(node.op, "ignore_duplicates", False)
    if any(map(_has_symbolic_step, index)):
        part = ab.take(x, _read(ab.reshape(ab.arange(x.size), x.shape), index))
    else:
        part = x[tuple(index)]
    y = _stretched(scope, y, part.shape)
    if adds_all and scope.loops > 0 and (total := _add_patch(x, index, y)) is not None:
        return total
    if adds_all:
        return ab.inc_subtensor(part, y)
    return ab.set_subtensor(part, y if node.op.set_instead_of_inc else part + y)


@translates("MakeSlice")
def _make_slice(scope: Scope, node: Apply) -> None:
    """The op that uses a slice reads its bounds."""


@translates("Nonzero")
def _nonzero(scope: Scope, node: Apply) -> list[ab.Expr]:
    return list(ab.nonzero(scope[node.inputs[0]]))


@translates("PermuteRowElements")
def _permute_rows(scope: Scope, node: Apply) -> list[ab.Expr]:
    def permute(row: ab.Expr, order: ab.Expr) -> list[ab.Expr]:
        return [ab.set_subtensor(ab.zeros_like(row)[order], row) if node.op.inverse else row[order]]

    return for_each(permute, scope.operands(node), node.outputs[0].type.ndim - 1)
