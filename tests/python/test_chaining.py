"""Pipelines in which one command's output is another's input, in unusual orders."""

import json
import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from support import run_command, write_stripes


@pytest.fixture
def run_line(tmp_path):
    """Return a function that runs a command line beside a.h5ad and b.h5ad and returns stderr."""
    for name, rows in [("a", slice(0, 840)), ("b", slice(60, 900))]:
        source = ad.read_h5ad(write_stripes(tmp_path / "stripes.h5ad"))[rows]
        cells = pd.DataFrame({"kind": source.obs["domain"]})
        section = ad.AnnData(source.X, cells, source.var, obsm={"spatial": source.obsm["spatial"]})
        section.write_h5ad(tmp_path / f"{name}.h5ad")
    return lambda line, expected_status=0: (
        run_command(*line.split(), expected_status=expected_status, cwd=tmp_path).stderr
    )


def render_report(run_line, directory, arguments):
    run_line(f"report {arguments} -o page.html --force")
    page = (directory / "page.html").read_text()
    return json.loads(re.search(r'id="content"[^>]*>(.*?)</script>', page, re.DOTALL).group(1))


def test_domains_of_separate_fits_are_never_pooled(run_line, tmp_path):
    run_line("domains a.h5ad -k 3 -o one.h5ad")
    run_line("domains b.h5ad -k 3 -o two.h5ad")
    assert "different fits" in run_line("summarize one.h5ad two.h5ad -o tables")
    design = pd.read_csv(tmp_path / "tables/pseudobulk_design.csv")
    assert list(design["group"]) == [
        f"{name}:{index}" for name in ["one", "two"] for index in "123"
    ]
    assert "X_tissuegraph" in run_line(
        "cluster one.h5ad two.h5ad -k 3 --key x -o x.h5ad", expected_status=1
    )


def test_domains_of_one_model_are_pooled_and_described(run_line, tmp_path):
    run_line("domains a.h5ad -k 3 --save-model model -o one.h5ad")
    run_line("apply model b.h5ad -o two.h5ad")
    (tmp_path / "sheet.csv").write_text("path,sample,dose\na.h5ad,one,low\nb.h5ad,two,high\n")
    assert "different fits" not in run_line("summarize one.h5ad two.h5ad --obs sheet.csv -o tables")
    fractions = pd.read_csv(tmp_path / "tables/shares.csv")
    assert list(fractions["group"]) == [1, 2, 3] * 2
    assert list(fractions["dose"]) == ["low"] * 3 + ["high"] * 3
    run_line("cluster one.h5ad two.h5ad -k 3 --key again -o again.h5ad")
    assert "saved model" in render_report(run_line, tmp_path, "two.h5ad")["methods"]["text"]
    assert "“parcel”" in render_report(run_line, tmp_path, "one.h5ad two.h5ad")["methods"]["text"]


def test_paga_is_plotted_only_for_the_labels_it_was_computed_from(run_line, tmp_path):
    run_line("domains a.h5ad -k 4 -o one.h5ad")
    run_line("trajectory one.h5ad -o graph.h5ad")
    run_line("plot graph.h5ad --view paga -o paga.svg")
    run_line("cluster graph.h5ad -k 4 --cluster kmeans --replace-keys -o other.h5ad")
    assert "no PAGA" in run_line("plot other.h5ad --view paga -o x.svg", expected_status=1)
    text = render_report(run_line, tmp_path, "other.h5ad")["methods"]["text"]
    assert "PAGA" not in text and "“parcel”" in text

    study = ad.read_h5ad(tmp_path / "graph.h5ad")
    study.obs["domain"] = study.obs["domain"].cat.reorder_categories(list("4321"))
    study.write_h5ad(tmp_path / "reordered.h5ad")
    assert "does not match" in run_line(
        "plot reordered.h5ad --view paga -o x.svg", expected_status=1
    )


def test_later_commands_accept_a_custom_domain_key(run_line, tmp_path):
    run_line("domains a.h5ad -k 3 -o one.h5ad")
    run_line("trajectory one.h5ad -o graph.h5ad")
    run_line("cluster graph.h5ad -k 5 --key fine -o fine.h5ad")
    run_line("plot fine.h5ad --key fine --view umap -o umap.svg")
    run_line("markers fine.h5ad --key fine -o markers.csv")
    assert "PAGA of" not in str(render_report(run_line, tmp_path, "fine.h5ad --by fine")["figures"])
    run_line("trajectory fine.h5ad --key fine -o both.h5ad")
    assert "PAGA of fine" in str(
        render_report(run_line, tmp_path, "both.h5ad --by fine")["figures"]
    )


def test_the_methods_paragraph_describes_the_run(run_line, tmp_path):
    run_line("domains a.h5ad b.h5ad -k 2 --where kind!=plain -o both.h5ad")
    text = render_report(run_line, tmp_path, "both.h5ad")["methods"]["text"]
    assert "1,120 spots (excluding 560 by their kind)" in text
    assert "the 2 batches showed no technical effect" in text
    assert "Benjamini" in text
    assert (
        "Benjamini"
        not in render_report(run_line, tmp_path, "both.h5ad --by sample")["methods"]["text"]
    )
    assert "560 of which have no" in run_line("markers both.h5ad -o markers.csv")

    shuffled = ad.read_h5ad(tmp_path / "b.h5ad")
    np.random.default_rng(0).shuffle(shuffled.obsm["spatial"])
    shuffled.write_h5ad(tmp_path / "b.h5ad")
    run_line("align a.h5ad b.h5ad -o s.h5ad")
    assert (
        "alignment of b is doubtful"
        in render_report(run_line, tmp_path, "s.h5ad")["methods"]["text"]
    )


def test_summarize_detects_proportions_and_removes_stale_tables(run_line, tmp_path):
    run_line("deconvolve a.h5ad --reference b.h5ad --label kind --key types -o types.h5ad")
    run_line("summarize types.h5ad --by kind -o tables")
    assert (tmp_path / "tables/composition.csv").exists()
    run_line("summarize a.h5ad --by kind -o tables --force")
    assert not (tmp_path / "tables/composition.csv").exists()


def test_invalid_arguments_are_reported(run_line, tmp_path):
    assert "`export`" in run_line("domains a.h5ad -o domains.csv", expected_status=1)
    assert "format is .csv" in run_line(
        "markers a.h5ad --by kind -o markers.h5ad", expected_status=1
    )
    (tmp_path / "sheet.csv").write_text("path,sample\na.h5ad,a\nb.h5ad,b\n")
    assert "--samples" in run_line("domains sheet.csv -o x.h5ad", expected_status=1)
    run_line("denoise a.h5ad --set genes=20 -o cut.h5ad")
    assert "20 of 40 genes" in run_line("markers cut.h5ad --by kind -o markers.csv")

    small_panel = ad.read_h5ad(tmp_path / "b.h5ad")
    small_panel.var_names = [
        name if index < 12 else f"other{index}" for index, name in enumerate(small_panel.var_names)
    ]
    small_panel.write_h5ad(tmp_path / "few.h5ad")
    assert "12 of 40" in run_line(
        "deconvolve a.h5ad --reference few.h5ad --label kind -o types.h5ad"
    )
    assert "did not measure" in run_line("plot a.h5ad few.h5ad --color g30 -o x.png")
