#!/usr/bin/env python3
"""Writes the lists of covered functions, which the build leaves in its folder `covered`, into docs/functions.md."""

import argparse
import difflib
import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "functions.md"
# Suffixes that NVIDIA's headers add.
HIDDEN = re.compile(r"(_v\d)?(_64)?(_pt(sz|ds))?$|_internal$")
TYPED_LIBRARIES = {"cublas", "cusolver", "cusparse"}
TYPES = "SDCZH"
TYPED = re.compile(rf"(Dn|Sp|Xt|)([{TYPES}])([a-z].*)")


def folded(names: set[str]) -> list[str]:
    """Joins the names that differ only in the type's letter, as in `{S,D}dot`."""
    letters: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in names:
        match = TYPED.fullmatch(name)
        family, letter, stem = match.groups() if match else (name, "", "")
        letters[family, stem].append(letter)
    return [
        family + (types[0] if len(types) == 1 else "{" + ",".join(sorted(types, key=TYPES.index)) + "}") + stem
        for (family, stem), types in sorted(letters.items(), key=lambda entry: "".join(entry[0]))
    ]


def section(library: str, symbols: list[str]) -> str:
    prefix = "cu" if library == "cuda" else library
    names = {HIDDEN.sub("", symbol).removeprefix(prefix) for symbol in symbols if symbol.startswith(prefix)}
    entries = folded(names) if library in TYPED_LIBRARIES else sorted(names)
    text = f"{len(names)} functions, each after `{prefix}`: " + ", ".join(f"`{entry}`" for entry in entries)
    return f"## lib{library}\n\n{textwrap.fill(text, 120, break_long_words=False)}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if the page is out of date")
    options = parser.parse_args()

    lists = sorted((options.build / "covered").glob("*.txt"))
    if not lists:
        parser.error(f"{options.build} has no lists; build drywarp first")
    old = PAGE.read_text()
    head, *parts = re.split(r"\n(?=## lib)", old)
    # A library whose headers this toolkit lacks keeps its section.
    sections = {part.split()[1]: part for part in parts}
    sections.update({f"lib{path.stem}": section(path.stem, path.read_text().split()) for path in lists})
    new = "\n".join([head, *(sections[name] for name in sorted(sections))])

    if not options.check:
        PAGE.write_text(new)
    elif new != old:
        sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), "page", "build"))
        print(f"{PAGE} is out of date; run scripts/covered.py {options.build}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
