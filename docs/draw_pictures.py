"""Draw the manual's pictures, or those of the pages named, such as `effects`. It needs Chromium.

A picture shows the last line of the example above it. The report's shows the quickstart's.
"""

import io
import runpy
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from plotly.graph_objects import Figure

DOCS = Path(__file__).resolve().parent
sys.path.append(str(DOCS.parent / "tests"))

from browser import chromium  # noqa: E402
from jupyter_lab import running_notebook  # noqa: E402
from manual import PAGES, examples_in  # noqa: E402

WIDTH = 740
REPORT = "pictures/report.png"


def save(screenshot, name):
    """Write a PNG with a palette, which is a quarter of the size."""
    image = Image.open(io.BytesIO(screenshot)).convert("RGB")
    image = image.quantize(256, Image.Quantize.FASTOCTREE)
    # The palette averages white with its neighbors, which would show as a grey box.
    image.putpalette([255 if level > 250 else level for level in image.getpalette()])
    image.save(DOCS / name, optimize=True)


def figures_and_widgets(pages):
    """Run the examples, and return each figure, and each widget's code, by its picture's name."""
    figures, widgets = {}, {}
    for page in pages:
        examples, names, so_far = examples_in(page), {}, ""
        if not any(picture not in ("", REPORT) for _, picture in examples):
            continue
        for code, picture in examples:
            so_far += code
            if not picture:
                exec(code, names)
                continue
            *before, last = code.splitlines()
            exec("\n".join(before), names)
            shown = eval(last, names)
            if isinstance(shown, Figure):
                figures[picture] = shown
            else:
                widgets[picture] = so_far
    return figures, widgets


def draw_figures(browser, figures):
    """Draw all figures on one page, since plotly.js is slow to load."""
    page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
    page.set_content(Figure().to_html(div_id="figure"))
    page.add_style_tag(content="body { margin: 0 }")
    for name, figure in figures.items():
        figure.update_layout(width=WIDTH)
        page.evaluate("json => Plotly.newPlot('figure', JSON.parse(json))", figure.to_json())
        save(page.locator("#figure .svg-container").screenshot(), name)


def draw_report(browser):
    """Draw the top of the quickstart's report."""
    runpy.run_path(str(DOCS.parent / "notebooks" / "quickstart.py"))
    page = browser.new_page(viewport={"width": 1180, "height": 800}, device_scale_factor=1.25)
    page.goto(Path("report.html").resolve().as_uri())
    fifth_finding = page.locator("header dt").nth(4).bounding_box()
    clip = {"x": 0, "y": 0, "width": 1180, "height": fifth_finding["y"] - 4}
    save(page.screenshot(clip=clip), REPORT)


def draw_widget(code, name):
    """Draw a widget in a real JupyterLab."""
    with running_notebook(Path.cwd(), code, width=1250) as page:
        view = page.locator(".ex-explorer")
        view.locator(".ex-bar").first.wait_for()
        view.evaluate("view => view.style.cssText += 'box-sizing: border-box; padding: 12px'")
        page.wait_for_timeout(5000)  # plausibility is judged once the controls rest
        save(view.screenshot(), name)


if __name__ == "__main__":
    pages = [page for page in PAGES if page.stem in (sys.argv[1:] or [page.stem])]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        figures, widgets = figures_and_widgets(pages)
        with chromium() as browser:
            draw_figures(browser, figures)
            if PAGES[0] in pages:
                draw_report(browser)
        for name, code in widgets.items():
            draw_widget(code, name)
