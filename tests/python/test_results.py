"""Outputs contain no stale results or private columns, and existing names are not reassigned."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated_inputs import save_visium, simulate_visium
from support import run_command, run_with_json

SECTION = "identifiers/SECTION-1.h5ad"
SHEET = ["--samples", "identifiers/sheet.csv"]


@pytest.fixture(autouse=True)
def write_sections(write_input):
    write_input("identifiers")


def test_the_report_has_only_results_and_named_columns():
    run_command("domains", *SHEET, "-k", 4, "-o", "domains.h5ad")
    run_command("cluster", "domains.h5ad", "-k", 6, "--key", "fine", "-o", "fine.h5ad")
    study = ad.read_h5ad("fine.h5ad")
    study.obs["diagnosis_confidence"] = 0.5
    study.write_h5ad("study.h5ad")
    run_command("report", "study.h5ad", "-o", "default.html")
    page = Path("default.html").read_text()
    assert '"name":"fine"' in page
    for identifier in ["NAME-1", "BIRTH-DATE-1", "MRN-1", "patient_name", "DOMAIN-1", "diagnosis"]:
        assert identifier not in page
    run_command("report", "study.h5ad", "--columns", "label", "-o", "named.html")
    page = Path("named.html").read_text()
    assert "DOMAIN-1" in page
    assert "MRN-1" not in page


def test_results_derived_from_replaced_domains_are_removed():
    reference = ["--reference", SECTION, "--label", "label"]
    run_command("domains", SECTION, "-k", 4, "-o", "1.h5ad")
    run_command("trajectory", "1.h5ad", "-o", "2.h5ad")
    run_command("deconvolve", "2.h5ad", *reference, "--by", "domain", "-o", "3.h5ad")
    run_command("cluster", "3.h5ad", "-k", 6, "--key", "fine", "-o", "4.h5ad")
    study = ad.read_h5ad("4.h5ad")
    sc.tl.rank_genes_groups(study, "domain", method="wilcoxon")
    sc.tl.rank_genes_groups(study, "label", method="wilcoxon", key_added="label_markers")
    study.write_h5ad("5.h5ad")

    notes = run_command(
        "domains", "5.h5ad", "-k", 3, "--replace-keys", "-o", "refitted.h5ad"
    ).stderr
    assert 'obsm["X_umap"]' in notes
    assert 'obs["domain"]' not in notes
    refitted = ad.read_h5ad("refitted.h5ad")
    assert set(refitted.obsm) == {"spatial", "X_tissuegraph", "proportions"}
    assert not refitted.obsp
    assert not {"fine", "fine_confidence"} & set(refitted.obs)
    expected_keys = {"tissuegraph", "domain_colors", "proportions_top_colors", "label_markers"}
    assert set(refitted.uns) == expected_keys
    assert set(refitted.uns["tissuegraph"]) == {"version", "domain", "proportions"}
    assert "groups" not in refitted.uns["tissuegraph"]["proportions"]

    # The embedding is unchanged, so its UMAP and its other clustering remain valid.
    run_command("cluster", "5.h5ad", "-k", 3, "--replace-keys", "-o", "reclustered.h5ad")
    reclustered = ad.read_h5ad("reclustered.h5ad")
    assert "X_umap" in reclustered.obsm
    assert "fine" in reclustered.obs
    assert not {"paga", "rank_genes_groups"} & set(reclustered.uns)
    assert "groups" not in reclustered.uns["tissuegraph"]["proportions"]


def test_realignment_removes_the_coupling_and_the_dependent_domains():
    run_command("align", *SHEET, "--method", "paste", "-o", "paste.h5ad")
    run_command("domains", "paste.h5ad", "-k", 4, "-o", "domains.h5ad")
    run_command("align", "domains.h5ad", "--replace-keys", "-o", "rigid.h5ad")
    rigid = ad.read_h5ad("rigid.h5ad")
    assert set(rigid.obsm) == {"spatial", "spatial_aligned"}
    assert not rigid.obsp
    assert "domain" not in rigid.obs


def test_a_column_named_group_keeps_its_name():
    sheet = pd.read_csv("identifiers/sheet.csv")[["path", "sample"]]
    sheet.assign(group=["control", "treated"]).to_csv("identifiers/sheet.csv", index=False)
    notes = run_command("summarize", *SHEET, "--by", "label", "-o", "tables").stderr
    assert "tissuegraph_group" in notes
    for name in ["shares", "pseudobulk_design"]:
        table = pd.read_csv(f"tables/{name}.csv")
        assert set(table["group"]) == {"control", "treated"}
        assert table["tissuegraph_group"].nunique() == 4


@pytest.mark.parametrize(
    ("method", "clustering"), [("graphst", ["--cluster", "leiden"]), ("stcluster", [])]
)
def test_domains_and_cluster_have_the_same_defaults(method, clustering):
    model = ["--method", method, "--epochs", 20]
    run_command("domains", SECTION, *model, *clustering, "-o", "domains.h5ad")
    run_command("cluster", "domains.h5ad", *clustering, "--key", "again", "-o", "again.h5ad")
    obs = ad.read_h5ad("again.h5ad").obs
    assert obs["again"].tolist() == obs["domain"].tolist()


def test_an_aggregate_is_exported_for_loupe():
    rng = np.random.default_rng(0)
    (first, first_table), (second, second_table) = simulate_visium(rng), simulate_visium(rng)
    second.obs_names = second.obs_names.str.replace("-1", "-2")
    second_table["barcode"] = second_table["barcode"].str.replace("-1", "-2")
    aggregate = ad.concat([first, second])
    save_visium(Path("aggr"), aggregate, pd.concat([first_table, second_table]))
    assert run_with_json("domains", "aggr", "-k", 4, "-o", "aggr.h5ad")["input"]["sample_key"]
    run_command("export", "aggr.h5ad", "--for", "loupe", "-o", "loupe.csv")
    assert pd.read_csv("loupe.csv")["Barcode"].tolist() == aggregate.obs_names.tolist()

    run_command("domains", *SHEET, "-k", 4, "-o", "stack.h5ad")
    export = ["export", "stack.h5ad", "--for", "loupe", "-o", "rejected.csv"]
    assert (
        "sample=SECTION-1; select it with --where" in run_command(*export, expected_status=1).stderr
    )
