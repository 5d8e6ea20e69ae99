"""Writes the values from NumPy and SciPy that the interpreter is checked against.

    python tests/reference/generate.py > tests/reference/values.txt

An array is written as its type, rank, extents and elements. Each line is one of

    let NAME ARRAY
    scalar OP exact|close NAME... = ARRAY    the op on every combination of the operands' elements
    tensor OP NAME... = ARRAY = ARRAY...
"""

import numpy as np
import scipy.linalg
import scipy.special as sp

REALS = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -3, 2.5, -2.25, 0.1, -0.9, 0.999, 1.5, 7.3, -7.3, 20, -26, 80, -100.5, 170.5]
REALS += [709.5, 1e6, 1e-8, -1e-20, 1e-40, 1e-310, 3e38, 1e308, -1e308, np.inf, -np.inf, np.nan]
FEW_REALS = [0.0, -0.0, 1, -1, 0.1, -7, 2, 3e38, np.inf, -np.inf, np.nan]
ARRAYS = {}


def text(array):
    array = np.asarray(array)
    kind = array.dtype.kind
    dtype = "bool" if kind == "b" else f"{kind}{8 * array.dtype.itemsize}"
    elements = [str(x).removesuffix(".0") if kind == "f" else str(int(x)) for x in array.flat]
    return " ".join([dtype, str(array.ndim), *map(str, array.shape), *elements])


def let(name, values, dtype=None):
    ARRAYS[name] = np.asarray(values).astype(dtype) if dtype else np.asarray(values)
    print("let", name, text(ARRAYS[name]))
    return name


def exact(op, function, *names):
    operands = np.meshgrid(*(ARRAYS[name] for name in names), indexing="ij")
    print("scalar", op, "exact", *names, "=", text(function(*operands)))


def close(op, function, *names):
    operands = np.meshgrid(*(ARRAYS[name].astype("f8") for name in names), indexing="ij")
    print("scalar", op, "close", *names, "=", text(function(*operands).astype(ARRAYS[names[0]].dtype)))


def tensor(op, function, *names):
    results = function(*(ARRAYS[name] for name in names))
    print("tensor", op, *names, *("= " + text(x) for x in (results if isinstance(results, tuple) else [results])))


def ordered_ops(name):
    for op in ["minimum", "maximum", "equal", "not_equal", "less", "less_equal"]:
        exact(op, getattr(np, op), name, name)


def number_ops(many, few):
    ordered_ops(few)
    for op in ["add", "subtract", "multiply", "floor_divide", "remainder", "fmod"]:
        exact(op, getattr(np, op), few, few)
    for op in ["negative", "abs", "sign"]:
        exact(op, getattr(np, op), many)


def bit_ops(name):
    for op in ["and", "or", "xor"]:
        exact(op, getattr(np, "bitwise_" + op), name, name)
    exact("not", np.invert, name)


def integer_ops(dtype):
    limits = np.iinfo(dtype)
    values = [0, 1, 2, 7, limits.max] + ([-1, -27, limits.min] if limits.min else [limits.max - 26])
    name = let(dtype + "s", np.array(values, dtype))
    number_ops(name, name)
    bit_ops(name)
    exact("quotient", np.floor_divide, name, name)
    exact("left_shift", np.left_shift, name, name)
    exact("right_shift", np.right_shift, name, name)
    exact("power", np.power, name, let(dtype + "_exponents", [0, 1, 2, 5, 127], dtype))
    for target in ["?", "i2", "u4", "f4", "f8"]:
        exact("cast", lambda x, target=target: x.astype(target), name)


def log1mexp(x):
    return np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def float_ops(dtype):
    many, few = let(dtype + "s", REALS, dtype), let(dtype + "_few", FEW_REALS, dtype)
    tame = let(dtype + "_tame", [1e-3, 0.5, 1, 2.75, 30, 100.5, -0.25, -2.6, -9.125], dtype)
    number_ops(many, few)
    for op in ["sqrt", "floor", "ceil", "trunc", "round", "isnan", "isinf"]:
        exact(op, getattr(np, op), many)
    exact("divide", np.divide, few, few)
    exact("copysign", np.copysign, few, tame)
    exact("select", np.where, "flags", few, let(dtype + "_one", [1], dtype))
    factors = let(dtype + "_factors", [1 + 2.0**-14, -1, 1 - 2.0**-14], dtype)
    exact("fma", lambda a, b, c: (a.astype("f8") * b + c).astype(dtype), factors, factors, factors)
    exact("bitcast", lambda x: x.view("i" + dtype[1]), tame)
    exact("cast", lambda x: x.astype("i1"), tame)
    for target in ["?", "f4", "f8"]:
        exact("cast", lambda x, target=target: x.astype(target), few)

    for op in ["exp", "expm1", "log", "log1p", "log2", "log10", "arcsin", "arccos", "arctan"]:
        close(op, getattr(np, op), many)
    for op in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"]:
        close(op, getattr(np, op), many)
    for op in ["power", "arctan2", "hypot", "logaddexp"]:
        close(op, getattr(np, op), few, few)
    for op in ["erf", "erfc", "erfcx", "erfinv", "gamma", "digamma"]:
        close(op, getattr(sp, op), many)
    for op in ["i0e", "i1e"]:
        close(op, getattr(sp, op), many)
    close("erfcinv", sp.erfcinv, let(dtype + "_masses", [0, 1e-300, 1e-30, 1e-5, 0.3, 1.5, 1.999, 2, 3, -1], dtype))
    for op in ["ndtr", "log_ndtr", "j0", "j1"]:
        close(op, getattr(sp, op), let(f"{dtype}_for_{op}", [0, 1e-3, 0.5, -1, 3, -2.75], dtype))
    close("lgamma", sp.gammaln, tame)
    close("trigamma", lambda x: sp.polygamma(1, x), tame)
    close("polygamma", sp.polygamma, let(dtype + "_orders", [2, 3, 6], dtype), tame)
    close("sigmoid", sp.expit, many)
    close("softplus", lambda x: np.logaddexp(0, x), many)
    close("log1mexp", log1mexp, many)


def reductions(random):
    reals = let("reals", random.integers(-40, 40, (2, 3, 4)) / 10)
    spoilt = let("spoilt", [[3, 1, 3, 1], [1, np.nan, 3, np.nan], [np.inf, 2, -np.inf, 2], [-np.inf] * 4])
    small = let("small", random.integers(-128, 128, (3, 5)), "i1")
    for name in [reals, spoilt, small]:
        for op in ["sum", "prod", "cumsum", "cumprod"]:
            tensor(op, lambda x, op=op: getattr(np, op)(x, -1, x.dtype), name)
        for op in ["min", "max", "argmin", "argmax"]:
            tensor(op, lambda x, op=op: getattr(np, op)(x, -1), name)
        tensor("argsort", lambda x: np.argsort(x, kind="stable"), name)
    tensor("sum_of_two_axes", lambda x: x.sum((-2, -1)), reals)
    offset = let("offset", 1e4 + ARRAYS[reals][0])
    tensor("moments", lambda x: (np.full(len(x), 4.0), x.mean(-1), 4 * x.var(-1)), offset)
    flags = let("flag_rows", [[True, True], [True, False], [False, False]])
    tensor("min", lambda x: x.all(-1), flags)
    tensor("max", lambda x: x.any(-1), flags)
    tensor("sum", lambda x: x.sum(-1), let("nothing", np.zeros((2, 0))))
    tensor("prod", lambda x: x.prod(-1), "nothing")
    tensor("matmul", np.matmul, small, let("small_transposed", ARRAYS[small].T))


def lu(a):
    rows, lower, upper = scipy.linalg.lu(a, p_indices=True)
    return lower + upper - np.eye(len(a)), np.argsort(rows).astype("i8"), np.linalg.det(np.eye(len(a))[rows])


def eigh(a):
    values, vectors = np.linalg.eigh(a)
    return values, vectors * np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2))


def svd(a):
    u, values, vt = np.linalg.svd(a, full_matrices=False)
    signs = np.sign(np.take_along_axis(vt, abs(vt).argmax(-1, keepdims=True), -1)).mT
    return values, u * signs, vt.mT * signs


def linear_algebra(random):
    def matrices(name, *shape):
        return let(name, random.integers(-99, 99, shape) / 16)

    batch, sides, square, right = (
        matrices("a", 2, 3, 3),
        matrices("b", 2, 3, 2),
        matrices("c", 5, 5),
        matrices("d", 5, 2),
    )
    tensor("matmul", np.matmul, batch, sides)
    tensor("solve", np.linalg.solve, batch, sides)
    for name in [batch, square, let("exchange", [[0.0, 1], [1, 1]])]:
        tensor("inverse", np.linalg.inv, name)
    for name in [batch, square, let("singular", [[1.0, 2], [2, 4]])]:
        tensor("det", np.linalg.det, name)
        tensor("log_det", np.linalg.slogdet, name)
    tensor("lu", lu, square)
    tensor("lu", lu, "singular")
    tensor("solve_upper", scipy.linalg.solve_triangular, square, right)
    tensor("solve_lower", lambda a, b: scipy.linalg.solve_triangular(a, b, lower=True), square, right)
    tensor("solve_unit_upper", lambda a, b: scipy.linalg.solve_triangular(a, b, unit_diagonal=True), square, right)
    tensor("cholesky", np.linalg.cholesky, let("dominant", ARRAYS[square] + 25 * np.eye(5)))
    for name in [batch, right, matrices("wide", 2, 4), let("triangular", np.triu(ARRAYS[batch][0]))]:
        tensor("qr", np.linalg.qr, name)
    tensor("eigh", eigh, batch)
    tensor("eigh", eigh, square)
    for name in [batch, square, right]:
        tensor("svd", svd, name)


def main():
    np.seterr(all="ignore")
    let("flags", [False, True])
    ordered_ops("flags")
    bit_ops("flags")
    for dtype in ["i1", "u1", "i4", "i8", "u8"]:
        integer_ops(dtype)
    for dtype in ["f4", "f8"]:
        float_ops(dtype)
    random = np.random.default_rng(1)
    reductions(random)
    linear_algebra(random)


if __name__ == "__main__":
    main()
