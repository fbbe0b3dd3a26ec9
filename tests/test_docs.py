"""The manual's examples and the notebooks run as written."""

import inspect
import re
import runpy

import nbformat
import pytest
from manual import PAGES, ROOT, examples_in, text_of
from nbclient import NotebookClient

import explainers


def our_side_of_the_mapping(page):
    """Return the second cell of each row in the first table of a page "Coming from ..."."""
    if not page.name.startswith("from-"):
        return []
    table = re.search(r"(?:^\|.*\n)+", text_of(page), re.M)[0]
    return [line.split("|")[2].strip() for line in table.splitlines()[2:]]


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_and_mapped_calls_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("explainers.model.registry._registered", {})
    code = [code for code, _ in examples_in(page)]
    for cell in our_side_of_the_mapping(page):
        calls = re.findall(r"`(.+?)`", cell)
        assert calls or cell.startswith(("None", "Not needed")), cell
        code += calls
    script = tmp_path / "example.py"
    script.write_text("\n".join(code), encoding="utf-8")
    runpy.run_path(str(script))


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("tests/released/*/examples/*.txt")), ids=lambda path: path.stem
)
def test_the_examples_of_released_docs_run_unchanged(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("explainers.model.registry._registered", {})
    runpy.run_path(str(script))


def test_each_method_has_a_picture_and_each_picture_an_example():
    drawn = {picture: code for page in PAGES for code, picture in examples_in(page) if picture}
    assert set(drawn) == {f"pictures/{path.name}" for path in ROOT.glob("docs/pictures/*")}

    shown = set()
    for method, arguments in re.findall(r"(?=\.(\w+)\(([^)]*))", "".join(drawn.values())):
        named = re.match(r'(?:[\w\[:\]]+, )?"(\w+)"', arguments)
        shown.add((method, named and named[1]))
    for name in explainers.__all__:
        strategy = getattr(explainers, name)
        if "type" in vars(strategy):
            signature = inspect.signature(getattr(explainers.Explainer, strategy.method))
            choice = signature.parameters.get("type")
            is_default = choice is None or choice.default == strategy.type
            assert (strategy.method, None if is_default else strategy.type) in shown, name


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
