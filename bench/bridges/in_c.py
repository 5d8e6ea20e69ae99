import ctypes
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import abreast as ab
from bench.bridges.common import Figures, check_same, least_seconds
from examples import kalman_layer as example

_CALLER = """
#include "filter.h"
int repeat(int64_t calls, const int64_t* n, float** x, float* result, void* workspace, int64_t bytes) {
  int code = 0;
  while (calls--) {
    code |= filter_call(n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], x[0], x[1], x[2], x[3],
                        result, workspace, bytes);
  }
  return code;
}
"""


def figures(device: str, series: int) -> Figures:
    """On one CPU thread whatever the device, with the first two sizes as examples."""
    readings, (_, *parameters) = example.data(series)
    inputs = [ab.tensor(f"x{k}", ab.f32, [None] * x.ndim) for k, x in enumerate([readings, *parameters])]
    f = ab.function(inputs, [example.kalman_layer(*inputs)], device="cpu", threads=1)
    sizes = {"one step": readings[:1, :1], "all series": readings, "other lengths": readings[: series // 8, :100]}
    calls = {name: [np.ascontiguousarray(x), *parameters] for name, x in sizes.items()}
    with tempfile.TemporaryDirectory() as folder:
        ab.export_function(f, Path(folder, "filter"), examples=list(calls.values())[:2])
        Path(folder, "caller.c").write_text(_CALLER)
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "caller.c", "libfilter.a", "-lm"], cwd=folder, check=True)
        library = ctypes.CDLL(f"{folder}/a.out")
    for name, arguments in calls.items():
        yield f"{name}, compiled", ab.time_calls(f, arguments, 50).least
        yield f"{name}, exported", _time_exported(library, arguments, f(*arguments))


def _time_exported(library: ctypes.CDLL, arguments: list[np.ndarray], expected: Any) -> float:
    lengths, sizes = np.array([n for x in arguments for n in x.shape]), np.zeros(2, np.int64)
    assert library.filter_measure(*map(ctypes.c_int64, lengths), sizes.ctypes) == 0
    workspace, result = np.empty(sizes[0], np.uint8), np.empty(sizes[1], np.float32)
    addresses, count = np.array([x.ctypes.data for x in arguments]), max(10_000 // arguments[0].size, 1)
    memory = [x.ctypes for x in (lengths, addresses, result, workspace)]
    seconds = least_seconds(lambda: library.repeat(ctypes.c_int64(count), *memory, ctypes.c_int64(sizes[0])), bool)
    check_same([result], expected)
    return seconds / count
