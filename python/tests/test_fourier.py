"""Fourier transforms, against NumPy."""

import numpy as np
import pytest
from backends import assert_all_close, check_derivatives, compiled, on_compiled_backends, on_every_backend, run

import abreast as ab


def noise(*shape, dtype=np.float64):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(dtype)


def transforms(m, x):
    z = x + 1j * x[::-1]
    return [m.fft.fft(z), m.fft.ifft(z), m.fft.rfft(x), m.fft.irfft(z, x.shape[-1])]


def assert_accurate(actual, expected, dtype):
    """To a few roundings of the root mean square."""
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.real.dtype, got.shape) == (dtype, wanted.shape)
        assert abs(got - wanted).max() <= 16 * np.finfo(dtype).eps * np.sqrt(np.mean(abs(wanted) ** 2))


@on_every_backend
@pytest.mark.parametrize("dtype, lengths", [(np.float32, [1, 12, 1000, 4097]), (np.float64, [2, 7, 32, 33, 1024])])
def test_any_length(device, dtype, lengths):
    f = compiled(device, lambda x: transforms(ab, x), noise(3, 1, dtype=dtype))
    for length in lengths:
        x = noise(3, length, dtype=dtype)
        assert_accurate(f(x), transforms(np, x.astype(np.float64)), dtype)


@on_compiled_backends
@pytest.mark.parametrize("length", [37, 67, 120, 256])
def test_a_transform_stays_in_the_kernel_of_a_loop_that_may_stop(device, length):
    def last(x):
        return ab.foldl(lambda h: ab.until(h[0] > 1e9, ab.irfft(ab.rfft(h) * 1j, length)), None, x, n_steps=1)

    x = noise(5, length)
    actual = run(device, lambda x: [ab.map(last, ab.specify_shape(x, [None, length]))], x)
    assert_accurate(actual, [np.fft.irfft(np.fft.rfft(x) * 1j, length)], np.float64)


@on_every_backend
def test_lengths_that_depend_on_the_step_or_on_data(device):
    def build(x):
        return [ab.map(lambda n: ab.irfft(ab.rfft(x[:n]) ** 2, n)[-1], ab.arange(1, x.size + 1)), ab.fft(x[x > 0])]

    x = noise(9)
    by_steps = [np.fft.irfft(np.fft.rfft(x[:n]) ** 2, n)[-1] for n in range(1, 10)]
    assert_all_close(run(device, build, x), [by_steps, np.fft.fft(x[x > 0])])


@on_every_backend
def test_lengths_axes_and_norms(device):
    def build(m, x):
        fft = m.fft
        return [
            *[
                fft.fft(x, 4, 0, "ortho"),
                fft.ifft(x, 3, 1, "forward"),
                fft.rfft(x, 8, 1, "forward"),
                fft.irfft(x, axis=1),
            ],
            *[
                fft.fft(x > 0, 2),
                fft.ifft2(fft.fftn(x)),
                fft.irfft2(fft.rfft2(x, (3, 4))),
                fft.ifftshift(fft.fftshift(x), 1),
            ],
            *[fft.fftfreq(x.shape[1], 0.5), fft.rfftfreq(x.shape[1]), fft.fft(x[:0])],
        ]

    x = noise(2, 5, 2)
    assert_all_close(run(device, lambda x: build(ab, x), x), build(np, x))


@on_compiled_backends
@pytest.mark.parametrize("width, is_one_kernel", [(16, True), (4096, False)])
def test_a_spectrogram_is_one_kernel_or_one_library_call(device, width, is_one_kernel):
    x = ab.vector("x", ab.f32)
    window, hop = np.hanning(width).astype(np.float32), width // 4 + 1
    starts = ab.arange(0, x.size - width + 1, hop)
    f = ab.function([x], ab.map(lambda i: abs(ab.rfft(x[i : i + width] * window)) ** 2, starts), device=device)
    signal = noise(hop * 99 + width, dtype=np.float32)
    if not ab.Device.named(device).available():
        pytest.skip("no GPU")
    frames = np.lib.stride_tricks.sliding_window_view(signal, width)[::hop].astype(np.float64)
    np.testing.assert_allclose(f(signal), abs(np.fft.rfft(frames * window)) ** 2, rtol=1e-5, atol=1e-6 * width)
    assert f.stats().launches <= (1 if is_one_kernel else 6)


@on_every_backend
@pytest.mark.parametrize("length", [5, 6, 128])
def test_derivatives_of_transforms(device, length):
    def build(x):
        return [(y.real + 2 * y.imag) / length for y in transforms(ab, x)]

    check_derivatives(device, build, noise(length), tolerance=1e-5)


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
@pytest.mark.parametrize(
    "build, shapes, message",
    [
        (ab.fft, [(0,)], "fft: the length is 0, but must be at least 1"),
        (ab.irfft, [(1,)], "irfft: the length is 0"),
    ],
)
def test_mistakes_are_named(device, build, shapes, message):
    with pytest.raises(ab.ShapeError, match=message):
        run(device, lambda *x: [build(*x)], *map(np.ones, shapes))
