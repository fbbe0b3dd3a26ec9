"""Merging members that read the same encoded columns into one model, of one form."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from explainers.data.arrays import Floats
from explainers.model import (
    Encoding,
    LinearTerms,
    Member,
    Part,
    TreeEnsemble,
    UnreadableModel,
    WeightedSum,
)
from explainers.model.composition import side_by_side, weighted_sum
from explainers.model.predictor import as_matrix

#: Turns the outputs of several parts into those of the whole.
Combine: TypeAlias = Callable[[Iterable[Floats]], Floats]


class Term(NamedTuple):
    """A member, whose outputs times ``matrix`` are added to the margins from ``first`` on."""

    member: Member
    form: LinearTerms | TreeEnsemble | str  #: or else the reason that it has none
    matrix: Floats
    first: int = 0

    @property
    def span(self) -> slice:
        """The margins that it adds to."""
        return slice(self.first, self.first + self.matrix.shape[1])


@dataclass(frozen=True)
class Merged:
    """Members of one encoding and one kind of form: margins that add them up, and then a link."""

    terms: Sequence[Term]
    intercept: Floats
    link: Callable[[Floats], Floats] | None
    width: int

    @property
    def encoding(self) -> Encoding | str:
        """The encoding that the members share, or why the first has none."""
        return self.terms[0].member.encoding

    @property
    def kind(self) -> Hashable:
        """Equal for those that can be merged."""
        if isinstance(self.encoding, str):
            return None
        return id(self.encoding), type(self.terms[0].form).__name__

    def _margins(self, outputs_of: Callable[[Member], Any], n_rows: int) -> Floats:
        margins = np.tile(self.intercept, (n_rows, 1))
        for term in self.terms:
            margins[:, term.span] += as_matrix(outputs_of(term.member), n_rows) @ term.matrix
        return margins

    def predict(self, frame: pd.DataFrame) -> Floats:
        """Call each member on raw rows, and return the outputs."""
        margins = self._margins(lambda member: member.predict(frame.copy()), len(frame))
        return margins if self.link is None else self.link(margins)

    def evaluate(self, encoded: Floats) -> Floats:
        """Call each member on encoded rows, and return the margins."""

        def outputs_of(member: Member) -> Any:
            columns = member.columns
            return member.evaluate(encoded.copy() if columns is None else encoded[:, columns])

        return self._margins(outputs_of, len(encoded))

    def form(self) -> LinearTerms | TreeEnsemble:
        """Return the one form that gives the margins."""
        first, intercept = self.terms[0].form, self.intercept.copy()
        if isinstance(first, str):
            raise UnreadableModel(first)
        forms: list[Any] = [term.form for term in self.terms]
        for term, form in zip(self.terms, forms, strict=True):
            intercept[term.span] += form.intercept @ term.matrix
        join = _joined_terms if isinstance(first, LinearTerms) else _joined_trees
        return join(self.terms, forms, intercept)


@dataclass(frozen=True)
class Apart:
    """Parts that need an engine each."""

    parts: Sequence["Merged | Apart"]
    combine: Combine
    width: int
    is_affine: bool

    @property
    def n_engines(self) -> int:
        """How many engines serve the members, at any depth."""
        return sum(part.n_engines if isinstance(part, Apart) else 1 for part in self.parts)


def merge(part: Part) -> Merged | Apart:
    """Arrange a composition so that it needs as few engines as possible."""
    if isinstance(part, Member):
        term = Term(part, _form_of(part), np.eye(part.width))
        return Merged([term], np.zeros(part.width), None, part.width)
    inner = [merge(each) for each in part.parts]
    if isinstance(part, WeightedSum):
        return _merge_sum(inner, part)
    merged = [each for each in inner if isinstance(each, Merged)]
    if len(merged) < len(inner) or len({each.kind for each in merged}) > 1:
        return Apart(inner, partial(side_by_side, part.function), part.width, is_affine=False)
    if all(each.link is None for each in merged):
        return replace(_linked(merged, None, part.width), link=part.function)
    return _linked(merged, partial(side_by_side, part.function), part.width)


def _form_of(member: Member) -> LinearTerms | TreeEnsemble | str:
    if isinstance(member.encoding, str):
        return member.encoding
    try:
        return member.form()
    except UnreadableModel as error:
        return str(error)


def _merge_sum(inner: Sequence[Merged | Apart], whole: WeightedSum) -> Merged | Apart:
    # Those without a link stay apart from the others, since their means need no single rows.
    groups: dict[Hashable, list[int]] = {}
    for at, each in enumerate(inner):
        key = (each.kind, each.link is None) if isinstance(each, Merged) else at
        groups.setdefault(key, []).append(at)
    if len(groups) == 1 and isinstance(inner[0], Merged):
        return _added(inner, whole.weights, whole.intercept)
    parts, weights, zero = [], [], np.zeros(whole.width)
    for group in groups.values():
        members, own = [inner[at] for at in group], [whole.weights[at] for at in group]
        parts.append(members[0] if len(group) == 1 else _added(members, own, zero))
        weights.append(own[0] if len(group) == 1 else np.eye(whole.width))
    return Apart(parts, partial(weighted_sum, weights, whole.intercept), whole.width, True)


def _added(parts: Sequence[Any], weights: Sequence[Floats], intercept: Floats) -> Merged:
    if parts[0].link is not None:
        return _linked(parts, partial(weighted_sum, weights, intercept), len(intercept))
    terms = []
    for part, matrix in zip(parts, weights, strict=True):
        intercept = intercept + part.intercept @ matrix
        terms += [t._replace(matrix=t.matrix @ matrix[t.span], first=0) for t in part.terms]
    return Merged(terms, intercept, None, len(intercept))


def _linked(parts: Sequence[Merged], combine: Combine | None, width: int) -> Merged:
    """Give each part margins of its own; the link applies each part's, and then ``combine``."""
    terms, links, first = [], [], 0
    for part in parts:
        terms += [term._replace(first=term.first + first) for term in part.terms]
        links.append((slice(first, first + len(part.intercept)), part.link))
        first += len(part.intercept)
    link = None if combine is None else partial(_through_links, links, combine)
    return Merged(terms, np.concatenate([part.intercept for part in parts]), link, width)


def _through_links(links: Sequence[tuple[slice, Any]], combine: Combine, margins: Floats) -> Floats:
    return combine(link(margins[..., at]) if link else margins[..., at] for at, link in links)


def _joined_terms(
    terms: Sequence[Term], forms: list[LinearTerms], intercept: Floats
) -> LinearTerms:
    places: dict[tuple[int, ...], int] = {}
    rows = []
    for term, form in zip(terms, forms, strict=True):
        columns, factors = term.member.columns, form.factors
        if columns is not None:
            factors = [tuple(int(columns[at]) for at in each) for each in factors]
        rows.append([places.setdefault(each, len(places)) for each in factors])
    coefficients = np.zeros((len(places), len(intercept)))
    for term, form, own in zip(terms, forms, rows, strict=True):
        # A member may have been given the same column twice.
        np.add.at(coefficients[:, term.span], own, form.coefficients @ term.matrix)
    return LinearTerms(intercept, coefficients, list(places))


def _joined_trees(
    terms: Sequence[Term], forms: list[TreeEnsemble], intercept: Floats
) -> TreeEnsemble:
    values, first_margins = _leaf_values(terms, forms, len(intercept))
    n_codes = max(form.level_sets.shape[1] for form in forms)
    shifted, n_nodes, n_sets = [], 0, 0
    for term, form, own, first_margin in zip(terms, forms, values, first_margins, strict=True):
        columns, codes = term.member.columns, np.arange(n_codes)
        moved = replace(
            form,
            roots=form.roots + n_nodes,
            left=np.where(form.left < 0, form.left, form.left + n_nodes),
            right=np.where(form.left < 0, form.right, form.right + n_nodes),
            feature=form.feature if columns is None else columns.astype(np.int32)[form.feature],
            level_set=np.where(form.level_set < 0, form.level_set, form.level_set + n_sets),
            level_sets=form.level_sets.take(codes, axis=1, mode="clip"),
            values=own,
            first_margin=first_margin,
        )
        shifted.append(moved)
        n_nodes, n_sets = n_nodes + len(form.left), n_sets + len(form.level_sets)
    names = (field.name for field in fields(TreeEnsemble))
    joined: dict[str, Any] = {x: np.concatenate([getattr(f, x) for f in shifted]) for x in names}
    return replace(TreeEnsemble(**joined), intercept=intercept)


def _leaf_values(
    terms: Sequence[Term], forms: list[TreeEnsemble], n_margins: int
) -> tuple[list[Floats], list[Any]]:
    """Return each form's new ``values``, as narrow as they can be, and ``first_margin``."""

    def spread(term: Term, form: TreeEnsemble, margin: int) -> tuple[int, Floats]:
        """Return the first margin that such a tree adds to, and the weights from there on."""
        rows = term.matrix[margin : margin + form.values.shape[1]]
        used = [*np.flatnonzero(rows.any(axis=0))] or [0]
        return term.first + int(used[0]), rows[:, used[0] : used[-1] + 1]

    spreads = [
        {margin: spread(term, form, margin) for margin in set(form.first_margin.tolist())}
        for term, form in zip(terms, forms, strict=True)
    ]
    width = max(rows.shape[1] for own in spreads for _, rows in own.values())
    values, first_margins = [], []
    for form, own in zip(forms, spreads, strict=True):
        by_node = form.first_margin.repeat(np.diff(form.roots, append=len(form.left)))
        values.append(np.zeros((len(form.left), width)))
        first_margins.append(form.first_margin.copy())
        for margin, (first, rows) in own.items():
            shift = max(0, first + width - n_margins)
            nodes = by_node == margin if len(own) > 1 else slice(None)
            values[-1][nodes, shift : shift + rows.shape[1]] = form.values[nodes] @ rows
            first_margins[-1][form.first_margin == margin] = first - shift
    return values, first_margins
