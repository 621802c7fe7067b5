"""SciPy's minimizers with no gradient. The last point that one asks for is its answer."""

import sys
import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from driver import send

setting, iterations, tolerance = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
warnings.simplefilter("ignore")


def receive() -> NDArray[np.float64]:
    return np.array(sys.stdin.readline().split(), dtype=float)


def value(x: NDArray[np.float64]) -> float:
    send(*x)
    return float(receive()[0])


while (start := receive()).size:
    if setting == "BFGS, central":
        options = {"maxiter": iterations, "gtol": tolerance}
        result = minimize(value, start, method="BFGS", jac="3-point", options=options)
    else:
        result = minimize(value, start, method=setting)
    value(result.x)
    send()
