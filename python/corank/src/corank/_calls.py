"""One call's dealings with the library that its arrays belong to: their views, the stream, and new memory."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _native

# DLPack's numbers for CUDA's device and managed memory, and for the default stream.
DEVICE_MEMORY = (2, 13)
DEFAULT_STREAM = 1

# Of a library that this package does not import.
AnyArray: TypeAlias = Any


def device_of(array: AnyArray) -> int:
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(
            f"corank needs a GPU array with DLPack, such as PyTorch's, CuPy's or JAX's, not {type(array).__name__}"
        )
    memory, device = array.__dlpack_device__()
    if memory not in DEVICE_MEMORY:
        raise TypeError(
            f"corank needs an array on a CUDA device, but this {type(array).__name__} is in host memory "
            "or another kind of device's; move it first"
        )
    return int(device)


class Call:
    """For any array with DLPack. Its library's stream is unknown, so the call ends by waiting for its own."""

    stream = DEFAULT_STREAM

    def __init__(self, first: AnyArray) -> None:
        self.first = first
        self.device = device_of(first)
        self.results: list[Any] = []
        self.held: list[Any] = []

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *_: object) -> None:
        _native.wait(self.device, self.stream)

    def export(self, array: AnyArray) -> object:
        if (device := device_of(array)) != self.device:
            raise ValueError(f"the arrays are on different devices, {self.device} and {device}")
        stream = self.stream or DEFAULT_STREAM
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # From before DLPack 1.0.
            return array.__dlpack__(stream=stream)

    def view(self, array: AnyArray) -> _native.View:
        view = _native.View(self.export(array))
        self.held += array, view
        return view

    def number(self, value: float) -> AnyArray:
        """A Python number as an array of no dimensions."""
        if not hasattr(self.first, "__array_namespace__"):
            return value
        return self.first.__array_namespace__().asarray(value, device=self.first.device)

    def empty(self, shape: Sequence[int], dtype: str) -> tuple[Any, int, str]:
        """A new array, its address, and the type that it got."""
        if hasattr(self.first, "__array_namespace__"):
            library = self.first.__array_namespace__()
            array = library.empty(tuple(shape), dtype=getattr(library, dtype), device=self.first.device)
            view = self.view(array)
        else:
            array = _native.empty(self.device, shape, dtype)
            view = _native.View(array)
        return array, view.address, view.dtype

    def result(self, shape: Sequence[int], dtype: str) -> tuple[int, str]:
        array, address, dtype = self.empty(shape, dtype)
        self.results.append(array)
        return address, dtype

    def scratch(self, size: int) -> int:
        array, address, _ = self.empty((size,), "uint8")
        self.held.append(array)
        return address


class JaxCall(Call):
    def __init__(self, first: AnyArray) -> None:
        if isinstance(first, sys.modules["jax"].core.Tracer):
            raise TypeError("corank cannot be traced; call it outside jax.jit, jax.vmap and jax.grad")
        super().__init__(first)

    def empty(self, shape: Sequence[int], dtype: str) -> tuple[Any, int, str]:
        # Unless x64 is on, JAX has no types of 64 bits.
        return super().empty(shape, sys.modules["jax"].dtypes.canonicalize_dtype(dtype).name)


class StreamOrderedCall(Call):
    """For a library whose allocator hands freed memory only to later work on the same stream."""

    def __exit__(self, *_: object) -> None:
        pass


class TorchCall(StreamOrderedCall):
    def __init__(self, first: AnyArray) -> None:
        super().__init__(first)
        self.torch = sys.modules["torch"]
        self.stream = self.torch.cuda.current_stream(self.device).cuda_stream

    def export(self, array: AnyArray) -> object:
        # The tensor's own __dlpack__ is slower, and refuses one that requires gradients.
        if isinstance(array, self.torch.Tensor) and array.device == self.first.device:
            return self.torch.utils.dlpack.to_dlpack(array.resolve_neg())
        return super().export(array)

    def number(self, value: float) -> AnyArray:
        dtype = self.torch.float64 if isinstance(value, float) else None
        return self.torch.full((), value, dtype=dtype, device=self.first.device)

    def empty(self, shape: Sequence[int], dtype: str) -> tuple[Any, int, str]:
        array = self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.first.device)
        return array, array.data_ptr(), dtype


class CupyCall(StreamOrderedCall):
    def __init__(self, first: AnyArray) -> None:
        super().__init__(first)
        self.cupy = sys.modules["cupy"]
        self.stream = self.cupy.cuda.get_current_stream(self.device).ptr

    def number(self, value: float) -> AnyArray:
        with self.first.device:
            return self.cupy.full((), value)

    def empty(self, shape: Sequence[int], dtype: str) -> tuple[Any, int, str]:
        with self.first.device:
            array = self.cupy.empty(shape, dtype)
        return array, array.data.ptr, dtype


def call_for(array: AnyArray) -> Call:
    # A library that has not been imported made no array.
    for library, name, call in (
        ("torch", "Tensor", TorchCall),
        ("cupy", "ndarray", CupyCall),
        ("jax", "Array", JaxCall),
    ):
        if isinstance(array, getattr(sys.modules.get(library), name, ())):
            return call(array)
    return Call(array)
