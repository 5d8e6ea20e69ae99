"""Records a release: `python record.py FOLDER TOOL`, with the release's own package and `abreast` command.

A record is made once, and never changed.
"""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
from interface import command_flags, python_names

import abreast as ab

SERIES = np.array([0.5, -1.25, 2.0, 3.5, -0.75, 1.0, 4.0])
MATRIX = np.array([[4.0, 1.0, 0.5], [1.0, 3.0, -1.0], [0.5, -1.0, 5.0]])


def taps():
    x, start = ab.vector("x"), ab.vector("start")
    y = ab.scan(
        lambda before, after, older, newer: 0.5 * older - 0.25 * newer + before * after,
        sequences=[ab.Tapped(x, [-1, 1])],
        outputs_info=[ab.Tapped(start, [-2, -1])],
    )
    backwards = ab.scan(lambda v, total: total + v, sequences=[x], outputs_info=[0.0], go_backwards=True)
    return ab.function([x, start], [y, backwards]), [SERIES, np.array([1.0, 2.0])]


def until():
    a = ab.scalar("a")

    def newton(x):
        better = (x + a / x) / 2
        return ab.until(abs(better - x) < 1e-6, better)

    steps = ab.scan(newton, outputs_info=[a], n_steps=100)
    return ab.function([a], [steps, ab.grad(steps[-1], a)]), [np.float64(7)]


def cond():
    x = ab.vector("x")
    roots = ab.map(lambda v: ab.cond(v > 0, ab.sqrt(v), 0.0), x)
    return ab.function([x], [roots, ab.grad(roots.sum(), x), x[x > 1]]), [SERIES]


def gradients():
    W, x = ab.matrix("W"), ab.vector("x")

    def cost(**options):
        h = ab.scan(lambda v, h: ab.tanh(W @ h / 8 + v), sequences=[x], outputs_info=[W[0]], **options)
        return (h[-1] ** 2).sum()

    costs = [cost(), cost(checkpoint=True), cost(truncate_gradient=2)]
    outputs = [ab.grad(each, W) for each in costs] + [ab.hessian(ab.logsumexp(x * ab.stop_gradient(x)), x)]
    return ab.function([W, x], outputs), [MATRIX, SERIES / 4]


def draws():
    seed = ab.scalar("seed", ab.i64)
    random = ab.RandomStream(seed)
    walk = ab.scan(lambda h: h + random.normal(), outputs_info=[0.0], n_steps=5)
    others = [random.uniform(0, 1, 4, ab.f32), random.gamma(2.5, 1, 3), random.integers(1, 7, 6)]
    return ab.function([seed], [walk, *others, random.categorical([0.2, 0.3, 0.5], 8)]), [np.int64(2024)]


def updates():
    x = ab.vector("x")
    w, count = ab.shared(np.linspace(0, 1, 7), 'w "é"'), ab.shared(np.int32(5), "count")
    cost = ((w - x) ** 2).sum()
    return ab.function([x], [cost, count], updates={w: w - 0.25 * ab.grad(cost, w), count: count + 1}), [SERIES]


def options():
    x, scale = ab.vector("x", ab.f32), ab.scalar("scale", ab.f32)
    f = ab.function(
        [x],
        (x * scale).sum(),
        givens={scale: ab.constant(2, ab.f32)},
        accumulate_in_f64=True,
        disabled_passes=["simplify", "pin_extents"],
        schedule="warp",
        threads=1,
        memory_limit=1 << 20,
        check_finite=True,
    )
    return f, [np.array([1e8, 1, -1e8], np.float32)]  # the sum is 0 in f32


def linear_algebra():
    A, starts = ab.matrix("A"), ab.vector("starts", ab.i64)
    windows = ab.map(lambda i: ab.matrix_inverse(A[:, i : i + 2].T @ A[:, i : i + 2]).sum(), starts)
    factors = [ab.cholesky(A), *ab.qr(A), *ab.eigh(A), *ab.slogdet(A), ab.det(A), ab.solve(A, A[0])]
    return ab.function([A, starts], [windows, *factors]), [MATRIX, np.array([0, 1])]


def indexing():
    x, i = ab.vector("x"), ab.vector("i", ab.i32)
    constants = ab.constant(np.array([np.nan, -np.inf, -0.0, 5e-324]))
    changed = [ab.inc_subtensor(x[i], 1.0), ab.set_subtensor(x[::-2], 0.0)]
    along = [ab.argsort(x), x.cumsum(), x.var(), x.argmax(), ab.pad(x, 2, "reflect"), (i * 100).astype(ab.u8)]
    return ab.function([x, i], [*changed, *along, constants]), [SERIES, np.array([0, -1, 0, 3], np.int32)]


def rotations():
    """Release 0.1 wrote this, in sizes too long for it to read."""
    x = y = ab.vector("x")
    for _ in range(10):
        y = ab.concatenate([y[1:], y[:1]])
    return ab.function([x], [y], device="interpreter"), [SERIES]


def record(name, f, arguments, folder):
    """Each function is called twice, so that its updates show."""
    written = {f"{name}.ir": ab.to_text(f).encode(), f"{name}.pickle": pickle.dumps(f)}
    for file, data in written.items():
        if len(data) > 20_000:
            (folder / f"{file}.gz").write_bytes(gzip.compress(data, mtime=0))
        else:
            (folder / file).write_bytes(data)
    arrays = {f"argument_{k}": argument for k, argument in enumerate(arguments)}
    for call in range(2):
        arrays |= {f"call_{call}_{k}": result.numpy() for k, result in enumerate(f.call(arguments))}
    np.savez_compressed(folder / f"{name}.npz", **arrays)


def write_json(path, entries):
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main(folder, tool):
    folder.mkdir()
    for make in (taps, until, cond, gradients, draws, updates, options, linear_algebra, indexing, rotations):
        record(make.__name__, *make(), folder)
    tensor = ab.Tensor(np.arange(6, dtype=np.int16).reshape(2, 3))
    ab.save(tensor, folder / "tensor.npy")
    (folder / "tensor_and_device.pickle").write_bytes(pickle.dumps((tensor, ab.Device.cuda(1))))
    write_json(folder / "python.json", python_names(ab))
    write_json(folder / "command.json", command_flags(tool))
    (folder / "passes.txt").write_text("\n".join(ab.pass_names()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
