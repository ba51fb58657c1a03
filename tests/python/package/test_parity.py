"""Every job gives the same result from Python as from the command."""

import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import tissuegraph as tg

from .assertions import assert_equal_objects, assert_equal_values

pytestmark = pytest.mark.filterwarnings("ignore::tissuegraph.TissuegraphWarning")


@pytest.fixture
def annotated(section, working_directory):
    """A section with domains, proportions and a trajectory, also in `in.h5ad`."""
    section.write_h5ad("reference.h5ad")
    tg.find_domains(section, save_model="model")
    tg.deconvolve(section, section, "label", groupby="domain")
    tg.compute_trajectory(section)
    section.write_h5ad("in.h5ad")
    return anndata.read_h5ad("in.h5ad")


def read_reference():
    return anndata.read_h5ad("reference.h5ad")


SECTION_JOBS = {
    "domains -k 5 --truth label --replace-keys": lambda adata: tg.find_domains(
        adata, 5, truth="label"
    ),
    "domains -k 4 --method graphst --epochs 5 --set neighbours=4 "
    "--refine 6 --seed 2 --key net": lambda adata: tg.find_domains(
        adata,
        4,
        method="graphst",
        epochs=5,
        settings={"neighbours": 4},
        refine=6,
        seed=2,
        key_added="net",
    ),
    "domains -k 4 --method stcluster --epochs 2 --key net": lambda adata: tg.find_domains(
        adata, 4, method="stcluster", epochs=2, key_added="net"
    ),
    "domains --count-range 3 5 --where label!=WM --key part": lambda adata: tg.find_domains(
        adata, n_domains_range=(3, 5), where="label!=WM", key_added="part"
    ),
    "cluster --cluster leiden --resolution 0.5 --key fine": lambda adata: tg.cluster_embedding(
        adata, cluster="leiden", resolution=0.5, key_added="fine"
    ),
    "cluster -k 3 --replace-keys": lambda adata: tg.cluster_embedding(adata, 3),
    "apply model --key applied": lambda adata: tg.apply_model(adata, "model", key_added="applied"),
    "deconvolve --reference reference.h5ad --label label --truth label --key types": lambda adata: (
        tg.deconvolve(adata, read_reference(), "label", truth="label", key_added="types")
    ),
    "deconvolve --reference reference.h5ad --label label --method graphst --epochs 2 "
    "--max-cells 150 --genes MBP --replace-keys": lambda adata: tg.deconvolve(
        adata, read_reference(), "label", method="graphst", epochs=2, max_cells=150, genes=["MBP"]
    ),
    "denoise --genes MBP --set genes=40": lambda adata: tg.denoise(
        adata, "MBP", settings={"genes": 40}
    ),
    "trajectory --neighbours 10 --seed 1 --replace-keys": lambda adata: tg.compute_trajectory(
        adata, n_neighbors=10, seed=1
    ),
    "draw --spots 300 --seed 1": lambda adata: tg.draw_subsample(adata, 300, seed=1),
}

SERIES_JOBS = {
    "align --section-spacing 10 --truth label": lambda adata: tg.align_sections(
        adata, section_spacing=10, truth="label"
    ),
    "align --center --set most_spots=60": lambda adata: tg.align_sections(
        adata, center=True, settings={"most_spots": 60}
    ),
    "domains -k 5 --layout stacked": lambda adata: tg.find_domains(adata, 5, layout="stacked"),
    "domains -k 5 --batch-key none": lambda adata: tg.find_domains(adata, 5, batch_key="none"),
}


def compare_objects(adata, line, call, run_command):
    run_command(f"{line} in.h5ad -o out.h5ad")
    result = call(adata)
    (adata if result is None else result).write_h5ad("python.h5ad")
    assert_equal_objects(anndata.read_h5ad("python.h5ad"), anndata.read_h5ad("out.h5ad"))


@pytest.mark.parametrize("line", SECTION_JOBS)
def test_stored_results_of_a_section(line, annotated, run_command):
    compare_objects(annotated, line, SECTION_JOBS[line], run_command)


@pytest.mark.parametrize("line", SERIES_JOBS)
def test_stored_results_of_a_series(line, series, run_command):
    series.write_h5ad("in.h5ad")
    compare_objects(series, line, SERIES_JOBS[line], run_command)


def assert_equals_csv(table, path):
    """The file has the shortest digits that identify each value in single precision."""
    text_columns = {name: str for name in table.select_dtypes(exclude="number")}
    expected = pd.read_csv(path, dtype=text_columns)
    assert len(expected) > 0
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-7, atol=0)


def test_tables(annotated, run_command):
    genes = ["MBP", "MOBP", "PLP1", "MAG", "CNP", "GFAP"]
    Path("sets.gmt").write_text("\t".join(["myelin", "-", *genes]))
    run_command("markers in.h5ad --top 30 --gene-sets sets.gmt -o markers.csv")
    assert_equals_csv(tg.find_markers(annotated, n_genes=30), "markers.csv")
    for gene_sets in ["sets.gmt", {"myelin": genes}]:
        assert_equals_csv(
            tg.find_enriched_gene_sets(annotated, gene_sets), "markers.enrichment.csv"
        )

    annotated.obs["sample"] = pd.Categorical(["only"] * annotated.n_obs)
    annotated.write_h5ad("in.h5ad")
    run_command("summarize in.h5ad --sample-key sample -o tables")
    tables = tg.summarize_samples(annotated, sample_key="sample")
    assert sorted(tables) == sorted(path.stem for path in Path("tables").iterdir())
    for name, table in tables.items():
        assert_equals_csv(table, f"tables/{name}.csv")

    run_command("export in.h5ad -o command.csv")
    tg.export_table(annotated, "python.csv")
    assert Path("python.csv").read_text() == Path("command.csv").read_text()


def test_scores_and_descriptions(annotated, run_command):
    for labels in ["domain", "proportions"]:
        expected = json.loads(run_command(f"score in.h5ad --labels {labels} --truth label --json"))
        assert tg.score_results(annotated, "label", labels=labels) == expected
    assert tg.describe_input("in.h5ad") == json.loads(run_command("info in.h5ad --json"))


def test_figures_and_the_report(annotated, run_command):
    for flags, arguments in [
        ("", {}),
        ("--color MBP", {"color": "MBP"}),
        ("--view paga", {"view": "paga"}),
    ]:
        run_command(f"plot in.h5ad {flags} -o command.png --force")
        assert tg.plot_results(annotated, **arguments).to_png() == Path("command.png").read_bytes()

    run_command("report in.h5ad --title Cortex -o command.html")
    tg.write_report(annotated, "python.html", title="Cortex")
    assert Path("python.html").read_text() == Path("command.html").read_text()


def test_either_side_opens_the_others_model(section, run_command):
    section.write_h5ad("in.h5ad")
    run_command("domains in.h5ad -k 5 --save-model command.model -o out.h5ad")
    expected = anndata.read_h5ad("out.h5ad").obs["domain"]
    tg.apply_model(section, "command.model", key_added="applied")
    tg.find_domains(section, 5, save_model=Path("python.model"))
    run_command("apply python.model in.h5ad -o applied.h5ad")
    for labels in [section.obs["applied"], anndata.read_h5ad("applied.h5ad").obs["domain"]]:
        np.testing.assert_array_equal(labels, expected)


FORMATS = Path(__file__).parents[3] / "fixtures/formats"


@pytest.mark.parametrize(
    "path", sorted(filter(Path.is_dir, FORMATS.glob("[!_]*"))), ids=lambda path: path.name
)
def test_every_format_is_read_as_convert_writes_it(path, run_command):
    path = next(path.glob("*.zarr"), path)
    run_command(f"convert {path} -o out.h5ad")
    tg.read(path).write_h5ad("python.h5ad", convert_strings_to_categoricals=False)
    actual, expected = anndata.read_h5ad("python.h5ad"), anndata.read_h5ad("out.h5ad")
    assert_equal_objects(actual, expected)


def test_samples_are_stacked_as_the_command_stacks_them(run_command):
    paths = {"visium": FORMATS / "visium/outs", "visium_hd": FORMATS / "visium_hd"}
    run_command(f"convert {paths['visium']} {paths['visium_hd']} -o out.h5ad")
    expected = anndata.read_h5ad("out.h5ad")
    in_memory = tg.concat_samples({name: tg.read(path) for name, path in paths.items()})
    for actual in [tg.read(list(paths.values())), in_memory]:
        for slot in ("X", "obsm"):
            assert_equal_values(getattr(actual, slot), getattr(expected, slot), slot)
        assert list(actual.obs["sample"]) == list(expected.obs["sample"])
        assert set(actual.uns["spatial"]) == set(paths)
