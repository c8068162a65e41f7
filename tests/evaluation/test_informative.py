import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from pythae_bf.config.informative import InformativeRule

KLS = np.array([1.02, 0.65, 0.43, 0.35, 0.03, 0.0])
PAPER = InformativeRule(rule="two_clusters")


def chosen(rule, kl, explained=None):
    explained = np.zeros(len(kl)) if explained is None else np.array(explained)
    return np.flatnonzero(rule.select(None if kl is None else np.array(kl), explained)).tolist()


@pytest.mark.parametrize(
    ("kl", "expected"),
    [(KLS, [0, 1, 2, 3]), ([0.01, 0.03, 0.0], []), ([3.0, 2.9, 0.5], [0, 1, 2])],
)
def test_the_default_rule_can_answer_some_none_and_all(kl, expected):
    assert chosen(InformativeRule(), kl) == expected


def test_the_papers_rule_finds_something_even_among_collapsed_latents():
    assert chosen(PAPER, [0.001, 0.03, 0.0]) == [1]


def test_the_papers_rule_drops_the_weaker_real_factors():
    assert chosen(PAPER, [3.0, 2.9, 0.9, 0.0]) == [0, 1]


@pytest.mark.parametrize(
    ("kl", "expected"),
    [
        ([3.0, 2.9, 0.9, 0.001], [0, 1, 2]),
        ([1.0, 0.1, 1e-4, 1e-5, 1e-30, 0.0, -1e-9], [0, 1]),
        ([0.0, 0.0], []),
    ],
)
def test_on_a_log_scale_weak_latents_are_told_from_dead_ones(kl, expected):
    assert chosen(InformativeRule(rule="two_log_clusters"), kl) == expected


def test_without_a_kl_the_explained_variance_decides():
    assert chosen(InformativeRule(), None, [0.3, 0.002, 0.05]) == [0, 2]


@given(st.lists(st.integers(0, 500), min_size=2, max_size=8, unique=True))
def test_two_clusters_are_at_least_as_tight_as_those_of_k_means(values):
    kl = np.array(values) / 100
    high = PAPER.select(kl, kl)
    scatter = sum(((part - part.mean()) ** 2).sum() for part in (kl[high], kl[~high]))
    assert kl[high].min() > kl[~high].max()
    assert scatter <= KMeans(2, n_init=3, random_state=0).fit(kl[:, None]).inertia_ + 1e-9
