"""The default classifier on reads made by hand: single, 40 bases long, all at one place."""

import numpy as np
import pandas as pd
import pysam
import pytest
from scipy.special import expit, logit

from tremula.pipelines import origin
from tremula.reads.origin import scores
from tremula.reads.origin.calls import classify as write_calls
from tremula.reads.origin.library import Library
from tremula.reads.origin.model import Model
from tremula.reads.origin.options import Predicting, Training
from tremula.reads.origin.sites import Sites
from tremula.reads.origin.training import train

PLAIN = "ACGTTGCA" * 5


def changed(*places):
    return "".join("ACGT"[("ACGT".index(x) + 1) % 4] if k in places else x for k, x in enumerate(PLAIN))


@pytest.fixture
def library(sam):
    def write(name, references, reads, quality="I"):
        """A reference of None lacks the locus."""

        def line(number, read, reference):
            if reference is None:
                return f"{name}{number} 4 * 0 0 * * 0 0 {read} {quality * 40}"
            wrong = [k for k in range(40) if read[k] != reference[k]]
            runs = np.diff([-1, *wrong, 40]) - 1
            md = "".join(f"{run}{reference[k]}" for run, k in zip(runs, wrong, strict=False)) + str(runs[-1])
            return f"{name}{number} 0 1 100 60 40M * 0 0 {read} {quality * 40} MD:Z:{md}"

        anchor = f"{name}_elsewhere 0 1 500 60 40M * 0 0 {PLAIN} {'I' * 40} MD:Z:40"
        lines = [[line(*each, reference) for each in enumerate(reads)] + [anchor] for reference in references]
        return tuple(sam(f"{name}{side}", *each) for side, each in enumerate(lines))

    return write


@pytest.fixture
def classify(library, tmp_path):
    def run(references, reads, parents=None, quality="I"):
        model = tmp_path / "model" if parents else None
        if parents:
            origin.train(*map(library, "ab", [references] * 2, parents), model, Training())
        origin.predict(
            library("h", references, reads, quality), tmp_path / "out", Predicting(model=model), report=False
        )
        return pd.read_csv(tmp_path / "out" / "calls.tsv.gz", sep="\t")[:-1]

    return run


def test_without_a_model_the_references_decide_by_quality(classify):
    references, reads = (PLAIN, changed(9)), [PLAIN, changed(9), changed(20)[:9] + "T" + changed(20)[10:]]
    good, poor = (classify(references, reads, quality=quality) for quality in "I(")
    assert good["call"].tolist() == ["a1", "a2", "ambiguous"]
    assert good["prob_a1"].tolist()[1:] == pytest.approx([1 - good["prob_a1"][0], 0.5], abs=2e-6)
    assert 0.5 < poor["prob_a1"][0] < 0.95


def test_an_error_in_a_reference_is_learned(classify):
    calls = classify((PLAIN, changed(9)), [PLAIN, changed(9)], ([PLAIN] * 60, [PLAIN] * 60))
    assert calls["prob_a1"][0] == 0.5 and calls["call"][1] == "ambiguous"


def test_a_variant_that_neither_reference_shows_is_learned(classify):
    calls = classify((PLAIN, PLAIN), [changed(9), PLAIN, changed(9, 20)], ([changed(9)] * 600, [PLAIN] * 60))
    assert calls["call"].tolist() == ["a1", "a2", "a1"]
    assert calls["prob_a1"][0] == calls["prob_a1"][2] == pytest.approx(1 - calls["prob_a1"][1], abs=2e-6)


@pytest.mark.parametrize("trained", [False, True])
def test_equals_signs_and_hard_clips_change_no_call(library, sam, tmp_path, trained):
    references = PLAIN, changed(9)
    parents = library("a", references, [changed(20)] * 60), library("b", references, [changed(9)] * 60)
    model = Model(Sites(train(*parents).classifier.tables)) if trained else Model()
    reads = [PLAIN, changed(9), changed(20), changed(9, 30), changed(20, 30)]

    def calls(name, rewrite):
        bams = []
        for side, path in enumerate(library(name, references, reads)):
            with pysam.AlignmentFile(path) as bam:
                records = [rewrite(record, side, flag) for record in list(bam)[:-1] for flag in (0, 16)]
            bams.append(sam(f"{name}_{side}", *records))
        (out := tmp_path / name).mkdir()
        write_calls(Library(bams), model, out)
        return pd.read_csv(out / "calls.tsv.gz", sep="\t")["prob_a1"].tolist()

    def line(record, flag, cigar, bases):
        place = f"{flag} 1 100 60 {cigar} * 0 0"
        return f"{record.query_name}_{flag} {place} {bases} {'I' * len(bases)} MD:Z:{record.get_tag('MD')}"

    def soft(record, side, flag):
        return line(record, flag, "12S40M5S", f"{'A' * 12}{record.query_sequence}CCCCC")

    def hard(record, side, flag):
        return line(record, flag, "12H40M5H", record.query_sequence) if side else soft(record, side, flag)

    def equals(record, side, flag):
        bases = "".join("=" if x == y else x for x, y in zip(record.query_sequence, references[side], strict=True))
        return line(record, flag, "12S40M5S", f"{'A' * 12}{bases}CCCCC")

    expected = calls("soft", soft)
    assert min(expected) < 0.05 and max(expected) > 0.95
    assert calls("hard", hard) == expected
    assert calls("equals", equals) == expected


def test_a_heterozygous_parent_and_a_noisy_library_are_no_evidence(classify):
    noisy = [changed(k % 40) for k in range(120)]
    calls = classify((PLAIN, PLAIN), [PLAIN, changed(9), changed(20)], ([PLAIN, changed(9)] * 30, noisy))
    assert calls["prob_a1"].tolist() == [0.5] * 3


def test_a_read_on_one_reference_needs_the_parents_evidence(classify):
    references, reads = (PLAIN, None), [PLAIN, changed(9)]
    assert classify(references, reads)["prob_a1"].tolist() == [0.5, 0.5]
    assert classify(references, reads, ([PLAIN] * 60, [changed(9)] * 60))["call"].tolist() == ["a1", "a2"]


def test_sites_from_a_paralogues_reads_are_ignored_on_both_references(library, tmp_path):
    """The parents have only strays here. Parent 1's reach the second reference only; parent 2's reach both."""
    references, strays = (PLAIN, changed(9)), [changed(20, 25, 30)] * 60
    parents = library("a", (None, references[1]), strays), library("b", references, strays)
    model = Model(Sites(train(*parents).classifier.tables))
    write_calls(Library(library("h", references, references)), model, tmp_path)
    assert pd.read_csv(tmp_path / "calls.tsv.gz", sep="\t")["call"].tolist()[:2] == ["a1", "a2"]


def test_overlapping_mates_count_a_difference_between_the_references_once(sam, tmp_path):
    def pair(name, start, mds):
        size, rest = start - 60, f"{PLAIN} {'I' * 40} MD:Z:"
        return [
            f"{name} 99 1 100 60 40M = {start} {size} {rest}{mds[0]}",
            f"{name} 147 1 {start} 60 40M = 100 {-size} {rest}{mds[1]}",
        ]

    cases = {"once": (300, ["33A6", "40"]), "overlap": (124, ["33A6", "9A30"]), "twice": (300, ["33A6", "9A30"])}
    first = sam("a", *(line for name, (start, _) in cases.items() for line in pair(name, start, ["40", "40"])))
    second = sam("b", *(line for name, case in cases.items() for line in pair(name, *case)))
    write_calls(Library([first, second]), Model(), tmp_path)
    once, overlap, twice = pd.read_csv(tmp_path / "calls.tsv.gz", sep="\t")["prob_a1"]
    assert 0.95 < once == overlap < twice


@pytest.mark.parametrize(("wrong", "called"), [(5, True), (50, False)])
def test_the_references_alone_make_no_calls_that_are_often_wrong(wrong, called):
    """Of each parent's reads, 1,000 are given 0.97 and 1,000 are given 0.9999. Some of the former are wrong."""
    one = np.repeat([0.03, 0.97, 0.9999], [wrong, 1000 - wrong, 1000])
    scale = scores.unseen_scale(np.array([scores.tally(one, 0.5), scores.tally(1 - one, 0.5)]))
    assert (expit(scale * logit([0.97, 0.9999])) > 0.95).tolist() == [called, True]


def test_a_model_without_a_scale_for_unseen_genes_keeps_its_one_scale():
    arrays = Sites(scale=0.7, unseen_scale=0.4).arrays()
    assert Sites.from_arrays(arrays).unseen_scale == 0.4
    del arrays["unseen_scale"]
    assert Sites.from_arrays(arrays).unseen_scale == 0.7
