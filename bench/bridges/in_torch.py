from functools import reduce
from typing import Any

import torch

import abreast as ab
import abreast.torch
from bench.bridges.common import Figures, batched_layer, check_same, least_seconds, small_op
from examples import kalman_layer as example


def figures(device: str, series: int) -> Figures:
    given, start = example.data(series)
    readings = torch.tensor(given, device=device)
    parameters = [torch.tensor(p, device=device, requires_grad=True) for p in start]
    identity = torch.eye(example.STATES, device=device)

    def wait(_: Any) -> None:
        if device == "cuda":
            torch.cuda.synchronize()

    def training_step(layer: Any) -> Any:
        return lambda: torch.autograd.grad(example.loss(layer, torch.tanh, readings, parameters), parameters)

    def loop(step: Any, state: Any, rows: Any) -> Any:
        return reduce(step, rows, state)

    def compiled_loop(step: Any, state: Any, rows: Any) -> Any:
        return loop(torch.compile(step), state, rows.contiguous())

    ours = training_step(abreast.torch.wrap(example.kalman_layer))
    yield "training step, with Abreast", least_seconds(ours, wait)
    for name, scan in {"eager": loop, "each step compiled": compiled_loop}.items():
        theirs = training_step(batched_layer(torch, scan, identity))
        check_same([g.cpu() for g in ours()], [g.cpu() for g in theirs()])
        yield f"training step, alone, {name}", least_seconds(theirs, wait)

    x = torch.ones(8, device=device)
    tensor, wrapped, variable = ab.Tensor(x), abreast.torch.wrap(small_op), x.clone().requires_grad_()
    plain = ab.jit(small_op, device=device).function_for(tensor, tensor)
    yield "small call, unwrapped", least_seconds(lambda: plain.call([tensor, tensor]), wait, 500)
    yield "small call, wrapped", least_seconds(lambda: wrapped(x, x), wait, 500)
    yield "small call, wrapped, for autograd", least_seconds(lambda: wrapped(variable, x), wait, 500)
