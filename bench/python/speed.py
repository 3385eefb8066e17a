"""Times PyTorch, Triton and Numba on the virtual GPU, each against its own way of running without a GPU.

drywarp run python bench/python/speed.py [training] [triton] [numba]
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

Cases = Iterator[tuple[str, Callable[[], object]]]

IS_PEER = "DRYWARP_BENCH_PEER" in os.environ
DEVICE = "cpu" if IS_PEER else "cuda"


def training() -> Cases:
    import torch
    from torch import nn

    convolutions = nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 3), nn.ReLU()
    layers = [nn.TransformerEncoderLayer(128, 4, 512, batch_first=True) for _ in range(2)]
    for name, model, x in (
        ("CNN", nn.Sequential(*convolutions, nn.Flatten(), nn.LazyLinear(10)), torch.randn(32, 3, 32, 32)),
        (
            "small CNN",
            nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.LazyLinear(10)),
            torch.randn(32, 1, 28, 28),
        ),
        (
            "transformer",
            nn.Sequential(nn.Embedding(999, 128), *layers, nn.Flatten(), nn.LazyLinear(10)),
            torch.randint(999, (8, 64)),
        ),
    ):
        model(x)
        optimizer = torch.optim.AdamW(model.to(DEVICE).parameters())
        labels = torch.randint(10, x.shape[:1], device=DEVICE)

        def step(model: Any = model, x: Any = x.to(DEVICE), labels: Any = labels, optimizer: Any = optimizer) -> object:  # noqa: B008
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x), labels)
            loss.backward()
            optimizer.step()
            return loss.item()

        yield name, step


def triton() -> Cases:
    import torch
    from tiled_kernels import attention, matmul, softmax

    def finished(result: Any) -> object:
        return result.view(-1)[0].item()

    rows = torch.randn(1024, 781, device=DEVICE)
    a, b = torch.randn(2, 512, 512, device=DEVICE).half()
    q, k, v = torch.randn(3, 4, 512, 64, device=DEVICE).half()
    yield "softmax", lambda: finished(softmax(rows))
    yield "matmul", lambda: finished(matmul(a, b))
    yield "attention", lambda: finished(attention(q, k, v))


def numba() -> Cases:
    import numpy
    from numba import cuda
    from thread_kernels import add, product

    x, y = (cuda.to_device(numpy.ones(1 << 16, numpy.float32)) for _ in range(2))
    a, b, c = (cuda.to_device(numpy.ones((64, 64), numpy.float32)) for _ in range(3))
    yield "vector add", lambda: (add[256, 256](x, y), cuda.synchronize())
    yield "tiled product", lambda: (product[(4, 4), (16, 16)](a, b, c), cuda.synchronize())


def seconds_of(run: Callable[[], object]) -> float:
    """The median of the runs that follow a second of warming up, and fill another; of a slow one, its only run."""
    for _phase in range(2):
        times: list[float] = []
        while sum(times) < 1:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        if IS_PEER and times[0] > 2:
            break
    return statistics.median(times)


def main() -> None:
    groups = {each.__name__: each for each in (training, triton, numba)}
    for group in sys.argv[1:] or groups:
        own = {name: seconds_of(run) for name, run in groups[group]()}
        if IS_PEER:
            print(*own.values())
            continue
        switches = dict.fromkeys(("DRYWARP_BENCH_PEER", "TRITON_INTERPRET", "NUMBA_ENABLE_CUDASIM"), "1")
        peers = subprocess.check_output([sys.executable, __file__, group], env=os.environ | switches).split()
        ratios = [float(peer) / seconds for peer, seconds in zip(peers, own.values(), strict=True)]
        for (name, seconds), ratio in zip(own.items(), ratios, strict=True):
            print(f"{group:9} {name:14} {seconds * 1e3:9.3f} ms {ratio:9.2f} times as fast as its peer")
        print(f"{group:9} {'geometric mean':27} {statistics.geometric_mean(ratios):9.2f}", flush=True)


if __name__ == "__main__":
    main()
