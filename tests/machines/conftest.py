"""Other people's machines, made of the libraries in stand_ins/. A process on one sees no real library of NVIDIA's."""

import functools
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent / "stand_ins"
ARCHITECTURES = {
    "12.4": "50,60,70,75,80,86,89,90",
    "12.8": "50,60,70,75,80,86,89,90,100,120",
    "13.0": "75,80,90,100,120",
}


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    @functools.cache
    def library(source, name, *flags):
        path = tmp_path_factory.mktemp("library") / name
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags, SOURCES / source, "-o", path]
        subprocess.run(command, check=True)
        return path

    return library


class Machine:
    def __init__(self, root, build):
        self.root, self.build = root, build
        self.packages = root / "venv/lib/python3.11/site-packages"
        unwanted = ("ABREAST_", "VIRTUAL_ENV")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)} | {
            "LD_AUDIT": str(build("seal.c", "seal.so")),
            "LD_LIBRARY_PATH": f"{root}/system:{os.environ.get('LD_LIBRARY_PATH', '')}",
            "CUDA_HOME": f"{root}/home",
            "PYTHONPATH": f"{os.environ.get('PYTHONPATH', '')}:{self.packages}",
            "STAND_IN_ROOT": str(root),
            "ABREAST_CACHE_SIZE": "0",
            # So that placement is the same on any host.
            "ABREAST_THREADS": "1",
        }

    def add(self, library, folder):
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder)

    def install_driver(self, cuda="13.0", gpus=(90,), f64=2, free=1 << 32, contexts=True):
        self.add(self.build("driver.c", "libcuda.so.1"), self.root / "system")
        major, minor = map(int, cuda.split("."))
        self.environment |= {
            "STAND_IN_CUDA": str(1000 * major + 10 * minor),
            "STAND_IN_GPUS": " ".join(map(str, gpus)),
            "STAND_IN_F64": str(f64),
            "STAND_IN_FREE": str(free),
        } | ({} if contexts else {"STAND_IN_NO_CONTEXT": "1"})

    def install_cuda(self, version="13.0", place="system", blas=True):
        """`place` is "system", on the loader's path; "home", which is CUDA_HOME; or "wheels"."""
        major, minor = map(int, version.split("."))
        flags = (f"-DMAJOR={major}", f"-DMINOR={minor}", f"-DARCHITECTURES={ARCHITECTURES[version]}")
        files = [
            ("cuda_nvrtc", "nvrtc.c", f"libnvrtc.so.{major}"),
            ("cuda_nvrtc", "algebra.c", f"libnvrtc-builtins.so.{version}"),
            ("cusolver", "algebra.c", f"libcusolver.so.{major - 1}"),
        ] + [("cublas", "algebra.c", f"libcublas.so.{major}")] * blas
        for wheel, source, name in files:
            wheel_folder = self.packages / "nvidia" / ("cu13" if major == 13 else wheel) / "lib"
            folder = {"system": self.root / "system", "home": self.root / "home/lib64", "wheels": wheel_folder}[place]
            self.add(self.build(source, name, *flags), folder)

    def run(self, *command):
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, *parts):
        return self.run(sys.executable, "-c", "\n".join(map(textwrap.dedent, parts)))

    def doctor(self):
        """Its rows, by subject."""
        return {row[:14].strip(): row[14:] for row in self.run(os.environ["ABREAST_TOOL"], "doctor").splitlines()}


@pytest.fixture
def machine(tmp_path, build):
    return Machine(tmp_path, build)
