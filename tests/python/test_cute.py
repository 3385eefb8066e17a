"""The CuTe DSL on the virtual GPU. Runs below `drywarp run` and `drywarp check`."""

import torch
from cutlass import cute
from cutlass.cute.runtime import from_dlpack


@cute.kernel
def double(x: cute.Tensor):
    thread, _, _ = cute.arch.thread_idx()
    x[thread] = x[thread] * 2


@cute.jit
def launch(x: cute.Tensor):
    double(x).launch(grid=(1, 1, 1), block=(8, 1, 1))


def test_cute_kernel():
    x = torch.arange(8.0, device="cuda")
    launch(from_dlpack(x))
    cute.compile(launch, from_dlpack(x))(from_dlpack(x))
    assert x.tolist() == list(range(0, 32, 4))
