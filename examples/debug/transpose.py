"""Transposes a matrix with Triton. The store takes the wrong stride for a row of the result."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def transpose(source: tl.tensor, target: tl.tensor, rows: int, columns: int, width: tl.constexpr) -> None:
    row = tl.program_id(0)
    column = tl.arange(0, width)
    values = tl.load(source + row * columns + column, mask=column < columns)
    tl.store(target + column * columns + row, values, mask=column < columns)


x = torch.arange(48.0, device="cuda").reshape(8, 6)
y = torch.zeros(6, 8, device="cuda")
transpose[(8,)](x, y, 8, 6, width=32)
print(f"y[1][2] is {y[1][2]:g}, and should be {x[2][1]:g}")
