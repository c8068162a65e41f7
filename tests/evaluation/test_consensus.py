from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.api import Aligner, Rows
from pythae_bf.errors import PluginError
from pythae_bf.evaluation.aligned import AlignedModel, Alignment
from pythae_bf.evaluation.consensus import Unaligned, align, stability
from pythae_bf_plugins.gas import Gas
from tests.evaluation.linear import Linear

BLOCKS = np.kron(np.eye(5), np.ones(3)) * np.arange(5, 0, -1)[:, None]
CODES = np.random.default_rng(0).normal(size=(60, 5))
ORDERS = st.permutations(range(5)).map(np.array)
SIGNS = st.lists(st.sampled_from([-1, 1]), min_size=5, max_size=5).map(np.array)


def seed(order=range(5), signs=1, informative=5, matrix=BLOCKS):
    order = np.array(order)
    return Unaligned(matrix[order], CODES[:, order] * signs, order < informative, 0.2 / (1 + order))


@given(ORDERS, SIGNS, st.integers(0, 5))
def test_aligning_undoes_any_permutation_and_any_signs(order, signs, informative):
    other = seed(order, signs, informative)
    found = align([seed(informative=informative), other], Gas()).alignments[1]
    np.testing.assert_array_equal(other.matrix[found.order], BLOCKS)
    np.testing.assert_array_equal(other.codes[:, found.order] * found.signs, CODES)


def test_the_reference_is_the_seed_with_the_most_informative_latents():
    seeds = [seed(informative=2), seed(informative=4), seed(informative=3)]
    assert align(seeds, Gas()).reference == 1


def test_a_collapsed_seed_is_not_the_reference_however_many_latents_have_a_high_kl():
    collapsed = replace(seed(informative=5), strength=np.full(5, 1e-4))
    assert align([collapsed, seed(informative=3)], Gas()).reference == 1


def test_an_informative_latent_without_a_partner_is_placed_but_not_matched():
    odd = BLOCKS.copy()
    odd[1] = BLOCKS[4]
    consensus = align([seed(informative=3), seed(informative=3, matrix=odd)], Gas())
    assert consensus.matched[1].tolist() == [True, False, True, False, False]
    assert consensus.informative[1].tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("pairs", [[(0, 0), (0, 1)], [(0, 7)], [(-1, 0)]])
def test_an_aligner_that_gives_impossible_pairs_is_named(pairs):
    class Broken(Aligner):
        name = "broken"

        def match(self, reference, other):
            return pairs

    with pytest.raises(PluginError, match="'broken'"):
        align([seed(), seed()], Broken())


def test_stability_needs_both_the_scores_and_the_pattern_to_agree():
    z, other = np.array([1.0, -1, 1, -1]), np.array([1.0, 1, -1, -1])
    scores = [np.column_stack([z, z, z]), np.column_stack([-z, other, z])]
    patterns = [np.array([[1.0, 0]] * 3), np.array([[-2, 0], [1, 0], [0.6, 0.8]])]
    np.testing.assert_allclose(stability(0, scores, patterns), [1, 0, 0.6], atol=1e-6)


@given(ORDERS, SIGNS, ORDERS, SIGNS)
def test_an_aligned_model_is_the_same_model_under_other_names(order, signs, order2, signs2):
    alignment = Alignment(order, signs).then(Alignment(order2, signs2))
    model, rows = AlignedModel(Linear(BLOCKS), alignment), Rows.from_array(CODES @ BLOCKS)
    expected = (CODES[:, order] * signs)[:, order2] * signs2
    codes = model.codes(rows)
    np.testing.assert_allclose(codes.mean, expected, atol=1e-4)
    np.testing.assert_allclose(codes.sd[0], np.linspace(0.1, 0.5, 5)[order][order2], atol=1e-6)
    np.testing.assert_array_equal(alignment.codes(Linear(BLOCKS).codes(rows)).mean, codes.mean)
    z, head = torch.tensor(expected).float(), model.linear_head()
    np.testing.assert_allclose(model.decode(z), rows.x, atol=1e-4)
    np.testing.assert_allclose(head.hidden(z, None) @ head.weight.T, rows.x, atol=1e-4)
