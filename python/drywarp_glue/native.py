"""The functions of libdrywarp.so that src/api/python defines."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint8, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# libdrywarp.so answers to this name.
runtime = ctypes.CDLL("libcudart.so.13")

NOT_READY = 600
READ, WRITE, UPDATE, SCRATCH, PICK = range(5)
SINGLE, DOUBLE, TENSOR_CORES = range(3)

Compute = ctypes.CFUNCTYPE(c_bool)


class TensorUse(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("start", c_void_p),
        ("element_size", c_size_t),
        ("rank", c_size_t),
        ("sizes", POINTER(c_size_t)),
        ("strides", POINTER(c_size_t)),
        ("use", c_uint8),
    )


class OperatorCall(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("tensors", POINTER(TensorUse)),
        ("tensor_count", c_size_t),
        ("operations", c_double),
        ("unit", c_uint8),
        ("compute", Compute),
    )


def _declare(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    return ctypes.CFUNCTYPE(result, *parameters)((name, runtime))


catch_up = _declare("__cudaDrywarpCatchUp", c_int, c_int, c_void_p)
issue_operator = _declare("__cudaDrywarpIssueOperator", c_int, c_int, c_void_p, POINTER(OperatorCall))
host_address = _declare("__cudaDrywarpHostAddress", c_void_p, c_void_p)
keep_source = _declare("__cudaDrywarpKeepSource", c_char_p, c_char_p)
remember_ptx = _declare("__cudaDrywarpRememberPtx", c_int, c_char_p, c_size_t, c_char_p)
trace_python = _declare("__cudaDrywarpTracePython", None, c_int, c_int)
new_findings = _declare("__cudaDrywarpNewFindings", c_char_p)
