"""Nothing leaks, work has limits, and the process is left as it was."""

import copy
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import nbformat
import numpy as np
import pytest
from examples import Counting, every_method, normal_table
from nbclient import NotebookClient

from explainers import Explainer, write_report

PEOPLE = normal_table(200, "ab").assign(name=[f"secret{i % 50}" for i in range(200)])


def product(d):
    return d.a * d.b


class TestPrivacy:
    @pytest.mark.parametrize("dtype", [object, "category"])
    def test_a_result_about_one_input_holds_no_value_of_another(self, dtype, tmp_path):
        explainer = Explainer(product, PEOPLE.astype({"name": dtype}), PEOPLE.a)
        kinds = ("partial", "accumulated", "conditional", "apc", "apc_curve")
        for result in (
            *(explainer.model_profile(kind, variables="a") for kind in kinds),
            *(
                explainer.predict_parts(PEOPLE[:1], kind, variables="a")
                for kind in ("break_down", "shap")
            ),
            explainer.predict_profile(PEOPLE[:1], variables="a"),
            explainer.model_diagnostics(variables="a"),
        ):
            pickled = pickle.dumps(result)
            assert b"secret" not in pickled
            assert not any(value.tobytes() in pickled for value in PEOPLE.b.to_numpy())
            assert not re.search(r"secret\d", result.to_html(tmp_path / "page.html").read_text())

    def test_colouring_works_in_place_and_after_a_pickle_only_if_asked_for(self):
        explainer = Explainer(product, PEOPLE)
        result = explainer.model_profile(variables="a")
        expected = copy.deepcopy(result).plot(color_by="b").to_json()
        with pytest.raises(ValueError, match=r"keep_inputs=\['b'\]"):
            pickle.loads(pickle.dumps(result)).plot(color_by="b")
        pickled = pickle.dumps(explainer.model_profile(variables="a", keep_inputs="b"))
        assert pickle.loads(pickled).plot(color_by="b").to_json() == expected
        assert b"secret" not in pickled


@pytest.mark.filterwarnings("ignore:Column 'name' has never held")
def test_calls_from_several_threads_leave_the_warning_filters_alone():
    explainer = Explainer(lambda d: time.sleep(0.002) or d.a, PEOPLE)
    before, row = list(warnings.filters), {"a": 1, "b": 1, "name": "new"}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: explainer.predict_parts(row), range(40)))
    assert warnings.filters == before


def test_no_thread_outlives_a_call(monkeypatch):
    monkeypatch.setattr("explainers.engines.progress.DELAY_SECONDS", 0)
    before = set(threading.enumerate())
    every_method(Explainer(product, PEOPLE), PEOPLE[:2])
    assert set(threading.enumerate()) <= before


def test_printing_an_explainer_calls_no_model():
    model = Counting(product)
    explainer = Explainer(model, normal_table(5000, "ab"))
    model.sizes.clear()
    assert "(of 1,000 rows)" in repr(explainer)
    assert model.sizes == []


WIDE = normal_table(10_000, [f"x{i}" for i in range(100)])
POINTS = np.arange(1000.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.model_parts(n_repeats=10**7), "n_repeats=10000000 is not valid"),
        (
            lambda e: e.model_profile(variables=[("x0", "x1")], grid={"x0": POINTS, "x1": POINTS}),
            "limit is 100,000",
        ),
        (lambda e: e.predict_profile(WIDE, variables=list(WIDE)[:20]), "limit is 5,000,000"),
        (lambda e: e.predict_parts(WIDE, "break_down_interactions"), "limit is 5,000,000"),
        (lambda e: e.predict_parts(WIDE, keep_distributions=True), "limit is 5,000,000"),
        (lambda e: e.model_profile(n_curves=None, n_rows=None, grid_points=100), "Lower n_curves"),
        (lambda e: e.model_profile(variables="x0", grid_points=5000, support=True), "at most 500"),
        (lambda e: e.model_parts("interactions", max_candidates=5000), "max_candidates=5000"),
    ],
)
def test_work_past_a_limit_is_refused_before_the_model_is_called(call, message):
    model = Counting(lambda d: d.x0)
    explainer = Explainer(model, WIDE, WIDE.x0)
    model.sizes.clear()
    with pytest.raises(ValueError, match=message):
        call(explainer)
    assert model.sizes == []


@pytest.mark.parametrize(
    ("call", "option"),
    [
        (lambda e: e.model_profile(), {"kind": "nonsense"}),
        (lambda e: e.model_profile("apc"), {"kind": "bars"}),
        (lambda e: e.model_parts(), {"kind": "nonsense"}),
        (lambda e: e.predict_parts(PEOPLE[:1]), {"color_by": "a"}),
        (lambda e: e.predict_parts(PEOPLE[:1]), {"curves": True}),
    ],
)
def test_an_option_that_a_plot_does_not_have_is_refused(call, option, tmp_path):
    result = call(Explainer(product, PEOPLE, PEOPLE.a))
    for draw in (result.plot, lambda **o: write_report([result], tmp_path / "page.html", **o)):
        with pytest.raises(ValueError, match=f"option '{next(iter(option))}'"):
            draw(**option)


class TestWriting:
    @pytest.mark.parametrize("place", ["absent/page.html", "link.html", "/proc/page.html"])
    def test_a_report_that_cannot_be_written_fails_before_any_work(self, place, tmp_path):
        (tmp_path / "link.html").symlink_to(tmp_path / "absent" / "page.html")
        model = Counting(product)
        explainer = Explainer(model, PEOPLE)
        model.sizes.clear()
        with pytest.raises(OSError, match="folder"):
            explainer.report(tmp_path / place)
        assert model.sizes == []

    def test_a_pipe_is_written_to_and_stays_a_pipe(self, tmp_path):
        os.mkfifo(pipe := tmp_path / "pipe")
        with ThreadPoolExecutor(1) as pool:
            read = pool.submit(pipe.read_text, encoding="utf-8")
            Explainer(product, PEOPLE).predict_parts(PEOPLE[:1]).to_html(pipe)
            assert "Break-down" in read.result(30)
        assert pipe.is_fifo()


TREES = """
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from explainers import Explainer
import explainers.engines.trees.loading as loading
loading.LOADING_WORK = loading.COMPILING_WORK = 0
X = np.random.default_rng(0).normal(size=(100, 3))
model = RandomForestRegressor(3, random_state=0).fit(X, X[:, 0] * X[:, 1])
table = Explainer(model, X, engine="trees").predict_parts(X[0]).result
assert abs(table["cumulative"].iloc[-1] - model.predict(X[:1])[0]) < 1e-9
"""


def run(script, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", script],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


class TestNumba:
    def test_trees_work_without_the_compiler(self, tmp_path):
        run(
            TREES + "Explainer(model, X).predict_parts(X[0], 'shap')",
            tmp_path,
            NUMBA_DISABLE_JIT="1",
        )

    def test_trees_work_with_no_folder_for_the_cache(self, tmp_path):
        refusal = """
from numba.core import caching
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
"""
        check = "from explainers.engines.trees.kernels import sum_cases as k\n"
        run(refusal + TREES + check + "assert k.signatures and not k.stats.cache_path", tmp_path)

    def test_a_damaged_cache_is_built_again(self, tmp_path):
        run(TREES, tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
        damaged = [*tmp_path.rglob("*mark_left*.nbi"), *tmp_path.rglob("*sum_cases*.nbc")]
        for path in damaged:
            path.write_bytes(path.read_bytes()[:30])
        run(TREES, tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
        assert len(damaged) == 2
        assert all(path.stat().st_size > 30 for path in damaged)


@pytest.mark.parametrize("n_jobs", [None, 1])
def test_ctrl_c_stops_a_long_tree_shapley_long_before_its_end(n_jobs, tmp_path):
    script = f"""
import time, numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from explainers import Explainer
X = np.random.default_rng(0).normal(size=(4000, 12))
model = ExtraTreesRegressor(100, max_features=1).fit(X, X.prod(axis=1))
explainer = Explainer(model, X, n_jobs={n_jobs})
explainer.predict_parts(X[:1], "shap", n_rows=20)
print("ready", flush=True)
try:
    explainer.predict_parts(X[:2000], "shap")
except KeyboardInterrupt:
    print("stopped", flush=True)
"""
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as child:
        assert child.stdout.readline() == "ready\n"
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        # The whole call takes minutes; benchmarks/scale.py times the stop itself.
        assert child.communicate(timeout=10)[0] == "stopped\n"


class TestProgress:
    @pytest.mark.parametrize(
        "call",
        [
            lambda e, X: e.predict_parts(X[:20]),
            lambda e, X: e.predict_parts(X[:5], "break_down_interactions"),
            lambda e, X: e.predict_parts(X[:3], "shap", tolerance=0, max_rounds=4),
            lambda e, X: e.model_profile(),
            lambda e, X: e.model_profile(groups="a"),
            lambda e, X: e.model_profile("apc"),
            lambda e, X: e.model_parts("interactions", n_rows=100),
        ],
    )
    def test_the_share_shown_is_that_of_the_models_work(self, call, monkeypatch):
        monkeypatch.setattr("explainers.engines.black_box.CALL_ROWS", 2000)
        data, shown = normal_table(1000, "abcdefghij"), []

        def model(d):
            meter = sys.modules["explainers.engines.progress"]._meter.get()
            shown.append((len(d), meter and meter.done))
            return np.tanh(d.a * d.b * d.c)

        explainer = Explainer(model, data)
        shown.clear()
        call(explainer, data)
        sizes, shares = np.array(shown).T
        assert len(shares) > 20
        assert np.abs(shares - (np.cumsum(sizes) - sizes) / sizes.sum()).max() < 0.12

    def test_a_notebook_shows_the_share_and_the_time_left(self, tmp_path):
        cell = """
import time, numpy as np, explainers
from explainers.engines import black_box, progress
progress.DELAY_SECONDS, black_box.CALL_ROWS = 0.1, 5000
X = np.random.default_rng(0).normal(size=(1000, 2))
_ = explainers.Explainer(lambda rows: time.sleep(0.05) or rows[:, 0], X).model_profile()
"""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
        NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
        text = "".join(output["text"] for output in notebook.cells[0].outputs)
        shares = [
            int(share) for share in re.findall(r"partial: +(\d+)%\|.*?\| \d\d:\d\d<\d\d:\d\d", text)
        ]
        assert shares == sorted(shares)
        assert len({share for share in shares if 0 < share < 100}) >= 3
