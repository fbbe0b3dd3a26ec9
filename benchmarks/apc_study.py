"""How close average predictive comparisons come to the truth, on data with a known p(u | v).

python benchmarks/apc_study.py [case ...]   errors, coverage and matches by case
python benchmarks/apc_study.py unseen       the same on the cases that nothing was tuned on
python benchmarks/apc_study.py floor        the errors that remain with exact draws from p(u | v)
python benchmarks/apc_study.py paper        the errors of the paper's weights
python benchmarks/apc_study.py speed        time on wide tables, against fitting a forest
python benchmarks/apc_study.py coverage     how often intervals for a fitted model hold the truth
"""

import sys
import time
from zlib import crc32

import numpy as np
import pandas as pd
import statsmodels.api as sm
from apc_cases import CASES, UNSEEN, Case, noise, normals
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from workloads import print_table

from explainers import Explainer

N_SEEDS = 40

#: The cases whose coverage came out lowest, and so are run on more data sets.
LOWEST = ["spread", "skewed ratio", "triple product", "credit", "often zero", "body mass"]
LOWEST += ["correlated products", "heavy noise", "levels in credit"]


def data_sets(name, case, n_seeds):
    for seed in range(n_seeds):
        yield case.table(np.random.default_rng([crc32(name.encode()), seed]), case.n_rows)


def estimates(name, case, n_seeds, **options):
    """Return the row for u of each simulated data set."""
    rows = []
    for data in data_sets(name, case, n_seeds):
        explainer = Explainer(case.model, data, progress=False)
        rows.append(explainer.model_profile("apc", variables="u", **options).result)
    return pd.concat(rows)


def percent(share):
    return "" if np.isnan(share) else f"{share:.1%}"


def accuracy(cases, n_seeds=N_SEEDS, **options):
    rows = []
    for name, case in cases.items():
        found, (apc, impact) = estimates(name, case, n_seeds, **options), case.truth()
        size = "impact_absolute" if np.isnan(apc) else "impact"
        errors, covered = {}, {}
        for label, column, prefix, truth in (
            ("`apc`", "apc", "", apc),
            ("`impact`", size, f"{size}_", impact),
        ):
            errors[label] = percent(np.sqrt(np.mean((found[column].to_numpy() / truth - 1) ** 2)))
            holds = found[f"{prefix}lower"].le(truth + 1e-9) & found[f"{prefix}upper"].ge(
                truth - 1e-9
            )
            covered[f"{label} covered"] = "" if np.isnan(truth) else f"{holds.mean():.0%}"
        poor = found["match"].eq("poor").mean()
        rows.append({"case": name, **errors, **covered, "poor": f"{poor:.0%}"})
        print(*rows[-1].values(), file=sys.stderr)
    print_table(rows)


def floor(names=("spread", "skewed", "skewed ratio")):
    rows = []
    for name in names:
        case, rng = CASES[name], np.random.default_rng(1)
        repeated = (data.loc[data.index.repeat(12)] for data in data_sets(name, case, N_SEEDS))
        found = np.array([case.comparisons(rng, data) for data in repeated])
        errors = np.sqrt(np.mean((found / case.truth() - 1) ** 2, axis=0))
        rows.append({"case": name, "`apc`": percent(errors[0]), "`impact`": percent(errors[1])})
    print_table(rows)


def speed():
    def cpu_seconds(call, *arguments):
        start = time.process_time()
        call(*arguments)
        return time.process_time() - start

    def chained(values):
        for at in range(1, values.shape[1]):
            values[:, at] = 0.7 * values[:, at - 1] + np.sqrt(0.51) * values[:, at]
        return values

    rng, rows = np.random.default_rng(0), []
    Explainer(lambda d: d.v0, normals(3)(rng, 200)).model_profile("apc")  # loads the libraries
    for name, make, count in (
        ("independent", np.asarray, 100),
        ("correlated and skewed", lambda values: np.exp(chained(values)), 100),
        *(("correlated", chained, count) for count in (50, 100, 200)),
    ):
        X = pd.DataFrame(make(rng.normal(size=(2000, count)))).add_prefix("v")
        y, forest = X.v0 + X.v1 * X.v2 + noise(rng, X), RandomForestRegressor(20, random_state=0)
        fitting, row = cpu_seconds(forest.fit, X, y), {"inputs": f"{count} {name}"}
        for label, model in (("linear model", LinearRegression().fit(X, y)), ("forest", forest)):
            explainer = Explainer(model, X, progress=False, n_jobs=1)
            taken = cpu_seconds(explainer.model_profile, "apc")
            row[f"APC of a {label}"] = f"{taken:.1f} s ({taken / fitting:.1f} fits)"
        rows.append(row | {"fit": f"{fitting:.1f} s"})
    print_table(rows)


def coverage(repeats=100):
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
    studies = {
        "unseen": lambda: accuracy(UNSEEN),
        "paper": lambda: accuracy(dict(list(CASES.items())[:6]), 3, neighbors="mahalanobis"),
        "recheck": lambda: accuracy({name: (CASES | UNSEEN)[name] for name in LOWEST}, 200),
        "floor": floor,
        "speed": speed,
        "coverage": coverage,
    }
    if (names := sys.argv[1:]) and names[0] in studies:
        studies[names[0]]()
    else:
        accuracy({name: (CASES | UNSEEN)[name] for name in names} or CASES)
