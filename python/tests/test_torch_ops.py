"""Functions inside PyTorch, beside the same loops in PyTorch alone."""

import numpy as np
import pytest

import abreast as ab

torch = pytest.importorskip("torch")
from torch.autograd import forward_ad  # noqa: E402

from abreast.torch import wrap  # noqa: E402

needs_gpu = pytest.mark.skipif(ab.Device.cuda_count() == 0, reason="no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def randn(request):
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.float64: torch.randn(shape, dtype=dtype, device=request.param, requires_grad=True)


def smooth(series, rate):
    return ab.scan(lambda x, level: ab.tanh(level + rate * (x - level)), series, series[0])


def smooth_alone(series, rate):
    levels = [series[0]]
    for x in series:
        levels.append(torch.tanh(levels[-1] + rate * (x - levels[-1])))
    return torch.stack(levels[1:])


def test_values_and_gradients_of_two_orders(randn):
    op, series, rate = wrap(smooth), randn(3, 6).T, randn()
    torch.testing.assert_close(op(series, rate), smooth_alone(series, rate))
    assert torch.autograd.gradcheck(op, [series, rate])
    assert torch.autograd.gradgradcheck(op, [series, rate])


def test_a_function_structures_numbers_and_integers(randn):
    x, n = ab.vector("x", ab.f32), ab.scalar("n", ab.i64)
    values = randn(5, dtype=torch.float32)
    torch.testing.assert_close(wrap(ab.function([x, n], x[:n] * 2))(values, 3), values[:3] * 2)
    with pytest.raises(ab.Error, match="must be passed as a number"):
        wrap(ab.function([x, n], x[:n]))(values, torch.tensor(3))

    op = wrap(lambda p, scale: {"best": p["x"].argmax(), "sum": scale * p["x"].sum(), "unused": p["x"] ** 2})
    result = op({"x": values}, scale=0.5)
    assert result["best"] == values.argmax()
    assert result["sum"].dtype == torch.float32
    assert torch.autograd.grad(result["sum"], values)[0].tolist() == [0.5] * 5


def test_complex_numbers_and_lazy_conjugates(randn):
    z, op = randn(4, dtype=torch.complex128), wrap(lambda z: z * ab.exp(z))
    torch.testing.assert_close(op(z.conj()), z.conj() * z.conj().exp())
    assert torch.autograd.gradcheck(op, [z])


def test_under_torch_compile_with_one_graph_for_all_lengths(randn):
    op = wrap(smooth)
    compiled = torch.compile(
        lambda x, r: op(x.sin(), r).square().sum(), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for length, stance in [(5, "default"), (9, "fail_on_recompile")]:
        arguments = randn(length, 3), randn()
        with torch.compiler.set_stance(stance):
            loss = compiled(*arguments)
        alone = smooth_alone(arguments[0].sin(), arguments[1]).square().sum()
        torch.testing.assert_close(
            [loss, *torch.autograd.grad(loss, arguments)], [alone, *torch.autograd.grad(alone, arguments)]
        )


def test_under_inductor(randn):
    op, series = wrap(smooth), randn(7, 3)
    loss = torch.compile(lambda x: op(x.T * 2, 0.25).sum(), fullgraph=True)(series)
    alone = smooth_alone(series.T * 2, 0.25).sum()
    torch.testing.assert_close(torch.autograd.grad(loss, series), torch.autograd.grad(alone, series))


def test_what_cannot_be_an_op_is_refused(randn):
    with pytest.raises(ab.Error, match='shapes depend on the values of "x"'):
        wrap(lambda x: x[x > 0])(randn(3))
    with pytest.raises(ab.Error, match='pass the shared variable "w" as an argument'):
        wrap(lambda x: x * ab.shared(2.0, "w"))(randn(3))
    with pytest.raises(TypeError, match=r"type torch\.bfloat16; cast it"):
        wrap(lambda x: x)(randn(3, dtype=torch.bfloat16))
    with pytest.raises(IndexError, match="7"):
        wrap(lambda x, i: x[i])(torch.ones(3), torch.tensor([7]))


@needs_gpu
def test_a_call_follows_its_stream_and_the_host_does_not_wait():
    op = wrap(lambda x, i: x[i] * 2)
    x, good = torch.zeros(4, device="cuda"), torch.tensor([1, 2], device="cuda")
    bad = good + 9
    (op(x, good) + 1).tolist()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        (x + 3 + 1).tolist()
        torch.cuda._sleep(2_000_000_000)
        result = op(x + 3, good) + 1
        assert not stream.query()
        assert result.tolist() == [7, 7]
    op(x, bad)
    torch.cuda.synchronize()
    with pytest.raises(IndexError, match="out of range"):
        op(x, good)
    assert op(x, good).tolist() == [0, 0]


def test_the_example_trains():
    from examples.kalman_layer import train_in_torch

    first, second = train_in_torch(2)
    assert second < first


def test_zero_tensors_numpy_scalars_and_forward_mode(randn):
    op, x = wrap(lambda a, b: a * b), randn(3)
    assert torch.autograd.grad(op(x, x).sgn().sum(), x)[0].tolist() == [0, 0, 0]
    torch.testing.assert_close(op(x, np.float32(2)), 2 * x)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        op(forward_ad.make_dual(x.detach(), x.detach()), 2)
