"""Replays transcripts of the debugger: `transcripts.py DRYWARP FOLDER FILE` rewrites a file's with what it says now."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

PROMPT = "(drywarp) "
# A session runs from its `$` to the next one, to the end of a block of Markdown, or to a comment of the file's.
SESSION = re.compile(r"^\$ (drywarp .*)\n((?:(?!\$ drywarp |```|## ).*\n)*)", re.MULTILINE)


def replay(drywarp: str, folder: Path, command_line: str, transcript: str) -> str:
    """What a terminal would show, with the addresses and process numbers that change from run to run made alike."""
    commands = [line.removeprefix(PROMPT) for line in transcript.splitlines() if line.startswith(PROMPT)]
    script = [word for each in commands for word in ("-ex", rf"echo {PROMPT}{each}\n", "-ex", each)]
    words = shlex.split(os.path.expandvars(command_line))
    start = words.index("cuda-gdb" if "cuda-gdb" in words else "debug") + 1
    arguments = [drywarp, *words[1:start], "--batch", *script, *words[start:]]
    environment = {**os.environ, "PYTHONWARNINGS": "ignore"}
    done = subprocess.run(
        arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300
    )
    assert done.returncode in (0, 1), done.stdout.decode()
    text = re.sub(r"0x[4-7][0-9a-f]{11}\b", "0x7f...", done.stdout.decode().replace(f"{folder.resolve()}/", ""))
    text = re.sub(r"\.ptx:\d+:\d+", ".ptx:1:1", text)
    text = re.sub(r"process \d+", "process 1234", text)
    return re.sub(r"ptxas warning.*\n| +$", "", text, flags=re.MULTILINE)


def sessions(file: Path) -> list[tuple[str, str]]:
    return SESSION.findall(file.read_text())


if __name__ == "__main__":
    drywarp, folder, file = (Path(word).absolute() for word in sys.argv[1:])
    file.write_text(SESSION.sub(lambda m: f"$ {m[1]}\n{replay(str(drywarp), folder, m[1], m[2])}", file.read_text()))
