"""One job, done by us and by a peer on the same rows and grids, with the answers compared."""

import signal
from contextlib import contextmanager
from copy import copy
from statistics import median
from typing import NamedTuple

import dalex
import numpy as np
import pandas as pd
import shap
import woodelf
import woodelf.pdp
from sklearn.inspection import partial_dependence
from threadpoolctl import threadpool_limits
from workloads import seconds

from explainers import Explainer

INTERACTIONS = "break_down_interactions"
#: A peer that needs longer is stopped, and counted at this time.
PATIENCE = 20
REPEATS = 9


def agree(ours, theirs):
    """Peers and models compute in float32 here and there, so five digits is agreement."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * max(1, np.abs(theirs).max()))


def typical(call, budget=2.0):
    """Time `call(0)`, `call(1)`, ... within a budget; return the median and the first answer."""
    spent, answer = seconds(lambda: call(0))
    times = [spent]
    while sum(times) + times[-1] < budget and len(times) < REPEATS:
        times.append(seconds(lambda: call(len(times)))[0])
    return median(times), answer


@contextmanager
def limited():
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(PATIENCE)
    try:
        yield
    finally:
        signal.alarm(0)


class Timed:
    """A model behind a function, which adds up the time that is spent inside it."""

    def __init__(self, work):
        self.work, self.inside = work, 0.0

    def __call__(self, frame):
        spent, answer = seconds(lambda: self.work.predict(frame))
        self.inside += spent
        return answer


class Outcome(NamedTuple):
    ours: float
    peers: dict
    outside: float | None = None  # the share of our time that is not an opaque model's


def our_time_of(explainer, call):
    """Return `typical`, and the share of that time which an opaque model does not take."""
    if not isinstance(explainer.model, Timed):
        return *typical(call), None
    explainer.model.inside = 0.0
    total, timed = seconds(lambda: typical(call))
    return *timed, 1 - explainer.model.inside / total


def explainers_of(work, n_rows, opaque):
    rows = work.rows(n_rows)
    ours = Explainer(Timed(work) if opaque else work.model, rows, progress=False)
    theirs = dalex.Explainer(
        work.model, rows, predict_function=lambda _, d: work.predict(d), verbose=False
    )
    ours.predict_parts(rows.iloc[-1])
    return rows, ours, theirs


def break_down(work, kind, opaque=False):
    with threadpool_limits(1 if opaque else None):
        rows, ours, theirs = explainers_of(work, 10_000, opaque)
        complete = rows.dropna()
        asked = [complete.iloc[[i]] for i in range(REPEATS)]
        # dalex tries every pair, so we do too.
        options = {"max_candidates": rows.shape[1]} if kind == INTERACTIONS else {}
        our_time, _, outside = our_time_of(
            ours, lambda i: ours.predict_parts(asked[i], kind, **options)
        )
        their_time, answer = typical(lambda i: theirs.predict_parts(asked[i], type=kind))
    # dalex ranks by signed effect, so the numbers are compared along its path.
    steps = answer.result.iloc[1:-1]
    order = [tuple(name.split(":")) for name in steps["variable_name"]]
    agree(ours.predict_parts(asked[0], order=order).result["cumulative"], steps["cumulative"])
    return Outcome(our_time, {"dalex": their_time}, outside)


def grids_of(explainer):
    table = explainer.model_profile(n_curves=0).result.dropna(subset="value")
    return {
        name: np.array(list(rows["value"])) for name, rows in table.groupby("variable", sort=False)
    }


def partial(work, opaque=False, with_sklearn=False):
    with threadpool_limits(1 if opaque else None):
        rows, ours, theirs = explainers_of(work, 1000, opaque)
        grids = grids_of(ours)
        our_time, answer, outside = our_time_of(ours, lambda _: ours.model_profile(grid=grids))
        numbers = list(rows.select_dtypes("number"))
        kinds = {
            "numerical": numbers,
            "categorical": [name for name in rows if name not in numbers],
        }

        def with_dalex():
            return pd.concat(
                theirs.model_profile(
                    N=None,
                    variable_type=kind,
                    variables=names,
                    variable_splits={name: grids[name] for name in names},
                    center=False,
                    verbose=False,
                ).result
                for kind, names in kinds.items()
                if names
            )

        times = {}
        times["dalex"], table = seconds(with_dalex)
    estimates = answer.result.set_index(["variable", "value"])["estimate"].to_dict()
    agree(
        [estimates[key] for key in zip(table["_vname_"], table["_x_"], strict=True)],
        table["_yhat_"],
    )
    if with_sklearn:
        floats = rows.astype(dict.fromkeys(numbers, float))

        def brute(name):
            options = {"custom_values": {name: grids[name]}, "method": "brute"}
            return partial_dependence(work.model, floats, [name], **options)["average"][0]

        times["sklearn"], curves = seconds(lambda: [brute(name) for name in grids])
        agree(answer.result["estimate"], np.concatenate(curves))
    return Outcome(our_time, times, outside)


def on_the_margin(work):
    """Return the bare trees, their own columns, and an explainer of their sum."""
    model, rows = work.model, work.rows(2000)
    if hasattr(model, "steps"):
        model, rows = copy(model[-1]), pd.DataFrame(model[0].transform(rows)).add_prefix("x")
        # On all 100 unpruned trees, the peers need many minutes.
        model.estimators_, model.n_estimators = model.estimators_[:5], 5
    # Most of the models round their inputs to float32 before comparing, and the peers do not.
    rows = rows.astype(np.float32).astype(float)
    scale = "response" if hasattr(model, "estimators_") else "link"
    explainer = Explainer(model, rows[:1000], scale=scale, progress=False)
    explainer.predict_parts(rows.iloc[-1], "shap")
    return model, rows, explainer


def woodelf_sign(model):
    """Of a classification forest, woodelf explains the first class and we the second."""
    return -1 if hasattr(model, "estimators_") and hasattr(model, "classes_") else 1


def partial_on_margin(work):
    model, rows, ours = on_the_margin(work)
    rows = rows[:1000]
    grids = {name: grid.astype(np.float32).astype(float) for name, grid in grids_of(ours).items()}
    points = pd.DataFrame(
        {name: np.resize(grids[name], max(map(len, grids.values()))) for name in rows}
    )
    our_time, answer = typical(lambda _: ours.model_profile(grid=grids, n_curves=0))
    times = []
    for deep in (False, True):
        try:
            with limited():
                options = {"use_woodelfhd": deep, "verbose": False}
                spent, curves = seconds(
                    lambda o=options: woodelf.pdp.woodelf_fast_pdp(model, points, rows, **o)
                )
        except (TimeoutError, MemoryError):
            continue
        times.append(spent)
        for name, own in answer.result.groupby("variable"):
            theirs = np.asarray(curves.get(name, np.zeros(len(points))))[: len(own)]
            change = (own["estimate"] - own["estimate"].iloc[0]).to_numpy()
            if np.abs(change - woodelf_sign(model) * (theirs - theirs[0])).max() > 2e-5:
                # woodelf is off for some XGBoost models, so the model itself decides.
                agree(
                    own["estimate"],
                    [ours.predict(rows.assign(**{name: x})).mean() for x in grids[name]],
                )
    return Outcome(our_time, {"woodelf": min(times, default=PATIENCE)})


def exact_shapley(work):
    model, rows, ours = on_the_margin(work)
    background, asked = rows[:1000], rows[1000:].reset_index(drop=True)
    our_time, answer = typical(lambda _: ours.predict_parts(asked, "shap"))
    values = answer.result.pivot(index="observation", columns="variable", values="contribution")[
        list(rows)
    ]
    masker = shap.maskers.Independent(background, max_samples=1000)
    peer = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
    # shap's time is in proportion to the observations, so a tenth of them is timed.
    spent, theirs = seconds(lambda: peer.shap_values(asked[:100], check_additivity=False))
    times = {"shap": 10 * spent}
    answers = {"shap": theirs[..., 1] if theirs.ndim == 3 else theirs}
    try:
        with limited():
            peer = woodelf.WoodelfExplainer(model, background)
            times["woodelf"], answers["woodelf"] = seconds(
                lambda: woodelf_sign(model) * peer.shap_values(asked, verbose=False)
            )
    except (TimeoutError, MemoryError):
        times["woodelf"] = PATIENCE
    agree(values.sum(axis=1), ours.predict(asked) - ours.predict(background).mean())
    gaps = {
        name: np.abs(values.to_numpy()[: len(own)] - own).max() for name, own in answers.items()
    }
    # The peers do not always agree with each other, so a gap is shown and does not stop the run.
    if max(gaps.values()) > 2e-5:
        print("  Largest gaps to our values:", {name: f"{gap:.1g}" for name, gap in gaps.items()})
    return Outcome(our_time, times)
