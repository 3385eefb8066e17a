"""The wheel's `drywarp` command, which only becomes the real one."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Starts the command with the signals and the environment that Python was given, and not those that it set."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    environment = {name: value for name, _, value in entries if name}
    os.execve(Path(__file__).parent / "prefix/bin/drywarp", ["drywarp", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
