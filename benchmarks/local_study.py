"""The figures in docs/measurements.md. Run with the names of some parts, or with none for all.

Times are CPU seconds on one thread. The part "speed" needs woodelf-explainer and shapiq 1.8 or
later, which needs Python 3.12.
"""

import signal
import sys
import time
import warnings
from contextlib import contextmanager
from copy import copy
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from workloads import print_table, workload

from explainers import Explainer

PAIRS = "shap_interactions"
#: A peer is stopped after this many CPU seconds, and counted as having taken that long.
PATIENCE = 15
explain = partial(Explainer, n_jobs=1, progress=False)


def cpu(call):
    start = time.process_time()
    answer = call()
    return time.process_time() - start, answer


def typical(call):
    runs = [cpu(call) for _ in range(3)]
    return sorted(spent for spent, _ in runs)[1], runs[0][1]


@contextmanager
def limited():
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def as_matrices(table, names, count):
    """Put whole pairs on both sides of the diagonal, and variables alone on it."""
    at = {name: i for i, name in enumerate(names)}
    first, second = (np.array([at[m[end]] for m in table["members"]]) for end in (0, -1))
    matrices, rows = np.zeros((count, len(names), len(names))), table["observation"].to_numpy()
    matrices[rows, first, second] = matrices[rows, second, first] = table["contribution"]
    return matrices


def by_woodelf(model, background, asked):
    import woodelf

    peer = woodelf.WoodelfExplainer(model, background)
    spent, table = cpu(lambda: peer.shap_interaction_values(asked, as_df=True, verbose=False))
    at, size = {name: i for i, name in enumerate(asked)}, asked.shape[1]
    matrices = np.zeros((len(asked), size, size))
    for (a, b), values in table.items():
        matrices[:, at[a], at[b]] = values * (1 if a == b else 2)
    # Of a classification forest, woodelf explains the first class and we the second.
    return spent, -matrices if hasattr(model, "estimators_") and hasattr(
        model, "classes_"
    ) else matrices


def by_shapiq(model, background, asked):
    import shapiq

    options = {"mode": "interventional", "backend": "shapiq", "index": "k-SII", "max_order": 2}
    peer = shapiq.TreeExplainer(model, reference_dataset=background.to_numpy(), **options)
    # It explains one row at a time, so a tenth of them is timed.
    few = asked.to_numpy()[: len(asked) // 10]
    spent, answers = cpu(lambda: [peer.explain(row) for row in few])
    matrices = np.zeros((len(few), few.shape[1], few.shape[1]))
    for matrix, answer in zip(matrices, answers, strict=True):
        for members, value in answer.dict_values.items():
            if members:
                matrix[members[0], members[-1]] = matrix[members[-1], members[0]] = value
    return 10 * spent, matrices


def bare_trees(data, kind):
    work = workload(data, kind)
    model, rows = work.model, work.rows(1200)
    if hasattr(model, "steps"):
        model, rows = copy(model[-1]), pd.DataFrame(model[0].transform(rows)).add_prefix("x")
        # On all 100 unpruned trees, the peers need many minutes.
        model.estimators_, model.n_estimators = model.estimators_[:5], 5
    # Most of the models round their inputs to float32 before comparing, and the peers do not.
    return model, rows.astype(np.float32).astype(float)


def speed():
    """Pairs of 200 observations on 1,000 rows. The peers' reading of the model is not timed."""
    cases = [(d, k) for d in ("credit", "diamonds", "ames") for k in ("xgboost", "lightgbm")]
    lines = []
    for data, kind in [*cases, ("credit", "forest")]:
        model, rows = bare_trees(data, kind)
        background, asked = rows[:1000], rows[1000:].reset_index(drop=True)
        explainer = explain(model, background, scale="response" if kind == "forest" else "link")
        explainer.predict_parts(asked[:1], PAIRS)
        ours, result = typical(partial(explainer.predict_parts, asked, PAIRS))
        matrices = as_matrices(result.result, list(rows), len(asked))
        totals = result.result.groupby("observation")["contribution"].sum()
        change = explainer.predict(asked) - explainer.predict(background).mean()
        np.testing.assert_allclose(totals, change, atol=1e-4)
        line, times = {"model": f"{data} {kind}", "ours": f"{ours:.3f}"}, []
        for name, peer in (("woodelf", by_woodelf), ("shapiq", by_shapiq)):
            try:
                with limited():
                    spent, theirs = peer(model, background, asked)
                gap = np.abs(matrices[: len(theirs)] - theirs).max()
                line |= {name: f"{spent:.2f}", f"gap to {name}": f"{gap:.0e}"}
            except (TimeoutError, MemoryError):
                spent, line = PATIENCE, line | {name: f"> {PATIENCE}", f"gap to {name}": ""}
            times.append(spent)
        lines.append(line | {"ratio": f"{min(times) / ours:.1f}"})
    print_table(lines)


def covered(tables, truth, column):
    """Return the share of estimates within 1.96 errors of the truth, where they have an error."""
    keys = ["observation", "variable"]
    table = pd.concat(tables).merge(truth[[*keys, column]], on=keys, suffixes=("", "_true"))
    errors = (table[column] - table[f"{column}_true"]).abs()
    is_random = np.maximum(errors, table["std_error"]) > 1e-9 * table[column].abs().max()
    hits = (errors <= 1.96 * table["std_error"])[is_random]
    return {"intervals": f"{len(hits):,}", "covered": f"{hits.mean():.1%}"}


def pair_errors():
    """Sampled pairs of a booster's probability against all coalitions, on the credit data."""
    work, lines = workload("credit", "xgboost"), []
    rows = work.X[:3]
    for what, data, options in [
        ("orders", work.rows(256), {"exact": False}),
        ("rows", work.X, {"n_rows": 300}),
        ("orders and rows", work.X, {"exact": False, "n_rows": 300}),
    ]:
        truth = explain(work.model, data).predict_parts(rows, PAIRS, exact=True, n_rows=None)
        tables = [
            explain(work.model, data, random_state=seed)
            .predict_parts(rows, PAIRS, **options)
            .result
            for seed in range(15)
        ]
        lines.append({"sampled": what} | covered(tables, truth.result, "contribution"))
    print_table(lines)


def reasons():
    """Four reasons for each of 100,000 rows, and of a tenth as many."""
    work, lines = workload("credit", "linear"), []
    explainer = explain(work.model, work.X, scale="link")
    for count in (10_000, 100_000):
        rows = work.X.sample(count, replace=True, random_state=0).reset_index(drop=True)
        computing, result = cpu(partial(explainer.predict_parts, rows, "shap"))
        listing, _ = typical(partial(result.reasons, 4, names={"Seniority": "Years in job"}))
        lines.append(
            {"rows": count, "Shapley values": f"{computing:.2f}", "reasons": f"{listing:.3f}"}
        )
    print_table(lines)


def surrogate():
    """Ten seeds for each of 40 applicants: the leading inputs, and errors against a long run."""
    lines = []
    for kind in ("xgboost", "lightgbm", "forest"):
        work = workload("credit", kind)
        rows = work.rows(40)
        runs = [
            cpu(partial(explain(work.model, work.X, random_state=seed).predict_surrogate, rows))
            for seed in range(10)
        ]
        tables = [result.result for _, result in runs]
        leaders = [t.groupby("observation")["variable"].agg(lambda v: tuple(v[:3])) for t in tables]
        leaders = pd.concat(leaders, axis=1)
        long_run = explain(work.model, work.X, random_state=99)
        with patch("explainers.strategies.local.local_surrogate.TOLERANCE", 0):
            truth = long_run.predict_surrogate(rows[:10]).result
        line = {
            "model": kind,
            "same three": f"{(leaders.map(frozenset).nunique(axis=1) == 1).sum()} of 40",
            "same order": f"{(leaders.nunique(axis=1) == 1).sum()} of 40",
            "median fidelity": f"{tables[0]['fidelity'].median():.2f}",
            "seconds per row": f"{np.median([spent for spent, _ in runs]) / len(rows):.3f}",
        }
        lines.append(line | covered(tables, truth, "slope"))
        for observation in leaders.index[leaders.nunique(axis=1) > 1]:
            effects = tables[0].query(f"observation == {observation}")["effect"][:4]
            print(f"{kind}, observation {observation}: effects {effects.round(5).tolist()}")
        print(*runs[0][1].info[tables[0]["label"][0]].notes)
    print_table(lines)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, pair_errors, reasons, surrogate)}
    for name in sys.argv[1:] or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name]()
