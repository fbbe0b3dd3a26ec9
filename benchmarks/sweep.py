"""Time every public method, its plot and its page, on each engine, at two sizes.

python benchmarks/sweep.py [engine ...]

The usual size is 500 credit rows and one observation, all of which every default call uses. The
large one is ten times the rows, with `n_rows=None`, and ten observations.
"""

import sys
import tempfile
from pathlib import Path

from workloads import print_table, seconds, workload

from explainers import Explainer

ENGINES = {"trees": "forest", "linear": "linear", "encoded": "network", "black_box": "network"}


def calls(observations, **options):
    parts = ("break_down", "break_down_interactions", "shap")
    profiles = ("partial", "accumulated", "conditional", "apc", "apc_curve")
    return {
        **{name: lambda e, n=name: e.predict_parts(observations, n, **options) for name in parts},
        **{name: lambda e, n=name: e.model_profile(n, **options) for name in profiles},
        "ceteris_paribus": lambda e: e.predict_profile(observations),
        "permutation": lambda e: e.model_parts(**options),
        "interactions": lambda e: e.model_parts("interactions"),
        "performance": lambda e: e.model_performance(),
        "diagnostics": lambda e: e.model_diagnostics(),
        "fairness": lambda e: e.model_fairness("Marital"),
        "performance by group, versus": lambda e: e.model_performance(groups="Job").versus("group"),
        "slices": lambda e: e.model_diagnostics("slices"),
        "surrogate": lambda e: e.model_surrogate(),
        "regions": lambda e: e.model_profile("regions", **options),
        "conditional importance": lambda e: e.model_parts("conditional", **options),
        "hierarchy": lambda e: e.model_parts("hierarchy", **options),
        "shap_interactions": lambda e: e.predict_parts(observations[:1], "shap_interactions"),
        "local surrogate": lambda e: e.predict_surrogate(observations),
        "counterfactual": lambda e: e.predict_counterfactual(observations),
    }


def main(engines, path):
    times = {}
    for engine in engines:
        work = workload("credit", ENGINES[engine])
        # The first round only loads libraries and kernels.
        for size, n_rows, count in ((None, 50, 1), (0, 500, 1), (1, 5000, 10)):
            X = work.X.sample(n_rows, replace=n_rows > len(work.X), random_state=0)
            y, spent = work.y[X.index], {}
            spent["construction", engine], explainer = seconds(
                lambda w=work, X=X, y=y, e=engine: Explainer(
                    w.model, X, y, engine=e, progress=False
                )
            )
            spent["predict", engine], _ = seconds(lambda e=explainer, X=X: e.predict(X))
            for name, call in calls(work.X.iloc[:count], n_rows=None).items():
                spent[name, engine], result = seconds(lambda c=call, e=explainer: c(e))
                spent[name, "`.plot()`"], _ = seconds(result.plot)
                spent[name, "`.to_html()`"], _ = seconds(lambda r=result: r.to_html(path))
            spent["report", engine], _ = seconds(
                lambda e=explainer, o=work.X.iloc[:count]: e.report(path, o)
            )
            for key, value in spent.items() if size is not None else ():
                times.setdefault(key, ["", ""])[size] = f"{value * 1000:,.0f}"
    columns = [*engines, "`.plot()`", "`.to_html()`"]
    names = dict.fromkeys(name for name, _ in times)
    print_table(
        [
            {"ms, usual / large": name} | {c: " / ".join(times.get((name, c), [])) for c in columns}
            for name in names
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:] or list(ENGINES), Path(folder, "page.html"))
