"""Functions as ops of PyTorch, with gradients, by way of `torch.library`."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

import abreast as ab
from abreast import _core
from abreast._ops import Op, Shape, Tracer

__all__ = ["wrap"]

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128".split()
_NUMPY_TYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES}
_TORCH_TYPES = {dtype: own for own, dtype in _NUMPY_TYPES.items()}
_NUMBER_TYPES = {
    (bool, torch.SymBool): torch.bool,
    (int, torch.SymInt): torch.int64,
    (float, torch.SymFloat): torch.float64,
    (complex,): torch.complex128,
}
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_MOST_SHAPES_REMEMBERED = 1024


def wrap(f: Any, **options: Any) -> Callable[..., Any]:
    """Makes a `Function`, or a Python function of expressions, into a function of PyTorch's tensors.

    It runs where its arguments lie, and works under `torch.compile` and autograd of any order. The options are those of
    `abreast.jit`.
    """
    tracer = _TorchTracer(f, options)
    # Tracing's own lookup costs as much as all the rest of a call.
    remembered: dict[Any, tuple[_Call, Callable[..., Any]]] = {}

    def call(*arguments: Any, **named: Any) -> Any:
        is_plain = not named and all(type(x) in _PLAIN for x in arguments)
        key = tuple([(x.dtype, x.shape) for x in arguments]) if is_plain else None
        if key in remembered:
            prepared, rebuild = remembered[key]
            return rebuild(prepared(arguments))
        op, of_results, leaves = tracer.op_for(arguments, named)
        prepared = _Call(op, op.shapes(leaves))
        if is_plain:
            if len(remembered) >= _MOST_SHAPES_REMEMBERED:
                remembered.clear()
            remembered[key] = prepared, of_results.rebuild
        return of_results.rebuild(prepared([_as_tensor(leaf) for leaf in leaves]))

    wrapped: Callable[..., Any] = torch.compiler.allow_in_graph(call)
    return wrapped


def _type_of_number(leaf: Any) -> torch.dtype:
    for kinds, dtype in _NUMBER_TYPES.items():
        if isinstance(leaf, kinds):
            return dtype
    raise ab.TypeError(f"wrap: expected a torch.Tensor or a number, not {type(leaf).__name__}")


def _as_tensor(leaf: Any) -> torch.Tensor:
    if isinstance(leaf, torch.Tensor):
        return leaf
    return torch.scalar_tensor(leaf, dtype=_type_of_number(leaf), device="cpu")


class _TorchTracer(Tracer):
    def _as_array(self, leaf: Any, name: str) -> Any:
        return torch.tensor(leaf) if isinstance(leaf, np.generic) else leaf

    def describe(self, leaf: Any) -> tuple[np.dtype[Any], Sequence[Any], bool]:
        if not isinstance(leaf, torch.Tensor):
            return _NUMPY_TYPES[_type_of_number(leaf)], (), True
        if leaf.dtype not in _NUMPY_TYPES:
            raise ab.TypeError(f"wrap: a tensor has type {leaf.dtype}; cast it to torch.float32 first")
        return _NUMPY_TYPES[leaf.dtype], leaf.shape, False


#: Each op's number, and the type and rank of each result, by a name that says all of that. PyTorch's caches of compiled
#: graphs outlive the process, and know an op by nothing else.
_SIGNATURES: dict[str, tuple[int, list[tuple[torch.dtype, int]]]] = {}


class _Call:
    """An op with the shapes of its results."""

    def __init__(self, op: Op, shapes: Sequence[Shape]) -> None:
        results = [(_TORCH_TYPES[dtype], len(shape)) for dtype, shape in zip(op.dtypes, shapes, strict=True)]
        self.op, self.name, self.lengths = op, f"{op.number} {results}", list(itertools.chain(*shapes))
        _SIGNATURES[self.name] = op.number, results

    def __call__(self, tensors: Sequence[torch.Tensor]) -> Any:
        # In forward mode it then says that it has no rule, and so no tangent is lost.
        if forward_ad._current_level >= 0 or (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
            return _Differentiable.apply(self, *tensors)
        return self.run(tensors)

    def run(self, tensors: Sequence[torch.Tensor]) -> Any:
        # The dispatcher takes longer than all the rest, and is needed only by what traces or changes a call.
        is_direct = not torch._C._len_torch_dispatch_stack() and all(map(_is_plain_memory, tensors))
        return (_run if is_direct else _dispatch)(self.name, tensors, self.lengths)


def _is_plain_memory(x: torch.Tensor) -> bool:
    return type(x) in _PLAIN and (x.is_cuda or x.is_cpu) and not (x.is_conj() or x.is_neg() or x._is_zerotensor())


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: torch.Tensor) -> Any:
        ctx.op = call.op
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return tuple(call.run(tensors))

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor | None) -> Any:
        tensors, wanted = ctx.saved_tensors, ctx.needs_input_grad[1:]
        seeds = [c for c in cotangents if c is not None]
        if not seeds:
            return (None,) * (1 + len(tensors))
        op = ctx.op.backward(wanted, tuple([c is not None for c in cotangents]))
        shapes = [x.shape for x in itertools.compress(tensors, wanted)]
        gradients = iter(_Call(op, shapes)([*tensors, *seeds]))
        return None, *[next(gradients) if is_wanted else None for is_wanted in wanted]


def _device_of(tensors: Sequence[torch.Tensor]) -> torch.device:
    """As in PyTorch's own ops, scalars on the CPU may go with tensors elsewhere."""
    devices = {x.device for x in tensors if not x.is_cpu or x.ndim > 0}
    if len(devices) > 1:
        raise ab.DeviceError(f"wrap: the tensors are on {' and '.join(sorted(map(str, devices)))}; move them to one")
    return devices.pop() if devices else torch.device("cpu")


def _allocate(name: str, tensors: Sequence[torch.Tensor], lengths: Sequence[int]) -> list[torch.Tensor]:
    device, rest = _device_of(tensors), iter(lengths)
    return [torch.empty([*itertools.islice(rest, rank)], dtype=t, device=device) for t, rank in _SIGNATURES[name][1]]


def _run(name: str, tensors: Sequence[torch.Tensor], lengths: Sequence[int]) -> list[torch.Tensor]:
    results = _allocate(name, tensors, lengths)
    gpu = results[0].get_device() if results else -1
    _core._call_op(
        _SIGNATURES[name][0],
        [(x.data_ptr(), x.shape, x.stride(), x.is_cuda) for x in tensors],
        [(y.data_ptr(), y.shape) for y in results],
        gpu,
        # As the code that torch.compile writes does, since making a torch.cuda.Stream takes several microseconds.
        torch._C._cuda_getCurrentRawStream(gpu) if gpu >= 0 else 0,
    )
    return results


_library = torch.library.Library("abreast", "DEF")
_library.define(
    "call(str name, Tensor[] tensors, SymInt[] lengths) -> Tensor[]",
    tags=(torch.Tag.flexible_layout, torch.Tag.cudagraph_unsafe),
)
_library.impl("call", _run, "CPU")
_library.impl("call", _run, "CUDA")
torch.library.register_fake("abreast::call", _allocate, lib=_library)
_dispatch = torch.ops.abreast.call.default
