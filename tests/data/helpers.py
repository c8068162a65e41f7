"""Short ways to read data in tests."""

import numpy as np

from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.notices import Notice, as_flags


def load(source, **options):
    return read(source, DataOptions(**options))


def prepared(source, **options):
    return prepare(load(source, **options), DataOptions(**options))


def assert_table(dataset, expected):
    """`expected` maps each feature, in order, to its values."""
    assert list(dataset.features) == list(expected)
    np.testing.assert_allclose(dataset.values, np.array([*expected.values()], float).T, rtol=1e-12)


def warned(dataset, text):
    return any(text in Notice.of(warning).worded(as_flags) for warning in dataset.warnings)
