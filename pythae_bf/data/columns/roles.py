"""What the user asked each column to be."""

from dataclasses import dataclass
from typing import Any

from pythae_bf._utils.messages import suggest
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import find_columns
from pythae_bf.io.table import Table


@dataclass(frozen=True)
class Roles:
    """The options that name columns, with each name or pattern resolved against the data."""

    columns: list[str]
    exclude: list[str]
    include: list[str]
    categorical: list[str]
    annotations: list[str]
    conditions: list[str]
    factors: list[str]
    group: list[str]
    weights: list[str]
    id: list[str]
    log: list[str]
    labels: list[str]
    types: dict[str, str]

    @classmethod
    def of(cls, table: Table, options: DataOptions, *, strict: bool) -> "Roles":
        """Unless `strict`, a name that the data lacks is passed over."""
        known = dict.fromkeys([*table.names, *table.metadata])
        resolved: dict[str, Any] = {}
        for role in cls.__dataclass_fields__:
            given = getattr(options, role)
            wanted = (
                [given]
                if isinstance(given, str)
                else given
                if isinstance(given, list | dict)
                else []
            )
            found: dict[str, Any] = {}
            for name in wanted:
                matches = find_columns(name, known)
                found |= dict.fromkeys(matches, given[name] if role == "types" else None)
                if strict and not matches:
                    raise DataError(
                        f"data.{role}: {table.source} has no column {name!r}. "
                        + suggest(name, known)
                    )
            resolved[role] = found if role == "types" else list(found)
            if isinstance(given, str) and len(resolved[role]) > 1:
                raise DataError(f"data.{role}: expected one column, but {given!r} matches several.")
        return cls(**resolved)

    def reasons(self) -> dict[str, str]:
        """Why each column that has a role is no feature."""
        return {
            **dict.fromkeys(self.exclude, "excluded"),
            **dict.fromkeys(self.annotations, "annotation"),
            **dict.fromkeys(self.id, "identifier"),
            **dict.fromkeys(self.group, "group for the split"),
            **dict.fromkeys(self.weights, "sampling weight"),
            **dict.fromkeys(self.factors, "true factor"),
            **dict.fromkeys(self.labels, "label"),
            **dict.fromkeys(self.conditions, "condition"),
        }
