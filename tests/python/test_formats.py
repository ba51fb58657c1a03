"""Current formats and encodings are read, and mismatched or incomplete inputs are rejected."""

import shutil
from pathlib import Path

import anndata
import geopandas
import h5py
import numpy as np
import pandas as pd
import pytest
import shapely
import simulated_inputs
import spatialdata
from scipy import sparse
from spatialdata import transformations
from spatialdata._io.format import ShapesFormatV01, SpatialDataContainerFormatV01
from support import run_command, run_with_json
from test_inputs import assert_preserved

pytestmark = pytest.mark.filterwarnings("ignore")


def convert_input(*arguments):
    run_command("convert", *arguments, "-o", "converted.h5ad", "--force")
    return anndata.read_h5ad("converted.h5ad")


def get_error(*arguments):
    return run_command("info", *arguments, expected_status=1).stderr


@pytest.mark.parametrize(
    ("source", "truth_directory", "platform"),
    [
        ("gzipped_parquet/visium_hd", "gzipped_parquet/visium_hd", "visium-hd"),
        ("gzipped_parquet/xenium", "gzipped_parquet/xenium", "xenium"),
        ("segmented_cells", "segmented_cells", "visium-hd"),
        ("segmented_cells/segmented_outputs", "segmented_cells", "visium-hd"),
        ("spatialdata_shapes/study.zarr", "spatialdata_shapes", None),
        ("seqfish", "seqfish", None),
        ("seqfish/Roi1_CellxGene.csv", "seqfish", None),
        ("cellbin_gef/CHIP-1.cellbin.gef", "cellbin_gef", "stereo-seq"),
        (
            "wrong_positions_file/flat/P1_filtered_feature_bc_matrix.h5",
            "wrong_positions_file/flat",
            "visium",
        ),
    ],
)
def test_spots_have_their_true_positions_and_counts(write_input, source, truth_directory, platform):
    write_input(source.split("/")[0])
    truth = pd.read_csv(f"{truth_directory}/truth.csv", dtype={"barcode": str})
    actual = convert_input(source)
    assert list(actual.obs_names) == list(truth["barcode"])
    assert list(actual.var_names) == simulated_inputs.make_names("GENE-", 100)
    np.testing.assert_allclose(actual.obsm["spatial"], truth[["x", "y"]], atol=0.01)
    np.testing.assert_equal(actual.to_df().sum(axis=1).to_numpy(), truth["total_counts"].to_numpy())
    info = run_with_json("info", source)
    assert (info["analysis"]["spots"], info["platform"]) == (len(truth), platform)


def test_positions_of_another_sample_are_rejected(write_input):
    write_input("wrong_positions_file")
    matrix = "wrong_positions_file/outs/B_filtered_feature_bc_matrix.h5"
    assert "240 of the 720 filtered barcodes have in_tissue = 0" in get_error(matrix)
    matching_positions = "wrong_positions_file/flat/P1_meta_tissue_positions.csv.gz"
    assert run_with_json("info", matrix, "--obs", matching_positions)["analysis"]["spots"] == 720

    # The barcodes of a smaller tissue can be a subset of the other sample's.
    tissue, _ = simulated_inputs.simulate_visium(np.random.default_rng(1))
    simulated_inputs.save_tenx_matrix(Path(matrix), tissue[:500])
    assert "is named for filtered_feature_bc_matrix.h5" in get_error(matrix)


def test_a_genome_is_selected(write_input):
    write_input("two_genomes")
    unfiltered = convert_input("two_genomes")
    assert unfiltered.n_vars == 160
    human = convert_input("two_genomes", "--genome", "GRCh38")
    assert list(human.var_names) == list(unfiltered.var_names[:100])
    assert_preserved(unfiltered.X[:, :100], human.X)
    assert_preserved(unfiltered.X[:, 100:], human.uns["other_genomes"]["mm10"]["X"])
    assert run_with_json("info", "two_genomes", "--genome", "mm10")["analysis"]["genes"] == 60
    assert "GRCh38, mm10" in get_error("two_genomes", "--genome", "nonsense")


def test_anndata_014_encodings_are_read_and_preserved(write_input):
    write_input("anndata_014")
    expected = anndata.read_h5ad("anndata_014_hdf5.h5ad")
    assert "L2/3" in expected.obs and "counts/spot" in expected.uns["settings"]
    for source in ["anndata_014_hdf5.h5ad", "anndata_014_zarr.zarr"]:
        assert_preserved(expected, convert_input(source))


def test_a_table_without_an_index_has_numbered_rows(write_input):
    write_input("anndata_014")
    with h5py.File("anndata_014_hdf5.h5ad", "r+") as file:
        del file["obs"].attrs["df:index"]
    assert list(convert_input("anndata_014_hdf5.h5ad").obs_names[:2]) == ["0", "1"]


def test_an_unknown_encoding_is_reported(write_input):
    write_input("anndata_014")
    error = get_error("anndata_014_unknown_version.h5ad")
    assert 'obs has encoding-type "dataframe" with encoding-version 9.9.9' in error
    with h5py.File("anndata_014_hdf5.h5ad", "r+") as file:
        file["X"].attrs["encoding-type"] = "coo_matrix"
    assert 'X has encoding-type "coo_matrix"' in get_error("anndata_014_hdf5.h5ad")


def test_zarr_attributes_may_be_non_finite(write_input):
    write_input("zarr_attributes")
    for variant in ["nan_list", "infinity", "nan_text"]:
        assert run_with_json("info", f"zarr_attributes_{variant}.zarr")["n_obs"] == 784


def test_an_incomplete_zarr_store_is_rejected(write_input):
    write_input("incomplete_zarr")
    assert "obsm/spatial are absent" in get_error("incomplete_zarr_positions.zarr")
    assert "X/indices are absent" in get_error("incomplete_zarr_indices.zarr")
    error = get_error("incomplete_zarr_checksum.zarr")
    assert "X/data" in error and "CRC-32C mismatch" in error


@pytest.mark.parametrize(
    "removed",
    ["X/data/c", "X/indptr/c", "obs/_index/values/c", "obs/label/categories/c", "obsm/spatial"],
)
def test_each_missing_element_of_a_zarr_store_is_reported(tmp_path, removed):
    store = tmp_path / "tissue.zarr"
    simulated_inputs.simulate_tissue(np.random.default_rng(0)).write_zarr(store)
    shutil.rmtree(store / removed)
    assert removed.removesuffix("/c").removesuffix("/values") in get_error(store)


def test_a_corrupt_shard_index_is_rejected(tmp_path):
    store = tmp_path / "tissue.zarr"
    simulated_inputs.simulate_tissue(np.random.default_rng(0)).write_zarr(store)
    (shard,) = simulated_inputs.rewrite_zarr_array(
        store, "obsm/spatial", chunks=(392, 2), shards=(784, 2)
    )
    content = shard.read_bytes()
    shard.write_bytes(content[:-36] + content[-20:-4] * 2 + content[-4:])
    assert "CRC-32C mismatch" in get_error(store)


def test_chunks_that_equal_the_fill_value_may_be_absent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tissue = simulated_inputs.simulate_tissue(np.random.default_rng(0))
    grid = np.indices((28, 28)).reshape(2, -1).T
    tissue.obsm["spatial"] = np.c_[grid, np.zeros(784)]
    tissue.obsm["zeros"] = np.zeros((784, 2))
    tissue.obs["sample"] = pd.Categorical(["only"] * 784)
    tissue.layers["first_gene"] = sparse.csr_matrix(np.eye(1, 100).repeat(784, axis=0))
    tissue.layers["empty"] = sparse.csr_matrix(tissue.shape)
    tissue.write_zarr("tissue.zarr")
    simulated_inputs.rewrite_zarr_array(Path("tissue.zarr"), "obsm/spatial", chunks=(28, 1))
    assert not Path("tissue.zarr/layers/first_gene/indices/c").exists()
    assert not Path("tissue.zarr/obsm/spatial/c/0/0").exists()
    assert_preserved(tissue, convert_input("tissue.zarr"))


def make_shapes(rng):
    """Return transformed circles with a range index, and polygons with a shuffled index."""
    points = shapely.points(rng.uniform(0, 100, (20, 2)))
    circles = geopandas.GeoDataFrame(
        {"radius": 1.0}, geometry=points, index=pd.RangeIndex(5, 45, 2)
    )
    outlines = [
        shapely.box(x, y, x + 9, y + 6).difference(shapely.box(x + 1, y + 1, x + 3, y + 2))
        for x, y in rng.uniform(0, 100, (20, 2))
    ]
    outlines[0] = outlines[0].union(shapely.box(200, 200, 203, 201))
    polygons = geopandas.GeoDataFrame(geometry=outlines, index=rng.permutation(20))
    rotation = transformations.Affine([[0, -1, 7], [2, 0, 3], [0, 0, 1]], ("y", "x"), ("x", "y"))
    steps = [
        transformations.Scale([2, 3], ("x", "y")),
        transformations.MapAxis({"x": "y", "y": "x"}),
        transformations.Translation([1000, 0], ("x", "y")),
    ]
    parse = spatialdata.models.ShapesModel.parse
    identity = transformations.Identity()
    return {
        "circles": parse(circles, transformations={"image": identity, "slide": rotation}),
        "polygons": parse(polygons, transformations={"slide": transformations.Sequence(steps)}),
    }


@pytest.mark.parametrize("formats", [None, [SpatialDataContainerFormatV01(), ShapesFormatV01()]])
def test_shape_centroids_match_spatialdata(tmp_path, monkeypatch, formats):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    shapes = make_shapes(rng)
    centroids = [
        spatialdata.get_centroids(element, "slide")
        .compute()
        .assign(region=name, instance=element.index)
        for name, element in shapes.items()
    ]
    expected = pd.concat(centroids).sample(frac=1, random_state=rng)
    obs = expected[["region", "instance"]].astype({"region": "category"})
    table = anndata.AnnData(
        rng.poisson(5, (40, 8)), obs.set_axis(simulated_inputs.make_names("CELL-", 40))
    )
    table = spatialdata.models.TableModel.parse(table, list(shapes), "region", "instance")
    store = spatialdata.SpatialData(shapes=shapes, tables={"table": table})
    store.write("study.zarr", sdata_formats=formats)
    np.testing.assert_allclose(convert_input("study.zarr").obsm["spatial"], expected[["x", "y"]])


def test_a_table_of_label_images_opens_without_positions(write_input):
    write_input("spatialdata_shapes")
    shapes = Path("spatialdata_shapes/study.zarr/shapes")
    (shapes / "cell_circles").rename(shapes / "other")
    info = run_with_json("info", "spatialdata_shapes/study.zarr")
    assert info["analysis"]["positions"] is None
    assert '"cell_circles" is not in shapes/' in info["notes"][0]
