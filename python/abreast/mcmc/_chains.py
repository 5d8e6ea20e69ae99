"""Chains as one compiled function, each call of which takes them all through some ticks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import abreast as ab
from abreast._structures import flatten
from abreast.mcmc._trees import SLOTS, Choice, Dynamics, Outcome, Points, Stack, Trajectory, Tree, either, grow, planted

#: The columns of a draw's report.
STATISTICS: dict[str, type] = {
    "lp": np.float64,
    "energy": np.float64,
    "energy_error": np.float64,
    "step_size": np.float64,
    "acceptance_rate": np.float64,
    "n_steps": np.int64,
    "diverging": np.bool_,
    "reached_max_treedepth": np.bool_,
}
DEEPEST_TREE = 20
#: A call keeps about so many values, and from 2 to 256 draws of a chain.
_KEPT_VALUES = 1 << 21


class Orders(NamedTuple):
    """What a call is to do. Draws are counted from the first of the warm-up."""

    ticks: Any
    #: A chain waits once it has made so many draws.
    limit: Any
    tune: Any
    thin: Any
    #: The draw at which the step size began to be averaged.
    averaged_from: Any
    most_leaves: Any


class Pace(NamedTuple):
    """The step size, and the states of Nesterov's dual averaging."""

    step_size: ab.Expr
    centre: ab.Expr
    mean_error: ab.Expr
    mean_log_step: ab.Expr

    def adapted(self, error: ab.Expr, count: ab.Expr, is_last: ab.Expr) -> "Pace":
        centre = ab.where(count == 1, ab.log(2 * self.step_size), self.centre)
        mean_error = ab.where(count == 1, 0, self.mean_error)
        mean_error += (error - mean_error) / (count + 10)
        log_step = centre - ab.sqrt(count) / 0.05 * mean_error
        mean = self.mean_log_step + (log_step - self.mean_log_step) * count**-0.75
        return Pace(ab.exp(ab.clip(ab.where(is_last, mean, log_step), -700, 700)), centre, mean_error, mean)


class Chain(NamedTuple):
    trajectory: Trajectory
    pace: Pace
    #: -1 until its start has been evaluated.
    draws: ab.Expr
    divergences: ab.Expr
    #: The ticks in which it was not waiting.
    steps: ab.Expr


class Kept(NamedTuple):
    """A call's draws. Every tick writes the next row, and a finished draw then moves on from it."""

    count: Any
    positions: Any
    gradients: Any
    reports: Any


def _report(tree: Tree, outcome: Outcome, step_size: ab.Expr, is_full: ab.Expr) -> ab.Expr:
    steps, sample = tree.leaves - 1, tree.sample
    is_cut = is_full & ~outcome.diverged & ~outcome.turned
    columns = [sample.density, sample.energy, sample.energy - tree.start_energy, step_size, tree.acceptance / steps]
    return ab.stack([ab.cast(x, ab.f64) for x in (*columns, steps, outcome.diverged, is_cut)])


class _Program(NamedTuple):
    log_density: Callable[[ab.Expr], ab.Expr]
    scale: ab.Expr
    target_accept: ab.Expr
    orders: Orders
    rows: int

    def tick(self, seed: ab.Expr, chain: Chain, kept: Kept) -> tuple[Chain, Kept]:
        orders, old_tree, has_begun = self.orders, chain.trajectory.tree, chain.draws >= 0
        rng = ab.RandomStream(seed, (chain.draws + 1 << DEEPEST_TREE) + old_tree.leaves, by_step=False)
        dynamics = Dynamics(self.log_density, self.scale, chain.pace.step_size * has_begun)
        trajectory, outcome = grow(chain.trajectory, dynamics, rng)
        tree = trajectory.tree

        is_active = (chain.draws < orders.limit) & (kept.count < self.rows)
        is_full = tree.leaves >= orders.most_leaves
        ends = is_active & (outcome.diverged | outcome.turned | is_full | ~has_begun)
        error = self.target_accept - tree.acceptance / old_tree.leaves
        count = ab.cast(chain.draws - orders.averaged_from + 1, ab.f64)
        adapted = chain.pace.adapted(error, count, is_last=chain.draws + 1 == orders.tune)
        is_tuning = chain.draws < orders.tune
        later = Chain(
            trajectory._replace(tree=either(ends, planted(tree.sample), either(is_active, tree, old_tree))),
            Pace(*ab.cond(ends & has_begun & is_tuning, adapted, chain.pace)),
            chain.draws + ends,
            chain.divergences + (ends & outcome.diverged & ~is_tuning),
            chain.steps + is_active,
        )
        return later, Kept(
            kept.count + (ends & (is_tuning | ((chain.draws - orders.tune) % orders.thin == 0))),
            kept.positions.at[kept.count].set(trajectory.points.positions[tree.sample.slot]),
            kept.gradients.at[kept.count].set(trajectory.points.gradients[tree.sample.slot]),
            kept.reports.at[kept.count].set(_report(tree, outcome, chain.pace.step_size, is_full)),
        )

    def run(self, seed: ab.Expr, chain: Chain) -> Any:
        rows = ab.zeros([self.rows + 1, self.scale.shape[0]], self.scale.dtype)
        kept = Kept(ab.constant(0, ab.i64), rows, rows, ab.zeros([self.rows + 1, len(STATISTICS)]))
        return ab.foldl(
            lambda chain, kept: self.tick(seed, chain, kept), [], [chain, kept], n_steps=self.orders.ticks, name="ticks"
        )


def _unstarted(starts: np.ndarray, depth: int) -> Chain:
    """Of arrays, with a row for each chain."""
    chains, length = starts.shape

    def each(value: float, *shape: int, dtype: Any = None) -> Any:
        return np.full((chains, *shape), value, dtype)

    slots, levels = each(0, SLOTS, length, dtype=starts.dtype), each(0, depth + 1, length, dtype=starts.dtype)
    start = Choice(each(0), each(0.0), each(0.0), each(1.0))
    tree = Tree(each(1), each(1), each(0), each(0), each(1.0), each(0.0), each(0.0), start, start)
    trajectory = Trajectory(
        Points(slots + starts[:, None], slots, slots), Stack(*[levels] * 3), slots[:, 0].copy(), tree
    )
    return Chain(trajectory, Pace(each(0.25), each(0.0), each(0.0), each(0.0)), each(-1), each(0), each(0))


class Chains:
    """Their states stay on the device between calls."""

    def __init__(
        self,
        log_density: Callable[[ab.Expr], ab.Expr],
        starts: np.ndarray,
        seeds: np.ndarray,
        scale: np.ndarray,
        target_accept: float,
        depth: int,
        options: dict[str, Any],
    ) -> None:
        self.scale = scale
        self._seeds, self._target_accept, self._depth = seeds, target_accept, depth
        self.rows = int(np.clip(_KEPT_VALUES // starts.size, 2, 256))
        self.restart(starts)
        values, self._structure = flatten(self._state)
        states = [
            ab.tensor(name, x.dtype, x.shape) for x, name in zip(values, self._structure.paths("chain"), strict=True)
        ]
        inputs = [
            ab.vector("seeds", ab.u64, len(seeds)),
            ab.tensor("scale", scale.dtype, scale.shape),
            ab.scalar("target_accept"),
            # As elements they are data, so one plan serves every number of ticks.
            ab.vector("orders", ab.i64, len(Orders._fields)),
        ]
        program = _Program(log_density, inputs[1], inputs[2], Orders(*inputs[3]), self.rows)
        results = ab.map(program.run, [inputs[0], self._structure.rebuild(states)], name="chains")
        self.function = ab.function([*inputs, *states], flatten(results)[0], **options)

    def restart(self, starts: np.ndarray) -> None:
        self._state = _unstarted(starts, self._depth)

    @property
    def draws(self) -> np.ndarray:
        return np.asarray(self._state.draws)

    @property
    def steps(self) -> np.ndarray:
        return np.asarray(self._state.steps)

    @property
    def divergences(self) -> int:
        return int(np.asarray(self._state.divergences).sum())

    def advance(self, orders: Orders) -> Kept:
        """Gives Tensors, so that only what is read leaves the device."""
        arguments: list[Any] = [
            self._seeds,
            self.scale,
            self._target_accept,
            np.array(orders),
            *flatten(self._state)[0],
        ]
        results = iter(self.function.call(arguments))
        self._state = self._structure.rebuild(results)
        return Kept(*results)
