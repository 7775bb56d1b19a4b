import numpy as np
import pytest
from scipy.sparse import csr_array

from tremula.stats.betabinom import Likelihood
from tremula.stats.counter import tally


@pytest.fixture(scope="session")
def likelihood_of():
    """The likelihood of one gene, given each cell's counts and unit."""

    def build(a1, a2, unit=None):
        unit = np.zeros(len(a1), int) if unit is None else np.asarray(unit)
        a1, a2 = (csr_array(np.array(x, np.int32)[:, None]) for x in (a1, a2))
        return Likelihood(tally([(a1, a2, unit)], 1, unit.max() + 1)[0])

    return build
