"""cusolverMg, with the one device of a card named several times."""

import functools

import numpy as np
from arrays import Array, blank, host, typed_numbers
from calls import Library, address_of, fetch, note, scratch
from questions import ask, each, main

mg = Library("cusolverMg", "libcusolverMg.so.12", "cusolverMg.h")
N, TILE = 5, 2


@functools.cache
def grid_of(devices):
    handle, ordinals = mg.Create(...), host([0] * devices, "R_32I")
    mg.DeviceSelect(handle, devices, ordinals)
    return handle, mg.CreateDeviceGrid(..., 1, devices, ordinals, 0)


def table(parts):
    return host([address_of(part, "part") for part in parts], "R_64U", seen=None)


def solve(names, kind="R_64F", devices=1, uplo="LOWER", trans="N", n=N):
    handle, grid = grid_of(devices)

    def split(matrix):
        owners = np.arange(matrix.shape[1]) // TILE % devices
        return [np.resize(np.append(matrix[:, owners == index].T, np.zeros(99)), 6 * N) for index in range(devices)]

    def deal(matrix, compared=1):
        masks = split(np.ones(matrix.shape) * compared)
        seen = [functools.partial(np.multiply, mask) if mask.any() else None for mask in masks]
        parts = [Array(part, kind, seen=view) for part, view in zip(split(matrix), seen, strict=True)]
        return table(parts), 1, 1, mg.CreateMatrixDesc(..., *matrix.shape, N, TILE, kind, grid)

    square = typed_numbers((N, N), kind)
    a = deal(square @ square.conj().T + np.eye(N), {"Syevd": 0, "Potrf/Potri": np.tri(N)}.get(names, 1))
    b = deal(typed_numbers((N, 1), kind, 1))
    pivots = address_of(table([blank(6, "R_32I") for _ in range(devices)]), "pivots")
    real = "R" + kind[1:]
    for name in names.split("/"):
        arguments = {
            "Syevd": lambda: (1, uplo, n, *a, host(np.zeros(N), real), real),
            "Getrf": lambda: (n, n, *a, pivots),
            "Getrs": lambda: (trans, n, 1, *a, pivots, *b),
            "Potrs": lambda: (uplo, n, 1, *a, *b),
        }.get(name, lambda: (uplo, n, *a))()
        size, info = mg[name + "_bufferSize"](handle, *arguments, kind, ...), host([7], "R_32I", seen=None)
        work = host([scratch(16 * size) for _ in range(devices)], "R_64U", seen=None)
        mg[name](handle, *arguments, kind, work, int(size), info)
        note("info", fetch(info))


for names in ("Getrf/Getrs", "Potrf/Potrs", "Potrf/Potri", "Syevd"):
    ask(names, solve, each(kind=["R_32F", "C_64F"], devices=[2], uplo=["UPPER"], trans=["T"], n=[-1]), names=names)

main({r"Potrf\S* (uplo=UPPER|n=-1)": "refused by the routine, where a card's query refuses"})
