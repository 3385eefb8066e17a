"""Adapts Python's GPU frameworks to the virtual GPU as they are imported.

libdrywarp.so imports this into every interpreter below the command, so it must itself import next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType

IS_CHECKED = bool(os.environ.get("DRYWARP_CHECK"))
IS_PROFILED = bool(os.environ.get("DRYWARP_PROFILE"))
IS_OBSERVED = IS_CHECKED or IS_PROFILED or bool(os.environ.get("DRYWARP_DEBUG"))

# The function of this package that gets a module before its code runs, and the one that gets it afterwards.
_BEFORE = {
    "torch": "frameworks.before_torch",
    "jax": "frameworks.before_jax",
    "warp": "frameworks.refuse_warp",
    "_pytest.config": "frameworks.before_pytest",
}
_AFTER = {
    "cuda.bindings.cyruntime": "frameworks.after_cuda_bindings",
    "cupy": "frameworks.after_cupy",
    "cutlass.base_dsl.compiler": "frameworks.after_cute_compiler",
    "cutlass.base_dsl.jit_executor": "frameworks.after_cute_executor",
    "jax._src.hardware_utils": "frameworks.after_jax_hardware",
    "numba.cuda.debuginfo": "frameworks.after_numba_lines",
    "numba.cuda.dispatcher": "frameworks.after_numba",
    "pycuda.compiler": "frameworks.after_pycuda",
    "torch": "pytorch.after_torch",
    "torch._dynamo": "pytorch.after_dynamo",
    "torch._inductor.cudagraph_trees": "frameworks.after_cudagraph_trees",
    "torch._inductor.runtime.benchmarking": "tuning.after_inductor",
    "torch.distributed.distributed_c10d": "frameworks.after_process_groups",
    "torch.utils.cpp_extension": "frameworks.after_cpp_extension",
    "torchvision": "pytorch.after_torchvision",
    "triton.backends.nvidia.driver": "tuning.after_triton_driver",
    "triton.testing": "tuning.after_triton_testing",
}


def _call(hook: str | None, module: ModuleType) -> None:
    if hook is not None:
        file, function = hook.split(".")
        getattr(__import__(f"{__name__}.{file}", fromlist=[function]), function)(module)


class _Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec, loader: Loader) -> None:
        self._spec = spec
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        _call(_BEFORE.get(self._spec.name), module)
        self._loader.exec_module(module)
        _call(_AFTER.get(self._spec.name), module)


class _Finder:
    """Lets the other finders find a framework. It offers the package `drywarp` where that is not installed."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _BEFORE and name not in _AFTER and name != "drywarp":
            return None
        later = (each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        if name == "drywarp" and (spec is None or spec.origin is None):
            from importlib.machinery import PathFinder

            return PathFinder.find_spec(name, [os.path.dirname(__path__[0])])
        if name != "drywarp" and spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec, spec.loader)  # type: ignore[assignment]
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    if IS_CHECKED:
        _trace_stacks()


def _trace_stacks() -> None:
    """Gives `check` a function that prints the calling thread's stack. No signal is ever sent."""
    import _signal
    import faulthandler

    try:
        from . import native
    except ImportError:  # an interpreter without ctypes
        return
    descriptor = native.runtime.memfd_create(b"python-stack", 1)  # close on exec; not every `os` has it
    faulthandler.register(_signal.SIGRTMAX - 2, descriptor, all_threads=False)
    native.trace_python(_signal.SIGRTMAX - 2, descriptor)
