"""Which known sets of features each factor holds: a test of over-representation."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse, stats

from pythae_bf.api import IntArray
from pythae_bf.results.format import Enrichment, Results

_LEADING, _MOST_LEADING = 1 / 3, 200
"""A leading feature responds so much, relative to the factor's strongest. There are few of them."""
_MOST_SETS = 100
"""For each factor, the sets that are stored."""


def enrichment(results: Results, sets: Mapping[str, IntArray]) -> list[Enrichment]:
    """The hypergeometric test of each factor's leading features, among all the features."""
    if not (results.informative and sets):
        return []
    names, members, total = list(sets), list(sets.values()), len(results.features)
    sizes = np.array([*map(len, members)])
    entries = np.ones(sizes.sum(), int), np.concatenate(members), np.r_[0, sizes.cumsum()]
    holds = sparse.csr_array(entries, (len(sets), total))
    leading = [_leading(np.nan_to_num(results.responses[k])) for k in results.informative]
    counts = np.array([[len(own)] for own in leading])
    overlaps = np.array([holds[:, own].sum(axis=1) for own in leading])
    chances = np.ones(overlaps.shape)
    # Thousands of sets have only a few distinct sizes and overlaps.
    triples = np.stack(np.broadcast_arrays(overlaps, sizes, counts))[:, overlaps > 0]
    distinct, back = np.unique(triples, axis=1, return_inverse=True)
    chances[overlaps > 0] = stats.hypergeom.sf(distinct[0] - 1, total, *distinct[1:])[back.ravel()]
    adjusted = stats.false_discovery_control(chances.clip(0, 1), axis=None).reshape(chances.shape)
    found = []
    for place, (k, own) in enumerate(zip(results.informative, leading, strict=True)):
        for s in np.argsort(chances[place], kind="stable")[:_MOST_SETS]:
            shared = own[np.isin(own, members[s])]
            found.append(
                Enrichment(
                    latent=k,
                    set=names[s],
                    size=sizes[s],
                    leading=len(own),
                    higher=[results.features[j] for j in shared if results.loadings[k, j] >= 0],
                    lower=[results.features[j] for j in shared if results.loadings[k, j] < 0],
                    fold=len(shared) * total / (sizes[s] * max(len(own), 1)),
                    p_value=chances[place, s],
                    p_adjusted=adjusted[place, s],
                )
            )
    return found


def _leading(sizes: np.ndarray) -> IntArray:
    return np.argsort(-sizes, kind="stable")[
        : min((sizes > _LEADING * sizes.max()).sum(), _MOST_LEADING)
    ]
