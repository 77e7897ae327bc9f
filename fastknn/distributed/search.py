"""Exact k-th distances in a sample that lies in parts.

Each part searches itself. That is final for a row whose cube stays inside the part's box. Every
other row asks just the parts that its cube reaches, and keeps the nearest of their answers.
"""

from typing import NamedTuple

import numpy as np

from fastknn.distributed.blocks import Sample
from fastknn.distributed.partition import partition
from fastknn.distributed.tasks import Later, each, fetch, keep, later
from fastknn.inputs.options import Options
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.arrays import ranges
from fastknn.rows.diagnosis import count_repeats
from fastknn.search.index import build_index, choose_metric, kth_distances, neighbors_among


class Part(NamedTuple):
    points: Floats
    numbers: Floats  # of the points' rows, if the sample has them in a last column
    radii: Floats  # too large where a cube crosses the border, until they are settled


class Outline(NamedTuple):
    size: int
    box: Floats  # the low and the high corner
    repeats: int


class _Question(NamedTuple):
    rows: Integers
    points: Floats
    radii: Floats


class _Answer(NamedTuple):
    """The k + 1 nearest of one part, because in its own part a row is the first of them."""

    rows: Integers  # among those at the border
    distances: Floats


def search_parts(sample: Sample, options: Options) -> tuple[list[Later], list[Outline]]:
    """Deal the sample in space, and let each part that has any rows search itself."""
    parts = keep(each(_search, partition(sample), d=sample.d, options=options))
    outlines = fetch(each(_outline, parts))
    filled = [i for i, outline in enumerate(outlines) if outline is not None]
    return [parts[i] for i in filled], [outlines[i] for i in filled]


def settle(parts: list[Later], outlines: list[Outline], options: Options) -> list[Later]:
    """The parts, with every radius as it is in the whole sample."""
    boxes, period = np.array([outline.box for outline in outlines]), options.period
    borders = keep([later(_border, p, box=box) for p, box in zip(parts, boxes, strict=True)])
    asking = np.array(fetch(each(_count_asking, borders, boxes=boxes, period=period)))
    answers: list[list[Later]] = [[] for _ in parts]
    largest = max(outline.size for outline in outlines)
    for part, box, sizes in zip(parts, boxes, asking.T, strict=True):
        # Questions share an index, in batches, since in many dimensions nearly every row has one.
        batches = sizes.cumsum() // largest
        for batch in np.unique(batches[sizes > 0]):
            askers = np.flatnonzero((batches == batch) & (sizes > 0))
            questions = each(_question, [borders[i] for i in askers], box=box, period=period)
            replies = later(_answer, part, *questions, options=options)
            for place, i in enumerate(askers):
                answers[i].append(replies[place])
    return [
        later(_merge, part, border, *replies, k=options.k)
        for part, border, replies in zip(parts, borders, answers, strict=True)
    ]


def _search(rows: Floats, d: int, options: Options) -> Part:
    x, numbered = np.ascontiguousarray(rows[:, :d]), rows.shape[1] > d
    numbers, radii = rows[:, d:].ravel(), np.full(len(x), np.inf)
    if len(x) > options.k:
        metric = choose_metric(x, options.p, options.period, 0)
        index = build_index(x, metric, options.k, numbered)
        x, radii = index.points[: index.size], kth_distances(index, options.k, metric)
        numbers = numbers[index.rows[: index.size]] if numbered else numbers
    return Part(x, numbers, radii)


def _outline(part: Part) -> Outline | None:
    x = part.points
    if not len(x):
        return None
    return Outline(len(x), np.array(ranges(x)), count_repeats(x))


def _border(part: Part, box: Floats) -> _Question:
    """The rows whose cubes leave the box."""
    rows = np.flatnonzero(_depths(part.points, box) < part.radii)
    return _Question(rows, part.points[rows], part.radii[rows])


def _count_asking(border: _Question, boxes: Floats, period: Floats) -> list[int]:
    return [len(_question(border, box, period).rows) for box in boxes]


def _question(border: _Question, box: Floats, period: Floats) -> _Question:
    """The rows at the border whose cubes reach a box."""
    rows = np.flatnonzero(_gaps(border.points, box, period) < border.radii)
    return _Question(rows, border.points[rows], border.radii[rows])


def _answer(part: Part, *questions: _Question, options: Options) -> list[_Answer]:
    """For each question, the rows to which this part has anything nearer than their radii."""
    x, queries = part.points, np.concatenate([question.points for question in questions])
    metric = choose_metric(x, options.p, options.period, 0)
    distances = neighbors_among(x, queries, min(options.k + 1, len(x)), metric, True)[0]
    answers, first = [], 0
    for rows, _, radii in questions:
        nearer = np.flatnonzero(distances[first : first + len(rows), 0] < radii)
        answers.append(_Answer(rows[nearer], distances[first + nearer]))
        first += len(rows)
    return answers


def _merge(part: Part, border: _Question, *answers: _Answer, k: int) -> Part:
    best = np.full((len(border.rows), k + 1), np.inf)
    for rows, distances in answers:
        best[rows] = np.sort(np.hstack([best[rows], distances]))[:, : k + 1]
    radii = part.radii.copy()
    radii[border.rows] = np.minimum(best[:, k], border.radii)
    return part._replace(radii=radii)


@kernel
def _gaps(x: Floats, box: Floats, period: Floats) -> Floats:
    """From each row to a box, in the maximum norm, which no other norm is below."""
    gaps = np.zeros(len(x))
    for axis in range(x.shape[1]):
        low, high, turn = box[0, axis], box[1, axis], period[axis] if len(period) else np.inf
        for i in range(len(x)):
            to_low, from_high = low - x[i, axis], x[i, axis] - high
            gaps[i] = max(gaps[i], min(max(to_low, from_high), turn + min(to_low, from_high)))
    return gaps


@kernel
def _depths(x: Floats, box: Floats) -> Floats:
    """From each row in a box to its nearest face."""
    depths = np.full(len(x), np.inf)
    for i in range(len(x)):
        for axis in range(x.shape[1]):
            depths[i] = min(depths[i], x[i, axis] - box[0, axis], box[1, axis] - x[i, axis])
    return depths
