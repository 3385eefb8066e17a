"""drywarp, a virtual GPU. In a notebook, `%load_ext drywarp` gives `%%cuda`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load_ipython_extension(shell: Any) -> None:
    from .notebook import cuda

    shell.register_magic_function(cuda, "cell")
