"""The report and the page at `/`, in headless Chromium."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from app import notebook
from benchmarks.harness import Server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAMES = ["</text><b id=x>", r"$\frac$ & $x^2$", "_寿司"]
PATIENCE = 120_000  # milliseconds

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 940, "height": 800}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda note: note.type == "error" and errors.append(note.text))
    yield page
    page.close()
    assert [text for text in errors if "status of 4" not in text] == []


def submit(page):
    with page.expect_response(lambda response: response.request.method == "POST") as sent:
        page.get_by_role("button", name="Show the report").click()
    sent.value.finished()
    return sent.value.status


def test_a_report_needs_nothing_else_and_keeps_names_as_text(page, tmp_path):
    items = notebook.read({"name": NAMES, "alpha": [3, 2, 2], "beta": [2, 2, 3]})
    notebook.plan(items, 10).report().save(path := tmp_path / "plan.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("#x").count() == 0
    assert page.locator("figure svg").count() == 4
    assert set(NAMES) <= set(page.locator("svg text").all_text_contents())
    assert NAMES[2] in page.locator("figure").nth(2).text_content()  # in the legend
    page.get_by_text("Every item").click()
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").click()
    assert NAMES[2] in Path(download.value.path()).read_text(encoding="utf-8")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_pasted_table_becomes_a_report_and_can_be_changed(page, server):
    page.goto(server.url)
    table = "\nName;Alpha;Beta\n</textarea><b id=x>;3;2\nb;2;2\nc;2;x"
    page.get_by_label("Table").first.fill(table)
    page.locator("[name=samples]").fill("5")
    assert submit(page) == 422
    expect(page.get_by_role("alert")).to_contain_text("Row 5: 'x' under 'Beta' is not a number")
    expect(page.locator("textarea")).to_have_value(table)
    page.locator("textarea").fill(table.removesuffix("x") + "2,5")
    page.get_by_label("Slate size").fill("2")
    page.get_by_label("Slack").fill("0.01")
    assert submit(page) == 200
    expect(page.locator("h1")).to_contain_text("5 samples of each of 3 items")
    expect(page.locator("article")).to_contain_text("2 at a time")
    expect(page.locator("article")).to_contain_text("at most 0.01")
    assert page.locator("#x").count() == 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Download it").click()
    assert "<form" not in Path(download.value.path()).read_text(encoding="utf-8")


def test_an_upload_to_a_service_with_a_key(page, tmp_path):
    book = openpyxl.Workbook()
    for row in [["name", "successes", "trials"], ["old", 2, 3], ["new", 0, 0]]:
        book.active.append(row)
    book.save(path := tmp_path / "items.xlsx")
    with Server(api_key="the-key-of-this-test", warm_up=False) as server:
        page.goto(server.url)
        page.get_by_label("API key").fill("wrong")
        assert submit(page) == 401
        expect(page.get_by_role("alert")).to_contain_text("key is missing or wrong")
        page.get_by_label("API key").fill("the-key-of-this-test")
        page.get_by_label("Or a file").set_input_files(path)
        page.locator("[name=prior]").fill("2,2")
        assert submit(page) == 200
        expect(page.locator("article")).to_contain_text("Beta(2, 2), as given")
        assert "the-key-of-this-test" not in page.content() + server.log
