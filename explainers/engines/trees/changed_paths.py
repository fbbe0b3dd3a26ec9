"""Changes to a forest's rows, from only the paths that read the changed columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from explainers.data.arrays import Bools, Floats, Ints, slices
from explainers.engines import parallel, progress
from explainers.engines.changed_sums import ChangedSums, splitter
from explainers.engines.replacements import Altered, Change
from explainers.engines.trees.bits import kernel
from explainers.engines.trees.forest import ZERO, Conditions, Forest, Nodes

#: The most sums in one window, and the most rows and versions, times trees, in one task.
_WINDOW_CELLS, _TASK_WORK = 2**21, 2**24


class _Versions(NamedTuple):
    """The altered rows, in order of their background row."""

    starts: Ints  #: (n_rows + 1,) where each background row's versions begin
    picks: Ints
    cases: Ints
    masks: Bools  #: (n_cases, n_encoded_columns)
    columns: Ints  #: those of the masks, one case after another
    column_starts: Ints


@kernel
def _sum_versions(
    nodes: Nodes,
    conditions: Conditions,
    matrix: Floats,
    replacements: Floats,
    versions: _Versions,
    rows: tuple[int, int],
    split: float,
    sums: Floats,
) -> None:
    """Write the trees' sum for each version of some rows.

    Each row goes down each tree once. A version is followed on its own only from a split at which
    its new value leads the other way.
    """
    roots, links, values, first_margin = nodes
    starts, picks, cases, masks, columns, column_starts = versions
    _, threshold, missing_left, zero_is_missing, level_set, level_sets = conditions
    n_margins, width, other = sums.shape[1], values.shape[1], level_sets.shape[1] - 1
    has_levels = (level_set >= 0).any()

    # Nested, since numba counts references to each array that is passed to a function.
    def goes_left(at: Any, value: float) -> Any:
        is_left = value <= threshold[np.uint64(at)]
        if has_levels and level_set[at] >= 0:
            is_left = level_sets[level_set[at], int(value) if -1 < value < other else other]
        if not abs(value) > ZERO and (np.isnan(value) or zero_is_missing[at]):
            is_left = missing_left[at]
        return is_left

    for row in range(rows[0], rows[1]):
        first, count = starts[row], starts[row + 1] - starts[row]
        if not count:
            continue
        # For each column, a linked list of the versions that give it another value.
        n_cells = 0
        for version in range(first, first + count):
            n_cells += column_starts[cases[version] + 1] - column_starts[cases[version]]
        heads, cells = np.full(matrix.shape[1], -1), np.empty((n_cells, 2), np.int64)
        new_values, n_cells = np.empty(n_cells), 0
        for version in range(count):
            case, pick = cases[first + version], picks[first + version]
            for i in range(column_starts[case], column_starts[case + 1]):
                column = columns[i]
                if replacements[pick, column] != matrix[row, column]:
                    cells[n_cells, 0], cells[n_cells, 1] = version, heads[column]
                    new_values[n_cells], heads[column] = replacements[pick, column], n_cells
                    n_cells += 1
        # The coarse half and the remainder of each version's change, and last of the row's sum.
        halves = np.zeros((count + 1, n_margins, 2))
        last_tree, parted = np.full(count, -1), np.empty((count + 1, 2), np.int64)
        for tree in range(len(roots)):
            node, n_parted = roots[tree], 0
            while links[node, 0] >= 0:
                condition, column = links[node, 2], links[node, 3]
                is_left, cell = goes_left(condition, matrix[row, column]), heads[column]
                while cell >= 0:
                    version, is_new_left = cells[cell, 0], goes_left(condition, new_values[cell])
                    parted[n_parted, 0], parted[n_parted, 1] = version, links[node, int(is_left)]
                    parts = (is_new_left != is_left) & (last_tree[version] != tree)
                    last_tree[version] = tree if parts else last_tree[version]
                    n_parted, cell = n_parted + int(parts), cells[cell, 1]
                node = links[node, 1 - int(is_left)]
            for i in range(n_parted):
                version, leaf = parted[i, 0], parted[i, 1]
                case, pick = cases[first + version], picks[first + version]
                while links[leaf, 0] >= 0:
                    column = links[leaf, 3]
                    value = (
                        replacements[pick, column] if masks[case, column] else matrix[row, column]
                    )
                    leaf = links[leaf, 1 - int(goes_left(links[leaf, 2], value))]
                parted[i, 1] = leaf
            for k in range(width):
                margin, old = first_margin[tree] + k, values[node, k]
                coarse_old = (old + split) - split
                halves[count, margin, 0] += coarse_old
                halves[count, margin, 1] += old - coarse_old
                for i in range(n_parted):
                    version, new = parted[i, 0], values[parted[i, 1], k]
                    coarse = (new + split) - split
                    halves[version, margin, 0] += coarse - coarse_old
                    halves[version, margin, 1] += (new - coarse) - (old - coarse_old)
        for version in range(count):
            for margin in range(n_margins):
                coarse = halves[count, margin, 0] + halves[version, margin, 0]
                fine = halves[count, margin, 1] + halves[version, margin, 1]
                sums[first + version, margin] = coarse + fine


class ChangedPaths(ChangedSums):
    """A sum of trees, on the rows ``matrix``."""

    def __init__(self, matrix: Floats, forest: Forest, n_columns: int) -> None:
        super().__init__(matrix)
        self._forest, self._n_columns = forest, n_columns
        form = forest.form
        leaves = np.where(form.left < 0, np.abs(form.values).max(axis=1), 0)
        self._splitter = splitter(np.maximum.reduceat(leaves, form.roots).sum())

    def _outputs(self, replacements: Floats, changes: Sequence[Change]) -> list[Floats]:
        forest, encoder = self._forest, self._forest.encoder
        altered = Altered.of(changes, self._n_columns)
        masks = np.ascontiguousarray(encoder.encoded_masks(altered.masks))
        outputs = np.empty((len(altered.rows), encoder.predictor.n_outputs))
        offsets = slice(encoder.n_model_columns, None)
        for window in progress.each(slices(len(outputs), _WINDOW_CELLS // forest.n_margins)):
            part = altered._replace(masks=masks).take(window)
            margins = self._sums(replacements, part) + forest.form.intercept
            if encoder.predictor.offsets:
                part = part._replace(masks=part.masks[:, offsets])
                added = part.build(self.matrix[:, offsets], replacements[:, offsets])
                margins += added.sum(axis=1, keepdims=True)
            outputs[window] = encoder.to_outputs(margins)
        return np.split(outputs, np.cumsum([len(change.rows) for change in changes])[:-1])

    def _sums(self, replacements: Floats, altered: Altered) -> Floats:
        forest, (rows, picks, cases, masks), n_rows = self._forest, altered, len(self.matrix)
        order = np.argsort(rows.astype(np.min_scalar_type(n_rows)), kind="stable")
        versions = _Versions(
            np.append(0, np.cumsum(np.bincount(rows, minlength=n_rows))),
            picks.astype(np.int64, copy=False).take(order),
            cases.take(order),
            masks,
            np.flatnonzero(masks) % masks.shape[1],
            np.append(0, np.cumsum(np.count_nonzero(masks, axis=1))),
        )
        by_row = np.empty((len(rows), forest.n_margins))

        def run(task: slice) -> None:
            sides, span = (self.matrix, replacements), (task.start, task.stop)
            _sum_versions(*forest.layout, *sides, versions, span, self._splitter, by_row)

        work = (n_rows + len(rows)) * len(forest.form.roots)
        tasks = slices(n_rows, n_rows * _TASK_WORK // work)
        list(progress.each(parallel.on_threads(run, tasks), [1] * len(tasks)))
        sums = np.empty_like(by_row)
        sums[order] = by_row
        return sums
