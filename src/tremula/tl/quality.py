"""Signs that something went wrong before the counts were made."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from tremula.counts import allele_names, record_of
from tremula.errors import listing
from tremula.notes import note
from tremula.stats.kernel import Array
from tremula.tl.study import Study

_FEW_CELL_READS, _FEW_UNIT_READS = 50, 1000
_FEWEST_GENES, _MOST_GENES = 50, 2000  # a smaller panel may truly favour one allele
_FULL_WEIGHT_READS = 20
_STRONG_BIAS = 0.06
_ONE_PARENT = 0.9
_READS_TO_JUDGE_A_CELL = 50


def check_quality(study: Study) -> None:
    """Note whatever the user should look into before trusting the results."""
    _check_depth(study)
    if not (record_of(study.counts).get("bias_protected", True) or study.null.has_own):
        note(
            "These counts were made without full protection against reference bias, so some genes may favour the "
            "reference allele for that reason alone. Count with --fasta, or align to a combined genome.",
            attention=True,
        )
    reads = study.reads.sum(1)
    genes = np.flatnonzero(~study.excluded & (reads >= 10))
    if genes.size < _FEWEST_GENES:
        return
    ratio, error = _typical_ratio(study, genes[np.argsort(-reads[genes], kind="stable")[:_MOST_GENES]])
    one_parent = np.abs(ratio - 0.5) - 3 * error > _ONE_PARENT - 0.5
    for allele, units in zip(allele_names(study.counts), (ratio > 0.5, ratio < 0.5), strict=True):
        if (one_parent & units).any():
            note(
                f"In {_names(study, one_parent & units)}, the typical gene has over {_ONE_PARENT:.0%} of its reads "
                f"from {allele}, as in a pure parent. Check the genotype and the labels; --where can leave it out.",
                attention=True,
            )
    _check_bias(study, np.where(one_parent, np.nan, ratio), error)
    if reads[study.excluded].sum() < reads.sum() / 2:  # X inactivation makes a cell's X-linked reads one-sided
        _check_cells(study, ~one_parent)


def _check_depth(study: Study) -> None:
    depth = study.cell_reads.sum(1)
    if (typical := np.median(depth[study.design.unit >= 0])) < _FEW_CELL_READS:
        note(
            f"The typical cell has only {typical:.0f} reads that tell the alleles apart, so few genes will show how "
            "their cells vary.",
            attention=True,
        )
    if (shallow := study.likelihood.reads.sum(0) < _FEW_UNIT_READS).any() and depth.sum() >= _FEW_UNIT_READS:
        note(
            f"Under {_FEW_UNIT_READS:,} informative reads come from {_names(study, shallow)}. Finding nothing there "
            "says little.",
            attention=True,
        )


def _typical_ratio(study: Study, genes: Array) -> tuple[Array, Array]:
    """Each unit's mean ratio over genes, and its error. Weights are capped, so no single gene can move it."""
    reads = study.likelihood.reads[genes]
    ratio, weight = study.likelihood.a1_reads[genes] / np.maximum(reads, 1), np.minimum(reads, _FULL_WEIGHT_READS)
    total = np.where(np.count_nonzero(reads, 0) >= _FEWEST_GENES, weight.sum(0), np.nan)
    mean = (weight * ratio).sum(0) / total
    return mean, np.sqrt(((weight * (ratio - mean)) ** 2).sum(0)) / total


def _check_bias(study: Study, ratio: Array, error: Array) -> None:
    settings = study.settings
    given = settings.null_ratio if isinstance(settings.null_ratio, int | float) else None
    expected = expit(logit(given or 0.5) + study.design.direction * logit(settings.maternal_share))
    excess = np.abs(ratio - expected)
    if (biased := excess - 2 * error > _STRONG_BIAS).any():
        worst = ratio[np.nanargmax(np.where(biased, excess, np.nan))]
        consequence = (
            "Tests allow for the background, but a bias this strong varies from gene to gene: check how reads were "
            "mapped, and for contamination."
            if given is None
            else f"Genes were tested against {given:g}, so many will look imbalanced. If the shift is mapping bias "
            "and not biology, use --null-ratio estimate."
        )
        note(
            f"The background is strongly biased in {_names(study, biased)}: the typical gene's ratio reaches "
            f"{worst:.2f}. {consequence}",
            attention=True,
        )


def _check_cells(study: Study, hybrid_units: Array) -> None:
    unit, depth = study.design.unit, study.cell_reads.sum(1)
    judged = (unit >= 0) & hybrid_units[unit] & (depth >= _READS_TO_JUDGE_A_CELL)
    for allele, reads in zip(allele_names(study.counts), study.cell_reads.T, strict=True):
        if (odd := judged & (reads > (1 + _ONE_PARENT) / 2 * depth)).any():
            note(
                f"{odd.sum():,} of {(unit >= 0).sum():,} cells look like one parent, with over "
                f"{(1 + _ONE_PARENT) / 2:.0%} of their reads from {allele}: {listing(study.counts.obs_names[odd], 3)}. "
                "Maternal tissue or a mixed-up sample does this, and it makes genes look variable or monoallelic.",
                attention=True,
            )


def _names(study: Study, chosen: Array) -> str:
    """Some units, named by whatever tells units apart."""
    labels = study.design.units.drop(columns="n_cells")
    labels = labels.loc[chosen, labels.nunique() > 1]
    if chosen.all():
        return "all of the data"
    return listing(pd.unique(labels.astype(str).agg(" / ".join, axis=1)), 4)
