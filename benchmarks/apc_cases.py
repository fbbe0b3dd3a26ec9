"""Simulated data with a known p(u | v), on which the true comparisons can be computed."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from workloads import table


class Case(NamedTuple):
    others: Callable  # (rng, n) to a frame
    draw_u: Callable  # (rng, frame) to values from p(u | v)
    model: Callable
    n_rows: int = 2000

    def table(self, rng, n_rows):
        others = self.others(rng, n_rows)
        return others.assign(u=self.draw_u(rng, others))

    def truth(self):
        """Apply the definition itself to a million pairs."""
        rng = np.random.default_rng(0)
        return self.comparisons(rng, self.table(rng, 1_000_000))

    def comparisons(self, rng, first):
        """Return apc and impact, with each row's second value drawn from p(u | v) itself."""
        second = first.assign(u=self.draw_u(rng, first))
        change = np.asarray(self.model(second) - self.model(first))
        if first.u.dtype.kind not in "biuf":
            return np.nan, np.abs(change).mean()
        jump = (second.u - first.u).to_numpy()
        impact = (change * np.sign(jump)).mean()
        return impact / np.abs(jump).mean(), impact


def normals(count):
    return lambda rng, n: pd.DataFrame(rng.normal(size=(n, count))).add_prefix("v")


def noise(rng, d):
    return rng.normal(size=len(d))


def table_case(n_noise):
    return Case(
        lambda rng, n: normals(n_noise + 1)(rng, n).assign(v0=(rng.random(n) < 0.4) * 1),
        lambda rng, d: np.where(d.v0 == 1, 1, rng.random(len(d)) < 1 / 3),
        lambda d: np.where(d.u == 1, 1.0, 10.0 * d.v0),
    )


def ridge_case(n_noise):
    return Case(
        normals(n_noise + 1),
        lambda rng, d: 0.9 * d.v0 + np.sqrt(0.19) * noise(rng, d),
        lambda d: d.u + (d.u - 0.9 * d.v0) ** 3,
    )


def autoregressive(rng, n):
    steps = np.abs(np.subtract.outer(range(19), range(19)))
    return pd.DataFrame(rng.multivariate_normal(np.zeros(19), 0.7**steps, n)).add_prefix("v")


def first_six(d):
    return d[[f"v{i}" for i in range(6)]].sum(axis=1)


def mixed_types(rng, n):
    table = normals(3)(rng, n).assign(town=rng.choice(list("abcdef"), n), flag=rng.random(n) < 0.3)
    return table.assign(v1=table.v1.mask(rng.random(n) < 0.2))


def mixed_mean(d):
    return 1.5 * d.town.isin(["a", "d"]) - d.flag + 0.7 * d.v1.fillna(1.5)


def likely_level(rng, d):
    scores = np.column_stack([2 * d.v0, -2 * d.v0, 2 * d.v1, np.zeros(len(d))])
    return np.array(list("pqrs"))[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]


def level_model(d):
    return d.u.map({"p": 1.0, "q": -2.0, "r": 0.5, "s": 0.0}) * (1 + d.v0**2)


def lognormals(count, sigma):
    return lambda rng, n: np.exp(sigma * normals(count)(rng, n))


def around(others, mean, sigma=0.3):
    """Normal noise around a function, and a model that is steep only where the data lies."""
    return Case(
        others,
        lambda rng, d: mean(d) + sigma * noise(rng, d),
        lambda d: expit((d.u - mean(d)) / sigma),
    )


def times(others, median, sigma=0.2):
    """The same with noise that multiplies."""
    return Case(
        others,
        lambda rng, d: median(d) * np.exp(sigma * noise(rng, d)),
        lambda d: np.tanh(np.log(d.u / median(d)) / (2 * sigma)),
    )


@cache
def real_table(name, *columns):
    return table(name)[0][list(columns)].dropna()


def real(name, *columns):
    """Rows of a public table, drawn with replacement."""
    return lambda rng, n: (
        real_table(name, *columns).sample(n, replace=True, random_state=rng).reset_index(drop=True)
    )


def towns(count):
    return lambda rng, n: normals(3)(rng, n).assign(
        town=pd.Categorical(rng.integers(count, size=n))
    )


def of_town(d):
    return np.sin(7.0 * d.town.astype(int) ** 2)


def one_factor(rng, n):
    return normals(40)(rng, n).add(rng.normal(size=n), axis=0)


def level_from(*scores):
    def draw(rng, d):
        logits = np.column_stack([*(score(d) for score in scores), np.zeros(len(d))])
        return np.array(list("pqrs"))[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]

    return draw


DIAMONDS = real("diamonds", "carat", "cut", "color", "clarity", "depth", "table")
CREDIT = real("credit", "Seniority", "Home", "Age", "Job", "Expenses", "Income", "Amount", "Price")
AMES = real("ames", "Gr_Liv_Area", "Lot_Area", "Year_Built", "Neighborhood", "Full_Bath")

#: The cases that the method was developed on.
CASES = {
    "independent": Case(normals(1), noise, lambda d: 2 * d.u + d.u * d.v0),
    "table": table_case(0),
    "table + 8 noise": table_case(8),
    "ridge": ridge_case(0),
    "ridge + 8 noise": ridge_case(8),
    "curve": Case(
        normals(4),
        lambda rng, d: np.sin(2 * d.v0) + 0.3 * noise(rng, d),
        lambda d: expit(4 * (d.u - np.sin(2 * d.v0)) + d.v1),
    ),
    "spread": Case(
        normals(4), lambda rng, d: np.exp(0.7 * d.v0) * noise(rng, d), lambda d: d.u * (1 + d.v0)
    ),
    "wide": Case(
        autoregressive,
        lambda rng, d: 0.25 * first_six(d) + 0.5 * noise(rng, d),
        lambda d: expit(3 * d.u - 0.75 * first_six(d)),
    ),
    "unordered": Case(normals(4), likely_level, level_model),
    "skewed": Case(
        normals(4), lambda rng, d: np.exp(d.v0 + 0.6 * noise(rng, d)), lambda d: np.log(d.u) + d.v1
    ),
    "mixed types": Case(
        mixed_types,
        lambda rng, d: mixed_mean(d) + 0.5 * noise(rng, d),
        lambda d: expit(2 * (d.u - mixed_mean(d)) + d.v0),
    ),
    "ridge + 8 noise, 200 rows": ridge_case(8)._replace(n_rows=200),
    "product": Case(
        normals(4),
        lambda rng, d: d.v0 * d.v1 + 0.3 * noise(rng, d),
        lambda d: expit(3 * (d.u - d.v0 * d.v1)),
    ),
    "ratio": Case(
        lambda rng, n: np.exp(0.5 * normals(4)(rng, n)),
        lambda rng, d: d.v0 / d.v1 * np.exp(0.2 * noise(rng, d)),
        lambda d: np.tanh(2 * (d.u - d.v0 / d.v1)),
    ),
    "sum of products": around(normals(6), lambda d: d.v0 * d.v1 + d.v2 * d.v3 - d.v4 * d.v0),
    "maximum": around(normals(5), lambda d: d[["v0", "v1", "v2"]].max(axis=1)),
    "skewed ratio": times(lognormals(5, 1), lambda d: d.v0 / d.v1),
    "ratio to a sum": times(lognormals(5, 0.7), lambda d: d.v0 / (d.v1 + d.v2)),
    "ratio plus noise": around(lognormals(4, 0.5), lambda d: d.v0 / d.v1),
    "triple product": around(normals(5), lambda d: d.v0 * d.v1 * d.v2),
    "switch": around(normals(5), lambda d: np.where(d.v0 > 0.3, d.v1, -d.v2)),
    "wave": around(normals(5), lambda d: np.sin(d.v0 + d.v1 - d.v2) + d.v3 / 2),
    "distance": around(normals(5), lambda d: np.hypot(d.v0 - d.v1, d.v2)),
    "product among 50": around(normals(50), lambda d: d.v7 * d.v31 + d.v2),
    "one factor": around(one_factor, lambda d: d.filter(like="v").mean(axis=1), 0.5),
    "100 towns": around(towns(100), lambda d: of_town(d) + d.v0, 0.5),
    "slope by town": around(towns(6), lambda d: 2 * of_town(d) * d.v0),
    "diamonds": times(DIAMONDS, lambda d: d.carat**1.7 * (1 + (d.cut == "Ideal")) / d.depth),
    "credit": around(CREDIT, lambda d: d.Amount / d.Price + d.Expenses / (d.Income + 50), 0.1),
    "flag": Case(
        normals(4),
        lambda rng, d: 1 * (rng.random(len(d)) < expit(3 * d.v0 * d.v1)),
        lambda d: d.u * (1 + np.abs(d.v0 * d.v1)),
    ),
    "count": Case(
        normals(4),
        lambda rng, d: rng.poisson(np.exp(1 + 0.6 * d.v0 - 0.5 * d.v1)),
        lambda d: np.sqrt(d.u) + d.v2,
    ),
    "often zero": Case(
        normals(4),
        lambda rng, d: (rng.random(len(d)) < expit(2 * d.v0)) * np.exp(d.v1 + noise(rng, d) / 3),
        lambda d: np.log1p(d.u),
    ),
    "levels by product": Case(
        normals(4),
        level_from(lambda d: 2 * d.v1 * d.v2, lambda d: 2 * d.v3, lambda d: d.v1**2 - 1),
        level_model,
    ),
    "product, 200 rows": around(normals(4), lambda d: d.v0 * d.v1)._replace(n_rows=200),
    "checkerboard": around(normals(4), lambda d: np.sign(np.sin(4 * d.v0) * np.sin(4 * d.v1))),
}

#: Written before the method, and first run when it was finished.
UNSEEN = {
    "minimum of sums": around(normals(6), lambda d: np.minimum(d.v0 + d.v1, d.v2 - d.v3)),
    "body mass": times(lognormals(4, 0.25), lambda d: d.v0 / d.v1**2, 0.05),
    "share": around(lognormals(5, 0.8), lambda d: d.v0 / (d.v0 + d.v1 + d.v2), 0.05),
    "revenue": times(lognormals(6, 0.6), lambda d: d.v0 * d.v1 + d.v2 * d.v3, 0.15),
    "Friedman": around(
        lambda rng, n: pd.DataFrame(rng.random((n, 10))).add_prefix("v"),
        lambda d: 10 * np.sin(np.pi * d.v0 * d.v1) + 20 * (d.v2 - 0.5) ** 2 + 10 * d.v3 + 5 * d.v4,
        1,
    ),
    "correlated products": around(autoregressive, lambda d: d.v0 * d.v1 - d.v5 * d.v9 + d.v12, 0.5),
    "steps": around(normals(5), lambda d: 1.0 * (d.v0 > 0) * (d.v1 < 0.5) + (d.v2 > 1)),
    "heavy noise": Case(
        normals(4),
        lambda rng, d: np.abs(d.v0 - d.v1) + 0.3 * rng.standard_t(4, len(d)),
        lambda d: np.tanh(d.u - np.abs(d.v0 - d.v1)),
    ),
    "two modes": Case(
        normals(4),
        lambda rng, d: d.v0 * rng.choice([-1, 1], len(d)) + 0.3 * noise(rng, d),
        lambda d: d.u + np.tanh(d.u * d.v0**2),
    ),
    "ames": times(
        AMES, lambda d: d.Gr_Liv_Area / np.sqrt(d.Lot_Area) * np.exp((d.Year_Built - 1970) / 80)
    ),
    "grade": Case(
        normals(4),
        lambda rng, d: np.digitize(np.maximum(d.v0, d.v1) + 0.4 * noise(rng, d), [-0.3, 0.5, 1.3]),
        lambda d: d.u**2 + d.v2,
    ),
    "levels in credit": Case(
        CREDIT,
        level_from(lambda d: 4 * d.Amount / d.Price - 3, lambda d: 2.0 * (d.Home == "owner")),
        lambda d: d.u.map({"p": 1.0, "q": -1.0, "r": 0.0}) * d.Age / 40,
    ),
    "maximum, 200 rows": around(normals(5), lambda d: np.maximum(d.v0, d.v1))._replace(n_rows=200),
}
