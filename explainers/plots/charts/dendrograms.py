"""The importance of every node of a tree of variables: bars, with the tree beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from explainers.plots.charts import marks
from explainers.plots.charts.rankings import ranking_panel, series_and_facets, share_x
from explainers.plots.layout.chart import Chart
from explainers.plots.layout.formatting import hover_text
from explainers.plots.layout.panels import Cell, Panel
from explainers.plots.layout.style import FAINT, NEUTRAL, Style
from explainers.stats.clustering import STRONG, Node, cluster_name, strong_clusters

MAX_TIPS = 15
_MAX_LISTED = 12

Members = tuple[str, ...]


def node_name(members: Members, style: Style) -> str:
    """Name a node by its members' display names."""
    return cluster_name([style.name(member) for member in members])


def nodes_of(table: pd.DataFrame) -> list[Node]:
    """Return a table's distinct nodes, the largest first."""
    weakest = table.groupby("members", sort=False)["association"].min()
    return sorted(map(Node._make, weakest.items()), key=lambda node: -len(node.members))


def _children(nodes: Sequence[Node]) -> dict[Members, list[Node]]:
    """Return each node's children, and the roots under the empty tuple."""
    children: dict[Members, list[Node]] = {(): []}
    innermost: dict[str, Members] = {}
    for node in nodes:
        parent = innermost.get(node.members[0], ())
        if any(innermost.get(member, ()) is not parent for member in node.members):
            raise ValueError(
                "Cannot overlay hierarchies with different trees. Ask compare(first, second), "
                "which gives the models one tree."
            )
        children[parent].append(node)
        children[node.members] = []
        innermost |= dict.fromkeys(node.members, node.members)
    return children


def _tips(nodes: Sequence[Node], sizes: Mapping[Members, float], most: int) -> set[Members]:
    """Choose the most important strong clusters, and open those for which there is room."""
    clusters = sorted((node.members for node in strong_clusters(nodes)), key=lambda m: -sizes[m])
    tips, room = set[Members](), most - len(clusters)
    for members in clusters[:most]:
        opens = len(members) - 1 <= room
        tips |= {(member,) for member in members} if opens else {members}
        room -= opens * (len(members) - 1)
    return tips


def _arranged(
    nodes: Sequence[Node], sizes: Mapping[Members, float], tips: set[Members]
) -> tuple[list[Node], list[tuple[Node, Node]]]:
    """Return the rows, each node between its branches, and the edges from parent to child."""
    children, edges = _children(nodes), list[tuple[Node, Node]]()
    branches: dict[Members, tuple[Node, list[Node]]] = {}

    def below(members: Members) -> list[tuple[Node, list[Node]]]:
        drawn = [
            branches[child.members] for child in children[members] if child.members in branches
        ]
        return sorted(drawn, key=lambda branch: -sizes[branch[0].members])

    for node in reversed(nodes):
        if node.members in tips:
            branches[node.members] = node, [node]
        elif len(drawn := below(node.members)) > 1:
            edges += [(node, top) for top, _ in drawn]
            later = [row for _, rows in drawn[1:] for row in rows]
            branches[node.members] = node, [*drawn[0][1], node, *later]
        elif drawn:
            branches[node.members] = drawn[0]
    return [row for _, rows in below(()) for row in rows], edges


def _tree_panel(rows: Sequence[Node], edges: Sequence[tuple[Node, Node]], style: Style) -> Panel:
    place = {node: at for at, node in enumerate(rows)}
    x = [
        [child.association, parent.association, parent.association, np.nan]
        for parent, child in edges
    ]
    y = [[place[child], place[child], place[parent], np.nan] for parent, child in edges]
    texts = [
        hover_text(
            [
                *map(style.name, node.members[:_MAX_LISTED]),
                f"and {len(node.members) - _MAX_LISTED} more" * (len(node.members) > _MAX_LISTED),
                f"association: {style.number(node.association)}" * (len(node.members) > 1),
            ]
        )
        for node in rows
    ]
    dots = {"x": [node.association for node in rows], "y": np.arange(len(rows)), "hovertext": texts}
    traces = [
        marks.line([STRONG, STRONG], [-0.5, len(rows) - 0.5], FAINT, "dash", 1.5),
        marks.line(np.ravel(x), np.ravel(y), width=1.5),
        dots | {"mode": "markers", "marker": {"color": NEUTRAL, "size": 7}},
    ]
    axis = {"range": [1.04, -0.04], "tickvals": [1, STRONG, 0], "showgrid": False}
    return Panel("", traces, "association", x=axis, y={"showgrid": True})


def hierarchy_chart(
    table: pd.DataFrame, style: Style, quantity: str, interval: tuple[str, str] | None
) -> Chart:
    """Draw a bar for each node, in the row where the tree joins it."""
    nodes = nodes_of(table)
    sizes = table["importance"].abs().groupby(table["members"], sort=False).mean().to_dict()
    tips = _tips(nodes, sizes, style.max_vars or MAX_TIPS)
    rows, edges = _arranged(nodes, sizes, tips)
    place = {node.members: at for at, node in enumerate(rows)}
    names = [node_name(node.members, style) for node in rows]
    table = table.assign(place=[place.get(members, -1) for members in table["members"]])
    table = table[table["place"] >= 0]
    table = table.assign(name=[names[at] for at in table["place"]])
    series, facets = series_and_facets(table, style)
    parts = marks.split_by(table, facets)
    bars = [
        ranking_panel(
            own,
            "importance",
            names,
            series,
            style,
            ["baseline_loss"],
            None if interval else "std",
            interval=interval,
            quantity=quantity,
            positions=own["place"].to_numpy(),
            is_pale=(own["association"] < STRONG).to_numpy(),
        )
        for _, own in parts
    ]
    tree = replace(_tree_panel(rows, edges, style), rows=names, row_height=series.row_height)
    panels = [
        panel.at(Cell(marks.caption(key, style), "", column, 2))
        for (key, _), own in zip(parts, share_x(bars, table, style), strict=True)
        for column, panel in enumerate([own, tree])
    ]
    notes = [
        "A branch joins at the weakest association between two of its inputs. Those that join "
        "before the dashed line are strongly associated, and the others have pale bars."
    ]
    if len(rows) < len(nodes):
        notes.append(
            f"The {len(tips)} most important branches are shown. In Python, max_vars sets how many."
        )
    subject, legend = marks.subject(table, style), series.legend("markers")
    return Chart("Hierarchical importance", subject, {"": panels}, style, 2, notes, legend)
