"""The report of ``origin predict`` and ``origin evaluate``."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from tremula import __version__
from tremula.notes import Note
from tremula.pl import origin as plots
from tremula.reads.origin.model import Model
from tremula.report.figures import Draw, figure
from tremula.report.page import Finding, Page, Section
from tremula.report.references import MILLER_ADJEROH
from tremula.report.table import Table

_METHODS = {
    "sites": "by a likelihood ratio over the sites at which the parents' own reads show different homozygous alleles, "
    "weighted by base quality. Where those reads were lacking, the references stood in for the parents",
    "likelihood": "by a likelihood ratio over the bases that fit one reference and not the other, weighted by quality",
    "forest": "by a random forest on 53 features of their alignments (Miller and Adjeroh 2024), grown on equal "
    "numbers of each parent's reads",
}
_OVERVIEW = {
    "accuracy": "Accuracy", "sensitivity": "Sensitivity", "specificity": "Specificity", "mcc": "MCC", "auroc": "AUROC",
    "positive_preference": "To parent 2", "ties": "Ties", "called": "Called", "wrong_calls": "Wrong calls",
}  # fmt: skip
_READS = {"aligned": "aligned to either", "filtered": "aligned well to both"}
_TABLES = {
    "genes": ("Genes", "Calls in each pair of orthologues, and the ratio that equal expression would give."),
    "unpaired_genes": ("Unpaired genes", "Genes that are left out of the counts."),
}


def origin_page(
    tables: Mapping[str, pd.DataFrame],
    model: Model,
    summary: Sequence[str],
    notes: Sequence[Note],
    files: Sequence[Path],
    alleles: tuple[str, str],
) -> Page:
    """A page of whichever tables there are."""
    method = model.classifier.name if model.references else "likelihood"
    methods = (
        f"Reads were aligned to each parent's reference, and classified with tremula {__version__} {_METHODS[method]}. "
        f"A read was called if its probability exceeded {model.confidence:g}."
    )
    if "null_ratio" in tables.get("genes", ()):
        methods += " Each gene's null ratio is that of an equal mixture of parental reads held out of training."
    return Page(
        title="Parent of origin",
        facts={"Input": ", ".join(path.name for path in files), "Parents": " and ".join(alleles), "Method": method},
        notes=notes,
        findings=[Finding(line) for line in summary],
        overview=_overview(tables["metrics"]) if "metrics" in tables else None,
        sections=_sections(tables, alleles),
        tables=[
            Table(name, title, description, tables[name], shares=("ratio", "null_ratio", "null_ratio_se"))
            for name, (title, description) in _TABLES.items()
            if name in tables and len(tables[name])
        ],
        methods=[methods],
        settings={name: str(value) for name, value in model.record.get("options", {}).items() if value is not None},
        references=[MILLER_ADJEROH],
    )


def _overview(metrics: pd.DataFrame) -> pd.DataFrame:
    numbers = metrics[list(_OVERVIEW)].map("{:.3f}".format).rename(columns=_OVERVIEW)
    return pd.DataFrame({"Method": metrics["method"], "Parental reads": metrics["reads"].map(_READS), **numbers})


def _sections(tables: Mapping[str, pd.DataFrame], alleles: tuple[str, str]) -> list[Section]:
    confusion = partial(plots.origin_confusion, alleles=alleles)
    kinds: list[tuple[str, Draw, str, str]] = [
        ("confusion", confusion, "Calls", "What became of each parent's aligned reads."),
        ("error_curve", plots.origin_error, "Error", "Assigning less sure reads costs errors. Lower is better."),
        ("roc", plots.origin_roc, "ROC", "A straight stretch is a tie, broken at random."),
        ("calibration", plots.origin_calibration, "Calibration", "Bars should reach the line: they are two errors."),
        ("importances", plots.origin_importances, "Importances", "P is the reference, R the mate, HQ top quality."),
    ]
    if "null_ratio" in tables.get("genes", ()):
        kinds.append(("genes", plots.origin_bias, "Bias by gene", "'tremula analyze' tests each gene against this."))
    figures = [
        figure(title, caption, {title: partial(draw, tables[name])}, rows=14 * (name == "importances"))
        for name, draw, title, caption in kinds
        if name in tables
    ]
    return [Section("On reads of known parents", figures)] if figures else []
