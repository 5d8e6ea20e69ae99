"""`abreast.fft`, which is both the transform and, as in NumPy, the home of its relatives."""

from collections.abc import Callable, Sequence

from abreast import _core
from abreast._core import Expr
from abreast._spellings import asarray
from abreast._types import Operand

Axes = Sequence[int] | None
Lengths = Sequence[Operand] | None


def _pairs(x: Operand, s: Lengths, axes: Axes) -> list[tuple[Operand | None, int]]:
    """A length for each axis. With no axes, the lengths are those of the last ones."""
    if axes is None:
        axes = range(-len(s), 0) if s is not None else range(asarray(x).ndim)
    return list(zip([None] * len(axes) if s is None else s, axes, strict=True))


def _along(
    transform: Callable[..., Expr], x: Operand, pairs: list[tuple[Operand | None, int]], norm: str | None
) -> Expr:
    for n, axis in pairs:
        x = transform(x, n, axis, norm)
    return asarray(x)


def _rolled(x: Operand, axes: int | Axes, direction: int) -> Expr:
    x = asarray(x)
    for _, axis in _pairs(x, None, [axes] if isinstance(axes, int) else axes):
        x = _core.roll(x, direction * (x.shape[axis] // 2), axis)
    return x


class Fourier:
    """`fft(x, n, axis, norm)` is the discrete Fourier transform. Its attributes are the functions of `numpy.fft`."""

    ifft = staticmethod(_core.ifft)
    rfft = staticmethod(_core.rfft)
    irfft = staticmethod(_core.irfft)

    def __call__(self, x: Operand, n: Operand | None = None, axis: int = -1, norm: str | None = None) -> Expr:
        """The discrete Fourier transform along an axis, which is first cut or padded to `n`."""
        return _core._fft(x, n, axis, norm)

    fft = __call__

    def fftn(self, x: Operand, s: Lengths = None, axes: Axes = None, norm: str | None = None) -> Expr:
        """Along each of the axes, which are first cut or padded to the lengths `s`."""
        return _along(_core._fft, x, _pairs(x, s, axes), norm)

    def ifftn(self, x: Operand, s: Lengths = None, axes: Axes = None, norm: str | None = None) -> Expr:
        """The inverse of `fftn`."""
        return _along(_core.ifft, x, _pairs(x, s, axes), norm)

    def rfftn(self, x: Operand, s: Lengths = None, axes: Axes = None, norm: str | None = None) -> Expr:
        """`rfft` along the last of the axes, and `fft` along the others."""
        *others, last = _pairs(x, s, axes)
        return _along(_core._fft, _core.rfft(x, *last, norm), others, norm)

    def irfftn(self, x: Operand, s: Lengths = None, axes: Axes = None, norm: str | None = None) -> Expr:
        """The inverse of `rfftn`."""
        *others, last = _pairs(x, s, axes)
        return _core.irfft(_along(_core.ifft, x, others, norm), *last, norm)

    def fft2(self, x: Operand, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None) -> Expr:
        """`fftn` of matrices."""
        return self.fftn(x, s, axes, norm)

    def ifft2(self, x: Operand, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None) -> Expr:
        """`ifftn` of matrices."""
        return self.ifftn(x, s, axes, norm)

    def rfft2(self, x: Operand, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None) -> Expr:
        """`rfftn` of matrices."""
        return self.rfftn(x, s, axes, norm)

    def irfft2(self, x: Operand, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None) -> Expr:
        """`irfftn` of matrices."""
        return self.irfftn(x, s, axes, norm)

    def fftfreq(self, n: Expr | int, d: Expr | float = 1.0) -> Expr:
        """The frequency of each entry of `fft`, for samples `d` apart."""
        k = _core.arange(n)
        return _core.where(2 * k < n, k, k - n) / (n * d)

    def rfftfreq(self, n: Expr | int, d: Expr | float = 1.0) -> Expr:
        """The frequency of each entry of `rfft`, for samples `d` apart."""
        return _core.arange(n // 2 + 1) / (n * d)

    def fftshift(self, x: Operand, axes: int | Axes = None) -> Expr:
        """Brings the frequency 0 to the middle."""
        return _rolled(x, axes, 1)

    def ifftshift(self, x: Operand, axes: int | Axes = None) -> Expr:
        """The inverse of `fftshift`."""
        return _rolled(x, axes, -1)


fft = Fourier()
