"""Shapley values of a probability: our default against shap's, and both against enumeration.

`python benchmarks/shapley_contest.py` prints the contest, and then how often the errors cover.
"""

from statistics import mean

import numpy as np
import shap
from workloads import print_table, seconds, workload

from explainers import Explainer

N_ROWS, N_ALONE, N_TOGETHER, N_ENUMERATED = 1000, 30, 100, 10
TOLERANCE = 0.01


def wide(result, column, names):
    table = result.result.pivot(index="observation", columns="variable", values=column)
    return table[list(names)].to_numpy()


def split(kind):
    """Return the model, its background, and other rows to explain."""
    work = workload("credit", kind)
    rows = work.rows(N_ROWS + N_TOGETHER)
    return work.model, rows[:N_ROWS], rows[N_ROWS:]


def worst_gaps(values, truth):
    """Return each observation's largest error, as a share of the range of its true values."""
    return np.abs(values - truth).max(axis=1) / np.ptp(truth, axis=1)


def contest(kind):
    model, background, asked = split(kind)
    ours = Explainer(model, background, progress=False)
    peer = shap.TreeExplainer(
        model,
        shap.maskers.Independent(background, max_samples=N_ROWS),
        feature_perturbation="interventional",
        model_output="probability",
    )
    calls = (lambda rows: ours.predict_parts(rows, "shap")), peer.shap_values
    # The first calls load or compile the kernels.
    for call in calls:
        call(asked)
    # Observations differ in the rounds that they need, so the mean counts, not the median.
    alone = [
        [seconds(lambda c=c, i=i: c(asked[i : i + 1]))[0] for c in calls] for i in range(N_ALONE)
    ]
    our_single, their_single = map(mean, zip(*alone, strict=True))
    (our_time, answer), (their_time, theirs) = (seconds(lambda c=c: c(asked)) for c in calls)

    values, errors = (wide(answer, name, asked) for name in ("contribution", "std_error"))
    assert (errors.max(axis=1) <= TOLERANCE * np.ptp(values, axis=1)).all()
    checked = slice(N_ENUMERATED)
    truth = wide(ours.predict_parts(asked[checked], "shap", exact=True), "contribution", asked)
    assert (np.abs(values[checked] - truth) <= 4.5 * errors[checked] + 1e-9).all()
    our_gap, their_gap = (worst_gaps(x[checked], truth).mean() for x in (values, theirs))
    job = f"Shapley values of a probability, credit {kind}"
    return [
        {
            "job": f"{job}: one observation, against shap",
            "measured": f"{their_single / our_single:.1f}x ({1000 * our_single:.1f} ms)",
            "target": "2x",
        },
        {
            "job": f"{job}: {N_TOGETHER} observations, against shap",
            "measured": f"{their_time / our_time:.1f}x ({1000 * our_time:.0f} ms)",
            "target": "2x",
        },
        {
            "job": f"{job}: an observation's largest error, over the range of its values",
            "measured": f"{our_gap:.1%} (shap: {their_gap:.1%})",
            "target": "standard errors under 1%",
        },
    ]


def figures():
    return [*contest("xgboost"), *contest("lightgbm")]


def coverage(kind, n_rows=None, n_seeds=40):
    """Tell how often 1.96 standard errors reach the enumerated value; `n_rows` draws a sample."""
    model, background, asked = split(kind)
    asked, scores = asked[:N_ENUMERATED], []
    exact = Explainer(model, background, progress=False).predict_parts(asked, "shap", exact=True)
    truth = wide(exact, "contribution", asked)
    for seed in range(n_seeds):
        explainer = Explainer(model, background, random_state=seed, progress=False)
        result = explainer.predict_parts(asked, "shap", n_rows=n_rows)
        values, errors = (wide(result, name, asked) for name in ("contribution", "std_error"))
        scores.append(np.abs(values - truth)[errors > 0] / errors[errors > 0])
    scores = np.concatenate(scores)
    return {
        "model": kind,
        "rows": f"{n_rows or N_ROWS} of {N_ROWS}",
        "intervals": len(scores),
        "covered": f"{np.mean(scores <= 1.96):.1%}",
    }


if __name__ == "__main__":
    print_table(figures())
    print_table([coverage(kind, n) for kind in ("xgboost", "linear") for n in (None, 200)])
