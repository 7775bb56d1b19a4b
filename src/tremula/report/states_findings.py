"""The findings of ``states`` in plain words. The command prints them too, so this loads no plotting library."""

from tremula.counts import allele_names
from tremula.report.findings import LEVEL
from tremula.tl.cell_states.by_gene import pattern_names
from tremula.tl.cell_states.results import States
from tremula.tl.cell_states.switching import SWITCH_SHIFT


def findings(states: States) -> dict[str, str]:
    """A sentence or two on each table, by its name."""
    alleles, lines = allele_names(states.counts), {}
    what = "genes" if states.switches is None else "combinations of gene and group"
    found, names = states.genes["pattern"].value_counts(), pattern_names(alleles)
    shares = ", ".join(f"{names[pattern]} {n / found.sum():.1%}" for pattern, n in found.items())
    lines["genes"] = f"Patterns of the {found.sum():,} {what} with enough reads: {shares}."
    if not found.sum():
        lines["genes"] = "No gene has reads in enough cells to be given a pattern."

    cells = states.monoallelic.query("n_genes > 0")
    if len(cells):
        a1, a2 = ((cells[f"monoallelic_{allele}"] / cells["n_genes"]).median() for allele in ("a1", "a2"))
        lines["monoallelic"] = (
            f"In a typical cell, an estimated {a1:.0%} of the genes with reads are monoallelic for {alleles[0]}, "
            f"and {a2:.0%} for {alleles[1]}."
        )
    if (switches := states.switches) is not None:
        lines["switches"] = (
            f"{switches['switches'].sum():,} of {switches['fdr'].notna().sum():,} tested genes switch pattern between "
            f"groups, with at least {SWITCH_SHIFT:.0%} of cells in another state (FDR {LEVEL})."
        )
    tested = states.bursting.dropna(subset="fdr")
    effect = tested["log_odds_ratio"][tested["fdr"] < LEVEL]
    how = "Without allowing" if states.settings.plain_bursting else "Allowing"
    lines["bursting"] = (
        f"{how} for the cells' depth and state, the two alleles are on together more often than by chance in "
        f"{(effect > 0).sum():,} of {len(tested):,} tested {what}, and less often in {(effect < 0).sum():,} "
        f"(FDR {LEVEL})."
    )
    return lines
