"""Result tables as the follow-up questions take them: by group, with each gene's names and coverage."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from tremula.errors import InputError, listing
from tremula.io.outputs import RECORD
from tremula.io.tables import read_frame
from tremula.notes import note
from tremula.stats.kernel import Array

Result: TypeAlias = pd.DataFrame | str | Path
GROUPING = ["group", "group1", "group2", "family", "time"]
CELLS = ["n_cells", "n_deep_cells"]
READS = ["n_reads", "mean_reads", "reads", "baseMean", "tot_gene_mean", "totalCount", "coverage", "expression", *CELLS]
_LOG2_READS = ["logCPM", "AveExpr"]  # of edgeR and limma
_FEWEST_SIGNS = 50  # so many effects of one sign are no accident
_ENSEMBL_VERSION = r"^(ENS[A-Z]*\d+)\.\d+$"


def read_result(result: Result, numbers: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """A table with ``gene`` and the columns `numbers`. Those, and any of `optional`, are made numeric."""
    source = "The table" if isinstance(result, pd.DataFrame) else str(result)
    table = result.reset_index(drop="gene" in result) if isinstance(result, pd.DataFrame) else read_frame(result)
    if "n_reads" in optional:
        optional = [*optional, *_LOG2_READS]
    known = {name.lower(): name for name in ("gene", "symbol", *GROUPING, *numbers, *optional) if name not in table}
    table = table.rename(columns=lambda name: known.pop(str(name).strip().lower().replace(" ", "_"), name))
    if absent := [name for name in ("gene", *numbers) if name not in table]:
        raise InputError(f"{source} has no column {listing(absent)}; it has {listing(table)}. Give one that has.")
    table = table[table["gene"].notna()].reset_index(drop=True)
    if table.empty:
        raise InputError(f"{source} has no genes. Give a table with a row for each gene that was tested.")
    for name in table.filter(["gene", "symbol", *GROUPING]):
        table[name] = table[name].astype(object).map(str, na_action="ignore").astype(object)
    for name in table.filter(list(dict.fromkeys([*numbers, *optional]))):
        text = table[name].astype(object)
        table[name] = pd.to_numeric(text, errors="coerce").astype(float)
        if (words := table[name].isna() & text.notna() & ~text.isin(["", "NA", "NaN", "nan"])).any():
            raise InputError(f"{source} has {listing(text[words].unique(), 3)} under {name}, which needs numbers.")
        if name.endswith("fdr") and not table[name].dropna().between(0, 1).all():
            raise InputError(f"{source} has values of {name} outside 0 to 1. Give the rates, not their logarithms.")
    if "expression" not in table and (logs := list(table.filter(set(_LOG2_READS) & set(optional)))):
        table["expression"] = 2 ** table[min(logs)]
    return table


def require_signs(effect: pd.Series, purpose: str) -> None:
    """Raise if the effects are only sizes, as those of unphased counts are."""
    if effect.count() >= _FEWEST_SIGNS and effect.min() >= 0:
        raise InputError(
            f"No {effect.name} of the result is negative, as when unphased counts give only its size. {purpose} "
            "needs signs: give the whole result of counts in which a1 is one haplotype throughout."
        )


def by_group(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each group's name and rows. Pairs of groups, families and times are groups too."""
    keys = table.filter(GROUPING).fillna("")
    if not keys.shape[1]:
        yield "all", table
        return
    for names, rows in table.groupby([keys[name] for name in keys], sort=False):
        yield ", ".join(names), rows


def beside(result: Result, name: str) -> Path | None:
    """Another table of the run that wrote this file, if it is there."""
    if isinstance(result, pd.DataFrame) or Path(result).name == name:
        return None
    path = Path(result).with_name(name)
    return path if path.is_file() and path.with_name(RECORD).is_file() else None


def with_coverage(table: pd.DataFrame, result: Result, coverage: Result | None) -> pd.DataFrame:
    """Add the measures of coverage that the table lacks, from `coverage` or else the ``imbalance.tsv`` beside it."""
    source = beside(result, "imbalance.tsv") if coverage is None else coverage
    if source is None:
        return table
    other = read_result(source, (), READS)
    if not (found := list(other.filter(READS))):
        raise InputError(f"--coverage needs a table with one of the columns {listing(READS)}.")
    grouped = "group" in table and "group" in other and table["group"].isin(other["group"]).all()
    keys = ["gene", "group"] if grouped else ["gene"]
    if not table["gene"].isin(other["gene"]).all():
        if coverage is None:
            return table
        lacking = table["gene"][~table["gene"].isin(other["gene"])].unique()
        note(f"--coverage lacks {lacking.size:,} genes of the result, such as {lacking[0]!r}.", attention=True)
    if coverage is not None:
        table = table.drop(columns=READS, errors="ignore")
    return table.join(other.groupby(keys)[[name for name in found if name not in table]].sum(), on=keys)


class Names:
    """Finds the rows of a table by ID, with or without Ensembl's version, or by symbol.

    Letter case counts, as it must in flies, unless most of the `wanted` names match only without it.
    """

    def __init__(self, table: pd.DataFrame, wanted: Iterable[str]) -> None:
        own = table.filter(["gene", "symbol"]).reset_index(drop=True).melt(ignore_index=False)["value"].dropna()
        asked = pd.Series(list(dict.fromkeys(wanted)), dtype=object)
        own, bare = (x.astype(object).str.replace(_ENSEMBL_VERSION, r"\1", regex=True) for x in (own, asked))
        if bare.str.upper().isin(own.str.upper()).sum() > 2 * bare.isin(own).sum():
            note(
                "Gene names match only if letter case is ignored, so it was. Between species, the same name is "
                "usually but not always the orthologue.",
                attention=True,
            )
            own, bare = own.str.upper(), bare.str.upper()
        rows = {name: set(own.index[places]) for name, places in own.groupby(own.to_numpy()).indices.items()}
        self.rows = {name: rows[key] for name, key in zip(asked, bare, strict=True) if key in rows}
        if not self.rows:
            raise InputError(
                f"None of the genes, such as {listing(table['gene'][:2])}, is among the names "
                f"{listing(asked, 2)}. Use the same IDs or symbols in both; analyze takes symbols from --genes."
            )

    def find(self, names: Iterable[str]) -> Array:
        """The positions of the rows that have any of these names, in order."""
        return np.array(sorted({row for name in names for row in self.rows.get(name, ())}), int)
