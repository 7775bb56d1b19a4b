import io
import json
import subprocess
import sys
from threading import Event

import pytest

import tremula as tr
from tremula import progress
from tremula.cli import main


@pytest.fixture
def stored(experiment, tmp_path):
    tr.io.write(experiment, tmp_path / "counts.h5ad")
    return tmp_path / "counts.h5ad"


def test_a_rerun_with_other_options_leaves_nothing_stale(command, stored, tmp_path):
    out = tmp_path / "out"
    command("analyze", stored, "--by", "cell_type", "--out", out)
    assert {"read", "tally", "tests", "write", "report"} <= set(json.loads((out / "run.json").read_text())["seconds"])
    (out / "along.tsv").write_text("mine")
    command("analyze", stored, "--out", out, "--no-report")
    tables = {"background.tsv", "imbalance.tsv", "monoallelic.tsv", "variance.tsv"}
    assert {path.name for path in out.iterdir()} == {*tables, "run.json", "along.tsv"}


@pytest.mark.parametrize("name", ["run.json", "imbalance.tsv", "group_mean.tsv", "report.html"])
def test_a_folder_is_refused_before_the_input_is_read(refusal, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert name in refusal("analyze", tmp_path / "absent.h5ad", "--by", "cell_type", "--out", tmp_path)


def test_an_input_is_never_replaced(command, refusal, stored, tmp_path):
    command("analyze", stored, "--out", tmp_path, "--no-report")
    for option in ("--genes", "--exclude"):
        assert "is an input" in refusal("analyze", stored, option, tmp_path / "imbalance.tsv", "--out", tmp_path)
    assert "is a file" in refusal("analyze", stored, "--out", stored)


def test_quiet_prints_only_what_needs_attention(experiment, tmp_path, capsys):
    tr.io.write(experiment[:, :100].copy(), tmp_path / "few.h5ad")
    main(["analyze", str(tmp_path / "few.h5ad"), "--out", str(tmp_path), "--no-report", "--quiet"])
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.startswith("Attention:")


def test_tables_alone_load_no_library_that_they_do_not_use(stored, tmp_path):
    script = "import sys; from tremula.cli import main; main(sys.argv[1:]); print(list(sys.modules))"
    arguments = ["analyze", stored, "--out", tmp_path, "--no-report"]
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert "imbalanced" in printed
    assert not [name for name in ("matplotlib", "jinja2", "scipy.optimize", "scipy.stats") if f"'{name}'" in printed]


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.half_done = Event()

    def isatty(self):
        return True

    def write(self, text):
        written = super().write(text)
        if "50%" in text:
            self.half_done.set()
        return written


def test_bars_show_on_a_terminal_unless_unwanted(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress.shown(False), progress.progress("Hidden", 2) as reached:
        reached(1)
    assert not terminal.getvalue()
    with progress.shown(), progress.progress("Stage"), progress.progress("[/file]", 2) as reached:
        reached(1)
        assert terminal.half_done.wait(60)
    assert "Stage" in terminal.getvalue()
    assert "[/file]" in terminal.getvalue()
