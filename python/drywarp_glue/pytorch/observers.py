"""Puts an operator into its stream, with what `check` and `profile` need to know of it."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .. import IS_OBSERVED, IS_PROFILED, native
from .arguments import Arguments, tensors_in
from .memory import raise_error
from .schema import Schema


def _uses(schema: Schema, arguments: Arguments, returned: Any) -> Iterator[tuple[str, Tensor, int]]:
    # An argument may be an `out` too, and has then been read first.
    for name, value in arguments.items():
        for tensor in tensors_in(value):
            yield name, tensor, schema.parameters[name].use
    for tensor in tensors_in(schema.new_results(returned if isinstance(returned, tuple) else (returned,))):
        yield "result", tensor, native.WRITE


def _describe(name: str, tensor: Tensor, use: int) -> native.TensorUse:
    sizes = ctypes.c_size_t * tensor.dim()
    layout = tensor.element_size(), tensor.dim(), sizes(*tensor.shape), sizes(*tensor.stride())
    return native.TensorUse(name.encode(), tensor.data_ptr(), *layout, use)


def _arithmetic(operator: Any, arguments: Arguments, returned: Any) -> tuple[float, int]:
    from torch.utils.flop_counter import flop_registry

    formula = flop_registry.get(operator.overloadpacket)
    if formula is None or operator._overloadname not in ("default", "out"):
        return 0, native.SINGLE
    inputs = arguments.with_values({name: value for name, value in arguments.items() if name != "out"})
    (operations,) = inputs.pass_to(lambda *args, **kwargs: formula(*args, **kwargs, out_val=returned))
    size = next(arguments.tensors()).dtype.to_real().itemsize
    return operations, {8: native.DOUBLE, 4: native.SINGLE}.get(size, native.TENSOR_CORES)


def issue(operator: Any, schema: Schema, arguments: Arguments, returned: Any, device: int, compute: Any) -> None:
    """`compute` is a null native.Compute where the operator has run already."""
    tensors = [
        _describe(name, tensor, use)
        for name, tensor, use in (_uses(schema, arguments, returned) if IS_OBSERVED else ())
        if tensor.is_cuda and tensor.layout == torch.strided and not tensor.is_nested and tensor.numel() != 0
    ]
    call = native.OperatorCall(
        operator._schema.name.encode(),
        (native.TensorUse * len(tensors))(*tensors),
        len(tensors),
        *(_arithmetic(operator, arguments, returned) if IS_PROFILED else (0, native.SINGLE)),
        compute,
    )
    status = native.issue_operator(device, torch._C._cuda_getCurrentRawStream(device), call)
    if status != 0:
        raise_error(device, status)
