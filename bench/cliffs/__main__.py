"""Sweeps families of programs, and reports where time outgrows work, or a forced choice beats the compiler's."""

import argparse
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import abreast as ab

from .families import FAMILIES
from .report import report
from .sweeps import Sweep, run
from .variants import VARIANTS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench cliffs", description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES), metavar="NAME")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--rivals", nargs="*", choices=["schedules", "passes"], default=["schedules"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--growth", type=float, default=1.3, help="from one size to the next (default: 1.3)")
    parser.add_argument("--jobs", type=int, default=1, help="sweeps that compile at once; keep it 1 for the CPU")
    parser.add_argument("--json", type=Path, help="save every point here, as a line of JSON")
    options = parser.parse_args()
    if not options.growth > 1:
        parser.error("--growth must be greater than 1")
    return options


def main() -> int:
    options = parse()
    sweeps = [
        Sweep(family, variant, size)
        for variant in options.variants
        for family in options.families
        for size in FAMILIES[family].sizes
    ]
    context = multiprocessing.get_context("spawn")
    finished = []
    with context.Manager() as manager, ProcessPoolExecutor(options.jobs, context) as pool:
        turn = manager.Lock()
        futures = [pool.submit(run, sweep, options.device, options.growth, options.rivals, turn) for sweep in sweeps]
        for sweep, future in zip(sweeps, futures, strict=True):
            try:
                finished.append(future.result())
            except ab.Error as error:
                print(f"{sweep} failed: {error}", file=sys.stderr)
            if options.json:
                options.json.write_text("".join(f"{json.dumps(asdict(p))}\n" for points in finished for p in points))
    print(*report(finished), sep="\n")
    return int(len(finished) < len(sweeps))


if __name__ == "__main__":
    sys.exit(main())
