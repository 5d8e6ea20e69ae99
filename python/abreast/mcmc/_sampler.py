"""A run: finding starts, the windows of the warm-up, and collecting the draws."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import abreast as ab
from abreast._structures import flatten
from abreast.mcmc import _tuning
from abreast.mcmc._chains import DEEPEST_TREE, STATISTICS, Chains, Kept, Orders
from abreast.mcmc._layout import Layout
from abreast.mcmc._progress import Progress

#: The time for a call, between which the bar moves and Ctrl-C is heard.
_CALL_SECONDS = 0.2
_START_ATTEMPTS = 10


@dataclass(frozen=True)
class Samples:
    #: The structure of what was recorded. Each array has a row for each chain, and in that one for each draw.
    draws: Any
    #: Likewise, under the names that ArviZ knows.
    stats: dict[str, np.ndarray]
    #: Spent on "compile", "tune" and "sample".
    seconds: dict[str, float]
    #: The compiled chains, for `explain()`.
    function: ab.Function


class StartError(ab.Error, ValueError):
    """No start was found at which the log-density and its gradient are finite."""

    def __init__(self, message: str, point: Any = None) -> None:
        super().__init__(message)
        #: The last that was tried.
        self.point = point


class _Driver:
    """Cuts a stretch of draws into calls. Their lengths depend on timing, and the draws do not."""

    def __init__(self, chains: Chains, tune: int, thin: int, progress: Progress) -> None:
        self._chains, self._tune, self._thin, self._progress = chains, tune, thin, progress
        self._most_ticks = 16.0
        self._ticks_a_draw = np.full(len(chains.draws), 8.0)

    def through(self, window: _tuning.Window) -> Iterator[Kept]:
        chains = self._chains
        while (left := window.stop - chains.draws).any():
            # A chain that has finished, or has filled its rows, ticks on for nothing.
            room = chains.rows * (self._thin if window.stop > self._tune else 1)
            to_finish, to_fill = (left * self._ticks_a_draw).max(), room * self._ticks_a_draw[left > 0].min()
            ticks = math.ceil(min(0.6 * to_finish + 4, to_fill, self._most_ticks))
            began, steps = time.perf_counter(), chains.steps
            orders = Orders(ticks, window.stop, self._tune, self._thin, window.averaged_from, 2**window.depth)
            kept = chains.advance(orders)
            made = left - (window.stop - chains.draws)
            self._most_ticks = max(ticks * _CALL_SECONDS / (time.perf_counter() - began), 4)
            self._ticks_a_draw = (chains.steps - steps + self._ticks_a_draw) / (made + 1)
            self._progress.update(chains.draws.mean(), chains.divergences)
            yield kept


class _Rows:
    """Arrays by chain and draw, which calls fill unevenly."""

    def __init__(self, chains: int, draws: int) -> None:
        self._shape = (chains, draws)
        self._filled = np.zeros(chains, np.int64)
        self._arrays: list[np.ndarray] = []

    def add(self, counts: np.ndarray, values: list[np.ndarray]) -> None:
        """Each of `values` has the first chain's rows, then the second's, and so on."""
        self._arrays = self._arrays or [np.empty((*self._shape, *x.shape[1:]), x.dtype) for x in values]
        chains, rows = np.nonzero(np.arange(counts.max()) < counts[:, None])
        for array, x in zip(self._arrays, values, strict=True):
            array[chains, self._filled[chains] + rows] = x
        self._filled = self._filled + counts

    def __len__(self) -> int:
        return int(self._filled.min())

    def arrays(self) -> list[np.ndarray]:
        """The draws that every chain has made."""
        return [array[:, : len(self)] for array in self._arrays]


def _valid(counts: np.ndarray, rows: Any) -> np.ndarray:
    array = np.asarray(rows)[: len(counts)]
    valid: np.ndarray = array[np.arange(array.shape[1]) < counts[:, None]]
    return valid


def _start(chains: Chains, layout: Layout, starts: np.ndarray, again: Callable[[], np.ndarray]) -> np.ndarray:
    """Gives the gradients. Only a chain whose start will not do takes another."""
    for _ in range(_START_ATTEMPTS):
        chains.restart(starts)
        kept = chains.advance(Orders(ticks=1, limit=0, tune=0, thin=1, averaged_from=0, most_leaves=2))
        densities, gradients = np.asarray(kept.reports)[:, 0, 0], np.asarray(kept.gradients)[:, 0]
        is_bad = ~(np.isfinite(densities) & np.isfinite(gradients).all(axis=1))
        if not is_bad.any():
            return gradients
        tried, starts = starts, np.where(is_bad[:, None], again(), starts)
    chain = int(is_bad.argmax())
    fault = f"the log-density is {densities[chain]}"
    if np.isfinite(densities[chain]):
        fault = f"the gradient by {', '.join(layout.names_of(~np.isfinite(gradients[chain])))} is not finite"
    raise StartError(f"sample: {fault} at the start of chain {chain}", layout.unpack(tried[chain]))


def _warm_up(chains: Chains, driver: _Driver, tune: int, depth: int) -> None:
    watched, start = min(len(chains.draws), _tuning.WATCHED_CHAINS), 0
    for window in _tuning.windows(tune, depth):
        rows = _Rows(watched, window.stop - start)
        for kept in driver.through(window):
            counts = np.asarray(kept.count)[:watched]
            if window.ends_with_metric and counts.any():
                rows.add(counts, [_valid(counts, kept.positions), _valid(counts, kept.gradients)])
        if window.ends_with_metric:
            chains.scale = _tuning.next_scale(chains.scale, *rows.arrays())
        start = window.stop


def _recorder(layout: Layout, record: Callable[[Any], Any] | None) -> tuple[Callable[[np.ndarray], Any], Any]:
    """From rows of positions to the leaves of what is recorded, and the structure of those."""
    if record is None:
        return layout.leaves, layout.structure
    rows = ab.matrix("positions", layout.dtype, None, layout.length)
    leaves, structure = flatten(ab.map(lambda row: {"values": record(layout.unpack(row))}, [rows])["values"])
    return ab.function([rows], leaves, device="cpu"), structure


def _check_arguments(counts: dict[str, tuple[Any, int]], target_accept: float, metric: str, depth: int) -> None:
    for name, (value, least) in counts.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"sample: {name} must be an integer of at least {least}, not {value!r}")
    if depth > DEEPEST_TREE:
        raise ValueError(f"sample: max_treedepth is {depth}, but can be at most {DEEPEST_TREE}")
    if not 0 < target_accept < 1:
        raise ValueError(f"sample: target_accept must be between 0 and 1, not {target_accept!r}")
    if metric not in ("diagonal", "dense"):
        raise ValueError(f'sample: metric must be "diagonal" or "dense", not {metric!r}')


def sample(
    log_density: Callable[[Any], ab.Expr],
    initial: Any,
    draws: int = 1000,
    *,
    tune: int = 1000,
    chains: int = 4,
    random_seed: Any = None,
    target_accept: float = 0.8,
    max_treedepth: int = 10,
    metric: Literal["diagonal", "dense"] = "diagonal",
    jitter: float = 1.0,
    thin: int = 1,
    record: Callable[[Any], Any] | None = None,
    progressbar: bool = True,
    **options: Any,
) -> Samples:
    """Draws from a density over unbounded real numbers. Ctrl-C ends the run, and gives the draws so far.

    log_density: from expressions in the structure of `initial` to a scalar. Constant terms may be left out.
    initial: an array or a structure of arrays, or a function from a chain's number to one.
    random_seed: what `np.random.default_rng` takes. The same seed gives the same draws on the same device.
    jitter: each value of a chain's start is moved by up to this much.
    thin: keeps the first of every so many draws.
    record: from the same expressions to a structure, which is kept in their place.
    options: those of `abreast.function`, such as `device`.
    """
    counts = {"draws": (draws, 1), "tune": (tune, 0), "chains": (chains, 1), "thin": (thin, 1)}
    _check_arguments(counts | {"max_treedepth": (max_treedepth, 1)}, target_accept, metric, max_treedepth)
    times = [time.perf_counter()]
    rng = np.random.default_rng(random_seed)
    points = [initial(chain) for chain in range(chains)] if callable(initial) else [initial]
    layout = Layout(points[0])
    centres = np.stack([layout.pack(point) for point in points])

    def jittered() -> np.ndarray:
        return np.asarray(centres + rng.uniform(-jitter, jitter, (chains, layout.length)), layout.dtype)

    def of_vector(position: ab.Expr) -> ab.Expr:
        density = ab.asarray(log_density(layout.unpack(position)))
        if density.ndim != 0:
            raise ab.ShapeError(f"sample: log_density must give a scalar, but its shape is {density.static_shape}")
        return density

    starts, seeds, is_dense = jittered(), rng.integers(2**64, size=chains, dtype=np.uint64), metric == "dense"
    scale = _tuning.first_scale(np.zeros_like(starts), is_dense)
    running = Chains(of_vector, starts, seeds, scale, target_accept, max_treedepth, options)
    recorded, structure = _recorder(layout, record)
    with ThreadPoolExecutor(1) as beside:
        if isinstance(recorded, ab.Function):
            beside.submit(
                recorded.compile, np.broadcast_to(starts[0], (chains * running.rows // 2, layout.length)).copy()
            )
        running.scale = _tuning.first_scale(_start(running, layout, starts, jittered), is_dense)
    times.append(time.perf_counter())

    progress = Progress(tune, draws, progressbar)
    driver, rows = _Driver(running, tune, thin, progress), _Rows(chains, math.ceil(draws / thin))
    try:
        _warm_up(running, driver, tune, max_treedepth)
        times.append(time.perf_counter())
        for kept in driver.through(_tuning.Window(tune + draws, 0, max_treedepth, ends_with_metric=False)):
            if (made := np.asarray(kept.count)).any():
                rows.add(made, [_valid(made, kept.reports), *recorded(_valid(made, kept.positions))])
    except KeyboardInterrupt:
        if len(rows) == 0:
            raise
    finally:
        progress.close()
    times.append(time.perf_counter())

    reports, *leaves = rows.arrays()
    stats: dict[str, np.ndarray] = {
        name: reports[..., k].astype(dtype) for k, (name, dtype) in enumerate(STATISTICS.items())
    }
    stats["tree_depth"] = np.frexp(stats["n_steps"])[1].astype(np.int64)
    seconds = dict(zip(("compile", "tune", "sample"), np.diff(times).tolist(), strict=True))
    return Samples(structure.rebuild(leaves), stats, seconds, running.function)
