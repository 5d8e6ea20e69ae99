"""Scan. PyTensor's loop writes into buffers that begin with the initial rows; Abreast's carries values and stacks them.

Each kind of output says which sequences and states it needs, takes the step's results, and makes its outer value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from pytensor.graph.basic import Apply, Variable
from pytensor.tensor.basic import Alloc, AllocEmpty
from pytensor.tensor.subtensor import IncSubtensor, indices_from_subtensor

import abreast as ab
from abreast.pytensor._loops import last, loop
from abreast.pytensor._random import Generator, latest
from abreast.pytensor._rewrites import inner_graph
from abreast.pytensor._scope import Scope, Trace, Value, translates
from abreast.pytensor._sizes import Size, size


class _Output:
    """One outer output of a Scan."""

    def __init__(self) -> None:
        self.sequences: list[ab.Expr] = []
        # For each value that Abreast's step returns for this output, its entry in outputs_info.
        self.starts: list[Any] = []
        self.states = 0

    def arguments(self, rows: list[ab.Expr], states: list[ab.Expr]) -> list[Value]:
        """What PyTensor's step receives."""
        return list(states)

    def results(self, rows: list[ab.Expr], states: list[ab.Expr], computed: Iterator[Value]) -> list[ab.Expr]:
        """What Abreast's step returns, taking its share of what PyTensor's step computed."""
        return [next(computed)]

    def first_states(self) -> list[ab.Expr]:
        return [start for start in self.starts if start is not None]

    def value(self, stacks: list[ab.Expr]) -> Value:
        raise NotImplementedError


class _Stacked(_Output):
    """A nit-sot: not fed back. A truncated gradient asks for more rows than there are steps, and gets zeros."""

    def __init__(self, spare_rows: Size | None) -> None:
        super().__init__()
        self.starts = [None]
        self.spare_rows = spare_rows

    def value(self, stacks: list[ab.Expr]) -> ab.Expr:
        [stack] = stacks
        if self.spare_rows is None:
            return stack
        return ab.concatenate([stack, ab.zeros([self.spare_rows, *stack.shape[1:]], stack.dtype)])


class _Recurrent(_Output):
    """A sit-sot or mit-sot: fed back through taps."""

    def __init__(self, initial: ab.Expr, taps: Sequence[int]) -> None:
        super().__init__()
        self.initial = initial
        self.taps = list(taps)
        distinct = sorted(set(taps))
        self.starts = [initial[0] if distinct == [-1] else ab.Tapped(initial, distinct)]
        self.states = len(distinct)

    def arguments(self, rows: list[ab.Expr], states: list[ab.Expr]) -> list[Value]:
        state_at = dict(zip(sorted(set(self.taps)), states, strict=True))
        return [state_at[tap] for tap in self.taps]

    def first_states(self) -> list[ab.Expr]:
        return [self.initial[tap] for tap in sorted(set(self.taps))]

    def value(self, stacks: list[ab.Expr]) -> Trace:
        [stack] = stacks
        return Trace(self.initial, stack, last(stack, self.initial[-1]), ab.concatenate([self.initial, stack]))


class _Window(_Output):
    """A mit-mot, which gradients make: each step reads and writes several rows of a window that slides along a buffer.

    The newest row of the window comes from the buffer, the others are carried, and the oldest is final after the step.
    """

    def __init__(self, buffer: ab.Expr, reads: Sequence[int], writes: Sequence[int]) -> None:
        super().__init__()
        self.buffer = buffer
        self.reads = [tap - min(reads) for tap in reads]
        self.writes = [tap - min(reads) for tap in writes]
        self.states = max(self.reads + self.writes)
        self.sequences = [buffer[self.states :]]
        self.starts = [None, *(buffer[k] for k in range(self.states))]

    def arguments(self, rows: list[ab.Expr], states: list[ab.Expr]) -> list[Value]:
        return [(states + rows)[k] for k in self.reads]

    def results(self, rows: list[ab.Expr], states: list[ab.Expr], computed: Iterator[Value]) -> list[ab.Expr]:
        window = states + rows
        for k in self.writes:
            window[k] = ab.specify_shape(next(computed), self.buffer.shape[1:])
        return window

    def value(self, stacks: list[ab.Expr]) -> ab.Expr:
        final, *carried = stacks
        rest = [last(stack, start)[None] for stack, start in zip(carried, self.starts[1:], strict=True)]
        return ab.concatenate([final, *rest, self.buffer[final.shape[0] + self.states :]])


class _Untraced(_Output):
    """Fed back, with only its last value kept."""

    def __init__(self, initial: ab.Expr) -> None:
        super().__init__()
        self.starts = [initial]
        self.states = 1

    def value(self, stacks: list[ab.Expr]) -> ab.Expr:
        return last(stacks[0], self.starts[0])


class _Random(_Output):
    """A generator that is fed back. Draws differ by the step's index, so nothing is carried."""

    def __init__(self, node: Apply, generator: Generator, n_steps: Size) -> None:
        super().__init__()
        self.sequences = [ab.arange(n_steps)]
        self.node = node
        self.before = self.after = generator

    def arguments(self, rows: list[ab.Expr], states: list[ab.Expr]) -> list[Value]:
        return [replace(self.before, steps=(*self.before.steps, *rows))]

    def results(self, rows: list[ab.Expr], states: list[ab.Expr], computed: Iterator[Value]) -> list[ab.Expr]:
        self.after = latest(self.node, self.before, next(computed))
        return []

    def value(self, stacks: list[ab.Expr]) -> Generator:
        return self.after


def _initial_rows(scope: Scope, buffer: Variable, depth: int, n_steps: Size) -> ab.Expr:
    """The first rows of a buffer, straight from what was set into it if that is how it was made."""
    node, rows = buffer.owner, scope[buffer]
    shape = [depth, *rows.shape[1:]]
    if node and isinstance(node.op, IncSubtensor) and node.op.set_instead_of_inc and len(node.op.idx_list) == 1:
        [part] = indices_from_subtensor(node.inputs[2:], node.op.idx_list)
        if isinstance(part, slice) and part.start is part.step is None and part.stop is not None:
            stop = size(scope, part.stop)
            if isinstance(stop, int) and stop == depth:
                rows = ab.broadcast_to(scope.cast(node.inputs[1], rows.dtype), shape)
        node = node.inputs[0].owner
    length = scope[buffer].shape[0]
    if node and isinstance(node.op, Alloc | AllocEmpty):
        length = size(scope, node.inputs[-buffer.type.ndim])
    spare = ab.cast(length - depth - n_steps, ab.i64)
    message = "Scan: a buffer must have its initial rows and one for each step. Has another mode rewritten this graph?"
    return scope.check(ab.slice(rows, 0, 0, depth), (spare <= 0) & (spare >= 0), ValueError, message)


class _Loop:
    def __init__(self, scope: Scope, node: Apply) -> None:
        self.scope, self.node, self.info = scope, node, node.op.info
        info, inputs = self.info, iter(node.inputs[1:])
        self.n_steps = size(scope, node.inputs[0])
        self.sequences = [scope[sequence] for sequence in islice(inputs, info.n_seqs)]
        windows = [
            _Window(scope[next(inputs)], reads, writes)
            for reads, writes in zip(info.mit_mot_in_slices, info.mit_mot_out_slices, strict=True)
        ]
        recurrent = [
            _Recurrent(_initial_rows(scope, next(inputs), -min(taps), self.n_steps), taps)
            for taps in (*info.mit_sot_in_slices, *info.sit_sot_in_slices)
        ]
        untraced = [
            _Random(node, scope[start], self.n_steps)
            if isinstance(scope[start], Generator)
            else _Untraced(scope[start])
            for start in islice(inputs, info.n_untraced_sit_sot)
        ]
        stacked = [
            _Stacked(None if rows is node.inputs[0] else size(scope, rows) - self.n_steps)
            for rows in islice(inputs, info.n_nit_sot)
        ]
        self.non_sequences = [scope[value] for value in inputs]
        # The order of the step's results and of the outer outputs. Those that take arguments are in that order too.
        self.outputs: list[_Output] = [*windows, *recurrent, *stacked, *untraced]
        self.all_sequences = self.sequences + [x for output in self.outputs for x in output.sequences]
        self.starts = [start for output in self.outputs for start in output.starts]

    def _step(self, received: Sequence[ab.Expr]) -> tuple[list[ab.Expr], ab.Expr | None]:
        """From each sequence's row and then each state, the step's results and the condition that ends the loop."""
        remaining = iter(received)
        arguments: list[Value] = list(islice(remaining, len(self.sequences)))
        rows = [list(islice(remaining, len(output.sequences))) for output in self.outputs]
        states = [list(islice(remaining, output.states)) for output in self.outputs]
        parts = list(zip(self.outputs, rows, states, strict=True))
        arguments += [argument for output, row, state in parts for argument in output.arguments(row, state)]

        inputs, outputs = inner_graph(self.node)
        computed = iter(self.scope.inner(loops=1).evaluate(inputs, arguments + self.non_sequences, outputs))
        results = [result for output, row, state in parts for result in output.results(row, state, computed)]
        return results, next(computed, None)

    def values(self) -> list[Value]:
        states = [state for output in self.outputs for state in output.first_states()]
        name = "" if self.node.op.name == "scan_fn" else self.node.op.name
        stacks = loop(self._step, self.all_sequences, self.starts, states, self.n_steps, name)
        remaining = iter(stacks)
        return [output.value(list(islice(remaining, len(output.starts)))) for output in self.outputs]


@translates("Scan")
def _scan(scope: Scope, node: Apply) -> list[Value]:
    return _Loop(scope, node).values()
