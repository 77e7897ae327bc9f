import bz2
import gzip
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastknn
from fastknn_command import main

_rng = np.random.default_rng(3)
X = _rng.normal([0, 3000, 5], [1, 1500, 1], (80, 3)).round(4)
X[:, 2] = (X[:, 2] + X[:, 0]).round(4)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
SITES = np.where(X[:, 0] > 0, "Zürich", "east")
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES[1:])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def inserted(line, at=9):
    return "".join([*LINES[:at], line, *LINES[at:]])


def saved(**options):
    np.savetxt(file := io.StringIO(), X, **options)
    return file.getvalue()


def grouped(text, mark):
    return re.sub(r"\b(\d)(\d{3}[.,])", rf"\1{mark}\2", text)


@pytest.fixture
def command(tmp_path, capsys):
    """Run on a file or on its contents. Gives the JSON, or the error's one line."""

    def run(name, contents, *options, as_json=True):
        path = contents if isinstance(contents, Path) else tmp_path / "data.csv"
        if path is not contents:
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        status = main([name, str(path), *map(str, options), *["--json"] * as_json])
        out, error = capsys.readouterr()
        if status:
            assert not out and error.startswith("fastknn: error: ") and error.count("\n") == 1
            return error
        assert not error
        return json.loads(out, parse_constant=pytest.fail) if as_json else out

    return run


def assert_as_clean(result):
    assert (result["value"], result["n"]) == (fastknn.entropy(X, method="kl"), len(X))


READ_ALIKE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", ", "),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "byte-order mark": "\ufeff" + BODY,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9).replace("\n", "\r", 3),
    "no header": BODY,
    "title": "Run 7\n\n" + CLEAN,
    "comments": "# made on Monday, by hand\n# seed 3\n" + BODY,
    "commented header": "# " + CLEAN,
    "blank rows": inserted("\n  \n,,\n") + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index": FRAME.to_csv(),
    "index saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "text and dates": FRAME.assign(site=SITES, day="31.01.2024", at="12:30").to_csv(index=False),
    "text, no header": FRAME.assign(site="it's far east").to_csv(index=False, header=False),
    "row names that begin like comments": FRAME.set_index(pd.Index(["@ann", "#b"] * 40)).to_csv(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "decimal commas, tabs": EUROPEAN.replace(";", "\t"),
    "savetxt": saved(),
    "savetxt with a header": saved(header="seed 3\na b c", footer="done"),
    "aligned": FRAME.to_string(index=False),
    "Fortran": saved(fmt="%26.17E").replace("E", "D"),
    "xvg": '# made by gmx\n@    title "a, b"\n@TYPE xy\n' + saved(fmt="%12.4f"),
    "R": '"a" "b" "c"\n' + FRAME.to_csv(header=False, sep=" ", quoting=2),
    "comment between rows": inserted("# restart, with, care\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
}


@pytest.mark.parametrize("form", READ_ALIKE)
def test_files_as_people_save_them_give_the_clean_result(command, form):
    assert_as_clean(command("entropy", READ_ALIKE[form], "--method", "kl"))


@pytest.mark.parametrize(
    "contents",
    [
        *(saved(header=names) for names in ["a b c", "a,b,c", "a, b, c", "run 7\na\tb\tc"]),
        *(saved(header=names, delimiter=",") for names in ["a b c", "a,b,c"]),
        "#! FIELDS a b c\n" + saved(),
        READ_ALIKE["R"],
    ],
    ids=lambda contents: contents[:12],
)
def test_names_in_a_comment(command, contents):
    assert command("entropy", contents, "--method", "kl")["columns"] == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["depth in m", "Temperatur, Grad", "@timestamp,x"])
def test_odd_names_above_few_columns(command, name):
    form, options = {"d": ("{}", []), "T": ("{}", ["--decimal", ","]), "@": ("now,{}", [])}[name[0]]
    rows = [form.format(str(v).replace(".", "," if options else ".")) for v in X[:, 2]]
    result = command("entropy", "\n".join([name, *rows]), *options)
    assert result["value"] == fastknn.entropy(X[:, 2]) and name.endswith(*result["columns"])


def test_compressed_files_and_standard_input(command, tmp_path, monkeypatch):
    for name, library in ("x.csv.gz", gzip), ("x.bz2", bz2):
        (path := tmp_path / name).write_bytes(library.compress(CLEAN.encode()))
        assert_as_clean(command("entropy", path, "--method", "kl"))
        path.write_bytes(path.read_bytes()[:-50])
        assert "cannot read" in command("entropy", path)
    output, entrance = os.pipe()
    with open(entrance, "w") as pipe:
        pipe.write(CLEAN)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(fileno=lambda: output))
    assert_as_clean(command("entropy", Path("-"), "--method", "kl"))


NEED_AN_OPTION = {
    "blanks and decimal commas": (EUROPEAN.replace(";", " "), ["--sep", "space"]),
    "thousands points": (grouped(EUROPEAN, "."), ["--decimal", ",", "--thousands", "."]),
    "thousands spaces": (grouped(EUROPEAN, "\xa0"), ["--decimal", ",", "--thousands", "space"]),
    "thousands commas": (grouped(CLEAN.replace(",", "\t"), ","), ["--thousands", ","]),
    "quoted thousands": (re.sub(r"(-?\d)(\d{3}\.\d+)", r'"\1,\2"', CLEAN), ["--thousands", ","]),
    "Windows": (CLEAN.replace("a", "°C").encode("cp1252"), ["--encoding", "cp1252"]),
    "padded title": ("Run 7,,\n,,\n" + CLEAN, ["--skip", 2]),
    "title, no header": ("Run 7\n" + BODY, ["--skip", 1]),
    "units": (inserted("m,kg,s\n", 1), ["--skip", 1]),
    "comment between rows": (inserted("% restart\n"), ["--comment", "%"]),
    "numbered columns": ("0,1,2\n" + BODY, ["--header"]),
    "years": ("2021,2022,2023\n" + BODY, ["--header"]),
    "missing": (inserted("NA,n/a,\n"), ["--nan-policy", "omit"]),
    "other marker": (inserted("1,?,2\n"), ["--na", "?", "--nan-policy", "omit"]),
}


@pytest.mark.parametrize("form", NEED_AN_OPTION)
def test_a_doubtful_file_is_refused_with_the_option_that_reads_it(command, form):
    contents, options = NEED_AN_OPTION[form]
    assert options[0] in command("entropy", contents, "--method", "kl")
    assert_as_clean(command("entropy", contents, "--method", "kl", *options))


@pytest.mark.parametrize(
    ("contents", "options", "cause"),
    [
        (inserted("1,about 3,2\n"), [], "column 'b' has 'about 3' in data row 9"),
        (inserted("#DIV/0!,3,2\n"), [], "column 'a' has '#DIV/0!' in data row 9"),
        (inserted("1,,2\n"), [], "column 'b' has a missing value (NaN) in data row 9"),
        (inserted("1,2\n"), [], "the row '1,2' does not have the 3 fields"),
        (inserted("1,2,3,4\n"), [], "the row '1,2,3,4'"),
        (inserted("1,2,3,4\n"), ["--sep", ","], "fields"),
        (CLEAN.replace("-", "−"), [], "plain number"),
        (CLEAN + ",".join(map(str, X.sum(axis=0).round(4))), [], "total"),
        ("a\n" + "".join(f"{v}\n" for v in X[:, 0]).replace(".", ","), [], "decimal commas"),
        ("".join(f"{v}\n" for v in X[:, 0]).replace(".", ","), [], "decimal comma"),
        (grouped(EUROPEAN, "."), ["--decimal", ","], "--thousands"),
        (
            "Temperatur, Grad\n" + "".join(f"{v:.1f}\n" for v in X[:, 2]).replace(".", ","),
            [],
            "--sep",
        ),
        ("a\tb\n" + "".join(f"{v:,}\t1\n" for v in range(1100, 1180)), [], "--thousands"),
        (EUROPEAN, ["--decimal", ".", "--thousands", ","], "'--decimal ,'"),
        (CLEAN.replace("b", "a"), ["--columns", "a"], "the columns are 'a#0', 'a#1', 'c'"),
        (EUROPEAN.replace(";", " ").partition("\n")[2], ["--columns", "0"], "--sep"),
        (CLEAN, ["--thousands", "."], "name both marks"),
        (CLEAN + FRAME.describe().to_csv(), [], "',a,b,c' does not have the 3 fields"),
        ("x" + BODY, [], "--no-header"),
        ("", [], "no rows"),
        (LINES[0], [], "no rows"),
        (CLEAN, ["--columns", "d"], "no column is called 'd': the columns are 'a', 'b', 'c'"),
        (FRAME.assign(d=1).to_csv(index=False), [], "column 'd' is constant"),
        (CLEAN, ["-p", 2], "use --method kl"),
        (CLEAN, ["--encoding", "none"], "is not none text"),
        (CLEAN, ["--plot", "picture.doc"], "format"),
        (Path("\x1b[31m.csv"), [], "\\x1b[31m.csv: No such file"),
        (Path("nowhere.csv"), [], "nowhere.csv: No such file"),
        (Path("nowhere.parquet"), [], "nowhere.parquet: No such file"),
    ],
    ids=lambda item: str(item)[:12],
)
def test_errors_name_the_cause(command, contents, options, cause):
    assert cause in command("entropy", contents, *options)


def test_a_stray_cell_far_down_is_found(command):
    contents = CLEAN + BODY * 900 + '1,"see note, below",3\n'
    assert "in data row 72081" in command("entropy", contents)


def test_arrays_and_parquet(command, tmp_path):
    array, parquet = tmp_path / "x.npy", tmp_path / "x [1].parquet"
    for saved in X, FRAME.to_records(index=False), np.asfortranarray(X, ">f8"):
        np.save(array, saved)
        assert_as_clean(command("entropy", array, "--method", "kl"))
    np.save(array, X)
    result = command("entropy", array, "--method", "kl", "--columns", "2,0")
    assert result["value"] == fastknn.entropy(X[:, [2, 0]], method="kl")
    np.save(array, X.astype(object))
    assert "not a NumPy array of numbers" in command("entropy", array)
    columns = {"__index_level_0__": range(len(X)), "site": SITES.tolist()}
    pl.DataFrame(columns | dict(zip("abc", X.T, strict=True))).write_parquet(parquet)
    assert_as_clean(command("entropy", parquet, "--method", "kl"))


def test_an_archive_of_arrays(command, tmp_path):
    np.savez(path := tmp_path / "run.npz", x=X[:, :2], y=X[:, 2], dt=0.1, edges=np.arange(5))
    assert_as_clean(result := command("entropy", path, "--method", "kl"))
    assert result["columns"] == ["x[0]", "x[1]", "y"] and len(result["notes"]) == 2
    expected = fastknn.mutual_information(X[:, :2], X[:, 2])
    assert command("mi", path, "--x", "x", "--y", "y")["value"] == expected


def test_parquet_columns_keep_their_types(command, tmp_path):
    steps, flags = np.arange(len(X)), X[:, 0] > 0
    others = {
        "digits": steps.astype(str),
        "wait": pd.to_timedelta(steps, "s"),
        "month": pd.period_range("2020", periods=len(X), freq="M"),
        "list": [[1, 2]] * len(X),
    }
    FRAME.assign(flag=flags, **others).to_parquet(path := tmp_path / "x.parquet")
    result = command("entropy", path, "--method", "kl")
    assert result["value"] == fastknn.entropy(np.c_[X, flags], method="kl")
    assert re.findall(r"left out column '(\w+)'", str(result["notes"])) == list(others)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_name_is_that_column_whatever_the_case_of_the_others(command, tmp_path, suffix):
    path, frame = tmp_path / f"x.{suffix}", FRAME.set_axis(["t", "T", "y"], axis=1)
    getattr(frame, f"to_{suffix}")(path, index=False)
    assert command("entropy", path, "--columns", "T")["value"] == fastknn.entropy(X[:, 1])


@pytest.mark.parametrize("pair", [("3.1", "3.10"), ("01", "1"), (10**18 + 1, 10**18 + 2)])
def test_labels_stay_as_they_were_written(command, tmp_path, pair):
    frame = FRAME.assign(code=np.where(X[:, 0] > 0, *pair))
    frame.to_parquet(path := tmp_path / "x.parquet")
    for contents in frame.to_csv(index=False), path:
        result = command("mi", contents, "--x", "a", "--y", "code", "--labels", "code")
        assert result["value"] == fastknn.mutual_information(X[:, 0], SITES) > 0.5


def test_a_column_that_counts_is_named(command):
    contents = FRAME.assign(t=(np.arange(len(X)) / 3).round(2)).to_csv(index=False)
    notes = command("mi", contents)["notes"]
    assert [note for note in notes if "counts" in note] == [
        "column 't' only counts rows or time: perhaps --exclude it"
    ]


def test_entropy_says_what_it_used_and_left_out(command):
    contents = FRAME.assign(site=SITES).rename(columns={"a": "a\x1b[31m"}).to_csv(index=False)
    out = command("entropy", contents, "--exclude", "B", "--base", 2, "-k", 3, as_json=False)
    assert f"entropy: {fastknn.entropy(X[:, [0, 2]], base=2, k=3):.6f} bits" in out
    assert "columns: a\\x1b[31m, c\n" in out and "left out column 'site'" in out


def test_information_is_the_library_s(command):
    contents, a, _, c = FRAME.assign(site=SITES).to_csv(index=False), *X.T
    result = command("mi", contents, "--x", "a", "b", "--y", "c", "--method", "ksg")
    assert result["value"] == fastknn.mutual_information(X[:, :2], c, method="ksg")
    result = command("mi", contents, "--x", "a", "--y", "c", "--given", "site")
    assert result["value"] == fastknn.mutual_information(a, c, given=SITES)
    assert command("mi", contents, "--x", "a", "--y", "a")["value"] == "inf"
    assert "--given needs" in command("mi", contents, "--given", "a")


def test_weights_and_thinning_are_the_library_s(command, tmp_path):
    w = 1 + np.arange(len(X)) % 3
    FRAME.assign(w=w).to_csv(path := tmp_path / "x.csv", index=False)
    result = command("entropy", path, "--weights", "w", "--thin", 2)
    expected = fastknn.entropy(X, weights=w, thin=2, full_output=True)
    assert (result["value"], result["bias"]) == (expected.value, expected.bias)
    assert (
        command("mi", path, "--weights", "w")["values"]["a"]["c"]
        == (fastknn.pairwise_mi(X, weights=w)[0, 2])
    )
    (FRAME * 2).assign(w=w[::-1]).to_csv(other := tmp_path / "y.csv", index=False)
    result = command("divergence", path, other, "--weights", "w")
    assert result["value"] == fastknn.kl_divergence(X, 2 * X, weights=(w, w[::-1]))


def test_a_p_value_is_the_library_s(command):
    result = command("mi", CLEAN, "--x", "a", "--y", "b", "--n-resamples", 39)
    assert result["pvalue"] == fastknn.independence_test(*X.T[:2], n_resamples=39).pvalue
    assert "needs --x and --y" in command("mi", CLEAN, "--n-resamples", 39)


def test_transfer_and_divergence_are_the_library_s(command, tmp_path):
    result = command("transfer", CLEAN, "--source", "a", "--target", "c", "--lag", 2)
    assert result["value"] == fastknn.transfer_entropy(X[:, 0], X[:, 2], lag=2)
    result = command("transfer", CLEAN, "--source", "a", "--target", "c", "--n-resamples", 19)
    assert result["pvalue"] == fastknn.transfer_test(X[:, 0], X[:, 2], n_resamples=19).pvalue
    (2 * FRAME[["c", "a", "b"]]).to_csv(other := tmp_path / "other.csv")
    assert command("divergence", CLEAN, other)["value"] == fastknn.kl_divergence(X, 2 * X)
    assert f"in {other}, no column is called 'd'" in command("divergence", "d" + CLEAN[1:], other)


def test_warmup_is_the_library_s(monkeypatch, capsys):
    calls = []
    monkeypatch.setattr("fastknn.cli.warmup", lambda **options: calls.append(options))
    assert main(["warmup", "--workers", "1"]) == 0 and calls == [{"workers": 1}]


def test_numbers_can_be_labels(command):
    codes = np.array(["1", "2", "X"])[np.arange(len(X)) % 3]
    contents = FRAME.assign(code=codes).to_csv(index=False)
    assert "--labels" in command("mi", contents, "--x", "a", "--y", "code")
    result = command("mi", contents, "--x", "a", "--y", "code", "--labels", "code")
    assert result["value"] == fastknn.mutual_information(X[:, 0], codes)


def test_tables_of_information(command):
    values = command("mi", CLEAN)["values"]
    assert values["a"]["c"] == fastknn.pairwise_mi(X)[0, 2] and values["a"]["a"] is None
    values = command("mi", CLEAN, "--y", "c")["values"]
    assert values == dict(zip("ab", fastknn.pairwise_mi(X[:, :2], X[:, 2]), strict=True))
    assert command("mi", CLEAN, as_json=False).splitlines()[1].startswith("a, c")


def test_sensitivity_is_the_library_s(command):
    expected = fastknn.sensitivity(FRAME[["a", "b"]], FRAME["c"])
    result = command("sensitivity", CLEAN, "--outputs", "c")
    assert result["inputs"] == ["a", "b"] and result["single"] == expected.single.tolist()
    assert result["pairs"][0] == [None, expected.pairs[0, 1]]
    text = command("sensitivity", CLEAN, "--outputs", "c", as_json=False)
    assert text.splitlines()[:8] == str(expected).splitlines()[:8]


@pytest.mark.parametrize(
    "arguments", [["entropy"], ["mi"], ["mi", "--y", "c"], ["sensitivity", "--outputs", "c"]]
)
def test_pictures_show_names_as_text(command, tmp_path, arguments):
    name, *options = arguments
    command(name, CLEAN.replace("a", "$a_{$\x1b"), *options, "--plot", tmp_path / "p.svg")
    ElementTree.parse(tmp_path / "p.svg")
    assert ("local entropy" if name == "entropy" else "$a_{$") in (tmp_path / "p.svg").read_text()


def test_as_a_process():
    def python(*arguments):
        root = Path(fastknn.__file__).parents[1]
        return subprocess.run(
            [sys.executable, *arguments], cwd=root, capture_output=True, text=True
        )

    failed = python("-m", "fastknn", "entropy", "nowhere.npy")
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    code = "import fastknn_command; fastknn_command.script()"
    misused = python("-c", code, "sensitivity", "runs.csv")
    assert (misused.returncode, misused.stderr.count("\n")) == (2, 1)
    assert python("-c", code, "--version").stdout == f"fastknn {fastknn.__version__}\n"
    helped = python("-X", "importtime", "-c", code, "mi", "--help")
    assert "--given" in helped.stdout and "numpy" not in helped.stderr
