"""Arrays of any of CUDA's element types, and short digests of their contents."""

import functools
import zlib

import numpy as np

LETTERS = {"S": "R_32F", "D": "R_64F", "C": "C_32F", "Z": "C_64F"}
DTYPES = {
    **{"R_32F": "f4", "R_64F": "f8", "C_32F": "c8", "C_64F": "c16", "R_16F": "f2", "R_16BF": "u2"},
    **{"R_8I": "i1", "R_8U": "u1", "R_32I": "i4", "R_32U": "u4", "R_64I": "i8", "R_64U": "u8"},
    **{"R_8F_E4M3": "u1", "R_8F_E5M2": "u1"},
}
TOLERANCES = {"64F": 1e-8, "32F": 2e-4, "16F": 4e-3, "16BF": 3e-2, "8F_E4M3": 1e-3, "8F_E5M2": 1e-3}


@functools.cache
def values_of_codes(kind):
    """For the formats that NumPy lacks."""
    if kind == "R_16BF":
        return (np.arange(1 << 16, dtype="u4") << 16).view("f4")
    codes = np.arange(256, dtype="u2")
    if kind == "R_8F_E5M2":
        return (codes << 8).view("f2")
    values = ((codes & 128) << 8 | (codes & 127) << 7).view("f2") * np.float32(256)
    return np.where(codes & 127 == 127, np.nan, values)


def is_coded(kind):
    return kind in ("R_16BF", "R_8F_E4M3", "R_8F_E5M2")


def encode(values, kind):
    values = values if kind[0] == "C" else values.real
    if kind in ("C_16F", "C_16BF"):
        return encode(values.astype("c16").view("f8"), "R" + kind[1:])
    if kind == "R_16BF":
        return (values.astype("f4").view("u4") >> 16).astype("u2")
    if is_coded(kind):
        distances = np.abs(values[:, None] - np.nan_to_num(values_of_codes(kind), nan=1e9))
        return np.where(np.isnan(values), 127, distances.argmin(axis=1)).astype("u1")
    return values.astype(DTYPES[kind])


def decode(stored, kind):
    if kind in ("C_16F", "C_16BF"):
        return decode(stored, "R" + kind[1:]).astype("f8").view("c16")
    return values_of_codes(kind)[stored] if is_coded(kind) else stored


class Array:
    """Elements in Fortran's order, on the device unless `on_host`. A typed parameter overrides `kind`.

    `seen` maps the final contents to what is compared: `abs` where signs are free, or None for nothing.
    """

    def __init__(self, values, kind=None, *, on_host=False, seen=lambda values: values, offset=0):
        self.values = np.ravel(values, order="F")
        self.kind = kind
        self.on_host = on_host
        self.seen = seen
        self.offset = offset  # from an aligned address, in bytes


def host(values, kind=None, **options):
    return Array(values, kind, on_host=True, **options)


def blank(count, kind=None, **options):
    return Array(np.full(count, 7), kind, **options)


def numbers(shape, seed=0):
    """Complex numbers that every format holds exactly, none of them zero. A real type takes their real parts."""
    parts = np.random.RandomState(seed).choice([-3, -2, -1.5, -1, 1, 1.5, 2, 3], (2, *np.atleast_1d(shape)))
    return parts[0] + 1j * parts[1]


def typed_numbers(shape, kind, seed=0):
    values = numbers(shape, seed)
    return values if kind[0] == "C" else np.trunc(values.real) if kind[-1] == "I" else values.real


def padded(matrices, leading):
    """Adds rows, up to a leading dimension."""
    return np.pad(matrices, [(0, leading - len(matrices))] + [(0, 0)] * (matrices.ndim - 1), constant_values=7)


@functools.cache
def weights(count):
    generator = np.random.RandomState(count)
    return generator.uniform(1, 2, count) * generator.choice([-1, 1], count)


def digest(values, kind):
    """A text that must be equal, numbers that must be near, and how near. A short array is given in full."""
    values = np.ravel(values, order="F")
    if values.dtype.kind in "iub":
        text = "/".join(map(str, values)) if len(values) <= 12 else f"#{zlib.crc32(values.astype('i8').tobytes()):x}"
        return text, [], 0
    tolerance = TOLERANCES[kind[2:]]
    parts = values.astype("c16").view("f8") if values.dtype.kind == "c" else values.astype("f8")
    if len(parts) <= 4:
        return "", list(parts), tolerance * max(np.abs(parts[np.isfinite(parts)]), default=0) + tolerance**5
    lost = ~np.isfinite(values)
    terms = np.where(np.repeat(lost, len(parts) // len(values)), 0, parts) * weights(len(parts))
    text = f"{lost.sum()}lost{zlib.crc32(lost.tobytes()) % 256:x}" if lost.any() else ""
    return text, [terms.sum()], tolerance * (np.linalg.norm(terms) + 1e-3)
