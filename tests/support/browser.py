"""Drives headless Chromium through Playwright."""

import base64
import io
import os
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image

from support.requirements import skip_or_fail
from support.web_app import TIMEOUT_SECONDS, require_modules

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --force-color-profile=srgb""".split()
# Lets a test cut the page's connection.
RECORD_SOCKETS = """window.sockets = [];
window.WebSocket = class extends WebSocket {
  constructor(...parameters) { super(...parameters); sockets.push(this); }
};"""


@contextmanager
def open_browser():
    require_modules("playwright")
    from playwright.sync_api import sync_playwright

    if not (executable := next(filter(None, map(shutil.which, BROWSER_NAMES)), None)):
        skip_or_fail("the browser tests need Chromium on PATH")
    # Chromium refuses to start its sandbox as root.
    options = {"args": BROWSER_FLAGS, "chromium_sandbox": os.geteuid() != 0}
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, **options) as browser,
    ):
        yield browser


@contextmanager
def open_page(browser, url, size, **options):
    """Yield a page of `size` CSS pixels. It records its script errors and requests."""
    width, height = size
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page = context.new_page()
        page.script_errors, page.requested_urls = [], []
        page.on("pageerror", lambda error: page.script_errors.append(error))
        page.on("request", lambda request: page.requested_urls.append(request.url))
        page.add_init_script(RECORD_SOCKETS)
        page.goto(url)
        yield page


def read_canvas(page):
    """Return the (H, W, 3) pixels of the viewer's canvas."""
    data_url = page.locator("canvas[data-state]").evaluate("canvas => canvas.toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
    return np.asarray(image.convert("RGB"))


def wait_for_state(page, state):
    """Wait until the canvas is "refining", "exact", "disconnected" or "ended"."""
    page.wait_for_selector(f"canvas[data-state={state}]")
