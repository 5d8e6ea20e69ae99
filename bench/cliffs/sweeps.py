"""Times one program over one of its sizes, as the compiler chooses and with each choice forced."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

import abreast as ab

from .families import FAMILIES, Range
from .variants import VARIANTS

CHOSEN = "chosen"
SCHEDULES = {"cpu": ["thread", "warp", "device"], "cuda": ["thread", "subwarp", "warp", "block", "device"]}
# The first calls take memory and record their launches for replay, so there must be later ones.
FEWEST_CALLS, SECONDS_A_TIMING = 4, 0.002
# A rival that is this many times slower than the chosen form, and this slow, sits out the sweep's larger sizes.
HOPELESS, SLOW_SECONDS = 8, 0.02


@dataclass(frozen=True)
class Sweep:
    family: str
    variant: str
    size: str


@dataclass(frozen=True)
class Point:
    sweep: Sweep
    value: int
    work: float
    seconds: dict[str, float]
    """By rival, and for CHOSEN."""


def values(sizes: Range, growth: float) -> list[int]:
    """From the usual value outwards, so that every variant's sweep has that one."""
    powers = np.arange(-64, 65)
    rounded = {round(sizes.usual * growth ** float(power)) for power in powers}
    return sorted(value for value in rounded if sizes.least <= value <= sizes.most)


def rivals(kinds: list[str], device: str) -> dict[str, dict[str, Any]]:
    options: dict[str, dict[str, Any]] = {}
    if "schedules" in kinds:
        options |= {name: {"schedule": name} for name in SCHEDULES[device]}
    if "passes" in kinds:
        options |= {f"no {name}": {"disabled_passes": [name]} for name in ab.pass_names()}
    return options


def least_seconds(function: ab.Function, arguments: list[ab.Tensor]) -> float:
    times: list[float] = []
    while len(times) < FEWEST_CALLS or sum(times[FEWEST_CALLS - 1 :]) < SECONDS_A_TIMING:
        start = time.perf_counter()
        function.call(arguments)[0].wait()
        times.append(time.perf_counter() - start)
    return min(times)


def run(
    sweep: Sweep, device: str, growth: float, kinds: list[str], turn: AbstractContextManager[object]
) -> list[Point]:
    """Compiles at any time, and runs only while it holds `turn`."""
    family, variant = FAMILIES[sweep.family], VARIANTS[sweep.variant]
    sizes = {name: size.usual for name, size in family.sizes.items()}
    functions: dict[str, ab.Function] = {}
    points = []
    for value in values(family.sizes[sweep.size], growth):
        sizes[sweep.size] = value
        arrays = variant.data(family.data(**sizes))
        if not functions:
            inputs = [ab.tensor(f"x{k}", a.dtype, [None] * a.ndim) for k, a in enumerate(arrays)]
            output = variant.program(family.program)(*inputs)
            for name, options in {CHOSEN: {}, **rivals(kinds, device)}.items():
                functions[name] = ab.function(inputs, [output], device=device, **options)
        arguments = [ab.Tensor(array).to(device) for array in arrays]
        for function in functions.values():
            function.compile(*arguments)
        with turn:
            seconds = {name: least_seconds(function, arguments) for name, function in functions.items()}
        points.append(Point(sweep, value, family.work(**sizes) * variant.work, seconds))
        limit = max(HOPELESS * seconds[CHOSEN], SLOW_SECONDS)
        functions = {name: function for name, function in functions.items() if seconds[name] < limit}
    return points
