"""What takes the place of an operator's CUDA kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import IS_OBSERVED, native
from . import dtypes, graphs, observers
from .arguments import Arguments, map_tensors, tensors_in
from .memory import CPU, catch_up, deliver, on_host
from .schema import Parameter, Schema

_Key = torch._C.DispatchKey
# All of these have had their turn when a kernel runs, and must not see what it does.
_ABOVE_KERNELS = functools.reduce(
    lambda keys, key: keys.add(key),
    (_Key.ADInplaceOrView, _Key.AutocastCPU, _Key.AutocastCUDA, _Key.Python, _Key.PythonTLSSnapshot),
    torch._C.DispatchKeySet(_Key.AutogradFunctionality),
)


class Kernel:
    """By itself it refuses the operator."""

    def __init__(self, operator: Any) -> None:
        self.operator = operator

    @functools.cached_property
    def schema(self) -> Schema:
        return Schema(self.operator)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
            return self.run(self.schema.bind(args, kwargs))

    def run(self, arguments: Arguments) -> Any:
        raise NotImplementedError(
            f"drywarp does not support {self.operator.name()}: PyTorch has no CPU kernel for it, "
            "and no PTX of its CUDA kernel"
        )

    def run_composite(self, arguments: Arguments) -> Any:
        """PyTorch's own kernel for all devices, which calls other operators."""
        return arguments.pass_to(functools.partial(self.operator._op_dk, _Key.CompositeExplicitAutograd))[0]


class HostKernel(Kernel):
    """Runs a function of CPU tensors in the stream's order, on the device's memory."""

    def __init__(self, operator: Any, function: Callable[..., Any] | None = None) -> None:
        """Without a function, that is the operator itself. A random one is given a `generator`."""
        super().__init__(operator)
        self._function = function or operator._op

    @functools.cached_property
    def _typed_function(self) -> Callable[[Arguments], tuple[Any, ...]]:
        return dtypes.as_on_a_card(self.schema, self._function)

    def run(self, arguments: Arguments) -> Any:
        device = _device_of(arguments)
        host = self._on_host(arguments, device)
        if self.schema.waits_for_stream(arguments):
            torch.cuda.current_stream(device).synchronize()
        if not catch_up(device.index):
            return self._capture(arguments, host, device)
        try:
            results = self._compute(host, device)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
            outs = {name: value for name, value in host.items() if self.schema.parameters[name].is_out}
            host.update({name: map_tensors(lambda out: out.new_empty(0), value) for name, value in outs.items()})
            results = self._compute(host, device)
        deliveries = self._resize_outputs(arguments, host)
        returned = self.schema.returned(arguments, results, lambda result: _allocate(result, device, deliveries))
        if deliveries:
            catch_up(device.index)  # an allocation may be work in the stream
        for target, result in deliveries:
            deliver(target, result)
        if IS_OBSERVED:
            observers.issue(self.operator, self.schema, arguments, returned, device.index, native.Compute())
        return returned

    def _on_host(self, arguments: Arguments, device: torch.device) -> Arguments:
        host = arguments.with_values({})
        for name, value in arguments.items():
            parameter = self.schema.parameters[name]
            if isinstance(value, Tensor):
                value = _tensor_on_host(value, parameter, device)
            elif isinstance(value, list):
                value = [
                    _tensor_on_host(each, parameter, device) if isinstance(each, Tensor) else each for each in value
                ]
            elif isinstance(value, torch.device):
                value = CPU
            elif parameter.is_tensor and value is not None and not self.schema.takes_numbers:
                # The dispatcher has unwrapped a number that stood for a tensor.
                exact = torch.tensor(value, dtype={float: torch.float64, complex: torch.complex128}.get(type(value)))
                value = exact.to(torch.result_type(next(arguments.tensors()), value))
            host[name] = value
        return host

    def _compute(self, host: Arguments, device: torch.device, seed: int | None = None) -> tuple[Any, ...]:
        if self.schema.is_random:
            seed = _draw_seed(host.get("generator"), device) if seed is None else seed
            host = host.with_values({**host, "generator": torch.Generator(CPU).manual_seed(seed)})
        return self._typed_function(host)

    def _resize_outputs(self, arguments: Arguments, host: Arguments) -> list[tuple[Tensor, Tensor]]:
        """Gives pairs of a tensor in the device's memory and what is yet to be copied there."""
        deliveries = []
        for name in self.schema.changed:
            is_out = self.schema.parameters[name].is_out
            if not is_out and not isinstance(arguments.get(name), Tensor):
                continue
            for tensor, result in zip(tensors_in(arguments[name]), tensors_in(host[name])):
                if tensor.shape != result.shape:
                    strides = torch.empty_like(result, device="meta").stride()
                    tensor.resize_(result.shape).as_strided_(result.shape, strides)
                elif not is_out or not result.untyped_storage().resizable():
                    continue
                deliveries.append((tensor, result))
        return deliveries

    def _capture(self, arguments: Arguments, host: Arguments, device: torch.device) -> Any:
        """The arguments have no values yet, so the results' shapes come from a trial on harmless ones."""
        trial = host.mapped(_harmless)
        results = self._compute(trial, device, seed=0)
        self._resize_outputs(arguments, trial)
        deliveries: list[tuple[Tensor, Tensor]] = []
        returned = self.schema.returned(arguments, results, lambda result: _allocate(result, device, deliveries))
        targets = [on_host(target) for target, _ in deliveries]
        # A graph holds addresses and numbers, and no tensor.
        kept = self._on_host(arguments.mapped(lambda each: each if each.is_cuda else each.clone()), device)

        def replay() -> None:
            with torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
                for target, result in zip(targets, tensors_in(self.schema.new_results(self._compute(kept, device)))):
                    target.copy_(result)

        observers.issue(self.operator, self.schema, arguments, returned, device.index, graphs.keep(replay))
        return returned


class ListKernel(HostKernel):
    """For the `_foreach_` operators, whose tensors may be on several devices."""

    def run(self, arguments: Arguments) -> Any:
        lists = [value for value in arguments.values() if isinstance(value, list)]
        if len({each.get_device() for value in lists for each in value if isinstance(each, Tensor)}) > 1:
            return self.run_composite(arguments)
        return super().run(arguments)


class CopyKernel(HostKernel):
    """For `copy_`. What PyTorch does with cudaMemcpyAsync stays so."""

    def run(self, arguments: Arguments) -> Any:
        target, source = arguments["self"], arguments["src"]
        if not (target.is_cuda and source.is_cuda) or source.layout != torch.strided or source.is_quantized:
            return self.run_composite(arguments)
        if target.device != source.device:
            alike = torch.empty(target.shape, dtype=target.dtype, device=source.device).copy_(source)
            arrived = torch.empty_like(alike, device=target.device)
            return target.copy_(self.run_composite(self.schema.bind((arrived, alike), {})))
        # `check` follows values through a plain copy.
        if IS_OBSERVED and _form(target) == _form(source) and target.is_contiguous():
            return self.run_composite(arguments)
        return super().run(arguments)


class CopyingKernel(Kernel):
    """For sparse and nested tensors, whose parts are copied to the host and back."""

    def run(self, arguments: Arguments) -> Any:
        device = _device_of(arguments)
        host = arguments.mapped(Tensor.cpu)
        results = host.pass_to(self.operator._op)
        for name in self.schema.changed:
            tensor, result = arguments[name], host[name]
            if tensor.layout == torch.strided:
                tensor.resize_(result.shape)
            elif tensor.layout != torch.sparse_coo:
                tensor.resize_as_sparse_(result.to(device))
            tensor.copy_(result.to(device))
        return self.schema.returned(arguments, results, lambda result: result.to(device))


def _form(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()


def _device_of(arguments: Arguments) -> torch.device:
    for value in arguments.values():
        if isinstance(value, Tensor) and value.is_cuda:
            return value.device
    for tensor in arguments.tensors():
        if tensor.is_cuda:
            return tensor.device
    return torch.empty(0, device=arguments.get("device") or "cuda").device


def _tensor_on_host(tensor: Tensor, parameter: Parameter, device: torch.device) -> Tensor:
    if tensor.get_device() == device.index:
        return on_host(tensor, parameter.may_be_resized)
    if tensor.is_cpu and (parameter.may_be_on_host or (tensor.dim() == 0 and not parameter.is_changed)):
        return tensor
    raise RuntimeError(
        f"Expected all tensors to be on the same device, but found at least two devices, {device} and {tensor.device}!"
    )


def _allocate(result: Tensor, device: torch.device, deliveries: list[tuple[Tensor, Tensor]]) -> Tensor:
    if result.layout != torch.strided or result.is_nested or result.is_quantized:
        return result.to(device)
    strides = result.stride()
    if 0 in strides:
        tensor = torch.empty_like(result, device=device)
    else:
        tensor = torch.empty_strided(result.shape, strides, dtype=result.dtype, device=device)
    deliveries.append((tensor, result))
    return tensor


def _harmless(tensor: Tensor) -> Tensor:
    """Zero is an index, and a half is a probability."""
    return torch.full_like(tensor, 0.5 if tensor.is_floating_point() else 0)


def _draw_seed(generator: torch.Generator | None, device: torch.device) -> int:
    """Advances the device's generator, so that its state decides all values, as on a card."""
    generator = generator or torch.cuda.default_generators[device.index]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    return hash((generator.initial_seed(), offset))
