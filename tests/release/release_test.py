"""Holds this build to the record of each release. The path of the `abreast` command is in ABREAST_TOOL."""

import gzip
import importlib
import json
import os
import pickle
import subprocess
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from interface import command_flags, python_names, takes_every_call

import abreast as ab

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/passes.txt"))
FUNCTIONS = [path.with_suffix("") for release in RELEASES for path in sorted(release.glob("*.npz"))]

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
every_function = pytest.mark.parametrize("saved", FUNCTIONS, ids=lambda path: f"{path.parent.name}/{path.name}")


@pytest.fixture(autouse=True)
def _private_kernel_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "kernels"))


def contents(saved, suffix):
    plain = saved.with_suffix(suffix)
    return plain.read_bytes() if plain.exists() else gzip.decompress(saved.with_suffix(suffix + ".gz").read_bytes())


def assert_gives_recorded_results(f, saved):
    with np.load(saved.with_suffix(".npz")) as arrays:
        arguments, *calls = (
            [arrays[name] for name in arrays if name.startswith(part)] for part in ("argument", "call_0", "call_1")
        )
    for results in calls:
        for actual, expected in zip(f.call(arguments), results, strict=True):
            rounding = 500 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual.numpy(), expected, rtol=rounding, atol=rounding, strict=True)


@every_function
@pytest.mark.parametrize("device", ["interpreter", "cpu", "cuda"])
def test_a_saved_function_gives_its_results(saved, device, tmp_path):
    if not ab.Device.named(device).available():
        pytest.skip(f"no {device}")
    (tmp_path / "f.ir").write_bytes(contents(saved, ".ir"))
    assert_gives_recorded_results(ab.load_function(tmp_path / "f.ir", device=device), saved)


@every_function
def test_a_pickled_function_gives_its_results_and_pickles_again(saved):
    f = pickle.loads(contents(saved, ".pickle"))
    copy = pickle.loads(pickle.dumps(f))
    assert_gives_recorded_results(f, saved)
    assert_gives_recorded_results(copy, saved)


@every_release
def test_pickles_keep_options_and_names(release):
    f = pickle.loads(contents(release / "options", ".pickle"))
    assert not f.gives_list
    assert f.__getstate__()[3:8] == (["simplify", "pin_extents"], 3, 1, 1 << 20, True)
    with pytest.raises(ab.AssertionError):
        f(x=np.array([3e38], np.float32))
    variables = pickle.loads(contents(release / "updates", ".pickle")).shared_variables()
    assert {variable.name for variable in variables} == {'w "é"', "count"}


@every_release
def test_tensors_and_devices_open(release):
    pickled, device = pickle.loads((release / "tensor_and_device.pickle").read_bytes())
    assert device == ab.Device.cuda(1)
    for tensor in (pickled, ab.load_tensor(release / "tensor.npy")):
        np.testing.assert_array_equal(tensor.numpy(), np.array([[0, 1, 2], [3, 4, 5]], np.int16), strict=True)


@every_release
def test_python_keeps_its_names_and_arguments(release):
    present = python_names(ab)
    for name, overloads in json.loads((release / "python.json").read_text(encoding="utf-8")).items():
        assert name in present
        for old in overloads:
            assert any(takes_every_call(new, old) for new in present[name]), f"{name}({old}) is now {present[name]}"


@every_release
@pytest.mark.parametrize("part", ["", "dask", "pytensor"])
def test_python_exports_its_names(release, part):
    if part:
        pytest.importorskip(part)
        importlib.import_module(f"abreast.{part}")
    for name in json.loads((release / "python.json").read_text(encoding="utf-8")):
        path = name.split(".")
        if (path[0] if path[0] in ("dask", "pytensor") else "") == part:
            assert hasattr(reduce(getattr, path[:-1], ab), path[-1]), name


@pytest.mark.parametrize(
    "new, is_kept",
    [
        ("x, axis=None, *, lower=True, more=0", True),
        ("x, axis=None, lower=True", True),
        ("x, axis=0, *, lower=True", False),
        ("y, axis=None, *, lower=True", False),
        ("x, more=0, axis=None, *, lower=True", False),
        ("x, *, axis=None, lower=True", False),
        ("x, /, axis=None, *, lower=True", False),
        ("x, axis=None, *, lower=True, more", False),
        ("x, axis=None", False),
    ],
)
def test_changed_arguments_are_noticed(new, is_kept):
    assert takes_every_call(new, "x, axis=None, *, lower=True") == is_kept


@every_release
def test_every_pass_can_still_be_switched_off(release):
    names = (release / "passes.txt").read_text(encoding="utf-8").split()
    saved = release / "taps"
    assert_gives_recorded_results(ab.from_text(contents(saved, ".ir").decode(), disabled_passes=names), saved)
    flags = ["--passes", ",".join(names), "--disable", ",".join(names), "--device", "interpreter"]
    subprocess.run([os.environ["ABREAST_TOOL"], "opt", saved.with_suffix(".ir"), *flags], check=True)


@every_release
def test_the_command_keeps_its_flags(release):
    present = command_flags(os.environ["ABREAST_TOOL"])
    for command, flags in json.loads((release / "command.json").read_text(encoding="utf-8")).items():
        assert set(flags) <= set(present[command]), command
