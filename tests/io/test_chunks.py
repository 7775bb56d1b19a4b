import numpy as np
import pytest
from anndata import AnnData
from scipy.sparse import csc_matrix, csr_array, vstack

import tremula as tr
from tremula.io import chunks as module
from tremula.notes import collect


def joined(counts, seed=0):
    _, a1, a2 = zip(*module.chunks(counts, seed), strict=True)
    return vstack(a1).toarray(), vstack(a2).toarray()


@pytest.fixture(autouse=True)
def _tiny_chunks(monkeypatch):
    monkeypatch.setattr(module, "CHUNK_ENTRIES", 40)


@pytest.mark.parametrize("suffix", [None, ".h5ad", ".zarr"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("layout", [np.asarray, csr_array, csc_matrix])
def test_every_layout_gives_the_same_counts(rng, tmp_path, layout, dtype, suffix):
    a1, a2 = rng.poisson(0.7, (2, 33, 9)) * 40 % 256
    counts = AnnData(shape=a1.shape, layers={"a1": layout(a1.astype(dtype)), "a2": layout(a2.astype(dtype))})
    if suffix:
        tr.io.write(counts, tmp_path / f"counts{suffix}")
        counts = tr.read(tmp_path / f"counts{suffix}", backed=True)
    np.testing.assert_array_equal(joined(counts), (a1, a2))


def test_fractions_are_rounded_without_bias_and_keep_whole_totals():
    counts = tr.make_counts(np.full((200, 50), 1.3), np.full((200, 50), 0.7))
    with collect() as notes:
        a1, a2 = joined(counts)
    assert a1.mean() == pytest.approx(1.3, abs=0.015)
    assert (a1 + a2 == 2).all()
    assert "rounded" in notes[0].text
    np.testing.assert_array_equal(joined(counts[::-1].copy())[0], a1[::-1])
    assert (joined(counts, seed=1)[0] != a1).any()
    assert counts.layers["a1"][0, 0] == 1.3


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, 3e9])
def test_a_value_that_is_no_count_is_named(value):
    a2 = np.ones((30, 4))
    a2[21, 3] = value
    with pytest.raises(tr.InputError, match=r"'a2'.*gene '3' in cell '21'"):
        joined(tr.make_counts(np.ones((30, 4)), a2))


@pytest.mark.parametrize("transform", [np.asarray, np.log1p])
@pytest.mark.parametrize("depth", ["droplet", "smartseq"])
def test_normalised_layers_are_refused_but_shares_of_reads_are_not(rng, depth, transform):
    counts = tr.sim.split_alleles(tr.sim.totals(30, 500, depth), 0.5, 0.05)
    raw = counts.layers["a1"].toarray()
    for shares in (0.7 * raw, raw + (raw > 0) * rng.random(raw.shape), raw / rng.integers(1, 5, raw.shape)):
        counts.layers["a1"] = shares.round(2)
        assert sum(a1.sum() for _, a1, _ in module.chunks(counts)) == pytest.approx(shares.sum(), rel=0.05)
    counts.layers["a1"] = transform(raw / counts.X.toarray().sum(1, keepdims=True) * 1e4).astype(np.float32)
    with pytest.raises(tr.InputError, match="'a1' looks normalised"):
        list(module.chunks(counts))


def test_deep_counts_per_million_are_refused():
    counts = tr.sim.split_alleles(tr.sim.totals(6, 200, "bulk"), 0.5, 0.05)
    for name in ("a1", "a2"):
        counts.layers[name] = counts.layers[name].toarray() / counts.X.toarray().sum(1, keepdims=True) * 1e6
    with pytest.raises(tr.InputError, match="looks normalised"):
        list(module.chunks(counts))
