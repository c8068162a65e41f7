"""The types that the user gave to columns, and whether their values bear them out."""

import numpy as np

from pythae_bf._utils.messages import listed, quoted
from pythae_bf.api.columns import MOST_LEVELS
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.io.table import Table
from pythae_bf.notices import advise


def check_declared(table: Table, types: dict[str, str], names: list[str]) -> None:
    """Raise for the first cell of the numeric columns `names` that its type does not allow."""
    typed = [name for name in names if types.get(name, "continuous") != "continuous"]
    for part, block in table.blocks(typed):
        for name, cells in zip(typed[part], block.T, strict=True):
            kind, known = types[name], ~np.isnan(cells)
            if kind == "count":
                bad, rule = (
                    known & ((cells < 0) | (cells % 1 != 0)),
                    "holds only whole numbers of 0 or more",
                )
            else:
                most = 2 if kind == "binary" else MOST_LEVELS
                values, counts = np.unique(cells[known], return_counts=True)
                bad = np.isin(cells, values[np.argsort(-counts, kind="stable")[most:]])
                rule = f"has at most {most} different values, and this one has {len(values):,}"
            if bad.any():
                row = int(bad.argmax())
                value = f"{cells[row]:g}"
                raise DataError(
                    f"{table.locations.cell(row, name)}: found {value}, but a column of the type "
                    f"{kind} {rule}.",
                    advise("If it marks a missing value, pass {}.", na_values=[str(value)]),
                    advise("Or pass {}.", types={name: "continuous"}),
                )


def require_used(table: Table, options: DataOptions, dropped: dict[str, str]) -> None:
    """Raise for an entry of `data.types` that reaches no feature."""
    known = dict.fromkeys(table.names)
    for wanted, kind in options.types.items():
        names = find_columns(wanted, known)
        if all(name in dropped for name in names):
            why = dropped[names[0]] if names else "an annotation"
            if kind == "binary" and why == "categorical":
                raise DataError(
                    f"data.types: a binary column has two different values, and {quoted(names[0])} "
                    f"has {len(words := table.as_labels(names[0]).cat.categories):,}: "
                    f"{listed([*words], 5)}.",
                    advise("If one of them marks a missing value, pass it to {}.", na_values=None),
                    advise("Or pass {}.", types={names[0]: "categorical"}),
                )
            order = advise("If it holds ordered answers, give their order with {}.", levels=None)
            raise DataError(
                f"data.types: the type {kind} applies only to features, and "
                f"{listed(names or [wanted], 3)} is set aside as {quoted(why)}.",
                advise("Leave the type out, or make it a feature with {}.", include=None),
                *[order] * (why == "categorical"),
            )
