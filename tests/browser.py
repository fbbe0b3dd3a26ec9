"""Opening pages in real headless Chromium, and finding text that a reader could not read."""

import csv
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
    local = ("file:", "data:", "blob:")
    page.on("request", lambda r: r.url.startswith(local) or complaints.append(r.url))
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(path.resolve().as_uri())
    yield page
    page.close()
    assert complaints == [], complaints


def drawn_figures(page):
    """Scroll to each figure that is on show, and yield it once it is drawn."""
    for figure in page.locator(".figure:visible").all():
        figure.scroll_into_view_if_needed()
        figure.locator(".main-svg .trace, .main-svg .hm").first.wait_for(state="attached")
        yield figure


def choose(scope, name):
    """Choose a view by its name, and return that view."""
    scope.get_by_role("radio", name=name, exact=True).check()
    return scope.locator(".view:visible")


def drawn(scope):
    """Return the first figure on show within ``scope``, once it is drawn."""
    return next(drawn_figures(scope))


def downloaded_rows(page, scope):
    """Download the first table on show within ``scope``, and read it as CSV."""
    with page.expect_download() as started:
        scope.get_by_role("button", name="Download CSV").first.click()
    with open(started.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def accessibility_faults(page):
    """Run axe-core's rules, among them WCAG 2 AA and its contrast, on what is on show."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    return [(rule["id"], node["html"][:200]) for rule in violations for node in rule["nodes"]]


def printed(page):
    """Save the page as a PDF, and return the text on each sheet of paper."""
    import pypdfium2

    document = pypdfium2.PdfDocument(page.pdf(format="A4"))
    texts = [sheet.get_textpage().get_text_bounded() for sheet in document]
    document.close()
    return texts
