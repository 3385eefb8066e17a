"""CPU tensors over the bytes of CUDA tensors."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch
from torch import Tensor

from .. import native

CPU = torch.device("cpu")


@functools.lru_cache(maxsize=1 << 14)
def _whole_storage(address: int, size: int, dtype: torch.dtype) -> Tensor:
    storage = torch._C._construct_storage_from_data_pointer(native.host_address(address), CPU, size)
    with torch.inference_mode(False):
        return torch.empty(0, dtype=dtype, device=CPU).set_(storage)


def _view(storage: tuple[int, int, torch.dtype], place: tuple[Any, ...], is_conj: bool, is_neg: bool) -> Tensor:
    shape, strides, offset = place
    if 0 in shape:
        return torch.empty_strided(shape, strides, dtype=storage[2], device=CPU)
    view = _whole_storage(*storage).as_strided(shape, strides, offset)
    if is_conj:
        torch._C._set_conj(view, True)
    if is_neg:
        torch._C._set_neg(view, True)
    return view


# A pool hands out the same addresses in each step of a loop.
_shared_view = functools.lru_cache(maxsize=1 << 14)(_view)


def on_host(tensor: Tensor, may_be_resized: bool = False) -> Tensor:
    """The result does not keep the memory alive. For a tensor without elements it has its own, which may grow."""
    storage = tensor.untyped_storage()
    return (_view if may_be_resized else _shared_view)(
        (storage.data_ptr(), storage.nbytes(), tensor.dtype),
        (tensor.shape, tensor.stride(), tensor.storage_offset()),
        tensor.is_conj(),
        tensor.is_neg(),
    )


def deliver(target: Tensor, result: Tensor) -> None:
    """Copies from the host to the device. `copy_` would wake other threads for what one does sooner."""
    size = result.nbytes
    if size <= 1 << 21 and _is_plain(result) and _is_plain(target):
        ctypes.memmove(native.host_address(target.data_ptr()), result.data_ptr(), size)
    else:
        on_host(target).copy_(result)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_contiguous() and not (tensor.is_neg() or tensor.is_conj() or tensor._is_zerotensor())


def catch_up(device: int) -> bool:
    """Waits until an operator on the current stream could start. False at once while the stream is being captured."""
    status = native.catch_up(device, torch._C._cuda_getCurrentRawStream(device))
    if status not in (0, native.NOT_READY):
        raise_error(device, status)
    return bool(status == 0)


def raise_error(device: int, status: int) -> None:
    torch.cuda.current_stream(device).synchronize()  # which raises PyTorch's own exception for a kernel's fault
    raise torch.cuda.CudaError(status)
