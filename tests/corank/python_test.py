"""The Python package against NumPy, on seeded arrays of every type, shape and stride."""

import gc
import itertools
import unittest
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import corank
import dlpack_arrays
import numpy as np
from dlpack_arrays import BFLOAT16, Array, Bare, to_host
from numpy.typing import ArrayLike, NDArray

TYPES = [np.dtype(code) for code in ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")]
Host: TypeAlias = NDArray[Any]
Type: TypeAlias = np.dtype[Any]


def comparable(x: Host) -> Host:
    return (x.view("u2").astype("u4") << 16).view("f4") if x.dtype == BFLOAT16 else x


def stable_order(x: Host, axis: int | None, descending: bool) -> Host:
    keys = comparable(x)
    if descending:
        keys = -keys if keys.dtype.kind == "f" else ~keys
    return np.argsort(keys, axis, kind="stable")


def taken(x: Host, order: Host, axis: int | None) -> Host:
    return np.take_along_axis(x.ravel() if axis is None else x, order, axis or 0)


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        self.random = np.random.default_rng(1)
        warnings.simplefilter("ignore", RuntimeWarning)

    def numbers(self, dtype: Type, *shape: int) -> Host:
        """Random bits, with ties; floats include both zeros, infinities and NaNs of either sign."""
        count = int(np.prod(shape))
        pool = self.random.integers(0, 2 if dtype == "?" else 256, (count // 3 + 9) * dtype.itemsize, "u1").view(dtype)
        special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], "f4")
        if dtype == BFLOAT16:
            pool[:6] = (special.view("u4") >> 16).astype("u2").view(dtype)
        elif dtype.kind == "f":
            pool[:6] = special
        chosen: Host = pool[self.random.integers(0, len(pool), shape)]
        return chosen

    def views(self, dtype: Type) -> Iterator[Host]:
        block = self.numbers(dtype, 5, 37, 70)
        yield from (block.T, block[1:, ::-2, 3::3], block.transpose(1, 0, 2)[:, :1], block[:0], block[2, 3, ::2])
        yield np.broadcast_to(block[0, :, :1], (3, 37, 4))

    def assert_same(self, got: Bare, wanted: ArrayLike) -> None:
        """Bit for bit."""
        host, wanted = to_host(got), np.asarray(wanted)
        self.assertEqual((host.dtype, host.shape), (wanted.dtype, wanted.shape))
        self.assertTrue(host.tobytes() == wanted.tobytes(), f"{host} is not {wanted}")

    def check_sorts(self, x: Host, axis: int | None, descending: bool, k: int) -> None:
        order = stable_order(x, axis, descending)
        on_device = Array(x)
        self.assert_same(corank.argsort(on_device, axis, descending), order)
        self.assert_same(corank.sort(on_device, axis, descending), taken(x, order, axis))
        first = order.take(range(min(k, order.shape[axis or 0])), axis or 0)
        values, indices = corank.topk(on_device, first.shape[axis or 0], axis, largest=descending)
        self.assert_same(indices, first)
        self.assert_same(values, taken(x, first, axis))

    def test_sorts_of_every_type(self) -> None:
        for turn, dtype in enumerate([*TYPES, BFLOAT16]):
            with self.subTest(dtype):
                self.check_sorts(self.numbers(dtype, 9_001), -1, turn % 2 == 0, 100)
                self.check_sorts(self.numbers(dtype, 40, 53), -1, turn % 2 == 1, 5)

    def test_sorts_with_any_strides_along_any_axis(self) -> None:
        types = itertools.cycle(TYPES)
        for x, axis in itertools.product(range(6), (0, 1, -1, None)):
            view = list(self.views(next(types)))[x]
            if axis is None or axis < view.ndim:
                with self.subTest(view=x, axis=axis):
                    self.check_sorts(view, axis, x % 2 == 0, 2)

    def test_long_rows(self) -> None:
        for dtype in ("i1", "f2", "f4"):
            self.check_sorts(self.numbers(np.dtype(dtype), 9_001 if dtype != "i1" else 49_999, 2), 0, True, 50)

    def test_medians(self) -> None:
        for dtype, (shape, axis) in zip(TYPES, itertools.cycle([((2, 3_000), None), ((2_049, 3), 0), ((7, 10), -1)])):
            for x in (self.numbers(dtype, *shape), (self.random.normal(0, 50, shape)).astype(dtype)):
                with self.subTest(dtype):
                    wanted = np.median(x.astype("f8"), axis).astype(dtype if dtype.kind == "f" else "f8")
                    got = to_host(corank.median(Array(x), axis))
                    np.testing.assert_array_equal(got, wanted, strict=True)

    def test_unique(self) -> None:
        for turn, dtype in enumerate(TYPES):
            for x in (self.numbers(dtype, 5_000), list(self.views(dtype))[turn % 6]):
                with self.subTest(dtype):
                    _, first, inverse, counts = np.unique(x, True, True, True)
                    got: Any = corank.unique(Array(x), return_index=True, return_inverse=True, return_counts=True)
                    for part, wanted in zip(
                        got, (x.ravel()[first], first, inverse.reshape(x.shape), counts), strict=True
                    ):
                        self.assert_same(part, wanted)
        self.assert_same(corank.unique(Array(np.array([3, 1, 3]))), [1, 3])
        self.assert_same(corank.unique(Array(np.array([3, 1, 3])), return_counts=True)[1], [1, 2])

    def test_merges_and_searches_of_every_type(self) -> None:
        for turn, dtype in enumerate(TYPES):
            with self.subTest(dtype):
                x = self.numbers(dtype, 3, 12_000 if dtype in ("u2", "f4", "i8") else 500)
                a, b = np.sort(x[0], kind="stable"), np.sort(x[1, turn:], kind="stable")
                both = np.concatenate((a, b))
                self.assert_same(corank.merge(Array(a), Array(b)), both[np.argsort(both, kind="stable")])
                self.assert_same(corank.searchsorted(Array(a), Array(x)), np.searchsorted(a, x))
                self.assert_same(corank.searchsorted(Array(a), Array(x.T), "right"), np.searchsorted(a, x.T, "right"))
                invert = turn % 2 == 0
                self.assert_same(
                    corank.isin(Array(x), Array(x[1, ::2]), invert=invert), np.isin(x, x[1, ::2], invert=invert)
                )

    def test_two_types_meet_in_numpys_common_one(self) -> None:
        for first, second in itertools.product(TYPES, TYPES):
            a, b = np.sort(np.array([-100, 0, 1, 127]).astype(first)), np.sort(np.array([-3, 1, 200]).astype(second))
            self.assert_same(corank.merge(Array(a), Array(b)), np.sort(np.concatenate((a, b))))
        halves = np.array([0x3FC0, 0x4780], "u2").view(BFLOAT16)
        self.assert_same(corank.merge(Array(halves), Array(np.array([2], "f2"))), np.array([1.5, 2, 65536], "f4"))
        self.assert_same(corank.searchsorted(Array(np.arange(5, dtype="u1")), 2.5), 3)
        self.assert_same(corank.isin(Array(np.array([-1, 255], "i2")), Array(np.array([255], "u1"))), [False, True])

    def test_empty_arrays(self) -> None:
        none, some = Array(np.zeros(0)), Array(np.array([2.0, 1.0]))
        self.assert_same(corank.sort(none), np.zeros(0))
        self.assert_same(corank.merge(none, none), np.zeros(0))
        self.assert_same(corank.searchsorted(none, some), [0, 0])
        self.assert_same(corank.isin(some, none), [False, False])
        self.assert_same(corank.topk(some, 0).values, np.zeros(0))

    def test_results_are_of_the_callers_kind_and_hold_all_its_memory(self) -> None:
        x = self.numbers(np.dtype("i4"), 20_000)
        on_device = Array(x)
        gc.collect()
        before = dlpack_arrays.live_bytes
        result = corank.sort(on_device)
        self.assertIsInstance(result, Array)
        self.assertEqual(dlpack_arrays.live_bytes - before, x.nbytes)
        self.assert_same(on_device, x)
        self.assert_same(corank.argsort(corank.sort(Bare(x))), np.arange(len(x)))

    def test_errors_name_their_cause(self) -> None:
        vector, matrix, elsewhere = Array(np.zeros(3)), Array(np.zeros((2, 2))), Array(np.zeros(3))
        elsewhere.tensor.device[1] = 1
        left: Any = "middle"
        for error, words, attempt in [
            (TypeError, "ndarray is in host memory", lambda: corank.sort(np.zeros(3))),
            (TypeError, "ndarray is in host memory", lambda: corank.merge(vector, np.zeros(3))),
            (TypeError, "needs a GPU array .* not list", lambda: corank.sort([2, 1])),
            (TypeError, "does not support arrays of type complex64", lambda: corank.sort(Array(np.zeros(3, "c8")))),
            (corank.AxisError, "axis -3 is out of bounds for array of dimension 2", lambda: corank.argsort(matrix, -3)),
            (corank.AxisError, "dimension 0", lambda: corank.sort(Array(np.zeros(())))),
            (ValueError, "k is 4, but must be from 0 to the axis's length, 3", lambda: corank.topk(vector, 4)),
            (ValueError, "b must have one dimension, not 2", lambda: corank.merge(vector, matrix)),
            (ValueError, "side must be", lambda: corank.searchsorted(vector, vector, left)),
            (ValueError, "different devices, 0 and 1", lambda: corank.isin(vector, elsewhere)),
            (ValueError, "empty axis", lambda: corank.median(Array(np.zeros(0)))),
        ]:
            self.assertRaisesRegex(error, words, attempt)


if __name__ == "__main__":
    unittest.main()
