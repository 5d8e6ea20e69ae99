"""Finds the regrets and the cliffs among the points of sweeps."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import geometric_mean

from .sweeps import CHOSEN, Point

TOLERATED = 1.5


def label(point: Point) -> str:
    return f"{point.sweep.family}, {point.sweep.variant}, {point.sweep.size} {point.value}"


def regret(point: Point) -> float:
    return point.seconds[CHOSEN] / min(point.seconds.values())


def excess(before: Point, after: Point) -> float:
    """The growth in time, over the growth in work."""
    return (after.seconds[CHOSEN] / before.seconds[CHOSEN]) / (after.work / before.work)


def neighbours(sweeps: list[list[Point]]) -> Iterator[tuple[Point, Point]]:
    """Successive sizes, and each variant with the plain program at the same size."""
    points = [point for sweep in sweeps for point in sweep]
    plain = {(p.sweep.family, p.sweep.size, p.value): p for p in points if p.sweep.variant == "plain"}
    for sweep in sweeps:
        yield from pairwise(sweep)
    for point in points:
        if point.sweep.variant != "plain" and (base := plain.get((point.sweep.family, point.sweep.size, point.value))):
            yield base, point


def report(sweeps: list[list[Point]]) -> Iterator[str]:
    points = [point for sweep in sweeps for point in sweep]
    rivalled = sorted((point for point in points if len(point.seconds) > 1), key=regret, reverse=True)
    if rivalled:
        mean = geometric_mean(regret(point) for point in rivalled)
        yield f"Regret over {len(rivalled)} points: geometric mean {mean:.2f}, worst {regret(rivalled[0]):.1f}"
    for point in rivalled:
        if regret(point) > TOLERATED:
            best = min(point.seconds, key=point.seconds.__getitem__)
            yield f"  {regret(point):7.1f}  {label(point)}: {1e3 * point.seconds[CHOSEN]:.3f} ms; best is {best}"

    pairs = list(neighbours(sweeps))
    cliffs = sorted((pair for pair in pairs if excess(*pair) > TOLERATED), key=lambda pair: -excess(*pair))
    yield f"Of {len(pairs)} pairs of neighbours, {len(cliffs)} grow in time over {TOLERATED} times more than in work"
    for before, after in cliffs:
        times = [f"{label(point)}: {1e3 * point.seconds[CHOSEN]:.3f} ms" for point in (before, after)]
        yield f"  {excess(before, after):7.1f}  {times[0]}; {times[1]}"
