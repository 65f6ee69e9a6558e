"""The docs page in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_an_example_runs_with_one_click_and_no_network(server):
    with sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{server.url}/docs")
        page.get_by_text("Audit a plan", exact=True).click()
        page.get_by_role("button", name="Execute").click()
        answer = page.locator(".live-responses-table")
        expect(answer).to_contain_text('"verdict": "bic"', timeout=120_000)
    assert [url for url in asked if not url.startswith((server.url, "data:", "blob:"))] == []
