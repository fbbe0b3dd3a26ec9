"""The manual as a site: `sphinx-build -W -c docs . build/site`, from the project's root.

The root is the source folder, so that links are the same on the site as in the repository, and
the Markdown holds nothing that only Sphinx understands.
"""

import re
import shutil

from docutils import nodes
from sphinx import addnodes

import explainers

project = html_title = "explainers"
release = explainers.__version__

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/reference/*.rst"]
exclude_patterns = [".*", "build"]

# autodoc imports the package, which is needed: the lists of options are put together on import.
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: a quoted value must stay as it is typed
default_role = "py:obj"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = False

REFERENCE = ["explainer", "strategies", "results", "extending"]
PUBLIC = [getattr(explainers, name) for name in explainers.__all__]
STRATEGIES = [item for item in PUBLIC if "type" in vars(item)]


def add_menu(app, name, source):
    """Make the README's table of pages the site's menu."""
    if name == root_doc:
        pages = re.findall(r"^\| \[(.+?)\]\((\S+)\.md\) \|", source[0], re.M)
        manual = [f"{title} <{page}>" for title, page in pages]
        reference = [f"docs/reference/{page}" for page in REFERENCE]
        for caption, entries in [("Manual", manual), ("Reference", reference)]:
            lines = ["```{toctree}", ":hidden:", f":caption: {caption}", "", *entries, "```"]
            source[0] += "\n" + "\n".join(lines) + "\n"


def link_public_names(app, tree):
    """Link code that starts with a public name or a method's name to its reference."""
    page = app.env.docname
    for code in list(tree.findall(nodes.literal)):
        found = re.match(r"(Result\.\w+|\w+)(\(|$)", code.astext())
        # On the pages about other packages, the same names are often theirs.
        if not found or not isinstance(code.parent, nodes.paragraph) or "from-" in page:
            continue
        name = found[1]
        if name.startswith(("model_", "predict_")) and hasattr(explainers.Explainer, name):
            name = f"Explainer.{name}"
        if name.partition(".")[0] in explainers.__all__:
            target = {"refdomain": "py", "reftype": "obj", "reftarget": f"explainers.{name}"}
            code.replace_self(addnodes.pending_xref("", code.deepcopy(), refdoc=page, **target))


def type_argument(strategy):
    """Say how to ask for a strategy, where its method has others."""
    has_others = sum(other.method == strategy.method for other in STRATEGIES) > 1
    return f' with ``type="{strategy.type}"``' * has_others


def link_methods_and_strategies(app, what, name, item, options, lines):
    """Name each strategy's method, and send a method's readers to its strategies for options.

    `help` lists an option once for each default, where Sphinx would show the last for them all.
    """
    if item in STRATEGIES:
        lines[:0] = [f"Run by `~Explainer.{item.method}`{type_argument(item)}.", ""]
    elif own := [s for s in STRATEGIES if name == f"explainers.Explainer.{s.method}"]:
        links = ", ".join(f"`{s.__name__}`{type_argument(s)}" for s in own)
        entry = f"Other Parameters\n----------------\n**options\n    Those of {links}.\n\n"
        section = re.compile(r"Other Parameters\n-+\n.*?\n\n", re.S)
        lines[:] = section.sub(entry, "\n".join(lines)).splitlines()


def add_index_page(app, error):
    """Open the site on the README."""
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    """Connect the steps above. Docstrings are changed before napoleon reads them."""
    app.connect("source-read", add_menu)
    app.connect("doctree-read", link_public_names)
    app.connect("autodoc-process-docstring", link_methods_and_strategies, priority=400)
    app.connect("build-finished", add_index_page)
