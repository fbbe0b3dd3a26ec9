"""Run explainers beside its peers, check that the answers agree, and print the tables of docs/.

python benchmarks/peers.py [credit] [ames] [diamonds]
"""

import pickle
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

import contests
import dalex
import numpy as np
from contests import INTERACTIONS, typical
from workloads import LINEAR, TABLES, TREES, print_table, seconds, workload

from explainers import Explainer, compare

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
                ours, peers = contest(workload(data, kind))
                found[job][f"{data} {kind}"] = min(peers.values()) / ours, ours, tuple(peers)
                theirs = ", ".join(f"{name} {spent:.2f} s" for name, spent in peers.items())
                print(f"{job}, {data} {kind}: {ours * 1000:.0f} ms; {theirs}", flush=True)
    rows = []
    for job, cases in found.items():
        ratios, times, peers = zip(*cases.values(), strict=True)
        rows.append(
            {
                "job": job,
                "against": " or ".join(peers[0]),
                "geometric mean": f"{geometric_mean(ratios):.1f}x",
                "worst": f"{min(ratios):.1f}x, {min(cases, key=cases.get)}",
                "our time, ms": f"{min(times) * 1000:,.0f} to {max(times) * 1000:,.0f}",
            }
        )
    print_table(rows)


COLD = """
import pickle, sys, time, warnings
warnings.simplefilter("ignore")
work = pickle.load(open(sys.argv[1], "rb"))
start = time.perf_counter()
import {package}
explainer = {package}.Explainer(work.model, work.X, {options})
explainer.predict_parts(work.X.iloc[[0]], type="break_down_interactions")
print(time.perf_counter() - start)
"""


def in_new_process(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    run = subprocess.run(
        command, capture_output=True, text=True, check=True, cwd=Path(__file__).parent
    )
    return float(run.stdout)


def first_calls(folder):
    rows = []
    for kind in (*TREES, "linear"):
        work, path = workload("credit", kind), Path(folder, "work.pickle")
        path.write_bytes(pickle.dumps(work))
        row = work.X.iloc[[0]]
        built, ours = seconds(lambda w=work: Explainer(w.model, w.X))
        first, _ = seconds(lambda e=ours, r=row: e.predict_parts(r, INTERACTIONS))
        theirs, _ = seconds(
            lambda w=work, r=row: dalex.Explainer(w.model, w.X, verbose=False).predict_parts(
                r, INTERACTIONS
            )
        )
        cold = [
            in_new_process(COLD.format(package=package, options=options), path)
            for package, options in (("explainers", ""), ("dalex", "verbose=False"))
        ]
        rows.append(
            {
                "credit model": kind,
                "construction, ms": f"{built * 1000:.0f}",
                "first call, ms": f"{first * 1000:.0f}",
                "both, against dalex": f"{theirs / (built + first):.1f}x",
                "with imports, in a new process": f"{cold[0]:.2f} s, {cold[1] / cold[0]:.1f}x",
            }
        )
    print_table(rows)


def share_outside_the_model(work):
    inside = []

    def timed(frame):
        spent, answer = seconds(lambda: work.predict(frame))
        inside.append(spent)
        return answer

    explainer, row, shares = Explainer(timed, work.X, progress=False), work.X.iloc[0], []
    for call in (
        lambda: explainer.predict_parts(row),
        lambda: explainer.predict_parts(row, INTERACTIONS),
        explainer.model_profile,
    ):
        inside.clear()
        total, _ = seconds(call)
        shares.append(1 - sum(inside) / total)
    return max(shares)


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


def single_figures(folder):
    forest = workload("credit", "forest")
    theirs, ours = (
        dalex.Explainer(forest.model, forest.X, verbose=False),
        Explainer(forest.model, forest.X, progress=False),
    )
    plain, _ = typical(lambda i: theirs.predict_parts(forest.X.iloc[[i]], "break_down"), budget=5)
    apc, _ = typical(lambda _: ours.model_profile("apc"), budget=5)
    works = {kind: workload("credit", kind) for kind in ("forest", "linear", "formula")}
    models = compare(
        {kind: Explainer(w.model, w.X, w.y, progress=False) for kind, w in works.items()}
    )
    written, path = seconds(lambda: models.report(Path(folder, "report.html")))
    size, outside = path.stat().st_size / 1e6, share_outside_the_model(forest)
    error = shapley_error_ratio(forest)
    importing = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    imports = [
        median(in_new_process(importing.format(name)) for _ in range(7))
        for name in ("explainers", "pandas")
    ]
    figures = {
        "default APC, over dalex's plain break-down": f"{apc / plain:.2f}",
        "a report on three models, over the same": f"{written / plain:.1f} ({size:.1f} MB)",
        "time outside an opaque forest, worst of the three jobs": f"{outside:.0%}",
        "error of sampled Shapley values over dalex's, for equal predicted rows": f"{error:.2f}",
        "`import explainers` over `import pandas`": f"{imports[0] / imports[1]:.2f}",
    }
    print_table(
        [{"on the credit forest": name, "measured": value} for name, value in figures.items()]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # A job this large waits for the kernels, which are then compiled and on disk.
    forest = workload("credit", "forest")
    Explainer(forest.model, forest.X, progress=False).predict_parts(forest.X.iloc[:3], INTERACTIONS)
    speed_ups(sys.argv[1:] or TABLES)
    with tempfile.TemporaryDirectory() as scratch:
        first_calls(scratch)
        single_figures(scratch)
