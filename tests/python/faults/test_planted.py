"""Each test has one fault, which `drywarp check` must lay at its door. A comment marks the lines that it must name."""

import ctypes

import cupy
import numpy
import torch
import triton
import triton.language as tl
from numba import cuda


@triton.jit
def double(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    values = tl.load(x + offsets, offsets < n)
    tl.store(y + offsets, values * 2, offsets < n)  # overrun, repeated


def test_overrun():
    y = torch.empty(100, device="cuda")  # overrun
    double[(1,)](torch.ones(101, device="cuda"), y, 101, BLOCK=128)


def test_clean():
    x = torch.ones(100, device="cuda")
    double[(1,)](x, torch.empty_like(x).clone(), 100, BLOCK=128)


def test_repeated():
    double[(1,)](torch.ones(101, device="cuda"), torch.empty(100, device="cuda"), 101, BLOCK=128)


def test_unwritten():
    y = torch.empty(100, device="cuda")  # unwritten
    double[(1,)](torch.ones(100, device="cuda"), y, 99, BLOCK=128)
    y.sum()  # unwritten


def test_streams():
    x = torch.zeros(100, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)  # streams
    x.neg()  # streams
    torch.cuda.synchronize()


@triton.jit
def take_ticket(counter, out, BLOCK: tl.constexpr):
    ticket = tl.load(counter)  # scalar
    tl.store(counter, ticket + 1)  # scalar
    tl.store(out + tl.arange(0, BLOCK), ticket)


def test_scalar():
    take_ticket[(1,)](torch.zeros(1, device="cuda"), torch.empty(128, device="cuda"), BLOCK=128)


@triton.jit
def reverse(scratch, out, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(scratch + offsets, offsets)  # barrier
    tl.store(out + offsets, tl.load(scratch + BLOCK - 1 - offsets))  # barrier


def test_barrier():
    reverse[(1,)](torch.zeros(128, device="cuda"), torch.empty(128, device="cuda"), BLOCK=128)


def test_numba():
    @cuda.jit
    def count(total):
        total[0] += cuda.grid(1)  # numba

    count[1, 64](cuda.to_device(numpy.zeros(1)))


def test_cupy():
    source = 'extern "C" __global__ void fill(float* x) {\n  x[threadIdx.x] = 1;  // quoted\n}'
    x = cupy.empty(31, cupy.float32)  # cupy
    cupy.RawKernel(source, "fill")((1,), (32,), (x,))


def test_leak():
    ctypes.CDLL("libcudart.so.13").cudaMalloc(ctypes.byref(ctypes.c_void_p()), 12)  # leak
