"""Exports of Qualtrics, SurveyMonkey and REDCap: their rows of headings, and their own columns."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from pythae_bf.api import Notice, Reader, advise, counted, quoted
from pythae_bf.io import IDENTIFIER, DataOptions, Preamble, Record, Table, clean

_TITLE_ROWS = 10
_QUESTION = "question"
_NUMBER, _JUDGED_CELLS = re.compile(r"[-+.,\deE]+"), 50
_IMPORT_ID = re.compile(r"""\{["']ImportId["']: ?["']([^"']*)""")
# Names are compared in lower case and without signs, since R and SPSS change those.
_ONLY_QUALTRICS = re.compile(
    "responseid|recordeddate|durationinseconds|distributionchannel|userlanguage|responseset|"
    "recipientlastname|external(data)?reference"
)
_QUALTRICS = re.compile(
    rf"{_ONLY_QUALTRICS.pattern}|(start|end)date|status|responsetype|ipaddress|progress|finished|"
    "recipient(firstname|email)|location(latitude|longitude|accuracy)|qrecaptcha.*|qrelevantid.*|"
    "q(totalduration|duplicaterespondent|ballotboxstuffing|datapolicyviolations|url|language)|"
    r"q(straightlining|unanswered|ambiguoustext).*"
)
_QUALTRICS_DETAIL = re.compile(
    r"[_ .](first.?click|last.?click|page.?submit|click.?count)$|(?-i:_DO(_|$))|^DO-(Q|BL|BR)-|"
    r"^timing ?- ?.*(click|submit)|- display order",
    re.IGNORECASE,
)
_SURVEYMONKEY = re.compile(
    r"(respondent|collector)id|(start|end)date|date(created|modified)|ipaddress|emailaddress|"
    r"(first|last)name|custom(data)?\d*"
)
_NO_SUBHEADING = ("", "Response", "Open-Ended Response")
_REDCAP = re.compile(
    "redcap(eventname|dataaccessgroup|surveyidentifier)|(redcap)?repeat(instrument|instance)"
)
_REDCAP_LABELS = re.compile(r"eventname|dataaccessgroup|survey(identifier|timestamp)\d*")
_REDCAP_STATUS = re.compile(r".+[_ ]complete|complete\?([_.]\d+)?", re.IGNORECASE)
_FORM_STATES = {"0", "1", "2", "Incomplete", "Unverified", "Complete"}


class Surveys(Reader):
    """Exports of Qualtrics, SurveyMonkey and REDCap, in any format."""

    name = "surveys"

    def find_preamble(self, head: Sequence[Record], source: str) -> Preamble | None:
        return _find_headings(head)

    def interpret(self, table: Table, options: DataOptions) -> Table:
        if not table.is_matrix:
            _mark_tool_columns(table)
        return table


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _own(tool: str) -> str:
    return f"{tool} metadata, not a question"


def _find_headings(head: Sequence[Record]) -> Preamble | None:
    """The rows of headings of a survey tool, if the first rows of a file hold them."""
    for at, record in enumerate(head[:_TITLE_ROWS]):
        # No row of headings is all numbers, and a wide table's rows are slow to look through.
        are_numbers = all(map(_NUMBER.fullmatch, record.cells[1:_JUDGED_CELLS]))
        if len(record.cells) > 3 and not are_numbers:
            rows = [[*map(clean, row.cells)] for row in head[at : at + 3]]
            rows += [[]] * (3 - len(rows))
            rows = [(row + [""] * len(rows[0]))[: len(rows[0])] for row in rows]
            if found := _qualtrics(*rows) or _surveymonkey(*rows):
                tool, size, names, labels, own = found
                finish = partial(_finish, tool, size, labels, own)
                return Preamble(at, at + size, record._replace(cells=names), finish)
    return None


_Headings = tuple[str, int, list[str], list[str], dict[int, str]]
"""The tool, the number of rows, each column's name and label, and the columns to set aside."""


def _qualtrics(names: list[str], texts: list[str], third: list[str]) -> _Headings | None:
    """A row of names, a row of questions, and in text files a row of internal identifiers."""
    size, found = 3, [*map(_IMPORT_ID.match, third)]
    if any(map(_IMPORT_ID.match, texts)):
        size, found, texts = 2, [*map(_IMPORT_ID.match, texts)], names
    own = {}
    if names[:2] == ["V1", "V2"] and _plain(texts[0]) == "responseid":  # the legacy format
        own = {j: _own("Qualtrics") for j, n in enumerate(names[:10]) if n == f"V{j + 1}"}
        names = [texts[j] if j in own else name for j, name in enumerate(names)]
    if not any(found):
        size = 2
        filled = [t for n, t in zip(names, texts, strict=True) if _QUALTRICS.fullmatch(_plain(n))]
        if not _are_qualtrics(names) or not filled[0] or re.search(r"\d", "".join(filled[:6])):
            return None
    for j, match in enumerate(found):
        # These stay the same in every language.
        key = match[1] if match else ""
        if _plain(key) in ("recordid", "responseid"):
            own[j] = IDENTIFIER
        elif (
            _QUALTRICS.fullmatch(_plain(key))
            or key == "duration"
            or key.startswith("SC_")
            or _QUALTRICS_DETAIL.search(key)
        ):
            own[j] = _own("Qualtrics")
        elif "QID" in key:
            own[j] = _QUESTION
    return "Qualtrics", size, names, texts, own


def _are_qualtrics(names: Sequence[str]) -> bool:
    """Any project has a Status and a Progress, so some of the rarer names are needed too."""
    own = [name for name in map(_plain, names) if _QUALTRICS.fullmatch(name)]
    rare = sum(bool(_ONLY_QUALTRICS.fullmatch(name)) for name in own)
    return (rare >= 2 and len(own) >= 4) or {"startdate", "enddate", "responseid"} <= set(own)


def _surveymonkey(questions: list[str], parts: list[str], first: list[str]) -> _Headings | None:
    """A question stands above the first of its columns, and below it stands each one's part."""
    leading = next((j for j, part in enumerate(parts) if part), 0)
    is_named = (
        _are_monkeys(questions)
        and any(parts)
        and not any(
            part
            for name, part in zip(questions, parts, strict=True)
            if _plain(name) == "respondentid"
        )
    )
    in_any_language = (
        leading >= 4
        and all(re.fullmatch(r"\d{8,}", cell) for cell in first[:2])
        and all(re.match(r"\d+[-/.]\d+[-/.]\d+", cell) for cell in first[2:4])
    )
    if not (is_named or (in_any_language and all(questions[:leading]))):
        return None
    names, labels, question = [], [], ""
    for j, (own, part) in enumerate(zip(questions, parts, strict=True)):
        question = own or (question if part else "")
        label = question if part in _NO_SUBHEADING else f"{question} - {part}"
        alone = own and (j + 1 == len(parts) or questions[j + 1] or not parts[j + 1])
        names.append(question if alone else label)
        labels.append(label)
    aside = dict.fromkeys(range(leading if in_any_language else 0), _own("SurveyMonkey"))
    return "SurveyMonkey", 2, names, labels, aside | ({} if is_named else {0: IDENTIFIER})


def _are_monkeys(names: Sequence[str]) -> bool:
    return {"respondentid", "collectorid"} <= {*map(_plain, names)}


def _finish(
    tool: str, size: int, labels: list[str], own: dict[int, str], table: Table, _: list[Record]
) -> None:
    table.aside |= {table.names[j]: why for j, why in own.items() if why != _QUESTION}
    table.questions = {table.names[j] for j, why in own.items() if why == _QUESTION}
    pairs = zip(table.names, labels, strict=False)
    table.feature_labels |= {name: label for name, label in pairs if label and label != name}
    table.steps.append(f"This is an export from {tool}, with {size} rows of headings.")


def _mark_tool_columns(table: Table) -> None:
    """Set aside what a survey tool records by itself, in whichever format its export came."""
    names = table.names
    if _are_qualtrics(names):
        for name in (name for name in names if name not in table.questions):
            if _plain(name) == "responseid":
                table.aside[name] = IDENTIFIER
            elif (
                _QUALTRICS.fullmatch(_plain(name))
                or _is_score(table, name)
                or any(
                    _QUALTRICS_DETAIL.search(text)
                    for text in (name, table.feature_labels.get(name, ""))
                )
            ):
                table.aside[name] = _own("Qualtrics")
        _warn_of_previews(table)
    elif _are_monkeys(names):
        own = (name for name in names if _SURVEYMONKEY.fullmatch(_plain(name)))
        table.aside |= {
            name: IDENTIFIER if _plain(name) == "respondentid" else _own("SurveyMonkey")
            for name in own
        }
    else:
        _mark_redcap(table)


def _is_score(table: Table, name: str) -> bool:
    """Qualtrics numbers its scores from SC0. A user's items SC1, SC2, ... have a scale's values."""
    if not re.fullmatch(r"SC\d+", name) or name not in table.numeric or name in table.errors:
        return False
    return name == "SC0" or not table.column(name).dropna().isin([*range(11), -99]).all()


def _warn_of_previews(table: Table) -> None:
    if "Status" in table:
        trials = table.as_labels("Status").isin(
            ["1", "2", "8", "Survey Preview", "Survey Test", "Spam"]
        )
        if trials.any():
            table.warnings.append(
                f"{table.locations.cell(int(np.argmax(trials)), 'Status')}: Qualtrics marks "
                f"{counted(int(trials.sum()), 'row')} as previews, tests or spam. They were read "
                "as responses; delete any that are not real responses."
            )


def _mark_redcap(table: Table) -> None:
    names = table.names
    states = [
        name
        for name in filter(_REDCAP_STATUS.fullmatch, names)
        if set(table.as_labels(name).cat.categories) <= _FORM_STATES
    ]
    # Every form ends in its state, and the first field of a project names the record.
    by_shape = states and (
        _plain(names[0]) == "recordid"
        or states[0].startswith("Complete?")
        or any("___" in name for name in names)
        or (_plain(names[0]).endswith("id") and states[-1] == names[-1] and _has_a_2(table, states))
    )
    if not (by_shape or any(_REDCAP.fullmatch(_plain(name)) for name in names)):
        return
    own = [
        name
        for name in names
        if _REDCAP.fullmatch(key := _plain(name)) or _REDCAP_LABELS.fullmatch(key)
    ]
    stamps = [name for name in names if name.lower().endswith("_timestamp")]
    table.aside |= dict.fromkeys([*own, *states, *stamps], _own("REDCap"))
    table.steps.append("This is an export from REDCap.")
    # A report may leave the record's name out.
    if names[0] not in table.aside and (names[1:2] == own[:1] or _plain(names[0]).endswith("id")):
        table.aside[names[0]] = IDENTIFIER
        if table.as_labels(names[0]).duplicated().any():
            finding = f"A record has a row for each event or form, so {quoted(names[0])} repeats."
            advice = advise("To keep each record's rows together, pass {}.", group=names[0])
            table.steps.append(Notice(finding, advice, code="repeated_ids", columns=names[:1]))


def _has_a_2(table: Table, states: list[str]) -> bool:
    """Whether a form is Complete, as most are. A flag of one's own would be 0 or 1."""
    return any((table.as_labels(name) == "2").mean() > 0.25 for name in states)
