"""A network denoises 4,096 series, and a Kalman filter scores the result. Only the filter is Abreast's.

Run it as `python kalman_layer.py torch` or `python kalman_layer.py jax`. It uses a GPU if the framework has one.
"""

import sys
from typing import Any

import numpy as np

import abreast as ab

SERIES, STEPS, STATES, SENSORS = 4096, 128, 4, 2


def kalman_layer(readings: Any, motion: Any, sensing: Any, noise: Any) -> Any:
    """Each series' log-likelihood, up to a constant. `noise` has the log-variance of each sensor."""
    identity = ab.eye(motion.shape[0], dtype=motion.dtype)
    reading_noise = ab.diag(ab.exp(noise))

    def step(reading: Any, mean: Any, spread: Any) -> Any:
        mean, spread = motion @ mean, motion @ spread @ motion.T + 0.1 * identity
        surprise, variance = reading - sensing @ mean, sensing @ spread @ sensing.T + reading_noise
        precision = ab.matrix_inverse(variance)
        gain = spread @ sensing.T @ precision
        fit = -(surprise @ precision @ surprise + ab.slogdet(variance)[1]) / 2
        return [mean + gain @ surprise, spread - gain @ sensing @ spread, fit]

    def likelihood(series: Any) -> Any:
        return ab.scan(step, series, [ab.zeros(motion.shape[0], motion.dtype), identity, None])[2].sum()

    return ab.map(likelihood, readings)


def data(series: int = SERIES) -> tuple[np.ndarray, list[np.ndarray]]:
    """The readings, and the parameters: the network's weights, and then the filter's."""
    random = np.random.default_rng(0)
    readings = np.sin(np.arange(STEPS) / 5)[:, None] + random.normal(size=(series, STEPS, SENSORS))
    parameters = [np.eye(SENSORS), 0.8 * np.eye(STATES), random.normal(size=(SENSORS, STATES)), np.ones(SENSORS)]
    return readings.astype(np.float32), [p.astype(np.float32) for p in parameters]


def loss(layer: Any, tanh: Any, readings: Any, parameters: Any) -> Any:
    weights, *of_filter = parameters
    return -layer(readings + 0.1 * tanh(readings @ weights), *of_filter).mean() / STEPS


def train_in_torch(rounds: int) -> list[float]:
    import torch

    import abreast.torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    given, start = data()
    readings = torch.tensor(given, device=device)
    parameters = [torch.tensor(p, device=device, requires_grad=True) for p in start]
    layer, optimiser = abreast.torch.wrap(kalman_layer), torch.optim.SGD(parameters, lr=0.1)
    losses = []
    for _ in range(rounds):
        optimiser.zero_grad()
        value = loss(layer, torch.tanh, readings, parameters)
        value.backward()
        optimiser.step()
        losses.append(value.item())
    return losses


def train_in_jax(rounds: int) -> list[float]:
    import jax

    import abreast.jax

    layer = abreast.jax.wrap(kalman_layer)

    @jax.jit
    def improve(readings: Any, parameters: Any) -> Any:
        value, gradients = jax.value_and_grad(loss, 3)(layer, jax.numpy.tanh, readings, parameters)
        return value, [p - 0.1 * g for p, g in zip(parameters, gradients, strict=True)]

    readings, parameters = jax.device_put(data())
    losses = []
    for _ in range(rounds):
        value, parameters = improve(readings, parameters)
        losses.append(float(value))
    return losses


if __name__ == "__main__":
    history = {"torch": train_in_torch, "jax": train_in_jax}[sys.argv[1]](10)
    print(f"The loss fell from {history[0]:.4f} to {history[-1]:.4f}.")
    sys.exit(not history[-1] < history[0])
