"""PyTorch's own operators, whose kernels have no PTX, computed on the host by its CPU kernels."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any

import torch

_IS_WANTED = torch.version.cuda is not None and os.environ.get("DRYWARP_TORCH") != "ptx"


def after_torch(_torch: ModuleType) -> None:
    if _IS_WANTED:
        from . import graphs, registry

        registry.take_over_aten()
        graphs.watch_captures()


def after_torchvision(_torchvision: ModuleType) -> None:
    if _IS_WANTED:
        from . import registry

        registry.take_over("torchvision")


def after_dynamo(dynamo: Any) -> None:
    """It would trace an operator that a compiled function calls eagerly."""
    if _IS_WANTED:
        from .kernels import Kernel

        Kernel.__call__ = dynamo.disable(Kernel.__call__)  # type: ignore[method-assign]
