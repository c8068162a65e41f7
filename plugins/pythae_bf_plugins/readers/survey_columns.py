"""The columns that LimeSurvey, KoboToolbox, ODK and SoSci Survey add to the answers."""

import re
from typing import NamedTuple

from pythae_bf.api import Reader
from pythae_bf.io import CATEGORICAL, DataOptions, Table


class _Tool(NamedTuple):
    """Patterns for whole names, in lower case and without signs, since R and SPSS change those."""

    name: str
    rare: str
    """Two of these columns show that the export is this tool's."""
    usual: str
    """Its other columns, which any table might have."""


_TOTAL_TIME = "interviewtime|totaltime|gesamtzeit"
_TOOLS = [
    _Tool(
        "LimeSurvey",
        r"submitdate|lastpage|startlanguage|interviewtime|grouptime\d+|datesubmitted|"
        "datumabgeschickt|letzteseite|startsprache",
        "seed|startdate|datestamp|ipaddr|refurl|token|datestarted|datelastaction|ipaddress|"
        "referrerurl|zufallsgeneratorstartwert|datumgestartet|datumletzteaktivität",
    ),
    _Tool(
        "KoboToolbox or ODK",
        "submissiontime|validationstatus|submittedby|submissiondate|(meta)?instanceid|submitterid|"
        "attachments(present|expected)|formdefversion|rootuuid",
        "uuid|index|parentindex|submissionid|version|formversion|edits|duration|deviceid|"
        "subscriberid|simserial|simid|xformid|totalmedia|mediacount",
    ),
    _Tool(
        "SoSci Survey",
        "questnnr|timesum|maxpage|missrel|timersi|degtime",
        r"serial|time\d{3}|lastpage|finished|qviewer|missing|mailsent|degmiss|degrade",
    ),
]
_GPS = re.compile(r"(.*)[ _.:-](latitude|longitude|altitude|precision|accuracy)", re.IGNORECASE)
_OTHER = re.compile(r"-oth-|others?|sonstiges?|autre|otros?", re.IGNORECASE)
_MOST_OPTIONS = 30


class SurveyColumns(Reader):
    """Sets aside the metadata of survey tools, such as timers and GPS readings, in any file
    format."""

    name = "survey_columns"

    def interpret(self, table: Table, options: DataOptions) -> Table:
        if table.is_matrix or table.features_in == "rows":
            return table
        # LimeSurvey can head a column with its code and its text: `lastpage. Last page`.
        keys = {name: re.sub(r"\. .*|[\W_]", "", name).lower() for name in table.names}
        for tool in _TOOLS:
            rare = [*filter(re.compile(tool.rare).fullmatch, keys.values())]
            is_lime = tool is _TOOLS[0]
            if len(rare) > 1 or (is_lime and _starts_as_limesurvey(table)):
                is_own = re.compile(f"{tool.rare}|{tool.usual}").fullmatch
                own = [name for name, key in keys.items() if is_own(key)]
                own += _limesurvey_columns(table, keys) if is_lime else []
                table.aside |= dict.fromkeys(own, f"{tool.name} metadata, not a question")
                table.steps.append(f"This is an export from {tool.name}.")
        table.aside |= dict.fromkeys(_gps_parts(table.names), "part of a GPS reading")
        for name in _choices_with_other(table):
            table.aside.setdefault(name, CATEGORICAL)
            table.errors.pop(name, None)
        return table


def _starts_as_limesurvey(table: Table) -> bool:
    """In any language, it writes a number, a date, a page, a language and a large random seed."""
    shapes = (
        r"\d+",
        r"\d{4}-\d\d-\d\d \d\d:.*",
        r"-?\d{1,3}",
        "[a-z]{2}(-[A-Za-z]+)?",
        r"\d{3,10}",
    )
    if len(table.names) <= len(shapes) or table.names[3] not in table.labels:
        return False
    first = table.take(table.column(table.names[0]).index[:200].to_numpy())
    levels = (first.as_labels(name).cat.categories for name in table.names)
    pairs = zip(shapes, levels, strict=False)
    return all(len(own) and own.str.fullmatch(shape).all() for shape, own in pairs)


def _limesurvey_columns(table: Table, keys: dict[str, str]) -> list[str]:
    """Its leading columns, and the timers of groups and questions, which follow the total time."""
    totals = [j for j, key in enumerate(keys.values()) if re.fullmatch(_TOTAL_TIME, key)]
    later = table.names[totals[-1] :] if totals else []
    timers = [name for name in later if re.search("time|zeit", name, re.IGNORECASE)]
    return [*table.names[1:5] * _starts_as_limesurvey(table), *timers]


def _gps_parts(names: list[str]) -> list[str]:
    """A device's reading has an accuracy, which the coordinates of a site do not."""
    readings: dict[str, dict[str, str]] = {}
    for found in filter(None, map(_GPS.fullmatch, names)):
        readings.setdefault(found[1], {})[found[2].lower()] = found.string
    return [
        name
        for parts in readings.values()
        if {"latitude", "longitude"} <= parts.keys() and parts.keys() & {"precision", "accuracy"}
        for name in parts.values()
    ]


def _choices_with_other(table: Table) -> list[str]:
    """The columns whose codes stand beside the option Other, which no scale has."""
    return [
        name
        for name, cells in table.labels.items()
        if len(cells.categories) <= _MOST_OPTIONS
        and any(map(_OTHER.fullmatch, cells.categories))
        and (
            "-oth-" in cells.categories
            or (name in table.errors and sum(not c.isdecimal() for c in cells.categories) == 1)
        )
    ]
