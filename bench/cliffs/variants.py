"""Small changes to a program, none of which should change its time by much more than its work."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import abreast as ab
from abreast import Expr

from .families import Arrays

Program = Callable[..., Expr]
COPIES = 4


@dataclass(frozen=True)
class Variant:
    """`work` is that of the changed program, over that of the plain one."""

    program: Callable[[Program], Program] = lambda program: program
    data: Callable[[Arrays], Arrays] = lambda arrays: arrays
    work: float = 1


VARIANTS = {
    "plain": Variant(),
    "summed": Variant(lambda program: lambda *inputs: program(*inputs).sum()),
    "nested": Variant(
        lambda program: lambda *inputs: ab.map(program, list(inputs)),
        lambda arrays: [np.stack([array] * COPIES) for array in arrays],
        COPIES,
    ),
    # Once forwards, once more to recompute each step, and twice that backwards.
    "differentiated": Variant(
        lambda program: lambda *inputs: ab.grad((program(*inputs) ** 2).sum(), inputs[0]),
        work=4,
    ),
    "transposed": Variant(
        lambda program: lambda first, *others: program(first.T, *others),
        lambda arrays: [np.ascontiguousarray(arrays[0].T), *arrays[1:]],
    ),
    "f32": Variant(data=lambda arrays: [a.astype(np.float32) if a.dtype == np.float64 else a for a in arrays]),
}
