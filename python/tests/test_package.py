"""The package as a user meets it: the manual's samples, the type stubs, and a library that is missing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import abreast as ab

ROOT = Path(__file__).parents[2]
GRAM_SUMS = "[0.75       0.71428571 0.85714286]\n"


def samples_of(page):
    """Each block sees what those before it on its page defined."""
    return "".join(re.findall(r"(?ms)^```python\n(.*?)^```$", (ROOT / page).read_text(encoding="utf-8")))


def python(*arguments, folder, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "page, printed",
    [
        ("README.md", GRAM_SUMS),
        ("docs/python.md", "[1 2 3 5 8]\n"),
        ("docs/pytensor.md", GRAM_SUMS),
        ("docs/pymc.md", "(4, 1000, 2)\n"),
    ],
)
def test_the_manuals_samples_run(page, printed, tmp_path):
    run = python("-c", samples_of(page), folder=tmp_path)
    assert run.returncode == 0, run.stderr
    assert printed in run.stdout


def test_the_stubs_accept_the_manual_and_catch_a_mistake(tmp_path):
    program = samples_of("docs/python.md") + 'ab.vector("x").sum(keepdims="yes")\n'
    (tmp_path / "user.py").write_text(program, encoding="utf-8")
    run = python("-m", "mypy", "--ignore-missing-imports", "--no-error-summary", "user.py", folder=tmp_path)
    assert re.fullmatch(r'user.py:\d+: error: Argument "keepdims" .*\n', run.stdout), run.stdout + run.stderr


def test_a_missing_library_is_named_with_its_package(tmp_path):
    # A copy of the package, whose module asks for a library that no system has in place of Abreast's own.
    package = Path(shutil.copytree(Path(ab.__file__).parent, tmp_path / "abreast"))
    module = package / Path(ab._core.__file__).name
    module.write_bytes(module.read_bytes().replace(b"libabreast.so\0", b"libtbb.so.999\0"))
    run = python("-c", "import abreast", folder=tmp_path, PYTHONPATH=str(tmp_path))
    assert run.stderr.endswith(
        "ImportError: abreast needs the system library libtbb.so.999, which cannot be loaded. "
        "On Debian or Ubuntu: sudo apt-get install libtbb999\n"
    )
