"""The Python package with PyTorch, CuPy and JAX, on a card that has all three: their types, streams and allocators."""

import unittest

import corank
import cupy
import jax
import numpy as np
import torch

HOST = np.random.default_rng(1).normal(0, 30, (6, 20_000)).astype("f4")
ORDER = np.argsort(HOST, kind="stable")


class TorchTest(unittest.TestCase):
    def test_every_type_with_strides(self) -> None:
        for name in ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"):
            x = torch.tensor(HOST, device="cuda").to(getattr(torch, name)).T[::2]
            for axis in (0, 1):
                values, indices = x.sort(dim=axis, stable=True, descending=True)
                self.assertTrue(torch.equal(corank.sort(x, axis, descending=True), values), name)
                self.assertTrue(torch.equal(corank.argsort(x, axis, descending=True), indices), name)

    def test_gradients_scalars_and_host_tensors(self) -> None:
        x = torch.tensor([3.0, 1.0, 2.0], device="cuda", requires_grad=True)
        self.assertEqual(corank.searchsorted(corank.sort(x), 2.5).item(), 2)
        self.assertEqual(corank.median(x).item(), 2)
        self.assertRaisesRegex(TypeError, "host memory", corank.sort, x.cpu())
        self.assertRaisesRegex(TypeError, "complex64", corank.sort, x.to(torch.complex64))

    def test_the_current_stream_is_used_and_not_waited_for(self) -> None:
        x, late = torch.zeros(HOST.shape, device="cuda"), torch.tensor(HOST, device="cuda")
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            corank.argsort(x)
            torch.cuda.synchronize()
            torch.cuda._sleep(500_000_000)
            x.copy_(late)
            order = corank.argsort(x)
            self.assertFalse(stream.query())
            np.testing.assert_array_equal(order.cpu(), ORDER)

    def test_calls_are_captured_with_their_memory(self) -> None:
        x = torch.zeros(HOST.shape, device="cuda")
        corank.topk(x, 5)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            order, top = corank.argsort(x), corank.topk(x, 5, largest=False)
        x.copy_(torch.tensor(HOST))
        graph.replay()
        np.testing.assert_array_equal(order.cpu(), ORDER)
        np.testing.assert_array_equal(top.indices.cpu(), ORDER[:, :5])


class CupyTest(unittest.TestCase):
    def test_negative_strides_on_a_stream_from_the_pool(self) -> None:
        with cupy.cuda.Stream(non_blocking=True):
            x = cupy.asarray(HOST)[::-1, ::-3]
            before = cupy.get_default_memory_pool().used_bytes()
            result = corank.sort(x)
            self.assertAlmostEqual(cupy.get_default_memory_pool().used_bytes() - before, result.nbytes, delta=512)
            np.testing.assert_array_equal(result.get(), np.sort(HOST[::-1, ::-3]))

    def test_another_librarys_array_as_the_second(self) -> None:
        found = corank.isin(cupy.arange(4, dtype="u2"), torch.tensor([2, 0], device="cuda"))
        self.assertEqual(found.get().tolist(), [True, False, True, False])
        self.assertEqual(corank.searchsorted(cupy.arange(4), 2, "right").get(), 3)


class JaxTest(unittest.TestCase):
    def test_indices_are_as_wide_as_jax_allows(self) -> None:
        for x64, dtype in ((False, "int32"), (True, "int64")):
            with jax.enable_x64(x64):
                order = corank.argsort(jax.numpy.asarray(HOST))
                self.assertEqual((isinstance(order, jax.Array), order.dtype), (True, dtype))
                np.testing.assert_array_equal(order, ORDER)

    def test_bfloat16_and_results_of_one_shape(self) -> None:
        x = jax.numpy.asarray(HOST[0], "bfloat16")
        for got, wanted in zip(
            corank.unique(x, True, True, True), np.unique(np.asarray(x, "f4"), True, True, True), strict=True
        ):
            np.testing.assert_array_equal(np.asarray(got, "f4"), wanted)
        self.assertEqual(corank.isin(x, 1000.0).any(), False)

    def test_tracing_is_refused(self) -> None:
        self.assertRaisesRegex(TypeError, "cannot be traced", jax.jit(corank.sort), jax.numpy.zeros(3))


if __name__ == "__main__":
    unittest.main()
