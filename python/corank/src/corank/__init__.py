"""Stable sorts, merges, searches and selections for arrays on an NVIDIA GPU.

Names, arguments and order are NumPy's: the two zeros are equal, and NaNs come last in either direction. Results are
new arrays of the first argument's library, made on its current stream and by its allocator.
"""

import math
import operator
from typing import Literal, NamedTuple, TypeVar

from . import _native
from ._calls import AnyArray, call_for

__all__ = ["AxisError", "TopK", "argsort", "isin", "median", "merge", "searchsorted", "sort", "topk", "unique"]

Array = TypeVar("Array")


class AxisError(ValueError, IndexError):
    """The array has no such axis."""


class TopK(NamedTuple):
    values: AnyArray
    indices: AnyArray


def _checked_axis(x: _native.View, axis: int | None) -> int | None:
    if axis is None:
        return None
    dimensions = len(x.shape)
    if not -dimensions <= operator.index(axis) < dimensions:
        raise AxisError(f"axis {axis} is out of bounds for array of dimension {dimensions}")
    return operator.index(axis) % dimensions


def _length(x: _native.View, axis: int | None) -> int:
    return math.prod(x.shape) if axis is None else x.shape[axis]


def _vector(name: str, x: _native.View) -> _native.View:
    if len(x.shape) != 1:
        raise ValueError(f"{name} must have one dimension, not {len(x.shape)}")
    return x


def sort(x: Array, axis: int | None = -1, descending: bool = False) -> Array:
    """A sorted copy of `x`, flattened if `axis` is None. Equal items keep their order."""
    with call_for(x) as call:
        view = call.view(x)
        _native.sort(call, view, _checked_axis(view, axis), bool(descending))
    result: Array = call.results[0]
    return result


def argsort(x: Array, axis: int | None = -1, descending: bool = False) -> Array:
    """The indices along `axis` that sort `x`. Of equal items the earlier comes first."""
    with call_for(x) as call:
        view = call.view(x)
        _native.argsort(call, view, _checked_axis(view, axis), bool(descending))
    result: Array = call.results[0]
    return result


def topk(x: AnyArray, k: int, axis: int | None = -1, largest: bool = True) -> TopK:
    """The first `k` of `sort(x, axis, descending=largest)`, and of `argsort`, without sorting the rest."""
    with call_for(x) as call:
        view = call.view(x)
        axis = _checked_axis(view, axis)
        if not 0 <= operator.index(k) <= _length(view, axis):
            raise ValueError(f"k is {k}, but must be from 0 to the axis's length, {_length(view, axis)}")
        _native.topk(call, view, operator.index(k), axis, bool(largest))
    return TopK(*call.results)


def median(x: Array, axis: int | None = None) -> Array:
    """The mean of the two middle items, or NaN if there is one. That of integers is a float64."""
    with call_for(x) as call:
        view = call.view(x)
        axis = _checked_axis(view, axis)
        if _length(view, axis) == 0:
            raise ValueError("an empty axis has no median")
        _native.median(call, view, axis)
    result: Array = call.results[0]
    return result


def merge(a: Array, b: Array) -> Array:
    """Two ascending vectors as one. Of equal items, those of `a` come first."""
    with call_for(a) as call:
        _native.merge(call, _vector("a", call.view(a)), _vector("b", call.view(b)))
    result: Array = call.results[0]
    return result


def searchsorted(a: Array, v: Array | float, side: Literal["left", "right"] = "left") -> Array:
    """Where each item of `v` belongs in the ascending vector `a`: before its equals, or after them."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    with call_for(a) as call:
        needles = call.view(call.number(v) if isinstance(v, int | float) else v)
        _native.searchsorted(call, _vector("a", call.view(a)), needles, side == "right")
    result: Array = call.results[0]
    return result


def isin(element: Array, test_elements: Array | float, assume_unique: bool = False, invert: bool = False) -> Array:
    """Whether each item of `element` equals one of `test_elements`; NaN equals nothing."""
    with call_for(element) as call:
        members = call.view(call.number(test_elements) if isinstance(test_elements, int | float) else test_elements)
        _native.isin(call, call.view(element), members, bool(invert))
    result: Array = call.results[0]
    return result


def unique(
    x: AnyArray, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> AnyArray:
    """The distinct items of the flattened `x` in order, all NaNs counting as one. It waits for the stream.

    If more is asked for, the result is a tuple that goes on with the index of each one's first occurrence, the index in
    the result of each item of `x`, and how often each occurs.
    """
    with call_for(x) as call:
        _native.unique(call, call.view(x), bool(return_index), bool(return_inverse), bool(return_counts))
    return tuple(call.results) if len(call.results) > 1 else call.results[0]
