"""Softmax, a matrix product and attention in Triton, for sizes that are multiples of the tiles."""

# mypy: disable-error-code="untyped-decorator"
from typing import Any

import triton
import triton.language as tl


@triton.jit
def _softmax(rows: tl.tensor, results: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    within = tl.arange(0, BLOCK) < columns
    row = tl.load(rows + offsets, within, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(results + offsets, powers / tl.sum(powers, 0), within)


def softmax(rows: Any) -> Any:
    results = rows.new_empty(rows.shape)
    _softmax[(len(rows),)](rows, results, rows.size(1), BLOCK=triton.next_power_of_2(rows.size(1)))
    return results


@triton.jit
def _matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.constexpr, TILE: tl.constexpr) -> None:
    steps = tl.arange(0, 32)
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, N, 32):
        sums = tl.dot(tl.load(a + rows * N + k + steps[None, :]), tl.load(b + (k + steps[:, None]) * N + columns), sums)
    tl.store(c + rows * N + columns, sums.to(tl.float16))


def matmul(a: Any, b: Any) -> Any:
    c = a.new_empty(a.shape)
    _matmul[(len(a) // 64, len(a) // 64)](a, b, c, N=len(a), TILE=64)
    return c


@triton.jit
def _attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, LENGTH: tl.constexpr, SIZE: tl.constexpr
) -> None:
    tile = tl.program_id(1) * LENGTH * SIZE + tl.arange(0, 64)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    queries = tl.load(q + tile + tl.program_id(0) * 64 * SIZE)
    largest, total = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    sums = tl.zeros((64, SIZE), tl.float32)
    for start in range(0, LENGTH, 64):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start * SIZE))) * (1.44269504 / SIZE**0.5)
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - new_largest[:, None]), tl.exp2(largest - new_largest)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + tile + start * SIZE), sums * shrink[:, None])
        largest, total = new_largest, total * shrink + tl.sum(weights, 1)
    tl.store(out + tile + tl.program_id(0) * 64 * SIZE, (sums / total[:, None]).to(tl.float16))


def attention(q: Any, k: Any, v: Any) -> Any:
    out = q.new_empty(q.shape)
    _attention[(q.size(1) // 64, len(q))](q, k, v, out, LENGTH=q.size(1), SIZE=q.size(2))
    return out
