"""The workloads: for each, its program, inputs, tolerance and speed targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from math import sqrt
from typing import Any

from bench import applied_references, long_references, product_references, references, wide_references
from bench.inputs import (
    ANGLES,
    COUNTING,
    DECAYS,
    GARCH_PARAMETERS,
    LABELS,
    LORENZ_PARAMETERS,
    POSITIVE_DEFINITE,
    STICKY,
    TRANSITIONS,
    WEIGHTS,
    Input,
    uniform,
)

ABREAST, BY_HAND, JAX, BEST_PEER = "abreast", "hand", "jax", "peer"
TOLERANCE = {"f32": 1e-4, "f64": 1e-10}
# For each unit of a matrix's condition number: about eight times the spacing of f32.
SOLVER_TOLERANCE = 1e-6
# The group of loops from many fields, and the target for the geometric mean of their speedups.
APPLIED, APPLIED_MEAN_SPEEDUP = "applied", 5
SWEEP, LAYERS = "sweep", "layers"
# What bounds a recurrent layer on an H100 or H200: the multiplications and additions of f32 in a second, the bytes of
# one multiprocessor's registers, and the seconds of a step whose matrix fits there, and of one that must pass its state
# through the cache that all share.
PEAK_RATE, REGISTER_BYTES, STEP_IN_A_BLOCK, STEP_ACROSS_BLOCKS = 67e12, 256 << 10, 0.1e-6, 0.4e-6
# With a warm disk cache, compiling is to take at most this share of JAX's time; with a cold one, at most all of it.
WARM_COMPILE_SHARE = 0.2


@dataclass(frozen=True)
class Target:
    """Abreast is to be at least `speedup` times as fast as the rival's best form, in at most `launches` launches."""

    speedup: float
    rival: str = BEST_PEER
    launches: int | None = None


def within(factor: float, rival: str = BY_HAND, launches: int | None = None) -> Target:
    return Target(1 / factor, rival, launches)


@dataclass(frozen=True)
class Workload:
    name: str
    # The reference also names the program that contenders run.
    reference: Callable[..., references.Expected]
    inputs: list[Input]
    # The length of the outputs' `axis`, along which `samples` items are checked; 0 to check the outputs whole.
    length: int
    cuda: Target | None
    cpu: Target | None
    options: dict[str, int] = field(default_factory=dict)
    tolerance: float | None = None
    axis: int = 0
    samples: int = 64
    # The least time that its arithmetic, or its chain of steps, could take.
    floor_ms: float | None = None

    @property
    def items(self) -> tuple[int, ...]:
        count = min(self.samples, self.length)
        return tuple(k * (self.length - 1) // max(count - 1, 1) for k in range(count))

    @property
    def allowed_error(self) -> float:
        return self.tolerance or TOLERANCE[self.inputs[0].dtype]


@dataclass(frozen=True)
class Scale:
    device: str
    quick: bool

    def large(self, extent: int, cpu_divisor: int = 16, quick: int = 256) -> int:
        return min(extent, quick) if self.quick else extent // (cpu_divisor if self.device == "cpu" else 1)


def _gram_inverse(scale: Scale) -> Iterator[Workload]:
    def loop(name: str, dtype: str, steps: int, cuda: Target, cpu: Target, window: int = 3, **form: int) -> Workload:
        columns = max(steps + window - 1, 500)
        x = Input(dtype, (columns, 100) if "transposed" in form else (100, columns))
        inputs, options = [x, Input("i64", (steps,), COUNTING)], {"window": window, **form}
        return Workload(f"gram_inverse/{name}", references.gram_inverse, inputs, steps, cuda, cpu, options)

    steps = scale.large(10**6)
    yield loop("small", "f64", 100, within(1, launches=1), Target(5))
    yield loop("f32", "f32", steps, within(1.15, launches=1), within(2))
    yield loop("f64", "f64", steps, within(1.15, launches=1), within(2))
    yield loop("take", "f32", steps, within(1.15, launches=1), within(2), take=1)
    yield loop("transposed", "f32", steps, Target(1, launches=1), Target(1), transposed=1)
    yield loop("window4", "f32", steps, within(1.15, launches=1), Target(1), window=4)
    for window in (8, 16, 40):
        yield loop(f"window{window}", "f64", scale.large(2**16, quick=9), Target(1, JAX), Target(1, JAX), window)


def _arrays(scale: Scale) -> Iterator[Workload]:
    n = scale.large(2**27, quick=2**14)
    x = [Input("f32", (n,))]
    yield Workload("chain", references.chain, x, n, Target(1, launches=1), Target(2), tolerance=1e-5, samples=1024)
    yield Workload("mean_std", references.mean_std, x, 0, Target(1.15), Target(1.3), tolerance=1e-5)
    rows, columns = [Input("f32", (n // 4096, 4096))], [Input("f32", (n // 1024, 1024))]
    yield Workload("row_softmax", references.row_softmax, rows, n // 4096, Target(1), Target(1), tolerance=1e-5)
    yield Workload("column_sum", references.column_sum, columns, 1024, Target(1), Target(1), samples=16)
    yield Workload("call_overhead", references.increment, [Input("f32", (8,))], 0, Target(2), Target(10))


def _kalman_inputs(dtype: str, series: int, steps: int, states: int, observed: int) -> list[Input]:
    return [Input(dtype, (series, states, states), TRANSITIONS), Input(dtype, (series, steps, observed))]


def _recurrences(scale: Scale) -> Iterator[Workload]:
    n, options = scale.large(32768, cpu_divisor=1), {"steps": scale.large(100_000)}
    inputs, target = [Input("f32", (n,), ANGLES)], within(1.05, launches=1)
    # Late steps change x by some tens of f32 spacings, so their rounding adds up.
    yield Workload("iterated_sin", references.iterated_sin, inputs, n, target, Target(2), options, tolerance=1e-3)

    n = scale.large(2**26, quick=2**14)
    inputs = [Input("f32", (n,), DECAYS), Input("f32", (n,))]
    yield Workload("recurrence", references.recurrence, inputs, n, Target(3), Target(2), samples=1024)

    n, steps = scale.large(65536, quick=32), scale.large(256, cpu_divisor=1, quick=16)
    inputs = _kalman_inputs("f32", n, steps, 4, 2)
    yield Workload("kalman", references.kalman, inputs, n, within(1.25, launches=1), Target(50))
    yield Workload("kalman/10x5", references.kalman, _kalman_inputs("f64", n, steps, 10, 5), n, Target(3, JAX), None)

    options = {"paths": scale.large(2**24, cpu_divisor=256, quick=4096), "steps": 64}
    five_standard_errors = 5 * 1.5 / sqrt(options["paths"])  # A payoff's deviation is 1.5 times the mean.
    seed = [Input("i64", (), COUNTING)]
    yield Workload(
        "monte_carlo", references.monte_carlo, seed, 0, Target(1.25), Target(2), options, five_standard_errors
    )

    weights, steps = Input("f32", (256, 256), WEIGHTS), scale.large(512, cpu_divisor=1, quick=3)
    inputs = [weights, weights, Input("f32", (steps, 64, 256))]
    yield Workload("rnn", references.rnn, inputs, 64, Target(1.2), Target(1), axis=1, samples=4)


def _linear_algebra(scale: Scale) -> Iterator[Workload]:
    n = scale.large(10**6)
    inputs = [Input("f64", (n + 63, 8)), Input("f64", (n + 63,))]
    yield Workload("rolling_ols", references.rolling_ols, inputs, n, within(1.25), Target(10), {"window": 64})

    for order, cpu_speedup in ((4, 15), (8, 5), (16, 3), (32, 1.5), (64, 1.5)):
        name, n = f"batched_inverse/{order}", scale.large(2**26 // order**2, quick=32)
        inputs, target = [Input("f32", (n, order, order))], within(1.3) if order <= 32 else Target(3)
        yield Workload(name, references.inverse, inputs, n, target, Target(cpu_speedup), tolerance=SOLVER_TOLERANCE)

    n = scale.large(10**6, quick=32)
    for reference in (references.svd, references.expm):
        for dtype, order in (("f32", 3), ("f64", 3), ("f32", 6), ("f64", 6)):
            name, inputs = f"{reference.__name__}/{dtype}x{order}", [Input(dtype, (n, order, order))]
            yield Workload(name, reference, inputs, n, Target(10), Target(10))

    n, target = scale.large(1024, cpu_divisor=2, quick=64), within(1.15, BEST_PEER)
    yield Workload("svd/large", references.svd, [Input("f64", (1, n, n))], 1, target, target)

    n, target = scale.large(4096, cpu_divisor=1, quick=96), within(1.1, BEST_PEER)
    # TF32 would give an error near 3e-4.
    yield Workload("product", references.product, [Input("f32", (n, n))] * 2, n, target, target, tolerance=2e-5)


def _signals(scale: Scale) -> Iterator[Workload]:
    n, target = scale.large(2**24, quick=2**12), Target(1, JAX)
    for width in (32, 512):
        inputs, hop = [Input("f32", (n,)), Input("f32", (width,))], width // 4
        frames = (n - width) // hop + 1
        yield Workload(f"spectrogram/{width}", references.spectrogram, inputs, frames, target, target, {"hop": hop})

    inputs, target = [Input("f32", (n,))] * 2, within(1.15, BEST_PEER)
    yield Workload("fft", references.circular_convolution, inputs, n, target, target, samples=16)


def _products(scale: Scale) -> Iterator[Workload]:
    n, depth = scale.large(16384, quick=40), scale.large(1024, cpu_divisor=1, quick=64)
    inputs = [Input("f32", (n, depth)), Input("f32", (depth, 512), WEIGHTS)]
    reference = product_references.rows_times_matrix
    yield Workload("rows_times_matrix", reference, inputs, n, within(1.1, BEST_PEER), Target(1, JAX))

    n, on_cpu = scale.large(2048, quick=20), Target(2, JAX)
    inputs = [Input("f32", (1000, 25), WEIGHTS), Input("f32", (1000,), LABELS), *[Input("f32", (n, 25))] * 2]
    yield Workload("leapfrog", product_references.leapfrog, inputs, n, Target(2.5, JAX), on_cpu, {"steps": 20})

    n, steps, target = scale.large(1024, quick=20), scale.large(100, cpu_divisor=1, quick=5), Target(3, JAX)
    for width in (48,) if scale.quick else (16, 32, 48, 72):
        inputs = [*[Input("f32", (width, 3 * width), WEIGHTS)] * 2, Input("f32", (n, steps, width))]
        yield Workload(f"mapped_gru/{width}", product_references.mapped_gru, inputs, n, target, on_cpu, samples=8)

    n, fitted = scale.large(2**20, quick=5000), applied_references.logistic_regression
    for width in (9,) if scale.quick else (8, 9, 20):
        inputs = [Input("f32", (n, width)), Input("f32", (n,), LABELS)]
        yield Workload(f"newton/{width}", fitted, inputs, 0, target, on_cpu, {"steps": 10})


def _gradients(scale: Scale) -> Iterator[Workload]:
    n, steps = scale.large(16384, quick=32), scale.large(2048, cpu_divisor=1, quick=64)
    inputs = [Input("f64", (n, 3), GARCH_PARAMETERS), Input("f64", (n, steps))]
    yield Workload("garch_grad", references.garch_grad, inputs, n, Target(3), Target(5))
    if scale.device == "cpu":
        inputs = [Input("f64", (3,), GARCH_PARAMETERS), Input("f64", (steps,))]
        yield Workload("garch_grad/single", references.garch_grad_single, inputs, 0, None, Target(1, JAX))

    target = Target(3, JAX)
    inputs = _kalman_inputs("f32", n, scale.large(256, cpu_divisor=1, quick=16), 4, 2)
    yield Workload("kalman_grad", references.kalman_grad, inputs, n, target, target, samples=8)

    n = scale.large(10**6)
    inputs, reference = [Input("f32", (100, n + 2)), Input("i64", (n,), COUNTING)], references.gram_inverse_grad
    yield Workload("gram_inverse_grad", reference, inputs, n + 2, target, target, {"window": 3}, axis=1)


def _applied(scale: Scale) -> Iterator[Workload]:
    def loop(name: str, inputs: list[Input], length: int, **rest: Any) -> Workload:
        reference = getattr(applied_references, name)
        return Workload(f"{APPLIED}/{name}", reference, inputs, length, Target(1), Target(1), **rest)

    n = scale.large(10**6)
    yield loop("rolling_covariance", [Input("f64", (n + 59, 5))], n, options={"window": 60})
    yield loop("drawdown", [Input("f64", (scale.large(10**7, quick=2**14),))], 0)

    n, steps = scale.large(8192, quick=32), scale.large(500, cpu_divisor=1, quick=20)
    yield loop("viterbi", [Input("f64", (8, 8)), Input("f64", (n, steps, 8))], n)

    n = scale.large(2**18)
    yield loop("lorenz", [Input("f32", (n, 3), LORENZ_PARAMETERS)], n, options={"steps": steps})

    n = scale.large(10**7)
    yield loop("kepler", [Input("f64", (n,), ANGLES), Input("f64", (n,), uniform(0, 0.9))], n, samples=1024)

    n, points = scale.large(10_000, quick=20), Input("f32", (scale.large(5000, cpu_divisor=1, quick=50), 6))
    yield loop("mahalanobis", [Input("f32", (n, 6)), points, Input("f32", (6, 6), POSITIVE_DEFINITE)], n, samples=16)

    n = scale.large(50_000, quick=20)
    yield loop("gaussian_process", [Input("f64", (n, 20))] * 2, n)

    n, width = scale.large(2048, quick=16), scale.large(2048, cpu_divisor=1, quick=64)
    inputs = [Input("f64", (n,), COUNTING), Input("f64", (width,), COUNTING)]
    # Rounding may change the count of a pixel on the set's edge by a few.
    yield loop("mandelbrot", inputs, n, options={"limit": 256}, tolerance=1e-3, samples=8)

    n, options = scale.large(2**20), {"steps": scale.large(1000, cpu_divisor=1, quick=20)}
    yield loop("reaction_diffusion", [Input("f32", (n,), uniform(0, 1))], n, options=options, samples=16)

    shape = (scale.large(200, cpu_divisor=1, quick=20), scale.large(100_000, quick=50))
    band = Input("f32", shape, uniform(-1, 0))
    inputs = [band, Input("f32", shape, uniform(2, 3)), band, Input("f32", shape)]
    yield loop("tridiagonal", inputs, shape[1], axis=1, samples=16)

    n, steps = scale.large(8192, quick=20), scale.large(100, cpu_divisor=1, quick=5)
    inputs = [Input("f32", (3, 32, 32), WEIGHTS), Input("f32", (3, 16, 32), WEIGHTS), Input("f32", (steps, n, 16))]
    yield loop("gru", inputs, n)

    n = scale.large(10**6)
    yield loop("logistic_regression", [Input("f64", (n, 8)), Input("f64", (n,), LABELS)], 0, options={"steps": 10})

    n, inputs = scale.large(100_000, quick=2000), [Input("i64", (), COUNTING), Input("f32", (1000,))]
    five_standard_errors = 5 / sqrt(2 * n)
    yield loop("bootstrap", inputs, 0, options={"resamples": n}, tolerance=five_standard_errors)


def _layer_floor_ms(gates: int, width: int, batch: int, steps: int, has_gradient: bool) -> float:
    weights, (products, loops) = gates * width**2, (5, 2) if has_gradient else (2, 1)
    step = STEP_IN_A_BLOCK if 4 * weights <= REGISTER_BYTES else STEP_ACROSS_BLOCKS
    return 1e3 * steps * max(2 * products * weights * batch / PEAK_RATE, loops * step)


def _layers(scale: Scale) -> Iterator[Workload]:
    is_gpu = scale.device == "cuda"
    widths, batches = ((32, 128, 192, 512, 1024), (1, 32, 256)) if is_gpu else ((32, 192, 512), (1, 32))
    steps = scale.large(100, cpu_divisor=2, quick=9)
    for width, batch in [(20, 3)] if scale.quick else product(widths, batches):
        bound = round(width**-0.5, 3)
        for (cell, gates), suffix in product((("lstm", 4), ("gru", 3)), ("", "_grad")):
            weights = Input("f32", (width, gates * width), uniform(-bound, bound))
            yield Workload(
                f"{LAYERS}/{cell}{suffix}/{width}x{batch}",
                getattr(wide_references, f"{cell}_layer{suffix}"),
                [weights, weights, Input("f32", (steps, batch, width))],
                length=width if suffix else batch,
                cuda=Target(1 if suffix else 1.2),
                cpu=Target(1, JAX),
                axis=0 if suffix else 1,
                samples=4,
                floor_ms=_layer_floor_ms(gates, width, batch, steps, bool(suffix)) if is_gpu else None,
            )


def _grids(scale: Scale) -> Iterator[Workload]:
    target, options = Target(2, JAX), {"steps": scale.large(500, cpu_divisor=5, quick=20)}
    for side in (20,) if scale.quick else (100, 1000):
        solver, inputs = wide_references.conjugate_gradients, [Input("f64", (side, side))]
        # It stops at a residual of 10^-8, and the condition number is 800.
        yield Workload(f"conjugate_gradients/{side}", solver, inputs, side, target, target, tolerance=1e-5, samples=8)
        inputs = [Input("f32", (side, side), uniform(0, 1))]
        yield Workload(f"heat/{side}", wide_references.heat, inputs, side, target, target, options, samples=8)


def _long(scale: Scale) -> Iterator[Workload]:
    def loop(name: str, inputs: list[Input], cuda: Target | None, cpu: Target) -> Workload:
        return Workload(f"long/{name}", getattr(long_references, f"long_{name}"), inputs, 0, cuda, cpu)

    n, target = scale.large(2**20, cpu_divisor=4, quick=2**13), Target(1, JAX)
    system = [Input("f64", (n, 2)), Input("f64", (4, 4), TRANSITIONS), Input("f64", (2,), DECAYS)]
    yield loop("kalman", system, target, target)
    yield loop("kalman_grad", system, target, target)
    yield loop("egarch", [Input("f64", (n,))], target, target)
    yield loop("hmm", [Input("f64", (n, 6), uniform(0, 1)), Input("f64", (6, 6), STICKY)], target, target)
    yield loop("forward", [Input("f64", (n, 6)), Input("f64", (6, 6))], target, target)
    noise = [Input("f64", (n,))]
    yield Workload("long/queue", long_references.long_queue, noise, n, target, target)
    for order in (4, 5, 12):
        yield Workload(f"long/ar/{order}", long_references.long_ar, noise, n, target, target, {"order": order})
    yield loop("phase", [Input("f64", (n,), uniform(0, 1))], None, within(1.25, JAX))


def _sweep(scale: Scale) -> Iterator[Workload]:
    target = within(1.1, BEST_PEER)
    for order in (1, 7) if scale.quick else (1, 3, 7, 16, 33, 64, 128, 512):
        most = min(scale.large(10**6, quick=5), scale.large(2**24) // order**2)
        for batch in (1, 1000, most) if most > 2000 else (1, most):
            shape = (batch, order, order)
            for reference, inputs in (
                (references.inverse, [Input("f32", shape)]),
                (references.solve, [Input("f32", shape), Input("f32", shape[:2])]),
                (references.cholesky, [Input("f32", shape, POSITIVE_DEFINITE)]),
            ):
                name, samples = f"{SWEEP}/{reference.__name__}/{order}x{batch}", max(2, 256 // order)
                yield Workload(name, reference, inputs, batch, target, target, {}, SOLVER_TOLERANCE, samples=samples)


def workloads(scale: Scale) -> list[Workload]:
    groups = (
        _gram_inverse,
        _arrays,
        _recurrences,
        _linear_algebra,
        _products,
        _signals,
        _gradients,
        _grids,
        _applied,
        _layers,
        _long,
        _sweep,
    )
    return [workload for group in groups for workload in group(scale)]
