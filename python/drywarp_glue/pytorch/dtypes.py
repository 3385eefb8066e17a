"""Where the types that CUDA kernels take differ from those of the CPU's."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .arguments import Arguments, map_tensors, tensors_in
from .schema import Schema

_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}

_PRODUCTS = "mm|bmm|(add|baddb|addb)mm_?|addmv_?|v?dot|_addmm_activation|_?convolution|convolution_backward"
_NORMS = "native_layer_norm.*|native_batch_norm.*|_native_batch_norm_legit|_batch_norm_with_update|batch_norm_backward"
# A card has no kernel of these for integers.
_NO_INTEGERS = re.compile(f"{_PRODUCTS}|(adaptive_)?(avg|max)_pool.*")
# The CPU's kernels for narrow types are slow, or round sooner than a card's.
_ALWAYS_WIDE = re.compile(f"{_PRODUCTS}|{_NORMS}|_fft_.*")
# And of these a card has no narrow kernels either.
_NEVER_WIDE = re.compile(
    "_?linalg_(?!vector_norm|cross|matrix_exp).*|_?cholesky.*|triangular_solve|geqrf|ormqr|.*ctc.*|special_.*|igamma.*"
    "|_[cp]dist.*"
)

Function = Callable[[Arguments], tuple[Any, ...]]


def as_on_a_card(schema: Schema, function: Callable[..., Any]) -> Function:
    refuses_integers = _NO_INTEGERS.fullmatch(schema.name) is not None
    is_always_wide = _ALWAYS_WIDE.fullmatch(schema.name) is not None

    def run(arguments: Arguments) -> tuple[Any, ...]:
        if refuses_integers:
            dtype = next(arguments.tensors()).dtype
            if not dtype.is_floating_point and not dtype.is_complex:
                raise NotImplementedError(f"\"{schema.name}_cuda\" not implemented for '{dtype}'")
        if is_always_wide and _is_narrow(schema, arguments):
            return _run_wide(schema, function, arguments)
        try:
            return arguments.pass_to(function)
        except RuntimeError as error:
            lacks_type = re.search("not implemented for '(Half|BFloat16|ComplexHalf)'", str(error))
            if not lacks_type or _NEVER_WIDE.fullmatch(schema.name):
                raise
        return _run_wide(schema, function, arguments)

    return run


def _is_narrow(schema: Schema, arguments: Arguments) -> bool:
    """Factors of different types are a mistake, for the CPU's kernel to report."""
    types = {tensor.dtype for tensor in arguments.tensors()}
    return not types.isdisjoint(_WIDER) and (len(types) == 1 or not re.fullmatch(_PRODUCTS, schema.name))


def widened(tensor: Tensor) -> Tensor:
    return tensor.to(_WIDER.get(tensor.dtype, tensor.dtype))


def _narrowed(narrow: torch.dtype, tensor: Tensor) -> Tensor:
    real = torch.float16 if narrow.is_complex else narrow
    return tensor.to({torch.float32: real, torch.complex64: torch.complex32}.get(tensor.dtype, tensor.dtype))


def _run_wide(schema: Schema, function: Callable[..., Any], arguments: Arguments) -> tuple[Any, ...]:
    named = {name: value for name, value in arguments.items() if isinstance(value, torch.dtype) and value in _WIDER}
    narrow = next(each for each in [*named.values(), *(each.dtype for each in arguments.tensors())] if each in _WIDER)
    wide = arguments.mapped(widened)
    wide.update({name: _WIDER[dtype] for name, dtype in named.items()})
    results = wide.pass_to(function)
    for name in schema.changed:
        for tensor, result in zip(tensors_in(arguments.get(name)), tensors_in(wide.get(name))):
            (tensor if tensor.shape == result.shape else tensor.resize_(result.shape)).copy_(result)
    # A normalization's statistics stay wide.
    count = 1 if re.fullmatch(_NORMS, schema.name) and "backward" not in schema.name else len(results)
    return (*map_tensors(functools.partial(_narrowed, narrow), results[:count]), *results[count:])
