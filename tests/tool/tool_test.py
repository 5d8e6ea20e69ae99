"""Runs the `abreast` command, whose path is in ABREAST_TOOL, on files that NumPy writes and reads."""

import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

RECURRENCE = Path(__file__).parents[1] / "parsers/seeds/ir_text/recurrence.ir"
ARGUMENTS = [RECURRENCE, "x.npy", "a.npy"]


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ABREAST_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ABREAST_CACHE_SIZE", "16M")
    np.save("x.npy", np.array([1.0, 2.0, 3.0]))
    np.save("a.npy", np.float64(2))


def tool(*arguments, status=0):
    done = subprocess.run([os.environ["ABREAST_TOOL"], *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def needs_cpu():
    if "CPU compiler  missing" in tool("doctor"):
        pytest.skip("no CPU back end")


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version=version)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("code", "name", "order", "version"),
    [
        ("?", "bool", "F", 3),
        ("u1", "u8", "C", 1),
        (">i2", "i16", "F", 2),
        ("<u8", "u64", "C", 3),
        (">f4", "f32", "C", 1),
        (">f8", "f64", "F", 1),
    ],
)
def test_tensors_pass_through_as_numpy_wrote_them(code, name, order, version):
    array = np.asarray(np.arange(24).reshape(2, 3, 4), dtype=code, order=order)
    Path("in.npy").write_bytes(npy_bytes(array, (version, 0)))
    Path("same.ir").write_bytes(f"\ufeffabreast_ir 1\r\n%x = input : {name}[2, 3, 4]\r\nreturn %x\r\n".encode())
    tool("run", "-o", "out.npy", "same.ir", "in.npy", "-d", "interpreter")
    result = np.load("out.npy")
    assert result.dtype == array.dtype.newbyteorder("=")
    np.testing.assert_array_equal(result, array)


GOOD = npy_bytes(np.zeros(3))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "does not begin as a .npy file does"),
        (GOOD[:40], "cut short: its header should take 118 bytes, but 30 are left"),
        (GOOD[:-1], "cut short: its values should take 24 bytes, but 23 are left"),
        (GOOD[:6] + b"\4" + GOOD[7:], "its version is 4.0"),
        (GOOD[:6] + b"\2\0\xff\xff\xff\xff", "past the limit of 65535"),
        (GOOD.replace(b"(3,)", b"(-3)"), "expected a length at character 52"),
        (npy_bytes(np.zeros(1, np.float16)), 'its type is "<f2"'),
        (npy_bytes(np.zeros(1, [("a", "f8")])), "it holds records"),
    ],
    ids=range(8),
)
def test_a_bad_tensor_gets_its_cause(content, cause):
    Path("x.npy").write_bytes(content)
    message = tool("run", *ARGUMENTS, status=1)
    assert message.startswith("abreast: load_tensor: x.npy: ")
    assert cause in message


def test_failures_and_misuse_have_their_own_status():
    Path("bad.ir").write_text("abreast_ir 1\nreturn %y\n")
    assert "line 2, column 8" in tool("opt", "bad.ir", status=1)
    assert "takes 2 arguments, but was given 1" in tool("run", RECURRENCE, "x.npy", status=1)
    assert "--output names 2 files" in tool("run", *ARGUMENTS, "-o", "a", "-o", "b", status=1)
    assert "nothing not in" in tool("opt", RECURRENCE, "--passes", "nothing", status=2)
    assert "subcommand is required" in tool(status=2)
    assert "doctor" in tool("--help")
    assert tool("--version").startswith("abreast 0.")


def test_a_run_fills_the_cache():
    needs_cpu()
    assert tool("run", *ARGUMENTS, "-d", "cpu") == "f64 (3,): 5 12 27\n"
    assert ": 0 kernels" not in tool("cache", "info")
    tool("cache", "clear")
    assert ": 0 kernels" in tool("cache", "info")


def test_reports():
    needs_cpu()
    assert "loop(" in tool("opt", RECURRENCE, "--passes", "simplify,dead_code")
    assert tool("opt", RECURRENCE, "--disable", "fold_quadratic_forms") == tool("opt", RECURRENCE)
    assert "define " in tool("emit", RECURRENCE, "--as", "llvm")
    assert "abreast_kernel:" in tool("emit", *ARGUMENTS, "--as", "asm")
    assert tool("explain", RECURRENCE, "-d", "cpu").startswith("Device: cpu\n")
    assert "subgraph cluster_0" in tool("graph", RECURRENCE)
    assert "kernel 0" in tool("profile", *ARGUMENTS, "--trace", "trace.json")
    assert {"compile", "kernel"} <= {
        event["cat"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]
    }


def test_export_writes_a_header_and_a_library():
    needs_cpu()
    tool("export", *ARGUMENTS, "-o", "recurrence")
    assert "int recurrence_call(" in Path("recurrence.h").read_text()
    assert Path("librecurrence.a").read_bytes().startswith(b"!<arch>")
    assert "no instruction set" in tool("export", RECURRENCE, "-o", "r", "--instruction-set", "z80", status=1)
