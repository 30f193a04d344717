import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symglm


def frame(ran):
    return pd.read_csv(io.StringIO(ran.out), dtype={"id": str})


def test_every_format_and_chunk_size_gives_the_models_predictions(cli, table, model):
    expected = pd.DataFrame({"id": table.id, "mean": model.predict(table)})
    table.to_parquet("data.parquet")
    readers = {
        "out.csv": lambda path: pd.read_csv(path, dtype={"id": str}),
        "out.tsv": lambda path: pd.read_csv(path, dtype={"id": str}, sep="\t"),
        "out.parquet": pd.read_parquet,
    }
    for data in ("data.csv", "data.csv --chunk-rows 33", "data.parquet --chunk-rows 64"):
        line = f"predict model.json {data} --keep id"
        found = [frame(cli(line)), pd.DataFrame(cli(f"{line} --json").json)]
        for name, read in readers.items():
            assert cli(f"{line} --out {name} --json").json["rows"] == 200
            found.append(read(name))
        for result in found:
            pd.testing.assert_frame_equal(result, expected, rtol=1e-12, check_dtype=False)


def test_kinds_intervals_and_another_offset(cli, table, model):
    found = frame(cli("predict model.json data.csv --kind link --kind parameters --interval 0.9 --offset 0"))
    assert list(found) == ["row", "link", "lam", "mean", "se", "low", "high"]
    np.testing.assert_allclose(found[["mean", "se", "low", "high"]].T, model.predict_interval(table, 0.9, offset=0))
    np.testing.assert_allclose(np.exp(found.link), found.lam)


@pytest.mark.parametrize("chunks", ["", "--chunk-rows 2"])
def test_missing_rows_keep_their_places(cli, table, model, chunks):
    holes = [0, 4, 5, 6, 7, 11]
    new = table[:12].copy()
    new.loc[holes[:-1], "x"], new.loc[holes[-1], "region"] = np.nan, None
    new.to_csv("new.csv", index=False)
    assert "--missing empty" in cli(f"predict model.json new.csv {chunks}", 4).err
    found = frame(cli(f"predict model.json new.csv --missing empty --interval 0.9 {chunks}"))
    expected = model.predict(table[:12])
    expected[holes] = np.nan
    assert found.row.tolist() == list(range(12))
    np.testing.assert_allclose(found["mean"], expected)


def test_classes_are_named_and_inert_in_csv(cli, table):
    table.assign(**{"class": "@SUM(A1)", "-note": "-1.5"}).to_csv("data.csv", index=False)
    model = symglm.glm("plan ~ x", table, "categorical")
    model.save("model.json")
    found = frame(cli("predict model.json data.csv --keep plan --keep class --keep=-note"))
    assert list(found)[:4] == ["plan", "class", "'-note", "predicted_class"]
    assert (set(found.plan), set(found["class"]), set(found["'-note"])) == (
        {"'=1+1", "basic", "plus"},
        {"'@SUM(A1)"},
        {-1.5},
    )
    assert found.predicted_class.str.lstrip("'").tolist() == model.predict(table, "class").tolist()
    np.testing.assert_allclose(found[[f"probability_{name}" for name in model.classes]], model.predict(table))
    cli("predict model.json data.csv --keep-all --out out.parquet")
    assert pd.read_parquet("out.parquet").plan.tolist() == table.plan.tolist()


def test_a_vector_response(cli, table):
    model = symglm.glm("a + b + c ~ x", table, "multinomial")
    model.save("model.json")
    table[["x"]].to_csv("new.csv", index=False)
    assert "--fixed n=..." in cli("predict model.json new.csv", 4).err
    found = frame(cli("predict model.json new.csv --fixed n=1 --kind mean --kind link"))
    assert list(found) == ["row", "mean_a", "mean_b", "mean_c", "link_b", "link_c"]
    np.testing.assert_allclose(found.iloc[:, 1:4], model.predict(table) / 9)


def test_new_files_are_read_as_the_fitted_ones_were(cli):
    Path("data.csv").write_text("y;x\n3;1,5\n5;2,5\n8;4\n")
    cli('fit data.csv "y ~ x" --decimal , --out model.json')
    np.testing.assert_allclose(frame(cli("predict model.json data.csv"))["mean"], [3, 5, 8])


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_late_error_names_its_row_and_leaves_the_old_output(cli, table, model, out):
    table.assign(region=table.region.mask(table.index == 150, "mars")).to_csv("new.csv", index=False)
    Path(out).write_text("old")
    assert "'mars' in row 150" in cli(f"predict model.json new.csv --chunk-rows 40 --out {out}", 4).err
    assert Path(out).read_text() == "old"


@pytest.mark.parametrize(("family", "y", "intercept"), [("gamma", "cost", False), ("categorical", "plan", True)])
def test_a_model_of_arrays_finds_its_columns_by_name(cli, table, family, y, intercept):
    table.assign(x0=table.w, x1=table.t).to_csv("data.csv", index=False)
    for X in (table[["w", "t"]], table[["w", "t"]].to_numpy()):
        model = symglm.fit(X, table[y], family, intercept=intercept)
        model.save("model.json")
        found = frame(cli("predict model.json data.csv --kind mean"))
        np.testing.assert_allclose(found.iloc[:, 1:].squeeze(), model.predict(X))
        np.testing.assert_allclose(model.predict("data.csv"), model.predict(X))


def test_errors(cli, table, model):
    Path("empty.csv").write_text("x,region,t\n")
    assert "no rows" in cli("predict model.json empty.csv", 4).err
    assert "not a symglm model" in cli("predict data.csv model.json", 3).err
    assert "absent.json" in cli("predict absent.json data.csv", 6).err
    assert ".parquet" in cli("predict model.json data.csv --out out.xlsx", 2).err
    assert "--kind mean" in cli("predict model.json data.csv --kind class", 3).err
    assert "0.95" in cli("predict model.json data.csv --interval 95", 2).err


def test_export(cli, table, model):
    cli("export model.json --out scorer.py")
    np.testing.assert_allclose(runpy.run_path("scorer.py")["predict"](table), model.predict(table))
