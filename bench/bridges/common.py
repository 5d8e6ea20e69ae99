import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from examples import kalman_layer as example

Figures = Iterator[tuple[str, float]]


def least_seconds(work: Callable[[], Any], wait: Callable[[Any], Any], calls: int = 1) -> float:
    """For one call, of so many in a row, once warm."""
    wait(work())
    times: list[float] = []
    while len(times) < 3 or (len(times) < 20 and sum(times) < 1):
        began = time.perf_counter()
        for _ in range(calls):
            result = work()
        wait(result)
        times.append(time.perf_counter() - began)
    return min(times) / calls


def check_same(ours: Any, theirs: Any) -> None:
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(np.asarray(a), np.asarray(b), rtol=1e-2, atol=1e-3)


def batched_layer(xp: Any, scan: Any, identity: Any) -> Callable[..., Any]:
    """The example's layer as a framework does it best. All series have the same covariances, which are found once."""

    def layer(readings: Any, motion: Any, sensing: Any, noise: Any) -> Any:
        def step(state: Any, reading: Any) -> Any:
            means, spread, total = state
            means, spread = means @ motion.T, motion @ spread @ motion.T + 0.1 * identity
            surprises, variance = reading - means @ sensing.T, sensing @ spread @ sensing.T + xp.diag(xp.exp(noise))
            # A closed form for two sensors, since the libraries' inverses are slow for one small matrix.
            determinant = variance[0, 0] * variance[1, 1] - variance[0, 1] * variance[1, 0]
            precision = (xp.trace(variance) * identity[:2, :2] - variance) / determinant
            gain = spread @ sensing.T @ precision
            fits = -((surprises @ precision * surprises).sum(-1) + xp.log(determinant)) / 2
            return means + surprises @ gain.T, spread - gain @ sensing @ spread, total + fits

        nothing = xp.zeros_like(readings[:, 0, 0])
        return scan(step, (nothing[:, None] * identity[0], identity, nothing), readings.swapaxes(0, 1))[2]

    assert example.SENSORS == 2
    return layer


def small_op(x: Any, y: Any) -> Any:
    return x * y + 1
