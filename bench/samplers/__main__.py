"""Samples each model with each contender, in a fresh process with empty caches, and compares their posteriors."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np

from bench.samplers.contenders import CONTENDERS
from bench.samplers.models import MODELS

#: Means must agree within so many of their standard errors.
MOST_ERRORS = 6

Figures = dict[str, Any]


def _run(model: str, contender: str, options: argparse.Namespace) -> Figures | None:
    setting = [options.device, options.chains, options.tune, options.draws]
    command = [sys.executable, "-m", "bench.samplers.contenders", model, contender, *map(str, setting)]
    with tempfile.TemporaryDirectory() as cache:
        caches = {"ABREAST_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        try:
            run = subprocess.run(
                command, env=os.environ | caches, capture_output=True, text=True, timeout=options.limit
            )
        except subprocess.TimeoutExpired:
            print(f"{model}, {contender}: not finished in {options.limit} s", file=sys.stderr)
            return None
    if run.returncode != 0:
        print(f"{model}, {contender}: {run.stderr[-500:]}", file=sys.stderr)
        return None
    figures: Figures = json.loads(run.stdout.splitlines()[-1])
    return figures | {"rate": min(figures["sizes"]) / figures["seconds"]}


def _disagree(a: Figures, b: Figures) -> bool:
    variance = sum(np.square(x["deviations"]) / x["sizes"] for x in (a, b))
    return not np.all(np.abs(np.subtract(a["means"], b["means"])) < MOST_ERRORS * np.sqrt(variance))


def _cell(figures: Figures | None) -> str:
    if figures is None:
        return "none"
    return f"{figures['rate']:,.0f} ({figures['total'] - figures['seconds']:.1f} + {figures['seconds']:.2f} s)"


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench samplers", description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--chains", type=int, help="by default 4 on the CPU and 1,024 on a GPU")
    parser.add_argument("--tune", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--peers", nargs="*", choices=list(CONTENDERS)[1:], help="the first sets the speedup")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for one run")
    options = parser.parse_args()
    is_gpu = options.device == "cuda"
    options.chains = options.chains or (1024 if is_gpu else 4)
    peers = options.peers if options.peers is not None else ["numpyro"] if is_gpu else list(CONTENDERS)[1:]

    print("Least bulk ESS a second (compiling + sampling)\n")
    print(f"| Model | {' | '.join(['abreast', *peers])} | Speedup | From model to result |")
    print("|---" * (len(peers) + 4) + "|")
    speedups, has_failed = [], False
    for model in options.models or MODELS:
        ours, *theirs = (_run(model, contender, options) for contender in ["abreast", *peers])
        cells = [model, *map(_cell, [ours, *theirs])]
        if ours and theirs and theirs[0] and peers[0] != "nutpie+abreast":
            speedups.append(ours["rate"] / theirs[0]["rate"])
            quickest = min(x["total"] for peer, x in zip(peers, theirs, strict=True) if x and peer != "nutpie+abreast")
            cells += [f"{speedups[-1]:.2f}x", f"{quickest / ours['total']:.2f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)
        differing = [peer for peer, x in zip(peers, theirs, strict=True) if ours and x and _disagree(ours, x)]
        if differing:
            print(f"{model}: the means differ from those of {', '.join(differing)}", file=sys.stderr)
        has_failed |= ours is None or bool(differing)
    if speedups:
        print(f"\nThe geometric mean of the speedups is {statistics.geometric_mean(speedups):.2f}.")
    return int(has_failed)


sys.exit(main())
