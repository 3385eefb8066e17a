"""Replays the manual's session with a Triton kernel. Runs outside drywarp, which must be on PATH."""

import importlib
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_manual(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/debug")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    transcripts = importlib.import_module("transcripts")
    ((command_line, transcript),) = (
        each for each in transcripts.sessions(ROOT / "docs/debug.md") if "python" in each[0]
    )
    assert transcripts.replay("drywarp", ROOT / "examples/debug", command_line, transcript) == transcript
