"""Calls of NVIDIA's functions with Python's values, within the run of one question.

| argument | becomes |
|---|---|
| a string | the member of the parameter's enumeration whose name ends so, or a C string |
| a number, for a pointer | a scalar on the host |
| an `Array` or NumPy's | its address; whatever the question changes in it is part of the answer |
| a list of arrays | a table of their addresses, on the device |
| `...` | a place for a result, which the call returns |
"""

import ctypes as c
import functools
from numbers import Number

import numpy as np
from arrays import DTYPES, Array, decode, encode, host
from headers import Headers

INTEGERS = {
    **dict.fromkeys(["int", "cusolver_int_t", "cufftHandle", "int32_t"], "R_32I"),
    **dict.fromkeys(["int64_t", "long long"], "R_64I"),
    **dict.fromkeys(["unsigned int", "unsigned", "uint32_t"], "R_32U"),
    **dict.fromkeys(["size_t", "uint64_t", "unsigned long long"], "R_64U"),
}
KINDS = {
    **INTEGERS,
    **{"float": "R_32F", "double": "R_64F", "cuComplex": "C_32F", "cuDoubleComplex": "C_64F", "__half": "R_16F"},
    **{"cufftReal": "R_32F", "cufftDoubleReal": "R_64F", "cufftComplex": "C_32F", "cufftDoubleComplex": "C_64F"},
}


class Refusal(Exception):
    def __init__(self, function, status):
        super().__init__(function, status)
        self.function, self.status = function, status


class DeliberateMistake(Exception):
    pass


class Function:
    def __init__(self, library, name):
        self.library, self.name = library, name
        self.result, self.parameters = library.headers.functions[name]
        self.code = getattr(library.code, name)
        self.code.restype = {"*": c.c_char_p, "size_t": c.c_size_t}.get(self.result, c.c_int)

    def given(self, pool):
        """Takes from a dictionary the arguments that it has names for."""
        return self(*(pool[parameter.name] for parameter in self.parameters))

    def __call__(self, *arguments):
        named = {parameter.name: value for parameter, value in zip(self.parameters, arguments, strict=True)}
        is_subject = self.name == Run.current.subject and Run.current.take_turn(self, named)
        results = []
        words = [self.word(parameter, named[parameter.name], results) for parameter in self.parameters]
        status = Run.current.call_subject(lambda: self.code(*words)) if is_subject else self.code(*words)
        if not self.result.endswith(("Status_t", "Result", "Result_t", "Error_t")):
            return status
        if status != 0:
            raise Refusal(self.name, status)
        values = [result.item() for result in results]
        return values[0] if len(values) == 1 else values

    def status(self, *arguments):
        """For a call that is meant to fail, which `check` would report."""
        if isinstance(Run.current.memory, Allocations):
            raise DeliberateMistake
        return self.outcome(*arguments)

    def outcome(self, *arguments):
        try:
            self(*arguments)
        except Refusal as refusal:
            return refusal.status
        return 0

    def is_enumeration(self, parameter):
        return parameter.base in self.library.headers.enumerations

    def word(self, parameter, value, results):
        kind = "R_32I" if self.is_enumeration(parameter) else KINDS.get(parameter.base)
        if value is None or isinstance(value, bytes):
            return c.c_char_p(value)
        if isinstance(value, str):
            if self.is_enumeration(parameter):
                return c.c_int(self.library.headers.member(parameter.base, value))
            return c.c_char_p(value.encode()) if parameter.stars else c.c_int(ord(value))
        if value is ...:
            results.append(np.zeros(1, DTYPES[kind] if kind and parameter.stars == 1 else "u8").view(Result))
            return c.c_void_p(results[-1].ctypes.data)
        if isinstance(value, Number) and not isinstance(value, Address):
            if parameter.stars:
                return c.c_void_p(Run.current.scalar(parameter, value, kind))
            if kind and kind[0] == "C":
                return complex_type(kind)(value.real, value.imag)
            return (
                {"R_32F": c.c_float, "R_64F": c.c_double}[kind](value.real)
                if kind and kind[-1] == "F"
                else c.c_int64(value)
            )
        if isinstance(value, list):
            addresses = [Run.current.address(each, parameter.name, kind) for each in value]
            return c.c_void_p(Run.current.address(Array(addresses, "R_64U"), parameter.name))
        if isinstance(value, Array | np.ndarray | Address):
            return c.c_void_p(Run.current.address(value, parameter.name, kind))
        return value


@functools.cache
def complex_type(kind):
    part = c.c_float if kind == "C_32F" else c.c_double
    return type(kind, (c.Structure,), {"_fields_": [("x", part), ("y", part)]})


class Address(int):
    """A pointer or a handle, as opposed to a number to be passed by reference."""


class Result(np.ndarray):
    def item(self):
        value = super().item()
        return Address(value) if self.dtype == "u8" else value


class Library:
    def __init__(self, prefix, soname, *headers):
        self.prefix = prefix
        self.code = c.CDLL(soname)
        self.headers = Headers(prefix, headers)
        self.member = self.headers.member
        self.functions = {}

    def __contains__(self, name):
        return any(self.prefix + name + suffix in self.headers.functions for suffix in ("", "_v2"))

    def __getitem__(self, name):
        if name not in self.functions:
            full = self.prefix + name
            self.functions[name] = Function(self, full if full in self.headers.functions else full + "_v2")
        return self.functions[name]

    __getattr__ = __getitem__


cudart = c.CDLL("libcudart.so.13")


def cuda(name, *arguments):
    """Calls the runtime with integers, pointers and `...` for one result."""
    result = c.c_void_p()
    words = [
        c.byref(result) if each is ... else c.c_void_p(each) if isinstance(each, int) else each for each in arguments
    ]
    if status := getattr(cudart, "cuda" + name)(*words):
        raise Refusal("cuda" + name, status)
    return Address(result.value or 0)


@functools.cache
def stream():
    return cuda("StreamCreate", ...)


class Arena:
    """Memory in which a small overrun finds zeros and no fault, on a card and here alike."""

    MARGIN = 1 << 16

    def __init__(self):
        self.start = cuda("Malloc", ..., 256 << 20)
        self.end = self.start + self.MARGIN

    def clear(self):
        cuda("Memset", self.start, 0, self.end + self.MARGIN - self.start)
        self.end = self.start + self.MARGIN

    def allocate(self, size):
        address, self.end = self.end, self.end + size // 256 * 256 + 1024
        return Address(address)


class Allocations:
    """Memory of just the size that is asked for, for `check`."""

    def __init__(self):
        self.addresses = []

    def clear(self):
        while self.addresses:
            cuda("Free", self.addresses.pop())

    def allocate(self, size):
        self.addresses.append(cuda("Malloc", ..., size))
        return self.addresses[-1]


class Run:
    """One question. `change` may replace the arguments of the subject's call number `turn`, or capture that call."""

    current = None
    handles = {}

    def __init__(self, memory, subject, turn=0, change=None, is_captured=False, poisoned=None):
        self.memory, self.subject, self.turn = memory, subject, turn
        self.change, self.is_captured, self.poisoned = change or {}, is_captured, poisoned
        self.placed, self.notes, self.scalars, self.call = {}, [], [], None
        memory.clear()
        Run.current = self

    def take_turn(self, function, named):
        self.turn -= 1
        if self.turn != -1:
            return False
        self.call = function, dict(named)
        named.update(self.change)
        return True

    def scalar(self, parameter, value, kind):
        array = host(value, kind or next(name for name, code in DTYPES.items() if code == value.dtype))
        address = self.address(array, parameter.name)
        if parameter.is_const:
            self.scalars.append(self.placed.pop(id(array)).stored)
        return address

    def address(self, given, name, kind=None):
        if isinstance(given, Address):
            return given
        if id(given) not in self.placed:
            names = [each.name for each in self.placed.values()]
            name = next(f"{name}{suffix}" for suffix in ["", *range(2, 99)] if f"{name}{suffix}" not in names)
            self.placed[id(given)] = Placed(self.memory, given, name, kind, name == self.poisoned)
        return self.placed[id(given)].address

    def call_subject(self, call):
        if not self.is_captured:
            return call()
        cuda("StreamBeginCapture", stream(), 0)
        status, graph = call(), c.c_void_p()
        ending = cudart.cudaStreamEndCapture(c.c_void_p(stream()), c.byref(graph))
        for scalar in self.scalars:
            scalar.fill(0)
        if status == 0 and ending == 0:
            executable = cuda("GraphInstantiate", ..., graph, 0)
            cuda("GraphLaunch", executable, stream())
            cuda("StreamSynchronize", stream())
            cuda("GraphExecDestroy", executable)
            return status
        cudart.cudaGetLastError()
        note("end", ending)
        while Run.handles:
            destroy, handle = Run.handles.popitem()[1]
            destroy(handle)
        return status or -1


class Placed:
    def __init__(self, memory, given, name, kind, is_poisoned):
        self.given, self.name = given, name
        self.array = array = given if isinstance(given, Array) else Array(given)
        self.kind = kind or array.kind or next(name for name, code in DTYPES.items() if code == array.values.dtype)
        values = np.concatenate([[np.nan], array.values[1:]]) if is_poisoned else array.values
        self.stored = encode(values, self.kind)
        self.first = decode(self.stored, self.kind).copy()
        if array.on_host:
            self.address = self.stored.ctypes.data
        else:
            self.address = memory.allocate(self.stored.nbytes + array.offset) + array.offset
            cuda("Memcpy", self.address, self.stored.ctypes.data, self.stored.nbytes, 1)

    def fetch(self):
        if not self.array.on_host:
            cuda("Memcpy", self.stored.ctypes.data, self.address, self.stored.nbytes, 2)
        return decode(self.stored, self.kind)


def fetch(array):
    return Run.current.placed[id(array)].fetch().copy()


def address_of(array, name):
    return Address(Run.current.address(array, name))


def scratch(size):
    return Run.current.memory.allocate(max(size, 1))


def note(name, value, kind=None):
    """Adds to the answer. Real numbers need the `kind` that gives their tolerance."""
    Run.current.notes.append((name, value, kind))


def handle_of(library, create="Create", destroy="Destroy", set_stream="SetStream"):
    """One that works in `stream()`. It is made anew after a capture has failed."""
    if library not in Run.handles:
        Run.handles[library] = library[destroy], library[create](...)
        if set_stream:
            library[set_stream](Run.handles[library][1], stream())
    return Run.handles[library][1]
