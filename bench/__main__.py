"""Runs every contender on the same data and device, checks the results, and compares the times with the targets."""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatchcase
from pathlib import Path

from bench import chart, page, report
from bench.results import Run, by_machine
from bench.runner import Runner
from bench.workers import CONTENDERS, Contender, Worker, find_contender, worker_environment
from bench.workloads import Scale, Workload, workloads

CORES = len(os.sched_getaffinity(0))


def _absolute(text: str) -> Path:
    return Path(text).resolve()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="a name, a group such as sweep/solve, or a glob (default: all)")
    add("--skip", action="append", default=[], metavar="WORKLOAD", help="leave these out; may be repeated")
    add("--list", action="store_true", help="list the workloads, and run nothing")
    add("--contenders", metavar="A,B", help=f"any of {','.join(CONTENDERS)} (default: all that are installed)")
    add("--device", choices=("cpu", "cuda"), default="cuda" if shutil.which("nvidia-smi") else "cpu")
    add("--quick", action="store_true", help="tiny sizes: checks the results, but the times mean nothing")
    add("--slow-loops", action="store_true", help="on the GPU, also run the peers' step-by-step forms")
    add("--budget", type=float, metavar="SECONDS", help="for timing each case (default: 0.05 on a GPU, else 0.5)")
    add("--timeout", type=float, default=90, metavar="SECONDS", help="ends a worker that is silent for this long")
    add("--jobs", type=int, help="processes compiling at once for each of Abreast and JAX; 1 overlaps nothing")
    add("--programs", type=_absolute, default="build/release/bench", metavar="DIR", help="holds the C++ programs")
    add("--cache", type=_absolute, metavar="DIR", help="keep compilers' caches here (default: they start empty)")
    add("--dump", type=_absolute, metavar="DIR", help="write each workload's explanation, graph and kernels here")
    add("--json", type=_absolute, metavar="FILE", help="save every measurement here")
    add("--markdown", type=Path, metavar="FILE", help="write the tables here, and the chart beside them as an SVG")
    add("--load", type=Path, action="append", metavar="FILE", help="report on this saved run; may be repeated")
    add("--keep", type=Path, metavar="DIR", help="copy each loaded run here, with only what the tables need")
    return parser


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")


def _chosen_workloads(flags: argparse.Namespace) -> list[Workload]:
    known = workloads(Scale(flags.device, flags.quick))
    for pattern in flags.names + flags.skip:
        if not any(_matches(workload.name, pattern) for workload in known):
            raise ValueError(f"no workload matches '{pattern}'; --list shows them")

    def named(workload: Workload, patterns: list[str]) -> bool:
        return any(_matches(workload.name, pattern) for pattern in patterns)

    return [each for each in known if named(each, flags.names or ["*"]) and not named(each, flags.skip)]


def _chosen_contenders(flags: argparse.Namespace) -> list[Contender]:
    chosen = []
    for name in dict.fromkeys(map(str.strip, flags.contenders.split(",")) if flags.contenders else CONTENDERS):
        if name not in CONTENDERS:
            raise ValueError(f"unknown contender '{name}'; there are {', '.join(CONTENDERS)}")
        if contender := find_contender(name, flags.device, flags.programs, flags.dump):
            chosen.append(contender)
        elif flags.contenders:
            raise ValueError(f"contender '{name}' is not installed for {flags.device} in {sys.executable}")
    return chosen


def _hardware(device: str) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{model[1] if model else platform.machine()}, {CORES} cores"
    if device == "cpu":
        return processor
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return f"{subprocess.check_output(query, text=True).strip().replace(', ', ', driver ')}; {processor}"


def _measure(flags: argparse.Namespace, chosen: list[Workload], contenders: list[Contender], folder: Path) -> Run:
    on_gpu = flags.device == "cuda"
    jobs = max(1, flags.jobs or (min(3, CORES // 4) if on_gpu else 1))
    budget = flags.budget or (0.001 if flags.quick else 0.05 if on_gpu else 0.5)
    environment = worker_environment(flags.device, flags.cache or folder)
    workers = [
        Worker(contender, folder, environment, flags.timeout)
        for contender in contenders
        for _ in range(jobs if contender.replicated else 1)
    ]
    setting = {
        "device": flags.device,
        "hardware": _hardware(flags.device),
        "sizes": "quick" if flags.quick else "full" if on_gpu else "reduced for the CPU",
        "compiling": f"{'kept' if flags.cache else 'empty'} caches, {'overlapped' if jobs > 1 else 'one at a time'}",
    }
    run = Run(setting, [])
    print(f"{setting['hardware']}; contenders: {', '.join(each.name for each in contenders)}\n{report.heading()}")
    try:
        for result in Runner(workers, folder, flags.device, jobs, budget, flags.slow_loops or not on_gpu).run(chosen):
            run.results.append(result)
            setting |= {worker.contender.name: worker.version for worker in workers if worker.version}
            print(report.row(result), flush=True)
            if flags.json:
                run.save(flags.json)
    finally:
        for worker in workers:
            worker.stop()
    return run


def _publish(runs: list[Run], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = path.with_suffix(".svg")
    chart.draw(runs, picture)
    path.write_text(page.markdown(runs, picture.name))
    print(f"Wrote {path} and {picture}.")


def _keep(runs: list[Run], paths: list[Path]) -> None:
    if len(set(paths)) < len(paths):
        raise ValueError("--keep needs the loaded files to have different names")
    for run, path in zip(runs, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        page.trimmed(run).save(path)


def main() -> int:
    flags, started = _parser().parse_intermixed_args(), time.monotonic()
    if flags.load:
        if not flags.markdown:
            raise ValueError("--load needs --markdown FILE")
        runs = [Run.load(path) for path in flags.load]
        _publish(by_machine(runs), flags.markdown)
        if flags.keep:
            _keep(runs, [flags.keep / path.name for path in flags.load])
        return 0
    if flags.keep:
        raise ValueError("--keep needs --load FILE")
    chosen = _chosen_workloads(flags)
    if flags.list:
        print(*(workload.name for workload in chosen), sep="\n")
        return 0
    contenders = _chosen_contenders(flags)
    for folder in filter(None, (flags.dump, flags.cache, flags.json and flags.json.parent)):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="abreast-bench-", ignore_cleanup_errors=True) as scratch:
        run = _measure(flags, chosen, contenders, Path(scratch))
    print(f"\n{report.summary(run)}\nThe run took {time.monotonic() - started:.0f} s.")
    if flags.markdown:
        _publish([run], flags.markdown)
    return int(any(result.failures for result in run.results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
