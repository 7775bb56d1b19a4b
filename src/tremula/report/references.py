"""The papers that reports ask their readers to cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    text: str
    doi: str


ASPEN = Reference(
    "Petrova V, Niu M, Vierbuchen TS, Wong ES (2025). ASPEN: Robust detection of allelic dynamics in single cell "
    "RNA-seq. PLOS Computational Biology 21:e1013837.",
    "10.1371/journal.pcbi.1013837",
)
BENJAMINI_HOCHBERG = Reference(
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to "
    "multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
    "10.1111/j.2517-6161.1995.tb02031.x",
)
BENJAMINI_BOGOMOLOV = Reference(
    "Benjamini Y, Bogomolov M (2014). Selective inference on multiple families of hypotheses. Journal of the Royal "
    "Statistical Society B 76:297-318.",
    "10.1111/rssb.12028",
)
COX_REID = Reference(
    "Cox DR, Reid N (1987). Parameter orthogonality and approximate conditional inference. Journal of the Royal "
    "Statistical Society B 49:1-39.",
    "10.1111/j.2517-6161.1987.tb01422.x",
)
TREAT = Reference(
    "McCarthy DJ, Smyth GK (2009). Testing significance relative to a fold-change threshold is a TREAT. "
    "Bioinformatics 25:765-771.",
    "10.1093/bioinformatics/btp053",
)
ARMADILLO = Reference(
    "Ballouz S, Kawaguchi RK, Pena MT, Fischer S, Crow M, French L, Knight FM, Adams LB, Gillis J (2023). The "
    "transcriptional legacy of developmental stochasticity. Nature Communications 14:7226.",
    "10.1038/s41467-023-43024-5",
)
SCBASE = Reference(
    "Choi K, Raghupathy N, Churchill GA (2019). A Bayesian mixture model for the analysis of allelic expression in "
    "single cells. Nature Communications 10:5188.",
    "10.1038/s41467-019-13099-0",
)
MILLER_ADJEROH = Reference(
    "Miller JR, Adjeroh DA (2024). Machine learning on alignment features for parent-of-origin classification of "
    "simulated hybrid RNA-seq. BMC Bioinformatics 25:109.",
    "10.1186/s12859-024-05728-3",
)
