"""Reading the manual: its pages, their examples, and the pictures that those draw."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n!\[[^\n]*\]\((pictures/\S+)\))?", re.S)


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples_in(page):
    """Return each example's code and picture, after the shared setup if the page links to it."""
    text = text_of(page)
    has_setup = "(choosing.md#the-examples)" in text
    return _EXAMPLE.findall(text_of(ROOT / "docs/choosing.md") * has_setup + text)
