"""Forward and backward passes through a masked network, and AdamW steps, in float32.

All units are numbered in one sequence, so one matrix holds all weights: row i has those into unit
i. The passes visit only the blocks of it that the mask leaves.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.network.likelihoods import (
    BATCH,
    CDF,
    DENSITY,
    HALF,
    ONE,
    PEAK,
    SUMMARY_ROWS,
    ZERO,
    Singles,
    in_place,
    logistic_mixture,
    single,
    softmax,
)
from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.matrices import HEIGHT, WIDTH, add_block_product
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import log, unsigned

_WARM_UP = 30  # steps
_LARGE_GROUP = 0.2  # the norm from which the group penalty turns from linear to logarithmic


class Wiring(NamedTuple):
    """What all members of an ensemble share."""

    # (blocks, 3): the first of HEIGHT units, and a range of units that they read or are read by.
    sources: Integers
    readers: Integers
    hidden: tuple[int, int]  # the range of units with a nonlinearity
    heads: Integers  # (targets, 2): the unit that holds each target, and its first output
    components: int  # of each mixture, or the number of classes
    is_categorical: bool
    projection: tuple[int, int, int]  # the number of conditions, and the units that combine them
    blocks: Integers  # (blocks, 2): the corner of each HEIGHT × WIDTH block with learned weights
    rates: Singles  # block by block, each weight's learning rate; 0 if it is fixed or masked
    decays: Singles  # and its weight decay
    block_width: int = WIDTH  # LLVM would unroll a loop of constant length, and not vectorise it


@in_place
def _forward(wiring: Wiring, weights: Singles, values: Singles, slopes: Singles) -> None:
    """Fill in all units from the inputs. The others must be 0."""
    size, blocks = len(weights), wiring.sources
    for block in range(len(blocks)):
        unit, low, high = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        for i in range(0, BATCH, WIDTH):
            out, left = (values, unit * BATCH + i, BATCH), (weights, unit * size + low, size, 1)
            add_block_product(out, left, (values, low * BATCH + i, BATCH), high - low)
        is_complete = block + 1 == len(blocks) or blocks[block + 1, 0] != unit
        if is_complete and wiring.hidden[0] <= unit < wiring.hidden[1]:
            for each in range(unit, unit + HEIGHT):
                _activate(values[each], slopes[each])


@inlined
def _activate(values: Singles, slopes: Singles) -> None:
    """x times an algebraic sigmoid of x: like SiLU, without an exponential."""
    for i in range(BATCH):
        x = values[i]
        root = ONE / np.sqrt(single(2) + x * x)
        gate = HALF + HALF * x * root
        values[i], slopes[i] = x * gate, gate + x * root * root * root


@in_place
def _backward(wiring: Wiring, weights: Singles, gradients: Singles, slopes: Singles) -> None:
    size, blocks = len(weights), wiring.readers
    for block in range(len(blocks) - 1, -1, -1):
        unit, low, high = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        for i in range(0, BATCH, WIDTH):
            out, left = (gradients, unit * BATCH + i, BATCH), (weights, low * size + unit, 1, size)
            add_block_product(out, left, (gradients, low * BATCH + i, BATCH), high - low)
        is_complete = block == 0 or blocks[block - 1, 0] != unit
        if is_complete and wiring.hidden[0] <= unit < wiring.hidden[1]:
            for each in range(unit, unit + HEIGHT):
                for i in range(BATCH):
                    gradients[each, i] *= slopes[each, i]


@in_place
def _weight_gradients(wiring: Wiring, work: Singles, by_row: Singles, sums: Singles) -> None:
    """Add up the gradient of each block of weights over the batch."""
    for unit in range(0, wiring.hidden[1], 2 * HEIGHT):
        for i in range(BATCH):
            for j in range(2 * HEIGHT):
                by_row[i, unsigned(unit + j)] = work[0, unsigned(unit + j), i]
    for block in range(len(wiring.blocks)):
        unit, source = wiring.blocks[block, 0], wiring.blocks[block, 1]
        left, right = (work[1], unit * BATCH, BATCH, 1), (by_row, source, by_row.shape[1])
        add_block_product((sums, block * HEIGHT * WIDTH, WIDTH), left, right, BATCH)


@in_place
def _update(wiring: Wiring, weights: Singles, moments: Singles, rate: float, step: int) -> None:
    """A step of AdamW. `moments` has the gradient, which it clears, and its two averages."""
    gradient, first, second = moments[0], moments[1], moments[2]
    scale = single(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    # A few far rows could undo the training, so the norm is clipped near its running average.
    squares = typical = ZERO
    for i in range(len(gradient)):
        squares, typical = squares + gradient[i] ** 2, typical + second[i]
    limit = 2 * typical / (1 - 0.99 ** (step - 1)) if step > 1 else np.inf
    factor = single(np.sqrt(limit / squares) if squares > limit else 1)
    for i in range(len(gradient)):
        gradient[i] *= factor
        # The small terms keep the averages for an idle weight from becoming subnormal.
        first[i] = single(0.9) * first[i] + single(0.1) * gradient[i] + single(1e-20)
        second[i] = single(0.99) * second[i] + single(0.01) * gradient[i] ** 2 + single(1e-12)
        gradient[i] = scale * wiring.rates[i] * first[i] / np.sqrt(second[i])
    for block in range(len(wiring.blocks)):
        for row in range(HEIGHT):
            at = (block * HEIGHT + row) * WIDTH
            some = weights[wiring.blocks[block, 0] + row, wiring.blocks[block, 1] :]
            moves, decays = gradient[at:], wiring.decays[at:]
            for j in range(wiring.block_width):
                some[j] -= moves[j] + single(rate) * decays[j] * some[j]
    for i in range(len(gradient)):
        gradient[i] = ZERO


@inlined
def _shrink_conditions(wiring: Wiring, weights: Singles, threshold: float) -> None:
    """The proximal step of a group penalty for each condition, which spares large groups."""
    conditions, first, last = wiring.projection
    for j in range(conditions):
        squares = 1e-30
        for unit in range(first, last):
            squares += weights[unit, j] ** 2
        factor = max(1 - threshold / (np.sqrt(squares) + squares / _LARGE_GROUP), 0.0)
        for unit in range(first, last):
            weights[unit, j] *= factor


@in_place
def _run(
    wiring: Wiring, weights: Singles, inputs: Singles, start: int, work: Singles, summaries: Singles
) -> None:
    """Take a batch of rows as far as the gradients of the outputs. `work` has three layers."""
    values, gradients, slopes = work[0], work[1], work[2]
    for unit in range(len(weights)):
        for i in range(BATCH):
            values[unit, i] = gradients[unit, i] = ZERO
    for j in range(len(inputs)):
        for i in range(BATCH):
            values[j, i] = inputs[j, unsigned(start + i)]
    _forward(wiring, weights, values, slopes)
    for head in range(len(wiring.heads)):
        target, first = wiring.heads[head, 0], wiring.heads[head, 1]
        if wiring.is_categorical:
            softmax(values, gradients, target, first, wiring.components, summaries[head])
        else:
            logistic_mixture(values, gradients, target, first, wiring.components, summaries[head])


@parallel(grain=1)
def train(
    start: int,
    stop: int,
    wiring: Wiring,
    members: Singles,
    moments: Singles,
    inputs: Singles,
    windows: Integers,
    steps: tuple[int, int, int],
    penalty: float,
) -> None:
    """Take some members from one step to another, of so many in all.

    Each cycles through the batches that start in its window (first row, count) of `inputs`. The
    learning rate falls linearly to 0, while the group penalty rises from 0.
    """
    size = members.shape[1]
    work = np.empty((3, size, BATCH), np.float32)
    by_row = np.zeros((BATCH, size | WIDTH), np.float32)
    summaries = np.empty((len(wiring.heads), SUMMARY_ROWS, BATCH), np.float32)
    for member in range(start, stop):
        weights = members[member]
        for step in range(steps[0], steps[1]):
            first = windows[member, 0] + step * BATCH % windows[member, 1]
            _run(wiring, weights, inputs, first, work, summaries)
            _backward(wiring, weights, work[1], work[2])
            _weight_gradients(wiring, work, by_row, moments[member, 0])
            done = step / steps[2]
            rate = min(1, (step + 1) / _WARM_UP) * (1 - done)
            _update(wiring, weights, moments[member], rate, step + 1)
            _shrink_conditions(wiring, weights, rate * penalty * min(1, 2 * done))


@parallel(grain=8)
def evaluate(
    start: int,
    stop: int,
    wiring: Wiring,
    weights: Singles,
    inputs: Singles,
    log_densities: Floats,
    quantiles: Floats,
) -> None:
    """Add up one member's log densities in some batches; and fill `quantiles`, unless empty."""
    work = np.empty((3, len(weights), BATCH), np.float32)
    summaries = np.empty((len(wiring.heads), SUMMARY_ROWS, BATCH), np.float32)
    for first in range(start * BATCH, stop * BATCH, BATCH):
        _run(wiring, weights, inputs, first, work, summaries)
        for head in range(len(summaries)):
            for i in range(BATCH):
                density = np.float64(summaries[head, DENSITY, i])
                log_densities[unsigned(first + i)] += summaries[head, PEAK, i] + log(density)
            for i in range(BATCH if len(quantiles) else 0):
                quantiles[head, first + i] = summaries[head, CDF, i]
