"""Measures the figures that cost/machine.cpp holds, as generated kernels meet them on one device."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

import abreast as ab
from abreast import Expr

# The unit of time: on both kinds of machine, a multiply-add in f32 waits so many cycles for the one before.
CYCLES_A_MULTIPLY_ADD = 4
LINKS = 32
LINE, KIB, MIB = 128, 1 << 10, 1 << 20


@dataclass(frozen=True)
class Machine:
    """Each of the three `bytes` lies well within a level of memory, and well beyond the one before."""

    device: str
    processors: int
    lanes: int
    near_bytes: int
    far_bytes: int
    memory_bytes: int

    def seconds(self, program: Callable[..., Any], *arrays: Any, schedule: Any = "thread") -> float:
        """The least time that a call spends in its kernels."""
        arguments = [ab.Tensor(np.asarray(array)).to(self.device) for array in arrays]
        inputs = [ab.tensor(f"x{k}", a.dtype, a.shape) for k, a in enumerate(arguments)]
        as_written = sorted({"parallelise", "speculate"} & set(ab.pass_names()))
        function = ab.function(
            inputs, [program(*inputs)], device=self.device, schedule=schedule, threads=1, disabled_passes=as_written
        )
        times = []
        for _ in range(5):
            with ab.Profiler() as profiler:
                function.call(arguments)[0].wait()
            times.append(sum(event.seconds for event in profiler.events() if event.name.startswith("kernel")))
        return min(times)

    def trip(self, step: Callable[..., Expr], start: Any, *others: Any, trips: int, schedule: str = "thread") -> float:
        """The seconds that one more trip adds to a loop, of which each row of `start` has its own."""

        def loops(count: int) -> float:
            def program(rows: Expr, *shared: Expr) -> Any:
                return ab.map(lambda row: ab.foldl(lambda x: step(x, *shared), None, row, n_steps=count), rows)

            return self.seconds(program, start, *others, schedule=schedule)

        return (loops(2 * trips) - loops(trips)) / trips


def chain(x: Expr) -> Expr:
    return reduce(lambda y, _: y * y - 1.5, range(LINKS), x)


def greatest(x: Expr, terms: Expr) -> Expr:
    return (x * terms).max()


def tour(size: int) -> NDArray[np.uint32]:
    """For the first entry of each line of a table, that of the next line in a random round of them all."""
    order = LINE // 4 * np.random.default_rng(0).permutation(size // LINE)
    table = np.zeros(size // 4, np.uint32)
    table[order] = np.roll(order, 1)
    return table


def measure(machine: Machine) -> Iterator[tuple[str, float]]:
    link = machine.trip(chain, np.zeros(1, np.float32), trips=2000) / LINKS
    clock = CYCLES_A_MULTIPLY_ADD / link
    yield "cycles_a_second", clock
    yield "wide_latency", clock * machine.trip(chain, np.zeros(1), trips=2000) / LINKS
    yield "launch", clock * machine.seconds(lambda x: x + 1, np.zeros(1))

    def load(size: int) -> float:
        # Each processor takes its own stretch of the round. Together they leave no cache what it could not hold.
        lines = size // LINE
        starts = LINE // 4 * np.arange(0, lines, max(lines // machine.processors, 1), dtype=np.uint32)
        walkers = starts if size == machine.memory_bytes else starts[:1]
        trips = max(lines // len(walkers) // 2, 4096)
        return clock * machine.trip(lambda i, table: table[i], walkers, tour(size), trips=trips, schedule="warp")

    near, far, distant = map(load, (machine.near_bytes, machine.far_bytes, machine.memory_bytes))
    yield "load_latency", near
    yield "miss", far - near
    yield "far_miss", distant - far

    terms = np.zeros(32, np.float32)
    combining = machine.trip(greatest, np.zeros(1, np.float32), terms, trips=2000, schedule="warp")
    yield "shuffle_latency", clock * combining / np.log2(machine.lanes)

    warps, chains = 256, 6
    states = np.zeros((warps * machine.lanes * machine.processors, chains), np.float32)
    yield "instructions", warps * chains * LINKS / (clock * machine.trip(chain, states, trips=100))

    def bytes_a_cycle(size: int, seconds: float) -> float:
        return size / (clock * seconds * machine.processors)

    rows = 8 * machine.processors
    table = np.ones(machine.far_bytes // 4, np.float32)
    passing = machine.trip(greatest, np.arange(rows, dtype=np.float32), table, trips=2, schedule="block")
    yield "fetched_bytes", bytes_a_cycle(rows * table.nbytes, passing)

    large = np.ones(machine.memory_bytes // 4, np.float32)
    yield "memory_bytes", bytes_a_cycle(large.nbytes, machine.seconds(ab.sum, large, schedule="automatic"))
    filling = machine.seconds(lambda x: x + ab.zeros(large.shape, "float32"), np.float32(1))
    yield "stored_bytes", bytes_a_cycle(large.nbytes, filling)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench calibrate", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--processors", type=int, default=132, help="a GPU's, as `abreast doctor` gives them")
    parser.add_argument("--lanes", type=int, default=16, help="of f32, in a CPU's vector (default: 16)")
    options = parser.parse_args()
    if options.device == "cuda":
        machine = Machine("cuda", options.processors, 32, 16 * KIB, 2 * MIB, 512 * MIB)
    else:
        machine = Machine("cpu", 1, options.lanes, 16 * KIB, 512 * KIB, 256 * MIB)
    for name, value in measure(machine):
        print(f"{name:16} {value:.3g}", flush=True)


if __name__ == "__main__":
    main()
