#!/usr/bin/env python3
"""The Python package beside PyTorch and CuPy, on a card. Prints CSV, and the geometric mean of the ratios.

Each result is compared with both libraries' first. The peer is the faster of them, and corank is timed on its arrays.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import corank
import cupy
import torch
from triton.testing import do_bench

# PyTorch's, which need not be installed where this is linted.
Tensor: TypeAlias = Any

Work = Callable[[], Any]


@dataclass(frozen=True)
class Match:
    """corank's way to get a peer's result, or the part of it that `compared` picks."""

    library: str
    peer: Work
    ours: Work
    compared: Callable[[Any], Any] = lambda result: result


def jobs(x: Tensor) -> Iterator[tuple[str, list[Match]]]:
    count = len(x)
    ordered, a, b = x.sort().values, x[: count // 2].sort().values, x[count // 2 :].sort().values
    short, wide = (x[: count // length * length].view(-1, length) for length in (1000, 131072))
    cx, ca, cb = map(cupy.from_dlpack, (x, a, b))

    def with_indices(t: Tensor) -> Match:
        return Match("torch", lambda: t.sort(stable=True), lambda: corank.argsort(t), lambda result: result.indices)

    def values_only(t: Tensor) -> Match:
        c = cupy.from_dlpack(t)
        return Match("cupy", lambda: cupy.sort(c), lambda: corank.sort(c))

    def top(t: Tensor, k: int) -> Match:
        return Match("torch", lambda: t.topk(k), lambda: corank.topk(t, k).values, lambda result: result.values)

    yield "sort values", [values_only(x)]
    yield "sort with indices", [with_indices(x), Match("cupy", lambda: cupy.argsort(cx), lambda: corank.argsort(cx))]
    yield "sort rows of 1000", [with_indices(short), values_only(short)]
    yield "sort rows of 131072", [with_indices(wide), values_only(wide)]
    yield (
        "merge",
        [
            Match("torch", lambda: torch.cat((a, b)).sort().values, lambda: corank.merge(a, b)),
            Match("cupy", lambda: cupy.sort(cupy.concatenate((ca, cb))), lambda: corank.merge(ca, cb)),
        ],
    )
    yield (
        "searchsorted",
        [Match("torch", lambda: torch.searchsorted(ordered, x), lambda: corank.searchsorted(ordered, x))],
    )
    yield (
        "unique with counts",
        [
            Match("torch", lambda: torch.unique(x, return_counts=True), lambda: corank.unique(x, return_counts=True)),
            Match("cupy", lambda: cupy.unique(cx, return_counts=True), lambda: corank.unique(cx, return_counts=True)),
        ],
    )
    yield (
        "isin",
        [
            Match("torch", lambda: torch.isin(a, b), lambda: corank.isin(a, b)),
            Match("cupy", lambda: cupy.isin(ca, cb), lambda: corank.isin(ca, cb)),
        ],
    )
    yield "topk 1000", [top(x, 1000)]
    yield "topk 50 of rows of 131072", [top(wide, 50)]
    # PyTorch gives the lower of two middle items.
    middle = (ordered[(count - 1) // 2].double() + ordered[count // 2].double()) / 2
    yield (
        "median",
        [
            Match(
                "torch",
                x.median,
                lambda: corank.median(x),
                lambda _: middle.to(x.dtype) if x.is_floating_point() else middle,
            )
        ],
    )


def require_equal(job: str, match: Match) -> None:
    results = (match.ours(), match.compared(match.peer()))
    for ours, theirs in zip(*(result if isinstance(result, tuple) else (result,) for result in results), strict=True):
        if ours.shape != theirs.shape or not bool((ours == theirs).all()):
            raise SystemExit(f"{job}: differs from {match.library}")


def milliseconds(work: Work) -> float:
    return float(do_bench(work, warmup=3, rep=15, return_mode="median"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000_000, 1_000_000])
    ratios = []
    print("job,keys,items,peer,corank_ms,peer_ms,times_peer")
    for count in parser.parse_args().sizes:
        inputs = {
            "f32": torch.randn(count, device="cuda"),
            "i64": torch.randint(0, 2**62, (count,), device="cuda"),
            "i64 small": torch.randint(0, count // 4, (count,), device="cuda"),
        }
        for keys, x in inputs.items():
            for job, matches in jobs(x):
                for match in matches:
                    require_equal(job, match)
                peer_ms, match = min(((milliseconds(match.peer), match) for match in matches), key=lambda pair: pair[0])
                ours_ms = milliseconds(match.ours)
                ratios.append(peer_ms / ours_ms)
                print(f"{job},{keys},{count},{match.library},{ours_ms:.3f},{peer_ms:.3f},{ratios[-1]:.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
