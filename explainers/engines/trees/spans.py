"""The kernel for walks: hundreds go down a tree at once, each with a span of its steps.

A walk turns a background row into an observation, one variable at a time. At a split it goes the
row's way until the split's variable switches, and the observation's way from then on. So the steps
at which it reaches a node are one span, from a first step up to an end, which each split narrows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from explainers.data.arrays import Floats, Ints
from explainers.engines.trees.bits import kernel, lowest_one
from explainers.engines.trees.forest import Nodes
from explainers.engines.trees.row_sets import NONE, ONE, SIX, Words

#: The walks in a word. Each has a bit in sets of walks, and a lane in vectors of steps.
_LANES = 64
#: The words that go down together. With fewer, each node waits for the one before it.
_WORDS = 12
_ENDS, _SPAN = np.uint64(_LANES), np.uint64(2 * _LANES)


def _narrow(
    typing_context: Any,
    spans: Any,
    at: Any,
    to: Any,
    switches: Any,
    row: Any,
    early: Any,
    late: Any,
) -> Any:
    """Narrow a word's spans from ``spans[at]`` into ``spans[to]``; return those that are not empty.

    ``early`` marks the walks that take the branch before their step in ``switches[row]``, and
    ``late`` those that take it from then on. This is written in vectors because numba's own loops
    do not turn lanes into bits. LLVM splits them into whatever the processor has.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(spans.dtype), _LANES)

        def vector_of(array: int, number: Any) -> Any:
            cells = context.make_array(signature.args[array])(context, builder, args[array]).data
            return builder.gep(builder.bitcast(cells, vector.as_pointer()), [number])

        def half_of(span: Any, half: int) -> Any:
            return vector_of(0, builder.add(builder.add(span, span), span.type(half)))

        switch, bounds = builder.load(vector_of(3, args[4]), align=1), []
        for half, looser, keep in ((0, "<", args[5]), (1, ">", args[6])):
            bound = builder.load(half_of(args[1], half), align=1)
            tight = builder.select(builder.icmp_unsigned(looser, bound, switch), switch, bound)
            flags = builder.bitcast(keep, ir.VectorType(ir.IntType(1), _LANES))
            bounds.append(builder.select(flags, bound, tight))
            builder.store(bounds[half], half_of(args[2], half), align=1)
        return builder.bitcast(builder.icmp_unsigned("<", *bounds), ir.IntType(_LANES))

    word = types.uint64
    return word(spans, word, word, switches, word, word, word), generate


narrow: Callable[..., Any] = intrinsic(_narrow)


@kernel
def add_walks(
    nodes: Nodes,
    depth: int,
    owners: Ints,
    sides: tuple[Words, Words],
    walks: tuple[Ints, Ints, Ints],
    part: tuple[int, int],
    intercept: Floats,
    margins: Floats,
) -> None:
    """Fill ``margins[margin, step, walk]`` for a part of the walks.

    ``sides`` tells which background rows and observations go left, as (n_words, n_conditions).
    ``walks`` holds each one's row, its observation, and the step at which each variable switches,
    as (n_variables, n_walks) in an unsigned type that can count the steps.
    """
    (rows, observations, switch_steps), (n_margins, n_steps, _) = walks, margins.shape
    # A constant column never switches; it has the last row.
    switches = np.zeros((n_steps, _WORDS, _LANES), switch_steps.dtype)
    spans = np.empty(((2 * depth + 1) * _WORDS, 2, _LANES), switch_steps.dtype)
    row_left = np.empty((_WORDS, sides[0].shape[1]), np.uint64)
    changes = np.empty((n_margins, _WORDS, n_steps + 1, _LANES))
    first = part[0]
    while first < part[1]:
        observation, count = observations[first], 1
        most = min(_WORDS * _LANES, part[1] - first)
        while count < most and observations[first + count] == observation:
            count += 1
        n_words = (count + _LANES - 1) // _LANES
        for word in range(n_words):
            begin, size = first + word * _LANES, min(_LANES, count - word * _LANES)
            _mark_lanes(sides[0], rows[begin : begin + size], row_left[word])
            for lane in range(_LANES):
                spans[word, 0, lane], spans[word, 1, lane] = 0, n_steps * (lane < size)
            for variable in range(n_steps - 1):
                given = switch_steps[variable, begin : begin + size]
                for lane in range(size):
                    switches[variable, word, lane] = given[lane]
            for margin in range(n_margins):
                changes[margin, word].fill(0.0)
        observed = sides[1][observation >> 6], ONE << np.uint64(observation & 63)
        at_end = _descend(nodes, owners, row_left, observed, switches, spans, n_words, changes)
        for margin in range(n_margins):
            for word in range(n_words):
                begin, size = first + word * _LANES, min(_LANES, count - word * _LANES)
                own = changes[margin, word]
                for lane in range(size):
                    own[0, lane] += intercept[margin] + at_end[margin]
                for step in range(n_steps):
                    filled = margins[margin, step, begin : begin + size]
                    for lane in range(size):
                        filled[lane] = own[step, lane]
                    for lane in range(size):
                        own[step + 1, lane] += filled[lane]
        first += count


@kernel
def _mark_lanes(table: Words, rows: Ints, left: Words) -> None:
    """Set bit ``i`` of ``left[condition]`` if ``rows[i]`` goes left; equal rows go at once."""
    left.fill(NONE)
    lanes = NONE
    for lane in range(len(rows)):
        lanes |= ONE << np.uint64(lane)
        if lane + 1 == len(rows) or rows[lane + 1] != rows[lane]:
            words, bit = table[rows[lane] >> 6], ONE << np.uint64(rows[lane] & 63)
            for condition in range(len(left)):
                left[condition] |= lanes if words[condition] & bit else NONE
            lanes = NONE


@kernel
def _descend(
    nodes: Nodes,
    owners: Ints,
    row_left: Words,
    observed: tuple[Words, Any],
    switches: Ints,
    spans: Ints,
    n_words: int,
    changes: Floats,
) -> Floats:
    """Send the walks to one observation down all trees, and return the sum of its own leaves.

    Every other leaf adds its difference from the observation's to ``changes`` where a span begins,
    and takes it back where the span ends. So the observation's leaf, which every walk reaches, is
    free. A node has a list of the words in which some walk arrives, so deep nodes stay cheap.
    """
    roots, links, values, first_margin = nodes
    observation_left, observation_bit = observed
    places, arrived = np.arange(len(spans)).astype(np.uint64), np.empty(len(spans), np.uint64)
    stack = np.empty((len(spans) // _WORDS + 2, 4), np.uint64)
    bounds, cells, at_end = spans.reshape(-1), changes.reshape(-1), np.zeros(len(changes))
    word_size, n_roots = np.uint64(changes.shape[2] * _LANES), np.uint64(n_words)
    for tree in range(len(roots)):
        top, own_leaf = _push(stack, 0, roots[tree], NONE, n_roots, n_roots), NONE
        is_first = True
        while top:
            top -= 1
            node, start, count, free = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            if links[node, 0] >= 0:
                condition = np.uint64(links[node, 2])
                variable = np.uint64(owners[np.uint64(links[node, 3])] * _WORDS)
                side = np.uint64((observation_left[condition] & observation_bit) == NONE)
                near, far = free + count, free
                for i in range(start, start + count):
                    word = places[i]
                    agree = row_left[word, condition] ^ (NONE - side)
                    stay = narrow(spans, i, near, switches, variable + word, agree, ~NONE)
                    leave = narrow(spans, i, far, switches, variable + word, ~agree, NONE)
                    places[near], arrived[near], places[far], arrived[far] = word, stay, word, leave
                    near += np.uint64(stay != NONE)
                    far += np.uint64(leave != NONE)
                top = _push(stack, top, links[node, ONE - side], free, far - free, far)
                top = _push(stack, top, links[node, side], free + count, near - free - count, near)
            elif is_first:
                # The observation's way is always taken first.
                own_leaf, is_first = node, False
                for k in range(values.shape[1]):
                    at_end[first_margin[tree] + k] += values[node, k]
            else:
                for k in range(values.shape[1]):
                    value = values[node, k] - values[own_leaf, k]
                    first_word = np.uint64((first_margin[tree] + k) * _WORDS)
                    for i in range(start, start + count):
                        walks, span = arrived[i], np.uint64(i) * _SPAN
                        offset = (first_word + places[i]) * word_size
                        while walks:
                            lane = lowest_one(walks)
                            walks &= walks - ONE
                            begin, end = bounds[span + lane], bounds[span + _ENDS + lane]
                            cells[offset + (np.uint64(begin) << SIX) + lane] += value
                            cells[offset + (np.uint64(end) << SIX) + lane] -= value
    return at_end


@kernel
def _push(stack: Words, top: int, node: Any, start: Any, count: Any, free: Any) -> int:
    """Push a node if any word arrives, without a branch that could be mispredicted."""
    at = np.uint64(top)
    stack[at, 0], stack[at, 1], stack[at, 2], stack[at, 3] = node, start, count, free
    return top + int(count != NONE)
