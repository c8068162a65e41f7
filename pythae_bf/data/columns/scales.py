"""What the words of common answer scales mean, and which number each gets."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

_STRONG = "(strongly|very|extremely|completely|totally|highly|definitely|very strongly)"
_WEAK = "(somewhat|slightly|mildly|partly|partially|rather|fairly|a little|a bit|tend to)"
_MIDDLE = "neutral([;,/ ]+no opinion)?|neither|undecided"


def _bipolar(low: str, high: str) -> list[str]:
    """Eleven rungs, from the strongest `low` through the middle to the strongest `high`."""

    def side(word: str) -> list[str]:
        degrees = ["(completely|totally|extremely|very strongly)", _STRONG, "(moderately|mostly)"]
        graded = [f"{degree} {word}|{word} {degree}" for degree in (*degrees, _WEAK)]
        return [*graded[:2], word, *graded[2:]]

    middle = f"{_MIDDLE}|(neither )?({low}|{high}) (nor|or) ({low}|{high})"
    return [*side(low), middle, *side(high)[::-1]]


class Scale(NamedTuple):
    """A pattern for each rung, from the lowest. A questionnaire uses some of the rungs."""

    rungs: list[str]
    bipolar: bool = False
    alone: bool = False
    """Whether one column with these words is an item. Good and Poor may as well name groups."""
    first: int = 1
    """The lowest score."""
    whole: bool = False
    """Whether every rung is always on offer."""

    def rung(self, word: str) -> int | None:
        return next((k for k, rung in enumerate(self.rungs) if re.fullmatch(rung, word)), None)

    def rungs_of(self, words: Collection[str]) -> dict[str, int]:
        """The rung of each word, or nothing unless each has one to itself."""
        rungs = {word: rung for word in words if (rung := self.rung(word)) is not None}
        return rungs if len(set(rungs.values())) == len(words) else {}

    def offered(self, chosen: Iterable[int]) -> frozenset[int]:
        """The rungs that were `chosen`, and those that must have been on offer beside them."""
        rungs, last = frozenset(chosen), len(self.rungs) - 1
        if self.whole:
            return frozenset(range(last + 1))
        if self.bipolar:
            below = {rung for rung in rungs if 2 * rung < last}
            above = {last - rung for rung in rungs if 2 * rung > last}
            is_mirrored = below <= above or above <= below
            return rungs | {last - rung for rung in rungs if is_mirrored}
        # A scale without "Almost never" must offer "Never". An unused top answer changes no score.
        return rungs | {last} | ({0} if self.alone and min(rungs) > 1 else set())


_ZU = "(ich )?(stimme|trifft)( ich)?"
_AGREEMENT_ABROAD = [
    [
        f"{_ZU} (überhaupt|gar|absolut|ganz und gar) nicht zu|lehne (stark|völlig|voll) ab",
        f"{_ZU} nicht zu|lehne ab",
        f"{_ZU} (eher nicht|weniger|wenig|kaum) zu|lehne eher ab",
        f"{_MIDDLE}|weder[ ,/.]*noch|teils[ ,/-]*teils|unentschieden|{_ZU} (teilweise|weder) zu.*",
        f"{_ZU} (eher|etwas) zu",
        f"{_ZU} zu",
        f"{_ZU} (voll|voll und ganz|völlig|voll(kommen|ständig)|sehr|stark|absolut|genau) zu",
    ],
    [
        "pas du tout d'accord|(tout à fait|totalement|fortement) en désaccord",
        "pas d'accord|en désaccord",
        "plutôt (pas d'accord|en désaccord)",
        "neutre|ni (d'accord|en accord|en désaccord|pas d'accord),? ni .*accord",
        "plutôt (d'accord|en accord)",
        "d'accord|en accord",
        "(tout à fait|totalement|fortement) (d'accord|en accord)",
    ],
    [
        "(totalmente|completamente|muy) en desacuerdo",
        "en desacuerdo",
        "(algo|parcialmente) en desacuerdo",
        "neutral|neutro|indiferente|ni (de acuerdo|en desacuerdo),? ni .*acuerdo",
        "(algo|parcialmente) de acuerdo",
        "de acuerdo",
        "(totalmente|completamente|muy) de acuerdo",
    ],
]
"""In German, French and Spanish."""
_ADJECTIVE = "( (?!dis|un|agree)[a-z]+)?"
TRUE_OR_FALSE = Scale(["false", "true"], first=0, whole=True)
SCALES = [
    Scale(_bipolar("disagree", "agree"), bipolar=True, alone=True),
    *(Scale(rungs, bipolar=True, alone=True) for rungs in _AGREEMENT_ABROAD),
    Scale(_bipolar("(dis|un)satisfied", "satisfied"), bipolar=True, alone=True),
    Scale(
        [
            "never|none of the time|at no time",
            "almost never|hardly ever|very rarely",
            "rarely|seldom|a little of the time",
            "occasionally|once in a while",
            "sometimes|some of the time",
            "(about )?half (of )?the time",
            "fairly often|a good bit of the time",
            "often|frequently",
            "very often|very frequently|usually|most of the time",
            "almost always|nearly always",
            "always|all (of )?the time|every time",
        ],
        alone=True,
    ),
    Scale(["no|nein|non|nee|não|n", "yes|ja|oui|s[iíì]|sim|y"], first=0),
    Scale(["no", "maybe|sometimes|somewhat|partly", "yes"], first=0),
    Scale(["unchecked|not selected", "checked|selected"], first=0, whole=True),
    TRUE_OR_FALSE,
    *(
        Scale(_bipolar(low, high), bipolar=True)
        for low, high in [
            ("unlikely", "likely"),
            ("unimportant", "important"),
            ("inaccurate", "accurate"),
            ("(untrue|false)", "true"),
            ("(difficult|hard)", "easy"),
        ]
    ),
    Scale(
        [
            f"not at all{_ADJECTIVE}|not [a-z]+ at all",
            f"(slightly|a little|a little bit|not very|not so){_ADJECTIVE}",
            f"somewhat{_ADJECTIVE}",
            f"moderately{_ADJECTIVE}|a moderate amount",
            "quite a bit",
            f"very{_ADJECTIVE}|a lot",
            f"(extremely|completely){_ADJECTIVE}|a great deal",
        ]
    ),
    Scale(["very poor", "poor", "fair", "good", "very good", "excellent"]),
    Scale(
        ["not at all", "several days", "more than half the days", "nearly every day"],
        first=0,
        whole=True,
    ),
]

_PLAIN_SIGNS = str.maketrans("’_–—−", "' ---")
_WORDS = r"(?P<words>[^\W\d_].*?)"
_SCORE = r"(?P<score>[-+]?\d{1,2})"
_NUMBERED = [
    re.compile(rf"{_SCORE} ?(?P<mark>[-=:.)]) ?{_WORDS}"),
    re.compile(rf"(?P<mark>[(\[]){_SCORE}[)\]] ?{_WORDS}"),
    re.compile(rf"{_SCORE} ?(?P<mark>\(){_WORDS}\)"),
    re.compile(rf"{_WORDS} ?(?P<mark>[(\[]){_SCORE}[)\]]"),
    re.compile(rf"{_WORDS} ?(?P<mark>[=:]| - ) ?{_SCORE}"),
    re.compile(rf"{_SCORE} (?P<mark>){_WORDS}"),
    re.compile(rf"{_WORDS} ?(?P<mark>)(?<![-+\d]){_SCORE}"),
]


class Answer(NamedTuple):
    """An answer's number, its words in lower case, or both. `marked` is as in `4 - Agree`."""

    score: float | None
    words: str
    marked: bool = False


def folded(text: str) -> str:
    """One spelling for an answer in any letter case."""
    return " ".join(text.casefold().translate(_PLAIN_SIGNS).split()).rstrip(".")


def parse_answer(text: str) -> Answer:
    text = folded(text)
    if re.fullmatch(r"[-+]?\d{1,9}(\.0)?|\(\d\d?\)|\[\d\d?\]", text):
        return Answer(float(text.strip("()[]")), "")
    for pattern in _NUMBERED:
        if found := pattern.fullmatch(text):
            return Answer(float(found["score"]), found["words"], bool(found["mark"]))
    return Answer(None, text)


def known_scale(words: Iterable[str]) -> tuple[Scale, dict[str, int]] | None:
    """The first scale that has each of the words on a rung of its own, and those rungs."""
    words = set(words)
    return next(((scale, rungs) for scale in SCALES if (rungs := scale.rungs_of(words))), None)


def in_order_of_words(scores: Mapping[str, float]) -> dict[str, float] | None:
    """New scores for answers whose numbers contradict their words, or None if they do not.

    Survey tools give an answer that was added later the next free number. Two neighbours that are
    swapped are left, since the order of words such as Sometimes and Occasionally is open to doubt.
    """
    words = {key: parse_answer(key).words for key in scores}
    if (
        len(scores) < 3
        or len({*words.values()}) < len(scores)
        or not (found := known_scale(words.values()))
    ):
        return None
    by_words = sorted(scores, key=lambda key: found[1][words[key]])
    by_numbers = sorted(scores, key=scores.__getitem__)

    def moves(order: list[str]) -> list[int]:
        return [abs(order.index(key) - place) for place, key in enumerate(by_numbers)]

    order = min(by_words, by_words[::-1], key=lambda one: sum(moves(one)))
    first = min(scores.values())
    return {key: first + k for k, key in enumerate(order)} if max(moves(order)) > 1 else None


def scores_between(numbers: set[float], words: Iterable[str]) -> dict[str, float] | None:
    """The scores of words that stand for the ends, and maybe the middle, of a run of numbers."""
    found = known_scale(words)
    if found is None or not numbers:
        return None
    scale, rungs = found
    low, high, middle = min(numbers), max(numbers), (len(scale.rungs) - 1) / 2
    if low > 2 or high - low > 10:
        return None
    scores = {}
    for word, rung in rungs.items():
        if rung == middle and scale.bipolar and (low + high) % 2 == 0:
            scores[word] = (low + high) / 2
        else:
            scores[word] = low - 1 if rung < middle else high + 1
    distinct = len({*scores.values(), *numbers}) == len(scores) + len(numbers)
    # A single word beside the numbers from 1 up could just as well be a typing error.
    has_ends = low == 2 or {low - 1, high + 1} <= {*scores.values()}
    return {word: scores[word] for word in sorted(scores)} if distinct and has_ends else None


def same_rung(word: str, scores: Mapping[str, float]) -> float | None:
    """The score of a word that `scores` lacks, where the scale of those words settles it."""
    known = {parse_answer(text).words: score for text, score in scores.items()}
    known.pop("", None)
    found = known_scale(known)
    if found is None or (rung := found[0].rung(word)) is None:
        return None
    scale, rungs = found
    by_rung = {own: known[text] for text, own in rungs.items()}
    offered = sorted(scale.offered(by_rung))
    shifts = {score - offered.index(own) for own, score in by_rung.items()}
    if rung in by_rung:
        return by_rung[rung]
    return offered.index(rung) + shifts.pop() if rung in offered and len(shifts) == 1 else None
