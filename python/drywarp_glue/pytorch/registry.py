"""Which operators get which kernel."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._decomp import decomposition_table

from . import attention, written
from .kernels import CopyingKernel, CopyKernel, HostKernel, Kernel, ListKernel

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_COMPOSITE = "CompositeExplicitAutograd"
_FUNCTIONS = written.FUNCTIONS | attention.FUNCTIONS

# Their CUDA kernels launch nothing. Nor do those of views.
_LAUNCH_NOTHING = re.compile(
    "empty|empty_strided|_efficientzerotensor|is_set_to|record_stream|_local_scalar_dense|_fused_sdp_choice"
)
# Kernels for all devices that launch CUDA kernels without the dispatcher.
_HIDDEN_LAUNCHES = re.compile(r"aten::(_?convolution|ldexp.*)")
# The other operators of these layouts only call those of dense tensors.
_OTHER_LAYOUTS = {
    "SparseCUDA": "_coalesce|_sparse_(log_)?softmax.*|_sparse_(mask_projection|sparse_matmul|sum_backward)|_to_.*"
    "|add_?|sub_?|mul_?|addmm_?|b?mm|mv|hspmm|index_select|sparse_mask",
    "SparseCsrCUDA": "_sparse_csr_.*|_to_.*|add_?|mul_?|addm[mv]|baddbmm|b?mm|sparse_mask|sparse_sampled_addmm"
    "|triangular_solve",
    "NestedTensorCUDA": "_native_multi_head_attention|_transformer_encoder_layer_fwd|to_padded_tensor|bmm"
    "|_nested_tensor_softmax_with_shape|native_layer_norm",
}

# Dropping one would remove its kernels. Unlike torch.library's, they leave a program free to register its own.
_libraries: list[Any] = []


def _operators(namespace: str) -> Iterator[tuple[str, str]]:
    """Each one's name in full, and without namespace and overload."""
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith(f"{namespace}::"):
            yield name, name.partition("::")[2].partition(".")[0]


def _find(name: str) -> Any:
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def _register(namespace: str, kernels: list[tuple[str, str, Callable[..., Any]]]) -> None:
    library = torch._C._dispatch_library("IMPL", namespace, "", __file__, 0)
    _libraries.append(library)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of overriding a kernel
        for name, key, kernel in kernels:
            library.impl(name, key, kernel, False)


def _dense_kernel(name: str, base: str) -> Kernel | None:
    operator = _find(name)
    function = _FUNCTIONS.get(name.partition("::")[2])
    if function is not None:
        return HostKernel(operator, function)
    if operator.is_view or torch.Tag.inplace_view in operator.tags or _LAUNCH_NOTHING.fullmatch(base):
        return None
    if _has_kernel(name, "CPU") or _has_kernel(name, _COMPOSITE):
        return (ListKernel if base.startswith("_foreach_") else HostKernel)(operator)
    return HostKernel(operator, decomposition_table[operator]) if operator in decomposition_table else Kernel(operator)


def take_over(namespace: str) -> None:
    """For a library whose CUDA kernels have twins for the CPU."""
    names = [name for name, _ in _operators(namespace) if _has_kernel(name, "CUDA") and _has_kernel(name, "CPU")]
    _register(namespace, [(name, "CUDA", HostKernel(_find(name))) for name in names])


def take_over_aten() -> None:
    kernels: list[tuple[str, str, Callable[..., Any]]] = [("aten::copy_", "CUDA", CopyKernel(_find("aten::copy_")))]
    for name, base in _operators("aten"):
        if _has_kernel(name, "CUDA") or _HIDDEN_LAUNCHES.fullmatch(name):
            kernel = _dense_kernel(name, base)
            kernels += [(name, "CUDA", kernel)] if kernel else []
        for key, names in _OTHER_LAYOUTS.items():
            if _has_kernel(name, key) and re.fullmatch(names, base):
                kernels.append((name, key, CopyingKernel(_find(name))))
        if base in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
            kernels += [(name, key, _by_cells(_find(name))) for key in ("AutogradCUDA", "CUDA")]
    _register("aten", kernels)
    torch._use_cudnn_rnn_flatten_weight = lambda: False


def _by_cells(network: Any) -> Callable[..., Any]:
    """A recurrent network without cuDNN is a loop of other operators, which autograd follows."""

    def run(*args: Any) -> Any:
        was_enabled = torch._C._get_cudnn_enabled()
        torch._C._set_cudnn_enabled(False)
        try:
            return network._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args)
        finally:
            torch._C._set_cudnn_enabled(was_enabled)

    return run
