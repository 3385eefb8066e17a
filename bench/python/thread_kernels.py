"""A sum of vectors and a tiled matrix product in Numba."""

# mypy: disable-error-code="untyped-decorator"
from typing import Any

import numpy
from numba import cuda


@cuda.jit
def add(x: Any, y: Any) -> None:
    index = cuda.grid(1)
    if index < x.size:
        y[index] += 2 * x[index]


@cuda.jit
def product(a: Any, b: Any, c: Any) -> None:
    left, right = cuda.shared.array((16, 16), numpy.float32), cuda.shared.array((16, 16), numpy.float32)
    (column, row), x, y = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y
    total = numpy.float32(0)
    for start in range(0, a.shape[1], 16):
        left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
        cuda.syncthreads()
        for step in range(16):
            total += left[y, step] * right[step, x]
        cuda.syncthreads()
    c[row, column] = total
