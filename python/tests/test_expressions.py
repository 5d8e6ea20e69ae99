"""The bindings of ops, against NumPy. The ops themselves are tested in C++, so these run in the interpreter."""

import inspect
import math
import operator
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import abreast as ab

RNG = np.random.default_rng(0)
A = RNG.uniform(0.1, 0.9, (3, 4))
B = RNG.uniform(0.1, 0.9, (3, 4))
T = RNG.normal(size=(3, 4, 5))
S = A @ A.T + np.eye(3)
N = RNG.integers(1, 6, (3, 4))


def evaluate(build, *arrays):
    inputs = [ab.tensor(f"x{k}", x.dtype, [None] * x.ndim) for k, x in enumerate(arrays)]
    return ab.function(inputs, build(*inputs), device="interpreter")(*arrays)


def check(build, expected, *arrays):
    np.testing.assert_allclose(evaluate(build, *arrays), expected, rtol=1e-12, atol=1e-14, strict=True)


def test_every_public_cpp_name_is_bound():
    headers = Path(__file__).parents[2].glob("include/abreast/*.h")
    text = "".join(map(Path.read_text, headers))
    text = re.sub(r"namespace ((?:abreast::)?detail) \{.*?// namespace \1", "", text, flags=re.S)
    names = {*re.findall(r"(?m)^(?:inline )?\w[\w:<>, ]* (\w+)\(", text), *re.findall(r"(?m)^class (\w+) [:{]", text)}
    # These are written as Python's own tuples and indices.
    names -= {"operator", "Sizes", "Axes", "Index", "SharedCell"}
    # Ctrl-C does this.
    names -= {"Interruptible", "Interrupted"}
    assert len(names) > 150
    assert {name for name in names if not hasattr(ab, name)} == set()


def test_everything_public_has_a_docstring():
    public = {name: value for name, value in vars(ab).items() if name[0] != "_" and callable(value)}
    for owner in [value for value in public.values() if inspect.isclass(value) and value.__module__ == "abreast._core"]:
        public |= {f"{owner.__name__}.{name}": value for name, value in vars(owner).items() if name[0] != "_"}
    for name, value in public.items():
        # nanobind puts a function's signature first.
        is_bound = hasattr(inspect.unwrap(value), "__nb_signature__")
        assert value.__doc__.partition("\n\n")[2] if is_bound else value.__doc__, name


BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge".split()


@pytest.mark.parametrize("name", BINARY)
def test_operators_take_anything_on_either_side(name):
    op, other = getattr(operator, name), N[::-1]
    check(op, op(N, other), N, other)
    for operand in [3, np.int8(2), other, other.tolist()]:
        check(lambda x, y=operand: op(x, y), op(N, operand), N)
        check(lambda x, y=operand: op(y, x), op(operand, N), N)


def test_other_operators():
    check(lambda x: -x + abs(+x) * ~x, -N + abs(N) * ~N, N)
    check(lambda x: A.T @ x @ B.T, A.T @ B @ B.T, B)
    check(lambda x: ab.stack([*divmod(x, 3), *divmod(7, x)]), np.stack([*divmod(N, 3), *divmod(7, N)]), N)


def test_python_numbers_are_weak_and_numpy_numbers_are_not():
    x = ab.vector("x", "float32")
    assert (x * 2.5).dtype == (x + True).dtype == (2**63 * x).dtype == np.float32
    assert (x * np.float64(2.5)).dtype == (np.float64(2.5) * x).dtype == (x * ab.constant(2.5)).dtype == ab.f64
    assert ab.constant(3, "u8").dtype == ab.promote_types(bool, np.uint8) == np.uint8
    with pytest.raises(TypeError, match="does not fit in 64 bits"):
        x + 2**64
    with pytest.raises(TypeError, match="there is no float16"):
        ab.vector("z", np.float16)


MASK = T[:, :, 0] > 0
INDICES = [
    1, -1, np.int32(2), (), ..., None, [2, 0, 2], [], [[0, 1], [2, 0]], range(2), MASK, T > 0,
    [True, False, True], np.s_[1:], np.s_[::-1], np.s_[-100:100:2], np.s_[2:1], np.s_[-(10**30) : 10**30],
    np.s_[10**30 :: -1], np.s_[:: 10**30], np.s_[:, :: -(10**30)], np.s_[np.int8(1) : np.uint64(3) : np.int64(1)],
    np.s_[1, 2, 3], np.s_[..., 1], np.s_[:, None, 1:3, ::-2], np.s_[[0, 1], :, [2, 3]], np.s_[:, [0, 1], [2, 3]],
    np.s_[1, :, [2, 3]], np.s_[[[0], [2]], [1, 3]], np.s_[MASK, 1:], np.s_[:, [], 0], np.s_[[0, 1], ..., None, -1],
    np.s_[:, (0, 2)], np.s_[:, np.array([3, 0], np.uint8)],
]  # fmt: skip


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
def test_indexing_is_numpys(index):
    check(lambda x: x[index], T[index], T)
    changed = T.copy()
    changed[index] = 7
    check(lambda x: ab.set_subtensor(x[index], 7), changed, T)


def test_indices_may_be_expressions():
    one = np.array(1)
    check(lambda x, i: x[i, [i, i + 2, 0], i : i + 3], T[1, [1, 3, 0], 1:4], T, one)
    check(lambda x: x[x > 0], T[T > 0], T)
    check(lambda i: ab.subtensor(T, np.s_[:, i]), T[:, 1], one)
    check(lambda x: ab.inc_subtensor(x[[0, 0]], 1.0), A + [[2], [0], [0]], A)  # noqa: RUF005


def test_bad_indices():
    x = ab.vector("x", length=3)
    with pytest.raises(IndexError):
        x[3]
    with pytest.raises(IndexError):
        x[0, 0]
    for index in [1.5, True]:
        with pytest.raises(TypeError):
            x[index]
    with pytest.raises(TypeError, match="step must be a Python integer"):
        x[:: x.size]
    with pytest.raises(TypeError, match="not str"):
        x["a"]


@pytest.mark.parametrize(
    "misuse, advice",
    [
        (bool, "cond or where"),
        (list, "scan"),
        (len, r"x.shape\[0\]"),
        (np.asarray, "abreast.function"),
        (pickle.dumps, "pickle a Function"),
        (lambda x: operator.setitem(x, 0, 1), "set_subtensor"),
        (lambda x: x.sum(1.5), "axis: expected an integer"),
        (lambda x: ab.stack(x), "a list of expressions"),
    ],
)
def test_treating_an_expression_as_an_array_says_what_to_do(misuse, advice):
    with pytest.raises(TypeError, match=advice):
        misuse(ab.vector("x"))


def test_what_an_expression_knows():
    x = ab.matrix("x", ab.i16, 2)
    assert (x.name, x.ndim, x.dtype, x.static_shape, len(x)) == ("x", 2, np.int16, (2, None), 2)
    assert repr(x) == "Expr('x', dtype=int16, shape=(2, None))"
    assert [row.static_shape for row in x] == [(None,), (None,)]
    assert {x: 1, x + 1: 2}[x] == 1
    assert (x == None) is False  # noqa: E711
    check(lambda x: ab.stack([*x.shape, x.size]), np.array([3, 4, 12]), A)


# Each is called with `np` and arrays, and with `ab` and expressions.
ALIKE = [
    lambda m, x: x.T,
    lambda m, x: x.mT,
    lambda m, x: x.astype("float32"),
    lambda m, x: x.reshape(6, -1).reshape((x.shape[0], 20)).reshape(x.size),
    lambda m, x: x.transpose(1, 0, 2).transpose().transpose([0, 2, 1]).swapaxes(0, 1),
    lambda m, x: x.ravel() + x.flatten(),
    lambda m, x: x[:, None].squeeze().dot(x[0, 0]),
    lambda m, x: x.sum((0, -1), keepdims=True) + x.mean() + x.max(axis=np.int64(0)) + m.min(x, axis=()),
    lambda m, x: x.std(1, ddof=1) + m.var(x, axis=1) + x.prod(1),
    lambda m, x: x.argmax(0) + m.argmin(x) + (x > 0).any(0) + m.all(x > 0, 0),
    lambda m, x: x.cumsum(1) + m.cumprod(x).reshape(x.shape),
    lambda m, x: m.sort(x, 0) + m.argsort(x),
    lambda m, x: m.where(x > 0, m.clip(x, None, 0.5), m.clip(x, -1, None)),
    lambda m, x: m.zeros(x.shape, "int8") + m.ones(5) + m.full(np.array([4, 1]), 2.5) + m.ones_like(x),
    lambda m, x: m.concatenate([m.arange(3), m.arange(2, 5), m.arange(9, 2, -3), m.arange(5, step=2)]),
    lambda m, x: m.eye(3, dtype="int32") + m.eye(3, 3, 1, "int32"),
    lambda m, x: m.reshape(x, m.shape(x)),
    lambda m, x: m.broadcast_to(m.expand_dims(x, (0, 2)), (2, 3, 2, 4, 5)),
    lambda m, x: m.moveaxis(m.flip(m.tile(x, (2, 1)), 1), 0, -1),
    lambda m, x: m.roll(m.repeat(x, [1, 0, 2], 0), 2, axis=1),
    lambda m, x: m.concatenate([*m.split(x, 2, 1)[::-1], *m.split(x, [1], 1), *m.split(x, np.array([3]), 1)], 1),
    lambda m, x: m.pad(m.pad(m.pad(x, 1), (1, 2), "edge"), [(0, 1), (2, 0), (1, 1)], mode="wrap"),
    lambda m, x: m.pad(m.pad(x, np.array([[0, 1], [2, 0], [1, 1]]), "reflect"), np.array([1, 0]), "symmetric"),
    lambda m, x: m.diag(m.trace(x, 1)) + m.diagonal(x, 0, 1, 2)[0, 0],
    lambda m, x: m.tril(x, 1) + 2 * m.triu(x),
    lambda m, x: m.take(x, [1, 0], axis=2),
    lambda m, x: m.take_along_axis(x, m.argsort(x, 1), 1),
    lambda m, x: x[m.nonzero(x > 0)],
    lambda m, x: m.tensordot(x, x, ([0, 2], [0, 2])) + m.tensordot(x, x, 3),
    lambda m, x: m.einsum("ijk,k->ji", x, np.arange(5.0)),
]


@pytest.mark.parametrize("build", ALIKE, ids=range(len(ALIKE)))
def test_arguments_are_spelt_as_in_numpy(build):
    check(lambda x: build(ab, x), build(np, T), T)


def test_functions_of_each_element():
    for name in [name for name in dir(ab) if isinstance(getattr(np, name, None), np.ufunc) and name != "matmul"]:
        ufunc = getattr(np, name)
        arrays = [A, B] if any("d->" in types for types in ufunc.types) else [N, N[::-1]]
        arrays = [x + (name == "acosh") for x in arrays[: ufunc.nin]]
        check(getattr(ab, name), ufunc(*arrays), *arrays)
    for name in ["erf", "erfc", "gamma", "lgamma"]:
        check(getattr(ab, name), np.vectorize(getattr(math, name))(A), A)


def test_ops_that_numpy_spells_differently():
    check(lambda x: ab.dimshuffle(x, [1, "x", 0]), A.T[:, None], A)
    check(lambda x: ab.slice(x, 1, start=1, size=2), A[:, 1:3], A)
    check(lambda x: ab.softmax(x), np.exp(A) / np.exp(A).sum(1, keepdims=True), A)
    check(lambda x: ab.log_softmax(x, None) + ab.logsumexp(x), A, A)
    check(lambda x: ab.elementwise("sin", [x]), np.sin(A), A)
    check(lambda x: ab.bitcast(x, ab.i64), A.view(np.int64), A)
    check(lambda x: ab.pad(x, 1, value=2), np.pad(A, 1, constant_values=2), A)
    assert ab.specify_shape(ab.matrix("x"), (None, 3)).static_shape == (None, 3)
    with pytest.raises(ValueError, match="mode is 'mean', but must be one of constant, edge"):
        ab.pad(A, 1, "mean")


def test_linear_algebra():
    L = np.linalg.cholesky(S)
    check(lambda s: ab.matrix_inverse(s) * ab.det(s), np.linalg.inv(S) * np.linalg.det(S), S)
    check(lambda s: ab.cho_solve(ab.cholesky(s, lower=False), A, lower=False), np.linalg.solve(S, A), S)
    check(lambda s: ab.solve_triangular(s, A, lower=True, trans=True), np.linalg.solve(L.T, A), L)
    check(lambda s: ab.slogdet(s)[1], np.linalg.slogdet(S)[1], S)
    check(lambda s: ab.eigh(s)[0], np.linalg.eigvalsh(S), S)
    check(lambda s: ab.matmul(*ab.qr(s)), S, S)
    check(lambda x: ab.norm(x, 1, axis=0), np.linalg.norm(A, 1, axis=0), A)


def test_scan_with_taps_in_either_spelling():
    fibonacci = np.array([1, 2, 3, 5, 8])
    for start in [lambda x: ab.Tapped(x, [-2, -1]), lambda x: {"initial": x, "taps": [-2, -1]}]:
        check(lambda x, s=start: ab.scan(lambda a, b: a + b, None, s(x), n_steps=5), fibonacci, np.array([0, 1]))
    check(lambda x: ab.map(lambda a, b: b - a, {"input": x, "taps": [0, 1]}), np.diff(A, axis=0), A)


def test_a_loop_gives_the_kind_that_its_step_returns():
    def build(x):
        return ab.scan(lambda row, total, k: (total + k * row, row.max()), [x], [0, None], [2], go_backwards=True)

    totals, peaks = evaluate(build, A)
    np.testing.assert_allclose(totals, 2 * A[::-1].cumsum(0))
    np.testing.assert_allclose(peaks, A[::-1].max(1))
    check(lambda x: ab.foldr(lambda *taps: taps[0] - taps[1], x, 0), A[0] - A[1] + A[2], A)
    check(lambda n: ab.scan(lambda k: ab.until(2 * k > 20, 2 * k), None, 1, n_steps=n), 2 ** np.arange(1, 6), N.sum())
    check(lambda x: ab.cond(x.size > 20, [x[100], 1.0], [x[0], 2.0])[0], A[0], A)


def test_a_steps_faults_reach_the_caller():
    x = ab.vector("x")
    with pytest.raises(ab.Error, match=r"takes 1 arguments, but would receive 2: x\[t\], output 0\[t-1\]"):
        ab.scan(lambda a: a, x, 0)
    with pytest.raises(TypeError, match="the step returned None"):
        ab.scan(lambda a: None, x)
    with pytest.raises(ZeroDivisionError):
        ab.scan(lambda a: 1 / 0, x)
    with pytest.raises(ab.Error, match="stairs"):
        ab.function([x], ab.scan(lambda a, h: ab.tanh(a + h), x, 0, must_be_parallel=True, name="stairs"))(A[0])
    check(lambda x: ab.scan(lambda a, scale=2: a * scale, x), 2 * A, A)


def test_derivatives():
    v, w = A[0], B[0]
    check(lambda x: ab.grad((x**3).sum(), x), 3 * v**2, v)
    check(lambda x, y: ab.grad(x @ x, [x, y], zero_if_disconnected=True)[1], 0 * w, v, w)
    check(lambda x: ab.vjp(A @ x, x, w[:3]), w[:3] @ A, v)
    check(lambda x: ab.jvp([A @ x], x, w)[0], A @ w, v)
    check(lambda x: ab.jacobian(A @ x, x), A, v)
    check(lambda x: ab.hessian(x @ S @ x, x), 2 * S, v[:3])
    ab.verify_grad(lambda x, y: ab.sin(x) * y, [v, w], device="interpreter")
    with pytest.raises(AssertionError, match="verify_grad"):
        ab.verify_grad(lambda x: x * ab.stop_gradient(x), [v], device="interpreter")


@pytest.mark.parametrize(
    "name, parameters, mean",
    [
        ("uniform", {"low": 2, "high": 4}, 3),
        ("normal", {"loc": 3, "scale": 0.5}, 3),
        ("exponential", {"scale": 2}, 2),
        ("gamma", {"alpha": 3, "scale": 0.5}, 1.5),
        ("beta", {"a": 1, "b": 3}, 0.25),
        ("student_t", {"df": 9, "loc": 5}, 5),
        ("cauchy", {"loc": 5, "scale": 1e-6}, 5),
        ("integers", {"low": 2, "high": 5}, 3),
        ("bernoulli", {"p": 0.8}, 0.8),
        ("categorical", {"p": [1.0, 0.0, 3.0]}, 1.5),
    ],
)
def test_random_draws(name, parameters, mean):
    draws = evaluate(lambda: getattr(ab.RandomStream(seed=1), name)(**parameters, shape=1000))
    assert draws.shape == (1000,)
    assert draws.mean() == pytest.approx(mean, rel=0.1)
