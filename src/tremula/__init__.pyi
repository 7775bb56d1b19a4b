from . import annotate, genome, io, pl, reads, sim, tl
from .counts import make_counts
from .errors import DesignError, InputError, TremulaError
from .io import read
from .pipelines.analyze import analyze
from .pipelines.results import Results
from .pipelines.states import states
from .running import run
from .settings import Settings

__version__: str
__all__ = [
    "DesignError", "InputError", "Results", "Settings", "TremulaError",
    "analyze", "annotate", "genome", "io", "make_counts", "pl", "read", "reads", "run", "sim", "states", "tl",
]  # fmt: skip
