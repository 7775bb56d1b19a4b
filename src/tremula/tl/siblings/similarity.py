"""How alike samples are in expression, which shows families and mislabelled samples."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.errors import DesignError, listing
from tremula.notes import note
from tremula.settings.siblings import FamilySettings
from tremula.tl.siblings.families import samples_of
from tremula.tl.summing import summed_molecules

_MOST_SAMPLES = 1000


def sample_correlation(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Spearman's correlation of all molecules, ``X``, for each pair of samples.

    See `tremula.settings.siblings.FamilySettings` for the options.

    Examples
    --------
    >>> import tremula as tr
    >>> len(sample_correlation(tr.sim.siblings(50, n_families=2, n_siblings=2, n_times=1)))
    6
    """
    return correlation_tables(counts, FamilySettings(**options))["correlation"]


def correlation_tables(counts: AnnData, settings: FamilySettings) -> dict[str, pd.DataFrame]:
    """``correlation`` of each pair, and the ``closest`` other individual to each sample."""
    from scipy.stats import rankdata

    samples, place = samples_of(counts, settings)
    if len(samples) > _MOST_SAMPLES:
        raise DesignError(f"There are {len(samples):,} samples, and the limit is {_MOST_SAMPLES:,}. Use --where.")
    pooled = summed_molecules(counts, place, len(samples))
    ranks = rankdata(pooled[:, np.flatnonzero(pooled.sum(axis=0))].toarray(), axis=1)
    varies = (ranks != ranks[:, :1]).any(1)
    if not varies.all():
        note(f"{(~varies).sum():,} samples have the same count in every gene, and were left out.")
    samples = samples[varies].astype(object).reset_index(drop=True)
    who = samples.groupby(["family", "individual"]).ngroup().to_numpy()
    if len(set(who)) < 2:
        raise DesignError("Fewer than two individuals have counts to correlate. Check --individual.")
    matrix = np.corrcoef(ranks[varies])

    def pairs(first: Any, second: Any) -> pd.DataFrame:
        one, other = (samples.iloc[rows].reset_index(drop=True) for rows in (first, second))
        related = [who[first] == who[second], one["family"] == other["family"]]
        relation = np.select(related, ["same individual", "siblings"], "unrelated").astype(object)
        return one.join(other.add_prefix("other_")).assign(relation=relation, correlation=matrix[first, second])

    closest = pairs(np.arange(len(who)), np.where(who[:, None] == who, -2, matrix).argmax(1))
    has_sibling = samples.groupby("family")["individual"].transform("nunique") > 1
    if len(odd := closest[has_sibling & (closest["relation"] == "unrelated")]):
        names = odd["family"] + " " + odd["individual"] + " at time " + odd["time"]
        note(
            f"{len(odd):,} samples are closest to another family: {listing(names, 4)}. Check their labels.",
            attention=True,
        )
    return {"correlation": pairs(*np.triu_indices(len(who), 1)), "closest": closest}
