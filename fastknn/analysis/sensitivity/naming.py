"""The names of a model's inputs and outputs, and groups of inputs."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from fastknn.inputs.tables import Table


def name_columns(table: Table, letter: str, names: Any = None) -> tuple[Any, ...]:
    """The given names, or those of a SALib problem; else the table's own; else X1, X2, ..."""
    count = table.values.shape[1]
    if names is None:
        names = table.names or [f"{letter}{j + 1}" for j in range(count)]
    elif isinstance(names, Mapping):
        if "names" not in names:
            raise ValueError("names must be a list, or a SALib problem with the key 'names'")
        names = names["names"]
    chosen = (names,) if isinstance(names, str) else tuple(names)
    if len(chosen) != count:
        raise ValueError(
            f"there are {len(chosen)} names for the {count} columns of {table.argument}"
        )
    if table.names and chosen != table.names and set(chosen) == set(table.names):
        return table.names  # the same names in another order: the columns know best
    return chosen


def find_groups(groups: Any, names: tuple[Any, ...], problem: Any) -> dict[Any, tuple[int, ...]]:
    """The positions of each group's members. By default, the groups of a SALib problem."""
    if groups is None:
        groups = {}
        grouping = problem.get("groups") if isinstance(problem, Mapping) else None
        if grouping is not None and len(grouping):
            member_of = dict(zip(problem["names"], grouping, strict=True))
            for name in names:
                groups.setdefault(member_of[name], []).append(name)
    if isinstance(groups, Mapping):
        return {name: _positions(members, names) for name, members in groups.items()}
    lists = list(groups) if _is_list(groups) else [groups]
    if not all(_is_list(members) for members in lists):
        raise TypeError("groups must map names to lists of inputs, such as {'rates': ['a', 'b']}")
    found = [_positions(members, names) for members in lists]
    return {", ".join(str(names[j]) for j in positions): positions for positions in found}


def _positions(members: Any, names: tuple[Any, ...]) -> tuple[int, ...]:
    positions = set()
    for member in members if _is_list(members) else [members]:
        if names.count(member) > 1:
            raise ValueError(f"several inputs are named {member!r}: use positions in groups")
        if member in names:
            positions.add(names.index(member))
        elif isinstance(member, Integral) and 0 <= int(member) < len(names):
            positions.add(int(member))
        else:
            raise ValueError(f"groups has {member!r}, which is none of the inputs {list(names)}")
    if not positions:
        raise ValueError("groups has a group without inputs")
    return tuple(sorted(positions))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
