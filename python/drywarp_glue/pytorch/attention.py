"""The three fused kinds of scaled_dot_product_attention, which differ here only in how they lay out their results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .arguments import Arguments, map_tensors, tensors_in
from .dtypes import widened
from .memory import CPU
from .schema import Schema
from .written import survivors

aten: Any = torch.ops.aten


class _Attention:
    def __init__(self, given: Arguments, is_flash: bool, seed: int) -> None:
        self.query, key, value = (widened(given[name]).contiguous() for name in ("query", "key", "value"))
        self.group = self.query.size(1) // key.size(1)
        self.key, self.value = (
            each.repeat_interleave(self.group, 1) if self.group > 1 else each for each in (key, value)
        )
        self.scale = self.query.size(-1) ** -0.5 if given.get("scale") is None else given["scale"]
        self.dropout, self.seed = given.get("dropout_p", 0), seed
        self.is_causal = given.get("is_causal", False)
        self.bias = map_tensors(widened, given.get("attn_bias"))
        # The flash kernels' diagonal ends at the last key; the others' starts at the first.
        if self.is_causal and is_flash and self.query.size(2) != key.size(2):
            self.is_causal, self.bias = False, self._causal_bias(key.size(2) - self.query.size(2))
        # PyTorch's own kernel for the CPU needs no matrix of scores.
        self.is_fused = self.dropout == 0 and self.query.size(3) == value.size(3) and self.query.numel() != 0

    def _causal_bias(self, diagonal: int) -> Tensor:
        return self.query.new_full((self.query.size(2), self.key.size(2)), -torch.inf).triu_(diagonal + 1)

    def _scores(self) -> Tensor:
        scores = (self.query @ self.key.mT).mul_(self.scale)
        if self.is_causal:
            scores += self._causal_bias(0)
        return scores if self.bias is None else scores.add_(self.bias)

    def _kept(self, weights: Tensor) -> Tensor:
        if self.dropout == 0:
            return weights.new_ones(())
        generator = torch.Generator(CPU).manual_seed(self.seed)
        return survivors(weights, self.dropout, generator).to(weights.dtype).div_(1 - self.dropout or 1)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output, and the logarithm of each row's sum, which is 0 for a row that is masked entirely."""
        if self.is_fused:
            fused: tuple[Tensor, Tensor] = aten._scaled_dot_product_flash_attention_for_cpu(
                self.query, self.key, self.value, 0, self.is_causal, attn_mask=self.bias, scale=self.scale
            )
            return fused
        scores = self._scores()
        log_sums = scores.logsumexp(-1).nan_to_num_(torch.nan, torch.inf, 0)
        weights = scores.sub_(log_sums[..., None]).exp_()
        return weights.mul_(self._kept(weights)) @ self.value, log_sums

    def backward(self, grad: Tensor, output: Tensor, log_sums: Tensor, needs_bias: bool) -> list[Tensor | None]:
        of_scores = None
        if self.is_fused and not needs_bias:
            of_query, of_key, of_value = aten._scaled_dot_product_flash_attention_for_cpu_backward(
                *(grad, self.query, self.key, self.value, output, log_sums, 0, self.is_causal),
                attn_mask=self.bias,
                scale=self.scale,
            )
        else:
            weights = self._scores().sub_(log_sums[..., None]).exp_()
            kept = self._kept(weights)
            of_value = (weights * kept).mT @ grad
            of_scores = (grad @ self.value.mT).mul_(kept).sub_((grad * output).sum(-1, keepdim=True)).mul_(weights)
            of_query, of_key = (of_scores @ self.key).mul_(self.scale), (of_scores.mT @ self.query).mul_(self.scale)
        shared = (each.unflatten(1, (-1, self.group)).sum(2) if self.group > 1 else each for each in (of_key, of_value))
        return [of_query, *shared, of_scores]


@functools.cache
def _schema_of(name: str) -> Schema:
    return Schema(getattr(aten, name).default)


def _blank_results(name: str, given: Arguments) -> list[Any]:
    """Laid out as on a card, which compiled code relies on."""

    def blank(like: Tensor) -> Tensor:
        return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=CPU).zero_()

    shapes = given.mapped(lambda each: torch.empty_strided(each.shape, each.stride(), dtype=each.dtype, device="meta"))
    return list(map_tensors(blank, shapes.pass_to(getattr(aten, name).default)))


def _seed_in(state: Tensor) -> Tensor:
    return state.view(-1).view(torch.int64)[0]


def _forward(name: str, *args: Any, generator: torch.Generator, **kwargs: Any) -> tuple[Any, ...]:
    given = _schema_of(name).bind(args, kwargs)
    seed = generator.initial_seed() % 2**63
    output, log_sums = _Attention(given, "flash" in name, seed).forward()
    results = _blank_results(name, given)
    results[0].copy_(output)
    if results[1] is not None and results[1].numel() != 0:
        results[1].flatten(2)[..., : output.size(2)] = log_sums
    _seed_in(results[2 if "efficient" in name else 6]).fill_(seed)
    return tuple(results)


def _backward(name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    given = _schema_of(name).bind(args, kwargs)
    attention = _Attention(given, "flash" in name, int(_seed_in(given["philox_seed"])) if given["dropout_p"] else 0)
    grad, output = widened(args[0]).contiguous(), widened(given["out"]).contiguous()
    log_sums = given["logsumexp"].flatten(2)[..., : output.size(2)].mT.contiguous().mT
    results = _blank_results(name, given)
    needs_bias = len(list(tensors_in(results))) == 4
    for result, values in zip(results, attention.backward(grad, output, log_sums, needs_bias)):
        if result is not None and values is not None:
            result.copy_(values.sum_to_size(result.shape))
    return tuple(results)


_NAMES = [f"_scaled_dot_product_{kind}_attention" for kind in ("flash", "efficient", "cudnn")]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_forward, name) for name in _NAMES},
    **{f"{name}_backward": functools.partial(_backward, f"{name}_backward") for name in _NAMES},
}
