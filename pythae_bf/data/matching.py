"""Finding a stored schema's columns in new data."""

from collections import Counter

from pythae_bf._utils.messages import counted, did_you_mean, listed, quoted
from pythae_bf.data.features import Features, refuse_faults
from pythae_bf.data.raw import Raw
from pythae_bf.data.schema import Schema
from pythae_bf.errors import DataError

_MOST_NAMED = 30


def match_columns(raw: Raw, schema: Schema) -> dict[str, str]:
    """The column of `raw` for each column that the schema needs, conditions included."""
    sources = (schema.indicators.get(name, (name,))[0] for name in schema.columns)
    features = list(dict.fromkeys(sources))
    needed = [*features, *(coding.name for coding in schema.conditions)]
    if features and not raw.named and schema.unnamed_width != len(raw.names):
        if len(raw.names) != len(needed):
            raise DataError(
                f"{raw.source} has {counted(len(raw.names), 'column')} and no names, and the model "
                f"takes {len(needed):,}: {listed(needed)}. Give just those, in that order, or "
                "name the columns."
            )
        raw.steps.append("The columns have no names, so they were matched by position.")
        return dict(zip(needed, raw.names, strict=True))
    if schema.unnamed_width == len(raw.names) and not any(name in raw for name in needed):
        raw.warnings.append(
            f"The model's data had no column names, so those of {raw.source} were matched by "
            "position."
        )
        return {name: raw.names[int(name.removeprefix("x")) - 1] for name in needed}

    spare = set(raw.names).difference(needed)
    counts = Counter(name.casefold() for name in spare)
    by_case = {name.casefold(): name for name in spare if counts[name.casefold()] == 1}
    columns = {name: name if name in raw else by_case.pop(name.casefold(), "") for name in needed}
    if absent := [name for name, column in columns.items() if not column]:
        hint = did_you_mean(absent[0], sorted(spare)[:1000])
        raise DataError(
            f"{raw.source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(absent, _MOST_NAMED)}. Add or rename them; the cells may be empty. "
            f"{hint}".rstrip()
        )
    return columns


def stored_features(raw: Raw, schema: Schema, columns: dict[str, str]) -> Features:
    """The schema's features, once it is clear that `raw` can supply them."""
    numeric = [columns[name] for name in schema.columns if name not in schema.indicators]
    refuse_faults(raw, numeric)
    for column in numeric:
        if column not in raw.numeric:
            raise _words_for_numbers(raw, column)
    for name, levels in schema.levels.items():
        cells = raw.as_labels(columns[name])
        if unseen := [level for level in cells.cat.categories if level not in levels]:
            raw.labels[columns[name]] = cells.cat.remove_categories(unseen).array
            raw.warnings.append(
                f"{raw.source}, column {quoted(name)}: the model has not seen {listed(unseen)}, "
                "so those cells count as missing."
            )
    used = set(columns.values())
    dropped = {name: "not a feature of the model" for name in raw.names if name not in used}
    dropped |= {columns[coding.name]: "condition" for coding in schema.conditions}
    return Features([*schema.columns], schema.indicators, schema.levels, [*schema.logged], dropped)


def _words_for_numbers(raw: Raw, column: str) -> DataError:
    cells = raw.as_labels(column)
    row = int(cells.notna().to_numpy().argmax())
    return DataError(
        f"{raw.places.cell(row, column)}: the model takes a number, and this is "
        f"{quoted(cells[row])}. Fix the column, or pass --na-value for a word that "
        "stands for missing."
    )
