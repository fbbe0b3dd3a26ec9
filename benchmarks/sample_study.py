"""How close default calls come to their answers on all rows, and how often intervals cover.

    python benchmarks/sample_study.py [errors | coverage] [case ...]

Each model is a bare function, so that no engine can afford all rows.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from workloads import print_table

from explainers import Explainer

N_ROWS, INPUTS = 200_000, list("abcd")
OBSERVATION = {"a": 1.0, "b": 2.0, "c": -1.0, "d": 0.5}


class Case(NamedTuple):
    first: Callable  # the input `a`, from standard normal values
    model: Callable
    is_binary: bool = False

    def table(self, seed, n_rows=N_ROWS):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=INPUTS)
        X["a"] = self.first(X["a"])
        mean = np.asarray(self.model(X))
        noise = rng.random(n_rows) if self.is_binary else rng.normal(size=n_rows)
        return X, 1 * (noise < mean) if self.is_binary else mean + noise


CASES = {
    "rare events": Case(
        lambda z: z, lambda d: expit(-8.4 + 1.5 * d.a + 0.8 * d.b + 0.3 * d.c), True
    ),
    "rare level": Case(lambda z: 1.0 * (z > 3.29), lambda d: 10 * d.a * (1 + d.b) + 0.01 * d.c),
    "heavy tail": Case(lambda z: np.exp(2.5 * z), lambda d: d.a * (1 + 0.3 * d.c) + d.b),
    "plain": Case(lambda z: z, lambda d: d.a * d.b + np.sin(d.c) + d.d),
}


def column(result, name, table="result"):
    rows = getattr(result, table)
    return rows.sort_values("variable", kind="stable")[name].to_numpy(float)


def methods(X):
    """Each method's default number of rows, and a call that gives its main numbers."""
    grid = {name: np.unique(X[name].quantile([0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])) for name in X}
    grid = {name: own[1:] if len(own) > 2 else np.unique(X[name]) for name, own in grid.items()}

    def profile(kind):
        return lambda e, **o: column(e.model_profile(kind, grid=grid, **o), "estimate")

    def parts(kind, name="contribution", table="result", **fixed):
        return lambda e, **o: column(e.predict_parts(OBSERVATION, kind, **fixed, **o), name, table)

    return {
        "break-down": (10_000, parts("break_down", order=INPUTS)),
        "net interactions": (10_000, parts("break_down_interactions", "net_effect", "effects")),
        "Shapley values": (1000, parts("shap")),
        "partial": (1000, profile("partial")),
        "accumulated": (1000, profile("accumulated")),
        "conditional": (10_000, profile("conditional")),
        "APC, `apc`": (2000, lambda e, **o: column(e.model_profile("apc", **o), "apc")),
        "APC, `impact`": (2000, lambda e, **o: column(e.model_profile("apc", **o), "impact")),
        "APC curve": (2000, profile("apc_curve")),
        "importance": (2000, lambda e, **o: column(e.model_parts(**o), "importance")),
        "H": (300, lambda e, **o: column(e.model_parts("interactions", **o), "h_unnormalized")),
        "performance": (100_000, lambda e, **o: e.model_performance(**o).result["value"][:2]),
        "diagnostics": (100_000, lambda e, **o: by_grid(e.model_diagnostics(grid=grid, **o), grid)),
    }


def by_grid(result, grid):
    """Place each bin's residual at its grid point; a bin without rows has none."""
    found = []
    for name, points in grid.items():
        rows, own = result.result[result.result["variable"] == name], np.zeros(len(points))
        own[np.abs(rows["value"].to_numpy(float)[:, None] - points).argmin(axis=1)] = rows[
            "residual"
        ]
        found += list(own)
    return np.array(found)


def errors(names, n_seeds=30, only=()):
    """Print a plain sample's root mean square error over that of the default call."""
    ratios = defaultdict(dict)
    for name in names:
        X, y = CASES[name].table(0)

        def explainer(rows=slice(None), seed=0, X=X, y=y, model=CASES[name].model):
            return Explainer(model, X.iloc[rows], y[rows], random_state=seed, progress=False)

        seeded = [explainer(seed=seed) for seed in range(1, n_seeds + 1)]
        for method, (n_rows, call) in methods(X).items():
            if only and method not in only:
                continue
            if method == "H":
                # All rows are past its limit, so this is the mean of ten times the default.
                truth = np.mean([call(explainer(seed=99 + s), n_rows=3000) for s in range(3)], 0)
            else:
                more = {"n_repeats": 40} if method == "importance" else {}
                truth = np.asarray(call(explainer(), n_rows=None, **more))
            gaps = []
            for seed, own in enumerate(seeded):
                rows = np.sort(np.random.default_rng(seed).choice(len(X), n_rows, replace=False))
                answers = call(own), plainly(call, explainer(rows, seed), truth)
                gaps.append([np.nan_to_num(answer) - np.nan_to_num(truth) for answer in answers])
            ours, plain = np.sqrt(np.square(gaps).mean(axis=(0, 2)))
            ratios[method][name] = f"{plain / ours:.1f}" if plain < 100 * ours else "over 100"
            print(name, method, ratios[method][name], file=sys.stderr)
    print_table([{"method": method} | own for method, own in ratios.items()])


def plainly(call, explainer, truth):
    """A plain sample may hold no event or no rare row, and then finds nothing."""
    try:
        answer = np.asarray(call(explainer, n_rows=None))
    except (ValueError, UserWarning):
        return np.zeros_like(truth)
    return answer if answer.shape == truth.shape else np.zeros_like(truth)


def within(table, truth, estimate="estimate", error=None, prefix=""):
    """Tell which intervals hold the truth, of those that are more than rounding."""
    if error:
        low, high = (table[estimate] + side * 1.959964 * table[error] for side in (-1, 1))
    else:
        low, high = table[f"{prefix}lower"], table[f"{prefix}upper"]
    is_real = (high - low > 1e-6 * np.nanmax(np.abs(truth))).to_numpy()
    return list(((low <= truth) & (truth <= high))[is_real])


def sampling_intervals(case, hits, n_seeds):
    """Intervals about rows: of the data for Shapley values, and of the population for the rest."""
    X, _ = case.table(0, 100_000)
    forest = RandomForestRegressor(5, max_leaf_nodes=300, random_state=0).fit(X, case.model(X))
    rows = X.iloc[:5]
    for label, model, options in (
        ("Shapley, enumerated", case.model, {}),
        ("Shapley, sampled orders", case.model, {"exact": False}),
        ("Shapley, trees", forest, {"n_rows": 1000}),
    ):

        def values(seed, model=model, **options):
            result = Explainer(model, X, random_state=seed).predict_parts(rows, "shap", **options)
            return result.result.sort_values(["observation", "variable"])

        truth = values(0, n_rows=None)["contribution"].to_numpy()
        for seed in range(n_seeds):
            hits[label] += within(values(seed, **options), truth, "contribution", "std_error")

    # The inputs are independent, so a neighbor's value is any row's.
    huge, others = (case.table(seed, 8_000_000)[0] for seed in (10**6, 10**6 + 1))
    base, grid, truths = np.asarray(case.model(huge)), [-0.5, 0.5], defaultdict(list)
    for name in INPUTS:
        jump = (others[name] - huge[name]).to_numpy()
        rise = (np.asarray(case.model(huge.assign(**{name: others[name]}))) - base) * np.sign(jump)
        truths[""].append(rise.mean() / np.abs(jump).mean())
        truths["impact_"].append(rise.mean())
        truths["impact_absolute_"].append(np.abs(rise).mean())
        ends = [np.mean(case.model(huge.assign(**{name: end}))) for end in (0.0, 1.0)]
        truths["transition"].append(ends[1] - ends[0])
        for point in grid if name == "b" else ():
            passes = (huge[name] < point) != (others[name] < point)
            truths["curve"].append((rise / np.abs(jump))[passes].mean())
    effects = Explainer(case.model, huge, progress=False).predict_parts(
        OBSERVATION, "break_down_interactions", n_rows=1_000_000
    )
    for seed in range(n_seeds):
        explainer = Explainer(case.model, case.table(seed, 100_000)[0], random_state=seed)
        table = explainer.model_profile("apc").result.sort_values("variable")
        for prefix in ("", "impact_", "impact_absolute_"):
            hits[f"`{prefix[:-1] or 'apc'}`, rows"] += within(table, truths[prefix], prefix=prefix)
        table = explainer.model_profile("apc", transition=dict.fromkeys(INPUTS, (0, 1))).result
        hits["transition, rows"] += within(table.sort_values("variable"), truths["transition"])
        table = explainer.model_profile("apc_curve", variables="b", grid={"b": grid}).result
        hits["APC curve, rows"] += within(table, truths["curve"])
        table = explainer.predict_parts(
            OBSERVATION, "break_down_interactions", bootstrap=100
        ).effects
        truth = column(effects, "net_effect", "effects")
        hits["net effects, `bootstrap`"] += within(
            table.sort_values("variable"), truth, "net_effect", "std_error"
        )


def diagnostic_intervals(case, hits, n_seeds):
    """The model is the true one, so every residual is noise."""
    for seed in range(n_seeds):
        for n_rows in (5000, 200_000)[: 1 + (seed < n_seeds / 4)]:
            table = Explainer(case.model, *case.table(seed, n_rows)).model_diagnostics().result
            hits[f"diagnostics, {n_rows:,} rows"] += within(table, table["observed"])


def fit_intervals(n_seeds):
    """Intervals that cover a fit's own uncertainty, on all rows and on a sample."""

    def model(d):
        return expit(-1 + d.a - 0.8 * d.b + 0.3 * (d.kind % 3))

    def table(seed, n_rows):
        X = Case(lambda z: z, lambda d: d.a).table(seed, n_rows)[0][["a", "b"]]
        codes = np.random.default_rng([seed, 1]).integers(0, 8, (2, n_rows))
        return X.assign(kind=codes[0], noise=codes[1])

    huge, others = table(10**6, 4_000_000), table(10**6 + 1, 4_000_000)
    rises = {n: model(huge.assign(**{n: others[n]})) - model(huge) for n in huge}
    sizes = {name: rise.abs().mean() for name, rise in rises.items()}
    impact = (rises["a"] * np.sign(others.a - huge.a)).mean()
    grid, found = {"a": [-1.0, 0.0, 1.0]}, defaultdict(lambda: defaultdict(list))
    for n_rows in (1000, 50_000):
        hits = found[f"{n_rows:,} rows"]
        for seed in range(n_seeds):
            X, rng = table(seed, n_rows), np.random.default_rng([seed, 2])
            data = X.assign(y=1 * (rng.random(n_rows) < model(X)))
            fit = sm.Logit.from_formula("y ~ a + b + C(kind) + C(noise)", data).fit(disp=0)
            explainer, true = Explainer(fit, data, random_state=seed), Explainer(model, X)
            rows = explainer.model_profile("apc").result.set_index("variable")
            hits["`apc`"] += within(rows.loc[["a"]], impact / (others.a - huge.a).abs().mean())
            hits["`impact`"] += within(rows.loc[["a"]], impact, prefix="impact_")
            for name, what in (
                ("a", "a number"),
                ("kind", "8 levels"),
                ("noise", "8 levels of noise"),
            ):
                hits[f"`impact_absolute` of {what}"] += within(
                    rows.loc[[name]], sizes[name], prefix="impact_absolute_"
                )
            for kind in ("partial", "accumulated", "conditional"):
                options = {"variables": "a", "grid": grid}
                truth = true.model_profile(kind, n_rows=None, **options).result["estimate"]
                bands = explainer.model_profile(kind, intervals=True, **options).result
                hits[f"bands, {kind}"] += within(bands, truth.to_numpy())
            asked = X.iloc[0], "break_down_interactions"
            truth = true.predict_parts(*asked, n_rows=1000).effects.set_index("variable")
            if n_rows == 1000:
                own = explainer.predict_parts(*asked, bootstrap=2).effects.set_index("variable")
                hits["net effects, `draws_std_error`"] += within(
                    own.loc[["a", "b"]],
                    truth["net_effect"][["a", "b"]],
                    "net_effect",
                    "draws_std_error",
                )
            mean, z = np.exp(X.a / 2), rng.normal(size=n_rows)
            for label, y, make in (
                ("counts", rng.poisson(mean), poisson),
                ("overdispersed counts", rng.poisson(mean * rng.gamma(2, 0.5, n_rows)), poisson),
                ("a quantile", X.a + z, quantile),
            ):
                rows = Explainer(make(X.assign(y=y)), X, y).model_diagnostics().result
                hits[f"diagnostics of {label}"] += within(rows, rows["observed"])
    return found


def poisson(data):
    fit = sm.Poisson.from_formula("y ~ a + b", data).fit(disp=0)
    fit._results.params[:] = [0, 0.5, 0]
    return fit


def quantile(data):
    fit = sm.QuantReg.from_formula("y ~ a + b", data[:300]).fit(q=0.8, p_tol=1e-2)
    fit._results.params[:] = [0.8416212, 1, 0]
    return fit


def print_coverage(columns):
    labels = dict.fromkeys(label for hits in columns.values() for label in hits)
    shares = {
        n: {k: f"{np.mean(own):.1%}" for k, own in hits.items() if own}
        for n, hits in columns.items()
    }
    print_table(
        [{"interval": k} | {n: own.get(k, "") for n, own in shares.items()} for k in labels]
    )


def coverage(names, n_seeds=200):
    columns = {name: defaultdict(list) for name in names if name in CASES}
    for name, hits in columns.items():
        sampling_intervals(CASES[name], hits, n_seeds)
        diagnostic_intervals(CASES[name], hits, n_seeds)
    if columns:
        print_coverage(columns)
    if "fit" in names:
        print_coverage(fit_intervals(n_seeds))


if __name__ == "__main__":
    parts, chosen = sys.argv[1:2] or ["errors", "coverage"], sys.argv[2:]
    if "errors" in parts:
        errors(chosen or list(CASES))
    if "coverage" in parts:
        coverage(chosen or [*CASES, "fit"])
