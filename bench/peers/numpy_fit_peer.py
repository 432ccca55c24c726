"""The fastest whole job that a careful user writes by hand: Newton's method from a sample, then a sandwich.

    numpy_fit_peer.py FILE COLUMNS linear|logistic|poisson [clustered]

FILE holds float64 rows of the outcome, a cluster's number and the columns.
"""

import common  # noqa: F401  (limits BLAS to one thread)  # isort: skip

import json
import sys
import time
from typing import TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
BLOCK = 4096  # rows that stay in cache

columns, model, clustered = int(sys.argv[2]), sys.argv[3], len(sys.argv) > 4
table = np.fromfile(sys.argv[1]).reshape(-1, columns + 2)
Y, CLUSTER, X = table[:, 0].copy(), table[:, 1].astype(np.int64), np.column_stack([np.ones(len(table)), table[:, 2:]])


def mean(u: Array) -> Array:
    return u if model == "linear" else np.exp(u) if model == "poisson" else 1 / (1 + np.exp(-u))


def newton(x: Array, y: Array, theta: Array) -> tuple[Array, Array]:
    while True:
        hessian, gradient = np.zeros((columns + 1, columns + 1)), np.zeros(columns + 1)
        for i in range(0, len(y), BLOCK):
            block = x[i : i + BLOCK]
            m = mean(block @ theta)
            scaled = block if model == "linear" else block * np.sqrt(m if model == "poisson" else m * (1 - m))[:, None]
            hessian += scaled.T @ scaled
            gradient += (m - y[i : i + BLOCK]) @ block
        step = np.linalg.solve(hessian, gradient)
        theta = theta - step
        if model == "linear" or gradient @ step < 1:
            return theta, hessian


def fit() -> tuple[Array, Array]:
    theta = np.zeros(columns + 1)
    if model != "linear":
        theta, _ = newton(X[::32].copy(), Y[::32], theta)
    theta, hessian = newton(X, Y, theta)
    residual = mean(X @ theta) - Y
    if clustered:
        parts = iter([scipy.sparse.csc_matrix((residual, CLUSTER, np.arange(len(Y) + 1))) @ X])
    else:
        parts = (X[i : i + BLOCK] * residual[i : i + BLOCK, None] for i in range(0, len(Y), BLOCK))
    bread = np.linalg.inv(hessian)
    return theta, np.sqrt(np.diag(bread @ sum(scores.T @ scores for scores in parts) @ bread))


times = []
for _ in range(3):
    start = time.process_time()
    estimate, se = fit()
    times.append(time.process_time() - start)
print(json.dumps({"seconds": sorted(times)[1], "estimate": estimate.tolist(), "se": se.tolist()}))
