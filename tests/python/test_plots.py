"""Every kind of plot of a file, as PNG and SVG."""

from xml.etree import ElementTree

import pytest
from matplotlib.image import imread
from support import DOMAINS, FORMULA, GENES, MARKUP, run_command, write_stripes

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plots")
    input_path, clustered_path, path = (
        directory / "in.h5ad",
        directory / "clustered.h5ad",
        directory / "result.h5ad",
    )
    run_command(
        "cluster",
        write_stripes(input_path, sample_count=2),
        "--key",
        "clustered",
        "--count-range",
        2,
        5,
        "-o",
        clustered_path,
    )
    run_command("trajectory", clustered_path, "-o", path)
    return path


def read_svg_texts(path):
    return {text.text for text in ElementTree.parse(path).iter(f"{SVG}text")}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"Domains", *DOMAINS, f"{MARKUP}0", f"{MARKUP}1"}),
        (["--color", GENES[0]], {GENES[0], "log(1 + counts per 10,000)"}),
        (["--color", "mbp", "--denoised"], {"MBP, denoised"}),
        (["--color", "<b>right"], {"<b>right", "Proportion"}),
        (["--color", "clustered_confidence"], {"clustered_confidence"}),
        (["--view", "overlay", "--title", FORMULA], {FORMULA, f"{MARKUP}1"}),
        (["--view", "umap"], {"UMAP 1", *DOMAINS}),
        (["--view", "paga"], {"Connectivity", *DOMAINS}),
        (["--view", "counts", "--key", "clustered"], {"chosen", "2", "5"}),
    ],
)
def test_each_view_renders_a_png_and_an_svg_with_text(result_path, tmp_path, options, expected):
    for extension in ("svg", "png"):
        run_command("plot", result_path, *options, "-o", tmp_path / f"plot.{extension}")
    assert expected <= read_svg_texts(tmp_path / "plot.svg")
    assert imread(tmp_path / "plot.png")[..., :3].std() > 0.03


def test_the_tissue_image_is_drawn_unless_disabled(tmp_path):
    path = write_stripes(tmp_path / "in.h5ad")
    for options, image_count in (([], 1), (["--no-image"], 0)):
        run_command("plot", path, *options, "--force", "-o", tmp_path / "plot.svg")
        assert (
            len(list(ElementTree.parse(tmp_path / "plot.svg").iter(f"{SVG}image"))) == image_count
        )


@pytest.mark.parametrize(
    ("options", "name", "expected_hint"),
    [
        (["--color", "absent"], "plot.png", "condition"),
        (["--view", "counts"], "plot.png", "number of domains is not specified"),
        (["--view", "umap", "--key", "other"], "plot.png", "tissuegraph trajectory"),
        ([], "plot.pdf", ".png or .svg"),
    ],
)
def test_an_unavailable_plot_is_an_error_with_a_hint(
    result_path, tmp_path, options, name, expected_hint
):
    assert (
        expected_hint
        in run_command(
            "plot", result_path, *options, "-o", tmp_path / name, expected_status=1
        ).stderr
    )
    assert not any(tmp_path.iterdir())
