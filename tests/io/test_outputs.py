import json
from pathlib import Path

import pandas as pd
import pytest

from tremula.errors import InputError
from tremula.io.outputs import result_folder, staged, write_table


def write(out, *names, text="new", inputs=()):
    with result_folder(out, dict, inputs, command="test") as folder:
        for name in names:
            (folder / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_rerun_removes_stale_tables_and_keeps_other_files(tmp_path):
    write(tmp_path, "a.tsv", "b.tsv", "deleted.tsv", text="old")
    (tmp_path / "deleted.tsv").unlink()
    (tmp_path / "mine.tsv").write_text("mine")
    write(tmp_path, "a.tsv")
    found = contents(tmp_path)
    assert list(json.loads(found.pop("run.json"))["files"]) == ["a.tsv"]
    assert found == {"a.tsv": "new", "mine.tsv": "mine"}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.tsv", "mine"), ("run.json", '{"files": {"notes.txt": 1}}'), ("run.json", "[]"), ("run.json", "not JSON")],
)
def test_a_file_that_tremula_did_not_write_is_not_replaced(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        write(tmp_path, "a.tsv")
    assert contents(tmp_path) == {name: text}


@pytest.mark.parametrize("rerun", ["a.tsv", "b.tsv"])
def test_an_edited_table_is_neither_replaced_nor_removed(tmp_path, rerun):
    write(tmp_path, "a.tsv")
    (tmp_path / "a.tsv").write_text("own")
    with pytest.raises(InputError, match="has changed"):
        write(tmp_path, rerun)
    assert (tmp_path / "a.tsv").read_text() == "own"


def test_an_earlier_result_that_is_now_an_input_stays(tmp_path):
    write(tmp_path, "a.tsv", text="old")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, "b.tsv", inputs=[tmp_path / "a.tsv"])
    assert (tmp_path / "a.tsv").read_text() == "old"


def test_a_record_cannot_claim_files_outside_its_folder(tmp_path):
    write(tmp_path, "a.tsv")
    record = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/run.json").write_text(json.dumps({**record, "files": {"../a.tsv": record["files"]["a.tsv"]}}))
    write(tmp_path / "inner", "b.tsv")
    assert (tmp_path / "a.tsv").exists()


@pytest.mark.parametrize("output", [staged, lambda path: result_folder(path, dict, command="test")])
def test_an_error_leaves_no_folder(tmp_path, output):
    with pytest.raises(KeyboardInterrupt), output(tmp_path / "new" / "out"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_failed_move_restores_the_earlier_run(tmp_path, monkeypatch):
    write(tmp_path, "a.tsv", "b.tsv", text="old")
    before, replace = contents(tmp_path), Path.replace

    def fail_on_last(source, target):
        if target.name == "c.tsv":
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_on_last)
    with pytest.raises(PermissionError):
        write(tmp_path, "a.tsv", "c.tsv")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_only_formulas_are_guarded(tmp_path, dtype):
    formulas = ["=1+1", " =A1", '=HYPERLINK("x")', "@SUM(A1)", "+SUM(1,2)", "-2+3", "-1+app|'x'!A0"]
    names = ["-Dox", "+/-", "-/-", "+Dox (24 h)", "-1", "@home", "a=b", "<b>x</b>", "tab\there", "HLA-A"]
    write_table(pd.DataFrame({"=gene": pd.Series([*formulas, *names, None], dtype=dtype), "n": 1}), tmp_path / "t.tsv")
    written = pd.read_csv(tmp_path / "t.tsv", sep="\t", keep_default_na=False)
    assert written["'=gene"].tolist() == [*("'" + text for text in formulas), *names, ""]
