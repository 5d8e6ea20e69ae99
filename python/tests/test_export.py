"""Exported libraries, linked by the C compiler against nothing but libm, beside the interpreter."""

import ctypes
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import abreast as ab

RNG = np.random.default_rng(3)
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class CodeError(Exception):
    pass


class Exported:
    """Calls the library as its header says. Every array ends where unreadable bytes of a guard begin."""

    GUARD = 256

    def __init__(self, f, name="f", **options):
        ab.export_function(f, name, **options)
        whole = ["-Wl,--whole-archive", f"lib{name}.a", "-Wl,--no-whole-archive", "-Wl,--no-undefined"]
        subprocess.run(["cc", "-shared", *whole, "-lm", "-o", f"{name}.so"], check=True)
        subprocess.run(["cc", *STRICT, "-fsyntax-only", "-x", "c", f"{name}.h"], check=True)
        self.header, self.f, self.name = Path(f"{name}.h").read_text(), f, name
        self.library = ctypes.CDLL(Path(f"{name}.so").resolve())

    def invoke(self, function, *arguments):
        if code := getattr(self.library, f"{self.name}_{function}")(*arguments):
            message = getattr(self.library, f"{self.name}_message")
            message.restype = ctypes.c_char_p
            raise CodeError(message(code).decode())

    def __call__(self, *arguments, states=(), spare=0):
        inputs, outputs = self.f.inputs(), self.f.outputs()
        arrays = [np.array(a, x.dtype, order="C") for a, x in zip(arguments, inputs, strict=True)]
        axes = [pair for a, x in zip(arrays, inputs, strict=True) for pair in zip(a.shape, x.static_shape, strict=True)]
        lengths = [ctypes.c_int64(length) for length, fixed in axes if fixed is None]
        passed = [np.ctypeslib.as_ctypes_type(a.dtype)(a.item()) if a.ndim == 0 else a.ctypes for a in arrays]
        wanted = re.search(r"_measure\((.*?)\);", self.header, re.DOTALL)[1]
        integers = [p for p, x in zip(passed, inputs, strict=True) if re.search(rf"\bin_{x.name}\b", wanted)]
        sizes = np.zeros(32, np.int64)
        self.invoke("measure", *lengths, *integers, sizes.ctypes)

        rest = iter(sizes[1:])
        shapes = [[next(rest) for _ in range(y.ndim + (y.dtype.kind == "c"))] for y in outputs]
        parts = [np.zeros(0, y.dtype).real.dtype for y in outputs]
        counts = [int(np.prod(shape)) * part.itemsize for shape, part in zip(shapes, parts, strict=True)]
        # The workspace is off any boundary, and all memory begins as rubbish.
        blocks = [np.full(count + self.GUARD, 0xA5, np.uint8) for count in [*counts, sizes[0] + 1]]
        memory = [block.ctypes for block in [*blocks[:-1], blocks[-1][1:]]]
        self.invoke("call", *lengths, *passed, *[s.ctypes for s in states], *memory, ctypes.c_int64(sizes[0] + spare))
        assert all((block[-self.GUARD :] == 0xA5).all() for block in blocks)
        return [
            block[: -self.GUARD].view(y.dtype).reshape(shape[: y.ndim])
            for block, y, shape in zip(blocks, outputs, shapes, strict=False)
        ]


def kalman_step(x, P, y, F, H):
    x, P = F @ x, F @ P @ F.T + 0.1 * ab.eye(F.shape[0])
    S = H @ P @ H.T + ab.eye(H.shape[0])
    gain, surprise = ab.solve(S, H @ P).T, y - H @ x
    return x + gain @ surprise, P - gain @ H @ P, -surprise @ ab.solve(S, surprise) - ab.slogdet(S)[1]


def kalman_filter(Y, F, H):
    start = [ab.zeros(F.shape[0]), ab.eye(F.shape[0]), None]
    total = ab.scan(lambda y, x, P: list(kalman_step(x, P, y, F, H)), Y, start)[2].sum()
    return [total, ab.grad(total, F)]


def wide_network(X, W):
    states = ab.scan(lambda x, h: ab.tanh(W @ h + x.sum()), X, ab.ones(W.shape[0]))
    return [states, ab.cond(states.sum() > 0, states[-1] * 2, ab.sin(W).sum(0))]


def relaxation(X, W):
    def sweep(u, v):
        return ab.until(abs(u - v).max() < 1e-3, [(u + ab.roll(u, 1, 0) + v) / 3, u])

    return ab.foldl(sweep, outputs_info=[X, 0 * X], n_steps=40)


PROGRAMS = {
    "filter": lambda X, W: kalman_filter(X, ab.tanh(W) / W.shape[0], W),
    "map": lambda X, W: [ab.map(lambda r: ab.erf(ab.arctan2(r @ W, r)).sum(), X), X.T.astype(ab.f32) ** 3.5],
    "algebra": lambda X, W: [ab.cholesky(X.T @ X + ab.eye(X.shape[1])), ab.eigh(W + W.T)[0], ab.matrix_inverse(W)],
    "order": lambda X, W: [ab.sort(X[:, 0]), X.cumsum(0), X[1:] > X[:-1], ab.bincount((X[:, 0] > 0) * 1, length=2)],
    "spectrum": lambda X, W: [ab.rfft(X, axis=1), X.var()],
    "network": wide_network,
    "relaxation": relaxation,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_library_serves_every_length(name):
    X, W = ab.matrix("X"), ab.matrix("W")
    outputs = PROGRAMS[name](X, W)
    arguments = [[RNG.normal(size=(n, k)), RNG.normal(size=(k, k))] for n, k in [(50, 3), (3001, 3), (1, 1), (9, 17)]]
    exported = Exported(ab.function([X, W], outputs), examples=arguments[:1])
    plain = ab.function([X, W], outputs, device="interpreter")
    for values in arguments:
        for got, wanted in zip(exported(*values), plain(*values), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=2e-6 if got.dtype == np.float32 else 1e-8, strict=True)


def test_a_plan_of_host_loops_and_branches():
    X, W = ab.matrix("X"), ab.matrix("W")
    f = ab.function([X, W], [*relaxation(X, W), *wide_network(X[:3], W)], threads=1)
    values = RNG.normal(size=(700, 600)), RNG.normal(size=(900, 900)) / 30
    for got, wanted in zip(Exported(f, examples=[values])(*values), f(*values), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-8, atol=1e-12)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the names are x86's")
def test_the_instruction_set_can_be_named():
    x = ab.vector("x", ab.f32)
    f = ab.function([x], ab.exp(x) * x + 1)
    for name, widest in [("x86-64", "xmm"), ("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")]:
        ab.export_function(f, "f", instruction_set=name)
        code = subprocess.run(["objdump", "-d", "libf.a"], capture_output=True, text=True, check=True).stdout
        assert max(re.findall("[xyz]mm", code)) == widest
    np.testing.assert_allclose(Exported(f, instruction_set="x86-64")([0, 1])[0], [1, np.e + 1], rtol=1e-6)
    with pytest.raises(ab.Error, match=r'no instruction set "avx9"; the sets are native, x86-64, '):
        ab.export_function(f, "f", instruction_set="avx9")


def test_errors_are_codes():
    x, y, picks, n = ab.vector("x"), ab.vector("y"), ab.vector("picks", ab.i32), ab.scalar("n", ab.i16)
    exported = Exported(ab.function([x, y, picks, n], [ab.sort((x + y)[picks]), ab.arange(n)]))
    assert [r.tolist() for r in exported([1, 2], [3, 4], [1, 0], 2)] == [[4, 6], [0, 1]]
    assert [r.size for r in exported([], [], [], 0)] == [0, 0]
    with pytest.raises(CodeError, match=r"out of range .*\?"):
        exported([1, 2], [3, 4], [2], 2)
    with pytest.raises(CodeError, match=r"^add: "):
        exported([1, 2], [3], [0], 2)
    with pytest.raises(CodeError, match="workspace is too small"):
        exported([1, 2], [3, 4], [1, 0], 2, spare=-1)
    for length in (-1, 2**62):
        with pytest.raises(CodeError, match="negative, too large"):
            exported.invoke("measure", *[ctypes.c_int64(length)] * 3, ctypes.c_int16(1), np.zeros(9, np.int64).ctypes)


def test_shared_variables_are_constants_or_states():
    x, weights, level = ab.scalar("x"), ab.shared(np.array([1.0, 10.0]), "w"), ab.shared(np.array([5.0, 6.0]), "level")
    exported = Exported(ab.function([x], [level.sum()], updates={level: level + weights * x}))
    weights.set([0, 0])
    state = np.empty(2)
    exported.library.f_start(state.ctypes)
    assert [exported(x, states=[state])[0] for x in (1, 2)] == [11, 22]
    assert state.tolist() == [8, 36]


def test_a_state_may_take_its_length_from_an_input():
    x, level = ab.vector("x"), ab.shared(np.ones(3), "level")
    exported, state = Exported(ab.function([x], [], updates={level: x + level}), examples=[[np.ones(3)]]), np.ones(3)
    exported([1, 2, 3], states=[state])
    with pytest.raises(CodeError, match='update of "level" would change its shape'):
        exported([1, 2, 3, 4], states=[state])
    assert state.tolist() == [2, 3, 4]


def test_names_stay_names():
    inputs = [ab.scalar(name) for name in ["int", "a */ #error", "a_____error", "", "é"]]
    assert Exported(ab.function(inputs, [sum(inputs)]), name="exp")(1, 2, 3, 4, 5) == [15]


def test_what_cannot_be_exported_is_refused_with_the_reason():
    x, log = ab.vector("x"), ab.shared(np.zeros(1), "log")
    for f, reason in [
        (ab.function([x], x[x > 0]), "depends on the values of the inputs"),
        (ab.function([x], ab.debug_print(x)), "prints"),
        (ab.function([x], [], updates={log: ab.concatenate([log, x])}), 'update of "log" may change its shape'),
        (ab.function([x], [], updates={log: x}), '"log" is updated but never read'),
    ]:
        with pytest.raises(ab.Error, match=f"^export: .*{reason}"):
            ab.export_function(f, "f")
    with pytest.raises(ab.Error, match='"my-filter" cannot name a C function'):
        ab.export_function(ab.function([x], x), "my-filter")
    with pytest.raises(ab.Error, match=r"^export: missing/libf\.a: No such file"):
        ab.export_function(ab.function([x], x), "missing/f")
    assert not list(Path().iterdir())


def test_a_c_program_with_a_kalman_step_is_small_and_allocates_nothing():
    shapes = {"x": (4,), "P": (4, 4), "y": (2,), "F": (4, 4), "H": (2, 4)}
    inputs = [ab.tensor(name, ab.f64, shape) for name, shape in shapes.items()]
    f = ab.function(inputs, list(kalman_step(*inputs)))
    ab.export_function(f, "filter")
    values = [np.arange(4.0), np.eye(4), np.ones(2), np.tri(4), np.eye(2, 4)]
    arrays = "".join(f"double {n}[] = {{{', '.join(map(str, v.flat))}}};" for n, v in zip(shapes, values, strict=True))
    Path("main.c").write_text(f"""#include <stdio.h>
        #include "filter.h"
        int main(void) {{
          static char workspace[4096];
          {arrays} double next[4], spread[16], fit;
          int code = filter_call(x, P, y, F, H, next, spread, &fit, workspace, sizeof workspace);
          printf("%s %.17g %.17g %.17g", filter_message(code), next[3], spread[15], fit);
        }}""")
    subprocess.run(["cc", *STRICT, "main.c", "libfilter.a", "-lm", "-o", "main"], check=True)
    verdict, *numbers = subprocess.run(["./main"], capture_output=True, text=True, check=True).stdout.split()
    assert verdict == "success"
    np.testing.assert_allclose([float(n) for n in numbers], [result.flat[-1] for result in f(*values)], rtol=1e-13)
    assert Path("main").stat().st_size < 100_000
    needed = subprocess.run(["nm", "-uj", "libfilter.a"], capture_output=True, text=True, check=True).stdout.split()
    assert {name for name in needed if not name.startswith("filter")} <= {"memcpy", "memset"}
