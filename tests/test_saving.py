"""Results are kept whole: as JSON, as plain tables and as images."""

import datetime as dt
import enum
import json
import os
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_results import FOLDER, SIZES, cost, every_result, orders

import explainers
from explainers import Explainer, ProfileResult, Result, load

NAMES = sorted(path.stem for path in FOLDER.glob("version-1/*.json"))
PARIS = ZoneInfo("Europe/Paris")


@pytest.fixture(scope="module")
def results():
    return every_result()


def assert_same_table(loaded, original):
    pd.testing.assert_frame_equal(loaded, original, check_exact=True, check_index_type="equiv")
    for name in original.select_dtypes(object, exclude="string"):
        # Equality alone takes 1 for 1.0 or True, and one moment for itself in another zone.
        assert list(map(shown, loaded[name])) == list(map(shown, original[name])), name


def shown(cell):
    if isinstance(cell, tuple):
        return tuple(map(shown, cell))
    return isinstance(cell, str), str(cell)


def holding(results, table):
    return Result({"result": table}, results["apc"].info)


@pytest.mark.parametrize("name", NAMES)
class TestEveryResult:
    def test_it_loads_with_the_same_class_tables_info_and_figure(self, results, name, tmp_path):
        original = results[name]
        loaded = load(original.save(tmp_path / "result.json"))
        assert type(loaded) is type(original)
        assert loaded.info == original.info
        assert list(loaded._tables) == list(original._tables)
        for table in set(original._tables) - {"inputs"}:
            assert_same_table(loaded.table(table), original.table(table))
        assert loaded.plot().to_json() == original.plot().to_json()
        assert repr(loaded) == repr(original)

    def test_its_tables_go_to_parquet_csv_and_excel(self, results, name, tmp_path):
        for table in results[name].tables().values():
            assert object not in [dtype for dtype in table.dtypes if pd.__version__ >= "3"]
            table.to_parquet(tmp_path / "t.parquet")
            pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), table)
            table.to_csv(tmp_path / "t.csv", index=False)
            numbers = list(table.select_dtypes("float"))
            read = pd.read_csv(tmp_path / "t.csv")
            np.testing.assert_allclose(read[numbers], table[numbers], rtol=1e-12)
            table.head(30).to_excel(tmp_path / "t.xlsx")

    def test_its_file_of_format_1_opens_and_plots(self, name):
        path = FOLDER / "version-1" / f"{name}.json"
        loaded, written = load(path), json.loads(path.read_text())
        assert type(loaded).__name__ == written["classes"][0]
        assert loaded.plot().data
        assert loaded.tables()
        for table, content in written["tables"].items():
            assert list(loaded.table(table)) == [column["name"] for column in content["columns"]]
            for column in (own for own in content["columns"] if own["dtype"] == "float64"):
                expected = list(map(float, column["values"]))
                np.testing.assert_array_equal(loaded.table(table)[column["name"]], expected)


def test_every_type_and_exported_class_has_a_kept_file(results):
    assert sorted(results) == NAMES
    exported = [getattr(explainers, name) for name in explainers.__all__]
    assert {item.type for item in exported if "type" in vars(item)} <= set(NAMES)
    classes = {item for item in exported if isinstance(item, type) and issubclass(item, Result)}
    assert classes - {Result} == set(map(type, results.values()))


def test_a_kept_file_still_holds_the_dates_levels_and_predictions_that_were_saved():
    data, profile = orders(), load(FOLDER / "version-1" / "partial.json")
    rows = profile.result.set_index("variable")
    assert list(rows["value"]["size"]) == SIZES
    assert list(map(str, rows["value"]["placed"])) == list(map(str, data.placed[:5]))
    assert rows["estimate"]["gift"].iloc[1] == pytest.approx(cost(data.assign(gift=True)).mean())
    assert profile.plot(color_by="size").data


def test_plain_tables_keep_every_digit_and_give_tuples_as_text(results):
    tables = results["ceteris_paribus"].tables()
    values = tables["result"].set_index("variable")["value"]
    assert list(tables) == ["result"]
    assert str(37 / 3) in list(values["price"].dropna())
    assert values["placed"].iloc[0] == "2024-03-29T00:00:00+01:00"
    assert list(results["partial"].tables()) == ["result", "curves"]
    assert "gift, price" in list(results["break_down_interactions"].tables()["effects"]["members"])
    numbers = Explainer(cost, orders()).model_profile(variables="price", grid={"price": [1, 2.5]})
    assert numbers.tables()["result"]["value"].to_numpy().tolist() == [1.0, 2.5]


def test_a_file_holds_only_the_inputs_that_were_asked_for(tmp_path):
    data = pd.DataFrame({"x": [1.0, 2, 3], "name": pd.Categorical(["Ada", "Bo", "Cy"])})
    explainer = Explainer(lambda rows: rows.x, data)
    path = explainer.model_profile(variables="x").save(tmp_path / "profile.json")
    assert "Ada" not in path.read_text()
    with pytest.raises(ValueError, match="keep_inputs"):
        load(path).plot(color_by="name")
    with pytest.raises(ValueError, match="must list the variables"):
        explainer.model_profile(keep_inputs=True)
    kept = explainer.model_profile(variables="x", keep_inputs="name")
    figure = load(kept.save(path)).plot(color_by="name")
    assert figure.to_json() == kept.plot(color_by="name").to_json()


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([0.1 + 0.2, np.nan, np.inf, -np.inf, -0.0, 5e-324]),
        pd.Series([0.1, np.nan], dtype="float32"),
        pd.Series([2**64 - 1, 0], dtype="uint64"),
        pd.Series([2**62 + 1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series(["nan", None, "", "é\U0001f600"]),
        pd.Series(["a", None], dtype="string"),
        pd.Series([1, None], dtype="int32[pyarrow]"),
        pd.Series(["a", None], dtype="utf8[pyarrow]"),
        pd.Series([dt.date(1500, 1, 1), None]),
        pd.Series(pd.Categorical(["b", None], ["z", "b", "a"], ordered=True)),
        pd.Series(pd.cut([1.5, 7], [0, 2, 9])),
        pd.Series(["2024-01-01 00:00:00.000000001", None], dtype="datetime64[ns]"),
        pd.Series(["9999-12-31", None], dtype="datetime64[s]"),
        pd.Series(pd.date_range("2024-10-27", periods=5, freq="h", tz=PARIS)),
        pd.Series(pd.to_datetime(["2024-01-01 10:00+05:30", None])),
        pd.Series(pd.to_datetime(["2024-01-01"], utc=True)),
        pd.Series(pd.to_timedelta(["1 day 1ns", None])),
        pd.Series(pd.period_range("2024Q1", periods=2, freq="Q")),
        pd.Series([], dtype=float),
        pd.Series([1, 1.0, True, "1", None, np.nan, pd.NA, pd.NaT, 10**30, ("a", 1)]),
        pd.Series([Decimal("1.10"), UUID(int=5), b"\xff", 1j, np.float32(0.1), ["list", 1]]),
        pd.Series([dt.date(1, 1, 1), dt.time(1, 2), dt.timedelta(-1, 5), pd.Period("2024-02")]),
        pd.Series([dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1), {"a": {1}}]),
        pd.Series([dt.datetime(2024, 7, 1, tzinfo=dateutil.tz.gettz("Asia/Tokyo")), "text"]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_column_keeps_its_dtype_and_exact_values(results, column, tmp_path):
    table = pd.DataFrame({"value": column}).set_axis(np.arange(len(column)) * 2 + 1)
    path = holding(results, table).save(tmp_path / "result.json")
    assert_same_table(load(path).result, table if len(table) else table.reset_index(drop=True))
    json.loads(path.read_text(), parse_constant=pytest.fail)
    plain = load(path).tables()["result"]
    plain.to_parquet(tmp_path / "t.parquet")
    assert list(plain["value"].isna()) == list(column.isna())


CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes()


@given(st.lists(st.recursive(CELLS, lambda x: st.tuples(x, x), max_leaves=4), min_size=1))
def test_any_mix_of_values_comes_back_as_it_was(results, tmp_path, cells):
    table = pd.DataFrame({"value": pd.Series(cells, dtype=object)})
    loaded = load(holding(results, table).save(tmp_path / "result.json"))
    assert repr(list(loaded.result["value"])) == repr(cells)


def test_a_level_of_a_users_own_class_is_saved_as_the_text_that_its_plot_shows(tmp_path):
    levels = enum.Enum("Plan", ["free", "paid"])
    explainer = Explainer(
        lambda d: 1.0 * (d.plan == levels.paid), pd.DataFrame({"plan": list(levels)})
    )
    profile = explainer.model_profile()
    loaded = load(profile.save(tmp_path / "plans.json"))
    assert list(loaded.result["value"]) == ["Plan.free", "Plan.paid"]
    assert loaded.plot().to_json() == profile.plot().to_json()


def test_row_labels_of_a_users_table_become_columns_and_twin_columns_are_refused(results):
    table = results["permutation"].result
    means = table.groupby(["label", "variable"])[["importance"]].mean()
    tables = Result({"result": table, "means": means}, results["permutation"].info).tables()
    assert list(tables["means"]) == ["label", "variable", "importance"]
    with pytest.raises(ValueError, match="two columns of the same name"):
        holding(results, pd.concat([table, table["std"]], axis=1))


def test_results_of_unrelated_classes_are_not_overlaid(results):
    parts = results["permutation"]._tables, results["permutation"].info
    first, second = (type(name, (Result,), {})(*parts) for name in ("Reach", "Swing"))
    with pytest.raises(ValueError, match="Cannot overlay Swing results on Reach results"):
        first.plot(second)


class Banded(ProfileResult):
    pass


def test_a_users_class_comes_back_and_where_it_is_unknown_its_base_does(results, tmp_path):
    profile = results["conditional"]
    path = Banded(profile._tables, profile.info).save(tmp_path / "banded.json")
    assert type(load(path)) is Banded
    script = (
        "import sys, explainers; result = explainers.load(sys.argv[1]); result.plot(); "
        "print(type(result).__name__, 'sklearn' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert run.stdout == "ProfileResult False\n"
    assert "Banded is not defined" in run.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "Upgrade"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text[:15], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: '{"format": "table", "tables": {}}', "not a saved result"),
        (lambda text: "[1, 2]", "not a saved result"),
        (lambda text: "label,type\n", "not a saved result"),
        (lambda text: text.replace('["tuple"', '["eval"'), "damaged"),
        (lambda text: text.replace('"values":["cost",', '"values":[', 1), "damaged"),
        (lambda text: text.replace('"result":{', '"other":{'), "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(change, message, tmp_path):
    path = tmp_path / "result.json"
    path.write_text(change((FOLDER / "version-1" / "shap.json").read_text()))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_failed_save_leaves_the_old_file_whole(results, tmp_path, monkeypatch):
    path = results["shap"].save(tmp_path / "result.json")
    before = path.read_bytes()

    def half_written(self, content, **_):
        with self.open("wb") as file:
            file.write(b"{")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half_written)
    monkeypatch.setattr(Path, "write_text", half_written)
    with pytest.raises(OSError, match="No space"):
        results["apc"].save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="no Chromium")
@pytest.mark.parametrize(
    ("suffix", "start"), [("PNG", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")]
)
def test_an_image_has_the_format_that_its_suffix_names(results, suffix, start, tmp_path):
    image = results["apc"].to_image(tmp_path / f"apc.{suffix}", title="From $5 to $9").read_bytes()
    assert image.startswith(start)
    assert suffix != "svg" or b">From $5 to $9<" in image


def test_an_image_of_an_unknown_format_or_without_kaleido_is_refused(
    results, tmp_path, monkeypatch
):
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        results["apc"].to_image(tmp_path / "apc.gif")
    monkeypatch.setitem(sys.modules, "kaleido", None)
    with pytest.raises(ImportError, match=r"explainers\[images\]"):
        results["apc"].to_image(tmp_path / "apc.png")
