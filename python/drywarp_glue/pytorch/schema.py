"""What an operator does with its arguments, from its schema and its name."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .. import native
from .arguments import Arguments, map_tensors

# These need not read all of a tensor, or only move what they read, so parts of it may have no value.
_PICKS = re.compile(
    "index|gather|scatter|select|take|put|embedding|where|masked|copy|cat|tri[lu]|linalg|cholesky|flip|roll|pad|nll"
    "|attention|grid_sampler|ctc|unfold|addb?m[mv]|addr|cell"
)
# These set every element of the tensor that they change.
_FILLS = re.compile(
    "(_foreach_)?(copy|fill|zero|normal|uniform|random|bernoulli|exponential|geometric|cauchy|log_normal)_"
)
# On a card these may be in the host's memory.
_MAY_BE_ON_HOST = re.compile(r"(index|_index_put_impl_)\.indices|.*\.(.*lengths|scalars)|_use_.*")


@dataclass(frozen=True)
class Parameter:
    is_tensor: bool
    is_out: bool
    is_changed: bool
    may_be_resized: bool
    use: int
    may_be_on_host: bool


def _describe(operator: str, argument: Any) -> Parameter:
    # Batch normalization changes its running statistics, whatever its schema says.
    is_changed = argument.is_write or (argument.name in ("running_mean", "running_var") and "backward" not in operator)
    picks = _PICKS.search(operator) is not None
    if not is_changed:
        use = native.PICK if picks else native.READ
    elif argument.is_out or argument.name == "noise" or _FILLS.fullmatch(operator):
        use = native.WRITE
    else:
        use = native.SCRATCH if picks else native.UPDATE
    may_be_on_host = _MAY_BE_ON_HOST.fullmatch(f"{operator}.{argument.name}") is not None
    is_tensor = isinstance(argument.type, torch.TensorType)
    may_be_resized = argument.is_out or (is_changed and not isinstance(argument.type, torch.ListType))
    return Parameter(is_tensor, argument.is_out, is_changed, may_be_resized, use, may_be_on_host)


class Schema:
    def __init__(self, operator: Any) -> None:
        schema = operator._schema
        self.name: str = schema.name.partition("::")[2]
        self.parameters = {each.name: _describe(self.name, each) for each in schema.arguments}
        self.changed = [name for name, parameter in self.parameters.items() if parameter.is_changed]
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags and "backward" not in self.name
        self.takes_numbers: bool = torch._C._should_allow_numbers_as_tensors(self.name)
        # For each result, the name of the argument that it is, or None for a new one.
        written = {frozenset(each.alias_info.before_set): each.name for each in schema.arguments if each.is_write}
        self.results = [
            each.alias_info and written.get(frozenset(each.alias_info.before_set)) for each in schema.returns
        ]
        self._depends_on_data = bool(
            {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & {*operator.tags}
        )

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        arguments = Arguments(zip(self.parameters, args), **kwargs)
        arguments.positional = len(args)
        return arguments

    def returned(self, arguments: Arguments, results: tuple[Any, ...], place: Callable[[torch.Tensor], Any]) -> Any:
        """What the dispatcher is to get: the arguments that it expects back, and what `place` makes of new tensors."""
        values = [arguments[name] if name else map_tensors(place, each) for name, each in zip(self.results, results)]
        return values[0] if len(values) == 1 else tuple(values) or None

    def new_results(self, results: tuple[Any, ...]) -> list[Any]:
        return [each for name, each in zip(self.results, results) if not name]

    def waits_for_stream(self, arguments: Arguments) -> bool:
        """Whether on a card the host has to learn something from the device."""
        if self.name in ("index", "_index_put_impl_"):
            is_mask = any(
                each is not None and each.is_cuda and each.element_size() == 1 for each in arguments["indices"]
            )
            return is_mask and (self.name == "index" or arguments["values"].is_cuda)
        return self._depends_on_data and arguments.get("output_size") is None
