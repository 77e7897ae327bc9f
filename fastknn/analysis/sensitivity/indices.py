"""What `sensitivity` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.arguments import one_of
from fastknn.jit.compiling import Floats

KINDS = ("single", "total", "pairs", "interactions", "groups")
_ENDINGS = "", "_stderr", "_pvalue"
_MOST_PRINTED_PAIRS = 15
_HEADINGS = {
    "single": "input",
    "total": "total (a share)",
    "pairs": "pair",
    "interactions": "interaction",
    "groups": "group",
}


class Index(NamedTuple):
    label: str
    value: float
    stderr: float
    pvalue: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Sensitivity indices. It prints as a ranked table.

    Attributes
    ----------
    names : tuple
        Of the m inputs.
    output_names : tuple
    single : ndarray, shape (m,)
        I(Xi; Y).
    pairs : ndarray, shape (m, m)
        I(Xi, Xj; Y), with a NaN diagonal. None with ``order=1``, as are the interactions.
    interactions : ndarray, shape (m, m)
        I(Xi; Y) + I(Xj; Y) - I(Xi, Xj; Y): negative if the pair says more together than apart.
    groups : dict
        I(group; Y) for each named group.
    total : ndarray, shape (m,) or (m, outputs)
        exp(H(Y | all inputs but Xi) - H(Y)), from 0 to 1, for each output by itself. None without
        ``total=True``.
    single_stderr, total_stderr, pairs_stderr, interactions_stderr, groups_stderr
        Standard errors, in the same shapes. They say nothing of bias.
    single_pvalue, pairs_pvalue, interactions_pvalue, groups_pvalue
        Likewise, or None without `n_resamples`.
    method : str
    unit : str
    n : int
        The number of rows used.
    notes : tuple of str
        What was done about ties, missing values and the design.
    """

    names: tuple[Any, ...]
    single: Floats
    single_stderr: Floats
    single_pvalue: Floats | None
    pairs: Floats | None
    pairs_stderr: Floats | None
    pairs_pvalue: Floats | None
    interactions: Floats | None
    interactions_stderr: Floats | None
    interactions_pvalue: Floats | None
    groups: dict[Any, float]
    groups_stderr: dict[Any, float]
    groups_pvalue: dict[Any, float] | None
    method: str
    unit: str
    n: int
    notes: tuple[str, ...]
    total: Floats | None = None
    total_stderr: Floats | None = None
    output_names: tuple[Any, ...] = ()

    def ranked(self, kind: str = "single") -> list[Index]:
        """The indices of one kind, largest first; interactions by their size, whatever the sign.

        Parameters
        ----------
        kind : {"single", "total", "pairs", "interactions", "groups"}

        Returns
        -------
        list of (label, value, stderr, pvalue)
        """
        one_of(kind, "kind", KINDS)
        fields: Any = (getattr(self, kind + end, None) for end in _ENDINGS)
        values, errors, pvalues = fields
        places: dict[Any, Any] = {}
        if kind == "single" or (kind == "total" and np.ndim(values) == 1):
            places = dict(enumerate(self.names))
        elif kind == "total" and values is not None:
            cells = np.ndindex(values.shape)
            places = {(i, j): f"{self.names[i]} on {self.output_names[j]}" for i, j in cells}
        elif kind == "groups":
            places = {name: name for name in values}
        elif values is not None:
            pairs = zip(*np.triu_indices(len(self.names), 1), strict=True)
            places = {(i, j): f"{self.names[i]}, {self.names[j]}" for i, j in pairs}
        indices = [
            Index(
                str(label),
                float(values[at]),
                float(errors[at]),
                None if pvalues is None else float(pvalues[at]),
            )
            for at, label in places.items()
        ]
        return sorted(indices, key=lambda i: -(abs(i.value) if kind == "interactions" else i.value))

    def to_dataframe(self) -> Any:
        """A pandas DataFrame of all indices, ranked within each kind.

        Its columns are `kind`, `inputs`, `value`, `stderr` and, if there are p-values, `pvalue`.
        """
        import pandas

        rows = [(kind, *index) for kind in KINDS for index in self.ranked(kind)]
        frame = pandas.DataFrame(rows, columns=["kind", "inputs", "value", "stderr", "pvalue"])
        return frame.drop(columns="pvalue") if self.single_pvalue is None else frame

    def __repr__(self) -> str:
        tables = {kind: indices for kind in KINDS if (indices := self.ranked(kind))}
        labels = [_HEADINGS[kind] for kind in (*tables, "interactions")]
        labels += [index.label for table in tables.values() for index in table]
        width = max(map(len, labels))
        lines = [f"Sensitivity in {self.unit}, from {self.n} rows, by method {self.method!r}"]
        for kind, indices in tables.items():
            shown = indices[:_MOST_PRINTED_PAIRS] if kind in ("pairs", "interactions") else indices
            tested = shown[0].pvalue is not None
            lines += ["", f"{_HEADINGS[kind]:{width}}    index  stderr" + "  p-value" * tested]
            for label, value, stderr, pvalue in shown:
                line = f"{label:{width}}  {value:7.3f}  {stderr:6.3f}"
                lines.append(line if pvalue is None else f"{line}  {pvalue:7.4f}")
            if len(shown) < len(indices):
                lines.append(f"... and {len(indices) - len(shown)} more")
        return "\n".join(lines + [""] * bool(self.notes) + [f"Note: {n}" for n in self.notes])
