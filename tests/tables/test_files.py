import gzip

import numpy as np
import pandas as pd
import pytest

import symglm
from symglm import DataError
from symglm.kernels.loading import kernel_for
from symglm.tables import encode_table
from symglm.tables.files import FileTable
from symglm.tables.options import ReadOptions

CLEAN = """claims,âge moyen,region,code,income
1,30.5,NA,007,1200
0,41.25,Zürich,012,980
3,52.5,NA,110,15300
2,23.75,north east,007,2250
"""
FORMULA = "claims ~ `âge moyen` + region + code + income"
NAMES = ["Intercept", "âge moyen", "region[T.Zürich]", "region[T.north east]", "code[T.012]", "code[T.110]", "income"]
COLUMNS = [
    [1, 30.5, 0, 0, 0, 0, 1200],
    [1, 41.25, 1, 0, 1, 0, 980],
    [1, 52.5, 0, 0, 0, 1, 15300],
    [1, 23.75, 0, 1, 0, 0, 2250],
]
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


def encode(path, formula=FORMULA, family="poisson", missing="error", **options):
    return encode_table(formula, path, kernel_for(family, None), missing=missing, read_options=options)


def columns(design):
    return np.vstack(list(design.map(lambda block: block.matrices[0].to_array()))).tolist()


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


SAME = {
    "clean": (CLEAN, {}),
    "semicolons": (SEMICOLONS, {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), {}),
    "quoted": ('"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"', {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "blank rows": (CLEAN.replace("980\n", "980\n\n  \n,,,,\n") + "\n,,,,\n", {}),
    "title": ("claims\n\n" + CLEAN, {}),
    "title of two lines": ('"Claims\r\nin 2024",,,,\r\n\r\n\r\n' + CLEAN.replace("\n", "\r\n"), {}),
    "title with another line end": ("Report\r\n" + CLEAN, {}),
    "title with quotes": ('"Final" report\n' + CLEAN, {}),
    "quotes after spaces": (CLEAN.replace("Zürich", '  "Zürich"'), {}),
    "invisible ends": ("\ufeff\ufeff" + CLEAN.replace("NA", "NA\u200b", 1) + "\x1a", {}),
    "padded title": ("Report,,,,\n,,,,\n" + CLEAN, {}),
    "title with commas": ("Claims, by region, 2024\nsep=;\n" + COMMAS, {"decimal": ","}),
    "ending delimiters": (CLEAN.replace("0\n", "0,\n"), {}),
    "capitals": (CLEAN.replace("claims", "CLAIMS"), {}),
    "decomposed accents": (CLEAN.replace("ü", "u\u0308").replace("â", "a\u0302"), {}),
    "decimal commas": (COMMAS, {"decimal": ","}),
    "thousands points": (COMMAS.replace("15300", "15.300"), {"thousands": "."}),
    "thousands commas": (CLEAN.replace("15300", '"15,300"'), {"thousands": ","}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "colons": (CLEAN.replace(",", ":"), {"delimiter": ":"}),
    "streamed": ("Report\nof claims\n" + CLEAN, {"chunk_rows": 4}),
}


@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_files_as_people_save_them(write, content, options):
    design = encode(write(content), **options).design
    assert design.layout.names == NAMES
    assert columns(design) == COLUMNS


REFUSED = {
    "decimal commas": (COMMAS, "'30,5' in row 0.*'decimal': ','"),
    "one comma": (CLEAN.replace("52.5", '"52,5"'), "'52,5' in row 2"),
    "unquoted comma": (CLEAN.replace("52.5", "52,5"), "line 4 has more than the 5 fields"),
    "short row": (CLEAN.replace("52.5,", ""), "line 4 has fewer than the 5 fields"),
    "open quote": (CLEAN.replace("\n3,", '\n"3,'), "line 4 has a quote that is not closed"),
    "comma in place of an ending delimiter": (CLEAN.replace("0\n", "0,\n", 3).replace("2250", "22,50"), "more"),
    "thousands commas": (CLEAN.replace("15300", '"15,300"'), "'thousands': ','"),
    "doubtful points": (SEMICOLONS.replace("1200", "1.200").replace("15300", "15.300").replace("2250", "225"), "could"),
    "n/a": (CLEAN.replace("980", "n/a"), "'income' is missing in row 1.*without the header"),
    "question mark": (CLEAN.replace("980", "?"), "'\\?' in row 1.*na_values"),
    "currency": (CLEAN.replace("980", "$980"), "'\\$980' in row 1"),
    "case": (CLEAN.replace("north east", "zürich"), "both 'Zürich' and 'zürich'"),
    "encoding": (CLEAN.encode("cp1252"), "'encoding'"),
    "repeated column": (CLEAN.replace("income", "income,income").replace("0\n", "0,1\n"), "more than one column"),
    "lost column": (CLEAN.replace("region", "area"), "no column 'region'"),
    "unknown delimiter": (CLEAN.replace(",", ":"), "one field.*delimiter"),
    "header only": (CLEAN.splitlines()[0], "no rows"),
    "empty": ("", "is empty"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_what_is_ambiguous_is_named(write, content, message):
    with pytest.raises(DataError, match=message):
        encode(write(content))


@pytest.mark.parametrize("late", ["\n  \n", "\r\n"])
def test_a_late_untidy_line_loses_and_repeats_no_row(write, late):
    rows = [f"{row % 7},{row}\n" for row in range(200_000)]
    rows[-2] = rows[-2].replace("\n", late)
    files = FileTable(write("y,x\n" + "".join(rows), "it's [a=b]*/data.csv"), ReadOptions(), {"x"})
    assert [int(x) for table in files.tables(["x"], 5000) for x in table["x"].to_pylist()] == list(range(200_000))


def test_a_row_that_holds_a_columns_name_is_no_header(write):
    assert columns(encode(write(",y,ok\n0,1,n\n1,2,y\n"), "y ~ .").design) == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, 3] * 10 + ["02"], "'02' in row 30"),
        *(([dress.format(row) for row in range(30)], "in row 0") for dress in ("{}.5 kg", "USD {}.50", "₹{}", "{}kg")),
        (["2024-01-31", 45292] * 2, "'2024-01-31' in row 0"),
    ],
)
def test_numbers_are_not_silently_something_else(write, values, message):
    with pytest.raises(DataError, match=message):
        encode(write("y,x\n" + "".join(f"1,{value}\n" for value in values)), "y ~ x")


@pytest.mark.parametrize("label", ["E{}.9", "Store {}", "{}B", "{0}-{0}"])
def test_labels_with_digits_are_a_factor(write, label):
    rows = "".join(f"1,{label.format(row)}\n" for row in range(30))
    assert len(encode(write("y,x\n" + rows), "y ~ x").design.layout.names) == 30


def test_one_chunk_that_shows_a_decimal_point_speaks_for_the_later_ones(write):
    assert columns(encode(write("y;x\n1;0.5\n2;7\n3;1.234\n"), "y ~ 0 + x", chunk_rows=2).design)[-1] == [1.234]
    with pytest.raises(DataError, match="decimals or thousands"):
        encode(write("y;x\n1;5\n2;7\n3;1.234\n"), "y ~ x", chunk_rows=2)
    with pytest.raises(DataError, match="decimals or thousands"):
        encode(write("y;x\n" + "1;1.234\n" * 70 + "2;NA\n"), "x ~ y", missing="drop")


def test_a_code_for_a_gap_holds_however_it_is_written(write, tmp_path):
    path = write("y,x,g\n1,-999.0,a\n2,1.5,?\n3,2.5,a\n4,3.5,b\n")
    pd.read_csv(path).to_parquet(tmp_path / "data.parquet")
    for source in (path, tmp_path / "data.parquet"):
        design = encode(source, "y ~ x + g", missing="drop", na_values=[-999, "?"]).design
        assert columns(design) == [[1, 2.5, 0], [1, 3.5, 1]]


@pytest.mark.parametrize("options", [{}, {"chunk_rows": 3}])
def test_a_row_of_totals_is_refused_and_nothing_like_it(write, options):
    def file(y, x):
        return write("y,x\n" + "".join(f"{a},{b}\n" for a, b in zip(y, x, strict=True)))

    for y, x in [([1] * 31, [*range(-2, 28), 375.01]), ([4, 5, 6, 7, 8, 30], [3, 2, 2, 3, 4, 14])]:
        with pytest.raises(DataError, match=f"in row {len(y) - 1}, which is the sum of all the rows above"):
            encode(file(y, x), "y ~ x", **options)
    with pytest.raises(DataError, match="sum of all the rows above"):
        encode(file([1] * 12 + [12], ["", *range(11), 3]), "y ~ x", missing="drop", **options)
    assert encode(file([1] * 12 + [12], [*range(12), ""]), "y ~ x", missing="drop", **options).n_dropped == 1
    coding = encode(file([1] * 25, 2 ** np.arange(25)), "y ~ x", **options).coding
    assert encode(file([1] * 13, [1] * 11 + [11, 1]), "y ~ x", **options).design.n_obs == 13
    assert coding.encode_new(file([1] * 12, [1] * 11 + [11])).n_rows == 12


@pytest.mark.parametrize("missing", ["error", "drop"])
def test_a_chunk_is_read_in_the_light_of_the_others(write, missing, monkeypatch):
    codes = write("y,g\n1,110\n2,120\n3,007\n4,007\n5,110\n")
    assert encode(codes, "y ~ 0 + g", chunk_rows=2).design.layout.names == ["g[007]", "g[110]", "g[120]"]
    monkeypatch.setattr("symglm.tables.files._default_rows", lambda columns: 2)
    with pytest.raises(DataError, match="numbers in one part of the data and labels"):
        encode(codes, "y ~ g", chunk_rows=2)
    with pytest.raises(DataError, match="looks numeric"):
        encode(write("y,x\n1,none\n2,none\n3,1.5\n4,2.5\n"), "y ~ x", chunk_rows=2)
    encoded = encode(write("y,g\n1,NA\n2,NA\n3,EU\n4,EU\n5,NA\n6,NA\n"), "y ~ g", missing=missing, chunk_rows=2)
    assert (encoded.n_dropped, [row[1] for row in columns(encoded.design)]) == (0, [1, 1, 0, 0, 1, 1])
    assert encode(write("y,x\n1,NA\n2,NA\n3,1\n4,2\n"), "y ~ x", missing="drop", chunk_rows=2).n_dropped == 2
    with pytest.raises(DataError, match="both 'EU' and 'eu'"):
        encode(write("y,g\n1,EU\n2,US\n3,eu\n4,US\n"), "y ~ g", chunk_rows=2)


def test_a_misplaced_thousands_mark_is_no_number(write):
    with pytest.raises(DataError, match=r"'30\.5' in row 0"):
        encode(write(SEMICOLONS), thousands=".")


def test_missing_words_and_factors_by_option(write):
    path = write(CLEAN.replace("980", "?"))
    encoded = encode(path, "claims ~ income", missing="drop", na_values="?", factors=["income"])
    assert (encoded.n_dropped, encoded.design.layout.names[1:]) == (1, ["income[T.2250]", "income[T.15300]"])
    assert encode(path, "claims ~ region", missing="drop", na_values=["NA"]).n_dropped == 2


def test_a_gap_among_numbered_levels_is_no_silent_level(write):
    path = write("y,k\n1,2\n2,NA\n3,1\n")
    for formula, family in [("y ~ C(k)", "poisson"), ("k ~ y", "categorical")]:
        with pytest.raises(DataError, match="'NA' among numbers"):
            encode(path, formula, family)
        assert encode(path, formula, family, missing="drop", na_values="NA").n_dropped == 1
    with pytest.raises(DataError, match="'NA' among numbers"):
        encode(path, "y ~ k", factors="k")
    assert columns(encode(path, "y ~ C(k, levels=[1, 2, 'NA'])").design) == [[1, 1, 0], [1, 0, 1], [1, 0, 0]]


def test_truth_values_times_and_codes(write):
    path = write(
        "y,ok,day,at,v\nyes,TRUE,1970-01-02,1970-01-01T01:00:00+01:00,1.1\nno,false,1970-01-03,1970-01-01T00:01Z,1.10"
    )
    encoded = encode(path, "y ~ 0 + ok + day + at + C(v)", "bernoulli")
    assert encoded.coding.classes == ("no", "yes")
    assert columns(encoded.design) == [[1, 86400, 0, 1, 0], [0, 172800, 60, 0, 1]]
    with pytest.raises(DataError, match="as 2024-01-31"):
        encode(write("y,day\n1,01/02/2024\n2,03/02/2024"), "y ~ day")


def test_two_spellings_of_a_class_are_one_unless_declared(write):
    path = write("k,x\nAa,1\naa,2\nbb,3\n")
    with pytest.raises(DataError, match="both 'Aa' and 'aa'"):
        encode(path, "k ~ x", "categorical")
    for formula, options in [("C(k) ~ x", {}), ("k ~ x", {"factors": "k"})]:
        assert encode(path, formula, "categorical", **options).coding.classes == ("Aa", "aa", "bb")


def test_dates_are_not_mixed_with_a_spreadsheets_serial_numbers(write, tmp_path):
    dates, serials = write("y,day\n1,2024-01-01\n2,2024-01-03\n"), write("y,day\n1,45292\n2,45294\n", "serial.csv")
    symglm.glm("y ~ center(day)", dates).save(tmp_path / "model.json")
    model = symglm.load(tmp_path / "model.json")
    for new in (dates, pd.read_csv(dates), pd.read_csv(dates, parse_dates=["day"])):
        np.testing.assert_allclose(model.predict(new), [1, 2])
    with pytest.raises(DataError, match="held dates in the fit"):
        model.predict(serials)
    with pytest.raises(DataError, match="must hold dates"):
        model.predict({"day": "01/02/2024"})
    with pytest.raises(DataError, match="held plain numbers in the fit"):
        symglm.glm("y ~ day", serials).predict(dates)
    with pytest.raises(DataError, match="Column 'day'"):
        encode([dates, serials], "y ~ day", chunk_rows=2)


def test_levels_and_spelling_survive_to_prediction(write, tmp_path):
    symglm.glm("claims ~ 0 + code", write(COMMAS), read_options={"decimal": ","}).save(tmp_path / "model.json")
    model = symglm.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(write("code\n110\n110\n", "new.csv")), [3, 3])
    np.testing.assert_allclose(model.predict({"code": "007"}), [1.5])
    coding = encode(write(COMMAS), "claims ~ 0 + `âge moyen` + region", decimal=",").coding
    assert columns(coding.encode_new(write("region;âge moyen\nNA;1,5\n", "new.csv"))) == [[1.5, 1, 0, 0]]


def test_numbers_as_levels_match_between_files_and_frames(write):
    path = write("y,k\n1,2\n2,10\n3,1\n")
    for fitted, new in [(path, pd.read_csv(path)), (pd.read_csv(path), path)]:
        coding = encode(fitted, "y ~ C(k)").coding
        assert coding.layout.names[1:] == ["C(k)[T.2]", "C(k)[T.10]"]
        assert columns(coding.encode_new(new)) == [[1, 1, 0], [1, 0, 1], [1, 0, 0]]


def test_a_whole_number_is_one_level_with_or_without_its_point(write):
    assert columns(encode(write("y,k\n1,1\n2,1.0\n3,2\n"), "y ~ C(k)").design) == [[1, 0], [1, 0], [1, 1]]


def test_a_folder_or_a_glob_is_its_files_in_order(write, tmp_path):
    header, *rows = CLEAN.splitlines()
    write("\n".join([header, *rows[:2]]), "all/1.csv")
    backwards = "\n".join("\t".join(line.split(",")[::-1]) for line in [header, *rows[2:]])
    write(gzip.compress(backwards.encode()), "all/2.tsv.gz")
    write("not data", "all/_notes.csv")
    assert columns(encode(tmp_path / "all").design) == COLUMNS
    assert columns(encode(str(tmp_path / "all/[12].*")).design) == COLUMNS
    write(f"{header}\n{rows[0]}\n-{rows[2]}", "all/3.csv")
    with pytest.raises(DataError, match=r"is -3 in row 5.*this is row 1 of .*3\.csv"):
        encode(tmp_path / "all")


def test_parquet_in_partitioned_folders(write, tmp_path):
    table = pd.read_csv(write(CLEAN), dtype={"code": str}, keep_default_na=False)
    table.to_parquet(tmp_path / "one.parquet")
    assert columns(encode(tmp_path / "one.parquet").design) == COLUMNS
    table.assign(year=[1, 1, 2, 2]).to_parquet(tmp_path / "parts", partition_cols=["year"])
    assert columns(encode(tmp_path / "parts", "claims ~ 0 + year").design) == [[1], [1], [2], [2]]


def test_sources_that_are_not_read(write, tmp_path):
    (tmp_path / "void").mkdir()
    for source, message in [
        (f"file://{write(CLEAN)}", "only local files"),
        (tmp_path / "absent.csv", "There is no file"),
        (tmp_path / "void", "holds no file"),
        (write("PK", "book.xlsx"), "not a CSV, TSV or Parquet"),
        (write("cut short", "data.parquet"), "Cannot read"),
    ]:
        with pytest.raises(DataError, match=message):
            encode(source)


@pytest.mark.parametrize(
    "options",
    [{"delimeter": ";"}, {"decimal": ";"}, {"decimal": ",", "thousands": ","}, {"encoding": "hex"}, {"chunk_rows": 0}],
)
def test_bad_options(write, options):
    with pytest.raises(DataError, match="read option"):
        encode(write(CLEAN), **options)
