"""How close average predictive comparisons come to the truth, on data with a known p(u | v).

python benchmarks/apc_study.py            errors by case, and as rows grow
python benchmarks/apc_study.py coverage   how often 95% intervals hold the truth
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from workloads import print_table

from explainers import Explainer

SEEDS = range(100, 110)


class Case(NamedTuple):
    others: Callable  # (rng, n) to a frame
    draw_u: Callable  # (rng, frame) to values from p(u | v)
    model: Callable
    n_rows: int = 2000

    def table(self, rng, n_rows):
        others = self.others(rng, n_rows)
        return others.assign(u=self.draw_u(rng, others))

    def truth(self):
        """Apply the definition itself to two million pairs."""
        rng = np.random.default_rng(0)
        first = self.table(rng, 2_000_000)
        second = first.assign(u=self.draw_u(rng, first))
        change = np.asarray(self.model(second) - self.model(first))
        if first.u.dtype.kind not in "biuf":
            return np.nan, np.abs(change).mean()
        jump = (second.u - first.u).to_numpy()
        impact = (change * np.sign(jump)).mean()
        return impact / np.abs(jump).mean(), impact


def normals(count):
    return lambda rng, n: pd.DataFrame(rng.normal(size=(n, count))).add_prefix("v")


def noise(rng, d):
    return rng.normal(size=len(d))


def table_case(n_noise):
    return Case(
        lambda rng, n: normals(n_noise + 1)(rng, n).assign(v0=(rng.random(n) < 0.4) * 1),
        lambda rng, d: np.where(d.v0 == 1, 1, rng.random(len(d)) < 1 / 3),
        lambda d: np.where(d.u == 1, 1.0, 10.0 * d.v0),
    )


def ridge_case(n_noise):
    return Case(
        normals(n_noise + 1),
        lambda rng, d: 0.9 * d.v0 + np.sqrt(0.19) * noise(rng, d),
        lambda d: d.u + (d.u - 0.9 * d.v0) ** 3,
    )


def autoregressive(rng, n):
    steps = np.abs(np.subtract.outer(range(19), range(19)))
    return pd.DataFrame(rng.multivariate_normal(np.zeros(19), 0.7**steps, n)).add_prefix("v")


def first_six(d):
    return d[[f"v{i}" for i in range(6)]].sum(axis=1)


def mixed_types(rng, n):
    table = normals(3)(rng, n).assign(town=rng.choice(list("abcdef"), n), flag=rng.random(n) < 0.3)
    return table.assign(v1=table.v1.mask(rng.random(n) < 0.2))


def mixed_mean(d):
    return 1.5 * d.town.isin(["a", "d"]) - d.flag + 0.7 * d.v1.fillna(1.5)


def likely_level(rng, d):
    scores = np.column_stack([2 * d.v0, -2 * d.v0, 2 * d.v1, np.zeros(len(d))])
    return np.array(list("pqrs"))[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]


def level_model(d):
    return d.u.map({"p": 1.0, "q": -2.0, "r": 0.5, "s": 0.0}) * (1 + d.v0**2)


CASES = {
    "independent": Case(normals(1), noise, lambda d: 2 * d.u + d.u * d.v0),
    "table": table_case(0),
    "table + 8 noise": table_case(8),
    "ridge": ridge_case(0),
    "ridge + 8 noise": ridge_case(8),
    "curve": Case(
        normals(4),
        lambda rng, d: np.sin(2 * d.v0) + 0.3 * noise(rng, d),
        lambda d: expit(4 * (d.u - np.sin(2 * d.v0)) + d.v1),
    ),
    "spread": Case(
        normals(4), lambda rng, d: np.exp(0.7 * d.v0) * noise(rng, d), lambda d: d.u * (1 + d.v0)
    ),
    "wide": Case(
        autoregressive,
        lambda rng, d: 0.25 * first_six(d) + 0.5 * noise(rng, d),
        lambda d: expit(3 * d.u - 0.75 * first_six(d)),
    ),
    "unordered": Case(normals(4), likely_level, level_model),
    "skewed": Case(
        normals(4), lambda rng, d: np.exp(d.v0 + 0.6 * noise(rng, d)), lambda d: np.log(d.u) + d.v1
    ),
    "mixed types": Case(
        mixed_types,
        lambda rng, d: mixed_mean(d) + 0.5 * noise(rng, d),
        lambda d: expit(2 * (d.u - mixed_mean(d)) + d.v0),
    ),
    "ridge + 8 noise, 200 rows": ridge_case(8)._replace(n_rows=200),
    "product": Case(
        normals(4),
        lambda rng, d: d.v0 * d.v1 + 0.3 * noise(rng, d),
        lambda d: expit(3 * (d.u - d.v0 * d.v1)),
    ),
    "ratio": Case(
        lambda rng, n: np.exp(0.5 * normals(4)(rng, n)),
        lambda rng, d: d.v0 / d.v1 * np.exp(0.2 * noise(rng, d)),
        lambda d: np.tanh(2 * (d.u - d.v0 / d.v1)),
    ),
}


def errors(case, truth, n_rows, seeds=SEEDS, **options):
    """Return the root mean square relative error of apc and of impact, and the mean overlap."""
    found = []
    for seed in seeds:
        explainer = Explainer(
            case.model, case.table(np.random.default_rng(seed), n_rows), progress=False
        )
        row = explainer.model_profile("apc", variables="u", n_rows=None, **options).result.iloc[0]
        found.append(
            [row.apc, row.impact_absolute if np.isnan(row.impact) else row.impact, row.overlap]
        )
    found = np.array(found)
    return *np.sqrt(np.mean((found[:, :2] / truth - 1) ** 2, axis=0)), found[:, 2].mean()


def percent(share):
    return "" if np.isnan(share) else f"{share:.1%}"


def accuracy():
    rows = []
    for name, case in CASES.items():
        truth = case.truth()
        apc, impact, overlap = errors(case, truth, case.n_rows)
        paper = errors(case, truth, case.n_rows, SEEDS[:3], neighbors="mahalanobis")
        column = int(np.isnan(truth[0]))
        fewer, more = (errors(case, truth, int(case.n_rows * k))[column] for k in (0.25, 8))
        rows.append(
            {
                "case": name,
                "truth": f"{truth[column]:.3f}",
                "`apc`": percent(apc),
                "`impact`": percent(impact),
                "`overlap`": f"{overlap:.2f}",
                "paper's weights": percent(paper[column]),
                "1/4 of the rows": percent(fewer),
                "8 times the rows": percent(more),
            }
        )
    print_table(rows)


def coverage(repeats=400):
    def model(d):
        return expit(-0.5 + d.u - 0.8 * d.v0 + 0.5 * d.v1)

    case, rows = Case(normals(2), lambda rng, d: 0.6 * d.v0 + 0.8 * noise(rng, d), model), []
    truth = dict(zip(("apc", "impact"), case.truth(), strict=True))
    table = case.table(np.random.default_rng(0), 2_000_000)
    truth["transition"] = (model(table.assign(u=1)) - model(table.assign(u=0))).mean()
    for n_rows in (2000, 100_000):
        hits = []
        for seed in range(repeats):
            rng = np.random.default_rng([n_rows, seed])
            data = case.table(rng, n_rows)
            fit = sm.Logit(1 * (rng.random(n_rows) < model(data)), sm.add_constant(data)).fit(
                disp=0
            )
            explainer = Explainer(fit, data, random_state=seed, progress=False)
            free = explainer.model_profile("apc", variables="u").result.iloc[0]
            fixed = explainer.model_profile("apc", transition={"u": (0, 1)}).result.iloc[0]
            bounds = [
                (free.lower, free.upper),
                (free.impact_lower, free.impact_upper),
                (fixed.lower, fixed.upper),
            ]
            hits.append(
                [
                    low <= true <= high
                    for (low, high), true in zip(bounds, truth.values(), strict=True)
                ]
            )
        rows.append(
            {
                "rows": f"{n_rows:,}",
                **dict(zip(truth, map(percent, np.mean(hits, axis=0)), strict=True)),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    coverage() if "coverage" in sys.argv else accuracy()
