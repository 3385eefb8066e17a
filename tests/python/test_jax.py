"""JAX on the virtual GPU. Runs below `drywarp run` and `drywarp check`."""

import jax
import jax.numpy as jnp
import numpy
from jax.experimental import pallas
from jax.experimental.pallas import triton
from numpy.testing import assert_allclose


def test_gradient_follows_the_cpu():
    gradient = jax.jit(jax.grad(lambda w, x: jax.nn.log_softmax(jnp.tanh(x @ w))[:, 0].mean()))
    given = numpy.random.default_rng(0).random((2, 16, 16), numpy.float32)
    on_gpu, on_cpu = (gradient(*jax.device_put(list(given), jax.devices(kind)[0])) for kind in ("gpu", "cpu"))
    assert on_gpu.device.platform == "gpu"
    assert_allclose(on_gpu, on_cpu, atol=1e-4)


def test_pallas():
    def double(x, y):
        y[...] = x[...] * 2

    x = jnp.arange(128.0)
    y = pallas.pallas_call(double, jax.ShapeDtypeStruct(x.shape, x.dtype), compiler_params=triton.CompilerParams())(x)
    assert_allclose(y, numpy.arange(128) * 2)
