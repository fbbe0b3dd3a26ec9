"""How often rules are found where there are none and where there are, and how fast.

    python benchmarks/rules_study.py [noise | planted | coverage | regions | peers | scale] [trials]

"peers" needs sliceline and effector, and "scale" needs Linux and 4 GB of memory.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from workloads import print_table, workload

from explainers import Explainer, compare

N_ROWS, N_NOISE = 5000, 10


def inputs(rng, n_rows=N_ROWS):
    """Four inputs to plant a slice on, ten of noise, and `base`, which the models use."""
    X = pd.DataFrame(rng.random((n_rows, 3 + N_NOISE - 2))).rename(columns="noise{}".format)
    X = X.rename(columns={"noise0": "a", "noise1": "b", "noise2": "base"})
    X["kind"] = pd.Categorical.from_codes(rng.integers(6, size=n_rows), list("ABCDEF"))
    X["town"] = pd.Categorical.from_codes(rng.integers(20, size=n_rows), range(20))
    X["gappy"] = np.where(rng.random(n_rows) < 0.2, np.nan, rng.lognormal(size=n_rows))
    X["code"] = pd.Categorical.from_codes(rng.integers(3, size=n_rows), list("xyz"))
    return X


def regression(X, errors, **options):
    return Explainer(lambda rows: rows["base"], X, X["base"] + errors, **options)


def classifier(X, y, chances, **options):
    return Explainer(chances, X, y.astype(int), target_class=1, **options)


def shuffled_classes(rng, X, shift, n_classes=2):
    """The model follows a column that rules may not use, so the losses are as good as shuffled."""
    X = X.assign(hidden=rng.normal(size=len(X)))
    if n_classes == 2:
        chances = lambda rows: expit(2 * rows["hidden"] + shift)  # noqa: E731
        return classifier(X, rng.random(len(X)) < chances(X), chances)

    def shares(rows):
        odds = np.exp(np.outer(rows["hidden"], np.arange(n_classes)))
        return pd.DataFrame(odds / odds.sum(axis=1, keepdims=True))

    return Explainer(shares, X, (rng.random((len(X), 1)) > shares(X).cumsum(axis=1)).sum(axis=1))


def counted(rng, X):
    """Rows with counts: errors of 1 or 5 are drawn for each observation, and equal ones merged."""
    counts = rng.integers(1, 10, len(X))
    large = rng.binomial(counts, 0.1)
    both = pd.concat([X, X], ignore_index=True)
    return regression(both, np.repeat([1, 5], len(X)), weights=np.append(counts - large, large))


NOISE = {
    "normal errors": lambda rng, X: regression(X, rng.normal(size=len(X))),
    "t(3) errors": lambda rng, X: regression(X, rng.standard_t(3, len(X))),
    "lognormal(0, 3) losses": lambda rng, X: regression(X, rng.lognormal(0, 1.5, len(X))),
    "98% of losses zero": lambda rng, X: regression(X, 1.0 * (rng.random(len(X)) < 0.02)),
    "two classes": partial(shuffled_classes, shift=0),
    "2% events": partial(shuffled_classes, shift=-5.7),
    "three classes": partial(shuffled_classes, shift=0, n_classes=3),
    "lognormal(0, 1) weights": lambda rng, X: regression(
        X, rng.normal(size=len(X)), weights=rng.lognormal(size=len(X))
    ),
    "counts as weights": counted,
    "200 rows": lambda rng, X: regression(X[:200], rng.exponential(size=200)),
}


def noise(trials):
    rows = []
    for name, make in NOISE.items():
        found = 0
        for seed in range(trials):
            rng = np.random.default_rng([1, seed])
            X = inputs(rng, 2000)
            found += len(make(rng, X).model_diagnostics("slices", variables=list(X)).result) > 0
        rows.append({"losses": name, "something is found": f"{found / trials:.1%}"})
    print_table(rows)


#: Each holds 3% of the rows.
PLANTINGS = {
    "two numbers": lambda X: (X.a > 0.827) & (X.b <= 0.173),
    "number and level": lambda X: (X.a > 0.82) & (X.kind == "C"),
    "two interior intervals": lambda X: X.a.between(0.4, 0.573) & X.b.between(0.25, 0.423),
    "interval and two levels": lambda X: X.a.between(0.5, 0.59) & X.kind.isin(["B", "E"]),
    "missing and number": lambda X: X.gappy.isna() & (X.b > 0.85),
}


def _chances(rows):
    return expit(6 * rows["base"] - 4)


def flipped(rng, X, inside, share):
    y = rng.random(len(X)) < _chances(X)
    return classifier(X, y ^ (inside & (rng.random(len(X)) < share)), _chances)


EFFECTS = {
    "errors x3": lambda rng, X, inside: regression(X, rng.normal(size=len(X)) * (1 + 2 * inside)),
    "errors x2": lambda rng, X, inside: regression(X, rng.normal(size=len(X)) * (1 + inside)),
    "bias of 2 sd": lambda rng, X, inside: regression(X, rng.normal(size=len(X)) + 2 * inside),
    "bias of 1.5 sd": lambda rng, X, inside: regression(X, rng.normal(size=len(X)) + 1.5 * inside),
    "labels flipped": partial(flipped, share=1),
    "half of them": partial(flipped, share=0.5),
}


def planted(trials):
    """Count the trials in which a rule's rows and the planted ones share half of their union.

    In brackets, also those in which a rule lies mostly (75%) inside the planted rows.
    """
    rows = []
    for name, planting in PLANTINGS.items():
        rows.append({"slice": name})
        for effect, make in EFFECTS.items():
            whole = part = 0
            for seed in range(100, 100 + trials):
                rng = np.random.default_rng([2, seed])
                inside = planting(X := inputs(rng))
                slices = make(rng, X, inside).model_diagnostics("slices")
                chosen = [X.index.isin(slices.select(r, X).index) for r in slices.result["rule"]]
                is_found = any((x & inside).sum() >= 0.5 * (x | inside).sum() for x in chosen)
                whole += is_found
                part += is_found or any(inside[x].mean() >= 0.75 for x in chosen)
            rows[-1][effect] = f"{whole / trials:.0%} ({part / trials:.0%})"
    print_table(rows)


def coverage(trials):
    """How often all intervals of a result hold the truth, which 200,000 other rows give."""
    fresh, corner = inputs(np.random.default_rng(0), 200_000), PLANTINGS["two numbers"]

    def scaled(draw, mean_square, factor):
        def make(rng, X):
            errors = draw(rng, len(X)) * (1 + (factor - 1) * corner(X))
            return regression(X, errors).model_diagnostics("slices")

        return make, mean_square * (1 + (factor - 1) * corner(fresh)) ** 2

    def with_flips(rng, X):
        return flipped(rng, X, corner(X), 0.5).model_diagnostics("slices")

    def gap(rows):
        return rows.a * rows.b + 0.1 * rows.gappy.fillna(0)

    def differing(rng, X):
        models = [Explainer(f, X[:1000]) for f in (lambda rows: rows["base"] * 0, gap)]
        return compare(models).model_diagnostics("disagreement")

    p = _chances(fresh)
    rate = np.where(corner(fresh), 0.5, p)
    cases = {
        "slices, normal errors x3": scaled(lambda rng, n: rng.normal(size=n), 1, 3),
        "slices, normal errors x2": scaled(lambda rng, n: rng.normal(size=n), 1, 2),
        "slices, Laplace errors x3": scaled(lambda rng, n: rng.laplace(size=n), 2, 3),
        "slices, t(5) errors x3": scaled(lambda rng, n: rng.standard_t(5, n), 5 / 3, 3),
        "slices, log loss": (with_flips, -rate * np.log(p) - (1 - rate) * np.log(1 - p)),
        "disagreement, 1,000 rows": (differing, gap(fresh)),
    }
    rows = []
    for name, (make, truth) in cases.items():
        hits = []
        for seed in range(trials):
            rng = np.random.default_rng([3, seed])
            result = make(rng, inputs(rng))
            table = result.result.drop_duplicates("rule", keep="last")
            means = [truth[result.select(rule, fresh).index].mean() for rule in table["rule"]]
            hits += [((table["lower"] <= means) & (means <= table["upper"])).all()] * bool(means)
        rows.append({"case": name, "results": len(hits), "all cover": f"{np.mean(hits):.1%}"})
    print_table(rows)


def regions(trials):
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import LogisticRegression
    from xgboost import XGBRegressor

    def additive(X):
        return np.sin(2 * X.x1) + X.x2**2 + X.x3

    def crossed(X):
        return 3 * X.x1 * np.sign(X.x3) + X.x3

    def fitted(model, truth):
        return lambda X, rng: model.fit(X, truth(X) + 0.5 * rng.normal(size=len(X)))

    cases = {
        "3 x1 sign(x3) + x3": lambda X, rng: crossed,
        "LightGBM fitted to that": fitted(LGBMRegressor(verbose=-1), crossed),
        "additive": lambda X, rng: additive,
        "additive, times 1e-12": lambda X, rng: lambda rows: 1e-12 * additive(rows),
        "additive, times 1e12": lambda X, rng: lambda rows: 1e12 * additive(rows),
        "XGBoost stumps (float32)": fitted(XGBRegressor(max_depth=1), additive),
        "logistic regression": lambda X, rng: LogisticRegression().fit(X, additive(X) > 1),
        "LightGBM fitted to the additive": fitted(LGBMRegressor(verbose=-1), additive),
    }
    rows = []
    for name, make in cases.items():
        rows.append({"model": name})
        for correlation in (0, 0.8):
            some = split = 0
            for seed in range(trials):
                rng = np.random.default_rng([4, seed])
                normal = rng.multivariate_normal(
                    np.zeros(6), np.eye(6) * (1 - correlation) + correlation, 2000
                )
                X = pd.DataFrame(normal, columns=[f"x{i}" for i in range(1, 7)])
                result = Explainer(make(X, rng), X).model_profile("regions")
                own = result.regions.query("variable == 'x1'")["rule"]
                used = result.conditions[result.conditions["rule"].isin(own)]
                some += len(result.conditions) > 0
                split += len(own) == 2 and all(
                    c.variable == "x3" and abs(c.value) <= 0.1 for c in used.itertuples()
                )
            rows[-1][f"any regions, r = {correlation}"] = f"{some / trials:.0%}"
            rows[-1][f"x1 split at x3 = 0, r = {correlation}"] = f"{split / trials:.0%}"
    print_table(rows)


def cpu_seconds(call, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def peers(trials):
    """Our calls are timed on a new explainer, and again with the wrapping left out."""
    import effector
    from sliceline import Slicefinder

    rows = []

    def contest(name, wrap, ours, theirs):
        ours(explainer := wrap())
        alone, whole = cpu_seconds(lambda: ours(explainer), 3), cpu_seconds(lambda: ours(wrap()), 3)
        with warnings.catch_warnings(action="ignore"):
            other = cpu_seconds(theirs, trials)
        own = {"ours": alone, "with wrapping": whole}
        own = {key: f"{spent:.3f} s ({other / spent:.0f}x)" for key, spent in own.items()}
        rows.append({"contest": name, "theirs": f"{other:.2f} s", **own})

    credit = workload("credit", "lightgbm")
    X, y, chances = credit.X, credit.y, credit.predict(credit.X)
    # sliceline is handed its losses, and deciles in place of numbers.
    losses = -np.log(np.where(y, chances, 1 - chances))
    bins = X.apply(lambda x: x if x.nunique() <= 10 else pd.qcut(x, 10, False, duplicates="drop"))
    for depth in (4, 3):
        finder = Slicefinder(alpha=0.95, k=5, max_l=depth, min_sup=len(X) // 100, verbose=False)
        contest(
            f"sliceline, credit, max_l={depth}",
            partial(Explainer, credit.model, X, y),
            lambda explainer: explainer.model_diagnostics("slices"),
            partial(finder.fit, bins.fillna(-1).astype(int).to_numpy(), losses),
        )

    def crossed(x):
        return 3 * x[:, 1] * np.sign(x[:, 3]) + x[:, 3]

    def with_effector(function, data, **options):
        return effector.PDP(np.asarray(data), function, **options).find_regions(features="all")

    for name, model, function, data in (
        ("credit", credit.model, credit.predict, X.fillna(0)),
        ("3 x1 sign(x3) + x3", crossed, crossed, np.random.default_rng(0).normal(size=(10_000, 6))),
    ):
        for setting, options in (("defaults", {}), ("1,000 rows", {"nof_instances": 1000})):
            contest(
                f"effector, {name}, {setting}",
                partial(Explainer, model, data),
                lambda explainer: explainer.model_profile("regions"),
                partial(with_effector, function, data, **options),
            )
    print_table(rows)


def scale(trials):
    from scale import measured

    rows = []
    for n_rows in (100_000, 1_000_000):
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.random((200, n_rows), np.float32).T, copy=False).add_prefix("x")
        y = X.x0 + rng.normal(size=n_rows) * (1 + (X.x1 > 0.8) * (X.x2 > 0.85))
        first = Explainer(lambda rows: rows.x0 + rows.x3 * (rows.x4 > 0.5) * rows.x5, X, y)
        both = compare(first, Explainer(lambda rows: rows.x0, X, y))
        calls = {
            "slices": partial(first.model_diagnostics, "slices"),
            "slices, n_rows=None": partial(first.model_diagnostics, "slices", n_rows=None),
            "disagreement": partial(both.model_diagnostics, "disagreement"),
            "surrogate": first.model_surrogate,
            "regions, 10 inputs": partial(first.model_profile, "regions", variables=list(X)[:10]),
        }
        rows.append({"rows": f"{n_rows:,}"})
        for name, call in calls.items():
            start, (_, megabytes, _) = time.process_time(), measured(call)
            rows[-1][name] = f"{time.process_time() - start:.1f} s, {megabytes:.0f} MB"
    print_table(rows)


if __name__ == "__main__":
    parts = {noise: 200, planted: 40, coverage: 150, regions: 5, peers: 1, scale: 1}
    for part, trials in parts.items():
        if part.__name__ in (sys.argv[1:2] or [part.__name__]):
            part(int(sys.argv[2]) if sys.argv[2:] else trials)
