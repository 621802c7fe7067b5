"""Writes summaries.json: what statsmodels reports for the fits of summaries.rs.

Run it in this folder, with DOWNHILL_REFERENCE_DIR set.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api as sm

LOGISTIC, POISSON = sm.families.Binomial(), sm.families.Poisson()


def figures(fit: Any, deviance: float, null_deviance: float) -> dict[str, list[float]]:
    return {
        "estimates": fit.params.tolist(),
        "standard_errors": fit.bse.tolist(),
        "statistics": fit.tvalues.tolist(),
        "p_values": fit.pvalues.tolist(),
        "intervals": fit.conf_int().ravel().tolist(),
        "deviances": [deviance, null_deviance],
    }


def linear(x: np.ndarray, y: np.ndarray, weights: np.ndarray | float = 1.0) -> dict[str, list[float]]:
    fit = sm.WLS(y, sm.add_constant(x), weights).fit(method="qr")
    return figures(fit, fit.ssr, fit.centered_tss)


def general(x: np.ndarray, y: np.ndarray, family: Any, **settings: np.ndarray) -> dict[str, list[float]]:
    model = sm.GLM(y, sm.add_constant(x), family, **settings)
    # Its standard errors use the weights from before the last step, so a second fit starts at the optimum.
    fit = model.fit(model.fit(tol=1e-12).params, tol=1e-12)
    return figures(fit, fit.deviance, fit.null_deviance)


def real(name: str) -> tuple[np.ndarray, np.ndarray]:
    data = json.loads((Path(os.environ["DOWNHILL_REFERENCE_DIR"]) / "real" / f"{name}.json").read_text())
    return np.array(data["x"]), np.array(data["y"], dtype=float)


if __name__ == "__main__":
    i = np.arange(40.0)
    x, counts, trials = np.column_stack([i % 7, 100 * (i * i % 11)]), i * i * i % 5, 4 + i % 3
    cancer_x, cancer_y = real("breast_cancer")
    summaries = {
        "weighted": linear(x, counts, trials),
        "proportions": general(x, counts / trials, LOGISTIC, var_weights=trials),
        "exposures": general(x, counts, POISSON, exposure=trials),
        "diabetes": linear(*real("diabetes")),
        "sine": linear(*real("sine")),
        "randhie": linear(*real("randhie")),
        "randhie counts": general(*real("randhie"), POISSON),
        "anes96": general(*real("anes96"), LOGISTIC),
        # All thirty columns separate the classes.
        "breast_cancer": general(cancer_x[:, :10], cancer_y, LOGISTIC),
    }
    lines = (f"{json.dumps(name)}: {json.dumps(summary)}" for name, summary in summaries.items())
    Path("summaries.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
