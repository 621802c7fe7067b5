"""SciPy's BFGS and L-BFGS-B."""

import sys
import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from driver import least_seconds, send

method, iterations, tolerance, problem = sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4]
warnings.simplefilter("ignore")


def solve(f: Callable, start: np.ndarray) -> float:
    # L-BFGS-B tests the largest entry of the gradient, which is no stricter than the norm that the others test.
    options = {"maxiter": iterations, "gtol": tolerance}
    options |= {"norm": 2} if method == "BFGS" else {"maxcor": 10, "ftol": 0, "maxls": 50}
    return minimize(f, start, jac=True, method=method, options=options).fun


def rosenbrock(x: np.ndarray) -> tuple[float, np.ndarray]:
    a, b = 1 - x[0], x[1] - x[0] * x[0]
    return a * a + 100 * b * b, np.array([-2 * a - 400 * x[0] * b, 200 * b])


def quadratic(x: np.ndarray) -> tuple[float, np.ndarray]:
    gradient = diagonal * x
    return x @ gradient / 2, gradient


def receive() -> np.ndarray:
    return np.array(sys.stdin.readline().split(), dtype=float)


def remote(x: np.ndarray) -> tuple[float, np.ndarray]:
    send(*x)
    reply = receive()
    return reply[0], reply[1:]


if problem == "rosenbrock":
    send(*least_seconds(lambda: solve(rosenbrock, np.array([-1.2, 1.0]))))
elif problem == "quadratic":
    diagonal = np.linspace(1, 1e4, int(sys.argv[5]))
    send(*least_seconds(lambda: solve(quadratic, np.ones_like(diagonal))))
else:
    while (start := receive()).size:
        solve(remote, start)
        send()
