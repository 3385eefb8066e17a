"""cuBLASLt's MXFP8 and NVFP4 products against NumPy, for command_test.py. An H100 has neither."""

import numpy as np
from arrays import Array, blank, decode, host, numbers
from calls import Allocations, Library, Run, address_of, fetch

lt = Library("cublasLt", "libcublasLt.so.13", "cublasLt.h")
M, N, K = 160, 130, 160
E2M1 = np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()


def places_of_scales(lines, blocks):
    down, across = -(-lines // 128), -(-blocks // 4)
    places = np.arange(down * across * 512).reshape(down, across, 32, 4, 4).transpose(0, 3, 2, 1, 4)
    return places.reshape(down * 128, -1)[:lines, :blocks], places.size


def values_of(stored, scales, lines, width):
    """One row for each line."""
    scales = scales[places_of_scales(lines, len(stored) // lines // (8 if width == 16 else 32))[0]].astype("u1")
    if width == 16:
        values, factors = E2M1[np.stack([stored & 15, stored >> 4], 1)], decode(scales.ravel(), "R_8F_E4M3")
    else:
        values, factors = decode(stored, "R_8F_E4M3"), 2.0 ** (scales.ravel() - 127.0)
    return (values.reshape(-1, width) * factors[:, None]).reshape(lines, -1)


def product(width, narrows):
    Run(memory, "")
    random, kind = np.random.RandomState(width), "R_4F_E2M1" if width == 16 else "R_8F_E4M3"
    matmul, factors, operands = lt.MatmulDescCreate(..., "32F", "R_32F"), [], []

    def set_scales(name, scales):
        for attribute, value in ("MODE", np.int32(width // 16)), ("POINTER", np.uint64(address_of(scales, name))):
            lt.MatmulDescSetAttribute(matmul, f"DESC_{name}_SCALE_{attribute}", host(value), value.nbytes)

    for name, lines in ("A", M), ("B", N):
        stored = random.randint(0, 256, lines * K * width // 32).astype("u1") & (0xFF if width == 16 else 0xBF)
        scales = random.randint(0, 4, places_of_scales(lines, K // width)[1]) + (50 if width == 16 else 126)
        set_scales(name, Array(scales, "R_8U"))
        factors.append(values_of(stored, scales, lines, width))
        operands += Array(stored, "R_8U"), lt.MatrixLayoutCreate(..., kind, K, lines, K)
    lt.MatmulDescSetAttribute(matmul, "DESC_TRANSA", host([1], "R_32I"), 4)
    added, wide = numbers((N, M)).real, "R_16BF" if narrows else "R_32F"
    d = blank(M * N * width // 32, "R_8U") if narrows else blank(M * N, wide)
    out_scales = blank(places_of_scales(N, M // width)[1], "R_8U")
    if narrows:
        set_scales("D_OUT", out_scales)
    layouts = [lt.MatrixLayoutCreate(..., each, M, N, M) for each in (wide, kind if narrows else wide)]
    one, c = np.float32(1), Array(added.ravel(), wide)
    lt.Matmul(lt.Create(...), matmul, one, *operands, one, c, layouts[0], d, layouts[1], None, None, 0, None)

    expected = (factors[1] @ factors[0].T + added).reshape(-1, width)
    result = values_of(fetch(d).astype("u1"), fetch(out_scales), N, width) if narrows else fetch(d)
    tolerance = (0.2 if width == 16 else 0.07) if narrows else 1e-5
    assert (abs(result.reshape(-1, width) - expected).max(1) <= tolerance * abs(expected).max(1)).all()
    print("agrees")


memory = Allocations()
for width in (32, 16):
    product(width, False), product(width, True)
memory.clear()
