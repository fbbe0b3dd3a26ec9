"""What counterfactuals cost, against the exact optimum and DiCE, and how long they take.

    python benchmarks/counterfactual_study.py [optimum] [dice] [widget]

`dice` needs the package dice-ml. Times are processor time, on the credit data.
"""

import contextlib
import io
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from workloads import in_pipeline, print_table, table, workload

from explainers import Explainer

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from counterfactual_oracles import booster_optimum, cost_of, scan

N_ROWS = 100


def timed(call):
    start = time.process_time()
    answer = call()
    return time.process_time() - start, answer


def declined(X, probabilities, count=N_ROWS):
    return X[probabilities < 0.5].sample(count, random_state=1)


def least_costs(result):
    return result.result.groupby("observation", sort=False)["cost"].min()


def optimum():
    """Compare the cheapest option with a mixed-integer program's, and with a plain scan's."""
    work = workload("credit", "xgboost")
    rows, booster = declined(work.X, work.predict(work.X), 50), work.model.get_booster()
    costs = least_costs(Explainer(work.model, work.X, progress=False).predict_counterfactual(rows))
    hidden = Explainer(work.model, work.X, engine="black_box", progress=False)
    least = [booster_optimum(booster, work.X, rows.loc[[i]], 1, costs[i], 20) for i in rows.index]
    found = {
        "from the trees": costs,
        "as a black box": least_costs(hidden.predict_counterfactual(rows, n=1)),
        "scan of one input at a time": [
            scan(lambda new: work.predict(new) > 0.5, work.X, rows.loc[[i]]) for i in rows.index
        ],
    }
    ratios = {name: np.asarray(cost) / least for name, cost in found.items()}
    print_table(
        [
            {
                "search": name,
                "median cost / optimum": f"{np.median(ratio):.3f}",
                "worst": f"{ratio.max():.2f}",
                "rows at the optimum": f"{(ratio < 1 + 1e-6).sum()} of {len(ratio)}",
            }
            for name, ratio in ratios.items()
        ]
    )


def dice():
    """Three options for each row from both libraries. DiCE takes no missing values."""
    import dice_ml
    import xgboost
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    X, y = table("credit")
    X = X.dropna()
    X, y, lines = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object)), y[X.index], []
    numbers = list(X.select_dtypes("number"))
    for name, final in {
        "XGBoost": xgboost.XGBClassifier(),
        "forest": RandomForestClassifier(random_state=0),
        "logistic": LogisticRegression(),
    }.items():
        model = in_pipeline(final, X).fit(X, y)
        rows = declined(X, model.predict_proba(X)[:, 1])
        ours = Explainer(model, X, progress=False)
        data = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=numbers, outcome_name="y")
        theirs = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"))

        def ask_dice(rows, theirs=theirs):
            with (
                contextlib.redirect_stderr(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                return theirs.generate_counterfactuals(rows, 3, "opposite", random_seed=0)

        ask_dice(rows[:1]), ours.predict_counterfactual(rows[:1])
        dice_time, answer = timed(lambda rows=rows: ask_dice(rows))
        our_time, result = timed(lambda e=ours, rows=rows: e.predict_counterfactual(rows))
        bare_time, _ = timed(lambda e=ours, r=rows: e.predict_counterfactual(r, support=False))
        singly = [
            timed(lambda e=ours, r=rows[i : i + 1]: e.predict_counterfactual(r))[0]
            for i in range(5)
        ]
        dice_costs = [
            sum(cost_of(X, c, row[c], found.final_cfs_df[c]) for c in X).min()
            for (_, row), found in zip(rows.iterrows(), answer.cf_examples_list, strict=True)
        ]
        lines.append(
            {
                "model": name,
                "DiCE, ms a row": f"{1000 * dice_time / N_ROWS:.0f}",
                "ours": f"{1000 * our_time / N_ROWS:.0f}",
                "times as fast": f"{dice_time / our_time:.1f}",
                "ours, support=False": f"{1000 * bare_time / N_ROWS:.0f}",
                "ours, one row a call": f"{1000 * np.median(singly):.0f}",
                "DiCE's cost / ours": f"{np.median(dice_costs / least_costs(result)):.1f}",
            }
        )
    print_table(lines)


def widget():
    """The kernel's time from a change of one control to the view, with up to 14 curves."""
    lines = []
    for data, kind in (("credit", "xgboost"), ("credit", "lightgbm"), ("ames", "xgboost")):
        work = workload(data, kind)
        view = Explainer(work.model, work.X).explore(work.X.iloc[[9]])
        session = view._session
        at = [control.kind for control in session.controls.values()].index("slider")
        n_stops = len(list(session.controls.values())[at].stops)
        requests = [{"changes": [{"control": at, "stop": i % n_stops}]} for i in range(30)]
        times = [timed(lambda v=view, r=r: v._answer(v, r, []))[0] for r in requests][5:]
        lines.append(
            {
                "data": f"{data}, {work.X.shape[1]} inputs",
                "model": kind,
                "median ms": f"{1000 * np.median(times):.0f}",
            }
        )
    print_table(lines)


if __name__ == "__main__":
    for part in (optimum, dice, widget):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
