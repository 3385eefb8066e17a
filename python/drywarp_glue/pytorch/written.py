"""CPU functions for operators that have no CPU kernel, or one that takes less than the CUDA kernel does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .dtypes import widened
from .memory import CPU

aten: Any = torch.ops.aten


def _softmax(operator: Any) -> Callable[..., Any]:
    return lambda x, dim, half_to_float, **out: operator(x.float() if half_to_float else x, dim, False, **out)


def _softmax_backward(operator: Any) -> Callable[..., Any]:
    return lambda grad, output, dim, input_dtype: operator(grad.to(output), output, dim, output.dtype).to(input_dtype)


def _product_as(operator: Any) -> Callable[..., Any]:
    """The last argument by position is the result's type."""

    def run(*args: Any, out: Tensor | None = None, **scalars: Any) -> Tensor:
        result: Tensor = operator(*map(widened, args[:-1]), **scalars).to(args[-1])
        return result if out is None else out.resize_(result.shape).copy_(result)

    return run


def survivors(like: Tensor, p: float, generator: torch.Generator) -> Tensor:
    """Each is false with that probability. Random bits come three times as fast as `bernoulli_`'s values."""
    mask, count = torch.empty_like(like, dtype=torch.bool), like.numel()
    if p >= 1:
        return mask.zero_()
    bits = torch.empty((count + 1) // 2, dtype=torch.int64, device=CPU).random_(-(2**63), None, generator=generator)
    return torch.ge(bits.view(torch.int32)[:count].view(like.shape), int(p * 2**32) - 2**31, out=mask)


def _dropout(x: Tensor, p: float, train: bool | None, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    if train is False:
        return x, torch.ones_like(x, dtype=torch.bool)
    mask = survivors(x, p, generator)
    return (x * mask).mul_(1 / (1 - p) if p < 1 else 0), mask


def _batch_norm(*args: Any) -> tuple[Tensor, ...]:
    return (*aten.native_batch_norm(*args), torch.empty(0, dtype=torch.uint8))


def _batch_norm_backward(x: Tensor, grad: Tensor, *rest: Any) -> Any:
    *weight_and_statistics, epsilon, _reserve = rest
    return aten.native_batch_norm_backward(grad, x, *weight_and_statistics, True, epsilon, [True] * 3)


def _with_bias(gates: Tensor, bias: Tensor | None) -> Tensor:
    return widened(gates) if bias is None else widened(gates) + bias


def _lstm_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    sums = (_with_bias(of_input, input_bias) + _with_bias(of_hidden, hidden_bias)).chunk(4, 1)
    enter, forget, candidate, leave = gates = sums[0].sigmoid(), sums[1].sigmoid(), sums[2].tanh(), sums[3].sigmoid()
    new_cell = forget * cell + enter * candidate
    return tuple(each.to(cell.dtype) for each in (leave * new_cell.tanh(), new_cell, torch.cat(gates, 1)))


def _lstm_cell_backward(
    of_hidden: Tensor | None, of_cell: Tensor | None, cell: Tensor, new_cell: Tensor, gates: Tensor, has_bias: bool
) -> tuple[Tensor | None, ...]:
    enter, forget, candidate, leave = gates.chunk(4, 1)
    of_hidden = torch.zeros_like(cell) if of_hidden is None else of_hidden
    total = aten.tanh_backward(of_hidden * leave, new_cell.tanh()) + (0 if of_cell is None else of_cell)
    parts = (
        aten.sigmoid_backward(total * candidate, enter),
        aten.sigmoid_backward(total * cell, forget),
        aten.tanh_backward(total * enter, candidate),
        aten.sigmoid_backward(of_hidden * new_cell.tanh(), leave),
    )
    of_gates = torch.cat(parts, 1)
    return of_gates, total * forget, of_gates.sum(0) if has_bias else None


def _gru_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    inputs, hiddens = _with_bias(of_input, input_bias).chunk(3, 1), _with_bias(of_hidden, hidden_bias).chunk(3, 1)
    reset, update = (inputs[0] + hiddens[0]).sigmoid(), (inputs[1] + hiddens[1]).sigmoid()
    candidate = (inputs[2] + reset * hiddens[2]).tanh()
    kept = torch.cat((reset, update, candidate, hidden, hiddens[2]), 1)
    return (candidate + update * (hidden - candidate)).to(hidden.dtype), kept.to(hidden.dtype)


def _gru_cell_backward(grad: Tensor, kept: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, update, candidate, hidden, hidden_part = kept.chunk(5, 1)
    of_update = aten.sigmoid_backward(grad * (hidden - candidate), update)
    of_candidate = aten.tanh_backward(grad * (1 - update), candidate)
    of_reset = aten.sigmoid_backward(of_candidate * hidden_part, reset)
    of_gates = [torch.cat((of_reset, of_update, last), 1) for last in (of_candidate, of_candidate * reset)]
    return *of_gates, grad * update, *(each.sum(0) if has_bias else None for each in of_gates)


_PRODUCTS = {"mm": aten.mm, "bmm": aten.bmm, "addmm": aten.addmm, "baddbmm": aten.baddbmm}

# By name and overload.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        f"{name}.{overload}": _product_as(each)
        for name, each in _PRODUCTS.items()
        for overload in ("dtype", "dtype_out")
    },
    "_softmax": _softmax(aten._softmax),
    "_softmax.out": _softmax(aten._softmax),
    "_log_softmax": _softmax(aten._log_softmax),
    "_log_softmax.out": _softmax(aten._log_softmax),
    "_softmax_backward_data": _softmax_backward(aten._softmax_backward_data),
    "_log_softmax_backward_data": _softmax_backward(aten._log_softmax_backward_data),
    "histc": lambda x, *bins: aten.histc(x if x.is_floating_point() else x.double(), *bins).to(x.dtype),
    "native_dropout": _dropout,
    "_masked_scale": lambda x, mask, scale: x * mask * scale,
    "cudnn_batch_norm": _batch_norm,
    "cudnn_batch_norm_backward": _batch_norm_backward,
    "cudnn_grid_sampler": lambda x, grid: aten.grid_sampler_2d(x, grid, 0, 0, True),
    "cudnn_grid_sampler_backward": lambda x, grid, grad: aten.grid_sampler_2d_backward(
        grad, x, grid, 0, 0, True, [True] * 2
    ),
    **{
        f"_use_{each}_ctc_loss{overload}": lambda *_: False
        for each in ("cudnn", "miopen")
        for overload in ("", ".Tensor")
    },
    "_thnn_fused_lstm_cell": _lstm_cell,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_cell_backward,
    "_thnn_fused_gru_cell": _gru_cell,
    "_thnn_fused_gru_cell_backward": _gru_cell_backward,
}
