"""CuPy's and JAX's use of NVIDIA's libraries, against NumPy and SciPy. Runs below `drywarp` with two devices."""

import cupy
import cupyx.scipy.linalg
import cupyx.scipy.signal
import cupyx.scipy.sparse.linalg
import jax
import jax.scipy.signal
import numpy
import pytest
import scipy.signal
import scipy.sparse
from numpy.testing import assert_allclose

FRAMEWORKS = {"cupy": (cupy, cupyx.scipy, cupy.asnumpy), "jax": (jax.numpy, jax.scipy, numpy.asarray)}

# Each gives what does not depend on signs or order, from a square, a positive definite and a tall matrix.
ALGEBRA = {
    "solve": lambda np, sp, a, p, t: np.linalg.solve(a, t),
    "batch": lambda np, sp, a, p, t: np.linalg.solve(np.stack([a, p]), np.stack([t, t])),
    "inv": lambda np, sp, a, p, t: np.linalg.inv(a),
    "slogdet": lambda np, sp, a, p, t: np.linalg.slogdet(a)[1],
    "lu": lambda np, sp, a, p, t: sp.linalg.lu_solve(sp.linalg.lu_factor(a), t),
    "triangular": lambda np, sp, a, p, t: sp.linalg.solve_triangular(p, t),
    "cholesky": lambda np, sp, a, p, t: np.linalg.cholesky(p),
    "qr": lambda np, sp, a, p, t: np.matmul(*np.linalg.qr(t)),
    "eigh": lambda np, sp, a, p, t: abs(np.linalg.eigh(p)[1]) * np.linalg.eigvalsh(p),
    "eigvals": lambda np, sp, a, p, t: np.sort(abs(np.linalg.eigvals(a))),
    "svd": lambda np, sp, a, p, t: abs(np.linalg.svd(t)[2]) * np.linalg.svd(t, compute_uv=False),
    "pinv": lambda np, sp, a, p, t: np.linalg.pinv(t),
    "lstsq": lambda np, sp, a, p, t: np.linalg.lstsq(t, a, rcond=None)[0],
    "fft": lambda np, sp, a, p, t: np.fft.fft2(t),
}


def numbers(*shape, dtype="f4"):
    real, imaginary = numpy.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)


@pytest.fixture(autouse=True)
def full_precision():
    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        yield


@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("name", ALGEBRA)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_linear_algebra(framework, name, dtype):
    np, sp, fetch = FRAMEWORKS[framework]
    square = numbers(12, 12, dtype=dtype) + 4 * numpy.eye(12, dtype=dtype)
    given = square, square @ square.conj().T, numbers(12, 5, dtype=dtype)
    tolerance = 1e-3 if dtype == "f4" else 1e-9
    result = fetch(ALGEBRA[name](np, sp, *map(np.asarray, given)))
    assert_allclose(result, ALGEBRA[name](numpy, scipy, *given), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("method", ["direct", "fft"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_convolution(framework, method):
    np, sp, fetch = FRAMEWORKS[framework]
    image, window = numbers(20, 17), numbers(3, 4)
    result = sp.signal.convolve(np.asarray(image), np.asarray(window), method=method)
    assert_allclose(fetch(result), scipy.signal.convolve(image, window), atol=1e-4)


@pytest.mark.parametrize(("dtype", "groups", "tolerance"), [("f4", 1, 1e-4), ("f8", 2, 1e-10), ("f2", 1, 0.05)])
def test_a_convolutional_layer_and_its_gradients(dtype, groups, tolerance):
    def layer(x, w, bias):
        y = jax.lax.conv_general_dilated(x, w, (2, 1), "SAME", feature_group_count=groups)
        y = jax.nn.relu(y + bias[:, None, None])
        return y.sum(), y

    given = [numbers(2, 8, 9, 7, dtype=dtype), numbers(8, 8 // groups, 3, 3, dtype=dtype), numbers(8, dtype=dtype)]
    step = jax.jit(jax.grad(layer, (0, 1), has_aux=True))
    results = (step(*jax.device_put(given, jax.devices(kind)[0])) for kind in ("gpu", "cpu"))
    for on_gpu, on_cpu in zip(*map(jax.tree.leaves, results), strict=True):
        assert_allclose(on_gpu, on_cpu, rtol=tolerance, atol=tolerance)


def test_sparse_matrices():
    matrix = scipy.sparse.random(30, 30, 0.2, "csr", rng=1) + 4 * scipy.sparse.eye(30, format="csr")
    dense, b = matrix.toarray(), numbers(30, dtype="f8")
    own, solvers = cupyx.scipy.sparse.csr_matrix(matrix), cupyx.scipy.sparse.linalg
    assert_allclose((own @ own.T + own).toarray().get(), dense @ dense.T + dense)
    assert_allclose(dense @ solvers.spsolve(own, cupy.asarray(b)).get(), b)
    lower = cupyx.scipy.sparse.csr_matrix(scipy.sparse.tril(matrix))
    assert_allclose(numpy.tril(dense) @ solvers.spsolve_triangular(lower, cupy.asarray(b)).get(), b)


def test_a_sum_across_devices():
    rows = numbers(2, 100)
    assert_allclose(jax.pmap(lambda row: jax.lax.psum(row, "i"), "i")(rows), [rows.sum(0)] * 2)
