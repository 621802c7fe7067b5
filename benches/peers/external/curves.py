"""SciPy's side of src/curves.rs. The argument is a file with four lines a fit: model, start, inputs and targets."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy import exp, pi
from numpy.typing import NDArray
from scipy.optimize import curve_fit

from driver import least_seconds, send

Array = NDArray[np.float64]
Model = Callable[[Array, Array, Array], Array]


def peaks(b: Array, x: Array) -> Array:
    return sum(height * exp(-(((x - centre) / width) ** 2)) for height, centre, width in b.reshape(-1, 3))


def spectrum_slopes(inputs: Array, *b: float) -> Array:
    x = inputs[0]
    columns = [np.ones_like(x), x]
    for height, centre, width in np.reshape(b[2:], (-1, 3)):
        u = (x - centre) / width
        shape = exp(-u * u)
        slope = 2 * height / width * shape * u
        columns += [shape, slope, slope * u]
    return np.array(columns)


def wave(period: float, cosine: float, sine: float, x: Array) -> Array:
    return cosine * np.cos(2 * pi / period * x) + sine * np.sin(2 * pi / period * x)


MODELS: dict[str, Model] = {
    "spectrum": lambda b, x, _: b[0] + b[1] * x + peaks(b[2:], x),
    "Bennett5": lambda b, x, _: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD Misra1a": lambda b, x, _: b[0] * (1 - exp(-b[1] * x)),
    "Chwirut1 Chwirut2": lambda b, x, _: exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda b, x, _: b[0] * x ** b[1],
    "ENSO": lambda b, x, _: b[0] + wave(12, *b[1:3], x) + wave(*b[3:6], x) + wave(*b[6:], x),
    "Eckerle4": lambda b, x, _: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1 Gauss2 Gauss3": lambda b, x, _: b[0] * exp(-b[1] * x) + peaks(b[2:], x),
    "Hahn1 Thurber": lambda b, x, _: (
        (((b[3] * x + b[2]) * x + b[1]) * x + b[0]) / (((b[6] * x + b[5]) * x + b[4]) * x + 1)
    ),
    "Kirby2": lambda b, x, _: ((b[2] * x + b[1]) * x + b[0]) / ((b[4] * x + b[3]) * x + 1),
    "Lanczos1 Lanczos2 Lanczos3": lambda b, x, _: b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x),
    "MGH09": lambda b, x, _: b[0] * (x + b[1]) * x / ((x + b[2]) * x + b[3]),
    "MGH10": lambda b, x, _: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x, _: b[0] + b[1] * exp(-b[3] * x) + b[2] * exp(-b[4] * x),
    "Misra1b": lambda b, x, _: b[0] * (1 - (1 + b[1] / 2 * x) ** -2),
    "Misra1c": lambda b, x, _: b[0] * (1 - 1 / np.sqrt(1 + 2 * b[1] * x)),
    "Misra1d": lambda b, x, _: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x, z: b[0] - b[1] * x * exp(-b[2] * z),
    "Rat42": lambda b, x, _: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x, _: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x, _: b[0] - b[1] * x - np.arctan(b[2] / (x - b[3])) / pi,
}


def report(name: str, start: Array, inputs: Array, targets: Array) -> None:
    """Prints the seconds, the evaluations, the parameters and the sum of squares."""
    model = next(model for names, model in MODELS.items() if name in names.split())
    inputs = np.ascontiguousarray(inputs.reshape(-1, 2).T)
    slopes = {"jac": spectrum_slopes, "col_deriv": True} if name == "spectrum" else {}

    def curve(inputs: Array, *b: float) -> Array:
        return model(np.array(b), inputs[0], inputs[1])

    def fit() -> tuple:
        return curve_fit(curve, inputs, targets, start, maxfev=100_000, full_output=True, **slopes)

    seconds, (parameters, _, info, *_) = least_seconds(fit, 0.01)
    send(seconds, info["nfev"], *parameters, info["fvec"] @ info["fvec"])


warnings.simplefilter("ignore")
lines = Path(sys.argv[1]).read_text().splitlines()
for first in range(0, len(lines), 4):
    report(lines[first], *(np.array(line.split(), dtype=float) for line in lines[first + 1 : first + 4]))
