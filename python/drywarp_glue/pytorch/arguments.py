"""The arguments of one call of an operator, by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for each in value:
            if isinstance(each, Tensor):
                yield each
            elif isinstance(each, (list, tuple)):
                yield from tensors_in(each)


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return [map_tensors(function, each) for each in value]
    return value


class Arguments(dict[str, Any]):
    """The first `positional` of them are passed by position. Those with their default value may be missing."""

    positional = 0

    def with_values(self, values: dict[str, Any]) -> Arguments:
        changed = Arguments(values)
        changed.positional = self.positional
        return changed

    def mapped(self, function: Callable[[Tensor], Any]) -> Arguments:
        return self.with_values({name: map_tensors(function, value) for name, value in self.items()})

    def tensors(self) -> Iterator[Tensor]:
        return tensors_in(list(self.values()))

    def pass_to(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        """Gives the results as a tuple, however many they are."""
        if len(self) == self.positional:
            results = function(*self.values())
        else:
            items = list(self.items())
            results = function(*(value for _, value in items[: self.positional]), **dict(items[self.positional :]))
        return results if isinstance(results, tuple) else (results,)
