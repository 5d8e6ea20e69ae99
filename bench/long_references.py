"""The right answers for the `long` group, in the manner of bench.references.

A million steps of NumPy would take minutes. The filters are run on chunks side by side, each after a warm-up that is
several times longer than they need.
"""

from collections.abc import Callable
from itertools import accumulate
from math import sin

import numpy as np

from bench.protocol import Array
from bench.references import Expected, wide

CHUNK, WARM_UP = 4096, 2048
State = tuple[Array, ...]


def _total(step: Callable[[Array, State], tuple[State, Array]], initial: State, series: Array) -> Array:
    """Of the terms that `step` gives beside the next state. Both have the chunks as their first axis."""
    starts = np.arange(0, len(series), CHUNK)
    state = first = tuple(np.broadcast_to(part, (len(starts), *part.shape)) for part in initial)
    total = np.zeros(())
    for offset in range(-WARM_UP if len(starts) > 1 else 0, min(CHUNK, len(series))):
        if offset == 0:
            state = tuple(np.concatenate([true[:1], warm[1:]]) for true, warm in zip(first, state, strict=True))
        state, terms = step(series[(starts + offset) % len(series)], state)
        if offset >= 0:
            total = total + terms[starts + offset < len(series)].sum()
    return total


def _kalman_likelihood(ys: Array, f: Array, noises: Array) -> Array:
    states, observed = len(f), ys.shape[1]
    h = np.eye(observed, states) + 0.1

    def step(y: Array, state: State) -> tuple[State, Array]:
        m, p = f @ state[0], f @ state[1] @ f.T + noises[0] * np.eye(states)
        s, v = h @ p @ h.T + noises[1] * np.eye(observed), y[..., None] - h @ m
        precision = np.linalg.inv(s)
        gain = p @ h.T @ precision
        return (m + gain @ v, p - gain @ h @ p), -0.5 * ((v.mT @ precision @ v)[:, 0, 0] + np.log(np.linalg.det(s)))

    return _total(step, (np.zeros((states, 1)), np.eye(states)), wide(ys))


def long_kalman(items: Array, ys: Array, f: Array, noises: Array) -> Expected:
    return Expected([_kalman_likelihood(ys, f, noises)])


def long_kalman_grad(items: Array, ys: Array, f: Array, noises: Array) -> Expected:
    step = 1e-30
    moved = np.array([_kalman_likelihood(ys, f, noises + 1j * step * direction) for direction in np.eye(2)])
    return Expected([moved[0].real, moved.imag / step])


def long_egarch(items: Array, returns: Array) -> Expected:
    def step(r: Array, state: State) -> tuple[State, Array]:
        (h,) = state
        z = r * np.exp(-h / 2)
        return (0.97 * h + 0.1 * (abs(z) - 0.8) - 0.05 * z,), -(h + z * z) / 2

    return Expected([_total(step, (np.zeros(()),), wide(returns))])


def long_hmm(items: Array, emissions: Array, a: Array) -> Expected:
    def step(emission: Array, state: State) -> tuple[State, Array]:
        joint = state[0] @ a * emission
        return (joint / joint.sum(1, keepdims=True),), np.log(joint.sum(1))

    return Expected([_total(step, (np.full(len(a), 1 / len(a)),), wide(emissions))])


def long_phase(items: Array, kicks: Array) -> Expected:
    phase = 0.0
    for kick in kicks.tolist():
        phase = phase + kick + 0.001 * sin(phase)
    return Expected([np.array(phase)])


def long_ar(items: Array, noise: Array, order: int) -> Expected:
    past = np.zeros((order, len(items)))
    for t in items + np.arange(-WARM_UP, 1)[:, None]:
        past = np.vstack([np.where(t >= 0, noise[t.clip(0)] + 0.8 * past.mean(0), 0), past[:-1]])
    return Expected([past[0]])


def long_queue(items: Array, arrivals: Array) -> Expected:
    waits = accumulate(arrivals.tolist(), lambda wait, arrival: max(wait + arrival - 0.1, 0), initial=0.0)
    return Expected([np.array(list(waits))[items + 1]])


def long_forward(items: Array, scores: Array, a: Array) -> Expected:
    return Expected([long_hmm(items, np.exp(scores), np.exp(a)).outputs[0] + np.log(len(a))])
