"""The workloads that PyTorch can express without a Python loop, eagerly and through torch.compile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from bench.contenders.worker import Call, Form, Framework, serve
from bench.protocol import Array, Job

Value = Any
Program = Callable[..., Value]


def _windows(x: Value, starts: Value, window: int) -> Value:
    """Rows by steps by columns. It takes it as known that the starts count from 0, which Abreast does not."""
    return x.unfold(1, window, 1)[:, : len(starts)]


def _gram_by_products(x: Value, starts: Value, window: int, transposed: bool) -> Value:
    y = _windows(x.T if transposed else x, starts, window).permute(1, 0, 2)
    return torch.linalg.inv_ex(y.mT @ y)[0].sum((1, 2))


def _gram_by_sums(x: Value, starts: Value) -> Value:
    y = _windows(x, starts, 3)
    return torch.linalg.inv_ex((y[..., :, None] * y[..., None, :]).sum(0))[0].sum((1, 2))


def _rolling_ols(x: Value, y: Value, window: int) -> Value:
    a, b = x.unfold(0, window, 1), y.unfold(0, window, 1)
    return torch.linalg.solve_ex(a @ a.mT, a @ b[..., None])[0]


def _layer(kind: Value, w: Value, u: Value) -> Value:
    """With the recurrent weights `w` and the inputs' `u`."""
    layer = kind(len(u), len(w), bias=False).to(w.device)
    layer.weight_ih_l0.copy_(u.T)
    layer.weight_hh_l0.copy_(w.T)
    layer.flatten_parameters()
    return layer


LAYERS = {"lstm_layer": torch.nn.LSTM, "gru_layer": torch.nn.GRU}


# Those that the compiler can fuse.
def _svd(a: Value) -> Value:
    u, values, vh = torch.linalg.svd(a, full_matrices=False)
    return values, u @ vh


FUSIBLE: dict[str, Program] = {
    "chain": lambda x: torch.sin(x) * torch.exp(-x * x) + torch.tanh(0.5 * x),
    "mean_std": lambda x: torch.std_mean(x, correction=0)[::-1],
    "row_softmax": lambda x: torch.softmax(x, 1),
    "column_sum": lambda x: x.sum(0),
}
# The _ex functions do not wait to look for a singular matrix.
SINGLE_OPS: dict[str, Program] = {
    "increment": lambda x: x + 1,
    "inverse": lambda a: torch.linalg.inv_ex(a)[0],
    "solve": lambda a, b: torch.linalg.solve_ex(a, b)[0],
    "cholesky": lambda a: torch.linalg.cholesky_ex(a)[0],
    "svd": _svd,
    "circular_convolution": lambda a, b: torch.fft.irfft(torch.fft.rfft(a) * torch.fft.rfft(b), len(a)),
    "expm": torch.linalg.matrix_exp,
    "product": torch.matmul,
}


class Torch(Framework):
    def __init__(self, device: str) -> None:
        self.version, self._device = torch.__version__, device
        self._wait: Callable[[], None] = torch.cuda.synchronize if device == "cuda" else lambda: None
        torch.set_grad_enabled(False)
        torch.backends.cudnn.allow_tf32 = False
        self._eager(SINGLE_OPS["inverse"], torch.eye(2, device=device))()  # Opens the device.

    def forms(self, job: Job) -> dict[str, Form]:
        if program := FUSIBLE.get(job.program):
            return {"eager": partial(self._eager, program), "compile": partial(self._compiled, program)}
        if program := SINGLE_OPS.get(job.program):
            return {"eager": partial(self._eager, program)}
        if job.program == "rolling_ols":
            return {"eager": partial(self._eager, partial(_rolling_ols, window=job.options["window"]))}
        library = "cuDNN" if self._device == "cuda" else "RNN"
        if job.program == "rnn":
            return {library: partial(self._forward, torch.nn.RNN)}
        if kind := LAYERS.get(job.program):
            return {library: lambda w, u, xs: self._forward(kind, u, w, xs)}
        if kind := LAYERS.get(job.program.removesuffix("_grad")):
            return {library: partial(self._gradient, kind)}
        return self._gram_forms(job) if job.program == "gram_inverse" else {}

    def _gram_forms(self, job: Job) -> dict[str, Form]:
        window, transposed = job.options["window"], "transposed" in job.options
        forms: dict[str, Form] = {
            "eager": partial(self._eager, partial(_gram_by_products, window=window, transposed=transposed))
        }
        if window == 3 and not transposed:
            forms["compile"] = partial(self._compiled, _gram_by_sums)
        return forms

    def _eager(self, program: Program, *arguments: Value) -> Call:
        wait = self._wait

        def call() -> Value:
            result = program(*arguments)
            wait()
            return result

        return call

    def _compiled(self, program: Program, *arguments: Value) -> Call:
        return self._eager(torch.compile(program, dynamic=False), *arguments)

    def _forward(self, kind: Value, w: Value, u: Value, xs: Value) -> Call:
        layer = _layer(kind, w, u)
        return self._eager(lambda: layer(xs)[0])

    def _gradient(self, kind: Value, w: Value, u: Value, xs: Value) -> Call:
        layer = _layer(kind, u, w)

        def gradient() -> Value:
            with torch.enable_grad():
                h = layer(xs)[0]
                return [part.T for part in torch.autograd.grad(h, list(layer.parameters()), h)]

        return self._eager(gradient)

    def upload(self, values: Array) -> Value:
        return torch.from_numpy(values).to(self._device)

    def download(self, values: Value) -> Array:
        return super().download(values.cpu().numpy())

    def release(self) -> None:
        super().release()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    serve(Torch)
