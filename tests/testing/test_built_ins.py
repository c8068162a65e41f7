"""Everything that ships passes its conformance checks."""

from unittest import SkipTest

import pytest

from pythae_bf import registry
from pythae_bf.api import ModelSpec
from pythae_bf.models import BaseVAE
from pythae_bf.testing import checks
from pythae_bf.testing.collect import CHECKED_KINDS

# At their defaults these would take longer than all the others together.
QUICKER = {
    "RHVAE": {"n_lf": 1},
    "higgins": {"batch_size": 16, "train_batches": 40, "test_batches": 20},
    "kim_mnih": {"batch_size": 16, "train_batches": 40, "test_batches": 20},
}
ITEMS = [entry.item for kind in CHECKED_KINDS for entry in registry.entries(kind).values()]
ONLY_FOR_BASE_VAE = {
    "terms_have_gradients",
    "ignores_missing_cells",
    "generates_from_its_prior",
    "overrides_are_called",
    "declares_its_schedule",
}


def skipped(item, options):
    """Run all checks of `item`, and return the names of those that did not apply."""
    names = set()
    for check in checks(item, options=options):
        try:
            check()
        except SkipTest:
            names.add(check.name)
    return names


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("item", ITEMS, ids=lambda item: item.name)
def test_a_built_in_passes_every_check_that_can_apply(item):
    stock = isinstance(item, ModelSpec) and not issubclass(item.model, BaseVAE)
    expected = ONLY_FOR_BASE_VAE if stock else set()
    if item.name in ("HVAE", "RHVAE", "SVAE", "PoincareVAE"):
        expected = {*expected, "evaluates_what_it_trains"}
    if item.name in ("geomin", "independent", "target"):
        expected = {"is_orthogonal_if_it_says_so"}
    assert skipped(item, QUICKER.get(item.name)) == expected


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GCVAE", {"variant": "II"}),
        ("GCVAE", {"variant": "III"}),
        ("DIPVAE", {"variant": "II", "likelihood": "ordinal"}),
        ("BfVAE", {"likelihood": {"name": "negative_binomial", "size_factor": True}}),
        ("BfCVAE", {"likelihood": "bernoulli"}),
        ("GCVAE", {"likelihood": {"name": "gaussian", "variance": "learned"}}),
        ("BfVAE", {"gamma": 2, "C": 3, "reconstruction_loss": "bce"}),
    ],
)
def test_the_variants_of_our_models_pass_too(name, options):
    assert skipped(name, options) == set()
