"""How often diagnostics find a bias in a true model, or a shift within one population.

Run it as ``python benchmarks/false_findings.py [number of data sets]``.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from explainers import Explainer, compare

#: Each case's mean given x, a way to draw y from that, and its number of rows.
CASES: dict[str, tuple[Callable[..., pd.Series], Callable[..., np.ndarray], int]] = {
    "normal, 100 rows": (lambda d: d.x, lambda rng, mean: rng.normal(mean), 100),
    "normal, 2,000 rows": (lambda d: d.x, lambda rng, mean: rng.normal(mean), 2000),
    "rare events": (lambda d: expit(d.x - 3.5), lambda rng, mean: rng.binomial(1, mean), 1000),
    "exponential": (lambda d: np.exp(d.x / 2), lambda rng, mean: rng.exponential(mean), 1000),
    "heavy tails": (lambda d: d.x, lambda rng, mean: mean + rng.standard_t(3, len(mean)), 1000),
    "log-normal": (
        lambda d: np.exp(d.x / 2),
        lambda rng, mean: rng.lognormal(np.log(mean) - 0.5),
        1000,
    ),
}


def true_model(case: str, rng: np.random.Generator, share: float = 1) -> Explainer:
    """Draw a data set, and wrap the function that it was drawn from."""
    mean, draw, n_rows = CASES[case]
    n_rows = int(share * n_rows)
    data = pd.DataFrame({"x": rng.normal(size=n_rows), "z": rng.lognormal(size=n_rows)})
    data["shop"] = rng.choice(100, n_rows, p=np.arange(1, 101) / 5050).astype(str)
    return Explainer(mean, data, draw(rng, mean(data)), progress=False)


def main(n_sets: int) -> None:
    """Print the share of data sets with a false finding."""
    for case in CASES:
        rng, counts = np.random.default_rng(0), np.zeros(2)
        for _ in range(n_sets // 2):
            pair = compare(true_model(case, rng), true_model(case, rng, 0.5), rows="own")
            said = pair.model_diagnostics().describe()
            counts += (2 - said.count("not off by more")) / 2, "the rows differ" in said
        bias, shift = counts / (n_sets // 2)
        print(f"{case}: bias {bias:.1%}, shift {shift:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
