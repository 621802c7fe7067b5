"""The timing and the protocol that the Python peers share. src/external.rs describes the protocol."""

import time


def send(*numbers):
    print(*(repr(float(number)) for number in numbers), flush=True)


def least_seconds(work, budget=0.2):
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
