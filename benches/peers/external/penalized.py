"""The peers' side of src/penalized.rs. The arguments are SETTING WORK PENALTY FILE ROWS COLUMNS LAYOUT.

Each peer gets the data in the layout that it likes best, off the clock. Their squared loss has a half.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model as models

from driver import least_seconds, send

TOLERANCE = 1e-8
MOST_STEPS = 100_000
Work = Callable[[], np.ndarray]


def read(path: str, rows: int, columns: int, layout: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """The data by columns, the targets and the labels."""
    entries, targets, labels = np.split(np.fromfile(path), [-2 * rows, -rows])
    if layout == "dense":
        return np.asfortranarray(entries.reshape(rows, columns)), targets, labels
    starts, (indices, values) = entries[: rows + 1], np.split(entries[rows + 1 :], 2)
    matrix = sparse.csr_matrix((values, indices.astype(np.int32), starts.astype(np.int32)), (rows, columns))
    return matrix.tocsc(), targets, labels


def fitted(model: Any, x: Any, y: np.ndarray) -> Work:
    return lambda: np.append(model.fit(x, y).intercept_, model.coef_)


def lasso_model(setting: str, alpha: float) -> Any:
    if setting == "skglm":
        import skglm

        return skglm.Lasso(alpha, tol=TOLERANCE)
    if setting == "celer":
        import celer

        return celer.Lasso(alpha, tol=TOLERANCE)
    return models.Lasso(alpha, tol=TOLERANCE, max_iter=MOST_STEPS, precompute=setting == "gram")


def lasso_path(setting: str, last: float, x: Any, y: np.ndarray) -> Work:
    """Each library's own path function. Those without an intercept get centred data, on the clock."""

    def work() -> np.ndarray:
        means, centred = np.asarray(x.mean(axis=0)).ravel(), y - y.mean()
        alphas = np.geomspace(np.abs(x.T @ centred).max() / len(y), last, 100)
        if setting == "skglm":
            return np.roll(lasso_model(setting, last).path(x, y, alphas)[1][:, -1], 1)
        offsets = {"X_offset": means, "X_scale": np.ones_like(means)} if sparse.issparse(x) else {}
        data = x if offsets else x - means
        if setting == "celer":
            import celer

            path = celer.celer_path(data, centred, "lasso", alphas=alphas, tol=TOLERANCE, **offsets)
        else:
            limits = {"tol": TOLERANCE, "max_iter": MOST_STEPS, "precompute": setting == "gram"}
            path = models.lasso_path(data, centred, alphas=alphas, **limits, **offsets)
        return np.append(y.mean() - means @ path[1][:, -1], path[1][:, -1])

    return work


def prepare(setting: str, work: str, penalty: float, x: Any, targets: np.ndarray, labels: np.ndarray) -> Work:
    if work == "lasso":
        return fitted(lasso_model(setting, penalty / 2), x, targets)
    if work == "path":
        return lasso_path(setting, penalty / 2, x, targets)
    if setting == "skglm":
        import skglm

        return fitted(skglm.SparseLogisticRegression(penalty, tol=TOLERANCE, max_iter=100), x, labels)
    model = models.LogisticRegression(C=1 / (penalty * len(labels)), solver=setting, tol=TOLERANCE, max_iter=MOST_STEPS)
    if work == "l1-logistic":
        # A large constant column leaves the intercept all but free. Its tolerance is relative, and far stricter.
        model.set_params(l1_ratio=1, intercept_scaling=100, tol=1e-6, max_iter=100)
    return fitted(model, x.tocsr() if sparse.issparse(x) else np.ascontiguousarray(x), labels)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = read(sys.argv[4], int(sys.argv[5]), int(sys.argv[6]), sys.argv[7])
    # The first of the runs is the one in which skglm compiles.
    seconds, answer = least_seconds(prepare(sys.argv[1], sys.argv[2], float(sys.argv[3]), *data))
    send(seconds, *answer)
