"""Reading which raw columns the Python code of a formula's factors uses, and how."""

import ast
import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any


def with_quotes(code: str) -> str:
    """Replace formulaic's backticks by patsy's ``Q()``, so that the code is valid Python."""
    return re.sub(r"`([^`]*)`", lambda name: f"Q({name[1]!r})", code)


def _quoted(node: ast.AST) -> Any:
    is_quote = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Q"
    return ast.literal_eval(node.args[0]) if isinstance(node, ast.Call) and is_quote else None


def columns_in(code: str, known: Collection[Hashable]) -> list[Hashable]:
    """List the ``known`` columns that a factor reads."""
    if code in known:
        return [code]
    nodes = list(ast.walk(ast.parse(with_quotes(code))))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called}
    return [column for column in known if column in names | set(map(_quoted, nodes))]


def _is_relabelling(node: ast.expr) -> bool:
    """Tell whether each value stays a level of its own: ``C(zip)``, but not ``C(age > 40)``."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Name)
    name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
    if name == "astype" and isinstance(node.func, ast.Attribute):
        return _is_relabelling(node.func.value)
    keeps_values = name in ("C", "Categorical") and bool(node.args)
    return name == "Q" or (keeps_values and _is_relabelling(node.args[0]))


def label_columns(is_factor: Mapping[str, bool], known: Collection[Hashable]) -> list[Hashable]:
    """List the columns that enter only as labels, given whether each code is categorical."""
    as_labels: set[Hashable] = set()
    otherwise: set[Hashable] = set()
    for code, is_categorical in is_factor.items():
        is_label = is_categorical and (
            code in known or _is_relabelling(ast.parse(with_quotes(code), mode="eval").body)
        )
        (as_labels if is_label else otherwise).update(columns_in(code, known))
    return [column for column in known if column in as_labels - otherwise]


def formulaic_factors(spec: Any) -> dict[str, bool]:
    """Return whether each factor of a formulaic ``ModelSpec`` is categorical, by its code."""
    kinds = {code: kind.value for code, (kind, _) in spec.encoder_state.items()}
    codes = (factor.expr for term in spec.terms for factor in term.factors)
    return {code: kinds.get(code) == "categorical" for code in codes}
