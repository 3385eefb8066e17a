"""CuPy, numba-cuda and NVIDIA's bindings on the virtual GPU. Runs below `drywarp run` and `drywarp check`."""

import cupy
import numpy
from cuda.bindings import runtime
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
from numba import cuda
from numpy.testing import assert_allclose, assert_array_equal

SCALE = 'extern "C" __global__ void scale(float* x) { x[threadIdx.x] *= 3; }'


def test_arrays():
    x = numpy.random.default_rng(0).random((12, 12), numpy.float32)
    for compute in (
        lambda np, a: np.exp(a).sum(axis=1),
        lambda np, a: a @ a.T,
        lambda np, a: np.sort(a, axis=None),
        lambda np, a: np.fft.rfft(a).real,
        lambda np, a: a[a > 0.5].cumsum(),
    ):
        assert_allclose(compute(cupy, cupy.asarray(x)).get(), compute(numpy, x), rtol=1e-4, atol=1e-5)


def test_random_numbers():
    values = cupy.random.RandomState(1).rand(4000).get()
    assert_allclose([values.mean(), values.var()], [1 / 2, 1 / 12], atol=0.02)


def test_raw_kernel():
    x = cupy.arange(8, dtype=cupy.float32)
    cupy.RawKernel(SCALE, "scale")((1,), (8,), (x,))
    assert_array_equal(x.get(), numpy.arange(8) * 3)


def test_numba_with_a_grid_barrier():
    @cuda.jit
    def rotate(x, y):
        index = cuda.grid(1)
        x[index] = index
        cuda.cg.this_grid().sync()
        y[index] = x[(index + 64) % x.size]

    x, y = cuda.device_array(256, numpy.int32), cuda.device_array(256, numpy.int32)
    rotate[4, 64](x, y)
    assert_array_equal(y.copy_to_host(), numpy.roll(numpy.arange(256), -64))


def test_numba_links_cuda_source():
    source = cuda.CUSource('extern "C" __device__ int triple(int* result, int x) { return *result = 3 * x, 0; }')
    triple = cuda.declare_device("triple", "int32(int32)", link=source)

    @cuda.jit
    def fill(x):
        x[cuda.grid(1)] = triple(cuda.grid(1)) + cuda.fp16.hadd(numpy.float16(1), numpy.float16(1))

    x = cuda.device_array(8, numpy.float32)
    fill[1, 8](x)
    assert_array_equal(x.copy_to_host(), numpy.arange(8) * 3 + 2)


def test_numba_kernel_that_cannot_have_lines():
    @cuda.jit
    def measure(x, nothing):
        x[0] = len(nothing)

    x = cuda.device_array(1, numpy.int32)
    measure[1, 1](x, ((), (), ()))
    assert x.copy_to_host()[0] == 3


def test_bindings():
    status, properties = runtime.cudaGetDeviceProperties(0)
    assert status == runtime.cudaError_t.cudaSuccess and properties.warpSize == 32
    device, x = Device(), cupy.ones(4, cupy.float32)
    device.set_current()
    kernel = Program(SCALE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("scale")
    device.sync()
    stream = device.create_stream()
    launch(stream, LaunchConfig(grid=1, block=4), kernel, x.data.ptr)
    stream.sync()
    assert x.tolist() == [3] * 4
