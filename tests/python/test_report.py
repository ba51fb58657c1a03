"""The HTML report, driven in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import DOMAINS, GENES, MARKUP, run_command, write_stripes

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or in CHROMIUM")

# The mean colour of a 60-pixel square of the map, whose centre is in fractions of the map's size.
GET_MEAN_COLOR = """async ([x, y]) => {
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const map = document.getElementById("map");
  const corner = [x * map.width - 30, y * map.height - 30];
  const { data } = map.getContext("2d").getImageData(...corner, 60, 60);
  const sum = (channel) => data.filter((_, index) => index % 4 === channel).reduce((a, b) => a + b);
  return [0, 1, 2].map((channel) => sum(channel) / 3600);
}"""
LEFT, MIDDLE = (0.3, 0.5), (0.5, 0.5)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_report(browser):
    """Return a function that opens a report. Teardown asserts no errors and no network requests."""
    page = browser.new_page(viewport={"width": 1300, "height": 900})
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    assert errors == []
    assert requests == [page.url]
    page.close()


def to_page_coordinates(page, fractions):
    box = page.locator("#map").bounding_box()
    return box["x"] + fractions[0] * box["width"], box["y"] + fractions[1] * box["height"]


def test_clicking_a_domain_and_a_marker_shows_its_expression(open_report, tmp_path):
    run_command("report", write_stripes(tmp_path / "<b>.h5ad"), "-o", tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    expect(page.locator("h1")).to_have_text("<b>.h5ad")
    blue, orange = (page.evaluate(GET_MEAN_COLOR, position) for position in (LEFT, MIDDLE))
    assert blue[2] > blue[0] + 40 and orange[0] > orange[2] + 40

    page.mouse.move(*to_page_coordinates(page, LEFT))
    expect(page.locator("#tooltip")).to_have_text(f"domain: {MARKUP}")
    page.mouse.click(*to_page_coordinates(page, LEFT))
    expect(page.locator("#markers h2")).to_contain_text(MARKUP)
    page.locator("#markers button").first.click()
    expect(page.locator("#legend strong")).to_have_text(GENES[0])
    assert page.evaluate(GET_MEAN_COLOR, LEFT)[1] > page.evaluate(GET_MEAN_COLOR, MIDDLE)[1] + 20

    page.locator("#groups button").nth(1).click()
    expect(page.locator("#markers button").first).to_have_text(GENES[1])

    # After zooming in, the middle stripe covers the former position of the left stripe.
    page.mouse.move(*to_page_coordinates(page, MIDDLE))
    page.mouse.wheel(0, -700)
    page.evaluate(GET_MEAN_COLOR, LEFT)
    page.mouse.move(*to_page_coordinates(page, LEFT))
    expect(page.locator("#tooltip")).to_have_text(f"domain: {DOMAINS[1]}")
    assert page.locator("b").count() == 0


def test_a_multi_sample_report_shows_every_stored_result(open_report, tmp_path):
    run_command(
        "trajectory",
        write_stripes(tmp_path / "in.h5ad", sample_count=4),
        "-o",
        tmp_path / "out.h5ad",
    )
    run_command("report", tmp_path / "out.h5ad", "--title", MARKUP, "-o", tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    expect(page.locator("main > section > h2")).to_have_text(
        ["Proportions of “domain” by sample", "Cell types by domain", "Cell types by sample"]
        + ["Trajectory", "Methods", "Settings and scores"]
    )
    expect(page.locator("svg")).to_have_count(3)
    expect(page.locator("ol")).to_contain_text("McInnes")
    page.select_option("#layer", label="<b>right")
    expect(page.locator("#legend")).to_contain_text("proportion")
    assert page.title().startswith(MARKUP)
    assert page.locator("b").count() == 0


def test_the_demo_writes_a_report(open_report, tmp_path):
    run_command("demo", "-o", tmp_path)
    page = open_report(tmp_path / "demo.html")
    expect(page.locator("#groups button")).to_have_count(7)
    expect(page.locator("#overview")).to_contain_text("ARI")
