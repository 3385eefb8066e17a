#!/usr/bin/env python3
"""Holds a report of `drywarp profile --json` against what Nsight Compute measured for the same launches.

The measurements are CSV: the output of `ncu --csv --page raw --print-units base`, or any table with a row for each
launch and a column for each metric. Prints a Markdown table with a row for each metric that both have.
"""

import argparse
import csv
import json
import statistics
from pathlib import Path


def read_measurements(path: Path) -> list[dict[str, str]]:
    lines = [line for line in path.read_text().splitlines() if not line.startswith("==")]
    return [row for row in csv.DictReader(lines) if row.get("ID") != ""]  # Nsight Compute has a row of units


def relative_error(ours: float, measured: float) -> float:
    if abs(ours - measured) <= 0.005001:  # it prints two decimals
        return 0.0
    return abs(ours - measured) / measured if measured else float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("--show", metavar="METRIC", help="list this metric for each launch instead")
    arguments = parser.parse_args()
    launches = json.loads(arguments.report.read_text())["launches"]
    rows = read_measurements(arguments.measurements)
    if len(rows) != len(launches):
        parser.error(f"the report has {len(launches)} launches, and the measurements {len(rows)}")

    def pairs(name: str) -> list[tuple[float, float]]:
        measured = (float(row[name].replace(",", "")) for row in rows)
        return list(zip((launch["metrics"][name] for launch in launches), measured, strict=True))

    if arguments.show:
        for launch, row, (ours, measured) in zip(launches, rows, pairs(arguments.show), strict=True):
            label = row.get("launch", launch["kernel"])
            ratio = ours / (measured or 1)
            print(f"{label:32.32} {ours:14,.2f} {measured:14,.2f} {ratio:6.2f}  {launch['bottleneck']}")
        return
    print("| metric | launches | exact | within 5% | within 10% | within 25% | median error |\n" + "|---" * 7 + "|")
    for name in (name for name in rows[0] if name in launches[0]["metrics"]):
        errors = [relative_error(*pair) for pair in pairs(name) if any(pair)]
        if errors:
            within = " | ".join(str(sum(error <= limit for error in errors)) for limit in (0, 0.05, 0.1, 0.25))
            print(f"| `{name}` | {len(errors)} | {within} | {statistics.median(errors):.1%} |")


if __name__ == "__main__":
    main()
