"""A command's result as text and as JSON."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.text import printable


class Report(NamedTuple):
    fields: dict[str, Any]  # for JSON
    lines: list[str]
    notes: list[str]
    draw: Callable[[Any], Any]  # on a matplotlib figure


def as_text(report: Report) -> str:
    lines = [*report.lines, *(f"note: {note}" for note in report.notes)]
    return "\n".join(map(printable, lines))


def ranked_lines(values: dict[str, float]) -> list[str]:
    """The largest first, and NaN last."""
    width = max(map(len, values))
    ranked = sorted(values, key=lambda name: (math.isnan(values[name]), -values[name]))
    return [f"{name:{width}}  {values[name]:9.6f}" for name in ranked]


def as_json(report: Report) -> str:
    return json.dumps(_plain(report.fields | {"notes": report.notes}), allow_nan=False)


def _plain(item: Any) -> Any:
    """JSON has no numbers that are not finite: NaN becomes null, and an infinity text."""
    if isinstance(item, np.ndarray | np.generic):
        item = item.tolist()
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    if isinstance(item, float) and not math.isfinite(item):
        return None if math.isnan(item) else str(item)
    return item
