"""Finding a stored schema's columns in new data."""

import re
from collections import Counter

from pythae_bf._utils.messages import counted, did_you_mean, listed, quoted
from pythae_bf.data.columns.features import Features, raise_parse_errors
from pythae_bf.data.schema import Schema
from pythae_bf.errors import DataError
from pythae_bf.io.table import Table
from pythae_bf.notices import Notice, advise

_MOST_NAMED = 30


class MissingColumnsError(DataError):
    absent: list[str]


def match_columns(table: Table, schema: Schema) -> dict[str, str]:
    """The column of `table` for each column that the schema needs, conditions included."""
    sources = (schema.indicators.get(name, (name,))[0] for name in schema.columns)
    features = list(dict.fromkeys(sources))
    needed = [*features, *(coding.name for coding in schema.conditions)]
    if features and not table.named and schema.unnamed_width != len(table.names):
        if len(table.names) != len(needed):
            raise DataError(
                f"{table.source} has {counted(len(table.names), 'column')} and no names, and the "
                f"model takes {len(needed):,}: {listed(needed)}. Give just those, in that order, "
                "or name the columns."
            )
        table.steps.append("The columns have no names, so they were matched by position.")
        return dict(zip(needed, table.names, strict=True))
    if schema.unnamed_width == len(table.names) and not any(name in table for name in needed):
        table.warnings.append(
            f"The model's data had no column names, so those of {table.source} were matched by "
            "position."
        )
        return {name: table.names[int(name.removeprefix("x")) - 1] for name in needed}

    spare = set(table.names).difference(needed)
    counts = Counter(name.casefold() for name in spare)
    by_case = {name.casefold(): name for name in spare if counts[name.casefold()] == 1}
    columns = {name: name if name in table else by_case.pop(name.casefold(), "") for name in needed}
    if schema.format_version < 4:  # a second gene `a` was `a_2`, and is now `a-1`
        for name in (name for name in needed if not columns[name]):
            today = re.sub(r"_(\d+)$", lambda found: f"-{int(found[1]) - 1}", name)
            columns[name] = today if today in spare else ""
    if absent := [name for name, column in columns.items() if not column]:
        hint = did_you_mean(absent[0], sorted(spare)[:1000])
        error = MissingColumnsError(
            f"{table.source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(absent, _MOST_NAMED)}. Add or rename them; the cells may be empty. "
            f"{hint}".rstrip()
        )
        error.absent = absent
        raise error
    return columns


def stored_features(table: Table, schema: Schema, columns: dict[str, str]) -> Features:
    """The schema's features, once it is clear that `table` can supply them."""
    numeric = [columns[name] for name in schema.columns if name not in schema.indicators]
    raise_parse_errors(table, numeric)
    for column in numeric:
        if column not in table.numeric:
            raise _words_for_numbers(table, column)
    for name, levels in schema.levels.items():
        cells = table.as_labels(columns[name])
        if unseen := [level for level in cells.cat.categories if level not in levels]:
            table.labels[columns[name]] = cells.cat.remove_categories(unseen).array
            finding = (
                f"{table.source}, column {quoted(name)}: values that the model did not see in "
                "training count as missing"
            )
            cells = f": {listed(unseen)}."
            table.warnings.append(Notice(finding, code="unseen", columns=[name], cells=cells))
    used = set(columns.values())
    dropped = {name: "not a feature of the model" for name in table.names if name not in used}
    dropped |= {columns[coding.name]: "condition" for coding in schema.conditions}
    return Features(
        [*schema.columns], schema.indicators, schema.levels, [*schema.logged], dropped, schema.types
    )


def _words_for_numbers(table: Table, column: str) -> DataError:
    cells = table.as_labels(column)
    row = int(cells.notna().to_numpy().argmax())
    return DataError(
        f"{table.locations.cell(row, column)}: the model expects a number, and this is "
        f"{quoted(cells[row])}.",
        advise("Fix the column, or pass {} for a word that marks a missing value.", na_values=None),
        advise("Or list the answers that stand for 1, 2, 3 and so on with {}.", levels=None),
    )
