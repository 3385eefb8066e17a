#!/usr/bin/env python3
"""Turns the benchmarks' CSV into the manual's table, on standard output, and its plot."""

import argparse
import csv
import html
import math
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    peer: str
    corank_ms: float
    peer_ms: float
    copy_ms: float

    @property
    def ratio(self) -> float:
        return self.peer_ms / self.corank_ms


# For each job, its measurement at each number of items.
Results = dict[str, dict[int, Measurement]]


def read(paths: list[Path]) -> Results:
    """Of several runs of one job, keeps the run in which the peer was fastest."""
    results: Results = {}
    for path in paths:
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                if row["job"] == "job":  # Several programs' output, concatenated.
                    continue
                new = Measurement(row["peer"], *(float(row[f"{who}_ms"]) for who in ("corank", "peer", "copy")))
                sizes = results.setdefault(row["job"], {})
                items = int(row["items"])
                if items not in sizes or new.peer_ms < sizes[items].peer_ms:
                    sizes[items] = new
    return results


def table(results: Results, sizes: list[int]) -> str:
    ratios = " | ".join(f"2^{size.bit_length() - 1}" for size in sizes)
    lines = [f"| job | peer | ms | of a copy | {ratios} |", "|---|---|" + "--:|" * (2 + len(sizes))]
    for job, measured in results.items():
        top = measured[sizes[0]]
        ratios = " | ".join(f"{measured[size].ratio:.2f}" for size in sizes)
        lines.append(f"| {job} | {top.peer} | {top.corank_ms:.3f} | {top.copy_ms / top.corank_ms:.0%} | {ratios} |")
    return "\n".join(lines)


def plot(results: Results, size: int) -> str:
    """A bar for each job, from level with the peer, on a logarithmic scale."""
    level, per_doubling, pitch, top = 420, 80, 18, 46
    height = top + pitch * len(results) + 10

    def x(ratio: float) -> float:
        return round(level + per_doubling * math.log2(ratio), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 {height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{level}" y="16">times as fast as the peer, at 2^{size.bit_length() - 1} items</text>',
    ]
    for tick in (0.5, 1, 2, 4, 8, 16):
        parts.append(f'<path d="M{x(tick)} {top - 4}V{height - 6}" stroke="{"#333" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(tick)}" y="{top - 8}" text-anchor="middle">{tick}</text>')
    for row, (job, measured) in enumerate(results.items()):
        ratio = measured[size].ratio
        y = top + pitch * row + pitch // 2
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        parts.append(f'<text x="{x(0.5) - 20}" y="{y + 4}" text-anchor="end">{html.escape(job)}</text>')
        parts.append(f'<path d="M{level} {y}H{x(ratio)}" stroke="{colour}" stroke-width="12"/>')
        parts.append(f'<text x="{x(max(ratio, 1)) + 5}" y="{y + 4}">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    try:
        results = read(arguments.csv)
        sizes = sorted({size for measured in results.values() for size in measured}, reverse=True)
        if not sizes or any(len(measured) != len(sizes) for measured in results.values()):
            sys.exit("report.py: every job needs a row at every size")
        print(table(results, sizes))
        if arguments.plot:
            arguments.plot.write_text(plot(results, sizes[0]))
    except OSError as problem:
        sys.exit(f"report.py: {problem}")
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as problem:
        sys.exit(f"report.py: not the benchmarks' output ({problem!r})")


if __name__ == "__main__":
    main()
