"""The methods of an analysis, in words that could go into a paper."""

from pathlib import Path

import numpy as np

from tremula import __version__
from tremula.counts import allele_names
from tremula.pl.gene_reads import Analysis, rows_name
from tremula.report import references
from tremula.report.findings import LEVEL, span
from tremula.report.references import Reference
from tremula.settings import Settings, flag
from tremula.tl.contrasts import in_pairs


def replicate(results: Analysis) -> str:
    """What the tests of ratios took as independent."""
    design = results.design
    if not design.replicate:
        return rows_name(results)
    number = design.units["sample"].nunique() if "sample" in design.units else design.units["n_cells"].sum()
    return f"{design.replicate} (n = {number:,})"


def methods(results: Analysis) -> list[str]:
    """A paragraph on the data and the model, and one on the tests."""
    return [" ".join(sentences) for sentences in (_model(results), _tests(results))]


def _model(results: Analysis) -> list[str]:
    settings, design, (first, second) = results.settings, results.design, allele_names(results.counts)
    cells, reads = settings.least
    groups = f", in {len(design.groups):,} groups by {settings.by}" * (len(design.groups) > 1)
    text = [
        f"Allele-specific counts of {results.counts.n_vars:,} genes in {(design.unit >= 0).sum():,} "
        f"{rows_name(results)}{groups}"
        f"{',' * bool(groups)} were analysed with tremula {__version__}.",
        f"Each raw count of {first}, out of {first} + {second}, was modelled as beta-binomial.",
    ]
    if settings.method == "aspen":
        shrinkage = settings.theta_cutoff, settings.shrink_n, settings.shrink_delta
        cutoff, n, delta = ("estimated" if value == "estimate" else f"{value:g}" for value in shrinkage)
        text += [
            "Estimates and tests followed ASPEN as published (Petrova et al. 2025; dispersion cut-off "
            f"{cutoff}, N {n}, delta {delta}).",
            f"A gene was tested in a group if it had more than one read in {settings.expressed_cells} cells, and "
            f"{reads} reads in each of {cells} cells.",
        ]
        if settings.size_factors:
            text.append(f"Means were tested on counts divided by size factors ({settings.size_factors}) and rounded.")
    else:
        text += [
            "Dispersions were estimated by adjusted maximum likelihood (Cox and Reid 1987) and shrunk toward a trend "
            "with expression, building on ASPEN (Petrova et al. 2025).",
            f"A gene was tested in a group if it had {reads} reads from at least {cells} {rows_name(results)}.",
        ]
    if settings.batch:
        role = "was a covariate" if design.by_regression else "had its own dispersions"
        text += [f"The batch ({settings.batch}) {role}."] * ("batch" in design.units)
    ratios = results.tables["background"]["null_ratio"]
    if isinstance(settings.null_ratio, int | float):
        text.append(f"The background ratio was set to {settings.null_ratio:g}.")
    elif np.allclose(ratios, 0.5 + design.direction * (settings.maternal_share - 0.5)):
        text.append("No mapping bias was allowed for in the background ratio.")
    else:
        omitted = ["genes of sex chromosomes and organelles"] * ("chrom" in results.counts.var)
        omitted += ["listed genes"] * bool(settings.exclude)
        text.append(
            f"The background ratio ({span(ratios)}) was estimated from the data"
            + f", leaving out {', and '.join(omitted)}" * bool(omitted)
            + "."
        )
    if settings.dna or settings.parents or "null_ratio" in results.counts.var:
        source = "DNA counts" if settings.dna else "the parents' reads" if settings.parents else "the gene annotations"
        text.append(f"Where {source} gave a gene its own null ratio, it was tested against that.")
    return text


def _tests(results: Analysis) -> list[str]:
    settings, tables = results.settings, results.tables
    text = []
    if results.design.replicate:
        moderated = ", and the variance between replicates was moderated across genes" * results.design.by_regression
        text.append(f"In tests of the ratio, the unit of replication was {replicate(results)}{moderated}.")
    else:
        text.append(f"Individual {rows_name(results)} were treated as independent replicates.")
    if settings.covariates:
        text.append(f"Tests were adjusted for {shown(settings.covariates)}.")
    if results.design.unphased:
        text.append("Haplotypes were treated as unphased, so the direction of imbalance was not pooled across donors.")
    compared = ", and both were compared between groups" * ("group_mean" in tables)
    text.append(f"Each gene's ratio was tested against the background and its dispersion against the trend{compared}.")
    if settings.min_effect:
        text.append(f"Shifts in ratio had to be shown to exceed {settings.min_effect:g} (McCarthy and Smyth 2009).")
    if "contrasts" in tables:
        pairs = in_pairs(settings, len(results.design.groups))
        text.append(
            f"{'Pairs of groups were compared' if pairs else 'Each group was compared with all others'} "
            "for the genes that differed overall, allowing for that selection "
            "(Benjamini and Bogomolov 2014)."
        )
    if "parent_of_origin" in tables:
        text.append(
            f"Each gene's bias was split into parent-of-origin and strain effects by the direction of the cross "
            f"({settings.maternal}), with an expected maternal share of {settings.maternal_share:.3g}."
        )
    if "along" in tables:
        text.append(f"Change along {settings.along} was tested with polynomials of degree 1 to 4, without binning.")
    evidence = "" if settings.method == "aspen" else ", and each call needed the support of a one-sided test"
    return [
        *text,
        f"Monoallelic genes were called from the shape of the fitted beta distribution{evidence}.",
        "P-values were adjusted for each test, within each group (Benjamini and Hochberg 1995), and genes with a "
        f"false discovery rate under {LEVEL} were called significant.",
    ]


def cited(results: Analysis) -> list[Reference]:
    """The papers that `methods` names."""
    used = {
        references.ASPEN: True,
        references.BENJAMINI_HOCHBERG: True,
        references.BENJAMINI_BOGOMOLOV: "contrasts" in results.tables,
        references.COX_REID: results.settings.method != "aspen",
        references.TREAT: results.settings.min_effect > 0,
    }
    return [paper for paper, wanted in used.items() if wanted]


def options(settings: Settings) -> dict[str, str]:
    """The method, and every option that was changed from its default."""
    defaults = vars(Settings()) | {"method": None}
    changed = {name: value for name, value in vars(settings).items() if value != defaults[name] and name != "threads"}
    changed["exclude"] = [Path(item) for item in settings.exclude]
    return {flag(name): shown(value) for name, value in changed.items() if shown(value)}


def shown(value: object) -> str:
    """A value as text. Files lose their folders, since reports get passed on."""
    if isinstance(value, dict):
        return ", ".join(f"{name}={shown(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    return value.name if isinstance(value, Path) else "yes" if value is True else str(value)
