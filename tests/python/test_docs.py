"""Runs the commands of the manual and of --help, and the Rust examples, on the demo section."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import anndata
import pandas as pd
import pytest
from PIL import Image
from scipy.io import mmwrite
from support import run_command

ROOT = Path(__file__).parents[2]
BINARY_DIRECTORY = Path(os.environ["TISSUEGRAPH_BIN"]).parent
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
# These need a GPU, or take minutes.
SKIPPED_COMMANDS = re.compile(r"--device (cuda|metal)|--method stcluster")


def write_space_ranger(section, outs_directory):
    (matrix := outs_directory / "filtered_feature_bc_matrix").mkdir(parents=True)
    mmwrite(matrix / "matrix.mtx", section.X.T.astype(int))
    (matrix / "barcodes.tsv").write_text("\n".join(section.obs_names))
    features = [
        f"id{index}\t{name}\tGene Expression" for index, name in enumerate(section.var_names)
    ]
    (matrix / "features.tsv").write_text("\n".join(features))
    (spatial := outs_directory / "spatial").mkdir()
    x, y = section.obsm["spatial"].T
    columns = {"in_tissue": 1, "array_row": 0, "array_col": 0}
    columns |= {"pxl_row_in_fullres": y, "pxl_col_in_fullres": x}
    positions = pd.DataFrame(columns, index=section.obs_names.rename("barcode"))
    positions.to_csv(spatial / "tissue_positions.csv")
    factors = {"tissue_lowres_scalef": 0.04, "spot_diameter_fullres": 96.0}
    (spatial / "scalefactors_json.json").write_text(json.dumps(factors))
    Image.new("RGB", (600, 600), "pink").save(spatial / "tissue_lowres_image.png")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """A directory with every input that the manual names."""
    directory = tmp_path_factory.mktemp("inputs")
    section = anndata.read_h5ad(ROOT / "crates/cli/sample/dlpfc_151673.h5ad")[::3].copy()
    for name in ["sample", "other", "a", "b", "c", "first", "second", "front", "back"]:
        write_space_ranger(section, directory / name / "outs")
    for name in ["first", "second"]:
        section.write_h5ad(directory / f"{name}.h5ad")
    pd.get_dummies(section.obs["label"], dtype=float).to_csv(directory / "known_proportions.csv")
    for name in ["sheet", "samples"]:
        (directory / f"{name}.csv").write_text(
            "path,sample,treatment\na/outs,a,none\nb/outs,b,drug\n"
        )
    (directory / "hallmark.gmt").write_text("myelin\t-\tMBP\tMOBP\tPLP1\tMAG\tCNP\n")
    section.obs["cell_type"], section.obs["assay"] = section.obs["label"], "10x"
    section.write_h5ad(directory / "atlas.h5ad")
    model = ["--save-model", directory / "model.safetensors"]
    run_command(
        "domains", directory / "first.h5ad", "-k", 7, *model, "-o", directory / "domains.h5ad"
    )
    run_command("trajectory", directory / "domains.h5ad", "-o", directory / "trajectory.h5ad")
    sheet = ["--samples", directory / "sheet.csv"]
    run_command("domains", *sheet, "-k", 7, "-o", directory / "cohort.h5ad")
    return directory


@pytest.fixture
def run_shell(input_directory, tmp_path):
    """Return a function that runs a shell command beside symbolic links to the inputs.

    A link that has the name of an output is removed first.
    """
    for path in input_directory.iterdir():
        (tmp_path / path.name).symlink_to(path)
    path = os.pathsep.join(
        [str(BINARY_DIRECTORY), str(BINARY_DIRECTORY / "examples"), os.environ["PATH"]]
    )

    def run(line):
        for output in re.findall(r"(?:-o|--save-model) (\S+)", line):
            if (tmp_path / output).is_file():
                (tmp_path / output).unlink()
        environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
        completed = subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment, capture_output=True
        )
        assert completed.returncode == 0, f"{line}\n{completed.stderr.decode()}"
        return completed.stdout.decode()

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_commands_succeed_and_links_resolve(page, run_shell, tmp_path):
    text = page.read_text()
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            (tmp_path / "block.py").write_text(block)
            run_shell(f"{sys.executable} block.py")
        for line in re.findall(r"^tissuegraph .*", block, re.MULTILINE):
            if not SKIPPED_COMMANDS.search(line):
                run_shell(line)


def test_every_command_has_an_example_that_works(run_shell):
    listing = run_shell("tissuegraph --help").split("Commands:")[1].split("\n\n")[0]
    commands = set(re.findall(r"^  (\w+)", listing, re.MULTILINE)) - {"help"}
    assert len(commands) > 15
    # The example of `domains` replaces a file that the others read.
    for command in sorted(commands, key=lambda command: (command == "domains", command)):
        usage = run_shell(f"tissuegraph {command} --help").split("Example")[1]
        for line in re.findall(r"^  (tissuegraph .*)", usage, re.MULTILINE):
            run_shell(line)


EXAMPLE_ARGUMENTS = {
    "align": "first.h5ad second.h5ad",
    "cell_types": "first.h5ad atlas.h5ad cell_type",
    "denoise": "first.h5ad MBP",
    "domains": "sample/outs result.h5ad",
    "markers_and_figures": "domains.h5ad map.svg report.html",
    "own_model": "first.h5ad label own.h5ad own.safetensors",
    "score_labels": "domains.h5ad label domain",
}


@pytest.mark.parametrize("source", sorted((ROOT / "crates/tissuegraph/examples").iterdir()))
def test_a_rust_example_runs(source, run_shell):
    assert run_shell(
        f"{BINARY_DIRECTORY}/examples/{source.stem} {EXAMPLE_ARGUMENTS[source.stem]}"
    ).strip()
