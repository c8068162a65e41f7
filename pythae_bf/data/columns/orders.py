"""Finding the order of a column's answers: from the file's codes, their numbers or their words."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtrc

from pythae_bf._utils.messages import listed
from pythae_bf.data.columns import scales, types
from pythae_bf.data.columns.scales import Answer, folded, parse_answer
from pythae_bf.io.table import Table
from pythae_bf.io.text.cells import Missing, is_non_answer
from pythae_bf.notices import Notice, advise

Scores = dict[str, float]
"""The score of each answer, as `folded` spells it."""

SEVERAL = 3
"""Columns that share their answers. Fewer may well be categories, such as two parents' jobs."""
MOST_ANSWERS = 15
_BY_CHANCE = 0.001
_SAMPLED_ROWS, _SAMPLED_ITEMS = 2000, 30
_ANSWER_CODE = re.compile(r"(ao|a|l|answer ?|option ?|opt)\d{1,3}")
_UNANSWERED = "-99"
"""What Qualtrics writes, among words too, for a question that was seen and left."""


@dataclass
class Item:
    """A column that may hold answers. Each is keyed as `folded` spells it."""

    name: str
    codes: Scores
    """What the file says of their order."""
    counts: Counter[str] = field(default_factory=Counter)
    answers: dict[str, Answer] = field(default_factory=dict)
    spelling: dict[str, str] = field(default_factory=dict)
    declined: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: Table, name: str, missing: Missing, kept: Collection[str] = ()) -> "Item":
        """Without the cells that stand for missing. What is `kept` does so only if named."""
        codes, given = table.codes.get(name, {}), table.as_labels(name).value_counts(sort=False)
        has_words = any(parse_answer(text).words for text in given.index)

        def is_gap(text: str) -> bool:
            number = codes.get(text) if name in table.numeric else None
            if missing.label(text) is None or {number, parse_answer(text).score} & {*missing.codes}:
                return True
            # Among numbers, a dash or a question mark is a gap too.
            return name in table.errors and missing.as_number(text) and folded(text) not in kept

        def is_declined(text: str) -> bool:
            refuses = is_non_answer(text) or is_non_answer(parse_answer(text).words)
            return folded(text) not in kept and (refuses or (has_words and text == _UNANSWERED))

        item = cls(
            name, {folded(k): v for k, v in codes.items() if not (is_gap(k) or is_declined(k))}
        )
        for text, count in given[given > 0].items():
            if is_gap(text):
                continue
            if is_declined(text):
                item.declined.append(text)
            else:
                item.counts[key := folded(text)] += count
                item.answers[key], item.spelling[key] = parse_answer(text), text
        return item

    @property
    def words(self) -> set[str]:
        """The answers that come without a number."""
        return {key for key, answer in self.answers.items() if answer.score is None}

    @property
    def numbers(self) -> Scores:
        """The answers that come with one."""
        return {key: one.score for key, one in self.answers.items() if one.score is not None}

    @property
    def is_bare(self) -> bool:
        """Whether it holds numbers alone."""
        return not any(answer.words for answer in self.answers.values())


def sharing(items: Sequence[Item]) -> list[list[Item]]:
    """Groups of columns, most of whose answers are those of the group."""
    groups: list[tuple[set[str], list[Item]]] = []
    for item in sorted(items, key=lambda item: -len(item.counts)):
        own = set(item.counts)
        worded = {key for key in own if item.answers[key].words}
        for answers, members in groups:
            # Scales with different words at their ends have their numbers in common.
            if 2 * len(own & answers) > len(own) and (not worded or worded & answers):
                answers |= own
                members.append(item)
                break
        else:
            groups.append((own, [item]))
    places = {item.name: k for k, item in enumerate(items)}
    return [sorted(members, key=lambda item: places[item.name]) for _, members in groups]


def find_orders(
    table: Table, items: list[Item], wanted: set[str], others: int
) -> dict[str, Scores]:
    """The scores of those `items` that are ordered, in a table with so many `others` features.

    A column that is `wanted` as an item need not have others like it.
    """
    scored: dict[str, Scores] = {}
    lone: dict[str, Scores] = {}
    ranked = {name for name in table.ranked if not types.is_id_name(name)}
    for rule in (_by_codes, _by_answer_codes, _by_numbers, _by_words):
        left = [item for item in items if item.name not in scored]
        sure, doubtful = rule(table, left, wanted | ranked)
        scored, lone = scored | sure, doubtful | lone
    # In some inventories each item has answers of its own, as a region or a diagnosis has.
    lone = {name: scores for name, scores in lone.items() if name not in scored}
    if len(lone) >= SEVERAL and len(lone) > others + len(scored):
        finding = f"{table.source}: the answers in {listed([*lone], 4)} were taken to be ordered."
        advice = advise("If a column's answers have no order, pass it to {}.", categorical=None)
        table.warnings.append(Notice(finding, advice, code="ordered", columns=lone))
        scored |= lone
    return scored | _reordered(table, scored)


def _reordered(table: Table, scored: dict[str, Scores]) -> dict[str, Scores]:
    """New scores for the items whose numbers are not in the order of their words."""
    mended: dict[str, Scores] = {}
    for scores in distinct(scored):
        if (better := scales.in_order_of_words(scores)) is not None:
            names = [name for name in scored if scored[name] == scores]
            mended |= dict.fromkeys(names, better)
            finding = (
                f"{table.source}: in {listed(names, 3)}, the numbers of the answers disagree with "
                "the order of their words, so the answers were ordered by their words: "
                f"{listed([*better], 11)}."
            )
            advice = advise("To give another order, pass {}.", levels=None)
            table.warnings.append(Notice(finding, advice, code="reordered", columns=names))
    return mended


_Found = tuple[dict[str, Scores], dict[str, Scores]]
"""The columns that are items, and those that are if most of the table is like them."""


def _by_codes(table: Table, items: list[Item], wanted: set[str]) -> _Found:
    """Value labels, and ordered categories."""
    own = {item.name: item.codes for item in items if item.codes and item.name in table.numeric}
    orders = {tuple(item.codes): None for item in items if item.codes}
    for item in items:
        has_numbers = all(
            a.score is not None and (a.marked or not a.words) for a in item.answers.values()
        )
        if item.codes and item.name not in own and not has_numbers:
            # pandas keeps only the categories that a column has, and another may have more.
            fuller = (o for o in orders if [key for key in o if key in item.codes] == [*item.codes])
            fullest = max(fuller, key=len)
            own[item.name] = {key: k + 1.0 for k, key in enumerate(fullest)}
    alike = Counter(tuple(scores) for scores in own.values())
    sure = {}
    for name, scores in own.items():
        scale = scales.known_scale(parse_answer(key).words for key in scores)
        is_bare = not any(parse_answer(key).words for key in scores)
        if (
            name in wanted
            or alike[tuple(scores)] >= SEVERAL
            or is_bare
            or (scale and scale[0].alone)
        ):
            sure[name] = scores
    return sure, own


def _by_answer_codes(table: Table, items: list[Item], wanted: set[str]) -> _Found:
    """Codes such as AO01 or A1. LimeSurvey gives them to choices too, so only a grid is a scale."""
    grids: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        found = [_ANSWER_CODE.fullmatch(key) for key in item.counts]
        if len(stems := {one and one[1] for one in found}) == 1 and (stem := stems.pop()):
            grids.setdefault((re.sub(r"\[.*|[._]SQ\d+.*|\d+$", "", item.name), stem), []).append(
                item
            )
    sure: dict[str, Scores] = {}
    for (_, stem), grid in grids.items():
        scores = {key: float(key.removeprefix(stem)) for item in grid for key in item.counts}
        is_scale = len(grid) >= SEVERAL and len(scores) <= MOST_ANSWERS
        sure |= {item.name: scores for item in grid if is_scale or item.name in wanted}
    if unasked := [name for name in sure if name not in wanted]:
        finding = (
            f"{table.source}: the answer codes in {listed(unasked, 3)} were taken to be in the "
            "order of their numbers."
        )
        table.warnings.append(
            Notice(
                finding,
                advise("To give another order, pass {}.", levels=None),
                advise("If a code means 'Don't know', pass it to {}.", na_values=None),
                advise("If a column's answers have no order, pass it to {}.", categorical=None),
                code="ordered",
                columns=unasked,
            )
        )
    return sure, {}


def _by_numbers(table: Table, items: list[Item], wanted: set[str]) -> _Found:
    """Answers such as `4 - Agree`, scales with words at their ends, and numbers with refusals."""
    sure: dict[str, Scores] = {}
    lone: dict[str, Scores] = {}
    numbered = [item for item in items if item.numbers and _is_one_to_one(item)]
    for item in numbered:
        if item.is_bare and (item.declined or item.name in table.errors):
            sure[item.name] = item.numbers
    short = [
        item for item in numbered if item.name not in sure and len(item.counts) <= MOST_ANSWERS
    ]
    for group in sharing(short):
        answers = {answer for item in group for answer in item.answers.values()}
        worded = {answer for answer in answers if answer.words and answer.score is not None}
        if not worded and any(item.words for item in group):
            sure |= _between_ends(group)
            continue
        scores = {key: score for item in group for key, score in item.numbers.items()}
        scale = scales.known_scale(answer.words for answer in worded)
        is_marked = bool(worded) and all(answer.marked for answer in worded)
        at_ends = {a.score for a in worded} == {min(scores.values()), max(scores.values())}
        is_rating = (scale and scale[0].alone) or (
            len(worded) < len(scores) and (scale or is_marked or at_ends)
        )
        for item in (item for item in group if not item.words):
            is_set = len(group) >= SEVERAL or item.name in wanted
            if is_rating or (is_set and (worded or item.codes)):
                sure[item.name] = scores
            elif is_marked:
                lone[item.name] = scores
    # Within one column, some numbers between the ends of the scale may never have been chosen.
    for scores in distinct(sure):
        at_the_ends = (i for i in items if not i.numbers and i.words <= scores.keys())
        sure |= {item.name: scores for item in at_the_ends}
    return sure, lone


def distinct(scored: Mapping[str, Scores]) -> list[Scores]:
    """Each way of scoring once."""
    return [*{tuple(scores.items()): scores for scores in scored.values()}.values()]


def _is_one_to_one(item: Item) -> bool:
    """False for `1 year`, `2 years` and `5 years`, and for `2` beside `More than 2`."""
    worded = [a for a in item.answers.values() if a.words and a.score is not None]
    compared = worded if all(answer.marked for answer in worded) else item.answers.values()
    scores = [answer.score for answer in compared if answer.score is not None]
    return len({a.words for a in worded}) == len(worded) and len(set(scores)) == len(scores)


def _between_ends(items: list[Item]) -> dict[str, Scores]:
    def offered(item: Item) -> frozenset[float]:
        inner = range(2, int(min(max(item.numbers.values()), MOST_ANSWERS)) + 1)
        return frozenset([-math.inf, *inner, math.inf])

    numbers = {key: score for item in items for key, score in item.numbers.items()}
    scored: dict[str, Scores] = {}
    for block in _blocks(items, offered, numbers).values():
        scores = {key: score for item in block for key, score in item.numbers.items()}
        words = sorted({word for item in block for word in item.words})
        if ends := scales.scores_between(set(scores.values()), words):
            scored |= {item.name: scores | ends for item in block}
    return scored


def _by_words(_: Table, items: list[Item], wanted: set[str]) -> _Found:
    """The common scales. A column's scores follow from all that offered the same answers."""
    sure: dict[str, Scores] = {}
    lone: dict[str, Scores] = {}
    for left in sharing([i for i in items if not i.numbers and len(i.counts) <= MOST_ANSWERS]):
        while left:
            fitting = ([item for item in left if one.rungs_of(item.words)] for one in scales.SCALES)
            scale, own = max(
                zip(scales.SCALES, fitting, strict=True), key=lambda pair: len(pair[1])
            )
            if not own:
                break
            scored = _rank(scale, own)
            left = [item for item in left if item.name not in scored]
            if scale is scales.TRUE_OR_FALSE:  # flags, in a table of anything else
                lone |= scored
            elif len(own) >= SEVERAL or (scale.alone and any(len(i.words) > 2 for i in own)):
                sure |= scored
            sure |= {name: scores for name, scores in scored.items() if name in wanted}
    return sure, lone


def _rank(scale: scales.Scale, items: list[Item]) -> dict[str, Scores]:
    """Number the rungs on offer."""
    rungs = {word: k for item in items for word, k in scale.rungs_of(item.words).items()}
    scored: dict[str, Scores] = {}
    blocks = _blocks(items, lambda item: scale.offered(rungs[w] for w in item.words), rungs)
    for offered, block in blocks.items():
        words = sorted({word for item in block for word in item.words}, key=lambda w: (rungs[w], w))
        scores = {word: float(sorted(offered).index(rungs[word]) + scale.first) for word in words}
        scored |= {item.name: scores for item in block}
    return scored


def _blocks(
    items: list[Item], offered: Callable[[Item], frozenset[float]], places: Mapping[str, float]
) -> dict[frozenset[float], list[Item]]:
    """The items by the places on a scale that they offered: some may have five, and some seven."""
    blocks: dict[frozenset[float], list[Item]] = {}
    for item in items:
        blocks.setdefault(offered(item), []).append(item)
    for own in sorted(blocks, key=len):
        for wider in sorted((other for other in blocks if own < other), key=len):
            unseen = {place for place in wider - own if min(own) < place < max(own)}
            shares = [
                sum(n for key, n in item.counts.items() if places.get(key) in unseen)
                / item.counts.total()
                for item in blocks[wider]
            ]
            # How likely it is that so many items got none of those answers, had they been on offer.
            rows = min(item.counts.total() for item in blocks[own])
            each = (1 - min(filter(None, shares), default=0)) ** rows
            size = len(blocks[own])
            if bdtrc(size - 1, size + len(blocks[wider]), each) > _BY_CHANCE:
                blocks[wider] += blocks.pop(own)
                break
    return blocks


def guess_order(table: Table, items: list[Item]) -> list[str]:
    """The answers in the order of their first axis in a correspondence analysis.

    People who give one item a high answer give a related item a high one, or a low one if it is
    reversed. That shows the order but for its direction, which only known words or numbers do.
    """
    keys = sorted({key for item in items for key in item.counts})
    given = [table.as_labels(item.name)[:_SAMPLED_ROWS] for item in items[:_SAMPLED_ITEMS]]
    words = np.array([cells.map(folded, na_action="ignore").astype(object) for cells in given])
    marks = (words[..., None] == np.array(keys, object)).astype(float)
    scale = np.sqrt(marks.mean(axis=(0, 1)).clip(1e-9))
    marks = (marks - marks.mean(axis=1, keepdims=True)) / scale
    crossed = np.einsum("ira,jrb->ijab", marks, marks, optimize=True)[
        ~np.eye(len(given), dtype=bool)
    ]
    axis = np.linalg.eigh(np.einsum("pab,pcb->ac", crossed, crossed))[1][:, -1] / scale

    answers = [*map(parse_answer, keys)]
    nearest = max(
        scales.SCALES, key=lambda one: sum(one.rung(a.words) is not None for a in answers)
    )
    hints = np.array([answer.score for answer in answers], float)
    if np.isnan(hints).all():
        hints = np.array([nearest.rung(answer.words) for answer in answers], float)
    known = ~np.isnan(hints)
    centre = hints[known].mean() if known.sum() > 1 else (len(nearest.rungs) - 1) / 2
    sign = -1 if axis[known] @ (hints[known] - centre) < 0 else 1
    return [keys[k] for k in np.argsort(hints if known.all() else sign * axis, kind="stable")]
