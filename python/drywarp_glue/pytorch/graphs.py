"""Operators in captured graphs, whose nodes call Python again from one of the runtime's threads."""

from __future__ import annotations

import functools
import threading
import traceback
from collections.abc import Callable
from typing import Any

import torch

from .. import native
from .memory import catch_up

_lock = threading.Lock()
_unclaimed: list[Any] = []  # the nodes' functions, until the capture ends


def keep(replay: Callable[[], None]) -> Any:
    def compute() -> bool:
        try:
            replay()
        except Exception:  # the graph fails, as it would after a kernel's assertion
            traceback.print_exc()
            return False
        return True

    function = native.Compute(compute)
    with _lock:
        _unclaimed.append(function)
    return function


def watch_captures() -> None:
    graph_type: Any = torch.cuda.CUDAGraph
    capture_end, replay = graph_type.capture_end, graph_type.replay

    @functools.wraps(capture_end)
    def end_and_claim(graph: Any) -> None:
        with _lock:
            graph._drywarp_functions = _unclaimed[:]
            _unclaimed.clear()
        capture_end(graph)

    # The nodes need the interpreter's lock, which a later wait might hold.
    @functools.wraps(replay)
    def replay_and_wait(graph: Any) -> None:
        replay(graph)
        catch_up(torch.cuda.current_device())

    graph_type.capture_end, graph_type.replay = end_and_claim, replay_and_wait
