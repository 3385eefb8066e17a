"""The few changes with which each framework finds the virtual GPU, and shows `check` what its kernels do."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import os
import re
import tempfile
from types import ModuleType
from typing import Any

from . import IS_CHECKED, IS_OBSERVED, native


def _items_of(variable: str) -> list[str]:
    return [each for each in os.environ.get(variable, "").split(",") if each]


_RANK_VARIABLES = "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"
_ASYNC_ALLOCATOR = "backend:cudaMallocAsync"
_CHOSEN_BY_CHECK = "DRYWARP_CHOSE_TORCH_ALLOCATOR"


def _may_be_a_rank() -> bool:
    if any(name in os.environ for name in _RANK_VARIABLES):
        return True
    with open("/proc/self/cmdline", "rb") as words:
        return b"\0--multiprocessing-fork" in words.read()


def before_torch(torch: ModuleType) -> None:
    _choose_torch_allocator()
    for path in glob.glob(os.path.join(glob.escape(os.path.dirname(torch.__file__ or "")), "lib", "libgomp*")):
        _load_openmp(path)


def _load_openmp(path: str) -> None:
    """Autograd's thread has a second team of threads, and GNU's runtime then sends both to sleep between any two loops.

    This policy lets them spin ten times as long in that case, and the count is the default for the other.
    """
    settings = {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "300000"}
    if settings.keys().isdisjoint(os.environ):
        os.environ.update(settings)
        ctypes.CDLL(path)
        for name in settings:
            del os.environ[name]


# A framework's pool hides from `check` where a tensor ends, and that a new one has no values. CUDA's own does not.
# But PyTorch's process group for NCCL needs the pool.
def _choose_torch_allocator() -> None:
    variable = "PYTORCH_ALLOC_CONF" if "PYTORCH_ALLOC_CONF" in os.environ else "PYTORCH_CUDA_ALLOC_CONF"
    items = _items_of(variable)
    if os.environ.pop(_CHOSEN_BY_CHECK, None):
        items = [each for each in items if each != _ASYNC_ALLOCATOR]
        os.environ[variable] = ",".join(items)
    if IS_CHECKED and not any("backend" in each for each in items) and not _may_be_a_rank():
        os.environ.update({variable: ",".join([*items, _ASYNC_ALLOCATOR]), _CHOSEN_BY_CHECK: "1"})


def after_process_groups(groups: Any) -> None:
    if _CHOSEN_BY_CHECK not in os.environ or not hasattr(groups, "_create_nccl2_process_group"):
        return

    def refuse(*_args: Any) -> None:
        raise RuntimeError(
            "under `drywarp check`, NCCL needs ranks that torchrun, mpirun or multiprocessing's spawn has started, "
            "or else PYTORCH_CUDA_ALLOC_CONF=backend:native"
        )

    groups._create_nccl2_process_group = refuse


def after_cudagraph_trees(trees: Any) -> None:
    """Inductor's graphs need PyTorch's pool. Without them, compiled code launches the same kernels."""
    if IS_CHECKED and trees.torch.cuda.get_allocator_backend() != "native":
        trees.cudagraphify_impl = lambda model, *_args, **_kwargs: model


def before_jax(_jax: ModuleType) -> None:
    if IS_CHECKED:
        os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "platform")


def after_cupy(cupy: Any) -> None:
    if IS_CHECKED:
        cupy.cuda.set_allocator(cupy.cuda.malloc_async)


def after_jax_hardware(hardware: Any) -> None:
    """JAX looks for the driver's device files."""
    hardware.has_visible_nvidia_gpu = lambda: True


def after_cuda_bindings(cyruntime: Any) -> None:
    """Its modules and CuPy's call the runtime through Cython's table, which leads to a static copy of NVIDIA's."""
    name_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(("PyCapsule_New", ctypes.pythonapi))
    table = cyruntime.__pyx_capi__
    for name, capsule in table.items():
        own = getattr(native.runtime, "cudaRuntimeGetVersion" if name == "getLocalRuntimeVersion" else name, None)
        if own is not None:
            table[name] = new_capsule(own, name_of(capsule), None)


def after_numba(dispatcher: Any) -> None:
    if not IS_OBSERVED:
        return
    initialize = dispatcher._Kernel.__init__

    @functools.wraps(initialize)
    def with_lines(kernel: Any, *args: Any, **options: Any) -> None:
        # Some kernels do not compile or link with lines. The program's own mistakes fail again without them.
        with contextlib.suppress(Exception):
            initialize(kernel, *args, **{**options, "lineinfo": not options.get("debug")})
            kernel.library.get_cubin()
            return
        initialize(kernel, *args, **options)

    dispatcher._Kernel.__init__ = with_lines


def after_numba_lines(debuginfo: Any) -> None:
    """Numba and NVRTC mark their modules' line tables differently, and two that are so marked cannot be linked."""
    if not IS_OBSERVED:
        return
    set_flags = debuginfo.DIBuilder._set_module_flags

    def mark_as_nvrtc_does(builder: Any) -> None:
        set_flags(builder)
        must_agree, version = (builder._const_int(each) for each in (1, builder.DEBUG_INFO_VERSION))
        flag = builder.module.add_metadata([must_agree, "Debug Info Version", version])
        flags = builder.module.namedmetadata["llvm.module.flags"]
        flags.operands[:] = [*(each for each in flags.operands if each.operands[1] != flag.operands[1]), flag]

    debuginfo.DIBuilder._set_module_flags = mark_as_nvrtc_does


def after_pycuda(compiler: Any) -> None:
    if not IS_OBSERVED:
        return
    compile_plain = compiler.compile_plain

    def with_lines(source: str, options: list[str], *args: Any, **kwargs: Any) -> Any:
        return compile_plain(native.keep_source(source.encode()).decode(), [*options, "-lineinfo"], *args, **kwargs)

    compiler.compile_plain = with_lines


def after_cpp_extension(cpp_extension: Any) -> None:
    """An extension keeps PTX for each architecture that it is built for."""
    architecture_flags = cpp_extension._get_cuda_arch_flags

    @functools.wraps(architecture_flags)
    def with_ptx(cflags: list[str] | None = None) -> list[str]:
        flags = architecture_flags(cflags)
        numbers = re.findall(r"arch=compute_(\w+),code=sm_", " ".join([*flags, *(cflags or [])]))
        ptx = [f"-gencode=arch=compute_{number},code=compute_{number}" for number in numbers]
        return list(dict.fromkeys([*flags, *ptx, *["-lineinfo"] * IS_OBSERVED]))

    cpp_extension._get_cuda_arch_flags = with_ptx


def before_pytest(_config: ModuleType) -> None:
    if IS_CHECKED:
        plugins = [*_items_of("PYTEST_PLUGINS"), f"{__package__}.pytest_plugin"]
        os.environ["PYTEST_PLUGINS"] = ",".join(dict.fromkeys(plugins))


def after_cute_compiler(compiler: Any) -> None:
    """The CuTe DSL has ptxas within it, so it is asked to keep what goes in and what comes out."""
    apply_settings = compiler.CompileOptions.apply_envar_settings
    folder = tempfile.TemporaryDirectory(prefix="drywarp-")

    @functools.wraps(apply_settings)
    def keeping_ptx(given: Any, *args: Any) -> None:
        apply_settings(given, *args)
        keeps = given.options[compiler.KeepPTX], given.options[compiler.KeepCUBIN]
        if not any(each.value for each in keeps):
            given.options[compiler.DumpDir].value = tempfile.mkdtemp(dir=folder.name)
        for each in keeps:
            each.value = True
        given.options[compiler.GenerateLineInfo].value |= IS_OBSERVED
        apply_settings(given, *args)

    compiler.CompileOptions.apply_envar_settings = keeping_ptx


def after_cute_executor(executor: Any) -> None:
    read_files = executor.JitFunctionArtifacts.__post_init__

    def read_and_note(kept: Any) -> None:
        read_files(kept)
        if isinstance(kept.CUBIN, bytes):
            native.remember_ptx(kept.CUBIN, len(kept.CUBIN), kept.PTX.encode())

    executor.JitFunctionArtifacts.__post_init__ = read_and_note


def refuse_warp(module: ModuleType) -> None:
    if any(os.path.exists(os.path.join(folder, "bin/warp.so")) for folder in getattr(module, "__path__", ())):
        raise ImportError(
            "drywarp does not support Warp: it calls a stripped copy of NVIDIA's runtime, and offers no way to another"
        )
