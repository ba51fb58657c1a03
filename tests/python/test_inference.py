"""Properties of an input are inferred correctly, or the error names the option that sets them."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from simulated_inputs import make_names, simulate_profiles, simulate_sections, simulate_tissue
from support import run_command, run_with_json

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def find_domains(*arguments):
    return run_with_json(
        "domains", *arguments, "-k", 4, "--truth", "label", "-o", "out.h5ad", "--force"
    )


def get_error(*arguments):
    return run_command(*arguments, "-o", "rejected.h5ad", expected_status=1).stderr


@pytest.mark.parametrize(
    ("name", "key"), [("squidpy.h5ad", "spatial_fov"), ("spatialdata.zarr", "global")]
)
def test_cosmx_is_analyzed_and_exported_in_the_global_frame(write_input, name, key):
    write_input("cosmx_local_positions")
    result = find_domains(f"cosmx_local_positions/{name}")
    assert result["ari"] > 0.85
    assert result["input"]["sample_key"] is None
    run_command("export", "out.h5ad", "-o", "out.csv")
    expected = ad.read_h5ad("out.h5ad").obsm[key]
    np.testing.assert_array_equal(pd.read_csv("out.csv")[["x", "y"]], expected)


def test_global_positions_are_detected_and_the_option_overrides_them(write_input):
    write_input("cosmx_local_positions")
    tissue = ad.read_h5ad("cosmx_local_positions/squidpy.h5ad")
    local_positions, global_positions = tissue.obsm["spatial"], tissue.obsm["spatial_fov"]
    tissue.obsm["spatial"], tissue.obsm["spatial_fov"] = global_positions, local_positions
    tissue.write_h5ad("swapped.h5ad")
    assert find_domains("swapped.h5ad")["input"]["positions"] == 'obsm["spatial"]'
    assert (
        find_domains("swapped.h5ad", "--positions", "spatial_fov")["input"]["sample_key"] == "fov"
    )
    run_command("export", "out.h5ad", "-o", "out.csv")
    np.testing.assert_array_equal(pd.read_csv("out.csv")[["x", "y"]], local_positions)


@pytest.mark.parametrize(
    ("variant", "key"),
    [
        ("region", "region"),
        ("library_keys", "capture_area"),
        ("z_coordinate", "sample"),
        ("missing_value", "sample"),
    ],
)
def test_overlaid_sections_become_samples(write_input, variant, key):
    write_input("overlaid_sections")
    result = find_domains(f"overlaid_sections_{variant}.h5ad")
    assert result["input"]["sample_key"] == key
    assert result["ari"] > 0.85


def test_overlaid_sections_without_a_column_require_a_sample_key(write_input):
    write_input("overlaid_sections")
    message = get_error("domains", "overlaid_sections_no_column.h5ad")
    assert "overlap" in message
    assert "--sample-key none" in message
    find_domains("overlaid_sections_no_column.h5ad", "--sample-key", "none")
    run_command("markers", "out.h5ad", "-o", "markers.csv")


@pytest.mark.parametrize(("column", "dtype"), [("patient", str), ("Bregma", float)])
def test_the_error_for_shuffled_sections_names_their_column(rng, column, dtype):
    study = ad.concat(list(simulate_sections(rng).values()), label=column, index_unique="_")
    study.obs[column] = study.obs[column].astype(dtype)
    study[rng.permutation(study.n_obs)].write_h5ad("shuffled.h5ad")
    assert f"(candidates: {column})" in get_error("domains", "shuffled.h5ad")


def test_the_column_that_separates_all_sections_is_chosen(rng):
    study = ad.concat(simulate_sections(rng, 4), label="library_id", index_unique="_")
    study.obs["sample"] = (study.obs["library_id"].cat.codes // 2).astype(str)
    study.write_h5ad("nested.h5ad")
    assert find_domains("nested.h5ad")["input"]["sample_key"] == "library_id"


@pytest.mark.parametrize(("offset", "layout"), [(5000, "separate"), (2200, "given")])
def test_sections_in_stage_coordinates_are_samples(rng, offset, layout):
    study = ad.concat(simulate_sections(rng, 4), label="sample", index_unique="_")
    codes = study.obs["sample"].cat.codes.to_numpy(int)
    study.obsm["spatial"][:, 0] += offset * codes
    study.obs["condition"] = np.where(codes % 2, "treated", "control")
    study.write_h5ad("stage.h5ad")
    assert run_with_json("info", "stage.h5ad")["layout"] == layout
    run_command("markers", "stage.h5ad", "--by", "condition", "-o", "markers.csv")
    assert pd.read_csv("markers.csv")["p_value"].isna().all()
    assert run_with_json("summarize", "stage.h5ad", "--by", "label", "-o", "tables")["samples"] == 4


@pytest.mark.parametrize("placeholder", [0, -1])
def test_spots_at_a_placeholder_have_no_position(rng, placeholder):
    tissue = simulate_tissue(rng)
    tissue.obsm["spatial"][rng.choice(tissue.n_obs, 78, replace=False)] = placeholder
    tissue.write_h5ad("placeholder.h5ad")
    result = find_domains("placeholder.h5ad")
    assert result["input"]["left_out"] == [{"reason": "without a position", "spots": 78}]
    assert result["ari"] > 0.85


def test_cells_that_are_mapped_to_spots_keep_their_positions(rng):
    grid = np.indices((12, 12)).reshape(2, -1).T * 100.0
    simulate_tissue(rng, positions=grid.repeat(10, axis=0)).write_h5ad("mapped.h5ad")
    assert run_with_json("info", "mapped.h5ad")["analysis"]["spots"] == 1440


def test_symbols_match_across_letter_case(write_input):
    write_input("human_with_mouse")
    result = find_domains("human_with_mouse/human.h5ad", "human_with_mouse/mouse.h5ad")
    assert result["input"]["genes"] == 300
    assert result["ari"] > 0.8


def test_inputs_with_few_common_genes_require_the_missing_genes_option(rng):
    profiles = simulate_profiles(rng, gene_count=300)
    for prefix in "AB":
        tissue = simulate_tissue(rng, profiles)
        tissue.var_names = make_names("G", 8) + make_names(prefix, 292)
        tissue.write_h5ad(f"{prefix}.h5ad")
    assert "only 8 of 300 genes in common" in get_error("domains", "A.h5ad", "B.h5ad")
    assert find_domains("A.h5ad", "B.h5ad", "--missing-genes", "exclude")["input"]["genes"] == 8


@pytest.mark.parametrize("name", ["outs", "untyped.h5ad"])
def test_spike_ins_are_preserved_but_not_analyzed(write_input, name):
    write_input("spike_ins")
    info = run_with_json("info", f"spike_ins/{name}")
    assert (info["n_vars_all"], info["analysis"]["genes"]) == (120, 100)


def test_an_ambiguous_scale_is_rejected_and_an_explicit_one_is_stored(write_input):
    write_input("small_fractional_counts")
    name = "small_fractional_counts.h5ad"
    assert "--value-scale" in run_with_json("info", name)["problem"]
    assert "--value-scale" in get_error("domains", name, "--layer", "X")
    result = find_domains(name, "--value-scale", "linear")
    assert all(85 < domain["median_depth"] < 100 for domain in result["domains"])
    run_command("denoise", "out.h5ad", "--set", "genes=5", "-o", "denoised.h5ad")
    run_command("markers", "denoised.h5ad", "-o", "markers.csv")
    run_command("draw", "out.h5ad", "--spots", 300, "-o", "part.h5ad")
    find_domains("part.h5ad", name, "--value-scale", "linear", "--replace-keys")

    transformed = ad.read_h5ad("part.h5ad")
    transformed.X = transformed.X.log1p()
    transformed.write_h5ad("transformed.h5ad")
    assert "--value-scale" in run_with_json("info", "transformed.h5ad")["problem"]


@pytest.mark.parametrize("input_count", [1, 2])
def test_an_explicit_log_transform_is_inverted_once(rng, input_count):
    tissue = simulate_tissue(rng)
    tissue.X.data *= rng.uniform(0.6, 1, tissue.X.nnz).astype(np.float32)
    expected = np.median(np.asarray(tissue.X.sum(axis=1)))
    tissue.X.data = np.log2(1 + tissue.X.data)
    names = [f"{index}.h5ad" for index in range(input_count)]
    for name in names:
        tissue.write_h5ad(name)
    for domain in find_domains(*names, "--value-scale", "log2p1")["domains"]:
        assert domain["median_depth"] == pytest.approx(expected, rel=0.1)


def test_a_log2_tpm_reference_requires_an_explicit_scale(rng):
    tissue = simulate_tissue(rng)
    tissue.write_h5ad("spots.h5ad")
    # Only a subset of the genes is present, so the totals do not identify the scale.
    tissue.X.data *= rng.uniform(2000, 8000, tissue.X.nnz).astype(np.float32)
    tissue.write_h5ad("linear.h5ad")
    tissue.X.data = np.log2(1 + tissue.X.data)
    assert tissue.X.max() > 16
    tissue.write_h5ad("log2.h5ad")
    arguments = ["deconvolve", "spots.h5ad", "--label", "label", "--reference"]
    assert "--reference-value-scale" in get_error(*arguments, "log2.h5ad")
    run_command(*arguments, "log2.h5ad", "--reference-value-scale", "log2p1", "-o", "actual.h5ad")
    run_command(*arguments, "linear.h5ad", "-o", "expected.h5ad")
    actual, expected = (ad.read_h5ad(f"{name}.h5ad") for name in ("actual", "expected"))
    np.testing.assert_allclose(actual.obsm["proportions"], expected.obsm["proportions"], atol=1e-3)


LABELS = ["1.1", "1.10", "1.2", "1.20", "2.1", "2.10"]


@pytest.mark.parametrize("column", ["label", "anything"])
def test_labels_that_look_like_numbers_keep_their_spelling(rng, column):
    tissue = simulate_tissue(rng)
    expected = rng.choice(LABELS, tissue.n_obs)
    tissue.obs = pd.DataFrame({"domain": expected}, tissue.obs_names)
    tissue.write_h5ad("tissue.h5ad")
    pd.DataFrame({column: expected}, tissue.obs_names).to_csv("labels.csv", index_label="barcode")
    run_command("convert", "tissue.h5ad", "--obs", "labels.csv", "-o", "joined.h5ad")
    assert ad.read_h5ad("joined.h5ad").obs[column].tolist() == expected.tolist()
    assert run_with_json("score", "tissue.h5ad", "--truth", "labels.csv")["ari"] == 1

    pd.DataFrame({"path": "tissue.h5ad", "sample": LABELS, column: LABELS}).to_csv("sheet.csv")
    run_command("convert", "--samples", "sheet.csv", "-o", "stack.h5ad")
    assert ad.read_h5ad("stack.h5ad").obs[column].unique().tolist() == LABELS


@pytest.mark.parametrize(
    ("separator", "areas", "total"),
    [(",", ["1,030.5", "980.25"], "12,150"), (";", ["1.030,5", "980,25"], "12.150")],
)
def test_grouped_digits_and_no_break_spaces_give_the_clean_result(rng, separator, areas, total):
    tissue = simulate_tissue(rng)
    tissue.write_h5ad("tissue.h5ad")
    repeat_count = tissue.n_obs // 2
    columns = {"area": areas * repeat_count, "zone": ["Zone 1", "Zone\xa01"] * repeat_count}
    columns["reads"] = total
    pd.DataFrame(columns, tissue.obs_names).to_csv("obs.csv", sep=separator, index_label="barcode")
    run_command("convert", "tissue.h5ad", "--obs", "obs.csv", "-o", "joined.h5ad")
    obs = ad.read_h5ad("joined.h5ad").obs
    assert obs["area"].tolist() == [1030.5, 980.25] * repeat_count
    assert (obs["reads"] == 12150).all()
    assert obs["zone"].cat.categories.tolist() == ["Zone 1"]


def read_total(name):
    run_command("summarize", name, "--by", "label", "-o", "tables", "--force")
    return pd.read_csv("tables/pseudobulk.csv", index_col=0).to_numpy().sum()


@pytest.mark.parametrize("logged_index", [0, 1])
def test_a_log_transform_is_inverted_only_in_the_transformed_sample(rng, logged_index):
    sections = list(simulate_sections(rng, 2).values())
    expected = sum(section.X.sum() for section in sections)
    sections[logged_index].X = sections[logged_index].X.astype(np.float32).log1p()
    ad.concat(sections, label="sample", index_unique="_").write_h5ad("mixed.h5ad")
    assert read_total("mixed.h5ad") == expected


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_a_binary_mask_is_not_used_as_counts(rng, dtype):
    tissue = simulate_tissue(rng, simulate_profiles(rng))
    expected = tissue.X.sum()
    tissue.layers["detected"] = (tissue.X > 0).astype(dtype)
    tissue.X = tissue.X.astype(np.float32).log1p()
    tissue.write_h5ad("logged.h5ad")
    assert read_total("logged.h5ad") == expected
