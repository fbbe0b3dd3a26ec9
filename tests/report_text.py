"""Reading a page's text and tables from its file, with the standard library's HTML parser."""

import json
from dataclasses import dataclass, field
from html.parser import HTMLParser

import pandas as pd
from plotly.offline import get_plotlyjs

VOID = {"meta", "link", "input", "br"}


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def classes(self):
        return self.attributes.get("class", "").split()

    @property
    def text(self):
        parts = (
            child if isinstance(child, str) else "" if child.tag == "script" else child.text + " "
            for child in self.children
        )
        return "".join(parts).strip()

    def descendants(self):
        for child in self.children:
            if not isinstance(child, str):
                yield child
                yield from child.descendants()

    def find(self, *names):
        """The elements that have one of these as their tag or as a class."""
        return [e for e in self.descendants() if {e.tag, *e.classes} & set(names)]

    def pairs(self):
        return {dt.text: dd for dt, dd in zip(self.find("dt"), self.find("dd"), strict=True)}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.root = Element("", {})
        self._open = [self.root]
        self.feed(path.read_text(encoding="utf-8").replace(get_plotlyjs(), ""))
        self.ids = {e.attributes["id"]: e for e in self.root.descendants() if "id" in e.attributes}

    def handle_starttag(self, tag, attrs):
        self._open[-1].children.append(element := Element(tag, dict(attrs)))
        if tag not in VOID:
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag

    def handle_data(self, data):
        self._open[-1].children.append(data)

    def texts(self, name):
        return [element.text for element in self.root.find(name)]

    @property
    def headings(self):
        return [section.find("h2")[0].text for section in self.root.find("titled")]

    @property
    def findings(self):
        """The opening sentences by topic, without their links."""
        lists = self.root.find("findings")
        return {t: dd.children[0].strip() for one in lists for t, dd in one.pairs().items()}

    @property
    def reading(self):
        """All the text before the closing section."""
        parts = self.root.find("header", "section")
        return " ".join(part.text for part in parts if "closing" not in part.classes)

    @property
    def closing(self):
        return self.ids["made"].text

    @property
    def broken_links(self):
        targets = [link.attributes["href"] for link in self.root.find("a")]
        return [target for target in targets if target[1:] not in self.ids]

    def views(self, anchor):
        """A section's views by name."""
        views = self.ids[anchor].find("view")
        return {view.find("name")[0].children[-1].strip(): view for view in views}

    def tables(self, within=None):
        tables = []
        for holder in (within or self.root).find("table"):
            columns = json.loads(holder.find("script")[0].children[0])["columns"]
            cells = {
                c["name"]: [c["levels"][code] for code in c["cells"]]
                if "levels" in c
                else c["cells"]
                for c in columns
            }
            tables.append(pd.DataFrame(cells, dtype=object))
        return tables
