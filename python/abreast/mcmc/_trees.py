"""One tick of a chain: a leapfrog step, and what that means for its tree.

NUTS doubles a trajectory until it turns back. Here its recursion is a stack, and its loops over doublings and over
draws are counters, so a chain is one loop with one gradient in it. Chains that run side by side then never wait for one
another's trees. Points lie in a few slots, which a tree names by number, so that choosing among them copies nothing.

Momenta are whitened: the position moves by `scale` times the momentum, and the kinetic energy is half its square.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import abreast as ab
from abreast._structures import flatten

T = TypeVar("T")

#: For the near edge, the far edge, the proposal, the sample and the new leaf.
SLOTS = 5
#: A rise in energy beyond this is a divergence.
_MOST_ENERGY_ERROR = 1000
#: Weights are summed as they are, so none may overflow.
_MOST_LOG_WEIGHT = 600


class Points(NamedTuple):
    """A row for each slot."""

    positions: ab.Expr
    gradients: ab.Expr
    momenta: ab.Expr


class Stack(NamedTuple):
    """A row for each subtree that awaits its sibling. The far edge stands for the first leaf of the lowest."""

    first_momenta: ab.Expr
    #: Of the leaf before its first, and of all leaves before it.
    earlier_momenta: ab.Expr
    earlier_sums: ab.Expr


class Choice(NamedTuple):
    """A point that is drawn from some leaves, in proportion to their weights."""

    slot: ab.Expr
    density: ab.Expr
    energy: ab.Expr
    total_weight: ab.Expr


class Tree(NamedTuple):
    #: The starting point counts.
    leaves: ab.Expr
    #: The row of the stack for the next leaf.
    level: ab.Expr
    near: ab.Expr
    far: ab.Expr
    direction: ab.Expr
    start_energy: ab.Expr
    acceptance: ab.Expr
    #: Among the leaves of the unfinished doubling, and among all before.
    proposal: Choice
    sample: Choice


class Trajectory(NamedTuple):
    points: Points
    stack: Stack
    momentum_sum: ab.Expr
    tree: Tree


class Outcome(NamedTuple):
    """Why a tree can grow no further."""

    diverged: ab.Expr
    turned: ab.Expr


class Dynamics(NamedTuple):
    log_density: Callable[[ab.Expr], ab.Expr]
    #: A vector, or a matrix for a dense metric.
    scale: ab.Expr
    step_size: ab.Expr

    def leapfrog(
        self, position: ab.Expr, gradient: ab.Expr, momentum: ab.Expr, direction: ab.Expr
    ) -> tuple[ab.Expr, ab.Expr, ab.Expr, ab.Expr]:
        """The next of those three, and the log-density there."""
        times = ab.multiply if self.scale.ndim == 1 else ab.matmul
        step = ab.cast(self.step_size * direction, position.dtype)
        momentum = momentum + step / 2 * times(gradient, self.scale)
        position = position + step * times(self.scale, momentum)
        density, gradient = ab.value_and_grad(self.log_density, position)
        return position, gradient, momentum + step / 2 * times(gradient, self.scale), ab.cast(density, ab.f64)


def either(condition: ab.Expr, if_true: T, if_false: T) -> T:
    """`where`, for each leaf of two structures."""
    (leaves, structure), (others, _) = flatten(if_true), flatten(if_false)
    chosen: T = structure.rebuild([ab.where(condition, a, b) for a, b in zip(leaves, others, strict=True)])
    return chosen


def planted(sample: Choice) -> Tree:
    """A tree of one point, whose momentum is still to be drawn."""
    one, zero = ab.constant(1, ab.i64), ab.constant(0, ab.f64)
    start = sample._replace(total_weight=zero + 1)
    return Tree(one, one, sample.slot, sample.slot, zero + 1, zero, zero, start, start)


def _turns(momentum_sum: ab.Expr, first: ab.Expr, last: ab.Expr) -> ab.Expr:
    return ((momentum_sum * first).sum() <= 0) | ((momentum_sum * last).sum() <= 0)


def _join_subtrees(
    trajectory: Trajectory, tree: Tree, before: ab.Expr, momentum: ab.Expr, total: ab.Expr
) -> tuple[ab.Expr, ab.Expr]:
    """Joins the siblings that the new leaf completes, smallest first, until some turn. Gives their level, and whether.

    Each pair is tested as a whole, and so is each sibling with the nearest leaf of the other.
    """
    stack, is_second = trajectory.stack, tree.leaves & 1

    def join(level: ab.Expr, _: ab.Expr, bits: ab.Expr) -> Any:
        lower = level - 1
        first = ab.where(lower == 0, trajectory.points.momenta[tree.far], stack.first_momenta[lower])
        start, middle = stack.earlier_sums[lower], stack.earlier_sums[level]
        inner_last, inner_first = stack.earlier_momenta[level], stack.first_momenta[level]
        turned = (
            _turns(total - start, first, momentum)
            | _turns(middle - start + inner_first, first, inner_first)
            | _turns(total - middle + inner_last, inner_last, momentum)
        )
        return lower, turned, bits >> 1

    pair = (tree.level - is_second, (is_second == 1) & _turns(before + momentum, before, momentum))
    level, turned, _ = ab.while_loop(
        lambda _, turned, bits: ~turned & (bits & 1 == 1), join, (*pair, is_second * (tree.leaves >> 1)), name="joins"
    )
    return level, turned


def _free_slot(tree: Tree) -> ab.Expr:
    slot = ab.constant(SLOTS - 1, ab.i64)
    for k in reversed(range(SLOTS - 1)):
        is_free = (tree.near != k) & (tree.far != k) & (tree.proposal.slot != k) & (tree.sample.slot != k)
        slot = ab.where(is_free, k, slot)
    return slot


def grow(trajectory: Trajectory, dynamics: Dynamics, rng: ab.RandomStream) -> tuple[Trajectory, Outcome]:
    """Adds a leaf. It overwrites nothing that the tree as it stood still needs, so the new tree may be dropped.

    A step size of zero only evaluates the density at the start, which is then the sample.
    """
    points, stack, momentum_sum, tree = trajectory
    is_first, starts_doubling = tree.leaves == 1, tree.leaves & (tree.leaves - 1) == 0
    # The first leaf of a doubling is always proposed, so its number is free to choose the direction.
    for_leaf, for_doubling = rng.uniform(), rng.uniform()
    reversed_tree = tree._replace(near=tree.far, far=tree.near, direction=-tree.direction)
    tree = either(starts_doubling & (for_leaf < 0.5), reversed_tree, tree)

    fresh = rng.normal(shape=momentum_sum.shape, dtype=momentum_sum.dtype)
    before, start_energy = ab.cond(
        is_first,
        [fresh, (fresh * fresh).sum() / 2 - tree.sample.density],
        [points.momenta[tree.near], tree.start_energy],
    )
    earlier_sum = ab.where(is_first, before, momentum_sum)
    position, gradient, momentum, density = dynamics.leapfrog(
        points.positions[tree.near], points.gradients[tree.near], before, tree.direction
    )
    total = earlier_sum + momentum
    level, turned = _join_subtrees(trajectory, tree, before, momentum, total)

    energy = (momentum * momentum).sum() / 2 - density
    diverged = ~(ab.isfinite(energy) & (energy - start_energy < _MOST_ENERGY_ERROR))
    weight = ab.where(diverged, 0, ab.exp(ab.minimum(start_energy - energy, _MOST_LOG_WEIGHT)))
    leaf = Choice(_free_slot(tree), density, energy, weight)
    doubling_weight = ab.where(starts_doubling, 0, tree.proposal.total_weight) + weight
    proposal = either(starts_doubling | (for_leaf * doubling_weight < weight), leaf, tree.proposal)
    # A finished doubling is favoured over all before it. One that turned within itself counts for nothing.
    doubled = (level == 0) & ~diverged
    sample = tree.sample._replace(energy=ab.where(is_first, start_energy, tree.sample.energy))
    moves = (doubled & (for_doubling * sample.total_weight < doubling_weight)) | (dynamics.step_size == 0)
    tree_weight = sample.total_weight + ab.where(doubled, doubling_weight, 0)

    grown = Trajectory(
        Points(
            points.positions.at[leaf.slot].set(position),
            points.gradients.at[leaf.slot].set(gradient),
            points.momenta.at[tree.near].set(before).at[leaf.slot].set(momentum),
        ),
        Stack(*(rows.at[tree.level].set(x) for rows, x in zip(stack, (momentum, before, earlier_sum), strict=True))),
        total,
        tree._replace(
            leaves=tree.leaves + 1,
            level=level + 1,
            near=leaf.slot,
            start_energy=start_energy,
            acceptance=tree.acceptance + ab.minimum(weight, 1),
            proposal=proposal._replace(total_weight=doubling_weight),
            sample=either(moves, proposal, sample)._replace(total_weight=tree_weight),
        ),
    )
    return grown, Outcome(diverged, turned)
