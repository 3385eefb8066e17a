#!/usr/bin/env python3
"""Launches tuned Triton kernels once each: those that the time model was built with, or with `held-out` the others."""
# mypy: disable-error-code="untyped-decorator"

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def tile_of(m: tl.tensor, n: tl.tensor, rows: tl.constexpr, columns: tl.constexpr) -> Any:
    """Blocks that run together take eight rows of tiles, so that they share their inputs in L2."""
    return tl.swizzle2d(
        tl.program_id(0) // (n // columns), tl.program_id(0) % (n // columns), m // rows, n // columns, 8
    )


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    y, x = tile_of(m, n, rows, columns)
    down, across, inner = y * rows + tl.arange(0, rows), x * columns + tl.arange(0, columns), tl.arange(0, depth)
    left, right = a + down[:, None] * k + inner[None, :], b + across[None, :] * k + inner[:, None]
    sums = tl.zeros((rows, columns), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for _ in range(0, k, depth):
        sums = tl.dot(tl.load(left), tl.load(right), sums, out_dtype=sums.dtype)
        left += depth
        right += depth
    tl.store(c + down[:, None] * n + across[None, :], sums.to(c.dtype.element_ty))


@triton.jit
def matmul_tma(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [rows, depth])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [columns, depth])
    result = tl.make_tensor_descriptor(c, [m, n], [n, 1], [rows, columns])
    y, x = tile_of(m, n, rows, columns)
    sums = tl.zeros((rows, columns), tl.float32)
    for at in range(0, k, depth):
        sums = tl.dot(left.load([y * rows, at]), right.load([x * columns, at]).T, sums)
    result.store([y * rows, x * columns], sums.to(c.dtype.element_ty))


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    width: tl.constexpr,
    rows: tl.constexpr,
    step: tl.constexpr,
    causal: tl.constexpr,
) -> None:
    head, own = tl.program_id(1) * length * width, tl.program_id(0) * rows + tl.arange(0, rows)
    features = tl.arange(0, width)
    queries = tl.load(q + head + own[:, None] * width + features[None, :])
    most, total = tl.full((rows,), -1e30, tl.float32), tl.zeros((rows,), tl.float32)
    sums = tl.zeros((rows, width), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * rows if causal else length, step):
        others = first + tl.arange(0, step)
        places = head + others[:, None] * width + features[None, :]
        scores = tl.dot(queries, tl.load(k + places).T) * 0.18
        if causal:
            scores = tl.where(own[:, None] >= others[None, :], scores, -1e30)
        highest = tl.maximum(most, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - highest[:, None]), tl.exp2(most - highest)
        most, total = highest, total * fading + tl.sum(weights, 1)
        sums = tl.dot(weights.to(queries.dtype), tl.load(v + places), sums * fading[:, None])
    tl.store(out + head + own[:, None] * width + features[None, :], (sums / total[:, None]).to(queries.dtype))


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, width: tl.constexpr) -> None:
    places = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(x + places).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + places, powers / tl.sum(powers))


@triton.jit
def layer_norm(x: tl.tensor, out: tl.tensor, width: tl.constexpr) -> None:
    columns = tl.arange(0, width)
    row = tl.load(x + tl.program_id(0) * width + columns).to(tl.float32)
    row -= tl.sum(row) / width
    row *= tl.rsqrt(tl.sum(row * row) / width + 1e-5)
    tl.store(out + tl.program_id(0) * width + columns, row * tl.load(x + columns) + tl.load(x + width + columns))


@triton.jit
def gelu_dropout(x: tl.tensor, out: tl.tensor, width: tl.constexpr) -> None:
    places = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(x + places).to(tl.float32)
    tl.store(out + places, tl.where(tl.rand(7, places) > 0.1, 0.5 * row * (1 + tl.erf(row * 0.7071)), 0))


@triton.jit
def running_sum(x: tl.tensor, out: tl.tensor, width: tl.constexpr) -> None:
    places = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(out + places, tl.cumsum(tl.load(x + places)))


@triton.jit
def sort_rows(x: tl.tensor, out: tl.tensor, width: tl.constexpr) -> None:
    places = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(out + places, tl.sort(tl.load(x + places)))


def launch(kernel: Any, grid: tuple[int, int], *arguments: Any, **options: int) -> None:
    kernel[grid](*arguments, **options)


def random(count: int, kind: Any) -> Any:
    return (torch.randn(count) * (20 if kind == torch.int8 else 1)).to(kind).cuda()


def product(kernel: Any, kind: Any, size: tuple[int, ...], tile: tuple[int, ...], warps: int, stages: int) -> None:
    m, n, k = size
    c = torch.empty(m * n, dtype=torch.float16 if kind.itemsize < 4 else kind, device="cuda")
    grid = (m // tile[0] * (n // tile[1]), 1)
    launch(kernel, grid, random(m * k, kind), random(n * k, kind), c, *size, *tile, num_warps=warps, num_stages=stages)


def attend(kind: Any, heads: int, length: int, form: tuple[int, ...], warps: int, stages: int) -> None:
    tensors = [random(heads * length * form[0], kind) for _ in range(4)]
    launch(attention, (length // form[1], heads), *tensors, length, *form, num_warps=warps, num_stages=stages)


def by_rows(kernel: Any, kind: Any, rows: int, width: int, warps: int) -> None:
    x = random(rows * width, kind)
    launch(kernel, (rows, 1), x, torch.empty_like(x), width, num_warps=warps)


FIRST: list[Callable[[], None]] = [
    partial(product, matmul, torch.float16, (2048, 2048, 1024), (128, 256, 64), 8, 3),
    partial(product, matmul, torch.float16, (1024, 1024, 1024), (64, 64, 32), 4, 4),
    partial(product, matmul_tma, torch.float16, (2048, 2048, 1024), (128, 128, 64), 4, 3),
    partial(attend, torch.float16, 16, 1024, (64, 128, 64, False), 8, 3),
    partial(attend, torch.float16, 16, 1024, (128, 64, 64, True), 4, 2),
    partial(by_rows, softmax, torch.float32, 4096, 1024, 4),
]
HELD_OUT: list[Callable[[], None]] = [
    partial(product, matmul, torch.bfloat16, (2048, 3072, 1024), (128, 128, 64), 4, 4),
    partial(product, matmul, torch.float32, (2048, 1024, 1024), (128, 64, 32), 4, 3),
    partial(product, matmul, torch.float8_e4m3fn, (2048, 2048, 2048), (128, 256, 128), 8, 3),
    partial(product, matmul, torch.int8, (2048, 2048, 1024), (128, 128, 128), 8, 2),
    partial(product, matmul, torch.float16, (16, 4096, 4096), (16, 32, 256), 2, 5),
    partial(product, matmul_tma, torch.bfloat16, (2048, 2048, 2048), (128, 256, 64), 8, 4),
    partial(attend, torch.bfloat16, 16, 1024, (128, 128, 128, False), 8, 2),
    partial(attend, torch.float16, 8, 2048, (64, 128, 64, True), 4, 3),
    partial(attend, torch.bfloat16, 64, 512, (32, 64, 32, False), 4, 4),
    partial(by_rows, layer_norm, torch.float16, 2048, 4096, 8),
    partial(by_rows, gelu_dropout, torch.bfloat16, 4096, 1024, 4),
    partial(by_rows, running_sum, torch.float32, 2048, 2048, 4),
    partial(by_rows, sort_rows, torch.float32, 2048, 512, 4),
]

triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, dtype=torch.int8, device="cuda"))

if __name__ == "__main__":
    for run in HELD_OUT if sys.argv[1:] == ["held-out"] else FIRST:
        run()
    torch.cuda.synchronize()
