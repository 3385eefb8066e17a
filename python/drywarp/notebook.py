"""The cell magic `%%cuda`."""

from __future__ import annotations

import html
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from IPython.display import display

# One for all cells, so that a cell that has not changed is not compiled again.
_folder = tempfile.TemporaryDirectory(prefix="drywarp-")


class CellError(Exception):
    """Stops the cells that follow, without a traceback through Python."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def _command() -> Path:
    """In a wheel it lies below this package, and under a prefix above it."""
    package = Path(__file__).parent
    return next(path for each in (package / "prefix", *package.parents) if (path := each / "bin/drywarp").is_file())


def cuda(line: str, cell: str) -> None:
    """%%cuda [run|check|profile] [OPTIONS] [-- ARGS] compiles the cell, and gives it to that command of drywarp."""
    words = shlex.split(line)
    tool = words.pop(0) if words and not words[0].startswith("-") else "run"
    end = words.index("--") if "--" in words else len(words)
    source, page = Path(_folder.name, "cell.cu"), Path(_folder.name, "page.html")
    source.write_text("\n" + cell, encoding="utf-8")  # so that the lines have the cell's numbers
    page.unlink(missing_ok=True)
    report = [] if tool == "run" else ["--html", str(page)]
    command = [str(_command()), tool, *report, *words[:end], str(source), *words[end + 1 :]]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        try:
            for text in process.stdout or ():
                sys.stdout.write(text)
        except KeyboardInterrupt:
            process.terminate()
            raise
    if page.exists():
        document = html.escape(page.read_text(encoding="utf-8"))
        frame = f'<iframe sandbox="allow-scripts" style="width: 100%; height: 36rem" srcdoc="{document}"></iframe>'
        display({"text/html": frame}, raw=True)
    if process.returncode != 0:
        raise CellError(f"drywarp {tool} ended with status {process.returncode}")
