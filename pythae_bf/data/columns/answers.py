"""Turning answers in words into the scores of ordinal items."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from pythae_bf._utils.messages import counted, first_few, listed, quoted, suggest
from pythae_bf.api.columns import MOST_LEVELS
from pythae_bf.data.columns import scales, types
from pythae_bf.data.columns.orders import (
    MOST_ANSWERS,
    SEVERAL,
    Item,
    Scores,
    distinct,
    find_orders,
    guess_order,
    sharing,
)
from pythae_bf.data.columns.roles import Roles
from pythae_bf.data.columns.scales import folded, parse_answer
from pythae_bf.data.schema import Schema
from pythae_bf.errors import DataError
from pythae_bf.io.options import DataOptions
from pythae_bf.io.patterns import by_column, find_columns, pattern_for
from pythae_bf.io.table import Table
from pythae_bf.io.text.cells import Missing, is_non_answer
from pythae_bf.notices import Notice, advise

_MANY = 5
"""So many columns with the same answers are a questionnaire's, whatever else the table holds."""
_MOST_NUMBERS = 2000
_MAYBE_THE_MIDDLE = re.compile("not sure|unsure|no opinion")

_ItemOf = Callable[[str, Scores], Item]


def score_answers(
    table: Table, inferred: dict[str, str], roles: Roles, options: DataOptions
) -> dict[str, Scores]:
    """Make numbers of the columns that hold ordered answers. Gives the scores of those in words."""
    item_of, taken = _item_maker(table, options), {*roles.reasons(), *roles.categorical}
    for wanted in options.levels:
        if not find_columns(wanted, known := dict.fromkeys(table.names)):
            raise DataError(
                f"data.levels: {table.source} has no column {wanted!r}. {suggest(wanted, known)}"
            )
    items, scored = _by_levels(table, options, item_of, taken, strict=True)
    if not options.as_is:
        inferred |= dict.fromkeys(nominal := _declared_nominal(table, roles), types.CATEGORICAL)
        taken |= nominal - {*scored}
        found = _candidates(table, inferred, roles, options, item_of, {*taken, *scored})
        asked = {name for name, kind in roles.types.items() if kind == "ordinal"}
        others = sum(name not in inferred and name not in table.errors for name in table.numeric)
        scored |= find_orders(table, found, asked, others + len(scored))
        left = [item for item in found if item.name not in scored]
        if not options.include_categorical:
            _refuse_unknown_orders(table, left, others + len(scored))
        _refuse_strays(table, left, scored)
        items += [item for item in found if item.name in scored]
    _store(table, inferred, items, scored)
    return {name: scores for name, scores in scored.items() if not _change_nothing(scores)}


def _declared_nominal(table: Table, roles: Roles) -> set[str]:
    """The coded columns that the file declares to have no order, and whose answers agree.

    SPSS calls a variable nominal until it is told otherwise. So the items of a scale stay items:
    their words are those of a known scale, or several columns share them.
    """
    chosen, worded, tops = {*roles.include, *roles.types}, {}, {}
    for name in (n for n in table.nominal if n in table.numeric and n not in table.aside):
        values = table.column(name).dropna().unique()
        words = [parse_answer(t) for t in table.codes.get(name, ()) if not is_non_answer(t)]
        is_scale = scales.known_scale(a.words for a in words) or any(a.marked for a in words)
        if words and not is_scale:
            worded[name] = tuple(answer.words for answer in words)
        elif not words and 2 < len(values) <= MOST_ANSWERS and 0 <= values.min() <= 2:
            tops[name] = values[values <= MOST_ANSWERS].max()  # 99 may be a code
    sharing_words, sharing_top = Counter(worded.values()), Counter(tops.values())
    nominal = {name for name, words in worded.items() if sharing_words[words] < _MANY}
    # It may be that nobody chose an item's highest answer.
    nominal |= {
        n for n, top in tops.items() if max(sharing_top[top], sharing_top[top + 1]) < SEVERAL
    }
    nominal -= chosen
    if nominal:
        names = [name for name in table.names if name in nominal]
        finding = (
            f"The file declares {listed(names)} as nominal, so the codes were read as categories."
        )
        advice = advise("If a column's codes have an order, pass {}.", types={names[0]: "ordinal"})
        table.steps.append(Notice(finding, advice, code="nominal", columns=names))
    return nominal


def _item_maker(table: Table, options: DataOptions) -> _ItemOf:
    own = by_column(options.missing_by_column, table.names)
    return lambda name, kept: Item.of(
        table, name, Missing([*options.missing_everywhere, *own.get(name, ())]), kept
    )


def _by_levels(
    table: Table, options: DataOptions, item_of: _ItemOf, taken: set[str], *, strict: bool
) -> tuple[list[Item], dict[str, Scores]]:
    """The columns that `data.levels` names. A pattern passes over those with other answers."""
    items, scored, known = {}, {}, dict.fromkeys(table.names)
    for wanted, levels in options.levels.items():
        scores = {folded(level): k + 1.0 for k, level in enumerate(levels)}
        found = [item_of(name, scores) for name in find_columns(wanted, known) if name not in taken]
        fitting = [
            item
            for item in found
            if 2 * sum(item.counts[key] for key in scores) > item.counts.total()
            and item.name not in table.aside
        ]
        for item in fitting if "*" in wanted and (fitting or not strict) else found:
            if stray := [key for key in item.counts if key not in scores]:
                raise _stray(table, item, stray[0], f"the levels {listed(levels)}")
            items[item.name], scored[item.name] = item, scores
    return [*items.values()], scored


def _candidates(
    table: Table,
    inferred: dict[str, str],
    roles: Roles,
    options: DataOptions,
    item_of: _ItemOf,
    taken: set[str],
) -> list[Item]:
    """The columns of labels that the user has not asked to have as categories."""
    items, chosen, included = [], set(roles.columns), set(roles.include)
    by_name = {part.strip() for text in options.columns for part in (text, *text.split(","))}
    for name, cells in table.labels.items():
        if name in taken or name in table.aside or (chosen and name not in chosen):
            continue
        declared, size = roles.types.get(name), len(cells.categories)
        if name in table.errors:
            is_wanted = size <= _MOST_NUMBERS
        else:
            is_wanted = declared == "ordinal" or not (
                declared in ("binary", "categorical")
                or name in included
                or (size <= 2 and (options.include_categorical or name in by_name))
            )
            is_worded = name not in table.numeric and size <= MOST_LEVELS
            is_wanted &= (is_worded or name in table.codes) and inferred.get(name) != types.DATE
        if is_wanted and (item := item_of(name, {})).counts:
            items.append(item)
    return items


def _refuse_strays(table: Table, left: list[Item], scored: dict[str, Scores]) -> None:
    """A slip in one item must not make it pass for a column of categories."""
    for scores in distinct(scored) if left else ():
        for item in left:
            stray = [key for key in item.counts if key not in scores]
            share = sum(item.counts[key] for key in stray) / item.counts.total()
            fitting = sum(key in scores and bool(a.words) for key, a in item.answers.items())
            if stray and (fitting > max(2, len(stray)) or (fitting > 1 and share < 0.02)):
                raise _stray(table, item, stray[0], "the answers of the other items")


def _stray(table: Table, item: Item, key: str, among: str) -> DataError:
    text = item.spelling[key]
    row = int(np.argmax(table.as_labels(item.name) == text))
    return DataError(
        f"{table.locations.cell(row, item.name)}: the answer {quoted(text)} is not among {among}.",
        advise("Correct it, or pass {} if it marks a missing value.", na_values=[text]),
        advise("Or give all of the column's answers to {}, lowest first.", levels=None),
    )


def _refuse_unknown_orders(table: Table, left: list[Item], features: int) -> None:
    notices, stop = [], False
    for group in sharing([item for item in left if len(item.counts) <= MOST_ANSWERS]):
        answers = {key for item in group for key in item.counts}
        cells, is_most = sum(item.counts.total() for item in group), len(group) >= features
        if len(group) < SEVERAL or not (1 if is_most else 2) < len(answers) <= cells / 4:
            continue
        words = {word for item in group for word in item.words}
        if len(words) < 2 and all(item.name in table.errors for item in group):
            continue  # numbers with one word among them, whose own message says more
        stop |= is_most or len(group) >= _MANY
        names = [item.name for item in group]
        columns = pattern_for(names, set(table.names) - set(names))
        spelling = {key: item.spelling[key] for item in group for key in item.counts}
        guess = [spelling[key] for key in guess_order(table, group)]
        notice = Notice(
            f"{table.source}: {counted(len(group), 'column')}, such as {quoted(names[0])}, share "
            "answers whose order is not known.",
            advise(
                "This order is a guess; correct it to run from the lowest to the highest, and pass "
                "it:\n  {}",
                levels={columns: guess},
            ),
            advise(
                "\nIf an answer means that the value is missing, pass it to {} instead.",
                na_values=None,
            ),
            advise("If they have no order, pass {} to model them.", types={columns: "categorical"}),
            advise("To keep them as annotations, pass {}.", categorical=[columns]),
            code="unknown_order",
            columns=names,
        )
        notices.append(notice)
    if stop:
        # Each further finding is put before its own advice.
        later = [
            one._replace(sentence=f"\n{notice.finding} " * (place == 0) + one.sentence)
            for notice in notices[1:]
            for place, one in enumerate(notice.advice)
        ]
        raise DataError(notices[0].finding, *notices[0].advice, *later)
    table.warnings += notices


def _store(
    table: Table, inferred: dict[str, str], items: list[Item], scored: dict[str, Scores]
) -> None:
    """Put the scores in place of the words, and say how they were given."""
    columns = {}
    alike: dict[tuple[tuple[str, float], ...], list[Item]] = {}
    for item in items:
        cells, scores = table.as_labels(item.name).cat, scored[item.name]
        values = [scores[k] if k in item.counts else np.nan for k in map(folded, cells.categories)]
        columns[item.name] = np.array([*values, np.nan])[cells.codes]
        inferred.pop(item.name, None)
        if not _change_nothing(scores):
            alike.setdefault(tuple(sorted(scores.items(), key=lambda p: p[1])), []).append(item)
    table.set_numbers(columns)
    for pairs, group in alike.items():
        names = listed([item.name for item in group], 3)
        spelling = {key: text for item in group for key, text in item.spelling.items()}
        scale = [f"{quoted(spelling.get(key, key))} = {score:g}" for key, score in pairs]
        table.steps.append(f"The answers in {names} were scored {first_few(scale, MOST_ANSWERS)}.")
        unsure = [
            text for i in group for text in i.declined if _MAYBE_THE_MIDDLE.match(folded(text))
        ]
        if unsure and len(pairs) in (4, 6):
            finding = f"{table.source}: {quoted(unsure[0])} counts as missing in {names}."
            advice = advise(
                "If it is the midpoint of the scale, list all answers in order with {}.",
                levels=None,
            )
            table.warnings.append(Notice(finding, advice, code="declined"))
    if declined := sorted({text for item in items for text in item.declined}):
        table.steps.append(f"These answers count as missing: {listed(declined)}.")


def _change_nothing(scores: Scores) -> bool:
    """Whether each answer is the bare number that it scores."""
    return all(parse_answer(key)[:2] == (score, "") for key, score in scores.items())


def score_like(
    table: Table,
    inferred: dict[str, str],
    schema: Schema,
    columns: dict[str, str],
    options: DataOptions,
) -> None:
    """Score the answers in new data as those of the model's own data were."""
    features = {columns[name]: name for name in schema.columns if name not in schema.indicators}
    item_of, others = _item_maker(table, options), set(table.names).difference(features)
    items, scored = _by_levels(table, options, item_of, others, strict=False)
    for column, scores in scored.items():  # other words for the scale that the model knows
        ladder = sorted(set(schema.answers.get(features[column], {}).values()))
        if len(ladder) == len(scores):
            scored[column] = dict(zip(scores, ladder, strict=True))
    as_numbers, scales_known = [], distinct(schema.answers)
    for column, name in features.items():
        stored = schema.answers.get(name, {})
        is_words = column in table.errors or column not in table.numeric
        if column in scored or not (stored or (is_words and column in table.labels)):
            continue
        item = item_of(column, stored)
        if not stored:
            # The words at the ends of this item's scale may be absent from the training rows.
            ends = [s for s in scales_known if item.counts.keys() <= s.keys() and not _are_words(s)]
            is_plain = (
                all(a.marked or not a.words for a in item.answers.values()) and not item.words
            )
            if len(ends) != 1 and not is_plain:
                continue
            stored = item.numbers if is_plain else ends[0]
        scored[column] = {key: _stored_score(table, item, key, stored) for key in item.counts}
        items.append(item)
        if item.counts and item.is_bare and _are_words(stored):
            as_numbers.append(column)
    _store(table, inferred, items, scored)
    if as_numbers:
        example = schema.answers[features[as_numbers[0]]]
        finding = (
            f"{table.source} has numbers in {listed(as_numbers, 3)}, where the model was trained "
            f"on words: {', '.join(f'{key!r} = {score:g}' for key, score in example.items())}."
        )
        advice = advise(
            "If the numbers stand for other answers, list the answers in the order of their "
            "numbers with {}.",
            levels=None,
        )
        table.warnings.append(Notice(finding, advice, code="scored", columns=as_numbers))


def _are_words(scores: Scores) -> bool:
    return all(parse_answer(key).score is None for key in scores)


def _stored_score(table: Table, item: Item, key: str, stored: Scores) -> float:
    score = stored.get(key, item.answers[key].score)
    score = scales.same_rung(key, stored) if score is None else score
    # An end of the scale may be absent from the training rows.
    if score is None or not min(stored.values()) - 1 <= score <= max(stored.values()) + 1:
        raise _stray(table, item, key, f"those that the model knows, {listed([*stored])}")
    return score
