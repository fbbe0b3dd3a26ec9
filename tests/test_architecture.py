import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "cross_validation",
    "comparison",
    "explainer",
    "verbs",
    "verb_options",
    "widget",
    "report",
    "strategies",
    "core",
]
LAYERS += ["engines", "results", "plots", "stats", "model", "data"]
MODEL_LIBRARIES = {"statsmodels", "patsy", "xgboost", "lightgbm", "catboost"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_imports_point_down_the_layers():
    for path in set(ROOT.glob("explainers/**/*.py")) - {ROOT / "explainers/__init__.py"}:
        layer = LAYERS.index(path.relative_to(ROOT).with_suffix("").parts[1])
        for package, *inside in (name.split(".") for name in imports(path)):
            assert package not in {*MODEL_LIBRARIES, "explainers_adapters", "adapters"}, path
            assert package != "explainers" or LAYERS.index(inside[0]) >= layer, path


def test_adapters_import_only_the_public_contract():
    used = {name for path in ROOT.glob("adapters/**/*.py") for name in imports(path)}
    assert {name for name in used if name.startswith("explainers")} == {"explainers.model"}


def test_wrapping_a_function_loads_no_heavy_library(tmp_path):
    script = """
import sys
from explainers import Explainer
Explainer(lambda rows: rows[:, 0], [[1.0], [2.0]]).predict_parts([1])
print(*{name.partition(".")[0] for name in sys.modules})
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not set(run.stdout.split()) & {
        *MODEL_LIBRARIES,
        "sklearn",
        "scipy",
        "numba",
        "plotly",
        "jinja2",
    }
