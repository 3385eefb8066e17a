"""CPU tensors over the bytes of CUDA tensors."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from .. import native

CPU = torch.device("cpu")


@functools.lru_cache(maxsize=1 << 14)
def _whole_storage(address: int, size: int, dtype: torch.dtype) -> Tensor:
    storage = torch._C._construct_storage_from_data_pointer(native.host_address(address), CPU, size)
    with torch.inference_mode(False):
        return torch.empty(0, dtype=dtype, device=CPU).set_(storage)


def on_host(tensor: Tensor) -> Tensor:
    """The result does not keep the memory alive. For a tensor without elements it is a new one, which may grow."""
    shape, dtype = tensor.shape, tensor.dtype
    if 0 in shape:
        return torch.empty_strided(shape, tensor.stride(), dtype=dtype, device=CPU)
    storage = tensor.untyped_storage()
    whole = _whole_storage(storage.data_ptr(), storage.nbytes(), dtype)
    view = whole.as_strided(shape, tensor.stride(), tensor.storage_offset())
    if dtype.is_complex and tensor.is_conj():
        torch._C._set_conj(view, True)
    if tensor.is_neg():
        torch._C._set_neg(view, True)
    return view


def catch_up(device: int) -> bool:
    """Waits until an operator on the current stream could start. False at once while the stream is being captured."""
    status = native.catch_up(device, torch._C._cuda_getCurrentRawStream(device))
    if status not in (0, native.NOT_READY):
        raise_error(device, status)
    return bool(status == 0)


def raise_error(device: int, status: int) -> None:
    torch.cuda.current_stream(device).synchronize()  # which raises PyTorch's own exception for a kernel's fault
    raise torch.cuda.CudaError(status)
