"""AnnData objects as people hold them, and what a call may and may not change."""

import warnings

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import tissuegraph as tg
from scipy import sparse

from .assertions import assert_equal_objects

pytestmark = pytest.mark.filterwarnings("ignore::tissuegraph.TissuegraphWarning")


@pytest.fixture(scope="module")
def expected_labels(demo_section):
    return tg.find_domains(demo_section, 5, copy=True).obs["domain"].to_numpy()


def shuffle_indices(matrix):
    shuffled = matrix[:, ::-1].copy()
    shuffled.indices = matrix.shape[1] - 1 - shuffled.indices
    return sparse.csr_array(
        (shuffled.data, shuffled.indices.astype(np.int64), shuffled.indptr.astype(np.int64)),
        shape=matrix.shape,
    )


MATRICES = {
    "csc": lambda matrix: matrix.tocsc().astype(np.float64),
    "unsigned csr": lambda matrix: matrix.astype(np.uint16),
    "unsorted csr_array": shuffle_indices,
    "dense integers": lambda matrix: matrix.toarray().astype(np.int64),
    "float16": lambda matrix: matrix.toarray().astype(np.float16),
    "fortran order": lambda matrix: np.asfortranarray(matrix.toarray()),
    "negative strides": lambda matrix: matrix.toarray()[::-1, ::-1].copy()[::-1, ::-1],
    "big endian": lambda matrix: matrix.toarray().astype(">f4"),
}


@pytest.mark.parametrize("kind", MATRICES)
def test_any_matrix_gives_the_same_domains(kind, section, expected_labels):
    section.X = MATRICES[kind](section.X)
    matrix = section.X
    before = matrix.copy()
    tg.find_domains(section, 5)
    np.testing.assert_array_equal(section.obs["domain"], expected_labels)
    assert section.X is matrix
    np.testing.assert_array_equal(
        getattr(matrix, "indices", matrix), getattr(before, "indices", before)
    )


@pytest.mark.parametrize("location", ["raw", "layer"])
def test_counts_are_found_beside_scaled_values(location, section, expected_labels):
    if location == "raw":
        section.raw = section.copy()
        section = section[:, :50].copy()
    else:
        section.layers["umi"] = section.X.copy()
    section.X = section.X.toarray() - 1.5
    with pytest.warns(tg.TissuegraphWarning, match="raw|umi"):
        tg.find_domains(section, 5)
    np.testing.assert_array_equal(section.obs["domain"], expected_labels)
    assert tg.denoise(section, settings={"genes": 20}).layers["denoised"].shape == (
        section.n_obs,
        20,
    )


def test_a_view_is_annotated_and_its_parent_is_not(section):
    view, before = section[section.obs["label"] != "WM"], section.copy()
    expected = tg.find_domains(view.copy(), 4, copy=True)
    tg.find_domains(view, 4)
    assert_equal_objects(view, expected)
    assert_equal_objects(section, before)


@pytest.mark.filterwarnings("ignore:.*not unique")
def test_repeated_barcodes(section):
    study = anndata.concat({"a": section, "b": section}, label="sample")
    tg.find_domains(study, 5)
    tg.deconvolve(study, section, "label")
    first, second = study.obs["domain"].to_numpy().reshape(2, -1)
    np.testing.assert_array_equal(first, second)
    assert study.obsm["proportions"].index.equals(study.obs_names)
    assert set(tg.summarize_samples(study)["shares"]["sample"]) == {"a", "b"}


@pytest.mark.filterwarnings("ignore")
def test_a_spatialdata_table_has_a_sample_for_each_region(section):
    from spatialdata import SpatialData
    from spatialdata.models import TableModel

    table = anndata.concat({"a": section, "b": section}, label="roi", index_unique="_")
    table.obs["instance"] = np.arange(table.n_obs)
    table = TableModel.parse(table, region=["a", "b"], region_key="roi", instance_key="instance")
    data = SpatialData(tables={"table": table})
    tg.find_domains(data["table"], 5)
    assert list(data["table"].uns["tissuegraph"]["domain"]["corrections"]["batch"]) == ["a", "b"]
    assert data["table"].uns["spatialdata_attrs"]["region"] == ["a", "b"]
    TableModel.validate(data["table"])
    with pytest.raises(TypeError, match="one of its tables"):
        tg.find_domains(data)


def test_backed_and_dask_matrices_are_refused_with_a_remedy(section, working_directory):
    section.write_h5ad("in.h5ad")
    with pytest.raises(TypeError, match="backed.*to_memory"):
        tg.find_domains(anndata.read_h5ad("in.h5ad", backed="r"))
    section.layers["counts"] = dask.array.from_array(section.X.toarray())
    with pytest.raises(TypeError, match=r"layers\['counts'\] is a dask.*to_memory"):
        tg.find_domains(section)
    tg.find_domains(section.to_memory(), 3)


def test_entries_that_a_job_does_not_write_keep_their_identity(section):
    count = section.n_obs
    section.obs["visit"] = pd.date_range("2020-01-01", periods=count)
    section.obs["mixed"] = pd.Series([1, "a", None] * count, dtype=object)[:count].to_numpy()
    section.obs["age"] = pd.array([None, *range(count - 1)], dtype="Int64")
    section.obs["dose"] = pd.array([None, *range(count - 1)], dtype="Float64")
    section.obs["bin"] = pd.cut(np.arange(count), 3)
    section.obs["empty"] = pd.Categorical([None] * count)
    section.uns["model"], section.uns["nested"] = object(), {"list": [1, [2]], 3: None}
    section.obsm["cube"] = np.zeros((count, 2, 2))
    obs, uns, cube = section.obs.copy(), dict(section.uns), section.obsm["cube"]
    tg.find_domains(section, 3)
    denoised = tg.denoise(section, settings={"genes": 10})
    for result in [section, denoised]:
        pd.testing.assert_frame_equal(result.obs[obs.columns], obs)
        assert result.uns["nested"] == uns["nested"]
    assert section.uns["model"] is uns["model"] and section.obsm["cube"] is cube
    assert "denoised" not in section.uns["tissuegraph"] and section.n_vars > denoised.n_vars
    assert len(tg.find_markers(section, "bin", n_genes=2)) == 6


def test_a_rerun_replaces_our_results_but_not_the_users(section):
    tg.find_domains(section, 3)
    tg.compute_trajectory(section)
    with pytest.warns(tg.TissuegraphWarning, match="X_umap"):
        tg.find_domains(section, 4)
    assert section.obs["domain"].nunique() == 4 and "X_umap" not in section.obsm
    with pytest.raises(ValueError, match="already has"):
        tg.find_domains(section, 5, overwrite=False)
    with pytest.raises(ValueError, match=r'obs\["label"\].*`key_added`.*`overwrite=True`'):
        tg.find_domains(section, 5, key_added="label")
    tg.find_domains(section, 5, key_added="label", overwrite=True)
    assert section.obs["label"].nunique() == 5


def test_a_rerun_keeps_what_the_user_has_changed(section, working_directory):
    tg.find_domains(section, 3)
    tg.cluster_embedding(section, 2, key_added="coarse")
    tg.compute_trajectory(section)
    # Neither a new order nor a file is a change.
    section[::-1].copy().write_h5ad("reversed.h5ad")
    section = anndata.read_h5ad("reversed.h5ad")
    tg.compute_trajectory(section)

    section.obs["coarse"] = section.obs["coarse"].cat.rename_categories(["grey", "white"])
    graph = section.obsp["connectivities"] = section.obsp["connectivities"] * 2
    with pytest.raises(ValueError, match="connectivities"):
        tg.compute_trajectory(section)
    tg.find_domains(section, 4)
    assert "coarse" in section.obs and section.obsp["connectivities"] is graph
    assert "neighbors" in section.uns and "X_umap" not in section.obsm

    section.obs["domain"] = section.obs["label"]
    for edited in [section, section[:500].copy()]:
        with pytest.raises(ValueError, match="overwrite=True"):
            tg.find_domains(edited, 3)


def test_spots_that_one_alignment_left_out_are_in_the_next(series):
    tg.align_sections(series, where="sample=0,1")
    separate = tg.find_domains(series, 3, layout="separate", min_counts=0, copy=True)
    assert separate.obs["domain"].notna().all()
    tg.align_sections(series)
    assert np.isfinite(series.obsm["spatial_aligned"]).all()


FAILURES = [
    (KeyError, "typo", lambda adata: tg.plot_results(adata, key="typo")),
    (ValueError, "`compute_trajectory`", lambda adata: tg.plot_results(adata, view="umap")),
    (ValueError, "^value_scale: ", lambda adata: tg.find_domains(adata, value_scale="log")),
    (ValueError, "non-negative integer", lambda adata: tg.find_domains(adata, 4.5)),
    (TypeError, "^where", lambda adata: tg.find_domains(adata, where=adata.obs["label"] == "WM")),
    (KeyError, "no column", lambda adata: tg.find_domains(adata, batch_key="patient")),
    (KeyError, "`truth`: ", lambda adata: tg.find_domains(adata, truth="layer")),
    (KeyError, "no gene", lambda adata: tg.denoise(adata, "NOPE")),
    (KeyError, "X_scvi", lambda adata: tg.cluster_embedding(adata, use_rep="X_scvi")),
    (KeyError, "not a column, gene", lambda adata: tg.plot_results(adata, "NOPE")),
    (KeyError, "in the reference", lambda adata: tg.deconvolve(adata, adata, "cell_type")),
    (ValueError, "^n_domains: ", lambda adata: tg.find_domains(adata, -1)),
    (ValueError, "^n_jobs: ", lambda adata: tg.find_domains(adata, n_jobs=0)),
    (ValueError, "^method: .*graphst", lambda adata: tg.find_domains(adata, method="banksy")),
    (ValueError, "no setting", lambda adata: tg.find_domains(adata, epochs=3)),
    (ValueError, '`layout="stitched"`', lambda adata: tg.find_domains(adata, axis="x")),
    (ValueError, "^where is", lambda adata: tg.find_domains(adata, where="label")),
    (ValueError, "5000", lambda adata: tg.find_domains(adata, 5000)),
    (TypeError, "'n_clusters'", lambda adata: tg.find_domains(adata, n_clusters=3)),
    (FileNotFoundError, "missing", lambda adata: tg.apply_model(adata, "missing.safetensors")),
    (FileNotFoundError, "missing", lambda adata: tg.read("missing")),
    (
        FileExistsError,
        "`overwrite=True`",
        lambda adata: tg.find_domains(adata, save_model=__file__),
    ),
    (FileExistsError, "`overwrite=True`", lambda adata: tg.write_report(adata, __file__)),
]


@pytest.mark.parametrize(("error_class", "pattern", "call"), FAILURES)
def test_a_failed_call_names_pythons_parameters_and_changes_nothing(
    error_class, pattern, call, section, demo_section
):
    with pytest.raises(error_class, match=pattern) as error:
        call(section)
    assert "--" not in str(error.value)
    assert_equal_objects(section, demo_section)


def test_notes_are_warnings_at_the_callers_line(section):
    section.X = sparse.vstack([section.X[:1] * 0, section.X[1:]])
    before = section.copy()
    with warnings.catch_warnings(action="error"), pytest.raises(tg.TissuegraphWarning):
        tg.find_domains(section, 3)
    assert_equal_objects(section, before)
    with pytest.warns(tg.TissuegraphWarning, match="1 without counts") as records:
        tg.find_domains(section, 3)
    assert records[0].filename == __file__
    assert pd.isna(section.obs["domain"].iloc[0])


def test_results_are_writable_and_independent(section):
    result = tg.find_domains(section, 3, copy=True)
    assert "domain" not in section.obs
    result.obsm["X_tissuegraph"][0] = 0
    result.obs.loc[result.obs_names[0], "domain_confidence"] = 0
    denoised = tg.denoise(result, settings={"genes": 10})
    denoised.obsm["spatial"][0] = -1
    denoised.X.data[:] = 0
    assert result.obsm["spatial"][0, 0] != -1 and result.X.data.all()
