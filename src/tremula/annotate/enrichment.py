"""Which gene sets hold more of a result's genes than their expression would explain?"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tremula.annotate.results import READS, Names, Result, by_group, read_result, require_signs, with_coverage
from tremula.errors import DesignError, InputError, listing
from tremula.io.gene_sets import read_gene_sets
from tremula.notes import note
from tremula.settings.followup import EnrichSettings
from tremula.stats.kernel import Array
from tremula.stats.overlap import Strata
from tremula.tl.columns import OK, tested

_EFFECTS = ["log2fc", "difference", "slope", "effect"]
_RATE_OF_CALL = {"a1": 0.0, "a2": 0.0, "random": 0.0, "biallelic": 1.0}
# Strata of this size cost a twentieth of the information, and within one the power hardly varies.
_STRATUM_GENES = 20


def enrich(result: Result, gmt: str | Path | Mapping[str, Sequence[str]], **options: Any) -> pd.DataFrame:
    """Test each set for an excess of significant genes, among the tested genes of like coverage.

    Parameters
    ----------
    result
        A table or file with ``gene`` and ``fdr``. Each group in it is tested apart.
    gmt
        A GMT file, or each set's IDs or symbols.
    **options
        See `EnrichSettings`.

    Examples
    --------
    >>> result = pd.DataFrame({"gene": range(400), "n_reads": range(400), "fdr": [0.001, 1, 1, 1] * 100})
    >>> sets = {"planted": list(map(str, range(0, 80, 4))), "other": list(map(str, range(80)))}
    >>> enrich(result, sets).query("fdr < 0.05")["set"].tolist()
    ['planted']
    """
    return enrichment_tables(result, gmt, EnrichSettings(**options))["enrichment"]


def enrichment_tables(
    result: Result, gmt: str | Path | Mapping[str, Sequence[str]], settings: EnrichSettings
) -> dict[str, pd.DataFrame]:
    """``enrichment``, and ``power``: the share of genes called at each level of coverage."""
    sets = gmt if isinstance(gmt, Mapping) else read_gene_sets(gmt)
    table = with_coverage(_rated(result, settings.column), result, settings.coverage).dropna(subset="fdr")
    if table.empty:
        raise DesignError("No gene of the result was tested, so there is nothing to look for in the sets.")
    if (table["fdr"] < settings.fdr).all():
        raise DesignError("Every gene of the result is significant. Give the whole table: the rest is the background.")
    measure = None if settings.ignore_coverage else next((name for name in READS if name in table), None)
    risk = "sets of well-expressed genes may seem enriched by their power alone"
    if settings.ignore_coverage:
        note(f"Coverage was ignored, so {risk}.", attention=True)
    elif not measure:
        raise InputError(
            f"The result does not say how well each gene was covered, so {risk}. Give a table with gene and n_reads "
            "as --coverage, or add --ignore-coverage for Fisher's test."
        )
    # Rows of one symbol, such as a gene's SNPs, are not independent: they count once.
    symbol = table["symbol"].replace("", None).fillna(table["gene"]) if "symbol" in table else table["gene"]
    table = table.assign(
        name=symbol,
        called=(table["fdr"] < settings.fdr) & _in_direction(table, settings.direction),
        coverage=table[measure].fillna(0) if measure else 0.0,
    )
    aliases = table.filter(["gene", "symbol", "name"]).drop_duplicates("gene")
    names, (code, known) = Names(aliases, (x for genes in sets.values() for x in genes)), pd.factorize(aliases["name"])
    members = {name: np.unique(code[names.find(genes)]) for name, genes in sets.items()}
    parts, power = [], []
    for group, rows in by_group(table):
        genes = rows.groupby("name", sort=False).agg({"called": "any", "coverage": "sum"})
        place = genes.index.get_indexer(known)
        within = {name: found[found >= 0] for name, codes in members.items() for found in [place[codes]]}
        parts.append(_test_sets(genes, within, settings, group))
        power.append(_power(genes, group))
    return {"enrichment": pd.concat(parts, ignore_index=True), "power": pd.concat(power, ignore_index=True)}


def _rated(result: Result, column: str | None) -> pd.DataFrame:
    """The table, with the chosen test's rates as ``fdr`` and its effect under a plain name."""
    table = read_result(result, [column] if column else [], ["fdr", *READS, *_EFFECTS, "theta", "theta_trend"])
    if {"group1", "group2", "difference_low"} <= set(table):
        note(
            "Contrasts list only the genes that differ between some groups, so those are the background. To compare "
            "with all tested genes, give group_mean.tsv, or the table of 'tremula compare expression'.",
            attention=True,
        )
    if not column and "fdr" not in table:
        if "call" in table and table["call"].isin(_RATE_OF_CALL).any():
            note("Monoallelic genes were taken as the significant ones. Undetermined genes were left out.")
            return table.assign(fdr=table["call"].astype(object).map(_RATE_OF_CALL))
        if "parent_fdr" in table:
            note("Genes were chosen by parent_fdr. For another test, give --column.")
            return _rated(result, "parent_fdr")
    if column and column != "fdr":
        own = {column.removesuffix("fdr") + name: name for name in [*_EFFECTS, "fdr"]} | {column: "fdr"}
        table = table.drop(columns=[*_EFFECTS, "fdr", "df", "theta_trend"], errors="ignore")
        return read_result(table.rename(columns=own), ["fdr"], _EFFECTS)
    return table if "fdr" in table else read_result(result, ["fdr"])


def _in_direction(table: pd.DataFrame, direction: str) -> Array:
    if direction == "any":
        return np.ones(len(table), bool)
    if {"difference", "df"} <= set(table):
        raise InputError(
            "The difference in group_mean.tsv is the widest gap between groups, which has no direction. For "
            "--direction, give the table of 'tremula compare expression', which compares two groups."
        )
    if "theta_trend" in table and "theta" in table:
        effect = table["theta"] - table["theta_trend"]
    elif found := list(table.filter(_EFFECTS)):
        require_signs(effect := table[found[0]], "--direction")
    else:
        raise InputError(f"--direction needs one of the columns {listing([*_EFFECTS, 'theta_trend'])} in the result.")
    return np.asarray(effect > 0 if direction == "up" else effect < 0)


def _strata(coverage: pd.Series, size: float) -> Array:
    """Runs of about `size` genes in order of coverage. Ties stay together, so the order of rows changes nothing."""
    runs = max(1, round(len(coverage) / size))
    return np.unique((coverage.rank().to_numpy() - 0.5) * runs // len(coverage), return_inverse=True)[1]


def _test_sets(genes: pd.DataFrame, sets: Mapping[str, Array], settings: EnrichSettings, group: str) -> pd.DataFrame:
    called, names = genes["called"].to_numpy(), genes.index.to_numpy(object)
    strata = Strata(_strata(genes["coverage"], _STRATUM_GENES), called)
    sizes, calls = np.array([(rows.size, called[rows].sum()) for rows in sets.values()]).T
    faults = {"too few genes": sizes < settings.min_size, "too many genes": sizes > (settings.max_size or np.inf)}
    status = np.select(list(faults.values()), list(faults), OK)
    tests = (strata.test(rows) if x == OK else (np.nan, np.nan) for rows, x in zip(sets.values(), status, strict=True))
    expected, pvalue = np.array(list(tests)).T
    table = {
        "set": list(sets),
        "group": group,
        "status": status.astype(object),
        "n_genes": sizes,
        "n_called": calls,
        "expected": expected,
        "fold": calls / np.where(expected > 0, expected, np.nan),
        **tested(pvalue, status == OK),
        "genes": [", ".join(sorted(names[rows[called[rows]]])) for rows in sets.values()],
    }
    return pd.DataFrame(table).sort_values("pvalue", kind="stable")


def _power(genes: pd.DataFrame, group: str) -> pd.DataFrame:
    tenths = genes.groupby(_strata(genes["coverage"], max(len(genes) / 10, _STRATUM_GENES)))
    table = tenths.agg(coverage=("coverage", "median"), n_genes=("called", "size"), n_called=("called", "sum"))
    return table.assign(group=group)[["group", *table]]
