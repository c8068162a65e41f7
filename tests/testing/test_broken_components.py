"""Each check of an evaluator or an aligner fails on one that is broken in that way."""

import threading
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from pydantic import PrivateAttr

from pythae_bf.api import Aligner, Evaluation, Evaluator, Skipped, row_correlations
from pythae_bf.errors import ConfigError, PluginError
from pythae_bf.testing import checks


def evaluator(evaluate, needs=()):
    class Broken(Evaluator):
        name = "broken"

        def evaluate(self, seed):
            return evaluate(seed)

    Broken.needs = needs
    return Broken


def scoring(score, needs=()):
    return evaluator(lambda seed: Evaluation(scores={"score": float(score(seed))}), needs)


def aligner(match):
    class Broken(Aligner):
        name = "broken"

        def match(self, reference, other):
            return match(reference, other)

    return Broken


def centre_in_place(values):
    values -= values.mean()
    return values.sum()


def scale_the_head(seed):
    return seed.model.linear_head().weight.mul_(2).sum()


def decode_without_conditions(seed):
    return seed.model.decode(seed.model.tensor(seed.codes.mean)).sum()


def correlations(seed):
    return Evaluation(matrix=np.abs(row_correlations(seed.codes.mean.T, seed.rows.flat().T)))


def sorted_rows(seed):
    matrix = correlations(seed).matrix
    return Evaluation(matrix=matrix[np.argsort(seed.codes.mean.std(axis=0))])


def best(likeness):
    return list(enumerate(likeness.argmax(axis=1)))


def by_matrix(reference, other):
    return best(row_correlations(reference.matrix, other.matrix))


def by_signed_codes(reference, other):
    return best(row_correlations(reference.codes.T, other.codes.T))


def at_random(reference, other):
    return list(enumerate(np.random.permutation(len(other.matrix))))


def writing(reference, other):
    centre_in_place(other.matrix)
    return []


class Nameless(Evaluator):
    pass


class HoldsALock(aligner(by_matrix)):
    _lock = PrivateAttr(default_factory=threading.Lock)
    unit: float = 1.0

    def __eq__(self, other):
        return self.unit == other.unit


def slopes(signed_tables):
    def evaluate(seed):
        names = [f"z{k + 1}" for k in range(seed.codes.mean.shape[1])]
        table = pd.DataFrame(seed.codes.mean.T @ seed.rows.flat(), names)
        return Evaluation(tables={"slopes": table})

    broken = evaluator(evaluate)
    broken.signed_tables = signed_tables
    return broken


EVALUATORS = [
    ("declares_its_signs", slopes(None), "Set signed_tables"),
    ("declares_its_signs", slopes(()), "does not do what signed_tables says"),
    ("options_round_trip", Nameless, "no name"),
    ("gives_a_valid_result", evaluator(lambda seed: {"score": 1}), "return an Evaluation"),
    ("gives_a_valid_result", evaluator(lambda seed: Evaluation()), "no score"),
    ("gives_a_valid_result", evaluator(lambda seed: Evaluation(matrix=np.eye(2))), "shape"),
    ("gives_a_valid_result", scoring(lambda seed: np.nan), "'score' is nan"),
    ("same_seed_same_result", scoring(lambda seed: np.random.random()), "seed.rng"),
    ("leaves_inputs_unchanged", scoring(lambda s: centre_in_place(s.codes.mean)), "codes.mean"),
    ("leaves_inputs_unchanged", scoring(lambda s: centre_in_place(s.rows.flat())), "rows.x"),
    ("leaves_inputs_unchanged", scoring(scale_the_head), "the model"),
    ("latent_order", scoring(lambda seed: seed.codes.mean[:, 0].std()), "any order"),
    ("latent_order", evaluator(sorted_rows), "Row k must describe latent k"),
    ("declares_its_needs", scoring(lambda seed: seed.codes.sd.mean()), "Add 'variances'"),
    ("declares_its_needs", scoring(lambda seed: seed.rows.factors.values.sum()), "Add 'factors'"),
    ("declares_its_needs", scoring(decode_without_conditions), "Add 'decoder'"),
    ("declares_its_needs", scoring(lambda seed: 0, "decoder"), "must be a tuple"),
    ("takes_constants", evaluator(correlations), "NaN"),
    ("takes_conditions", scoring(decode_without_conditions, ("decoder",)), "model.conditions"),
    ("takes_images", scoring(lambda seed: seed.rows.x[:10].mean()), r"rows\.flat"),
]
ALIGNERS = [
    ("options_round_trip", HoldsALock, "cannot pickle"),
    ("gives_valid_pairs", aligner(by_matrix), "in one pair at most"),
    ("gives_valid_pairs", aligner(lambda a, b: [(0, len(b.matrix))]), "a row's number"),
    ("latent_order", aligner(lambda a, b: by_matrix(b, a)), "should give"),
    ("ignores_signs", aligner(lambda a, b: dict(map(reversed, by_signed_codes(b, a))).items()), ""),
    ("takes_a_constant_latent", aligner(lambda a, b: by_matrix(a, b)[:1]), "NaN"),
    ("same_input_same_result", aligner(at_random), "from call to call"),
    ("leaves_inputs_unchanged", aligner(writing), "changed `matrix`"),
]


def named(plugin, **options):
    return {check.name: check for check in checks(plugin, options=options)}


@pytest.mark.parametrize(("name", "plugin", "message"), [*EVALUATORS, *ALIGNERS])
def test_a_broken_plugin_fails_the_check_for_its_fault(name, plugin, message):
    with pytest.raises(AssertionError, match=f"fails {name}.*{message}"):
        named(plugin)[name]()


@pytest.mark.parametrize(("sound", "broken"), [("fvh_lt", EVALUATORS), ("gas", ALIGNERS)])
def test_every_check_has_a_broken_plugin(sound, broken):
    assert {name for name, _, _ in broken} == set(named(sound))


def test_an_evaluator_that_declares_what_it_reads_passes():
    for check in checks(scoring(lambda seed: seed.codes.kl.mean(), ("kl",))):
        check()


def test_an_evaluator_that_declines_the_trial_is_skipped_with_its_reason():
    def decline(seed):
        raise Skipped("it is for spectra")

    with pytest.raises(SkipTest, match="it is for spectra"):
        named(evaluator(decline))["gives_a_valid_result"]()


def test_the_options_reach_the_plugin():
    with pytest.raises(AssertionError, match="should give"):
        named("gas", rho=1)["latent_order"]()


def test_what_cannot_be_checked_is_refused_at_once():
    with pytest.raises(ConfigError, match="Did you mean 'fvh_lt'"):
        checks("fvhlt")
    with pytest.raises(PluginError, match=r"ModelSpec\(Model, Config\)"):
        checks(dict)
