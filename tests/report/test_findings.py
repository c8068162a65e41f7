from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.report import findings
from pythae_bf.report.text import in_prose, number, percent, shortened
from pythae_bf.results.format import AnnotationEffect, ModelSummary, Spread
from tests.report.bundles import make_results


def told(results):
    return " ".join(findings(results))


def with_latents(results, **changes):
    """`results` with the named latents changed."""
    latents = [z.model_copy(update=changes.get(z.name, {})) for z in results.latents]
    return results.model_copy(update={"latents": latents})


def test_findings_give_the_count_the_trust_and_each_factors_features_with_directions():
    sentences = findings(make_results(["age", "salt", "pulse", "sleep", "weight", "steps"]))
    assert sentences[0] == "Found 2 factors."
    assert sentences[1].startswith("Both are solid")
    assert sentences[-2:] == [
        "z1 (solid, 40% of the variance) goes with higher age and weight, and with lower pulse.",
        "z2 (solid, 20% of the variance) goes with higher salt and steps, and with lower sleep.",
    ]


def test_a_u_shaped_response_leads_but_is_given_no_direction():
    results = make_results(
        ["dose", "risk", "cost", "idle"],
        latents=1,
        factors=1,
        loadings=[[0.5, 0.1, -0.51, 0.01]],
        loadings_sd=[[0.0] * 4],
        responses=[[0.5, 0.9, 0.6, 0.01]],
    )
    assert findings(results)[-1].endswith(
        "goes with mostly lower cost, and with higher dose. It "
        "moves risk along a curve with no single direction."
    )


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        (np.tanh, "with higher y"),
        (lambda z: -np.sign(z), "with mostly lower y"),
        (np.square, "no single direction"),
        (lambda z: (z + 0.5) ** 2, "no single direction"),
    ],
)
def test_only_a_response_that_runs_one_way_gets_a_direction(shape, words):
    z = np.array([NormalDist().inv_cdf(p) for p in np.arange(0.05, 1, 0.1)])
    slope = np.polyfit(z, shape(z), 1)[0]
    response = {"loadings": [[slope * z.std()]], "responses": [[shape(z).std()]]}
    assert words in findings(make_results(["y"], latents=1, factors=1, **response))[-1]


def test_untested_factors_that_explain_nothing_are_doubted():
    untested = {"verdict": "not tested"}
    empty = untested | {"explained": Spread(mean=-0.001, sd=0)}
    text = told(with_latents(make_results(noise_reference=None), z1=untested, z2=empty))
    assert "z2 may well be noise" in text


def test_straight_responses_that_cancel_over_seeds_are_not_called_a_curve():
    by_seed = np.array([0.6, -0.6, 0.6])
    results = make_results(
        ["risk"],
        latents=1,
        factors=1,
        loadings=[[by_seed.mean()]],
        loadings_sd=[[by_seed.std(ddof=1)]],
        responses=[[0.6]],
    )
    assert findings(results)[-1].endswith("moves risk in a direction that differs between seeds.")


def test_none_is_an_answer():
    sentences = findings(make_results(factors=0))
    assert sentences[0] == "Found no factors."
    assert "shuffled" in sentences[1]
    assert not any("z1" in sentence for sentence in sentences)


def test_weak_noisy_and_patchy_latents_are_named_as_such():
    text = told(
        with_latents(make_results(), z2={"verdict": "weak", "found_in": 2}, z3={"verdict": "noise"})
    )
    for claim in (
        "z1 is solid",
        "z2 is weak",
        "1 further latent could not be distinguished",
        "z2 turned up in only",
    ):
        assert claim in text


def test_a_single_foreign_checkpoint_claims_no_test_and_no_repeat():
    model = ModelSummary(name="VAE", adapter="gaussian", trained_here=False)
    results = make_results(factors=1, seeds=1, noise_reference=None, model=model)
    text = told(with_latents(results, z1={"verdict": "not tested"}))
    assert "not tested against chance" in text
    assert "only one" in text
    assert "solid" not in text


def test_a_model_worse_than_the_means_is_not_to_be_relied_on():
    assert "do not rely" in told(make_results(r2=Spread(mean=-0.4, sd=0)))


def test_only_large_and_significant_annotation_effects_are_findings():
    def effect(name, rho, p):
        fields = {"latent": "z1", "measure": "spearman", "n": 50}
        return AnnotationEffect(annotation=name, effect=rho, share=rho**2, p_adjusted=p, **fields)

    effects = [effect("tiny", 0.05, 0), effect("quality", -0.6, 0.001), effect("fluke", 0.7, 0.3)]
    assert "It tracks quality (rank correlation −0.60)." in told(make_results(annotations=effects))


@pytest.mark.parametrize(
    ("pixels", "words"),
    [
        (np.s_[4:, :3], "details in the lower left"),
        (np.s_[:2], "details in the top"),
        (np.s_[:], "details all over the image"),
    ],
)
def test_a_factor_of_images_is_placed_and_names_no_pixel(pixels, words):
    responses = np.zeros((1, 3, 6, 9))
    responses[0, 1][pixels] = 1
    results = make_results(
        shape=[3, 6, 9], latents=1, factors=1, responses=responses.reshape(1, -1)
    )
    assert findings(results)[-1].endswith(f"changes {words}.")


def test_findings_stay_short_with_hundreds_of_factors_and_thousands_of_features():
    text = told(make_results(shape=[4000], latents=200, factors=200))
    assert "176 smaller factors" in text
    assert "14 other features" in text
    assert len(text) < 5000


def test_numbers_and_lists_read_as_people_write_them():
    values = [1234567.8, 0.99996, -0.012345, 3e-7, 0, float("nan"), None]
    assert [number(v) for v in values] == ["1,234,568", "1.00", "−0.0123", "3.0e−07", "0", "–", "–"]
    assert [percent(v) for v in (0.724, 0.031, 0.998, -1e-9)] == ["72%", "3.1%", "99.8%", "0.0%"]
    assert [in_prose("a"), in_prose("abc"), in_prose("abcde", 3)] == [
        "a",
        "a, b and c",
        "a, b and 3 others",
    ]


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300, allow_subnormal=False))
def test_a_written_number_reads_back_to_two_digits_or_more(value):
    assert float(number(value).replace("−", "-").replace(",", "")) == pytest.approx(value, 0.05, 0)


@given(st.text("ab \n\t血$"), st.integers(4, 40))
def test_a_shortened_name_fits_on_one_line(name, length):
    assert len(shortened(name, length)) <= length
    assert "\n" not in shortened(name, length)
