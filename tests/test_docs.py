"""The manual's examples and the notebooks run as written."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import explainers
from explainers.plots import Style

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("explainers.model.registry._registered", {})
    script = tmp_path / "example.py"
    script.write_text("\n".join(examples_in(page)), encoding="utf-8")
    runpy.run_path(str(script))


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("tests/released/*/examples/*.txt")), ids=lambda path: path.stem
)
def test_the_examples_of_released_docs_run_unchanged(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("explainers.model.registry._registered", {})
    runpy.run_path(str(script))


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_manual_names_every_public_name_and_option():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    public = [getattr(explainers, name) for name in explainers.__all__]
    options = {name for item in (*public, Style) for name in getattr(item, "model_fields", ())}
    assert not {name for name in (*explainers.__all__, *options) if f"`{name}" not in manual}


def test_the_quickstart_writes_its_pages(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "notebooks/quickstart.py"))
    assert "probability of 'good'" in capsys.readouterr().out
    assert "Are groups treated alike?" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "interactions.html").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_runs_without_warnings(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("application/vnd.plotly.v1+json" in output.get("data", {}) for output in outputs)
    assert not [output["text"] for output in outputs if "Warning" in output.get("text", "")]
