"""The manual builds as a site: no broken link, no missing name, and nothing from other hosts."""

import re
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup
from manual import ROOT

import explainers
from explainers.plots import Style


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A link to no page, heading or picture, or a page that the menu lacks, fails the build."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "-W", "-q", "-c", "docs", ".", folder]
    build = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    return folder


def parsed(*paths):
    return BeautifulSoup("".join(p.read_text(encoding="utf-8") for p in paths), "html.parser")


def test_the_reference_describes_every_public_name_and_option(site):
    reference = parsed(*site.glob("docs/reference/*.html"))
    entries = {term["id"]: term.find_next_sibling("dd") for term in reference.select("dt.sig[id]")}
    assert not {f"explainers.{name}" for name in explainers.__all__} - set(entries)

    owners = {name: getattr(explainers, name) for name in explainers.__all__}
    for name, owner in (owners | {"Result.plot": Style}).items():
        described = {word.text for word in entries[f"explainers.{name}"].find_all("strong")}
        assert set(getattr(owner, "model_fields", ())) <= described, name
        if isinstance(owner, type) and issubclass(owner, explainers.Result):
            own = set(dir(owner)) - set(dir(explainers.Result))
            for member in (member for member in own if not member.startswith("_")):
                assert any(key.endswith(f"Result.{member}") for key in entries), (name, member)


def test_the_site_loads_nothing_from_other_hosts(site):
    texts = [path.read_text(encoding="utf-8") for path in site.rglob("*.html")]
    loaded = re.findall(r'<(?:link|script|img|iframe)\b[^>]*?(?:href|src)="([^"]*)', "".join(texts))
    for sheet in site.rglob("*.css"):
        loaded += re.findall(r"""(?:url\(|@import )["']?([^)"']*)""", sheet.read_text("utf-8"))
    assert any(address.endswith(".png") for address in loaded)
    assert not [address for address in loaded if re.match(r"(https?:)?//", address)]
