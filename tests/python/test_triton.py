"""Triton's kernels on the virtual GPU. Runs below `drywarp run` and `drywarp check`."""

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close


@triton.jit
def softmax(rows, results, columns, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    within = tl.arange(0, BLOCK) < columns
    row = tl.load(rows + offsets, within, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(results + offsets, powers / tl.sum(powers), within)


@triton.autotune([triton.Config({"TILE": tile}, num_warps=2) for tile in (16, 32)], key=["n"])
@triton.jit
def square_product(a, b, c, n, TILE: tl.constexpr):
    steps = tl.arange(0, TILE)
    rows, columns = tl.program_id(0) * TILE + steps[:, None], tl.program_id(1) * TILE + steps[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, TILE):
        sums += tl.dot(tl.load(a + rows * n + k + steps[None, :]), tl.load(b + (k + steps[:, None]) * n + columns))
    tl.store(c + rows * n + columns, sums)


def test_softmax_in_a_graph():
    x = torch.zeros(5, 300, device="cuda")
    y, graph = torch.empty_like(x), torch.cuda.CUDAGraph()
    softmax[(5,)](x, y, 300, BLOCK=512)
    with torch.cuda.graph(graph):
        softmax[(5,)](x * 2, y, 300, BLOCK=512)
        z = y + 1
    x.normal_()
    graph.replay()
    assert_close(z, (x * 2).softmax(1) + 1)


def test_a_product_with_more_than_48_kib_of_shared_memory():
    a, b = torch.randn(2, 128, 128, device="cuda").half()
    c = torch.empty(128, 128, device="cuda")
    assert square_product.fn[1, 1](a, b, c, 128, TILE=128, num_warps=8).metadata.shared > 48 << 10
    assert_close(c, a.float() @ b.float(), rtol=1e-3, atol=1e-3)


def test_autotuned_product():
    a, b = torch.randn(2, 64, 64, device="cuda").half()
    c = torch.empty(64, 64, device="cuda")

    def run():
        square_product[lambda meta: (64 // meta["TILE"],) * 2](a, b, c, 64)

    assert triton.testing.do_bench(run) > 0
    assert_close(c, a.float() @ b.float(), rtol=1e-3, atol=1e-3)


@triton.jit
def normalize(values, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    places = values + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    tile = tl.sin(tl.load(places).to(tl.float32))
    tl.store(places, tile / tl.sum(tile * tile, 0)[None, :])


@pytest.mark.parametrize("shape", [(2, 8), (16, 32)])
def test_tiles_that_threads_replicate(shape):
    given = torch.rand(shape) + 0.5
    values = given.cuda()
    normalize[(1,)](values, *shape)
    assert_close(values.cpu(), given.sin() / given.sin().square().sum(0))
