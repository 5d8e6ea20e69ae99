"""Tries an installed wheel with nothing but NumPy beside it: its libraries, each of its parts, and its command."""

import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np

import abreast as ab

A, x = ab.matrix("A"), ab.vector("x")
f = ab.function(
    [A, x], [ab.eigh(A @ A.T)[0], ab.solve(A, x), ab.scan(lambda a, h: ab.sin(a + h), x, 0.0)], device="cpu"
)
matrix, vector = np.random.default_rng(0).normal(size=(300, 300)), np.linspace(0, 1, 300)
values, solution, series = f(matrix, vector)
assert np.allclose(values, np.linalg.eigvalsh(matrix @ matrix.T))
assert np.allclose(matrix @ solution, vector)
assert np.allclose(series[1:], np.sin(vector[1:] + series[:-1]))

home = Path(ab.__file__).resolve().parents[1]
ours = re.findall(
    r"(?m) (/.*/lib[^/]*(?:LLVM|tbb|sleef|blas|lapack|fmt|xxhash).*)$", Path("/proc/self/maps").read_text()
)
assert ours
assert all(Path(library).is_relative_to(home) for library in ours), ours
assert any("licenses" in file.parts and "llvm" in file.name for file in metadata.files("abreast"))

with tempfile.TemporaryDirectory() as folder:
    ab.save(ab.function([x], ab.exp(x).sum()), f"{folder}/f.ir")
    np.save(f"{folder}/x.npy", np.zeros(3))

    def command(*arguments):
        program = Path(sys.executable).with_name("abreast")
        return subprocess.run([program, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout

    assert command("run", "f.ir", "x.npy", "-d", "cpu") == "f64 (): 3\n"
    command("export", "f.ir", "-o", "total")
    assert Path(folder, "libtotal.a").exists()
    print(command("doctor"))
