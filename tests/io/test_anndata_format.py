"""Counts in each form that AnnData's specification of its files allows, or that other writers have used."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy.io import mmread
from scipy.sparse import csc_matrix, csr_matrix

import tremula as tr
from tremula.io.chunks import chunks
from tremula.io.store import opened, write_anndata

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PendingDeprecationWarning")
A1, A2 = np.array([[200, 0, 1], [0, 0, 0], [2, 5, 0]]), np.array([[100, 4, 0], [0, 0, 0], [0, 1, 3]])
CELLS, GENES, TYPES = ["c1", "c2", "c3"], ["g1", "g2", "g3"], ["T", "B", "T"]


def sparse(store, change):
    for name in ("a1", "a2"):
        group = store["layers"][name]
        arrays = change(*(group[part][:] for part in ("data", "indices", "indptr")))
        for part, values in zip(("data", "indices", "indptr"), arrays, strict=True):
            del group[part]
            group[part] = values


def repeated_and_unsorted(store):
    def change(data, indices, indptr):
        order = np.concatenate([np.arange(*ends)[::-1] for ends in zip(indptr, indptr[1:], strict=False)])  # noqa: RUF007
        halves = np.stack([data // 2, data - data // 2], 1)
        return halves[order].ravel(), indices[order].repeat(2), 2 * indptr

    sparse(store, change)


def wide_indices(store):
    sparse(store, lambda data, indices, indptr: (data.astype(float), indices.astype("i8"), indptr.astype("u8")))


def as_zellkonverter(store):
    store.move("layers/a1", "X")
    anndata.io.write_elem(store["uns"], "X_name", "a1")


def as_anndata_07(store):
    """No encodings but those of frames and sparse matrices; categories by reference."""
    for node in (store, store["layers"], store["uns"], store["obs/_index"], store["var/_index"]):
        node.attrs.clear()
    obs = store["obs"]
    obs.attrs["encoding-version"] = store["var"].attrs["encoding-version"] = "0.1.0"
    del obs["type"]
    obs["type"], obs["__categories/type"] = np.int8([1, 0, 1]), np.array(["B", "T"], h5py.string_dtype())
    obs["type"].attrs["categories"], obs["__categories/type"].attrs["ordered"] = obs["__categories/type"].ref, False


def as_anndata_06(store):
    """Annotations as arrays of records, and h5sparse's attributes."""
    as_anndata_07(store)
    del store["obs"], store["var"]
    store["obs"] = np.array(list(zip(CELLS, [1, 0, 1], strict=True)), [("index", "S2"), ("type", "i1")])
    store["var"], store["uns/type_categories"] = np.array(GENES, [("index", "S2")]), np.array(["B", "T"], "S1")
    for group in store["layers"].values():
        group.attrs.clear()
        group.attrs.update(h5sparse_format="csr", h5sparse_shape=A1.shape)


def as_from_r(store):
    """R has no scalars: the record's values come back as arrays of one. Its integers may be doubles."""
    record = {"format_version": np.array([1.0]), "molecules": np.array(["umis"], object), "alleles": ["a1", "a2"]}
    anndata.io.write_elem(store["uns"], "tremula", record | {"phased_across_features": np.array([1], "i1")})


def nullable_strings(store):
    with anndata.settings.override(allow_write_nullable_strings=True):
        for name, texts in (("_index", CELLS), ("type", TYPES)):
            anndata.io.write_elem(store["obs"], name, pd.array(texts, "string"))


def null_x(store):
    anndata.io.write_elem(store, "X", None)


def stored(path, layout=csr_matrix, zarr_format=2):
    obs, layers = pd.DataFrame({"type": TYPES}, CELLS), {"a1": layout(A1), "a2": layout(A2)}
    counts = anndata.AnnData(obs=obs, var=pd.DataFrame(index=GENES), layers=layers)
    if path.suffix == ".zarr":
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.io.write_elem(zarr.open_group(path, mode="w", zarr_format=zarr_format), "/", counts)
    else:
        write_anndata(counts, path)
    return path


def assert_read_everywhere(path, command):
    for backed in (False, True):
        counts = tr.read(path, backed=backed)
        assert (list(counts.obs_names), list(counts.var_names), list(counts.obs["type"])) == (CELLS, GENES, TYPES)
        ((_, a1, a2),) = chunks(counts)
        assert (a1.toarray().tolist(), a2.toarray().tolist()) == (A1.tolist(), A2.tolist())
    table = tr.tl.imbalance(counts, null_ratio=0.5, min_reads=1)
    assert (table["n_cells"].tolist(), table["n_reads"].tolist()) == ([2, 2, 2], [302, 10, 4])
    command("merge", path, "--out", path.with_name("merged.h5ad"))
    assert tr.read(path.with_name("merged.h5ad")).X.toarray().tolist() == (A1 + A2).tolist()
    command("export", path, "--out", path.with_name("for_r"))
    assert mmread(path.with_name("for_r") / "X.mtx").toarray().tolist() == (A1 + A2).T.tolist()


OLD = [as_anndata_07, as_anndata_06, as_from_r, as_zellkonverter]


@pytest.mark.parametrize("change", [repeated_and_unsorted, wide_indices, nullable_strings, null_x, *OLD])
def test_h5ad(change, tmp_path, command):
    with opened(path := stored(tmp_path / "counts.h5ad"), "r+") as store:
        change(store)
    assert_read_everywhere(path, command)


@pytest.mark.parametrize(
    ("name", "layout", "zarr_format"),
    [("c.zarr", csc_matrix, 2), ("c.zarr", csr_matrix, 3), ("c.zarr", np.uint8, 3), ("c.h5ad", np.float16, 2)],
)
def test_layouts(name, layout, zarr_format, tmp_path, command):
    assert_read_everywhere(stored(tmp_path / name, layout, zarr_format), command)


def test_text_is_stored_so_that_older_readers_open_it(tmp_path):
    obs = pd.DataFrame({"id": pd.array(["x", "y", "z"], "string"), "gap": pd.array(["x", None, "z"], "string")})
    counts = tr.make_counts(A1, A2, obs=obs.set_axis(pd.Index(CELLS, dtype="string")))
    tr.io.write(counts, path := tmp_path / "counts.h5ad")
    with opened(path, "r") as store:
        encodings = {node.attrs["encoding-type"] for axis in ("obs", "var") for node in store[axis].values()}
    assert encodings == {"string-array", "categorical"}
    assert tr.read(path).obs.to_csv() == ",id,gap\nc1,x,x\nc2,y,\nc3,z,z\n"
    assert counts.obs["id"].dtype == "string"


def test_an_unknown_encoding_gets_a_message(tmp_path):
    with opened(path := stored(tmp_path / "counts.h5ad"), "r+") as store:
        store["obs/type"].attrs["encoding-version"] = "9.0.0"
    for backed in (False, True):
        with pytest.raises(tr.InputError, match="newer anndata"):
            tr.read(path, backed=backed)
