"""Compares PyTorch's operators on the virtual GPU with the CPU, on the samples of its own tests (OpInfo).

    drywarp run python bench/python/opinfo.py [--types] [--only REGEX]

It needs the package expecttest. With --types it compares instead which types work with which work on a card.
"""

from __future__ import annotations

import argparse
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES = 20
TYPES = (torch.float32, torch.float16, torch.bfloat16, torch.complex64, torch.int64, torch.bool)
# Their values are not determined, so only shapes and types are compared.
UNDETERMINED = re.compile(
    ".*(empty|rand|dropout|fractional|bernoulli|multinomial|rrelu|lowrank).*"
    "|uniform|cauchy|exponential|geometric|(log_)?normal(\\..*)?"
)


uncompared: set[str] = set()


def on_cpu(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        copy = value.detach().cpu()
        if value.layout == torch.strided and value.storage_offset() != 0:  # as_strided reads beyond a view
            whole = copy.new_empty(0).set_(value.untyped_storage().cpu())
            copy = whole.as_strided(value.shape, value.stride(), value.storage_offset())
        return copy.requires_grad_(value.requires_grad)
    return "cpu" if str(value).startswith("cuda") else value


def results_of(operator: Any, given: Any) -> list[Any]:
    """With the gradients of their sum."""
    first, args, kwargs = given
    results: list[Any] = tree_leaves(operator(first, *args, **kwargs))
    inputs = [each for each in tree_leaves(given) if getattr(each, "requires_grad", False)]
    outputs = [each for each in results if getattr(each, "requires_grad", False) and each.layout == torch.strided]
    if inputs and outputs:
        results += torch.autograd.grad([each.abs().sum() for each in outputs], inputs, allow_unused=True)
    return results


def samples_of(operator: Any, dtype: torch.dtype, requires_grad: bool) -> Iterator[Any]:
    for sample in itertools.islice(operator.sample_inputs("cuda", dtype, requires_grad=requires_grad), SAMPLES):
        yield sample.input, sample.args, sample.kwargs


def has_dropout(operator: Any, args: Any, kwargs: Any) -> bool:
    return bool(args[9] if operator.name.endswith("multi_head_attention_forward") else kwargs.get("dropout_p"))


def compare_values(operator: Any) -> None:
    supported = operator.supported_dtypes("cuda")
    dtype = next(each for each in (*TYPES, *supported) if each in supported)
    has_gradient = operator.supports_autograd and dtype in operator.supported_backward_dtypes("cuda")
    for given in samples_of(operator, dtype, has_gradient):
        copies = tree_map(on_cpu, given)
        actual = results_of(operator, given)
        try:
            expected = results_of(operator, copies)
        except RuntimeError:
            uncompared.add(operator.full_name)
            continue
        if UNDETERMINED.fullmatch(operator.full_name) or has_dropout(operator, *given[1:]):
            assert (actual[0].shape, actual[0].dtype) == (expected[0].shape, expected[0].dtype)
        else:
            tolerance = 1e-4 if dtype.itemsize > 1 else 0
            torch.testing.assert_close(
                actual, expected, check_device=False, equal_nan=True, rtol=tolerance, atol=tolerance
            )


def compare_types(operator: Any) -> None:
    differences = []
    for dtype in TYPES:
        try:
            for first, args, kwargs in samples_of(operator, dtype, False):
                operator(first, *args, **kwargs)
            error = None
        except Exception as raised:
            error = str(raised)[:80]
        if (error is None) != (dtype in operator.supported_dtypes("cuda")):
            differences.append(f"{dtype}: {error or 'works only here'}")
    assert not differences, "; ".join(differences)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--types", action="store_true")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    operators = [each for each in op_db if re.search(options.only, each.full_name) and each.supported_dtypes("cuda")]
    failures = 0
    for operator in operators:
        torch.manual_seed(0)
        try:
            (compare_types if options.types else compare_values)(operator)
        except Exception as error:
            failures += 1
            print(f"{operator.full_name}: {type(error).__name__}: {' '.join(str(error).split())[:300]}", flush=True)
    print(f"{len(operators) - failures} of {len(operators)} operators agree")
    print("The CPU cannot run some samples of these, which only had to run:", *sorted(uncompared))


if __name__ == "__main__":
    main()
