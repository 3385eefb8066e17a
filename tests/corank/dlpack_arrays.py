"""The least library of GPU arrays: NumPy's, mirrored on the device through the CUDA driver, with DLPack.

It lets the package be tested where no real one is installed. `Bare` arrays have nothing but DLPack.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# NumPy has no bfloat16, so its bits go by this type.
BFLOAT16 = np.dtype([("bfloat16", "u2")])
CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}
CUDA = 2

driver = ctypes.CDLL("libcuda.so.1")
live_bytes = 0


def call(name: str, *arguments: object) -> None:
    status = getattr(driver, name)(*(ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments))
    if status != 0:
        raise RuntimeError(f"{name} returned {status}")


context = ctypes.c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


CAPSULE_NAME = b"dltensor"
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Bare:
    """A copy of a NumPy array with the same strides, or else unwritten memory."""

    def __init__(self, host: NDArray[Any], written: bool = True) -> None:
        global live_bytes
        whole = host.base if isinstance(host.base, np.ndarray) else host
        self.size = whole.nbytes
        self.memory = ctypes.c_uint64()
        call("cuMemAlloc_v2", ctypes.byref(self.memory), self.size + 1)
        live_bytes += self.size
        if written:
            call("cuMemcpyHtoD_v2", self.memory, whole.ctypes.data, self.size)
        sides = ctypes.c_int64 * host.ndim
        self.tensor = Tensor(
            data=self.memory.value,
            device=(CUDA, 0),
            ndim=host.ndim,
            code=CODES[host.dtype.kind],
            bits=8 * host.itemsize,
            lanes=1,
            shape=sides(*host.shape),
            strides=sides(*(stride // host.itemsize for stride in host.strides)),
            byte_offset=host.ctypes.data - whole.ctypes.data if host.size > 0 else 0,
        )

    def __del__(self) -> None:
        global live_bytes
        live_bytes -= self.size
        call("cuMemFree_v2", self.memory)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.tensor.device[1]

    def __dlpack__(self, stream: int | None = None) -> object:
        return new_capsule(ctypes.addressof(self.tensor), CAPSULE_NAME, None)


class Array(Bare):
    """One whose library is this module."""

    device = 0

    def __array_namespace__(self) -> object:
        return sys.modules[__name__]


def __getattr__(name: str) -> object:
    """The types, by their names."""
    if name.startswith("_"):
        raise AttributeError(name)
    return BFLOAT16 if name == "bfloat16" else np.dtype(name)


def empty(shape: tuple[int, ...], dtype: DTypeLike, device: int) -> Array:
    return Array(np.empty(shape, dtype), written=False)


def asarray(value: float, device: int) -> Array:
    return Array(np.asarray(value))


def to_host(array: Bare) -> NDArray[Any]:
    """For any library's array in C order."""
    capsule = array.__dlpack__()
    tensor = Tensor.from_address(capsule_pointer(capsule, CAPSULE_NAME))
    kind = next(kind for kind, code in CODES.items() if code == tensor.code)
    host = np.empty(
        tensor.shape[: tensor.ndim] if tensor.ndim else (), BFLOAT16 if kind == "V" else f"{kind}{tensor.bits // 8}"
    )
    call("cuMemcpyDtoH_v2", host.ctypes.data, tensor.data + tensor.byte_offset, host.nbytes)
    return host
