"""Keeps autotuning short. Times here say little of a card's, so each candidate runs once, which lets `check` see it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any


def _time_once(run: Callable[[], object], quantiles: Sequence[float] | None = None, **_: object) -> float | list[float]:
    import torch

    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    run()
    end.record()
    end.synchronize()
    milliseconds: float = start.elapsed_time(end)
    return [milliseconds] * len(quantiles) if quantiles else milliseconds


def after_triton_driver(driver: Any) -> None:
    driver.CudaDriver.get_benchmarker = lambda _self: _time_once
    # There is no cache to clear between runs.
    driver.CudaDriver.get_empty_cache_for_benchmark = lambda _self: None
    driver.CudaDriver.clear_cache = lambda _self, _cache: None


def after_triton_testing(testing: Any) -> None:
    do_bench = testing.do_bench

    @functools.wraps(do_bench)
    def with_fewest_runs(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(do_bench).bind(*args, **kwargs).arguments
        return do_bench(**{**given, "warmup": 0, "rep": 0})

    testing.do_bench = with_fewest_runs


def after_inductor(benchmarking: Any) -> None:
    benchmarking.benchmarker.benchmark_gpu = lambda run, *_args, **_kwargs: _time_once(run)
