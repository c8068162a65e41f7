"""Which way round a table is, and which of its columns and rows only describe the others."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pythae_bf.data import DataOptions, prepare_like

from .helpers import load, prepared, warned

RNG = np.random.default_rng(0)
VALUES = np.exp(RNG.normal(9, 1.5, (80, 1)) + RNG.normal(0, 0.3, (80, 8))).round(1)
SAMPLES = [f"s{j}" for j in range(8)]
WORDS = ["liver", "lung", "heart", "brain", "skin", "gut", "bone", "blood"]
NUMBERED = [f"f{i}" for i in range(80)]
SYMBOLS = ["ZNF3", "Slc2a1", "RPL5", "TMEM9", *(f"G{i}X" for i in range(76))]
# pandas takes the first for a number with a huge exponent.
HASHES = ["33e2147483648f", *(hashlib.md5(bytes([i])).hexdigest() for i in range(79))]
AXIS = [f"{1800 - 2.5 * i:g}" for i in range(80)]


def table(side, columns=SAMPLES, values=VALUES):
    return pd.concat([pd.DataFrame(side), pd.DataFrame(values, columns=columns)], axis=1)


def saved(folder, frame):
    frame.to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


@pytest.mark.parametrize(
    ("side", "columns"),
    [
        ({"": [f"ENSG{i:011}" for i in range(80)]}, WORDS),
        ({"name": SYMBOLS, "length": RNG.integers(300, 9000, 80)}, WORDS),
        ({"#OTU ID": HASHES}, SAMPLES),
        ({"Protein.Group": NUMBERED, "N.Sequences": RNG.integers(1, 30, 80)}, SAMPLES),
        ({"GeneID": [str(7000 + 3 * i) for i in range(80)]}, SAMPLES),
        ({"Wavenumber (cm-1)": AXIS}, WORDS),
        ({"name": NUMBERED, "mzmed": RNG.uniform(90, 900, 80), "rt": RNG.random(80)}, SAMPLES),
        ({"x": NUMBERED, "hydropathy": RNG.random(80)}, [f"GSM10{j:02}" for j in range(8)]),
    ],
)
def test_features_in_rows_are_found_and_their_descriptors_are_no_samples(tmp_path, side, columns):
    path = saved(tmp_path, table(side, columns))
    found, told = load(path), load(path, features_in_rows=True)
    for data in found, told:
        assert (data.ids.tolist(), data.features) == (columns, tuple(next(iter(side.values()))))
        assert_allclose(data.values, VALUES.T)
    assert warned(found, "--features-in-columns") and not warned(told, "--features-in-columns")
    assert len(load(path, features_in_columns=True)) == len(load(path, as_is=True)) == 80


@pytest.mark.parametrize(
    "frame",
    [
        table({"patient": [f"P{10000 + i}" for i in range(80)]}, values=RNG.normal(size=(80, 8))),
        table({"hash": HASHES}, values=RNG.integers(1, 6, (80, 8))),
        table({"country": NUMBERED}, [str(2000 + j) for j in range(8)]),
        table({"protein": RNG.permutation(80)}, WORDS),
        table({"gene": SYMBOLS}, WORDS, RNG.random((80, 8))),
        table({"gene": SYMBOLS}, SAMPLES, VALUES * 100.0 ** np.arange(8)),
        table({"time": np.arange(80) / 2}),
        table({"species": NUMBERED}, WORDS),
    ],
)
def test_an_ordinary_table_is_left_as_it_is(tmp_path, frame):
    data = load(saved(tmp_path, frame))
    assert len(data) == 80 and not warned(data, "--features-in")


def test_one_kind_of_evidence_gives_a_warning_and_so_does_a_column_with_a_role(tmp_path):
    unsure = load(saved(tmp_path, table({"name": NUMBERED})))
    roled = load(saved(tmp_path, table({"gene": SYMBOLS})), annotations="s0")
    for data in unsure, roled:
        assert len(data) == 80 and warned(data, "--features-in-rows")


@pytest.mark.parametrize("labels", [[*"abababab"], [*"01010101"]])
@pytest.mark.parametrize("as_file", [True, False])
def test_a_row_of_labels_describes_the_samples(tmp_path, labels, as_file):
    row = pd.DataFrame([["Label", *labels]], columns=["Sample", *SAMPLES])
    frame = pd.concat([row, table({"Sample": NUMBERED})], ignore_index=True)
    data = load(saved(tmp_path, frame) if as_file else frame)
    assert_allclose(data.values, VALUES.T)
    assert data.annotations["Label"].tolist() == labels


def test_new_data_is_turned_as_the_model_needs_it(tmp_path):
    frame = table({"gene": SYMBOLS, "length": np.arange(80) ** 2})
    schema, plain = prepared(frame).schema, DataOptions(test_fraction=0)
    for new in frame.iloc[:, :4], pd.DataFrame(VALUES.T[:2], columns=SYMBOLS):
        assert_allclose(prepare_like(new, schema, plain).dataset.values, VALUES.T[:2])


def test_a_column_can_name_the_view_of_each_row():
    views = ["rna"] * 50 + ["protein"] * 30
    assert load(table({"gene": SYMBOLS, "assay": views}), view_column="assay").views == (*views,)


def test_zero_is_missing_among_intensities_and_not_among_counts():
    holes = RNG.random(VALUES.shape) < 0.05
    peaks = table({"metabolite": NUMBERED}, values=np.where(holes, 0, VALUES))
    assert_allclose(load(peaks).values, np.where(holes, np.nan, VALUES).T)
    assert not load(peaks, keep_codes=True).missing()
    assert not load(table({"gene": NUMBERED}, values=RNG.poisson(VALUES / 3000))).missing()


def test_protein_groups_give_their_best_quantity_without_decoys(tmp_path):
    lfq = VALUES.round()
    lfq[5, 0] = 0
    side = {"Protein IDs": ["REV__a", *NUMBERED[1:]], "Score": RNG.random(80), "Intensity": 1e9}
    names = [f"{kind} {sample}" for kind in ("Intensity", "LFQ intensity") for sample in SAMPLES]
    frame = table(side, names, np.hstack([2 * lfq, lfq]))
    frame["Potential contaminant"] = ["", "+", *[""] * 78]
    data = load(saved(tmp_path, frame))
    assert (data.ids.tolist(), data.features, data.recognised) == (SAMPLES, (*NUMBERED[2:],), {})
    assert_allclose(data.values, np.where(lfq == 0, np.nan, lfq)[2:].T)
