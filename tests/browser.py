"""A real headless Chromium for tests of pages: `from browser import chromium, open_page`."""

import os
import shutil

import pytest

WIDE, NARROW = 1280, 360


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # With neither a setting nor a Chromium on PATH, Playwright takes the one it installed.
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """Give `open_page(path, width)`. A script error or a request to the network fails the test."""
    context = chromium.new_context(offline=True)
    faults = []

    def on_console(message):
        if message.type == "error":
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(("file:", "data:")):
            faults.append(f"requested {request.url}")

    context.on("console", on_console)
    context.on("request", on_request)
    context.on("weberror", lambda failure: faults.append(failure.error.message))

    def open_page(path, width=WIDE):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.evaluate("document.fonts.ready")
        return page

    yield open_page
    context.close()
    assert faults == []


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > window.innerWidth")
