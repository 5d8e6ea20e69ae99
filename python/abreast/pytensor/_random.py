"""Random variables. A NumPy generator gives a Philox key and counter at each call, and draws count on from there."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from pytensor.graph.basic import Apply, Variable

import abreast as ab
from abreast.pytensor._distributions import DISTRIBUTIONS
from abreast.pytensor._scope import Scope, Value, dtype_of, kind_of, translates, unsupported
from abreast.pytensor._sizes import Size, elements

_WORDS = 2


@dataclass(frozen=True)
class Generator:
    """A generator's state, which is known at translation but for its words, so that no loop need carry it."""

    # The input that it comes from.
    source: Variable
    words: ab.Expr
    draws: int = 0
    # The indices of the enclosing loops that feed it back.
    steps: tuple[ab.Expr, ...] = ()

    def stream(self, loops: int) -> ab.RandomStream:
        """For a draw within so many loops. In one that does not feed it back, every step draws the same."""
        seed, counter = self.words[0], self.words[1] + self.draws
        if loops == len(self.steps):
            return ab.RandomStream(seed, counter)
        for step in self.steps:
            seed = ab.RandomStream(seed, step, by_step=False).integers(0, 2**62)
        return ab.RandomStream(seed, counter, by_step=False)


def words_input(name: str) -> ab.Expr:
    return ab.vector(name, ab.u64, _WORDS)


def words_of(generator: np.random.Generator) -> np.ndarray:
    """The next words that it would give."""
    bits = generator.bit_generator
    state = bits.state
    words = generator.integers(2**64, size=_WORDS, dtype=np.uint64)
    bits.state = state
    return words


def advanced(generator: np.random.Generator, draws: int) -> np.random.Generator:
    later = copy.deepcopy(generator)
    later.integers(2**64, size=_WORDS * draws, dtype=np.uint64)
    return later


def latest(node: Apply, a: Generator, b: Generator) -> Generator:
    """A state that is past both."""
    if a.source is not b.source:
        raise unsupported(node.op, "where it chooses between generators")
    return replace(a, draws=max(a.draws, b.draws))


def _batch_shape(scope: Scope, node: Apply) -> list[Size]:
    _, size, *parameters = node.inputs
    if scope[size] is not None:
        return elements(scope, size)
    total = ab.constant(0)
    for parameter, core_axes in zip(parameters, node.op.ndims_params, strict=True):
        total = total + ab.zeros(scope[parameter].shape[: parameter.type.ndim - core_axes])
    return list(total.shape)


@translates(*DISTRIBUTIONS)
def _draw(scope: Scope, node: Apply) -> list[Value]:
    generator, kind, dtype = scope[node.inputs[0]], kind_of(node.op, DISTRIBUTIONS), dtype_of(node.outputs[1])
    distribution = DISTRIBUTIONS[kind]
    parameter_type = distribution.parameter_type or (dtype if dtype.kind == "f" else ab.f64)
    parameters = [scope.cast(parameter, parameter_type) for parameter in node.inputs[2:]]
    if distribution.is_valid is not None:
        message = f"{node.op.name}: {distribution.rule}"
        is_valid = distribution.is_valid(*parameters)
        parameters = [scope.check(x, is_valid, ValueError, message) for x in parameters]
    options = {name: getattr(node.op, name) for name in distribution.options}
    values = distribution.draw(generator.stream(scope.loops), _batch_shape(scope, node), *parameters, **options)
    return [replace(generator, draws=generator.draws + 1), values]


@translates("ChoiceWithoutReplacement", "PermutationRV")
def _shuffle(scope: Scope, node: Apply) -> list[Value]:
    generator, (population, *rest) = scope[node.inputs[0]], node.inputs[2:]
    if _batch_shape(scope, node):
        raise unsupported(node.op, "for a batch")
    stream, x = generator.stream(scope.loops), scope[population]
    weights = scope[rest[0]] if len(rest) == 2 else None
    values = stream.choice(x, elements(scope, rest[-1]), False, weights) if rest else stream.permutation(x)
    return [replace(generator, draws=generator.draws + 1), values]
