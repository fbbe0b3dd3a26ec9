"""Opening pages in real headless Chromium, and finding text that a reader could not read."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

UNREADABLE = """figure => {
  const frame = figure.getBoundingClientRect(), faults = [];
  const texts = [...figure.querySelectorAll("text")]
    .filter(text => text.textContent.trim() && !text.closest(".hoverlayer"))
    .map(text => [text.textContent, text.getBoundingClientRect()])
    .filter(([, box]) => box.width);
  texts.forEach(([words, box], number) => {
    const margin = Math.min(
      box.left - frame.left, frame.right - box.right,
      box.top - frame.top, frame.bottom - box.bottom);
    if (margin < -1) faults.push(`clipped: ${words}`);
    for (const [other, far] of texts.slice(0, number)) {
      const across = Math.min(box.right, far.right) - Math.max(box.left, far.left);
      const down = Math.min(box.bottom, far.bottom) - Math.max(box.top, far.top);
      if (across > 2 && down > 3) faults.push(`overlap: ${words} | ${other}`);
    }
  });
  return faults;
}"""


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1000, **options):
    """Yield the page, and afterwards fail on any request or error that it made."""
    page, complaints = browser.new_page(viewport={"width": width, "height": 800}, **options), []
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r.url))
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(path.resolve().as_uri())
    yield page
    page.close()
    assert complaints == []


def drawn_figures(page):
    """Scroll to each figure that is on show, and yield it once it is drawn."""
    for figure in page.locator(".view:not([hidden]) .figure").all():
        figure.scroll_into_view_if_needed()
        figure.locator(".main-svg .trace, .main-svg .hm").first.wait_for(state="attached")
        yield figure
