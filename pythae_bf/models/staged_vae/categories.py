"""Finding categories, such as the person, the object or the kind of hair, without labels.

A level of a category is a set of images that a plane parts from all others, with almost no image
near the plane. Along a continuous factor there are images at every value, so no such gap opens.

Two sets that cross may belong to two categories, such as the hair and the shirt. They may also be
two groups of people. Both readings are built, and the second is kept if it explains far more.
"""

import numpy as np
import torch
from scipy import linalg
from scipy.cluster import hierarchy
from torch import Tensor
from torch.nn import functional

_ROWS_PER_DIMENSION = 10
"""With fewer, a plane can part almost any set from the rest."""
_DIMENSIONS = (8, 32)
_NEIGHBOURS = 5
_STARTS, _STEPS = 100, 12
_MARGIN = 0.15
"""The gap reaches this far to each side of the plane, where the two sides' means are 1 apart."""
_CLEAR, _PASSABLE = 0.02, 0.08
"""The most images in the gap, as a share of the set: for one level, and for every level."""
_FEWEST_ROWS = 20
_SAME = 0.9
_ELSEWHERE = 0.25
"""A set lies within a level if it has under this share of the images outside that chance gives.
It crosses a category if under this share of it would have to move to be spread as all are."""
_COVERED = 1 / 3
"""This share of the images must lie outside a category's largest level."""
_BETTER = 1.75
"""A single category has more levels, and so explains more in any case. It replaces the crossed
ones only if it explains this many times as much."""


def find_categories(views: list[Tensor]) -> list[Tensor]:
    """For each category, the number of each row's level.

    Each of `views` is (rows, components): the principal components of one description.
    """
    whole = torch.cat(views, dim=1)
    most = len(whole) // _ROWS_PER_DIMENSION
    if len(whole) < 2 * _FEWEST_ROWS or not whole.shape[1]:
        return []
    bases = [*views, _smoothest(whole, min(most, max(view.shape[1] for view in views)))]
    tried = [_parted(basis[:, : min(size, most)]) for basis in bases for size in _DIMENSIONS]
    sets, gaps = (torch.cat(part, dim=-1) for part in zip(*tried, strict=True))
    sizes = sets.sum(dim=0)
    order = [k for k in gaps.argsort().tolist() if gaps[k] < _PASSABLE and sizes[k] >= _FEWEST_ROWS]
    unit = functional.normalize(sets[:, order] - sizes[order] / len(sets), dim=0)
    repeats = ((unit.T @ unit).abs().tril(-1) > _SAME).any(dim=1)
    order = [k for k, repeated in zip(order, repeats, strict=True) if not repeated]
    order.sort(key=lambda k: -int(sizes[k]))
    found = [(sets[:, k] > 0, float(gaps[k])) for k in order]
    crossed, single = (
        [labels for labels, gap in categories if gap < _CLEAR and _covered(labels) >= _COVERED]
        for categories in (_crossed(found), _single(found))
    )
    is_single = _explained(single, whole) > _BETTER * _explained(crossed, whole)
    return single if is_single else crossed


def _smoothest(whole: Tensor, count: int) -> Tensor:
    """Of the leading `count` components, the combinations that differ least between neighbours.

    These are locality preserving projections (He and Niyogi, 2003). A category is among the first
    of them even if it has little variance, since an image's neighbours share its level.
    """
    variances, axes = torch.linalg.eigh(whole.double().T @ whole.double())
    sizes = variances[-count:].clamp(min=1e-12).sqrt().float()
    white = whole @ axes[:, -count:].float() / sizes
    half = white * sizes.sqrt()
    nearest = [
        torch.cdist(some, half).topk(_NEIGHBOURS + 1, largest=False).indices[:, 1:]
        for some in half.split(512)
    ]
    steps = (white[:, None] - white[torch.cat(nearest)]).flatten(0, 1)
    return white @ torch.linalg.eigh(steps.T @ steps)[1]


def _parted(basis: Tensor) -> tuple[Tensor, Tensor]:
    """(rows, sets) of 0 and 1, and for each set the share of it that lies in its gap.

    From each of some rows, a direction climbs to where a group stands out. Then the group and the
    plane are fitted to each other in turn. The columns of `basis` are uncorrelated.
    """
    x, rows = functional.normalize(basis, dim=0), len(basis)
    scores = x @ x[torch.randperm(rows)[:_STARTS]].T
    for _ in range(_STEPS):
        scores = functional.normalize(scores, dim=0) * rows**0.5
        scores = x @ (x.T @ (scores.relu().square() / 6).tanh())
    sets = (functional.normalize(scores, dim=0) * rows**0.5 > 1).float()
    for _ in range(_STEPS):
        scores, sizes = x @ (x.T @ sets), sets.sum(dim=0).clamp(1, rows - 1)
        inside = (scores * sets).sum(dim=0) / sizes
        outside = -inside * sizes / (rows - sizes)
        places = (scores - outside) / (inside - outside + 1e-12) - 0.5
        sets = (places > 0).float()
    sets = sets.where(sets.mean(dim=0) <= 0.5, 1 - sets)
    return sets, (places.abs() < _MARGIN).sum(dim=0) / sets.sum(dim=0).clamp(min=1)


def _crossed(sets: list[tuple[Tensor, float]]) -> list[tuple[Tensor, float]]:
    """Categories, each with its clearest gap, from sets and their gaps, the largest set first.

    A set that lies within one level of one category splits that level, and a set that crosses all
    categories begins a new one. Any other is a combination of what is known, and is passed over.
    """
    categories: list[tuple[Tensor, float]] = []
    for members, gap in sets:
        homes, tangled = [], False
        for place, (labels, _) in enumerate(categories):
            usual = labels.bincount() / len(labels)
            own = labels[members].bincount(minlength=len(usual)) / members.sum()
            level = int(own.argmax())
            if 1 - own[level] < _ELSEWHERE * (1 - usual[level]):
                homes.append((place, level))
            elif (own - usual).abs().sum() / 2 > _ELSEWHERE:
                tangled = True
        if not (homes or tangled):
            categories.append((members.long(), gap))
        elif len(homes) == 1 and not tangled:
            (place, level), (labels, clearest) = homes[0], categories[homes[0][0]]
            if ((labels == level) & ~members).sum() >= _FEWEST_ROWS:
                categories[place] = labels.where(~members, labels.max() + 1), min(gap, clearest)
    return categories


def _single(sets: list[tuple[Tensor, float]]) -> list[tuple[Tensor, float]]:
    """The one category in which each of the sets splits every level that it cuts, and its gap."""
    if not sets:
        return []
    labels = torch.zeros(len(sets[0][0]), dtype=torch.long)
    for members, _ in sets:
        parts = (2 * labels + members).bincount(minlength=2 * int(labels.max()) + 2).view(-1, 2)
        is_cut = parts.amin(dim=1) >= _FEWEST_ROWS
        labels = (2 * labels + (members & is_cut[labels])).unique(return_inverse=True)[1]
    return [(labels, min(gap for _, gap in sets))]


def _covered(labels: Tensor) -> float:
    return 1 - int(labels.bincount().max()) / len(labels)


def _explained(categories: list[Tensor], whole: Tensor) -> float:
    """The sum of squares of `whole` that the levels explain, if their effects add up."""
    if not categories:
        return 0.0
    marks = torch.cat([functional.one_hot(labels) for labels in categories], dim=1)
    return float((torch.from_numpy(linalg.orth(marks.numpy())).float().T @ whole).square().sum())


def in_order(labels: Tensor, whole: Tensor) -> Tensor:
    """`labels`, numbered along a short path through the levels' means in `whole`."""
    labels = labels.unique(return_inverse=True)[1]
    means = np.stack([whole[labels == level].mean(dim=0) for level in range(int(labels.max()) + 1)])
    path = hierarchy.leaves_list(hierarchy.linkage(means, "average", optimal_ordering=True))
    return torch.from_numpy(np.argsort(path))[labels]
