import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tremula as tr
from tremula.cli import main
from tremula.cli.parsing import files_named
from tremula.pipelines.workflow.experiment import Experiment
from tremula.pipelines.workflow.launch import _limits, make_plan
from tremula.pipelines.workflow.options import Workflow
from tremula.pipelines.workflow.sheet import read_sheet
from tremula.sim.examples import EXAMPLES

TUTORIALS = Path(__file__).parents[2] / "docs/tutorials"


def marks(out):
    return {f"{path.parent.name}/{path.name}": path.stat().st_mtime_ns for path in out.glob("workflow/done/*/*")}


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


@pytest.fixture(scope="module")
def _mice(tmp_path_factory):
    EXAMPLES["mice"](folder := tmp_path_factory.mktemp("mice"), np.random.default_rng(0))
    return folder


@pytest.fixture
def mice(_mice, tmp_path):
    """The sheet, in a folder whose name a shell would take apart; and the command that runs it."""
    shutil.copytree(_mice, folder := tmp_path / "a b's $(c) {d}")
    files = {"fasta": "genome.fa", "gtf": "genes.gtf", "vcf": "variants.vcf", "whitelist": "whitelist.txt"}
    options = [*(f"--{name}={folder / file}" for name, file in files.items()), "--chemistry", "10x-3p-v3"]
    sheet = folder / "samples.csv"
    return sheet, ["run", sheet, "--out", tmp_path / "out put", *options, "--parents", "A", "B"]


def test_all_problems_are_listed_before_any_work(mice, refusal, tmp_path, monkeypatch):
    sheet, run = mice
    text = sheet.read_text().replace("mouse1/reads_R1", "gone").replace(",B,", ",CAST,")
    sheet.write_text(text.replace("mouse4,", "mouse3,") + ",x.fq,,A,male\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    message = refusal(*run[:-1], "C", "--by", "tissue", "--trim")
    for cause in ("gone.fastq.gz", "no sample 'C'", "x.fq has no sample", "differ in maternal", "holds 'CAST'"):
        assert cause in message
    for cause in ("--by is 'tissue'", "STAR is not on PATH", "cutadapt is not on PATH"):
        assert cause in message
    assert not (tmp_path / "out put").exists()


def test_a_steps_options_are_checked_too(mice, refusal, program):
    program("STAR")
    assert "options for analyze" in refusal(*mice[1], "--analyze-options=--min-efect 0.1")
    message = refusal(*mice[1], "--analyze-options=--exclude gone.txt", "--count-options=--threads 2")
    assert "gone.txt does not exist" in message and "Give --threads to" in message
    files = {"fasta": "genome.fa", "gtf": "genes.gtf", "vcf": "variants.vcf", "whitelist": "whitelist.txt"}
    options = {name: mice[0].with_name(file) for name, file in files.items()} | {"chemistry": "10x-3p-v3"}
    with pytest.raises(tr.InputError, match="options for analyze: --min-effect is 3"):
        tr.run(mice[0], mice[1][3], parents=("A", "B"), analyze_options="--min-effect 3", **options)


def test_only_paths_among_a_steps_options_are_made_absolute(mice, monkeypatch, program):
    program("STAR")
    monkeypatch.chdir(folder := mice[0].parent)
    (folder / "sex").touch()
    (folder / "dna.zarr").mkdir()
    options = Workflow(
        fasta=(Path("genome.fa"),), gtf=(Path("genes.gtf"),), vcf=(Path("variants.vcf"),), parents=("A", "B"),
        chemistry="10x-3p-v3", whitelist=Path("whitelist.txt"), analyze_options="--covariates sex --dna=dna.zarr",
    )  # fmt: skip
    (analyze,) = make_plan(mice[0], mice[1][3], options, files_named).targets
    assert analyze.arguments[-3:] == ["--covariates", "sex", f"--dna={folder / 'dna.zarr'}"]


@pytest.mark.parametrize(("engine", "limit"), [("--executor=local", "--cores"), ("-e slurm", "--jobs")])
def test_only_a_cluster_gets_more_jobs_than_cores(engine, limit):
    assert {"--cores", "--jobs"} & set(_limits(2, engine.split())) == {limit}


def test_a_first_run_replaces_nothing(mice, refusal, program):
    program("STAR")
    (out := mice[1][3]).mkdir()
    tr.io.write(tr.make_counts([[1]], [[2]]), out / "counts.h5ad")
    assert "counts.h5ad is in the way" in refusal(*mice[1], "--dry-run")


def test_a_column_cannot_take_the_place_of_the_counts(mice, refusal):
    sheet, run = mice
    sheet.write_text(sheet.read_text().replace(",sex", ",Counts"))
    assert "'Counts' has a name" in refusal(*run, "--dry-run")


@pytest.mark.parametrize(("donors", "split"), [("xxy", ["x"]), ("xyz", []), ("xxx", [])])
def test_a_donor_is_one_replicate(donors, split, tmp_path):
    rows = "".join(f"s{k},{k}.bam,{donor}\n" for k, donor in enumerate(donors))
    (sheet := tmp_path / "samples.csv").write_text(f"sample,bam,vcf_sample\n{rows}")
    assert Experiment(read_sheet(sheet, Workflow(), []), Workflow()).split_donors == split


def test_changes_are_noticed_without_snakemakes_records_or_the_bams(mice, capfd, program):
    program("STAR")
    (sheet, run), out = mice, mice[1][3]

    def planned():
        main([*map(str, run), "--dry-run"])
        return set(re.findall(r"output: workflow/done/(\S+)", "".join(capfd.readouterr())))

    everything, steps = planned(), json.loads((out / "workflow/plan.json").read_text())["steps"]
    products = [f"counts/mouse{k}.h5ad" for k in range(1, 5)] + ["index", "counts.h5ad"]
    products += [f"{name}/run.json" for name in ("reference", "results", *(f"workflow/tally/{k}" for k in range(1, 5)))]
    done = {f"workflow/done/{kind}/{job}": own["stamp"] for kind in steps for job, own in steps[kind].items()}
    for name, text in (dict.fromkeys(products, "") | done).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text)
        os.utime(out / name, (0, 0))
    (sheet.parent / "mouse2/reads_R1.fastq.gz").touch()
    assert planned() == {name for name in everything if not re.search("genome|index|mouse[134]", name)}


def test_the_example_is_a_sheet_that_lacks_only_its_files(mice, command, refusal, program):
    program("STAR")
    sheet, run = mice
    assert "exists already" in refusal("run", sheet, "--init")
    sheet.unlink()
    command("run", sheet, "--init")
    problems = refusal(*run).splitlines()[1:]
    assert sum("fastq/m" in problem for problem in problems) == 10
    assert len(problems) == 11  # its parents are not A and B


def test_a_dry_run_joins_lanes_however_the_sheet_is_headed(mice, capfd, program):
    program("STAR")
    sheet, run = mice
    lanes = "".join(f"one mouse;mouse{k}/reads_R1.fastq.gz;mouse{k}/reads_R2.fastq.gz\r\n" for k in (1, 2))
    sheet.write_text(f"\ufeffSample;fastq_1;fastq_2\r\n# a remark\r\n{lanes}")
    main([*map(str, run), "--dry-run", "--trim"])
    (align,) = [shlex.split(line) for line in "".join(capfd.readouterr()).splitlines() if "--r1" in line]
    assert align[align.index("--r1") + 1 :][:2] == [str(sheet.parent / f"mouse{k}/reads_R1.fastq.gz") for k in (1, 2)]
    assert "--trim" in align
    assert not marks(run[3])


@pytest.fixture
def follow(command, monkeypatch, tmp_path):
    """Run a tutorial's commands. `instead` takes over its ``tremula run``."""

    def run(name, instead=None):
        (home := tmp_path / "my work").mkdir()
        monkeypatch.chdir(home)
        text = "".join(re.findall(r"```sh\n(.*?)```", (TUTORIALS / f"{name}.md").read_text(), re.DOTALL))
        for program, *arguments in map(shlex.split, text.replace("\\\n", "").splitlines()):
            if program == "cd":
                monkeypatch.chdir(*arguments)
            else:
                (instead if instead and arguments[0] == "run" else command)(*arguments)

    return run


def read(name):
    return pd.read_csv(f"{name}.tsv", sep="\t", index_col="gene")


def assert_found(kind, called):
    """Most genes of a planted kind are called, and hardly any plain one."""
    truth = pd.read_csv("truth.csv", index_col="gene")["kind"]
    called = called.reindex(truth.index, fill_value=False)
    assert called[truth == kind].mean() >= 0.7
    assert called[truth == "none"].sum() <= 2


@pytest.mark.workflow
def test_mice_though_the_run_is_killed_and_a_sample_comes_late(follow, command, program):
    program("STAR")

    def interrupted(*run):
        sheet, out = Path("samples.csv").read_text(), Path("analysis")
        Path("samples.csv").write_text(sheet[: sheet.index("mouse4")])
        process = subprocess.Popen([sys.executable, "-m", "tremula", *run], start_new_session=True)
        while len(list(out.glob("logs/align/*"))) < 2 or len(marks(out)) < 3:
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        before = marks(out)
        command(*run, "--", "--until", "merge")
        assert before.items() < marks(out).items()
        before = marks(out)
        Path("samples.csv").write_text(sheet)
        command(*run)
        again = {name for name, moment in marks(out).items() if before.get(name) != moment and "tally" not in name}
        assert again == {"align/mouse4", "count/mouse4", "merge/all", "analyze/all", "xci/all"}
        assert not list(out.rglob(".tremula-*"))

    follow("mice", interrupted)
    parents = read("analysis/results/parent_of_origin")
    assert_found("imprinted", (parents["parent_fdr"] < 0.05) & (parents["parent_effect"] > 0))
    assert_found("strain", (parents["strain_fdr"] < 0.05) & (parents["strain_effect"] > 0))
    assert_found("X", read("analysis/results/monoallelic")["call"] == "random")
    assert_found("neuron", read("by_type/group_mean")["fdr"] < 0.05)
    command("analyze", "analysis/counts.h5ad", "--maternal", "maternal", "--no-report", "--out", "whole")
    assert tables(Path("whole")) == tables(Path("analysis/results"))


@pytest.mark.workflow
def test_embryos(follow, command, program):
    program("bowtie2")
    follow("embryos")
    assert tr.read("analysis/counts.h5ad").obs["sample"].to_dict()["e2_c1"] == "e2"
    assert_found("maternal", read("analysis/states/genes")["pi_a1"] > 0.6)
    assert_found("random", read("analysis/states/genes")["pi_both"] < 0.25)
    command("states", "analysis/counts.h5ad", "--no-report", "--out", "whole")
    assert tables(Path("whole")) == tables(Path("analysis/states"))


@pytest.mark.workflow
def test_plants(follow, program):
    program("hisat2")
    follow("plants")
    assert_found("biased", read("analysis/results/imbalance")["fdr"] < 0.05)


@pytest.mark.workflow
def test_donors(follow):
    follow("donors")
    assert_found("imbalanced", called := read("analysis/results/imbalance")["fdr"] < 0.05)
    before = marks(Path("analysis"))
    findings = tr.run("samples.csv", "analysis", fasta="genome.fa", gtf="genes.gtf", vcf="variants.vcf")
    assert any(line.startswith(f"{called.sum()} of ") for line in findings)
    assert marks(Path("analysis")) == before
