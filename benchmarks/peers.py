"""Run explainers beside its peers, check that the answers agree, and print the tables of docs/.

python benchmarks/peers.py [credit] [ames] [diamonds]
"""

import sys
import warnings
from collections import defaultdict
from statistics import geometric_mean

import cold_contest
import composed_contest
import contests
import dalex
import numpy as np
import opaque_contest
import report_contest
import shapley_contest
from contests import INTERACTIONS
from workloads import LINEAR, TABLES, TREES, print_table, workload

from explainers import Explainer

OPAQUE = ("forest", "network")


def jobs(data):
    """Yield each job's name, its models, and the contest."""
    for group, kinds, opaque in (
        ("trees", TREES, False),
        ("linear", LINEAR, False),
        ("opaque", OPAQUE, True),
    ):
        # On ames, each of these takes dalex many minutes.
        is_slow = data == "ames" and group != "trees"
        slowest = [kind for kind in kinds if not is_slow or kind == "linear"]
        kinds = [kind for kind in kinds if not (is_slow and kind in ("forest", "formula"))]
        yield (
            f"{group}: interaction break-down",
            slowest,
            lambda w, o=opaque: contests.break_down(w, INTERACTIONS, o),
        )
        yield (
            f"{group}: break-down",
            kinds,
            lambda w, o=opaque: contests.break_down(w, "break_down", o),
        )
        yield (
            f"{group}: partial dependence",
            kinds,
            lambda w, o=opaque, g=group: contests.partial(w, o, g == "trees"),
        )
    yield "trees: partial dependence on the margin", TREES, contests.partial_on_margin
    yield "trees: exact Shapley, 1,000 x 1,000", TREES, contests.exact_shapley


def speed_ups(tables):
    found = defaultdict(dict)
    for data in tables:
        for job, kinds, contest in jobs(data):
            for kind in kinds:
                found[job][f"{data} {kind}"] = outcome = contest(workload(data, kind))
                theirs = ", ".join(f"{name} {t:.2f} s" for name, t in outcome.peers.items())
                outside = "" if outcome.outside is None else f"; {outcome.outside:.1%} outside"
                print(f"{job}, {data} {kind}: {outcome.ours * 1000:.1f} ms; {theirs}{outside}")
    print_table([{"job": job} | summary(cases) for job, cases in found.items()])


def summary(cases):
    ratios = {name: min(case.peers.values()) / case.ours for name, case in cases.items()}
    times = [case.ours * 1000 for case in cases.values()]
    shares = [case.outside for case in cases.values() if case.outside is not None]
    return {
        "against": " or ".join(next(iter(cases.values())).peers),
        "geometric mean": f"{geometric_mean(ratios.values()):.1f}x",
        "worst": f"{min(ratios.values()):.1f}x, {min(ratios, key=ratios.get)}",
        "our time, ms": f"{min(times):,.0f} to {max(times):,.0f}",
        "outside the model": f"{min(shares):.0%} to {max(shares):.0%}" if shares else "",
    }


def shapley_error_ratio(work):
    """Compare errors for the same number of predicted rows: both fall with its square root."""
    rows, counts = work.rows(1000), []

    def counted(frame):
        counts.append(len(frame))
        return work.predict(frame)

    ours, exact = Explainer(counted, rows, progress=False), Explainer(work.model, rows)
    theirs = dalex.Explainer(
        work.model, rows, predict_function=lambda _, d: counted(d), verbose=False
    )
    costs = np.zeros(2)
    for i in range(5):
        row = rows.dropna().iloc[[i]]
        truth = exact.predict_parts(row, "shap").result.set_index("variable")["contribution"]
        counts.clear()
        table = ours.predict_parts(row, "shap").result.set_index("variable")
        costs[0] += np.square(table["contribution"] - truth).mean() * sum(counts)
        counts.clear()
        table = (
            theirs.predict_parts(row, "shap", B=10, random_state=i)
            .result.query("B == 0")
            .set_index("variable_name")
        )
        costs[1] += np.square(table["contribution"] - truth).mean() * sum(counts)
    return np.sqrt(costs[0] / costs[1])


def single_figures():
    for contest in (
        shapley_contest,
        composed_contest,
        cold_contest,
        opaque_contest,
        report_contest,
    ):
        for row in contest.figures():
            print(*row.values(), sep="; ")
            yield row
    yield {
        "job": "error of an opaque forest's Shapley values over dalex's, for equal predicted rows",
        "measured": f"{shapley_error_ratio(workload('credit', 'forest')):.2f}",
        "target": "",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    # A job this large loads the kernels, and compiles them if they are not on disk yet.
    forest = workload("credit", "forest")
    Explainer(forest.model, forest.X, progress=False).predict_parts(forest.X.iloc[:3], INTERACTIONS)
    figures = list(single_figures())
    speed_ups(sys.argv[1:] or TABLES)
    print_table(figures)
