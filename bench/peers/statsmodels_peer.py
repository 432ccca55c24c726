"""Times one exact fit with robust standard errors, on the problem of common.py, in CPU seconds."""

import common  # noqa: F401  (limits BLAS to one thread)  # isort: skip

import argparse
import json
import time

import numpy as np
import statsmodels.api as sm
from scipy.special import expit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["logistic", "quantile"], required=True)
    parser.add_argument("--n", type=int, required=True)
    parser.add_argument("--d", type=int, required=True)
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    x = rng.standard_normal((args.n, args.d)) / np.sqrt(args.d)
    u, design = x[:, 1:].sum(axis=1), sm.add_constant(x)
    label, y = (rng.random(args.n) < expit(u)).astype(float), u + rng.standard_normal(args.n)
    start = time.process_time()
    if args.model == "logistic":
        errors = sm.Logit(label, design).fit(disp=0, cov_type="HC0").bse
    else:
        errors = sm.QuantReg(y, design).fit(q=0.5).bse
    print(json.dumps({"seconds": time.process_time() - start, "se": errors[1]}))


if __name__ == "__main__":
    main()
