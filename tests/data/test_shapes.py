"""Long tables, matrices of correlations, old row names, notes, and files in parts."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pythae_bf.data import DataOptions, prepare_like
from pythae_bf.errors import DataError
from tests.data.helpers import load, prepared
from tests.data.surveys import AGREE, NAMES, ROWS, SCORES, worded, write
from tests.wording import raises_with_flags

WIDE = pd.DataFrame(SCORES, columns=NAMES)
AGE = np.arange(ROWS) % 9 + 30


def melted(wide=WIDE, names=("subject", "item", "response")):
    wide = wide.assign(**{names[0]: np.arange(ROWS) * 3, "age": AGE})
    return wide.melt([names[0], "age"], var_name=names[1], value_name=names[2])


@pytest.mark.parametrize("wide", [WIDE, worded(AGREE)], ids=["numbers", "words"])
@pytest.mark.parametrize("names", [("subject", "item", "response"), ("wer", "was", "Wert")])
def test_a_long_table_is_named_as_such_and_pivoted_by_that_flag(wide, names):
    frame = melted(wide, names)[:-1]
    with raises_with_flags(DataError, match=f"long format.*--long {','.join(names)} "):
        load(frame)
    dataset = load(frame, long=",".join(names))
    assert_array_equal(dataset.values.ravel(), [*SCORES.ravel()[:-1], np.nan])
    assert (dataset.ids[1], dataset.annotations["age"].tolist()) == ("3", AGE.tolist())


def test_a_repeated_pair_is_refused_until_the_wave_is_named():
    frame = pd.concat([melted().assign(wave=1), melted(6 - WIDE).assign(wave=2)], ignore_index=True)
    with raises_with_flags(DataError, match=r"row 241, column 'item'.*'0' and 'q1' is repeated"):
        load(frame, long="subject,item,response")
    with raises_with_flags(DataError, match="--long subject,wave,item,response"):
        load(frame)
    assert_array_equal(
        load(frame, long="subject,wave,item,response").values, [*SCORES, *(6 - SCORES)]
    )


def test_a_model_of_a_long_table_takes_new_rows_in_either_shape():
    options = DataOptions(long="subject,item,response")
    schema = prepared(melted(), long=options.long).schema
    for new in melted()[::-1], WIDE[::-1]:
        found = prepare_like(new, schema, options.for_new_data(new))
        assert_array_equal(found.dataset.values, SCORES[::-1])


@pytest.mark.parametrize("occasion", ["visit", "task"])
def test_repeated_measures_are_no_long_table(occasion):
    keys = {"subject": np.arange(ROWS) // 4, occasion: [*"abcd"] * 10}
    assert load(pd.DataFrame(keys).join(WIDE)).features == tuple(NAMES)
    one = pd.DataFrame(keys).assign(age=AGE[keys["subject"]], mass=WIDE["q1"])
    assert load(one, group="subject" if occasion == "task" else None).features == ("age", "mass")


CORRELATIONS = WIDE.corr().round(2)


@pytest.mark.parametrize(
    "content",
    [
        CORRELATIONS.to_csv(),
        CORRELATIONS.to_csv(index=False, sep=";", decimal=","),
        CORRELATIONS.to_csv(index=False, header=False),
        CORRELATIONS.where(np.tri(6, dtype=bool)).to_csv(),
        CORRELATIONS.assign(M=WIDE.mean(), SD=WIDE.std()).to_csv(),
        WIDE.cov().to_csv(),
    ],
    ids=["named", "commas", "bare", "triangle", "with means", "covariances"],
)
def test_a_matrix_of_correlations_is_refused_as_what_it_is(read_text, content):
    with pytest.raises(DataError, match=r"is a correlation or covariance matrix of 6 variables"):
        read_text(content)
    assert len(read_text(content, as_is=True)) == 6
    rows = read_text(content, observations=145).values
    assert len(rows) == 145
    np.testing.assert_allclose(np.corrcoef(rows.T), WIDE.corr(), atol=0.006)


def test_another_square_table_is_read():
    cells = np.random.default_rng(0).uniform(-1, 1, (6, 6))
    np.fill_diagonal(cells, 1)
    assert len(load(pd.DataFrame(cells, NAMES, NAMES))) == 6


OLD = np.random.default_rng(0).permutation(99)[:ROWS] + 1


@pytest.mark.parametrize(
    "names", [["", "X"], ["", "X.1", "X"], ["...1", "...2"], ["X"], ["", "Unnamed: 0.1"]]
)
def test_row_names_that_were_written_again_are_no_features(tmp_path, names):
    rows = [
        [*names, *NAMES],
        *([*[old] * len(names), *row] for old, row in zip(OLD, SCORES, strict=True)),
    ]
    assert load(write(tmp_path / "t", rows)).features == tuple(NAMES)


def test_a_coordinate_called_x_stays_a_feature():
    assert load(pd.DataFrame({"X": OLD, "Y": OLD[::-1]}).join(WIDE)).features[0] == "X"


@pytest.mark.parametrize(
    ("scale", "others", "first"), [(1009, 1, "x2"), (1, 1, "x1"), (1009, 7919, "x1")]
)
def test_without_a_header_large_unique_numbers_name_the_rows_if_only_they_do(
    tmp_path, scale, others, first
):
    second = OLD[::-1] * others if others > 1 else SCORES[:, 0]
    rows = np.column_stack([OLD * scale, second, SCORES]).tolist()
    assert load(write(tmp_path / "t", rows)).features[0] == first


@pytest.mark.parametrize("form", ["xlsx", "csv"])
@pytest.mark.parametrize("answers", [WIDE, worded(AGREE)], ids=["numbers", "words"])
@pytest.mark.parametrize(
    "notes",
    [
        [["Notes"], ["", "taken in May"], ["", "", "see", "codebook"]],
        [[], ["Key"], ["", 1, "lowest"], ["", 5, "highest"]],
        [[], ["Asked by", "the desk", "in May", "and June"]],
    ],
)
def test_notes_below_a_table_are_left_out_and_listed(tmp_path, form, answers, notes):
    rows = [NAMES, *answers.to_numpy().tolist(), *((row + [""] * 6)[:6] for row in notes)]
    dataset = load(write(tmp_path / "t", rows, form))
    assert_array_equal(dataset.values, SCORES)
    assert any(notes[-1][-1] in step for step in dataset.steps)


@pytest.mark.parametrize("heading", ["size, mass, dose", "a,b,c,d,e,f,g,h,i,j"])
def test_a_heading_that_fits_no_row_is_blamed(read_text, heading):
    content = f"{heading}\n{(WIDE + 0.5).assign(a=1.5, b=2.5).to_csv(index=False, header=False)}"
    with raises_with_flags(DataError, match=r"line 1: this heading.*--skip-rows 1"):
        read_text(content)
    assert len(read_text(content, skip_rows=1)) == ROWS


@pytest.mark.parametrize("suffix", [".snappy.parquet", ""])
def test_the_parts_that_spark_writes_are_one_table(tmp_path, suffix):
    (folder := tmp_path / "_out").mkdir()
    (folder / "_SUCCESS").touch()
    (folder / "._SUCCESS.crc").touch()
    for k in range(2):
        WIDE[20 * k : 20 * k + 20].to_parquet(folder / f"part-{k}{suffix}", index=False)
    assert_array_equal(load(folder).values, SCORES)


@pytest.mark.parametrize(("block", "by_matlab"), [(512, True), (8192, False)])
def test_hdf5_is_found_after_a_user_block_and_matlab_keeps_its_rows(tmp_path, block, by_matlab):
    with h5py.File(tmp_path / "t.mat", "w", userblock_size=block) as file:
        file["scores"] = SCORES.T if by_matlab else SCORES
        if by_matlab:
            file["scores"].attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "t.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")
    assert_array_equal(load(tmp_path / "t.mat").values, SCORES)
