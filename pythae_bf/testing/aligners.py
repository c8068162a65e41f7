"""The checks of an aligner. Each public function is one, and they run in this order."""

import copy

import numpy as np

from pythae_bf._utils.rng import private_rng
from pythae_bf.api import Latents
from pythae_bf.testing.trial import ComponentTrial, require

_LATENTS, _BLOCK, _ROWS = 5, 4, 200
_ORDER = [2, 0, 4, 1, 3]


def gives_valid_pairs(trial: ComponentTrial) -> None:
    """Its pairs are in range and one to one, also between seeds of unequal size."""
    for first, second in [([0, 1, 2, 3, 4], [3, 1]), ([4], [0, 4, 4]), ([1, 1], [1]), ([2], [2])]:
        _pairs(trial, _seed(0, first), _seed(1, second))


def latent_order(trial: ComponentTrial) -> None:
    """It finds the same latents in a seed that has them in another order."""
    _require_undone(_pairs(trial, _seed(0), _seed(1, _ORDER)), "shuffled")


def ignores_signs(trial: ComponentTrial) -> None:
    """It finds a latent whose sign is flipped."""
    other = _seed(1, _ORDER)
    flipped = Latents(other.matrix, other.codes * [1, -1, -1, 1, -1])
    _require_undone(_pairs(trial, _seed(0), flipped), "shuffled and flipped")


def takes_a_constant_latent(trial: ComponentTrial) -> None:
    """A latent whose matrix row and codes are constant does not spoil the other matches."""
    other = _seed(1, _ORDER)
    other.matrix[0], other.codes[:, 0] = 0, 0
    pairs = _pairs(trial, _seed(0), other)
    missed = {(row, place) for place, row in enumerate(_ORDER) if place} - set(pairs)
    require(not missed, f"It missed the pairs {sorted(missed)}. Is a correlation NaN?")


def same_input_same_result(trial: ComponentTrial) -> None:
    """It gives the same pairs each time, also where several are equally good."""
    results = []
    for state in range(5):
        with private_rng(state):
            results.append(_pairs(trial, _seed(0, [0] * _LATENTS), _seed(1, [0] * _LATENTS)))
    require(all(pairs == results[0] for pairs in results), "Its pairs change from call to call.")


def leaves_inputs_unchanged(trial: ComponentTrial) -> None:
    """It does not write to the arrays that it is given."""
    seeds = _seed(0), _seed(1, _ORDER)
    before = copy.deepcopy(seeds)
    _pairs(trial, *seeds)
    for old, new in zip(before, seeds, strict=True):
        for part in ("matrix", "codes"):
            same = np.array_equal(getattr(old, part), getattr(new, part))
            require(same, f"It changed `{part}`. Work on a copy.")


def _seed(noise_seed: int, latents: list[int] | None = None) -> Latents:
    """A noisy view of some of five factors, each of which drives its own block of features."""
    rng = np.random.default_rng(noise_seed)
    matrix = np.repeat(np.eye(_LATENTS), _BLOCK, axis=1)
    matrix += 0.05 * rng.random(matrix.shape)
    codes = np.random.default_rng(99).standard_normal((_ROWS, _LATENTS))
    codes += 0.1 * rng.standard_normal(codes.shape)
    chosen = list(range(_LATENTS)) if latents is None else latents
    return Latents(matrix[chosen], codes[:, chosen])


def _pairs(trial: ComponentTrial, reference: Latents, other: Latents) -> list[tuple[int, int]]:
    pairs = [(first, second) for first, second in trial.make().match(reference, other)]
    sizes = len(reference.matrix), len(other.matrix)
    for side, size in enumerate(sizes):
        used = [pair[side] for pair in pairs]
        require(
            all(isinstance(row, int | np.integer) and 0 <= row < size for row in used)
            and len(set(used)) == len(used),
            f"For {sizes[0]} and {sizes[1]} latents it gave {pairs}. Each must be a row's number, "
            "and in one pair at most.",
        )
    return sorted((int(first), int(second)) for first, second in pairs)


def _require_undone(pairs: list[tuple[int, int]], how: str) -> None:
    expected = sorted((row, place) for place, row in enumerate(_ORDER))
    require(
        pairs == expected,
        f"For a {how} copy of the reference it gave {pairs}, and should give {expected}: pairs of "
        "(row of the reference, row of the other).",
    )
