"""Counts the evaluations of `minimize` and of SciPy on CUTEst's unconstrained and bounded problems.

    pip install sif2jax==0.0.8 scipy
    python benches/cutest/compare.py [NAME ...]

Without names it runs those in problems.txt. Every run is cut off at 10,000 evaluations. A problem is solved once the
value is within six digits of the least that any method found. SciPy's count is the better of L-BFGS-B's and, for up
to 200 unbounded variables, BFGS's, both without tolerances.
"""

import contextlib
import math
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import jax
import numpy as np
from scipy import optimize

HERE = Path(__file__).resolve().parent
MOST_EVALUATIONS = 10_000
MOST_DENSE = 200


class CutOff(Exception):
    """The run has spent its evaluations."""


class Recorded:
    """A value and gradient that keeps every value."""

    def __init__(self, function: Callable) -> None:
        self.function = function
        self.values: list[float] = []

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        if len(self.values) == MOST_EVALUATIONS:
            raise CutOff
        value, gradient = self.function(x)
        self.values.append(float(value))
        return self.values[-1], np.array(gradient)

    def solved_at(self, target: float) -> int | None:
        return next((count for count, value in enumerate(self.values, 1) if value <= target), None)


def run_downhill(function: Recorded, start: np.ndarray, bounds: np.ndarray) -> str:
    pipe = subprocess.PIPE
    with subprocess.Popen([HERE / "target/release/cutest"], stdin=pipe, stdout=pipe) as child:
        reply = np.concatenate([[len(start)], start, *bounds])
        while True:
            child.stdin.write(reply.tobytes())
            child.stdin.flush()
            if not np.frombuffer(child.stdout.read(8))[0]:
                return child.stdout.read().decode().strip()
            try:
                reply = np.append(*function(np.frombuffer(child.stdout.read(start.nbytes))))
            except CutOff:
                child.kill()
                return "cut off"


def run_scipy(function: Callable, start: np.ndarray, bounds: np.ndarray) -> list[Recorded]:
    budget = {"gtol": 0, "maxiter": MOST_EVALUATIONS}
    methods = [{"method": "L-BFGS-B", "bounds": optimize.Bounds(*bounds), "options": budget | {"ftol": 0}}]
    if len(start) <= MOST_DENSE and not np.isfinite(bounds).any():
        methods.append({"method": "BFGS", "options": budget})
    runs = [Recorded(function) for _ in methods]
    for run, method in zip(runs, methods, strict=True):
        with contextlib.suppress(CutOff), warnings.catch_warnings(action="ignore"):
            optimize.minimize(run, start, jac=True, **method)
    return runs


def compare(problem: object) -> tuple[int, int | None, int | None, int]:
    """The variables, the evaluations that solved it for us and for SciPy, and all of ours."""
    start = np.array(problem.y0, float).ravel()
    sides = getattr(problem, "bounds", None) or (-math.inf, math.inf)
    bounds = np.array([np.broadcast_to(side, start.shape) for side in sides], float)
    start, arguments = np.clip(start, *bounds), problem.args
    function = jax.jit(jax.value_and_grad(lambda x: problem.objective(x, arguments)))
    ours, peers = Recorded(function), run_scipy(function, start, bounds)
    ending = run_downhill(ours, start, bounds)
    least = min(value for run in [ours, *peers] for value in run.values if math.isfinite(value))
    # A minimum of zero has no digits, so the fall stands in.
    target = least + max(1e-6 * abs(least), min(1e-12 * (ours.values[0] - least), 1e-8))
    count = ours.solved_at(target)
    peer = min(filter(None, (run.solved_at(target) for run in peers)), default=None)
    print(f"{problem.name:11} n={len(start):<6} {count} of {len(ours.values)}, SciPy {peer}: {ending}", flush=True)
    jax.clear_caches()
    return len(start), count, peer, len(ours.values)


def report(label: str, ratios: list[float]) -> None:
    if ratios:
        print(f"{label}: {geometric_mean(ratios):.2f}")


def main() -> None:
    # The problems build their arrays as they are imported.
    jax.config.update("jax_enable_x64", True)
    import sif2jax

    subprocess.run(["cargo", "build", "--release", "--target-dir", "target"], cwd=HERE, check=True)
    known = {p.name: p for p in (*sif2jax.unconstrained_minimisation_problems, *sif2jax.bounded_minimisation_problems)}
    rows = [compare(known[name]) for name in sys.argv[1:] or (HERE / "problems.txt").read_text().split()]
    print(f"Of {len(rows)}, minimize solves {sum(bool(row[1]) for row in rows)}", end=" ")
    print(f"and SciPy {sum(bool(row[2]) for row in rows)}")
    both = [(n, peer / count) for n, count, peer, _ in rows if count and peer]
    report("SciPy's evaluations / ours, up to 100 variables", [ratio for n, ratio in both if n <= 100])
    report("The same, above 100", [ratio for n, ratio in both if n > 100])
    report("The whole run / the evaluations that solved it", [spent / count for _, count, _, spent in rows if count])


if __name__ == "__main__":
    main()
