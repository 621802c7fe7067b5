"""NumPy's and scikit-learn's side of src/regression.rs. The arguments are SETTING FILE ROWS COLUMNS LAYOUT."""

import sys
import warnings

import numpy as np

from driver import least_seconds, send

setting, path, rows, columns, layout = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5]
x, targets, labels = np.split(np.fromfile(path), [rows * columns, rows * columns + rows])
x = np.asarray(x.reshape(rows, columns), order="C" if layout == "row-major" else "F")
warnings.simplefilter("ignore")


def gradient() -> np.ndarray:
    residuals = x @ np.full(columns, 0.1)
    residuals -= targets
    residuals += 0.1
    return np.concatenate([[residuals @ residuals, 2 * residuals.sum()], 2 * (residuals @ x)]) / rows


def unchecked() -> np.ndarray:
    return np.append(0, np.linalg.solve(x.T @ x, targets @ x))


def scikit_learn() -> tuple[float, np.ndarray | list[float]]:
    from sklearn import linear_model as models

    if setting == "SGDRegressor":
        # Its loss has a half, so its rate is twice downhill's.
        model = models.SGDRegressor(
            penalty=None, learning_rate="constant", eta0=0.02 / columns, max_iter=5, tol=None, random_state=0
        )
        seconds, fit = least_seconds(lambda: model.fit(x, targets))
        return seconds, [np.mean((fit.predict(x) - targets) ** 2)]
    if setting == "LinearRegression":
        model, y = models.LinearRegression(), targets
    elif setting == "Ridge":
        model, y = models.Ridge(alpha=0, solver="cholesky"), targets
    else:
        model, y = models.LogisticRegression(C=np.inf, solver=setting, tol=1e-8, max_iter=1000), labels
    seconds, fit = least_seconds(lambda: model.fit(x, y))
    return seconds, np.append(fit.intercept_, fit.coef_)


by_hand = {"gradient": gradient, "unchecked": unchecked}.get(setting)
seconds, answer = least_seconds(by_hand) if by_hand else scikit_learn()
send(seconds, *answer)
