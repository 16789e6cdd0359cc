"""The report in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from reports.render import digits, write_report

pytestmark = [pytest.mark.browser, pytest.mark.live]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, troubled, tmp_path):
    """The report, open. It must load nothing else, and cause no complaint."""
    address, heard = write_report(troubled, tmp_path).as_uri(), []
    with browser.new_page(viewport={"width": 1280, "height": 720}, offline=True) as page:
        page.on("request", lambda request: heard.append(request.url))
        page.on("console", lambda message: heard.append(message.text))
        page.goto(address)
        yield page
    assert heard == [address]


def test_the_first_screen_gives_the_verdict_and_its_figures(page, troubled):
    figures = page.locator(".figures")
    box = figures.bounding_box()
    assert box["y"] + box["height"] < 720
    assert "tausurv and R disagree" in page.locator(".verdict h2").inner_text()
    shown = figures.locator("b").all_inner_texts()
    assert shown[:3] == [
        f"{troubled.totals.values:,}",
        digits(troubled.cases[2].digits),
        f"R {troubled.reference.r_version}",
    ]


def test_users_text_stays_text(page, troubled):
    assert page.locator("#injected").count() == 0
    assert page.locator("h1").inner_text() == troubled.title


def test_a_number_of_the_efficacy_table_leads_to_its_comparison(page):
    (differing,) = page.locator(".efficacy .arm a.fail").all()
    differing.click()
    row = page.locator("tbody:target")
    assert "test.p_value" in row.inner_text()
    assert "outside the tolerance" in row.inner_text()
    assert 0 <= row.bounding_box()["y"] < 720


def test_curves_are_drawn_and_nothing_is_wider_than_a_phone(page):
    widths = [curve.bounding_box()["width"] for curve in page.locator(".survival .curve").all()]
    assert len(widths) == 3
    assert min(widths) > 500
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_it_prints_without_cutting_a_table(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 20
