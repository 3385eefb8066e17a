"""Generates the lists of entry points, from the toolkit's headers, as the build is configured.

Each command writes files of macro calls into the working folder; the source that includes one defines the macros.
"""

from __future__ import annotations

import argparse
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# The functions of CUDA 12's runtime that neither version 13 nor cudart/cuda12.cpp has.
REMOVED = ["cudaLaunchCooperativeKernelMultiDevice"] + [
    f"cuda{verb}ExternalSemaphoresAsync_v2{twin}" for verb in ("Signal", "Wait") for twin in ("", "_ptsz")
]
TYPE_WORDS = {
    "char",
    "const",
    "double",
    "enum",
    "float",
    "int",
    "long",
    "short",
    "signed",
    "struct",
    "unsigned",
    "void",
}


class Function(NamedTuple):
    result: str
    parameters: list[str]  # each as it is written, with its name if it has one


def write(name: str | Path, lines: Iterable[str]) -> None:
    """Leaves an unchanged file alone, so that nothing is compiled again."""
    path, text = Path(name), "".join(f"{line}\n" for line in lines)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def preprocess(options: argparse.Namespace, header: str, definitions: Iterable[str] = ()) -> str:
    """Gives one line without attributes, strings or the openings of `extern "C"` blocks."""
    flags = [f"-D{each}" for each in ["__attribute__(x)=", "__extension__=", *definitions]]
    text = output_of([options.compiler, "-E", "-P", "-w", "-x", "c++", f"-I{options.include}", *flags, header])
    return " ".join(re.sub(r'^#.*|extern "C"\s*\{|\[\[.*?\]\]|"[^"\n]*"', "", text, flags=re.MULTILINE).split())


def split_outside_brackets(text: str, ends: str) -> Iterator[str]:
    depth = start = 0
    for bracket in re.finditer(rf"[(){{}}{ends}]", text):
        letter = bracket[0]
        depth = max(depth + (letter in "({") - (letter in ")}"), 0)
        if depth == 0 and letter in ends:
            yield text[start : bracket.start()].strip()
            start = bracket.end()
    yield text[start:].strip()


def parameters_in(text: str) -> list[str]:
    return (
        []
        if text.strip() in ("", "void")
        else [each.partition("=")[0].strip() for each in split_outside_brackets(text, ",")]
    )


def functions_in(text: str) -> dict[str, Function]:
    found = (
        re.fullmatch(r"(?:extern )*([\w *]+?[ *])(\w+) ?\(([^{]*)\)", each)
        for each in split_outside_brackets(text, ";}")
    )
    return {
        match[2]: Function(match[1].strip(), parameters_in(match[3]))
        for match in found
        if match and not re.search(r"\b(static|typedef|inline)\b", match[1])
    }


def name_of(parameter: str) -> str:
    """Empty where it has none."""
    *before, last = re.findall(r"\w+", parameter.partition("[")[0])
    return last if last not in TYPE_WORDS and set(before) - {"const", "enum", "struct"} else ""


def runtime(options: argparse.Namespace) -> None:
    """Every function of cudart, and for CUDA 12's the one of libdrywarp.so that it leads to."""
    listing = output_of([options.nm, "--extern-only", "--defined-only", options.archive])
    current = re.findall(r" T ((?:__)?cuda\w+)", listing)
    write("cudart_functions.inc", (f"CUDART_FUNCTION({name})" for name in current))
    write("removed_functions.inc", (f"CUDART_FUNCTION({name})" for name in REMOVED))

    table = (options.sources / "cuda12.def").read_text()
    own = re.findall(r"(cuda\w+)_cuda12", (options.sources / "cuda12.h").read_text())
    own += [f"{name}_{suffix}" for name, suffix in re.findall(r"^RENAMED\((\w+), (\w+)", table, re.MULTILINE)]
    own += [f"{name}_ptsz" for name in re.findall(r"^PER_THREAD\((\w+)", table, re.MULTILINE)]
    targets = {name: name for name in current + REMOVED} | {name: f"{name}_cuda12" for name in own}
    write("cudart12_functions.inc", (f"FORWARD({name}, {target})" for name, target in targets.items()))
    write(options.exports / "cudart", dict.fromkeys([*current, *targets.values()]))


def driver(options: argparse.Namespace) -> None:
    """The symbols that cuGetProcAddress chooses among, and the entry points for the rows of functions.def.

    The toolkit has a type for each version of each function, and for its per-thread twin.
    """
    covered = set(re.findall(r"^[A-Z]+\((\w+)", options.table.read_text(), re.MULTILINE))
    text = (options.include / "cudaTypedefs.h").read_text() + "PFN_cuProfilerStart_v4000)() PFN_cuProfilerStop_v4000)()"
    types = re.findall(r"PFN_(cu\w+)_v(\d+)(_pt..)?\) *\(([^)]*)\)", text)
    symbols, entries = [], []
    generations: dict[str, int] = {}
    for name, version, twin, parameters in sorted(types, key=lambda each: (each[0], int(each[1]), each[2])):
        # The versions of a name are NAME, NAME_v2 and so on, and a twin belongs to the latest one so far.
        generation = generations[name] = max(generations.get(name, 0) + (not twin), 1)
        symbol = name if generation == 1 else f"{name}_v{generation}"
        symbols.append(f'{{"{name}", {version}, "{symbol}{twin}"}},')
        count = len(parameters_in(parameters))
        if symbol in covered:
            entries.append(f"TWIN({symbol}, {twin}, {count})" if twin else f"ENTRY({symbol}, {count})")
    write("driver_symbols.inc", symbols)
    write("driver_entries.inc", entries)


def library(options: argparse.Namespace) -> None:
    """A replacement's exports, for each of its versions, and a weak definition of each."""
    names = []
    for header in options.headers:
        functions = functions_in(preprocess(options, str(options.include / header), options.definitions))
        names += [name for name in functions if re.match(options.pattern, name)]
    names = list(dict.fromkeys(names + options.functions))
    write(options.exports / options.name, names)
    definition = '__attribute__((weak)) int {0}(void) {{ return drywarp_missing_function("{0}"); }}'
    write(f"{options.name}_missing.c", ["int drywarp_missing_function(const char*);", *map(definition.format, names)])
    for version in options.versions:
        node = "" if options.unversioned else f"lib{options.name}.so.{version}"
        write(f"{options.name}.{version}.map", [f"{node} {{ global:", *(f"{name};" for name in names), "local: *; };"])


def without_release(name: str) -> str:
    return re.sub(r"^__(nvJitLink\w+)_\d+_\d+$", r"\1", name)


def declaration_of(symbol: str, functions: dict[str, Function]) -> Function | None:
    """A twin has the declaration of its function, and so has what CUDA 12 merely names otherwise."""
    plain = re.sub(r"_pt(sz|ds)", "", without_release(symbol))
    return next(
        (functions[name] for name in (symbol, plain, re.sub(r"(_v\d)?_cuda12", "", plain)) if name in functions), None
    )


def log(options: argparse.Namespace) -> None:
    """A wrapper for each export that the header declares, and the names of all enumerators."""
    text = preprocess(options, str(options.header))
    functions = {without_release(name): function for name, function in functions_in(text).items()}
    wrappers = []
    for symbol in dict.fromkeys(name for exports in options.lists for name in exports.read_text().split()):
        if (function := declaration_of(symbol, functions)) is None or "..." in function.parameters:
            continue
        numbered = list(enumerate(function.parameters))
        typed = ", ".join(f"Parameter<void({parameter})> a{index}" for index, parameter in numbered)
        arguments = ", ".join(f"a{index}" for index, _ in numbered)
        values = ", ".join(f'VALUE(a{index}, "{name_of(parameter)}")' for index, parameter in numbered)
        macro = "VOID_WRAPPER" if function.result == "void" else "WRAPPER"
        wrappers.append(f"{macro}({symbol}, {function.result}, ({typed}), ({arguments}), {values})")
    write("wrappers.inc", wrappers)
    bodies = re.findall(r"\benum[\w ]*(\{[^}]*)\}", text)
    write(
        "enumerators.inc",
        (f"ENUMERATOR({name})" for name in re.findall(r"[{,] ?((?:cu|CU|nv|NV|nccl)\w*)", "".join(bodies))),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["runtime", "driver", "library", "log"])
    for text in ("compiler", "nm", "archive", "name", "pattern"):
        parser.add_argument(f"--{text}")
    for path in ("include", "exports", "sources", "table", "header"):
        parser.add_argument(f"--{path}", type=Path)
    for words in ("headers", "definitions", "functions", "versions"):
        parser.add_argument(f"--{words}", nargs="*", default=[])
    parser.add_argument("--lists", nargs="*", type=Path)
    parser.add_argument("--unversioned", action="store_true")
    options = parser.parse_args()
    {"runtime": runtime, "driver": driver, "library": library, "log": log}[options.command](options)


if __name__ == "__main__":
    main()
