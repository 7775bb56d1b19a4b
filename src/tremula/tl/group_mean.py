"""Does a gene's imbalance differ between groups?"""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtri

from tremula.settings import Settings
from tremula.stats import pvalues
from tremula.tl.aspen import Aspen
from tremula.tl.columns import only, passing, tested
from tremula.tl.imbalance import ratios_of
from tremula.tl.ratios import Ratios
from tremula.tl.study import Study

_TRIED_AS_HIGHER = 8  # against --min-effect. Leaving other pairs out can only raise a p-value


def group_mean(counts: AnnData, *, by: str, **options: Any) -> pd.DataFrame:
    """Test whether each gene's departure from the background differs between groups.

    Parameters
    ----------
    counts
        Cells by genes, with the layers ``a1`` and ``a2``.
    by, **options
        See `tremula.Settings`.

    Examples
    --------
    >>> import tremula as tr
    >>> stage = np.repeat([0, 1], 100)
    >>> ratio = [[0.7, 0.4], [0.7, 0.6]]
    >>> counts = tr.sim.split_alleles(tr.sim.totals(200, 2, "smartseq"), ratio, 0.05, kind=stage)
    >>> counts.obs["stage"] = stage
    >>> (tr.tl.group_mean(counts, by="stage", null_ratio=0.5)["fdr"] < 0.001).tolist()
    [False, True]
    """
    study = Study(counts, Settings(by=by, **options))
    return Aspen(study).group_mean() if study.settings.method == "aspen" else group_mean_table(ratios_of(study))


def group_mean_table(ratios: Ratios) -> pd.DataFrame:
    """Each group's ratio, the widest gap between two of them, and the test that there is none."""
    study, used = ratios.study, passing(ratios.faults)
    study.require_groups()
    statistic, pvalue, df = ratios.difference_test()

    # The widest gap is picked from all pairs, so all of them count against it.
    gene, pairs = np.arange(len(df)), np.maximum(used.sum(1) * (used.sum(1) - 1) / 2, 1)
    ratio = ratios.comparable[0]
    gap, down, up = ratios.gap(gene, np.where(used, ratio, -1).argmax(1), np.where(used, ratio, 2).argmin(1))
    z = -ndtri(0.025 / pairs)
    gap_low, gap_high = gap - z * down, gap + z * up

    if least := study.settings.min_effect:
        best, groups = np.ones(len(df)), np.arange(used.shape[1])
        floor = np.where(used, ratio - z[:, None] * ratios.comparable[1], -np.inf)
        for k in np.argsort(-floor, axis=1, kind="stable").T[:_TRIED_AS_HIGHER, :, None]:
            above, error, _ = ratios.gap(gene[:, None], k, groups)
            beyond = pvalues.beyond((above - least) / error, (above + least) / error)
            best = np.minimum(best, np.where(used[gene[:, None], k] & used & (above > 0), beyond, 1).min(1))
        pvalue = np.maximum(pvalue, np.minimum(best * pairs, 1))

    return study.table(
        {
            "n_reads": study.reads.sum(1).astype(int),
            **study.by_group("ratio", np.where(study.reads > 0, ratios.estimate[0], np.nan)),
            **only(df > 0, difference=gap, difference_low=gap_low.clip(-1), difference_high=gap_high.clip(max=1)),
            **only(df > 0, statistic=statistic, df=df),
            **tested(pvalue, df > 0),
        },
        {"no reads": study.reads.sum(1) == 0, "fewer than two groups can be tested": df < 1},
    )
