"""Walking trees with sets of rows and sets of cases, each held as bits.

Indices are unsigned where it matters: numba then leaves out its check for negative ones.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from explainers.data.arrays import Floats
from explainers.engines.trees.bits import count_ones, kernel, lowest_one, prefetch
from explainers.engines.trees.forest import ZERO, Conditions, Nodes

Words: TypeAlias = NDArray[np.uint64]

NONE, ONE, SIX = np.uint64(0), np.uint64(1), np.uint64(6)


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
def add_leaves(
    nodes: Nodes,
    trees: tuple[int, int],
    depth: int,
    row_left: Words,
    rows: tuple[int, int],
    weights: Floats,
    case_left: Words,
    case_uses: Words,
    all_cases: Any,
    by_row: bool,
    steps: Floats,
) -> None:
    """Add up the leaves that some rows reach in some trees, under up to 64 cases at once.

    A state is a node with the rows and cases that arrive there together. At a split, cases that
    overwrite its feature (``case_uses``) follow their replacement value (``case_left``), and the
    others follow each row's value. A set of rows is a list of its non-zero 64-bit words, so deep
    nodes stay cheap.

    ``steps[margin, case, row]`` gets the change from the case before, so that a run of cases costs
    two additions. Unless ``by_row``, there is one row: the sum by ``weights``, or if those are
    empty the plain sum. ``rows`` starts at a multiple of 64.
    """
    roots, links, values, first_margin = nodes
    n_words, first_word = (rows[1] - rows[0] + 63) >> 6, np.uint64(rows[0] >> 6)
    # The root's rows, then for each level those that go left and those that go right.
    words = np.empty((2 * depth + 1) * n_words, np.uint64)
    places = np.empty((2 * depth + 1) * n_words, np.uint32)
    for word in range(n_words):
        places[word] = word
        words[word] = ~NONE >> np.uint64(max(0, 64 * word + 64 + rows[0] - rows[1]))
    stack = np.empty((3 * depth + 4, 5), np.uint64)
    members = np.empty(64 * n_words, np.uint32)
    stride, only_counts = np.uint64(n_words), not by_row and not len(weights)
    for tree in range(trees[0], trees[1]):
        top = _push(stack, 0, roots[tree], NONE, stride, all_cases, stride)
        while top:
            top -= 1
            node, start, count = stack[top, 0], stack[top, 1], stack[top, 2]
            cases, free = stack[top, 3], stack[top, 4]
            left, right = links[node, 0], links[node, 1]
            if left < 0:
                total, n_members = 0.0, NONE
                for i in range(start, start + count):
                    bits, base = words[i], np.uint64(places[i]) << SIX
                    if only_counts:
                        total += count_ones(bits)
                        continue
                    while bits:
                        members[n_members] = base + lowest_one(bits)
                        n_members += ONE
                        bits &= bits - ONE
                for i in range(n_members if len(weights) else NONE):
                    total += weights[(first_word << SIX) + members[i]]
                edges = (cases ^ (cases << ONE)) & all_cases
                while edges:
                    case = lowest_one(edges)
                    edges &= edges - ONE
                    sign = 2.0 * ((cases >> case) & ONE) - 1.0
                    for k in range(values.shape[1]):
                        margin, value = np.uint64(first_margin[tree] + k), sign * values[node, k]
                        if by_row:
                            for i in range(n_members):
                                steps[margin, case, members[i]] += value
                        else:
                            steps[margin, case, 0] += value * total
                continue
            prefetch(links, right)
            prefetch(values, right)
            condition = np.uint64(links[node, 2])
            replaced = cases & case_uses[np.uint64(links[node, 3])]
            replaced_left = replaced & case_left[condition] if replaced else NONE
            replaced_right, unreplaced = replaced ^ replaced_left, cases ^ replaced
            if not unreplaced:
                top = _push(stack, top, right, start, count, replaced_right, free)
                top = _push(stack, top, left, start, count, replaced_left, free)
                continue
            lefts, rights, n_left, n_right = free, free + count, NONE, NONE
            for i in range(start, start + count):
                place = places[i]
                going_left = words[i] & row_left[condition, first_word + place]
                going_right = words[i] ^ going_left
                words[lefts + n_left], places[lefts + n_left] = going_left, place
                words[rights + n_right], places[rights + n_right] = going_right, place
                n_left += np.uint64(going_left != NONE)
                n_right += np.uint64(going_right != NONE)
            free = rights + count
            top = _push(stack, top, right, rights, n_right, unreplaced | replaced_right, free)
            if replaced:
                top = _push(stack, top, right, lefts, n_left, replaced_right, free)
                top = _push(stack, top, left, rights, n_right, replaced_left, free)
            top = _push(stack, top, left, lefts, n_left, unreplaced | replaced_left, free)


@kernel
def _push(stack: Words, top: int, node: Any, start: Any, count: Any, cases: Any, free: Any) -> int:
    """Push a state if it has both rows and cases, without a branch that could be mispredicted."""
    at = np.uint64(top)
    stack[at, 0], stack[at, 1], stack[at, 2] = node, start, count
    stack[at, 3], stack[at, 4] = cases, free
    return top + int((count != NONE) & (cases != NONE))
