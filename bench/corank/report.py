#!/usr/bin/env python3
"""Turns the benchmarks' CSV into the manual's table, on standard output, and its plot.

Each folder holds the CSV files of one card, and is named after it.
"""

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


def read(folder: Path) -> Results:
    """Of several runs of one job, keeps the run in which the peer was fastest."""
    results: Results = {}
    for path in sorted(folder.glob("*.csv")):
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


def power(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 else f"{size:,}"


def table(cards: dict[str, Results], sizes: list[int]) -> str:
    headings = ["job", "peer"]
    for card in cards:
        headings += [f"{card}: ms", "of a copy", *map(power, sizes)]
    rows = [headings, ["---", "---"] + ["--:"] * (len(headings) - 2)]
    for job, first in next(iter(cards.values())).items():
        rows.append([job, first[sizes[0]].peer])
        for results in cards.values():
            top = results[job][sizes[0]]
            rows[-1] += [f"{top.corank_ms:.3f}", f"{top.copy_ms / top.corank_ms:.0%}"]
            rows[-1] += [f"{results[job][size].ratio:.2f}" for size in sizes]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot(card: str, results: Results, size: int) -> str:
    """A bar for each job, from level with the peer, on a logarithmic scale."""
    level, per_doubling, pitch, top = 420, 80, 18, 46
    height = top + pitch * len(results) + 10

    def x(ratio: float) -> float:
        return round(level + per_doubling * math.log2(ratio), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 {height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{level}" y="16">times as fast as the peer, at {power(size)} items ({html.escape(card)})</text>',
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
    parser.add_argument("folder", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, help="the SVG file to write, for the first card")
    arguments = parser.parse_args()
    try:
        cards = {folder.resolve().name: read(folder) for folder in arguments.folder}
        card, first = next(iter(cards.items()))
        sizes = sorted({size for measured in first.values() for size in measured}, reverse=True)
        for name, results in cards.items():
            if not results:
                sys.exit(f"report.py: {name} holds no CSV file with results")
            for job in first:
                if set(results.get(job, {})) != set(sizes):
                    sys.exit(f"report.py: '{job}' lacks a row at some size in {name}")
        print(table(cards, sizes))
        if arguments.plot:
            arguments.plot.write_text(plot(card, first, sizes[0]))
    except OSError as problem:
        sys.exit(f"report.py: {problem}")
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as problem:
        sys.exit(f"report.py: not the benchmarks' output ({problem!r})")


if __name__ == "__main__":
    main()
