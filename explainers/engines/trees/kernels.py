"""Walking trees with sets of rows and sets of cases, each held as bits."""

from typing import Any

import numpy as np

from explainers.data.arrays import Floats
from explainers.engines.trees.bits import kernel, lowest_one, prefetch
from explainers.engines.trees.forest import ZERO, Conditions, Nodes
from explainers.engines.trees.row_sets import (
    NONE,
    ONE,
    Words,
    all_rows,
    list_rows,
    split,
    total_weight,
)


@kernel
def mark_left(conditions: Conditions, encoded: Floats, table: Words) -> None:
    """Set bit ``r`` of ``table[c]``, zeroed (n_conditions, n_words), if row ``r`` goes left."""
    starts, threshold, missing_left, zero_is_missing, level_set, level_sets = conditions
    n_words, other = table.shape[1], level_sets.shape[1] - 1
    nans, zeros = np.empty(n_words, np.uint64), np.empty(n_words, np.uint64)
    for feature in range(len(starts) - 1):
        first, end = starts[feature], starts[feature + 1]
        if first == end:
            continue
        numeric = first
        while numeric < end and level_set[numeric] >= 0:
            numeric += 1
        for word in range(n_words):
            nans[word] = zeros[word] = NONE
        for row in range(len(encoded)):
            value, word, bit = encoded[row, feature], row >> 6, ONE << np.uint64(row & 63)
            if np.isnan(value):
                nans[word] |= bit
                continue
            if abs(value) <= ZERO:
                zeros[word] |= bit
            code = int(value) if -1 < value < other else other
            for condition in range(first, numeric):
                table[condition, word] |= bit * np.uint64(level_sets[level_set[condition], code])
            # Thresholds are sorted: mark the first that the value meets, and fill in below.
            low, count = numeric, end - numeric
            while count > 1:
                half = count >> 1
                low += half * (threshold[np.uint64(low + half - 1)] < value)
                count -= half
            if count and value <= threshold[low]:
                table[low, word] |= bit
        for condition in range(numeric + 1, end):
            for word in range(n_words):
                table[condition, word] |= table[condition - 1, word]
        for condition in range(first, end):
            for word in range(n_words):
                missing = nans[word] | (zeros[word] if zero_is_missing[condition] else NONE)
                if missing_left[condition]:
                    table[condition, word] |= missing
                else:
                    table[condition, word] &= ~missing


@kernel
def sum_cases(
    nodes: Nodes,
    trees: tuple[int, int],
    depth: int,
    row_left: Words,
    rows: tuple[int, int],
    weights: Floats,
    by_row: bool,
    case_left: Words,
    case_uses: Words,
    sums: Floats,
) -> None:
    """Fill the zeroed ``sums[margin, case, row]`` with the leaves that rows reach in some trees.

    A state is a node with the rows and up to 64 cases that arrive there together. At a split, cases
    that overwrite its feature (``case_uses``) follow their replacement value (``case_left``), and
    the others follow each row's value. Both arrays have a row for each 64 cases.

    Unless ``by_row``, there is one row: the sum by ``weights``, or if those are empty the plain
    sum. ``rows`` starts at a multiple of 64.
    """
    roots, links, values, first_margin = nodes
    words, places, n_words, members = all_rows(rows[1] - rows[0], depth)
    stack, first_word = np.empty((3 * depth + 4, 5), np.uint64), np.uint64(rows[0] >> 6)
    # All cases go through one tree before the next, while its nodes are in the cache.
    for walk in range(trees[0] * len(case_uses), trees[1] * len(case_uses)):
        tree, word = divmod(np.uint64(walk), np.uint64(len(case_uses)))
        first_case, uses, goes_left = word * np.uint64(64), case_uses[word], case_left[word]
        n_cases = min(np.uint64(sums.shape[1]) - first_case, np.uint64(64))
        all_cases = ~NONE >> (np.uint64(64) - n_cases)
        top = _push(stack, 0, roots[tree], NONE, n_words, all_cases, n_words)
        while top:
            top -= 1
            node, start, count = stack[top, 0], stack[top, 1], stack[top, 2]
            cases, free = stack[top, 3], stack[top, 4]
            left, right = links[node, 0], links[node, 1]
            if left < 0:
                n_members = list_rows(words, places, start, count, members) if by_row else NONE
                total = 0.0 if by_row else total_weight(words, places, start, count, weights)
                for k in range(values.shape[1]):
                    margin, value = np.uint64(first_margin[tree] + k), values[node, k]
                    # A run of cases costs two additions: at its first case, and after its last.
                    edges = cases ^ (cases << ONE)
                    while edges:
                        begin = lowest_one(edges)
                        edges &= edges - ONE
                        end = lowest_one(edges)
                        edges &= edges - ONE
                        has_end = end < n_cases
                        begin, end = first_case + begin, first_case + min(end, n_cases - ONE)
                        if not by_row:
                            sums[margin, begin, 0] += value * total
                            sums[margin, end, 0] -= value * total * has_end
                        elif has_end:
                            for i in range(n_members):
                                member = members[i]
                                sums[margin, begin, member] += value
                                sums[margin, end, member] -= value
                        else:
                            for i in range(n_members):
                                sums[margin, begin, members[i]] += value
                continue
            prefetch(links, right)
            prefetch(values, right)
            condition = np.uint64(links[node, 2])
            replaced = cases & uses[np.uint64(links[node, 3])]
            replaced_left = replaced & goes_left[condition] if replaced else NONE
            replaced_right, unreplaced = replaced ^ replaced_left, cases ^ replaced
            if not unreplaced:
                top = _push(stack, top, right, start, count, replaced_right, free)
                top = _push(stack, top, left, start, count, replaced_left, free)
                continue
            n_left, n_right = split(
                words, places, start, count, free, row_left, condition, first_word
            )
            lefts, rights, free = free, free + count, free + count + count
            top = _push(stack, top, right, rights, n_right, unreplaced | replaced_right, free)
            if replaced:
                top = _push(stack, top, right, lefts, n_left, replaced_right, free)
                top = _push(stack, top, left, rights, n_right, replaced_left, free)
            top = _push(stack, top, left, lefts, n_left, unreplaced | replaced_left, free)
    for changes in sums:
        for case in range(len(changes)):
            for row in range(changes.shape[1] if case & 63 else 0):
                changes[case, row] += changes[case - 1, row]


@kernel
def _push(stack: Words, top: int, node: Any, start: Any, count: Any, cases: Any, free: Any) -> int:
    """Push a state if it has both rows and cases, without a branch that could be mispredicted."""
    at = np.uint64(top)
    stack[at, 0], stack[at, 1], stack[at, 2] = node, start, count
    stack[at, 3], stack[at, 4] = cases, free
    return top + int((count != NONE) & (cases != NONE))
