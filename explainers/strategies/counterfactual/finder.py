"""Running the searches of many rows side by side, and having the model confirm what they find."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from explainers.core.job import Job
from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.data.sample import Sample
from explainers.engines import progress
from explainers.engines.variants import EncodedVariants, Variants, variants_for
from explainers.strategies.counterfactual.goals import Goal
from explainers.strategies.counterfactual.ladders import Ladder, ladders_for
from explainers.strategies.counterfactual.levers import Lever
from explainers.strategies.counterfactual.moves import Moves
from explainers.strategies.counterfactual.search import ROUND_SIZE, Search
from explainers.strategies.counterfactual.setups import kept
from explainers.strategies.counterfactual.trimming import Found, Verdict

_CELLS_AT_ONCE = 2**21
_OTHER_ROWS = 1000


class Options(NamedTuple):
    """The options of all rows: by row, and then cheapest first."""

    rows: Ints  #: (n_options,)
    positions: Floats  #: (n_options, n_levers) NaN where a lever stays
    costs: Floats  #: (n_options, n_levers)

    def take(self, picks: Ints | Bools) -> "Options":
        """Keep some options."""
        return Options(self.rows[picks], self.positions[picks], self.costs[picks])


class Finder:
    """Finds options for one model's observations.

    Attributes
    ----------
    variants : Variants
        Of the observations, along the levers.
    """

    def __init__(self, job: Job, goal: Goal, levers: Sequence[Lever]) -> None:
        self._goal, self._levers, frame = goal, levers, job.observations.frame
        axes, choice = [lever.axis for lever in levers], goal.model.choice()
        engine = choice.build(Sample.of(frame))
        self.variants = variants_for(choice.name, engine, goal.model.predictor, axes)
        self._crossing = goal.crossing() if choice.name == "linear" else None
        self._ties: dict[bytes, bool] = {}
        self._own = _positions(levers, frame)
        self._members = [
            np.array([m.axis.positions(frame) for m in lever.members]).reshape(-1, len(frame))
            for lever in levers
        ]
        stride = 1 + len(job.sample) // (_OTHER_ROWS + 1)
        self._others = _positions(levers, job.sample.frame)[::stride]

    def holds(self, rows: Ints, positions: Floats) -> Bools:
        """Ask the model itself whether variants meet the goal."""
        return self._goal.holds(rows, self.variants.ask(self._goal.judge, rows, positions))

    def find(self, rows: Ints, count: int) -> Options:
        """Return up to ``count`` options for each row, all confirmed by the model itself."""
        with progress.part(0.9):
            options = self._search(rows, count, self.variants, self._goal.has_own_rule)
        doubted = np.unique(options.rows[~self._confirmed(options)])
        if not len(doubted):
            return options
        # The structure, or the rule for classes, was not quite the model's. Ask only the model.
        variants = Variants(self.variants.predictor, self.variants.rows, self.variants.axes)
        again = self._search(doubted, count, variants, asks_model=True)
        parts = options.take(~np.isin(options.rows, doubted)), again.take(self._confirmed(again))
        options = Options._make(map(np.concatenate, zip(*parts, strict=True)))
        return options.take(np.argsort(options.rows, kind="stable"))

    def _confirmed(self, options: Options) -> Bools:
        """Tell which options meet the goal, and would not without any one of their changes."""
        count, (option, lever) = len(options.rows), np.nonzero(~np.isnan(options.positions))
        if not count:
            return np.empty(0, bool)
        fewer = options.positions[option]
        fewer[np.arange(len(option)), lever] = np.nan
        rows = np.append(options.rows, options.rows[option])
        is_met = self.holds(rows, np.vstack([options.positions, fewer]))
        return is_met[:count] & ~np.isin(np.arange(count), option[is_met[count:]])

    def _search(self, rows: Ints, count: int, variants: Variants, asks_model: bool) -> Options:
        width, found = len(self._levers), []
        rows = rows if width else rows[:0]
        ladders = self._ladders(variants) if len(rows) else []
        is_linear = variants.is_linear and self._crossing is not None and not asks_model
        for batch in progress.each(
            slices(len(rows), _CELLS_AT_ONCE // ROUND_SIZE // max(width, 8))
        ):
            searches = {}
            for row in rows[batch].tolist():
                members = [positions[:, row] for positions in self._members]
                moves = Moves(self._levers, ladders, self._own[row], members)
                searches[row] = Search(moves, self._others, is_linear)
            with progress.part(0):
                by_row = self._run(searches, count, variants, asks_model)
            for row, search in searches.items():
                moves = search.moves
                for option in by_row[row]:
                    costs = moves.costs(option.candidate)
                    found.append((row, option.candidate, np.where(moves.fees, costs > 0, costs)))
        if not found:
            return Options(np.empty(0, np.intp), np.empty((0, width)), np.empty((0, width)))
        return Options(*map(np.array, zip(*found, strict=True)))

    def _ladders(self, variants: Variants) -> list[Ladder]:
        """Return the ladders, and have ``variants`` know their positions."""
        if not isinstance(variants, EncodedVariants):
            return ladders_for(self._levers, variants)
        ladders, variants.codebooks = kept(
            self._goal.model,
            "ladders",
            tuple(lever.key for lever in self._levers),
            lambda: (ladders_for(self._levers, variants), variants.codebooks),
        )
        return ladders

    def _run(
        self, searches: dict[int, Search], count: int, variants: Variants, asks_model: bool
    ) -> dict[int, list[Found]]:
        """Advance all searches in step, with one call of the model for what they all ask."""
        running = {row: search.options(count) for row, search in searches.items()}
        asked, found = {row: next(steps) for row, steps in running.items()}, {}
        while asked:
            sizes = [len(candidates) for candidates in asked.values()]
            rows, candidates = np.repeat(list(asked), sizes), np.vstack(list(asked.values()))
            verdict = self._judge(rows, candidates, variants, asks_model)
            for row, end, size in zip(list(asked), np.cumsum(sizes), sizes, strict=True):
                own = verdict.take(slice(end - size, end))
                try:
                    asked[row] = running[row].send(own)
                except StopIteration as stop:
                    found[row] = stop.value
                    del asked[row]
        return found

    def _judge(
        self, rows: Ints, candidates: Floats, variants: Variants, asks_model: bool
    ) -> Verdict:
        goal, predictor = self._goal, self._goal.model.predictor
        outputs, margins = variants.predict(rows, candidates)
        gaps, size = goal.gaps(rows, outputs), max(predictor.size, abs(goal.threshold or 0))
        is_tie = np.abs(gaps) <= 2e-12 * size
        if asks_model:
            is_met = self.holds(rows, candidates)
        else:
            is_met, ties = gaps > predictor.precision * size, np.flatnonzero(is_tie)
            is_met[ties] = self._ties_hold(rows[ties], candidates[ties], outputs[ties])
        is_met &= ~np.isnan(candidates).all(axis=1, where=is_met[:, None])
        if margins is None or self._crossing is None:
            return Verdict(goal.scores(rows, outputs), is_met, is_tie)
        # On a linear model's own margin, effects add up whatever its link.
        crossing, slope = self._crossing
        return Verdict(goal.signs[rows] * slope * (margins - crossing), is_met, is_tie)

    def _ties_hold(self, rows: Ints, candidates: Floats, outputs: Floats) -> list[bool]:
        """Ask the model which way each kind of tie goes, once: a forest's votes often tie."""
        is_top = outputs >= outputs.max(axis=1, keepdims=True) - 1e-9
        kinds = np.column_stack([self._goal.columns[rows], self._goal.signs[rows], is_top])
        keys = [kind.tobytes() for kind in kinds]
        if new := {key: at for at, key in enumerate(keys) if key not in self._ties}:
            examples = list(new.values())
            self._ties |= zip(new, self.holds(rows[examples], candidates[examples]), strict=True)
        return [self._ties[key] for key in keys]


def _positions(levers: Sequence[Lever], frame: pd.DataFrame) -> Floats:
    return np.array([lever.axis.positions(frame) for lever in levers]).reshape(-1, len(frame)).T
