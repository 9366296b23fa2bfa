"""Real Chromium, able to reach loopback only. A page's errors, and anything that its policy blocks, fail the test."""

import shutil

import pytest

PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
"""The first is the quickest, since it builds no window round each page."""
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=\"document.title='ran'\"></script><b>bold</b>"


@pytest.fixture(scope="module")
def chromium():
    if not (path := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip("Chromium is not on PATH. Install it to test the report and the studio in a browser.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(chromium):
    faults = []
    with chromium.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as context:
        context.set_default_timeout(90_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield context.new_page()
    assert not faults, faults
