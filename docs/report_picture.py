"""Draw docs/report.png, the first screen of the quickstart's report. It needs Chromium."""

import runpy
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent

with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
    runpy.run_path(str(DOCS.parent / "notebooks" / "quickstart.py"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1180, "height": 800}, device_scale_factor=1.5)
    page.goto(Path("report.html").resolve().as_uri())
    height = page.locator("header").evaluate("header => header.getBoundingClientRect().bottom")
    clip = {"x": 0, "y": 0, "width": 1180, "height": height + 20}
    page.screenshot(path=DOCS / "report.png", clip=clip, full_page=True)
    browser.close()
