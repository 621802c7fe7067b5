"""The timing and the protocol that the Python peers share. src/external.rs describes the protocol."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def send(*numbers: float) -> None:
    print(*(repr(float(number)) for number in numbers), flush=True)


def least_seconds(work: Callable[[], T], budget: float = 0.2) -> tuple[float, T]:
    """The least time of `work`, by the rule of `least` in src/timing.rs, and what it returned."""
    least, spent, runs, calls = float("inf"), 0.0, 0, 1
    while runs < 2 or spent < budget:
        start = time.perf_counter()
        for _ in range(calls):
            result = work()
        seconds = time.perf_counter() - start
        least, spent, runs = min(least, seconds / calls), spent + seconds, runs + 1
        if seconds < 1e-3:
            calls *= 2
    return least, result
